"""The output of `kubectl get`, reduced to what `audit` needs of each object as it is read."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sidecar.errors import SettingError
from sidecar.fleet.audit.controllers import Controller, read_controller
from sidecar.fleet.audit.documents import FormatError, objects_in
from sidecar.fleet.audit.examine import ExaminedPod, examine
from sidecar.fleet.kubernetes.autoscalers import AUTOSCALER_GROUPS, Autoscaler, read_autoscaler
from sidecar.fleet.kubernetes.fields import Field, ManifestError
from sidecar.fleet.kubernetes.limit_ranges import Bounds, read_limit_range
from sidecar.fleet.kubernetes.quotas import Allowance, read_quota
from sidecar.fleet.kubernetes.workloads import POD_AT, ObjectName, api_group
from sidecar.parsing.text import escape, quote

GET = "kubectl get pods,deploy,sts,ds,hpa,limitrange,quota -A -o json"
_GIVE_OBJECTS = f"give it the output of `{GET}`"
_GROUPS = {kind: group for group, kind in POD_AT} | AUTOSCALER_GROUPS
_GROUPS |= {"LimitRange": "", "ResourceQuota": ""}
"""Of the kinds that are read."""


@dataclass
class Namespace:
    """What the input holds of one. An object that is there twice counts once."""

    pods: dict[str | int, ExaminedPod] = field(default_factory=dict)
    controllers: dict[ObjectName, Controller] = field(default_factory=dict)
    autoscalers: dict[tuple[str, str], Autoscaler] = field(default_factory=dict)
    limit_ranges: dict[str, list[Bounds]] = field(default_factory=dict)
    quotas: dict[str, list[Allowance]] = field(default_factory=dict)


def taken_at(names: Sequence[str]) -> datetime:
    """When the input was made: for saved files, the last time that one was written."""
    if all(name != "-" and os.path.isfile(name) for name in names):
        return datetime.fromtimestamp(max(map(os.path.getmtime, names)), UTC)
    return datetime.now(UTC)


def read(names: Sequence[str], wanted_image: str | None, now: datetime) -> list[Namespace]:
    """`names` are files, or `-` for standard input. Raises SettingError."""
    namespaces: dict[str, Namespace] = defaultdict(Namespace)
    passed_over = ""
    for name in names:
        source = "stdin" if name == "-" else quote(name, 1000)
        try:
            for found in _objects(name):
                if _is_needed(found):
                    _keep(Field(found), namespaces, wanted_image, now)
                elif not found["kind"].endswith("List"):
                    passed_over = found["kind"]
        except OSError as error:
            raise SettingError(f"{source} cannot be read: {str(error.strerror).lower()}") from None
        except RecursionError:
            raise SettingError(f"{source}: it is nested too deeply; {_GIVE_OBJECTS}") from None
        except FormatError as error:
            raise SettingError(f"{source}: {error}; {_GIVE_OBJECTS}") from None
        except ValueError as error:
            raise SettingError(f"{source}: {error}") from None
    if passed_over and not namespaces:  # "0 to fix" would be false comfort
        only = (
            f"the input has only kinds that audit does not read, such as {quote(passed_over, 60)}"
        )
        raise SettingError(f"{only}; {_GIVE_OBJECTS}")
    return list(namespaces.values())


def _objects(name: str) -> Iterator[dict[str, Any]]:
    if name != "-":
        with open(name, "rb") as stream:
            yield from objects_in(stream)
    elif sys.stdin is None or sys.stdin.isatty():
        raise FormatError("there is no input")
    else:
        yield from objects_in(sys.stdin.buffer)


def _is_needed(found: dict[str, Any]) -> bool:
    """Other API groups have kinds of the same names."""
    group, version = _GROUPS.get(found["kind"]), found.get("apiVersion")
    return group is not None and (not isinstance(version, str) or api_group(version) == group)


def _keep(
    found: Field, namespaces: dict[str, Namespace], wanted_image: str | None, now: datetime
) -> None:
    kind, metadata = found["kind"].text(), found["metadata"]
    name = ""
    try:
        name = metadata["name"].text()
        namespace = namespaces[metadata["namespace"].text()]
        if kind == "Pod":
            namespace.pods[name or len(namespace.pods)] = examine(found, wanted_image, now)
        elif kind in AUTOSCALER_GROUPS:
            autoscaler = read_autoscaler(kind, found)
            namespace.autoscalers[autoscaler.kind, autoscaler.name] = autoscaler
        elif kind == "LimitRange":
            namespace.limit_ranges[name] = read_limit_range(found)
        elif kind == "ResourceQuota":
            namespace.quotas[name] = read_quota(found)
        elif controller := read_controller(found, POD_AT[_GROUPS[kind], kind], now):
            namespace.controllers[controller.name] = controller
    except ManifestError as error:
        place = escape(".".join(map(str, error.path))[:200])
        raise ValueError(f"the {kind} {quote(name)}, at {place}: {error}") from None
    except OverflowError:
        raise ValueError(f"the {kind} {quote(name)} has a number that is too large") from None
