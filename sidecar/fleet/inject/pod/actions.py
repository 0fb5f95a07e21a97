"""What each of adding, upgrading and removing does to one pod."""

from enum import Enum, auto
from typing import Any, NamedTuple

from sidecar.fleet.inject.options import InjectOptions, from_annotations
from sidecar.fleet.inject.pod import parts, record
from sidecar.fleet.inject.pod.add import add_sidecar
from sidecar.fleet.inject.pod.earlier import is_earlier
from sidecar.fleet.inject.pod.pre_stop import GRACE
from sidecar.fleet.inject.pod.retrofit import retrofit
from sidecar.fleet.inject.pod.undo import mounted_by_others, original_of
from sidecar.fleet.inject.pod.upgrade import Reinjection
from sidecar.fleet.inject.probes.liveness import THRESHOLD
from sidecar.fleet.kubernetes.fields import Field, Note, UncertainError, all_containers
from sidecar.fleet.kubernetes.pods import find_sidecar
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.text import escape

_NO_RECORD = (
    "it has no record of its original, as the library chart, the policy and inject 0.1.0 keep none"
)
_NEEDS_IMAGE = (
    "stays as it is: its sidecar is from an earlier release, whose image cannot run in this"
    " release's form; give this release's image with --image, and in the annotation"
    f" {PREFIX}image if the pod has that"
)


class Action(Enum):
    ADD = auto()
    UPGRADE = auto()
    REMOVE = auto()


class InjectRequest(NamedTuple):
    flags: InjectOptions
    action: Action = Action.ADD
    forget: frozenset[str] = frozenset()
    """The earlier flags that an upgrade drops."""
    check_only: bool = False
    """No manifest will be written."""


class PodOutcome(NamedTuple):
    pod: Any
    """The very value that came in, if nothing changed."""
    change: str = ""
    """Empty, `add`, `remove`, or `upgrade` and the parts that it changes."""


def act(pod: Field, owner: Field, request: InjectRequest, notes: list[Note]) -> PodOutcome:
    """Raises ManifestError."""
    sidecar = find_sidecar(pod["spec"])
    if sidecar is None:
        return _add(pod, owner, request, notes)
    if request.action is Action.UPGRADE:
        return _upgrade(pod, owner, sidecar, request, notes)
    if request.action is Action.REMOVE:
        return _remove(pod, owner, sidecar, notes)
    wanted = (request.flags | from_annotations(owner, pod, only="image"))["image"]
    if (image := sidecar["image"].text()) == wanted:
        notes.append(Note(owner.path, "has the sidecar already"))
    else:
        text = f"has the sidecar already, as {escape(image)}; to move it to {wanted}, use --upgrade"
        notes.append(owner.warning(text))
    return PodOutcome(pod.value)


def _add(pod: Field, owner: Field, request: InjectRequest, notes: list[Note]) -> PodOutcome:
    if request.action is Action.REMOVE:
        return PodOutcome(pod.value)
    flags = request.flags
    if request.check_only:  # which needs no --image to tell that the sidecar is missing
        flags = {"image": "IMAGE"} | flags
    new = add_sidecar(pod, owner, flags, notes)
    return PodOutcome(new, "" if new is pod.value else "add")


def _remove(pod: Field, owner: Field, sidecar: Field, notes: list[Note]) -> PodOutcome:
    try:
        if (written := record.read(pod)) is None:
            raise UncertainError(_NO_RECORD)
        original = original_of(pod, sidecar, written, for_good=True)
    except UncertainError as error:
        notes.append(owner.warning(f"keeps the sidecar: {error}; deploy the original again"))
        return PodOutcome(pod.value)
    notes.append(Note(owner.path, "removed the sidecar"))
    for name in sorted(mounted_by_others(pod["spec"], sidecar).intersection(written.volumes)):
        text = f"the volume {escape(name)} stays, since another container mounts it"
        notes.append(Note(owner.path, text))
    if written.sleeps and (grace := original["spec"][GRACE]).value == pod["spec"][GRACE].value:
        notes.append(Note(grace.path, f"{GRACE} stays, since it or the sleep has been edited"))
    return PodOutcome(original.value, "remove")


def _upgrade(
    pod: Field, owner: Field, sidecar: Field, request: InjectRequest, notes: list[Note]
) -> PodOutcome:
    # An annotation beats --image, and one that still names the running image does not move it.
    given, running = request.flags.get("image"), sidecar["image"].text()
    wanted = from_annotations(owner, pod, only="image").get("image", given or running)
    keeps_old_image = wanted == running and given != running
    if is_earlier(sidecar) and keeps_old_image and not request.check_only:
        notes.append(owner.warning(_NEEDS_IMAGE))
        return PodOutcome(pod.value)
    new = Field(_upgraded(pod, owner, sidecar, request, notes))
    if find_sidecar(new["spec"]) is None:
        notes.append(owner.warning("loses the sidecar, which its original would no longer get"))
        return PodOutcome(new.value, "remove")
    if not (changed := escape(", ".join(_changed_parts(pod, new)))):
        notes.append(Note(owner.path, "is up to date"))
        return PodOutcome(pod.value)
    notes.append(Note(owner.path, f"upgraded the sidecar: {changed}"))
    return PodOutcome(new.value, f"upgrade {changed}")


def _upgraded(
    pod: Field, owner: Field, sidecar: Field, request: InjectRequest, notes: list[Note]
) -> Any:
    flags = request.flags
    if (written := record.read(pod)) is not None:
        try:
            return Reinjection(pod, owner, sidecar, written).run(flags, request.forget, notes)
        except UncertainError:
            if "cpu-request" in written.flags.keys() - request.forget:
                flags = {"cpu-request": written.flags["cpu-request"]} | flags
    flags = {"image": sidecar["image"].text()} | flags
    return retrofit(pod, owner, sidecar, written, flags, notes)


def _changed_parts(old: Field, new: Field) -> list[str]:
    was = record.read(old) or record.InjectionRecord()
    now = record.read(new) or record.InjectionRecord()
    changed: list[str] = []
    for written in (was, now):  # each knows of probes and volumes that the other may not
        found = parts.differing(
            parts.written_parts(old, written), parts.written_parts(new, written)
        )
        changed += [name for name in found if name not in changed]
    if old["spec"][GRACE].value != new["spec"][GRACE].value:
        changed.append(GRACE)
    for before, after in zip(_apps(old), _apps(new), strict=True):
        name = before["name"].text()
        if before["lifecycle"].value != after["lifecycle"].value:
            changed.append(f"preStop of {name}")
        if before["livenessProbe"][THRESHOLD].value != after["livenessProbe"][THRESHOLD].value:
            changed.append(f"{THRESHOLD} of {name}")
    if changed:
        return changed
    if was.flags != now.flags:
        return ["the flags in its record"]
    if _names(old) != _names(new):
        return ["its place among the containers"]
    return []


def _names(pod: Field) -> list[str]:
    return [each["name"].text() for each in all_containers(pod["spec"])]


def _apps(pod: Field) -> list[Field]:
    sidecar = find_sidecar(pod["spec"])
    return [each for each in all_containers(pod["spec"]) if each != sidecar]
