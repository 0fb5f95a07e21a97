"""Examined pods, gathered into workloads, worst first."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sidecar.fleet.audit.findings import ExaminedPod, FindingCode, PodFinding
from sidecar.fleet.kubernetes.workloads import ObjectName


class WorkloadFinding(NamedTuple):
    code: FindingCode
    pods: list[str]
    detail: str
    fix: str


class AuditedWorkload(NamedTuple):
    name: ObjectName
    pods: int
    ready: int
    images: list[str]
    findings: list[WorkloadFinding]

    @property
    def has_problem(self) -> bool:
        return any(not each.code.is_note for each in self.findings)


class Fleet(NamedTuple):
    workloads: list[AuditedWorkload]
    """Those that have the sidecar or might want it."""
    pods: int
    """All that were read, but for those that are ending."""
    with_sidecar: int
    opted_out: int


def gather(examined: Iterable[ExaminedPod]) -> Fleet:
    pods = [pod for pod in examined if not pod.is_ending]
    by_workload: dict[ObjectName, list[ExaminedPod]] = defaultdict(list)
    for pod in pods:
        by_workload[pod.workload].append(pod)
    workloads = [_workload(name, members) for name, members in by_workload.items()]
    return Fleet(
        sorted((each for each in workloads if each.images or each.findings), key=_worst_first),
        pods=len(pods),
        with_sidecar=sum(pod.image is not None for pod in pods),
        opted_out=sum(pod.opted_out and pod.image is None for pod in pods),
    )


def _workload(name: ObjectName, pods: list[ExaminedPod]) -> AuditedWorkload:
    alike: dict[PodFinding, dict[str, PodFinding]] = defaultdict(dict)
    for pod in pods:
        for finding in pod.findings:
            alike[finding._replace(at=None)][pod.name] = finding
    findings = [_merged(shared, by_pod) for shared, by_pod in alike.items()]
    return AuditedWorkload(
        name,
        pods=len(pods),
        ready=sum(pod.ready for pod in pods),
        images=sorted({pod.image for pod in pods if pod.image is not None}),
        findings=sorted(findings, key=lambda each: (each.code.rank, each.pods)),
    )


def _merged(shared: PodFinding, by_pod: dict[str, PodFinding]) -> WorkloadFinding:
    detail = shared.detail
    if times := [each.at for each in by_pod.values() if each.at]:
        detail += f" Last at {max(times):%Y-%m-%dT%H:%M:%SZ}."
    return WorkloadFinding(shared.code, sorted(by_pod), detail, shared.fix)


def _worst_first(workload: AuditedWorkload) -> tuple[int, float, ObjectName]:
    worst = min((each.code.rank for each in workload.findings), default=len(FindingCode))
    return worst, workload.ready / workload.pods, workload.name
