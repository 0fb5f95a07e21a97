"""The annotation that holds what it takes to undo an injection.

It is a JSON object, in which a key with nothing to say is left out:

    version     the number of this form
    probes      the handlers that the sidecar's replaced, by container and then by probe
    tcp         in the same form, those that became tcpSocket
    added       by container, the probes that were absent
    thresholds  by container, the failureThreshold that its liveness probe was raised `to`, and
                the one that it came `from` if it gave one
    sleeps      by container, the seconds of the preStop sleep that it got
    grace       the grace period before the sleep was added to it, if the pod gave one
    flags       the options that came from flags, as text; the image is in the container
    volumes     the names of those that were added
    empty       each field that was there, but null or empty, with that value; a container's is
                named CONTAINER.FIELD
    sum         a checksum of what was written, which tells whether it has been edited since

0.2.0 wrote only probes, flags, volumes and empty. 0.3.0 wrote all but version and thresholds.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions, read_default
from sidecar.fleet.inject.pod.pre_stop import GRACE
from sidecar.fleet.inject.probes.liveness import THRESHOLD
from sidecar.fleet.kubernetes.fields import (
    Field,
    all_containers,
    with_metadata,
)
from sidecar.fleet.kubernetes.pods import ORDER, Site
from sidecar.fleet.rules import RECORD_ANNOTATION
from sidecar.fleet.yaml_edit.json_events import json_events
from sidecar.fleet.yaml_edit.scalars import as_key
from sidecar.parsing import yaml_nodes

Handlers = dict[str, dict[str, dict[str, Any]]]

VERSION = 3
"""The first two forms have no number."""

_MAX_DIGITS = 100
_MAX_VALUES = 1_000_000


@dataclass
class InjectionRecord:
    version: int | None = None
    probes: Handlers = field(default_factory=dict)
    tcp: Handlers = field(default_factory=dict)
    added: dict[str, list[str]] = field(default_factory=dict)
    thresholds: dict[str, dict[str, int | None]] = field(default_factory=dict)
    sleeps: dict[str, int] = field(default_factory=dict)
    grace: int | None = None
    flags: InjectOptions = field(default_factory=dict)
    volumes: list[str] = field(default_factory=list)
    empty: dict[str, Any] = field(default_factory=dict)
    sum: str = ""


def describe(before: Field, after: Field, flags: InjectOptions) -> InjectionRecord:
    """How the pod with the sidecar differs from the pod without."""
    record = InjectionRecord(VERSION, thresholds=raised_thresholds(before, after))
    record.flags = {name: each for name, each in flags.items() if name != "image"}
    spec, metadata = before["spec"], before["metadata"]
    now = {each["name"].text(): each for each in all_containers(after["spec"])}
    for container in all_containers(spec):
        _describe_container(container, now[container["name"].text()], record)
    if record.sleeps:
        record.grace = spec[GRACE].value
        record.empty |= _empty(spec, GRACE)
    record.volumes = added_volumes(before, after)
    record.empty |= _empty(before, "metadata") | _empty(metadata, "labels", "annotations")
    record.empty |= _empty(spec, "initContainers", "volumes")
    return record


def added_volumes(before: Field, after: Field) -> list[str]:
    added = after["spec"]["volumes"].items()[len(before["spec"]["volumes"].items()) :]
    return [volume["name"].text() for volume in added]


def raised_thresholds(before: Field, after: Field) -> dict[str, dict[str, int | None]]:
    now = {each["name"].text(): each["livenessProbe"] for each in all_containers(after["spec"])}
    raised = {}
    for container in all_containers(before["spec"]):
        name, probe = container["name"].text(), container["livenessProbe"]
        if probe and probe[THRESHOLD].value != (threshold := now[name][THRESHOLD].value):
            was = {"from": probe[THRESHOLD].value} if THRESHOLD in probe.mapping() else {}
            raised[name] = was | {"to": threshold}
    return raised


def _describe_container(before: Field, after: Field, record: InjectionRecord) -> None:
    name = before["name"].text()
    empty: dict[str, Any] = {}
    for probe in ORDER:
        was, now = Site(before, probe), Site(after, probe)
        if was.field.value == now.field.value:
            continue
        if was.field:
            handlers = record.tcp if now.field["tcpSocket"] else record.probes
            handlers.setdefault(name, {})[probe] = was.handler
        else:
            record.added.setdefault(name, []).append(probe)
            empty |= _empty(before, f"{probe}Probe")
    if after["lifecycle"]["preStop"] and not before["lifecycle"]["preStop"]:
        record.sleeps[name] = after["lifecycle"]["preStop"]["sleep"]["seconds"].number()
        empty |= _empty(before, "lifecycle") | _empty(before["lifecycle"], "preStop")
    record.empty |= {f"{name}.{key}": value for key, value in empty.items()}


def _empty(holder: Field, *keys: str) -> dict[str, Any]:
    entries = holder.mapping()
    return {key: entries[key] for key in keys if key in entries and entries[key] in (None, {}, [])}


def attach(pod: Field, record: InjectionRecord, checksum: str) -> Any:
    """The pod's value, with the record among its annotations."""
    flags = {name: "none" if each is None else as_key(each) for name, each in record.flags.items()}
    entries = vars(record) | {"flags": flags, "sum": checksum}
    said = {key: value for key, value in entries.items() if value not in (None, "", {}, [])}
    text = json.dumps(said, separators=(",", ":"), sort_keys=True)
    return with_metadata(pod, "annotations", {RECORD_ANNOTATION: text}).value


def read(pod: Field) -> InjectionRecord | None:
    """Raises ManifestError if it is damaged."""
    annotation = pod["metadata"]["annotations"][RECORD_ANNOTATION]
    if not annotation:
        return None
    try:
        return _from_json(_parse(annotation.text()))
    except (ValueError, RecursionError, SettingError, yaml_nodes.DocumentError) as error:
        raise annotation.error(f"{RECORD_ANNOTATION} is damaged: {error}") from None


def _parse(text: str) -> Field:
    """What it holds goes back into a manifest, so it has to be as tame as a manifest is."""

    def whole_number(digits: str) -> int:
        if len(digits) > _MAX_DIGITS:
            raise ValueError(f"it has a number of {len(digits)} digits")
        return int(digits)

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"it has {word}, which is no number")

    value = json.loads(text, parse_int=whole_number, parse_constant=refuse)
    for _ in yaml_nodes.bounded(json_events(text), _MAX_VALUES):
        pass  # it raises on nesting that is too deep
    return Field(value)


def _from_json(said: Field) -> InjectionRecord:
    flags: InjectOptions = {}
    for name, text in said["flags"].entries():
        flags |= read_default(name, text.text(), "the record")
    return InjectionRecord(
        version=said["version"].number() or None,
        probes=_handlers(said["probes"]),
        tcp=_handlers(said["tcp"]),
        added={name: each.texts() for name, each in said["added"].entries()},
        thresholds={name: _threshold(each) for name, each in said["thresholds"].entries()},
        sleeps={name: seconds.number() for name, seconds in said["sleeps"].entries()},
        grace=said["grace"].number() if said["grace"] else None,
        flags=flags,
        volumes=said["volumes"].texts(),
        empty=said["empty"].mapping(),
        sum=said["sum"].text(),
    )


def _threshold(said: Field) -> dict[str, int | None]:
    return {end: each.number() if each else None for end, each in said.entries()}


def _handlers(said: Field) -> Handlers:
    return {
        container: {probe: handler.mapping() for probe, handler in probes.entries()}
        for container, probes in said.entries()
    }
