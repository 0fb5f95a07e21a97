"""Looks for gRPC probes in a kind that is not known, where a pod may be anywhere."""

from collections.abc import Iterator
from typing import Any

from sidecar.fleet.kubernetes.fields import Field, strings
from sidecar.fleet.kubernetes.pods import MENTION, OTHER_CLIENT
from sidecar.fleet.rules import PREFIX


def embedded_pod(found: Field) -> Field | None:
    """Whatever has probes or looks like a volume, as if they were one pod's spec."""
    mappings = list(_mappings(found.value))
    containers = [each for each in mappings if _probes(each)]
    if not containers:
        return None
    volumes = [each for each in mappings if each.keys() & {"configMap", "secret", "projected"}]
    return Field({"containers": containers, "volumes": volumes})


def has_grpc_probe(spec: Field) -> bool:
    """For the result of `embedded_pod`, in which a value may be of any type."""
    for container in spec.value["containers"]:
        for probe in _probes(container):
            command = " ".join(strings(probe.get("exec")))
            if "grpc" in probe or MENTION.search(command) or OTHER_CLIENT.search(command):
                return True
    return False


def has_target(found: Field) -> bool:
    """Whether the annotation that opts a pod in is anywhere in it."""
    return any(f"{PREFIX}target" in each for each in _mappings(found.value))


def _probes(mapping: dict[str, Any]) -> list[dict[str, Any]]:
    named = (value for key, value in mapping.items() if key.endswith("Probe"))
    return [value for value in named if isinstance(value, dict)]


def _mappings(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _mappings(each)
