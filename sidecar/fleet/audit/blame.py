"""Whether an app's last restart was for want of a sidecar to answer its liveness probe.

The kubelet stops an app after a run of failed probes. The question is whether that run fell in a
time when the sidecar was away. Times here are in seconds, counted from the app's end.
"""

import math
from datetime import datetime
from enum import Enum, auto

from sidecar.fleet.audit.status import KILLED, ContainerStatus, EndedRun
from sidecar.fleet.kubernetes.fields import Field

_SLOWEST_START = 30
"""How long a running sidecar can take to listen, with little CPU on a busy node."""
_ROUNDING = 1
"""A status has whole seconds."""


class Blame(Enum):
    NONE = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


def blame(
    app_end: EndedRun, app: Field, sidecar: ContainerStatus, sidecar_probe: Field, spec: Field
) -> Blame:
    """The liveness probe of the container `app` asks the sidecar. `sidecar_probe` is its own."""

    def seconds(time: datetime) -> float:
        return (time - app_end.finished).total_seconds()

    probe = app["livenessProbe"]
    app_start = seconds(app_end.started)
    was_too_brief = -app_start + _ROUNDING < _shortest_failing(probe)
    if app_end.out_of_memory or app_end.was_lost or was_too_brief:
        return Blame.NONE

    # No failure that counted can be earlier than this, however slowly the app stopped.
    earliest: float = -_grace(probe, spec) - _longest_failing(probe)
    if app["startupProbe"]:  # without one, liveness may begin while the sidecar is still starting
        earliest = max(earliest, app_start)
    back = math.inf
    if sidecar.running_since and sidecar.has_started:
        back = seconds(sidecar.running_since)
    if back < earliest:
        return Blame.NONE

    end = sidecar.last_end
    if end is None:
        if sidecar.waiting_reason and not sidecar.ends:  # it has never run
            return Blame.CERTAIN if app_end.fits_a_stop else Blame.POSSIBLE
        return Blame.POSSIBLE if sidecar.ends else Blame.NONE

    # An app that had to be killed was told to stop a whole grace period before.
    told_to_stop = -_grace(probe, spec) if app_end.exit_code == KILLED else 0
    gone = seconds(end.finished)
    gone_by_first_failure = gone <= told_to_stop - _shortest_failing(probe) + _ROUNDING
    back_too_late = back >= told_to_stop - min(_longest_failing(probe), _SLOWEST_START)
    away_until_last = back_too_late and back >= app_start
    if gone_by_first_failure and away_until_last and app_end.fits_a_stop:
        return Blame.CERTAIN

    silent_from = gone
    if end.exit_code == KILLED and sidecar_probe:  # it may have hung until its own probe noticed
        silent_from -= _longest_failing(sidecar_probe) + _grace(sidecar_probe, spec)
    has_unseen_absence = sidecar.ends > 1 and seconds(end.started) >= earliest
    return Blame.POSSIBLE if silent_from <= told_to_stop or has_unseen_absence else Blame.NONE


def _shortest_failing(probe: Field) -> int:
    """From the first failure to the one that restarts the container."""
    return (probe["failureThreshold"].number(3) - 1) * probe["periodSeconds"].number(10)


def _longest_failing(probe: Field) -> int:
    """From the last pass to the restart. A probe that times out delays the next."""
    timeout = probe["timeoutSeconds"].number(1)
    pace = max(probe["periodSeconds"].number(10), timeout)
    return probe["failureThreshold"].number(3) * pace + timeout


def _grace(probe: Field, spec: Field) -> int:
    key = "terminationGracePeriodSeconds"
    return (probe[key] or spec[key]).number(30)
