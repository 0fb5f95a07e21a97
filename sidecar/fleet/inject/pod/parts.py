"""The parts of a pod that `inject` writes, by name, so that an upgrade can say which it changes."""

import json
import zlib
from typing import Any

from sidecar.fleet.inject.pod.record import InjectionRecord
from sidecar.fleet.inject.probes.mounts import ACCOUNT_VOLUME
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import all_sites, find_sidecar
from sidecar.fleet.kubernetes.quantities import COUNTED, size
from sidecar.fleet.rules import (
    CONFIG_ANNOTATION,
    PRESENT_LABEL,
    RECORD_ANNOTATION,
)

_API_DEFAULTS = {
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "protocol": "TCP",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationMessagePath": "/dev/termination-log",
}


def written_parts(pod: Field, record: InjectionRecord) -> dict[str, Any]:
    """Those that an upgrade writes afresh. The sidecar's own fields have bare names."""
    spec, metadata = pod["spec"], pod["metadata"]
    found = dict((find_sidecar(spec) or Field({})).mapping())
    found[f"label {PRESENT_LABEL}"] = metadata["labels"][PRESENT_LABEL].value
    found[f"annotation {CONFIG_ANNOTATION}"] = metadata["annotations"][CONFIG_ANNOTATION].value
    for volume in spec["volumes"].items():
        if (name := volume["name"].text()) in record.volumes:
            found[f"volume {name}"] = volume.value
    for site in all_sites(spec):
        name = site.container["name"].text()
        if site.probe in record.added.get(name, []):
            found[site.label] = site.field.value
        elif site.probe in record.probes.get(name, {}) or site.probe in record.tcp.get(name, {}):
            found[site.label] = site.handler
    return dict(essence(found))


def checksum(pod: Field, record: InjectionRecord) -> str:
    """The image is left out, since `kubectl set image` is an edit that an upgrade keeps."""
    found = written_parts(pod, record) | {"image": None}
    return f"{zlib.crc32(json.dumps(found, sort_keys=True).encode()):08x}"


def differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [name for name in other | one if one.get(name) != other.get(name)]


def essence(value: Any, name: str = "") -> Any:
    """Less what an API server fills in or respells, so that `kubectl get` output compares.

    It is also less the record, whose form differs between releases.
    """
    if isinstance(value, dict):
        entries = {key: essence(each, key) for key, each in value.items()}
        entries.pop(RECORD_ANNOTATION, None)
        return {key: each for key, each in entries.items() if not _goes_unsaid(key, each)}
    if isinstance(value, list):
        return [essence(each) for each in value if not _is_account_mount(each, name)]
    if name in COUNTED and (amount := size(Field(value))):
        return str(amount.normalize())
    return value


def _goes_unsaid(key: str, value: Any) -> bool:
    return value in (None, {}, [], "", _API_DEFAULTS.get(key))


def _is_account_mount(item: Any, list_name: str) -> bool:
    """Whether it is the mount of the service account's token, which the API server adds."""
    if list_name != "volumeMounts" or not isinstance(item, dict):
        return False
    return str(item.get("name")).startswith(ACCOUNT_VOLUME)
