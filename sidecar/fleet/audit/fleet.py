"""What was read, gathered into workloads with their findings, worst first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sidecar.fleet.audit import room
from sidecar.fleet.audit.controllers import Controller, is_changing, missing_pods
from sidecar.fleet.audit.examine import NO_SIDECAR, ExaminedPod
from sidecar.fleet.audit.findings import SETTLING_TIME, Finding, FindingCode
from sidecar.fleet.audit.next_pods import next_pods
from sidecar.fleet.audit.reading import Namespace
from sidecar.fleet.kubernetes.autoscalers import Autoscaler
from sidecar.fleet.kubernetes.workloads import ObjectName

_NO_NEW_PODS = "Leave its pods running for now: one that goes may not come back."
_INSTEAD_OF_RESTART = {
    FindingCode.NO_ROOM: f"Mend no-room first. {_NO_NEW_PODS}",
    FindingCode.MISSING_PODS: f"Mend missing-pods first. {_NO_NEW_PODS}",
    FindingCode.NOT_READY: "Only new pods get the change: delete none but those that are unready.",
}
"""A restart could take the last working pod of a workload that has one of these."""


class WorkloadFinding(NamedTuple):
    code: FindingCode
    pods: list[str]
    """Empty if it is about the workload as a whole."""
    detail: str
    fix: str
    command: str


class AuditedWorkload(NamedTuple):
    name: ObjectName
    pods: int
    wanted: int | None
    """None if the input has only its pods."""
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


def gather(namespaces: Sequence[Namespace], now: datetime) -> Fleet:
    pods = [pod for each in namespaces for pod in each.pods.values() if not pod.is_ending]
    workloads = [workload for each in namespaces for workload in _workloads(each, now)]
    return Fleet(
        sorted((each for each in workloads if each.images or each.findings), key=_worst_first),
        pods=len(pods),
        with_sidecar=sum(pod.image is not None for pod in pods),
        opted_out=sum(pod.outline.opted_out and pod.image is None for pod in pods),
    )


def _workloads(namespace: Namespace, now: datetime) -> Iterator[AuditedWorkload]:
    controllers = namespace.controllers
    pods: dict[ObjectName, list[ExaminedPod]] = defaultdict(list, {key: [] for key in controllers})
    for pod in namespace.pods.values():
        pods[pod.workload].append(pod)
    autoscalers: dict[ObjectName, list[Autoscaler]] = defaultdict(list)
    for autoscaler in namespace.autoscalers.values():
        autoscalers[autoscaler.workload].append(autoscaler)
    bounds = [each for found in namespace.limit_ranges.values() for each in found]

    names = [name for name in pods if name not in controllers or controllers[name].wanted]
    coming = {name: next_pods(controllers.get(name), pods[name], bounds) for name in names}
    with_sidecar = [each for each in coming.values() if each]
    allowances = (each for quota in namespace.quotas.values() for each in quota)
    demands = [room.demand_on(each, with_sidecar) for each in allowances]

    for name in names:
        controller, next_ones = controllers.get(name), coming[name]
        findings: list[Finding] = []
        if next_ones:
            findings += room.no_room(next_ones, bounds, demands)
            findings += room.autoscaler(next_ones, autoscalers[name])
        if controller and (next_ones or _has_probes_to_watch(controller)):
            findings += missing_pods(controller, pods[name], now)
        if controller and controller.template.would_get_sidecar and not namespace.pods:
            findings.append(NO_SIDECAR)
        yield _workload(name, controller, pods[name], findings, now)


def _has_probes_to_watch(controller: Controller) -> bool:
    return controller.has_grpc_probe and not controller.template.opted_out


def _workload(
    name: ObjectName,
    controller: Controller | None,
    all_pods: Sequence[ExaminedPod],
    own_findings: Sequence[Finding],
    now: datetime,
) -> AuditedWorkload:
    pods = sorted((pod for pod in all_pods if not pod.is_ending), key=lambda pod: pod.name)
    outgoing = _outgoing_revisions(all_pods, controller, now)
    alike: dict[Finding, dict[str, Finding]] = defaultdict(dict)
    for pod in pods:
        for finding in pod.findings:
            if not (finding.code.is_about_spec and pod.revision in outgoing):
                alike[finding._replace(command="", at=None)][pod.name] = finding

    groups: list[tuple[list[Finding], list[str]]] = [([each], []) for each in own_findings]
    groups += [(list(by_pod.values()), list(by_pod)) for by_pod in alike.values()]
    codes = {each.code for each in (*own_findings, *alike)}
    instead = next((text for code, text in _INSTEAD_OF_RESTART.items() if code in codes), "")
    findings = [_merged(found, names, instead) for found, names in groups]
    only_status = controller if not all_pods else None
    return AuditedWorkload(
        name,
        pods=only_status.pods if only_status else len(pods),
        wanted=controller.wanted if controller else None,
        ready=only_status.ready if only_status else sum(bool(pod.ready_since) for pod in pods),
        images=sorted({pod.image for pod in pods if pod.image is not None}),
        findings=sorted(findings, key=lambda each: (each.code.rank, each.pods)),
    )


def _outgoing_revisions(
    pods: Sequence[ExaminedPod], controller: Controller | None, now: datetime
) -> set[str]:
    """Those that a rollout is replacing. One that has stalled replaces none."""
    if not pods:
        return set()
    newest = max(pods, key=lambda pod: pod.created)
    min_ready = controller.min_ready if controller else timedelta(0)
    if now - newest.created > SETTLING_TIME and not is_changing(pods, min_ready, now):
        return set()
    return {pod.revision for pod in pods} - {newest.revision}


def _merged(found: list[Finding], pods: list[str], instead_of_restart: str) -> WorkloadFinding:
    first = found[0]
    detail = first.detail
    if times := [each.at for each in found if each.at]:
        detail += f" Last at {max(times):%Y-%m-%dT%H:%M:%SZ}."
    restart = first.restart and (instead_of_restart or first.restart)
    return WorkloadFinding(
        first.code, pods, detail, f"{first.fix} {restart}".rstrip(), first.command
    )


def _worst_first(workload: AuditedWorkload) -> tuple[int, float, ObjectName]:
    worst = min((each.code.rank for each in workload.findings), default=len(FindingCode))
    return worst, workload.ready / (workload.wanted or workload.pods or 1), workload.name
