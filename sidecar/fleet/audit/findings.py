"""What `audit` can find."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from sidecar.fleet.rules import PREFIX

SETTLING_TIME = timedelta(minutes=2)
"""How long a pod may take to start, or to end, before that counts as a problem."""
LONGEST_QUOTE = 500
OPT_OUT = f'opt out with the annotation {PREFIX}inject: "false"'


class FindingCode(StrEnum):
    """Worst first. Those from SKIPPED on follow from a pod's spec: see `is_about_spec`."""

    SIDECAR_FAILING = "sidecar-failing"
    NO_ROOM = "no-room"
    NOT_READY = "not-ready"
    MISSING_PODS = "missing-pods"
    RESTARTED_FOR_SIDECAR = "restarted-for-sidecar"
    AUTOSCALER = "autoscaler"
    SKIPPED = "skipped"
    NO_SIDECAR = "no-sidecar"
    SHORT_LIVENESS = "short-liveness"
    LOW_CPU = "low-cpu"
    STALE_IMAGE = "stale-image"
    NEEDS_SIDECAR = "needs-sidecar"

    @property
    def rank(self) -> int:
        return list(FindingCode).index(self)

    @property
    def is_note(self) -> bool:
        return self is FindingCode.NEEDS_SIDECAR

    @property
    def is_about_spec(self) -> bool:
        """Whether it follows from a pod's spec alone, and so goes when the pod is replaced."""
        return self.rank >= FindingCode.SKIPPED.rank


class Finding(NamedTuple):
    """`detail` and `fix` name no pod and no time, so that replicas share one finding."""

    code: FindingCode
    detail: str
    fix: str
    restart: str = ""
    """The sentence that follows the fix, for a workload that it is safe to restart."""
    command: str = ""
    """What to run for this pod. It ends the fix."""
    at: datetime | None = None
