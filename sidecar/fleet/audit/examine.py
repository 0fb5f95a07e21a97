"""One pod's findings, each with its fix. Text from the pod gets in only through `quote`."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sidecar.core.vocabulary import Probe
from sidecar.fleet import rules
from sidecar.fleet.audit.blame import Blame, blame, period, shortest_failing
from sidecar.fleet.audit.failing import not_ready, sidecar_failing
from sidecar.fleet.audit.findings import LONGEST_QUOTE, OPT_OUT, Finding, FindingCode
from sidecar.fleet.audit.outline import Outline, outline_of
from sidecar.fleet.audit.status import ContainerStatus, condition, status_of, time_of
from sidecar.fleet.audit.ways_in import (
    RESTART,
    WayIn,
    gives_credentials,
    how_to_set,
    own_annotations,
    way_in,
)
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.istio import with_original_probes
from sidecar.fleet.kubernetes.pods import Site, find_sidecar, sites_asking
from sidecar.fleet.kubernetes.quantities import requested, requested_by_containers, size, spell
from sidecar.fleet.kubernetes.workloads import ObjectName, controller_of, strict_owner_of
from sidecar.parsing.text import quote

NO_SIDECAR = Finding(
    FindingCode.NO_SIDECAR,
    "It has probes for the sidecar to answer, and no sidecar.",
    f"Label its namespace for the policy, or use `inject`, or {OPT_OUT}.",
    "If you choose the policy, then restart the workload.",
)

_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_REVISION_LABELS = (*_HASH_LABELS, "controller-revision-hash")
_SCHEDULED_JOB = re.compile(r"(.+)-[0-9]{8}")
_SHORTEST_LIVENESS = 20
"""Seconds of failures that it takes to notice a hung sidecar, and to start another."""


class ExaminedPod(NamedTuple):
    workload: ObjectName
    name: str
    revision: str
    """The same for pods of one template."""
    created: datetime
    ready_since: datetime | None
    deleted_by: datetime | None
    """For one that is being deleted, the end of its grace period."""
    is_ending: bool
    """It has finished, was evicted, or is being deleted."""
    takes_quota: bool
    image: str | None
    """The sidecar's, if it has one."""
    outline: Outline
    findings: tuple[Finding, ...]


def examine(pod: Field, wanted_image: str | None, now: datetime) -> ExaminedPod:
    """Raises ManifestError for a field of the wrong type."""
    if not pod["spec"]["containers"].items():
        raise pod["spec"]["containers"].error("a pod has at least one container")
    pod = with_original_probes(pod)
    metadata, outline = pod["metadata"], outline_of(pod)
    if sidecar := find_sidecar(pod["spec"]):
        findings = tuple(_with_sidecar(pod, sidecar, wanted_image, now))
    else:
        findings = tuple(_left_out(pod, outline))

    ready, deletion = condition(pod, "Ready"), metadata["deletionTimestamp"]
    is_ready = ready["status"].value == "True"
    return ExaminedPod(
        workload=_workload_of(pod),
        name=metadata["name"].text(),
        revision="".join(metadata["labels"][each].text() for each in _REVISION_LABELS),
        created=time_of(metadata["creationTimestamp"]),
        ready_since=time_of(ready["lastTransitionTime"]) if is_ready else None,
        deleted_by=time_of(deletion) if deletion else None,
        is_ending=bool(deletion) or _has_ended(pod) or _is_done(pod),
        takes_quota=not _has_ended(pod),
        image=sidecar["image"].text() if sidecar else None,
        outline=outline,
        findings=findings,
    )


def _has_ended(pod: Field) -> bool:
    return pod["status"]["phase"].text() in ("Succeeded", "Failed")


def _is_done(pod: Field) -> bool:
    """A Job's pod is still Running while the kubelet stops its sidecar."""
    apps = pod["status"]["containerStatuses"].items()
    ends = [each["state"]["terminated"] for each in apps]
    if not ends or not all(ends):
        return False
    policy = pod["spec"]["restartPolicy"].text()
    has_failed = any(each["exitCode"].number() for each in ends)
    return policy == "Never" or (policy == "OnFailure" and not has_failed)


def _workload_of(pod: Field) -> ObjectName:
    """The owner's own owner is not in the input, but it shows in the owner's name."""
    metadata = pod["metadata"]
    namespace = metadata["namespace"].text()
    owner = controller_of(pod)
    if owner is None or owner["kind"].text() == "Node":  # a static pod's
        return ObjectName(namespace, "Pod", metadata["name"].text())
    kind, name = owner["kind"].text(), owner["name"].text()
    if kind == "ReplicaSet":
        for label, maker in _HASH_LABELS.items():
            suffix = f"-{metadata['labels'][label].value}"
            if metadata["labels"][label] and name.endswith(suffix):
                return ObjectName(namespace, maker, name.removesuffix(suffix))
    if kind == "Job" and (scheduled := _SCHEDULED_JOB.fullmatch(name)):
        return ObjectName(namespace, "CronJob", scheduled[1])
    return ObjectName(namespace, kind, name)


def _left_out(pod: Field, outline: Outline) -> Iterator[Finding]:
    metadata = pod["metadata"]
    if outline.opted_out or strict_owner_of(pod):  # whose pods nothing can give the sidecar
        return
    if code := metadata["labels"][rules.SKIPPED_LABEL].text():
        because = metadata["annotations"][rules.SKIPPED_BECAUSE_ANNOTATION].text()
        said = quote(because or rules.SKIP_CODES.get(code, code), LONGEST_QUOTE)
        yield Finding(
            FindingCode.SKIPPED,
            f"The policy left it alone: {said}",
            f"Do as the policy says, or use `inject`, or {OPT_OUT}.",
            RESTART,
        )
    elif outline.would_get_sidecar:
        yield NO_SIDECAR


def _with_sidecar(
    pod: Field, sidecar: Field, wanted_image: str | None, now: datetime
) -> Iterator[Finding]:
    status = status_of(pod, sidecar)
    asking = sites_asking(sidecar, pod["spec"])
    liveness = [site for site in asking if site.probe is Probe.LIVENESS]
    yield from sidecar_failing(pod, sidecar, status, now)
    yield from not_ready(pod, sidecar, status, now)
    if liveness:
        yield from _restarted(pod, sidecar, status, liveness)
        yield from _short_liveness(pod, liveness)
        yield from _low_cpu(pod, sidecar, liveness)
    if wanted_image:
        yield from _stale_image(pod, sidecar, wanted_image)
    if asking:
        yield from _needs_sidecar(pod, sidecar)


def _restarted(
    pod: Field, sidecar: Field, status: ContainerStatus, liveness: list[Site]
) -> Iterator[Finding]:
    for site in liveness:
        if not (end := status_of(pod, site.container).last_end):
            continue
        verdict = blame(end, site.container, status, sidecar["livenessProbe"], pod["spec"])
        if verdict is Blame.NONE:
            continue
        was = "was" if verdict is Blame.CERTAIN else "may have been"
        detail = (
            f"The container {quote(site.container['name'].text())} {was} restarted"
            " while its liveness probe had no sidecar to ask."
        )
        if status.last_end:
            detail += f" The sidecar {status.last_end}."
        fix = (
            "Find what ended the sidecar, with `kubectl describe pod`. To outlast its restarts,"
            " raise the probe's failureThreshold, or keep liveness off the sidecar"
            " (keep-liveness, or probes.liveness.via in the library chart)."
        )
        yield Finding(FindingCode.RESTARTED_FOR_SIDECAR, detail, fix, at=end.finished)


def _short_liveness(pod: Field, liveness: list[Site]) -> Iterator[Finding]:
    for site in liveness:
        if (seconds := shortest_failing(site.field)) >= _SHORTEST_LIVENESS:
            continue
        threshold = rules.liveness_failure_threshold(1, period(site.field))
        fix = f"Raise the probe's failureThreshold to {threshold}"
        if way_in(pod) is WayIn.INJECT:
            fix += ", as `inject --upgrade` does"
        yield Finding(
            FindingCode.SHORT_LIVENESS,
            f"The liveness probe of {quote(site.container['name'].text())} asks the sidecar, and"
            f" can give up after {seconds} s. One restart of the sidecar may then restart the app.",
            f"{fix}. That gives the sidecar {rules.LIVENESS_SECONDS} s.",
        )


def _low_cpu(pod: Field, sidecar: Field, liveness: list[Site]) -> Iterator[Finding]:
    # Beside an app that requests no CPU, the sidecar has the app's share, whatever a proxy has.
    spec = pod["spec"]
    is_sized = any(requested(site.container, "cpu") for site in liveness)
    request = requested(sidecar, "cpu")
    if not is_sized or (lacking := rules.amount(rules.CPU_REQUEST) - request) <= 0:
        return
    fix = f"Request {rules.CPU_REQUEST}."
    needed = requested_by_containers(spec, "cpu") + lacking
    if 0 < size(spec["resources"]["requests"]["cpu"]) < needed:
        fix += f" That fits only if the pod-level CPU request is {spell('cpu', needed)} or more."
    where, restart = how_to_set(pod, "cpu-request", "resources.requests.cpu")
    yield Finding(
        FindingCode.LOW_CPU,
        f"Liveness depends on a sidecar that requests {spell('cpu', request)} of CPU."
        " On a busy node it may be slow to start again, and the app be restarted.",
        f"{fix} {where}",
        restart,
    )


def _stale_image(pod: Field, sidecar: Field, wanted: str) -> Iterator[Finding]:
    image = sidecar["image"].text()
    if not _same_image(image, wanted):
        yield Finding(
            FindingCode.STALE_IMAGE,
            f"The sidecar's image is {quote(image)}, not {quote(wanted)}.",
            *how_to_set(pod, "image", "image"),
        )


def _same_image(one: str, other: str) -> bool:
    """Digests decide where both have one. Admission controllers often add one to a tag."""
    name, _, digest = one.partition("@")
    other_name, _, other_digest = other.partition("@")
    return digest == other_digest if digest and other_digest else name == other_name


def _needs_sidecar(pod: Field, sidecar: Field) -> Iterator[Finding]:
    """The policy puts its settings in variables, and a probe's own flags elsewhere.

    Before 0.4.0 it left no mark, and mixed the two. Only annotations tell then.
    """
    way = way_in(pod)
    settings = own_annotations(pod)
    if way is WayIn.POLICY:
        settings = {
            rules.fold(name.removeprefix("SIDECAR_")): each["value"].text()
            for each in sidecar["env"].items()
            if (name := each["name"].text()).startswith("SIDECAR_")
        }
    if way is not WayIn.INJECT and gives_credentials(settings):
        yield Finding(
            FindingCode.NEEDS_SIDECAR,
            "The sidecar reaches the app with TLS or a header, which a `grpc:` probe cannot."
            " If the policy converted such probes, they would fail without it.",
            "Before you remove the policy, add the sidecar with `inject` or the library chart.",
        )
