"""Keeps the sidecar's own faults from being blamed on the app: bugs, exhaustion and stalls."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from sidecar.core.vocabulary import STALL_HINT, Check, Observation, Reason
from sidecar.parsing.text import redact
from sidecar.process.starvation import Starvation
from sidecar.transport import faults

TimedCheck = Callable[[float], Awaitable[Observation]]
"""Takes its timeout."""

STARVED_PATIENCE = 5.0
"""A starved sidecar waits this much longer for the app. It loses most of an ordinary timeout
itself, and so could never be sure that an app is frozen."""

_JITTER = 0.01
_BACKSTOP = 1.0
"""A check that runs this long past its own timeout is ended, as a bug."""
_LEAST_STARVATION = 0.2
"""A run that loses less than this is no threat to a probe, however short its timeout."""

STALLED = Observation(Reason.INTERNAL, "the sidecar was stalled during the run", STALL_HINT)
BUG = Observation(
    Reason.INTERNAL, "the sidecar failed unexpectedly", "this is a bug in the sidecar; report it"
)


def guarded(
    check: TimedCheck,
    timeout: float,
    secrets: Callable[[], Iterable[str]],
    starvation: Starvation,
) -> Check:
    """A check that never raises, never reveals a secret, and doubts what it saw while stalled."""

    async def attempt(allowed: float) -> Observation | None:
        """None if the result is in doubt."""
        waits = starvation.waits()
        with _Stopwatch(timeout) as watch:
            observation = await _contained(check, allowed)
        cause = None
        if watch.lost > max(timeout / 4, _LEAST_STARVATION):
            most_of_it = watch.lost * 3 / 4
            cause = starvation.waited_longer_than(most_of_it, since=waits)
        starvation.note(cause)
        return None if _in_doubt(observation, watch, timeout, allowed) else observation

    async def sure_observation() -> Observation | None:
        """A doubtful attempt is made again. A starved sidecar makes only the longer one."""
        if starvation.cause() is None:
            observation = await attempt(timeout)
            if observation is not None:
                return observation
        if starvation.cause() is None:  # the first attempt may have changed it
            return await attempt(timeout)
        return await attempt(timeout + STARVED_PATIENCE)

    async def run() -> Observation:
        observation = await sure_observation()
        if observation is None:
            return starvation.cause() or STALLED
        if observation.cause:
            return observation.because(redact(observation.cause, secrets()))
        return observation

    return run


async def _contained(check: TimedCheck, timeout: float) -> Observation:
    try:
        async with asyncio.timeout(timeout + _BACKSTOP):
            return await check(timeout)
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        # gRPC raises CancelledError for a call that ends unasked.
        return (faults.EXHAUSTED if faults.is_ours(error) else BUG).because(repr(error))


def _in_doubt(
    observation: Observation, watch: "_Stopwatch", timeout: float, allowed: float
) -> bool:
    """`allowed` is the time that this attempt had, which is `timeout` or more."""
    if observation.reason in (Reason.TIMEOUT, Reason.UNREACHABLE):
        # The app is not to blame for a deadline that the sidecar used up itself.
        ran_out_of_time = watch.elapsed >= allowed - _JITTER
        return ran_out_of_time and watch.lost > allowed / 4
    # A late answer may have lain unread, and may no longer be true.
    late = watch.elapsed > timeout + _JITTER
    was_stalled_or_starved = watch.lost > 0 or allowed > timeout
    return late and was_stalled_or_starved


class _Stopwatch:
    """Measures a run, and how much of it the event loop lost to throttling or a pause."""

    def __init__(self, timeout: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._step = max(timeout / 16, _JITTER)
        self.elapsed = self.lost = 0.0

    def __enter__(self) -> "_Stopwatch":
        self._started = self._loop.time()
        self._timer = self._loop.call_later(self._step, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._count_lateness()
        self.elapsed = self._loop.time() - self._started

    def _tick(self) -> None:
        self._count_lateness()
        self._timer = self._loop.call_later(self._step, self._tick)

    def _count_lateness(self) -> None:
        if (late := self._loop.time() - self._timer.when()) > _JITTER:
            self.lost += late
