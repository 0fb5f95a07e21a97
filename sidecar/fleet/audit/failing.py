"""A pod that does not work: its sidecar is down, or it has long been unready."""

import shlex
from collections.abc import Iterator
from datetime import datetime, timedelta

from sidecar.fleet.audit.findings import LONGEST_QUOTE, SETTLING_TIME, Finding, FindingCode
from sidecar.fleet.audit.status import ContainerStatus, EndedRun, condition, time_of
from sidecar.fleet.audit.ways_in import WayIn, how_to_set, way_in
from sidecar.fleet.kubernetes.fields import Field
from sidecar.parsing.flags import PROGRAM
from sidecar.parsing.text import escape, quote

_USUAL_WAITS = ("", "PodInitializing", "ContainerCreating")
_ENDED = ("CrashLoopBackOff", "PostStartHookError")
"""The reasons for waiting that say less than the sidecar's last end does."""
_LONGEST_MOUNT = timedelta(minutes=5)
_BAD_SETTING = 2
"""The sidecar's exit code for one."""


def sidecar_failing(
    pod: Field, sidecar: Field, status: ContainerStatus, now: datetime
) -> Iterator[Finding]:
    code, end, restart = FindingCode.SIDECAR_FAILING, status.last_end, ""
    if status.waiting_reason not in _USUAL_WAITS and not (end and status.waiting_reason in _ENDED):
        said = quote(f"{status.waiting_reason}: {status.waiting_message}", LONGEST_QUOTE)
        if "Image" in status.waiting_reason:
            where, restart = how_to_set(pod, "image", "image")
            fix = f"Name an image that the node can pull. {where}"
        else:
            fix = "Mend what the message names. `kubectl describe pod` has the events."
        yield Finding(code, f"The sidecar cannot start: {said}", fix, restart)
    elif end and end.out_of_memory:
        limit = sidecar["resources"]["limits"]["memory"]
        under = f"a limit of {quote(str(limit.value))}" if limit else "no limit of its own"
        if limit:
            where, restart = how_to_set(pod, "memory-limit", "resources.limits.memory")
            fix = f"Raise the limit. {where}"
        else:
            fix = "The pod or its node ran out of memory: give its containers memory requests."
        yield Finding(code, f"The sidecar {end}, with {under}.", fix, restart, at=end.finished)
    elif end and _is_not_coming_back(status, end):
        yield _ended(pod, end)
    elif secrets := _awaited_secrets(pod, sidecar, now):
        yield Finding(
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
    was_stopped_once = end.was_stopped and status.ends == 1
    return not status.has_started and not was_stopped_once


def _ended(pod: Field, end: EndedRun) -> Finding:
    detail = f"The sidecar is down: it {end}."
    fix = "See `kubectl logs --previous`, and `kubectl describe pod` for its own failed probes."
    # The message is the end of its log, which says nothing of a kill or a hang.
    if not end.was_stopped and (lines := end.message.strip().splitlines()):
        detail = f"The sidecar cannot start. It {end}: {quote(lines[-1], LONGEST_QUOTE)}"
    if end.exit_code == _BAD_SETTING:
        places = {
            WayIn.POLICY: "the pod's annotations or the policy's values",
            WayIn.INJECT: "the annotations, and run `inject --upgrade`",
            WayIn.UNKNOWN: "the values or annotations that it comes from, or the manifest",
        }
        fix = f"Correct that setting in {places[way_in(pod)]}."
    return Finding(FindingCode.SIDECAR_FAILING, detail, fix)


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


def not_ready(
    pod: Field, sidecar: Field, status: ContainerStatus, now: datetime
) -> Iterator[Finding]:
    ready, scheduled = condition(pod, "Ready"), condition(pod, "PodScheduled")
    since = ready["lastTransitionTime"] or pod["metadata"]["creationTimestamp"]
    if ready["status"].value == "True" or not since or now - time_of(since) <= SETTLING_TIME:
        return
    if pod["spec"]["schedulingGates"].items():  # as a queue holds a Job back on purpose
        return

    if scheduled["status"].value == "False":
        state = f"has had no node for over two minutes: {quote(scheduled['message'].text(), 300)}"
    elif condition(pod, "Initialized")["status"].value == "False":
        state = "has been stuck in Init for over two minutes"
    else:
        state = "has not been ready for over two minutes"

    name = pod["metadata"]["name"].text()
    if status.running_since:
        fix = "Ask the sidecar why:"
        words = ["exec", name, "-c", sidecar["name"].text(), "--", PROGRAM, "doctor"]
    else:
        fix = "The sidecar is not running, so see the pod's events:"
        words = ["describe", "pod", name]
    command = kubectl(pod["metadata"]["namespace"].text(), *words)
    yield Finding(FindingCode.NOT_READY, f"The pod {state}.", fix, command=command)


def kubectl(namespace: str, *words: str) -> str:
    """A command that is safe to paste, whatever the names hold."""
    where = ("-n", namespace) if namespace else ()
    return escape(shlex.join(word[:253] for word in ("kubectl", *where, *words)))
