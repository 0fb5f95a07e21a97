"""One pod's findings, each with its fix. Text from the pod gets in only through `quote`."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from sidecar.core.vocabulary import Probe
from sidecar.fleet import rules
from sidecar.fleet.audit.blame import Blame, blame
from sidecar.fleet.audit.findings import ExaminedPod, FindingCode, PodFinding
from sidecar.fleet.audit.status import ContainerStatus, EndedRun, condition, status_of, time_of
from sidecar.fleet.audit.ways_in import WayIn, how_to_set, own_annotations, way_in
from sidecar.fleet.kubernetes.fields import Field, all_containers
from sidecar.fleet.kubernetes.pods import Site, find_sidecar, grpc_sites, sites_asking
from sidecar.fleet.kubernetes.quantities import requested
from sidecar.fleet.kubernetes.workloads import ObjectName, controller_of
from sidecar.parsing.text import quote

_LONGEST_QUOTE = 500
_OPT_OUT = f'opt out with the annotation {rules.PREFIX}inject: "false"'
_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_SCHEDULED_JOB = re.compile(r"(.+)-[0-9]{8}")
_CREDENTIALS = re.compile("SIDECAR_(TLS|SPIFFE|RPC_HEADER)")
_APPS_FILE = re.compile("/etc/grpc-health-sidecar/app-[0-9]")
_NOT_ITS_TURN = ("", "PodInitializing", "ContainerCreating")
_LONGEST_MOUNT = timedelta(minutes=5)
_BAD_SETTING = 2
"""The sidecar's exit code for one."""


def examine(pod: Field, wanted_image: str | None, now: datetime) -> ExaminedPod:
    """Raises ManifestError for a field of the wrong type."""
    if not pod["spec"]["containers"].items():
        raise pod["spec"]["containers"].error("a pod has at least one container")
    sidecar = find_sidecar(pod["spec"])
    opted_out = own_annotations(pod).get("inject", "").lower() in rules.FALSE
    findings: list[PodFinding] = []
    if sidecar:
        status = status_of(pod, sidecar)
        asking = sites_asking(sidecar, pod["spec"])
        liveness = [site for site in asking if site.probe is Probe.LIVENESS]
        findings += _failing(pod, sidecar, status, now)
        findings += _restarted(pod, sidecar, status, liveness)
        if liveness:
            findings += _low_cpu(pod, sidecar)
        if wanted_image:
            findings += _stale_image(pod, sidecar, wanted_image)
        if asking:
            findings += _needs_sidecar(pod, sidecar)
    elif not opted_out:
        findings += _left_out(pod)

    return ExaminedPod(
        workload=_workload_of(pod),
        name=pod["metadata"]["name"].text(),
        ready=condition(pod, "Ready")["status"].value == "True",
        is_ending=_is_ending(pod),
        opted_out=opted_out,
        image=sidecar["image"].text() if sidecar else None,
        findings=tuple(findings),
    )


def _is_ending(pod: Field) -> bool:
    status = pod["status"]
    if pod["metadata"]["deletionTimestamp"] or status["phase"].text() in ("Succeeded", "Failed"):
        return True
    # A Job's pod is still Running while the kubelet stops its sidecar.
    apps = status["containerStatuses"].items()
    runs_once = pod["spec"]["restartPolicy"].text() in ("Never", "OnFailure")
    return runs_once and bool(apps) and all(each["state"]["terminated"] for each in apps)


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


def _left_out(pod: Field) -> Iterator[PodFinding]:
    metadata = pod["metadata"]
    if code := metadata["labels"][rules.SKIPPED_LABEL].text():
        because = metadata["annotations"][rules.SKIPPED_BECAUSE_ANNOTATION].text()
        said = quote(because or rules.SKIP_CODES.get(code, code), _LONGEST_QUOTE)
        yield PodFinding(
            FindingCode.SKIPPED,
            f"The policy left it alone: {said}",
            f"Mend that and restart the workload, or use `inject`, or {_OPT_OUT}.",
        )
    elif any(grpc_sites(pod["spec"])):
        yield PodFinding(
            FindingCode.NO_SIDECAR,
            "It has gRPC probes, and no sidecar.",
            f"Label its namespace for the policy and restart it, or use `inject`, or {_OPT_OUT}.",
        )


def _failing(
    pod: Field, sidecar: Field, status: ContainerStatus, now: datetime
) -> Iterator[PodFinding]:
    code, end = FindingCode.SIDECAR_FAILING, status.last_end
    if status.waiting_reason not in (*_NOT_ITS_TURN, "CrashLoopBackOff"):
        said = quote(f"{status.waiting_reason}: {status.waiting_message}", _LONGEST_QUOTE)
        if "Image" in status.waiting_reason:
            where = how_to_set(pod, "image", "image")
            fix = f"Name an image that the node can pull. {where}"
        else:
            fix = "Mend what the message names. `kubectl describe pod` has the events."
        yield PodFinding(code, f"The sidecar cannot start: {said}", fix)
    elif end and end.out_of_memory:
        limit = sidecar["resources"]["limits"]["memory"]
        under = f"a limit of {quote(str(limit.value))}" if limit else "no limit of its own"
        if limit:
            fix = f"Raise the limit. {how_to_set(pod, 'memory-limit', 'resources.limits.memory')}"
        else:
            fix = "The pod or its node ran out of memory: give its containers memory requests."
        yield PodFinding(code, f"The sidecar {end}, with {under}.", fix, end.finished)
    elif end and _is_not_coming_back(status, end):
        yield _ended(pod, end)
    elif secrets := _awaited_secrets(pod, sidecar, now):
        yield PodFinding(
            code,
            f"The pod has not begun. It may be waiting for a Secret of the sidecar's: {secrets}.",
            "Create the Secret, or correct its name. `kubectl describe pod` has the events.",
        )


def _is_not_coming_back(status: ContainerStatus, end: EndedRun) -> bool:
    """One that keeps failing is also seen running: before each end, or while it hangs."""
    if end.was_lost:
        return False
    if status.running_since is None:
        return True
    was_stopped_once = end.fits_a_stop and status.ends == 1
    return not status.has_started and not was_stopped_once


def _ended(pod: Field, end: EndedRun) -> PodFinding:
    detail = f"The sidecar is down: it {end}."
    fix = "See `kubectl logs --previous`, and `kubectl describe pod` for its own failed probes."
    # The message is the end of its log, which says nothing of a kill.
    if not end.fits_a_stop and (lines := end.message.strip().splitlines()):
        detail = f"The sidecar cannot start. It {end}: {quote(lines[-1], _LONGEST_QUOTE)}"
    if end.exit_code == _BAD_SETTING:
        places = {
            WayIn.POLICY: "the pod's annotations or the policy's values",
            WayIn.INJECT: "the annotations, and run `inject --upgrade`",
            WayIn.OTHER: "the chart's values or the manifest",
        }
        fix = f"Correct that setting in {places[way_in(pod)]}."
    return PodFinding(FindingCode.SIDECAR_FAILING, detail, fix)


def _awaited_secrets(pod: Field, sidecar: Field, now: datetime) -> str:
    """A volume that cannot be mounted shows only in events, and as a sandbox that never comes."""
    sandbox = condition(pod, "PodReadyToStartContainers")
    if sandbox["status"].value != "False":
        return ""
    if now - time_of(sandbox["lastTransitionTime"]) < _LONGEST_MOUNT:
        return ""
    mounted = [mount["name"].text() for mount in sidecar["volumeMounts"].items()]
    volumes = [each for each in pod["spec"]["volumes"].items() if each["name"].text() in mounted]
    names = {each["secret"]["secretName"].text() for each in volumes if each["secret"]}
    return ", ".join(map(quote, sorted(names)))


def _restarted(
    pod: Field, sidecar: Field, status: ContainerStatus, liveness: list[Site]
) -> Iterator[PodFinding]:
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
            " (keep-liveness, or probes.liveness.via in the chart)."
        )
        yield PodFinding(FindingCode.RESTARTED_FOR_SIDECAR, detail, fix, end.finished)


def _low_cpu(pod: Field, sidecar: Field) -> Iterator[PodFinding]:
    # Where no container asks for CPU, the sidecar has the same share as the app.
    is_sized = any(requested(each, "cpu") for each in all_containers(pod["spec"]))
    request = requested(sidecar, "cpu")
    if is_sized and request < rules.amount(rules.CPU_REQUEST):
        where = how_to_set(pod, "cpu-request", "resources.requests.cpu")
        yield PodFinding(
            FindingCode.LOW_CPU,
            f"Liveness depends on a sidecar that requests {int(request * 1000)}m of CPU."
            " On a busy node it may answer late, and the app be restarted.",
            f"Request {rules.CPU_REQUEST}. {where}",
        )


def _stale_image(pod: Field, sidecar: Field, wanted: str) -> Iterator[PodFinding]:
    image = sidecar["image"].text()
    if not _same_image(image, wanted):
        yield PodFinding(
            FindingCode.STALE_IMAGE,
            f"The sidecar's image is {quote(image)}, not {quote(wanted)}.",
            how_to_set(pod, "image", "image"),
        )


def _same_image(one: str, other: str) -> bool:
    """Digests decide where both have one. Admission controllers often add one to a tag."""
    name, _, digest = one.partition("@")
    other_name, _, other_digest = other.partition("@")
    return digest == other_digest if digest and other_digest else name == other_name


def _needs_sidecar(pod: Field, sidecar: Field) -> Iterator[PodFinding]:
    """The policy keeps no record of the probes as written, so this cannot be certain."""
    if way_in(pod) is not WayIn.POLICY:
        return
    variables = {each["name"].text(): each["value"].text() for each in sidecar["env"].items()}
    if any(map(_APPS_FILE.match, variables.values())):  # so its own probes had TLS flags
        return
    if any(
        _CREDENTIALS.match(name) and value.lower() not in rules.FALSE
        for name, value in variables.items()
    ):
        yield PodFinding(
            FindingCode.NEEDS_SIDECAR,
            "The sidecar reaches the app with TLS or a header, which a `grpc:` probe cannot."
            " If that is how its probes are written, they would fail without the policy.",
            "Before you remove the policy, add the sidecar with `inject` or the library chart.",
        )
