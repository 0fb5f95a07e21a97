"""A workload's own object, such as a Deployment: the pods that it wants, and those it has."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sidecar.fleet.audit.examine import ExaminedPod
from sidecar.fleet.audit.failing import kubectl
from sidecar.fleet.audit.findings import LONGEST_QUOTE, SETTLING_TIME, Finding, FindingCode
from sidecar.fleet.audit.outline import Outline, outline_of
from sidecar.fleet.audit.status import condition, time_of
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.istio import with_original_probes
from sidecar.fleet.kubernetes.pods import grpc_sites
from sidecar.fleet.kubernetes.workloads import POD_AT, ObjectName, controller_of
from sidecar.parsing.text import quote

_WORKLOAD_KINDS = {kind for _, kind in POD_AT}
_SILENT_KINDS = ("StatefulSet", "DaemonSet")
"""Their controllers say why they cannot make a pod only in events."""
_REACTION = timedelta(seconds=5)
"""How long a controller may take to make its next pod."""
_PERCENT = re.compile("([0-9]{1,3})%")


class Refused(NamedTuple):
    message: str
    since: datetime


class Controller(NamedTuple):
    name: ObjectName
    template: Outline
    has_grpc_probe: bool
    wanted: int
    needs_spare_pod: bool
    """Whether a rollout has to make a new pod before it may delete an old one."""
    min_ready: timedelta
    has_reported: bool
    """Whether its status is of its present spec. That of a manifest is not."""
    pods: int
    ready: int
    refused: Refused | None
    stalled: str
    """What its conditions say, if it has given up or has long been short of ready pods."""


def read_controller(found: Field, pod_path: Sequence[str], now: datetime) -> Controller | None:
    """None for one that another workload makes, or that has no template of its own."""
    template = found
    for key in pod_path:
        template = template[key]
    owner = controller_of(found)
    if not template["spec"] or (owner and owner["kind"].text() in _WORKLOAD_KINDS):
        return None
    template = with_original_probes(template)

    kind, metadata, status = found["kind"].text(), found["metadata"], found["status"]
    wanted = _wanted(kind, found)
    observed, generation = status["observedGeneration"], metadata["generation"]
    failure = condition(found, "ReplicaFailure")
    refused = Refused(failure["message"].text(), time_of(failure["lastTransitionTime"]))
    return Controller(
        name=ObjectName(metadata["namespace"].text(), kind, metadata["name"].text()),
        template=outline_of(template),
        has_grpc_probe=any(grpc_sites(template["spec"])),
        wanted=wanted,
        needs_spare_pod=_needs_spare_pod(kind, found["spec"], wanted),
        min_ready=timedelta(seconds=found["spec"]["minReadySeconds"].number()),
        has_reported=bool(observed) and str(observed.value) == str(generation.value),
        pods=(status["replicas"] or status["currentNumberScheduled"]).number(),
        ready=(status["readyReplicas"] or status["numberReady"]).number(),
        refused=refused if failure["status"].value == "True" else None,
        stalled=_stalled(found, now),
    )


def _stalled(found: Field, now: datetime) -> str:
    progressing, available = condition(found, "Progressing"), condition(found, "Available")
    if progressing["status"].value == "False":
        return progressing["message"].text()
    is_old = now - time_of(available["lastTransitionTime"]) > SETTLING_TIME
    return available["message"].text() if available["status"].value == "False" and is_old else ""


def _wanted(kind: str, found: Field) -> int:
    spec = found["spec"]
    if kind == "DaemonSet":
        return found["status"]["desiredNumberScheduled"].number(1)
    if kind.endswith("Job"):
        has_ended = any(
            condition(found, each)["status"].value == "True"
            for each in ("Complete", "SuccessCriteriaMet", "Failed", "FailureTarget")
        )
        is_idle = has_ended or spec["suspend"].value is True
        return 0 if is_idle else spec["parallelism"].number(1)
    return spec["replicas"].number(1)


def _needs_spare_pod(kind: str, spec: Field, wanted: int) -> bool:
    if kind == "DaemonSet":
        return spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"].value in (0, "0%")
    if kind not in ("Deployment", "Rollout") or spec["strategy"]["type"].text() == "Recreate":
        return False
    rolling = spec["strategy"]["rollingUpdate"] or spec["strategy"]["canary"]
    if rolling["maxSurge"].value in (0, "0%"):
        return False
    unavailable = rolling["maxUnavailable"].value
    if percent := _PERCENT.fullmatch("25%" if unavailable is None else str(unavailable)):
        return wanted * int(percent[1]) < 100  # it rounds down
    return bool(unavailable == 0)


def is_changing(pods: Sequence[ExaminedPod], min_ready: timedelta, now: datetime) -> bool:
    """Whether a controller has good reason to wait: a pod has just begun to start, or to end."""

    def is_starting(pod: ExaminedPod) -> bool:
        if pod.ready_since:
            return now - pod.ready_since < min_ready + _REACTION
        return now - pod.created <= SETTLING_TIME

    def is_stopping(pod: ExaminedPod) -> bool:
        return pod.deleted_by is not None and now - pod.deleted_by <= SETTLING_TIME

    return any(is_stopping(pod) or (not pod.is_ending and is_starting(pod)) for pod in pods)


def missing_pods(
    controller: Controller, pods: Sequence[ExaminedPod], now: datetime
) -> Iterator[Finding]:
    """`pods` are those of the input, with any that are ending.

    kubectl lists the pods a moment before the workloads, so each may know of a pod that the other
    does not. A pod counts if either knows of it.
    """
    name, wanted, refused = controller.name, controller.wanted, controller.refused
    stopping = sum(pod.is_ending and pod.takes_quota for pod in pods)
    counted = controller.pods - (stopping if name.kind == "StatefulSet" else 0)
    have = max(counted, sum(not pod.is_ending for pod in pods))
    count = f"It has {have} of the {wanted} pods that it wants"

    if refused and _is_rolling_within_quota(controller, refused, pods, now):
        return
    if refused and have < wanted:
        detail = f"{count}. Its controller says: {quote(refused.message, LONGEST_QUOTE)}"
    elif refused and now - refused.since > SETTLING_TIME:
        detail = (
            "Its rollout cannot make a new pod."
            f" Its controller says: {quote(refused.message, LONGEST_QUOTE)}"
        )
    elif have >= wanted or _is_waiting(controller, pods, now):
        return
    elif controller.stalled:
        detail = f"{count}. Its controller says: {quote(controller.stalled, LONGEST_QUOTE)}"
    elif name.kind in _SILENT_KINDS:
        detail = f"{count}. Its controller reports {controller.ready} ready, and gives no reason."
    else:
        return
    yield Finding(
        FindingCode.MISSING_PODS,
        detail,
        "Mend what keeps its controller from making pods, which its events show:",
        command=kubectl(name.namespace, "describe", name.kind.lower(), name.name),
    )


def _is_rolling_within_quota(
    controller: Controller, refused: Refused, pods: Sequence[ExaminedPod], now: datetime
) -> bool:
    """A full quota refuses each new pod until an old one has gone, and the rollout goes on."""
    return (
        "exceeded quota" in refused.message
        and len({pod.revision for pod in pods}) > 1
        and is_changing(pods, controller.min_ready, now)
    )


def _is_waiting(controller: Controller, pods: Sequence[ExaminedPod], now: datetime) -> bool:
    has_unlisted_pod_starting = len(pods) < controller.pods and controller.ready < controller.pods
    return (
        not controller.has_reported
        or has_unlisted_pod_starting
        or is_changing(pods, controller.min_ready, now)
    )
