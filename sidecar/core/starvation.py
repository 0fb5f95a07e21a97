"""The rule for a sidecar that is starved of CPU.

A CPU request is a weight. On a node with no idle time it is all that a container gets, so at 10m
each millisecond of work takes a tenth of a second, and one TLS handshake outlasts a probe. A CPU
limit has the same effect. The app meanwhile has its own request and is perfectly healthy. A sidecar
that made probers wait for its runs would take that app out of its Service, or get it restarted.

The sidecar counts as starved for a minute after a run has spent a good part of its timeout waiting
for CPU. During that minute two things change, and outside it nothing does.

**It answers first, and checks afterwards.** Liveness and readiness get the result of the last run
at once, and the next run begins when the reply has gone. Answers are therefore one probe behind.
`Starvation.stand_in` is this half of the rule, and `cache.py` follows it.

**It does not count its own waiting against the app.** A run is allowed longer than its timeout, and
is judged by the time that the app had, which is the run's length less what the sidecar lost. So a
slow handshake still passes, and a frozen app is still found. `extra_time` and `judge` are this
half, and `checks/guard.py` follows it.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sidecar.core.vocabulary import Fault, Observation, Probe, Reason

log = logging.getLogger("sidecar")

REMEMBERED = 60.0
"""The sidecar counts as starved for this many seconds after the last sign of it."""

MAX_AGE = {Probe.LIVENESS: 120.0, Probe.READINESS: 30.0, Probe.STARTUP: 30.0}
"""The oldest run that a starved sidecar answers from, in seconds."""

MAX_AGE_AFTER_INTERNAL = 30.0
"""The same, once a later run has ended as `internal`. The app may have recovered unseen, so one
failure must not last the 50 s after which a converted liveness probe restarts it."""

REFRESH_INTERVAL = 20.0
"""While starved, a check runs at least this often, or a rare prober would find no recent run."""

REPLY_FIRST = 0.05
"""A run begins this long after the request for it, so that the reply has the CPU to itself."""

LEAST_EXTRA_TIME = 2.0
MOST_EXTRA_TIME = 20.0

_LONGEST_UNREAD = 5.0
"""An answer that is read this long after the deadline lay through a pause, and may be stale."""

JITTER = 0.01
"""Timers and deadlines are this inexact on a machine with CPU to spare."""

BY_REQUEST = Observation(
    Reason.INTERNAL,
    "the sidecar is starved of CPU: the node is busy, so it gets only its CPU request",
    "raise the sidecar's CPU request if probes fail, or if answers must not be one probe behind",
)
BY_LIMIT = Observation(
    Reason.INTERNAL,
    "the sidecar is starved of CPU: a CPU limit throttles it",
    "raise or remove the sidecar's CPU limit, or the pod's",
)
BY_REQUEST_OR_POD_LIMIT = Observation(
    Reason.INTERNAL,
    "the sidecar is starved of CPU: the node is busy, or the pod is at its CPU limit",
    "raise the sidecar's CPU request, and the pod's CPU limit if it has one",
)
"""For a kernel that cannot tell the two apart."""

ANSWERED_LATE = Observation(
    Reason.TIMEOUT,
    "the app answered, but not in time",
    "the app is busy; raise timeout, or set liveness-require to connected if that is normal",
    fault=Fault.SLOW,
)


class Starvation:
    """Whether the sidecar is starved, and why. All its checks share one."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._cause: Observation | None = None
        self._noticed_at = 0.0
        self._next_sign: asyncio.Future[None] | None = None

    def cause(self) -> Observation | None:
        """Why the sidecar is starved, or None if it is not."""
        return self._cause if self._clock() - self._noticed_at < REMEMBERED else None

    def stand_in(
        self, probe: Probe, last: Observation | None, *, internal_since: bool
    ) -> Observation | None:
        """What a starved sidecar tells `probe` in place of a new run. None if it has to wait."""
        cause, now = self.cause(), self._clock()
        if cause is None:
            return None
        max_age = MAX_AGE_AFTER_INTERNAL if internal_since else MAX_AGE[probe]
        if last is not None and now - last.at <= max_age:
            return last
        if probe is Probe.LIVENESS:  # which passes `internal`, but would fail a late reply
            return replace(cause, at=now)
        return None

    def next_sign(self) -> "asyncio.Future[None]":
        """Completes at the next sign of starvation, so that a caller can stop waiting for a run."""
        if self._next_sign is None:
            self._next_sign = asyncio.get_running_loop().create_future()
        return self._next_sign

    def note(self, cause: Observation | None) -> None:
        """Take in what a run showed, and log the beginning and the end of starvation."""
        if cause is not None:
            if self.cause() is None:
                then = "probes are answered from the last run"
                log.warning("%s; %s; hint: %s", cause.detail, then, cause.hint)
            self._cause, self._noticed_at = cause, self._clock()
            if self._next_sign is not None:
                self._next_sign.set_result(None)
                self._next_sign = None
        elif self._cause is not None and self.cause() is None:
            self._cause = None
            log.info("the sidecar is no longer starved of CPU")


class Attempt(NamedTuple):
    """How the time of one attempt at a run was spent, in seconds."""

    timeout: float
    """The check's own."""
    allowed: float
    """The timeout, and any extra time."""
    elapsed: float
    lost: float
    """The part of `elapsed` in which the sidecar surely could not run."""
    lost_at_most: float
    """More than `lost` if several of its threads waited, perhaps one after another."""

    @property
    def ran_out_of_time(self) -> bool:
        return self.elapsed >= self.allowed - JITTER


def telling_wait(timeout: float) -> float:
    """A run that waits longer than this for CPU is a sign of starvation."""
    # A shorter wait than 0.2 s is no threat to a probe, however short the check's timeout.
    return max(timeout / 4, 0.2)


def extra_time(lost_last_time: float) -> float:
    """What a starved sidecar allows a run beyond its timeout. A frozen app takes all of it."""
    return min(max(2 * lost_last_time, LEAST_EXTRA_TIME), MOST_EXTRA_TIME)


def judge(seen: Observation, attempt: Attempt) -> Observation | None:
    """What a starved attempt shows of the app. None if it shows nothing, and is to be repeated."""
    if seen.reason is Reason.SERVING:
        if attempt.elapsed > attempt.allowed + _LONGEST_UNREAD:
            return None
        # The extra time is for the sidecar. It does not make a slow app healthy.
        app_surely_took = attempt.elapsed - attempt.lost_at_most
        return ANSWERED_LATE if app_surely_took > attempt.timeout + JITTER else seen
    app_had = attempt.elapsed - attempt.lost
    return None if attempt.ran_out_of_time and app_had < attempt.timeout else seen
