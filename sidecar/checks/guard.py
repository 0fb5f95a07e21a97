"""Keeps the sidecar's own faults from being blamed on the app: bugs, exhaustion and stalls.

A check reports what it saw, and what it saw can be the sidecar's doing. If the sidecar is paused
for a second, a deadline passes although the app answered at once. Taken at its word, that run would
fail liveness and restart a healthy app.

So every run goes through a guard, which times it and notes how much of that time the sidecar lost.
A result that the loss may explain is thrown away, and the check is attempted once more. If the
second attempt shows nothing either, the run is `internal`. So is a run that raises.

A loss that was spent waiting for CPU also means that the sidecar is starved. Attempts then get more
time and are judged differently, as `core/starvation.py` describes.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from sidecar.core import starvation
from sidecar.core.starvation import JITTER, Attempt, Starvation
from sidecar.core.vocabulary import STALL_HINT, Observation, Reason
from sidecar.parsing.text import redact
from sidecar.process.cpu_waits import CpuWaits
from sidecar.transport import faults

TimedCheck = Callable[[float], Awaitable[Observation]]
"""Takes its timeout."""

_BACKSTOP = 1.0
"""A check that runs this long past its own timeout is ended, as a bug."""

STALLED = Observation(Reason.INTERNAL, "the sidecar was stalled during the run", STALL_HINT)
BUG = Observation(
    Reason.INTERNAL, "the sidecar failed unexpectedly", "this is a bug in the sidecar; report it"
)


class Guard:
    """A check that never raises, never reveals a secret, and doubts what it saw while stalled.

    `runs_a_command` is for a check whose work is done by a child process. The child shares the
    sidecar's CPU, and its waits cannot be measured.
    """

    def __init__(
        self,
        check: TimedCheck,
        timeout: float,
        secrets: Callable[[], Iterable[str]],
        starved: Starvation,
        waits: CpuWaits,
        *,
        runs_a_command: bool = False,
    ) -> None:
        self._check = check
        self._timeout = timeout
        self._secrets = secrets
        self._starvation = starved
        self._waits = waits
        self._runs_a_command = runs_a_command
        self._lost_last_time = 0.0
        """What the last starved attempt lost, which sets the next one's extra time."""

    async def __call__(self) -> Observation:
        seen = await self._attempt()
        if seen is None:
            seen = await self._attempt()
        if seen is None:
            return self._starvation.cause() or STALLED
        if seen.cause:
            return seen.because(redact(seen.cause, self._secrets()))
        return seen

    async def _attempt(self) -> Observation | None:
        """None if it shows nothing about the app."""
        extra = self._extra_time()
        allowed = self._timeout + extra
        with _Stopwatch(self._timeout, allowed, self._starvation, self._waits) as watch:
            # A starved sidecar is also slow to tidy up after its deadline.
            seen = await _contained(self._check, allowed, backstop=allowed + extra + _BACKSTOP)

        attempt = Attempt(self._timeout, allowed, watch.elapsed, watch.lost, watch.lost_at_most)
        began_starved, ended_starved = extra > 0, self._starvation.cause() is not None
        if began_starved or ended_starved:
            return self._judge_starved(seen, attempt)
        return None if _may_be_due_to_a_stall(seen, attempt, watch.stalled) else seen

    def _judge_starved(self, seen: Observation, attempt: Attempt) -> Observation | None:
        if self._runs_a_command:  # the child may have waited for CPU all along
            attempt = attempt._replace(lost_at_most=attempt.elapsed)
        judged = starvation.judge(seen, attempt)
        if judged is None or not attempt.ran_out_of_time:  # a frozen app earns no more time
            self._lost_last_time = attempt.lost_at_most
        return judged

    def _extra_time(self) -> float:
        if self._starvation.cause() is None:
            return 0.0
        if self._runs_a_command:
            return starvation.MOST_EXTRA_TIME
        return starvation.extra_time(self._lost_last_time)


async def _contained(check: TimedCheck, timeout: float, backstop: float) -> Observation:
    """What the check returns, or `internal` for whatever it raises."""
    try:
        async with asyncio.timeout(backstop):
            return await check(timeout)
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        # gRPC raises CancelledError for a call that ends unasked.
        return (faults.EXHAUSTED if faults.is_ours(error) else BUG).because(repr(error))


def _may_be_due_to_a_stall(seen: Observation, attempt: Attempt, stalled: float) -> bool:
    if seen.reason in (Reason.TIMEOUT, Reason.UNREACHABLE):
        # The app is not to blame for a deadline that the sidecar used up itself.
        return attempt.ran_out_of_time and stalled > attempt.timeout / 4
    # A late answer may have lain unread, and may no longer be true.
    return attempt.elapsed > attempt.timeout + JITTER and stalled > 0


class _Stopwatch:
    """Times an attempt, and reports any sign of starvation in it.

    It sets a timer again and again, and adds up how late each one fires. That shows a stall of any
    kind. The kernel's counters then show whether the sidecar was waiting for CPU. Most attempts end
    before the first timer, and cost only one reading of the counters.
    """

    def __init__(
        self, timeout: float, allowed: float, starved: Starvation, waits: CpuWaits
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._step = max(allowed / 16, JITTER)
        self._telling_wait = starvation.telling_wait(timeout)
        self._starvation = starved
        self._waits = waits
        self.elapsed = 0.0
        self.stalled = 0.0
        """The seconds for which the event loop did not run."""
        self.lost = self.lost_at_most = 0.0
        """The bounds on all the time lost: the loop's stalls, or any thread's waits for CPU."""

    def __enter__(self) -> "_Stopwatch":
        self._started = self._loop.time()
        self._before = self._waits.read()
        self._watches_all_threads = False
        if self._starvation.cause() is not None:
            self._watch_all_threads()
        self._timer = self._loop.call_later(self._step, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._count_lateness()
        self.elapsed = self._loop.time() - self._started
        if self.elapsed > self._telling_wait or self._starvation.cause() is not None:
            self._ask_the_kernel()
        else:
            self._starvation.note(None)

    def _tick(self) -> None:
        self._count_lateness()
        self._watch_all_threads()
        if self.stalled > self._telling_wait and self._starvation.cause() is None:
            self._ask_the_kernel()  # now, since a prober is waiting for this run
        self._timer = self._loop.call_later(self._step, self._tick)

    def _count_lateness(self) -> None:
        if (late := self._loop.time() - self._timer.when()) > JITTER:
            self.stalled += late

    def _watch_all_threads(self) -> None:
        if not self._watches_all_threads:
            self._before = self._waits.with_other_threads(self._before)
            self._watches_all_threads = True

    def _ask_the_kernel(self) -> None:
        waited = self._waits.since(self._before, self.stalled)
        self.lost = max(self.stalled, waited.at_least)
        self.lost_at_most = min(max(self.stalled, waited.at_most), self.elapsed)
        self._starvation.note(waited.cause if waited.at_least > self._telling_wait else None)
