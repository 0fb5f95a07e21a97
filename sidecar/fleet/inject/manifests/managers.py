"""Who else has a say in an object: an operator that controls it, or a tool that deploys it."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from sidecar.fleet.inject.pod.actions import InjectRequest, PodOutcome
from sidecar.fleet.kubernetes.fields import Field, Note
from sidecar.fleet.kubernetes.workloads import ObjectName
from sidecar.parsing.flags import PROGRAM
from sidecar.parsing.text import escape

_HELM_RELEASE = "meta.helm.sh/release-name"
_INSTANCE_LABEL = "app.kubernetes.io/instance"
"""By default the only mark of Argo CD 2, though many manifests set it themselves."""
_MARKS = {
    "Flux": ("helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name"),
    "Argo CD": ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"),
    "Helm": (_HELM_RELEASE,),
}
"""The labels and annotations that each tool sets. Helm is last, since the others may run it."""
_FIELD_MANAGERS = {
    "Flux": ("helm-controller", "kustomize-controller"),
    "Argo CD": ("argocd-controller", "argocd-application-controller"),
    "Helm": ("helm",),
}


class _Deployer(NamedTuple):
    tool: str
    is_certain: bool = True


def controller_warning(found: Field, controller: Field, outcome: PodOutcome) -> Note:
    """For an object that would have changed, if it had no controller."""
    kind, name = controller["kind"].text(), controller["name"].text()
    if kind == "Node":
        return found.warning("stays as it is: it mirrors a static pod; change the file on its node")
    text = f"stays as it is: {ObjectName('', kind, name)} controls it, and would undo any change"
    if outcome.change == "add":
        text += "; the admission policy can give its pods the sidecar"
    return found.warning(text)


def strict_owner_warning(found: Field, owner: Field) -> Note:
    """The admission policy is no way out here, since it skips such a pod too."""
    name = ObjectName("", owner["kind"].text(), owner["name"].text())
    return found.warning(f"stays as it is: {name} replaces a pod that has an added container")


def deployer_warnings(
    found: Field, name: ObjectName, outcome: PodOutcome, request: InjectRequest
) -> Iterator[Note]:
    """For a live object, whose next deploy may fail on a change that its tool did not make."""
    if not outcome.change or not (deployer := _deployer(found["metadata"])):
        return
    tool = deployer.tool
    if deployer.is_certain:
        claim = f"{tool} manages this live object"
    else:
        claim = f"{tool} may manage this live object, which has the label {_INSTANCE_LABEL}"
    if request.check_only:
        text = f"{claim}, so make any change where it is deployed from"
        yield Note(found.path, text, warning=True, common=True)
        return
    if tool == "Helm":
        risk = "the next helm upgrade or rollback may fail on this change"
        instead = "use the post-renderer or the admission policy"
    else:
        risk = "its next sync may undo this change, or fail on it"
        instead = "change the manifests in its source, or use the admission policy"
    if outcome.change == "remove":  # which may itself be the way back
        instead = f"go on only if the sidecar was added by hand, and not through {tool}"
    yield found.warning(
        f"{claim}, and {risk}; {instead}. The way back, once it is applied:"
        f" {_way_back(name, outcome.change, tool)}"
    )


def _way_back(name: ObjectName, change: str, tool: str) -> str:
    opposites = {"add": "--remove", "remove": "--image IMAGE"}
    flags = opposites.get(change, "--upgrade --image OLD-IMAGE")
    namespace = ["-n", name.namespace] if name.namespace else []
    get = escape(shlex.join(["kubectl", "get", name.kind.lower(), name.name, *namespace]))
    command = f"{get} -o yaml | {PROGRAM} inject {flags} | kubectl replace -f -"
    if tool != "Helm":
        return command
    # Helm 4 applies on the server, where kubectl now owns some of the fields.
    flag = "--server-side=false" if change == "add" else "--force-conflicts"
    return f"{command} (with Helm 4, also add {flag} to the next helm upgrade)"


def _deployer(metadata: Field) -> _Deployer | None:
    """None for an object that is not live, such as one that Helm has only rendered."""
    marks = metadata["labels"].mapping() | metadata["annotations"].mapping()
    is_live = metadata["uid"] or metadata["resourceVersion"] or _HELM_RELEASE in marks
    if not is_live:
        return None
    managers = [each["manager"].value for each in metadata["managedFields"].items()]
    for tool, keys in _MARKS.items():
        is_marked = any(key in marks for key in keys)
        if is_marked or any(manager in _FIELD_MANAGERS[tool] for manager in managers):
            return _Deployer(tool)
    # The field managers would settle it, but `kubectl get` leaves them out unless it is asked.
    if _INSTANCE_LABEL in marks and not managers:
        return _Deployer("Argo CD", is_certain=False)
    if marks.get("app.kubernetes.io/managed-by") == "Helm":
        return _Deployer("Helm")
    return None
