"""Whether an app's last restart was for want of a sidecar to answer its liveness probe.

The kubelet stops an app after a run of failed probes, so the rule compares two things in time:

1. When those failures can have been. That follows from the app's end and the probe's timings.
2. When the sidecar was away. A status shows two absences at most: the one since the sidecar's last
   end, and the kubelet's back-off before the run that ended then. Nothing earlier is guessed at.

If no absence overlaps the failures, the sidecar is not to blame. If the last absence spans them
all, and the app ended as one does that is told to stop, it is. Otherwise it may be.

Times here are in seconds, counted from the app's end.
"""

import math
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from sidecar.fleet import rules
from sidecar.fleet.audit.status import HUNG, KILLED, ContainerStatus, EndedRun
from sidecar.fleet.kubernetes.fields import Field
from sidecar.parsing.duration import parse_duration

_SLOWEST_START = 30
"""How long a running sidecar can take to listen, with little CPU on a busy node."""
_ROUNDING = 1
"""A status has whole seconds."""
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300


class Blame(Enum):
    NONE = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


class _Span(NamedTuple):
    start: float
    end: float

    def overlaps(self, other: "_Span") -> bool:
        return self.start <= other.end and other.start <= self.end

    def covers(self, other: "_Span") -> bool:
        return self.start <= other.start and other.end <= self.end


def blame(
    app_end: EndedRun, app: Field, sidecar: ContainerStatus, sidecar_probe: Field, spec: Field
) -> Blame:
    """The liveness probe of the container `app` asks the sidecar. `sidecar_probe` is its own."""
    probe = app["livenessProbe"]
    app_start = _seconds(app_end.started, app_end)
    was_too_brief = -app_start + _ROUNDING < shortest_failing(probe)
    if app_end.out_of_memory or app_end.was_lost or was_too_brief:
        return Blame.NONE

    # An app that had to be killed was told to stop a whole grace period before.
    last_failure = -_grace(probe, spec) if app_end.exit_code == KILLED else 0
    # However slowly the app stopped, no failure that counted is earlier than this.
    earliest: float = -_grace(probe, spec) - _longest_failing(probe)
    if app["startupProbe"]:  # without one, liveness may begin while the sidecar is still starting
        earliest = max(earliest, app_start)

    absences = _absences(sidecar, app_end)
    hang = _longest_hang(sidecar.last_end, sidecar_probe, spec)
    silences = (_Span(each.start - hang, each.end) for each in absences)
    if not any(each.overlaps(_Span(earliest, last_failure)) for each in silences):
        return Blame.NONE

    # To be certain, it was gone by the first failure, and back too late to listen by the last.
    first_failure = last_failure - shortest_failing(probe) + _ROUNDING
    too_late = max(app_start, last_failure - min(_longest_failing(probe), _SLOWEST_START))
    is_certain = app_end.fits_a_stop and absences[0].covers(_Span(first_failure, too_late))
    return Blame.CERTAIN if is_certain else Blame.POSSIBLE


def _absences(sidecar: ContainerStatus, app_end: EndedRun) -> list[_Span]:
    """The last comes first."""
    back = math.inf
    if sidecar.running_since and sidecar.has_started:
        back = _seconds(sidecar.running_since, app_end)
    if (end := sidecar.last_end) is None:
        has_never_run = sidecar.waiting_reason and not sidecar.ends
        return [_Span(-math.inf, math.inf)] if has_never_run else []
    absences = [_Span(_seconds(end.finished, app_end), back)]
    if sidecar.ends > 1:
        started = _seconds(end.started, app_end)
        absences.append(_Span(started - _back_off(sidecar.ends - 1), started))
    return absences


def _back_off(ends: int) -> int:
    """How long the kubelet waits to start a container that has ended so many times."""
    if ends == 1:
        return 0
    return min(_FIRST_BACK_OFF << min(ends - 2, 10), _LONGEST_BACK_OFF)


def _longest_hang(end: EndedRun | None, sidecar_probe: Field, spec: Field) -> float:
    """How long the sidecar may have been silent before its watchdog, or its own probe, ended it."""
    if end and end.exit_code == HUNG:
        return parse_duration(rules.WATCHDOG)
    if end and end.exit_code == KILLED and sidecar_probe:
        return _longest_failing(sidecar_probe) + _grace(sidecar_probe, spec)
    return 0


def _seconds(time: datetime, app_end: EndedRun) -> float:
    return (time - app_end.finished).total_seconds()


def shortest_failing(probe: Field) -> int:
    """From the first failure to the one that restarts the container."""
    return ((probe["failureThreshold"].number() or 3) - 1) * period(probe)


def period(probe: Field) -> int:
    return probe["periodSeconds"].number() or 10


def _longest_failing(probe: Field) -> int:
    """From the last pass to the restart. A probe that times out delays the next."""
    timeout = probe["timeoutSeconds"].number(1)
    return probe["failureThreshold"].number(3) * max(period(probe), timeout) + timeout


def _grace(probe: Field, spec: Field) -> int:
    key = "terminationGracePeriodSeconds"
    return (probe[key] or spec[key]).number(30)
