"""One check's cache, which decides when the check runs and which run answers a probe.

The cache lets any number of probers ask as often as they like, while the app sees at most one call
in each `cache-ttl`. A request takes three steps:

1. `prepare` starts a run if one is due. Only one is ever under way, and all callers share it.
2. `answer` gives an earlier result if one may be used. It changes nothing.
3. Failing that, `observe` waits for the run, but never for longer than the prober will.

A result may be used for three reasons. Usually it is *fresh*, which is younger than `cache-ttl`.
With `refresh-interval` the check also runs in the background, and a result is used until the next
one is overdue. And a sidecar that is starved of CPU uses its last one: see `starvation.py`.

Startup is stricter than the other probes. The sidecar outlives restarts of the app, and a new app
must not pass on its predecessor's answer. So startup takes a result that is over a second old only
if the run ended after this same prober had asked and been left without an answer.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sidecar.core import starvation
from sidecar.core.specs import Timing
from sidecar.core.starvation import Starvation
from sidecar.core.vocabulary import STALL_HINT, Check, Observation, Probe, Reason

STARTUP_MAX_AGE = 1.0

STARTUP_SILENCE = 60.0
"""A prober that has not asked about startup for this long is no longer waiting for an answer."""

GRACE = 0.15
"""How long a caller waits beyond the check's own timeout."""

BACKGROUND_PATIENCE = 0.8
"""A background check may be slower than any prober, so callers wait no longer than this."""

_UNANSWERED = Observation(Reason.INTERNAL, "there is no recent answer yet")


class Cache:
    """`check` must not raise. `on_observation` gets each observation and the seconds it took."""

    def __init__(
        self,
        check: Check,
        timing: Timing,
        on_observation: Callable[[Observation, float], None],
        clock: Callable[[], float],
        starved: Starvation,
    ) -> None:
        self._check = check
        self._timing = timing
        self._on_observation = on_observation
        self._clock = clock
        self._starvation = starved
        self._last: Observation | None = None
        """The last result that says something about the app, which `internal` does not."""
        self._last_run_was_internal = False
        self._run: asyncio.Task[Observation] | None = None
        self._next_run: asyncio.TimerHandle | None = None
        self._reported_overdue: asyncio.Task[Observation] | None = None
        """The last run that was reported for outlasting a caller, so that it is reported once."""
        self._startup = _WaitingStartup()
        self._is_asked_after_startup = False
        """Liveness or readiness has asked. A check for startup alone needs no runs in between."""
        self._closed = False
        self.hits = 0

    def start(self) -> None:
        """Begin the background runs, if there are any."""
        if self._timing.refresh_interval is not None:
            self._start_run()

    async def close(self) -> None:
        self._closed = True
        self._cancel_next_run()
        if self._run is not None:
            self._run.cancel()
            await asyncio.wait([self._run])

    def prepare(self, probe: Probe) -> None:
        """Note that `probe` is asking, and start a run unless the last result is fresh."""
        if probe is Probe.STARTUP:
            self._startup.asks(self._clock())
        else:
            self._is_asked_after_startup = True
        if self._run is not None or self._fresh(probe) is not None:
            return
        if self._starvation.cause() is not None and self.answer(probe) is not None:
            self._start_run_within(starvation.REPLY_FIRST)
        else:
            self._start_run()

    def answer(self, probe: Probe) -> Observation | None:
        """What `probe` can be told without waiting for a run, if anything."""
        if (fresh := self._fresh(probe)) is not None:
            return fresh
        if probe is Probe.STARTUP and not self._is_about_this_start():
            return None
        return self._from_the_background() or self._starvation.stand_in(
            probe, self._last, internal_since=self._last_run_was_internal
        )

    async def observe(self, probe: Probe) -> Observation:
        """The answer for `probe`, after waiting for a run if need be. Always returns in time."""
        self.prepare(probe)
        if (answer := self.answer(probe)) is not None:
            self.hits += 1
            return answer
        run = self._start_run()
        deadline = self._clock() + self._patience()
        while True:
            events: list[asyncio.Future[Any]] = [run, self._starvation.next_sign()]
            # Unlike a plain await, this leaves the run going when the caller is cancelled.
            ended, _ = await asyncio.wait(
                events, timeout=deadline - self._clock(), return_when=asyncio.FIRST_COMPLETED
            )
            if run.done() and not run.cancelled():
                return run.result()
            if (answer := self.answer(probe)) is not None:  # the sidecar turned out to be starved
                return answer
            out_of_patience = not ended
            if out_of_patience or run.cancelled():  # only `close` cancels a run
                return self._give_up(probe, run)

    def unanswered(self) -> Observation:
        """What stands in for an observation when a caller can wait no longer."""
        return replace(self._starvation.cause() or _UNANSWERED, at=self._clock())

    def startup_has_passed(self) -> None:
        """Whoever asks about startup next may be asking about the app's successor."""
        self._startup = _WaitingStartup()

    def _fresh(self, probe: Probe) -> Observation | None:
        if probe is Probe.STARTUP:
            return self._younger_than(min(self._timing.cache_ttl, STARTUP_MAX_AGE))
        return self._younger_than(self._timing.cache_ttl)

    def _from_the_background(self) -> Observation | None:
        timing = self._timing
        if timing.refresh_interval is None:
            return None
        return self._younger_than(timing.refresh_interval + timing.timeout + timing.cache_ttl)

    def _younger_than(self, seconds: float) -> Observation | None:
        """The last result, if it is that young and the sidecar itself has not failed since."""
        if self._last is None or self._last_run_was_internal:
            return None
        return self._last if self._clock() - self._last.at < seconds else None

    def _is_about_this_start(self) -> bool:
        """Whether the last result is surely about the app that startup is asking about."""
        if self._last is None:
            return False
        return self._clock() - self._last.at < STARTUP_MAX_AGE or self._startup.awaited(self._last)

    def _patience(self) -> float:
        if self._timing.refresh_interval is None:
            return self._timing.timeout + GRACE
        return min(self._timing.timeout, BACKGROUND_PATIENCE) + GRACE

    def _give_up(self, probe: Probe, run: "asyncio.Task[Observation]") -> Observation:
        unanswered = self.unanswered()
        if probe is Probe.STARTUP:
            self._startup.left_unanswered(unanswered.at)
        if self._timing.refresh_interval is None and self._reported_overdue is not run:
            # Only a stall keeps a run this long. Its retry may well pass, and then nothing
            # else would say why this caller got a 503.
            self._reported_overdue = run
            why = replace(unanswered, hint=unanswered.hint or STALL_HINT)
            self._on_observation(why, self._patience())
        return unanswered

    def _start_run(self) -> "asyncio.Task[Observation]":
        """The run that is under way, which is a new one if there was none."""
        if self._run is None:
            self._cancel_next_run()
            self._run = asyncio.create_task(self._run_the_check())
        return self._run

    def _start_run_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + seconds
        if not self._closed and (self._next_run is None or when < self._next_run.when()):
            self._cancel_next_run()
            self._next_run = loop.call_at(when, self._start_run)

    def _cancel_next_run(self) -> None:
        if self._next_run is not None:
            self._next_run.cancel()
            self._next_run = None

    async def _run_the_check(self) -> Observation:
        started = self._clock()
        try:
            observation = replace(await self._check(), at=self._clock())
        finally:
            self._run = None
            self._plan_the_next_run()
        self._last_run_was_internal = observation.reason is Reason.INTERNAL
        if not self._last_run_was_internal:
            self._last = observation
        self._on_observation(observation, observation.at - started)
        return observation

    def _plan_the_next_run(self) -> None:
        if self._timing.refresh_interval is not None:
            self._start_run_within(self._timing.refresh_interval)
        elif self._starvation.cause() is not None and self._is_asked_after_startup:
            self._start_run_within(max(starvation.REFRESH_INTERVAL, self._timing.cache_ttl))


class _WaitingStartup:
    """A startup probe that a slow run left unanswered, and that will ask again.

    Any run that ends while it waits is about the app that it asks about, however old by then.
    """

    def __init__(self) -> None:
        self._since: float | None = None
        self._last_asked = 0.0

    def asks(self, now: float) -> None:
        if now - self._last_asked > STARTUP_SILENCE:
            self._since = None
        self._last_asked = now

    def left_unanswered(self, now: float) -> None:
        if self._since is None:
            self._since = now

    def awaited(self, observation: Observation) -> bool:
        return self._since is not None and observation.at >= self._since
