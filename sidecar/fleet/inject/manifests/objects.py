"""Finds the pods in Kubernetes objects, in lists of them, and in kustomize's ResourceList."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sidecar.errors import SettingError
from sidecar.fleet.inject.manifests import managers
from sidecar.fleet.inject.manifests.other_kinds import embedded_pod, has_target
from sidecar.fleet.inject.manifests.surroundings import Surroundings
from sidecar.fleet.inject.options import InjectOptions, from_annotations, read_default
from sidecar.fleet.inject.pod.actions import Action, InjectRequest, PodOutcome, act
from sidecar.fleet.kubernetes.fields import Field, ManifestError, Note, Path, replaced
from sidecar.fleet.kubernetes.workloads import (
    POD_AT,
    ObjectName,
    api_group,
    controller_of,
    strict_owner_of,
)
from sidecar.fleet.rules import PREFIX
from sidecar.fleet.yaml_edit.scalars import as_key
from sidecar.parsing.yaml_nodes import pasted


class Visit(NamedTuple):
    """What became of one object."""

    name: ObjectName
    path: Path
    notes: list[Note]
    pod: Field | None = None
    """As it came in. None if the object is not a workload that `inject` may change."""
    outcome: PodOutcome = PodOutcome(None)
    embedded: Field | None = None
    """For a kind that is not known, the probes and volumes that were found in it."""
    given: Container[str] = ()
    """For a workload that gets the sidecar, the names of the options that it was given."""


@dataclass
class Tally:
    surroundings: Surroundings
    is_second_pass: bool
    """Then the surroundings are known in full, and may keep the sidecar from a workload."""
    visits: list[Visit] = field(default_factory=list)


def inject_object(
    found: Field, request: InjectRequest, tally: Tally, parent_list: Field | None = None
) -> Any:
    """The object's own value if there is nothing to do. Raises ManifestError."""
    if not found:
        return None
    version, kind = _type_of(found, parent_list)
    if not kind or not version:
        tally.visits.append(Visit(ObjectName("", "", ""), found.path, [_untyped_warning(found)]))
        return found.value
    if kind.endswith("List") and isinstance(found["items"].value, list):
        return _inject_list(found, kind, request, tally)
    # Known only now, since kustomize sends it with the input.
    if request.action is Action.ADD and "image" not in request.flags:
        raise SettingError("name the sidecar's image with --image, or in kustomize's data.image")
    if not tally.is_second_pass:
        tally.surroundings.see(kind, found)
    name = _identify(found, kind)
    if (pod_path := POD_AT.get((api_group(version), kind))) is None:
        if visit := _visit_other_kind(found, name):
            tally.visits.append(visit)
        return found.value
    try:
        visit = _visit_workload(found, name, pod_path, request)
    except ManifestError as error:
        raise ManifestError(error.path, f"{name}: {error}") from None
    if tally.is_second_pass and visit.pod and (why := objection(visit, tally.surroundings)):
        warning = found.warning(f"stays as it is: {why}")
        visit = visit._replace(notes=[warning], outcome=PodOutcome(visit.pod.value))
    tally.visits.append(visit)
    if not visit.outcome.change:
        return found.value
    return replaced(found.value, pod_path, visit.outcome.pod)


def objection(visit: Visit, surroundings: Surroundings) -> str:
    """Only to adding the sidecar: one that is there must still get its next image."""
    if visit.outcome.change != "add":
        return ""
    return surroundings.objection(visit.name, Field(visit.outcome.pod)["spec"], visit.given)


def _type_of(found: Field, parent_list: Field | None) -> tuple[str, str]:
    """Its apiVersion and kind. The items of a DeploymentList and the like have their list's."""
    if not isinstance(found.value, dict):
        cause = pasted(found.value) if isinstance(found.value, str) else None
        raise found.error(cause or "this is not a Kubernetes object: it has no apiVersion and kind")
    if found["kind"] or parent_list is None:
        return found["apiVersion"].text(), found["kind"].text()
    return parent_list["apiVersion"].text(), parent_list["kind"].text().removesuffix("List")


def _untyped_warning(found: Field) -> Note:
    """Raises ManifestError where a slip in pasting hides the apiVersion or the kind."""
    for key in found.mapping():
        if cause := pasted(key):
            raise found.error(cause)
    if isinstance(found["services"].value, dict):
        return found.warning(
            "this is a Compose file, and inject changes only Kubernetes manifests; see"
            " docs/platforms.md for Compose"
        )
    return found.warning("an object has no apiVersion or kind, so it stays as it is")


def _inject_list(found: Field, kind: str, request: InjectRequest, tally: Tally) -> Any:
    if kind == "ResourceList":
        request = _function_config(found["functionConfig"], request)
    items = [inject_object(each, request, tally, found) for each in found["items"].items()]
    if all(new is old for new, old in zip(items, found["items"].value, strict=True)):
        return found.value
    return found.mapping() | {"items": items}


def _visit_other_kind(found: Field, name: ObjectName) -> Visit | None:
    if name.kind == "CustomResourceDefinition":  # its schema has fields named like probes
        return None
    if has_target(found):
        text = f"has the annotation {PREFIX}target, but inject does not know this kind"
        return Visit(name, found.path, [found.warning(text)])
    embedded = embedded_pod(found)
    return Visit(name, found.path, [], embedded=embedded) if embedded else None


def _visit_workload(
    found: Field, name: ObjectName, pod_path: tuple[str, ...], request: InjectRequest
) -> Visit:
    controller = controller_of(found)
    by_workload = controller is not None and _is_workload(controller)
    # A change has to be made to the workload that made it, but --check also shows what runs.
    if by_workload and not (request.check_only and name.kind == "Pod"):
        return Visit(name, found.path, [])
    pod = found
    for key in pod_path:
        pod = pod[key]
    notes: list[Note] = []
    outcome = act(pod, found, request, notes)
    if outcome.change == "add" and (owner := strict_owner_of(found)):
        return Visit(name, found.path, [managers.strict_owner_warning(found, owner)])
    if controller is None:
        notes += managers.deployer_warnings(found, name, outcome, request)
    elif not by_workload:
        said = [managers.controller_warning(found, controller, outcome)] if outcome.change else []
        return Visit(name, found.path, said)
    given = request.flags | from_annotations(found, pod) if outcome.change == "add" else ()
    return Visit(name, found.path, notes, pod, outcome, given=given)


def _is_workload(reference: Field) -> bool:
    return (api_group(reference["apiVersion"].text()), reference["kind"].text()) in POD_AT


def _function_config(config: Field, request: InjectRequest) -> InjectRequest:
    options: InjectOptions = {}
    for name, value in config["data"].mapping().items():
        try:
            options |= read_default(name, "" if value is None else as_key(value), "functionConfig")
        except SettingError as error:
            raise config["data"][name].error(str(error)) from None
    return request._replace(flags=options | request.flags)


def _identify(found: Field, kind: str) -> ObjectName:
    """Whatever its metadata holds, since an error has to name the object too."""
    metadata = found.value.get("metadata")
    said = metadata if isinstance(metadata, dict) else {}
    texts = {key: value for key, value in said.items() if isinstance(value, str)}
    return ObjectName(
        texts.get("namespace", ""), kind, texts.get("name", texts.get("generateName", ""))
    )
