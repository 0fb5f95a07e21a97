"""What `audit` can find, and what it keeps of each pod."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sidecar.fleet.kubernetes.workloads import ObjectName


class FindingCode(StrEnum):
    """Worst first."""

    SIDECAR_FAILING = "sidecar-failing"
    RESTARTED_FOR_SIDECAR = "restarted-for-sidecar"
    SKIPPED = "skipped"
    NO_SIDECAR = "no-sidecar"
    LOW_CPU = "low-cpu"
    STALE_IMAGE = "stale-image"
    NEEDS_SIDECAR = "needs-sidecar"

    @property
    def rank(self) -> int:
        return list(FindingCode).index(self)

    @property
    def is_note(self) -> bool:
        return self is FindingCode.NEEDS_SIDECAR


class PodFinding(NamedTuple):
    """Its words do not name the pod or the time, so that replicas share one finding."""

    code: FindingCode
    detail: str
    fix: str
    at: datetime | None = None


class ExaminedPod(NamedTuple):
    workload: ObjectName
    name: str
    ready: bool
    is_ending: bool
    """It has finished, was evicted, or is being deleted."""
    opted_out: bool
    image: str | None
    """The sidecar's, if it has one."""
    findings: tuple[PodFinding, ...]
