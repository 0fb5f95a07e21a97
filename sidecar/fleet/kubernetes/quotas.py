"""Which pods a ResourceQuota covers, and how much of it each takes."""

from decimal import Decimal
from typing import NamedTuple

from sidecar.fleet.kubernetes.fields import Field, all_containers
from sidecar.fleet.kubernetes.pods import find_sidecar
from sidecar.fleet.kubernetes.quantities import (
    COUNTED,
    has_pod_level_resources,
    pod_total,
    qos_class,
    size,
)

_KEYS = {
    **{name: ("requests", name) for name in COUNTED},
    **{f"{side}.{name}": (side, name) for side in ("requests", "limits") for name in COUNTED},
}
"""The keys of `hard` that the sidecar takes a share of."""


class Scope(NamedTuple):
    name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def covers(self, spec: Field) -> bool:
        if self.name == "PriorityClass":
            own = spec["priorityClassName"].text()
            is_in = own in self.values if self.values else bool(own)
            return is_in == (self.operator in ("In", "Exists"))
        if self.name in ("Terminating", "NotTerminating"):
            return bool(spec["activeDeadlineSeconds"]) == (self.name == "Terminating")
        if self.name in ("BestEffort", "NotBestEffort"):
            return (qos_class(spec) == "BestEffort") == (self.name == "BestEffort")
        return False


class Allowance(NamedTuple):
    """What one quota allows of one thing, such as `limits.memory`."""

    quota: str
    key: str
    side: str
    resource: str
    hard: Decimal
    used: Decimal
    scopes: tuple[Scope, ...]

    def covers(self, spec: Field) -> bool:
        return all(scope.covers(spec) for scope in self.scopes)

    def cost(self, spec: Field) -> Decimal:
        """How much one such pod takes."""
        return pod_total(spec, self.side, self.resource) if self.covers(spec) else Decimal(0)

    def is_unstated_by_sidecar(self, spec: Field) -> bool:
        """A quota demands that every container states what it counts. Is only the sidecar mute?"""
        sidecar = find_sidecar(spec)
        if sidecar is None or not self.covers(spec) or has_pod_level_resources(spec):
            return False
        return [each.path for each in all_containers(spec) if not self._is_stated(each)] == [
            sidecar.path
        ]

    def _is_stated(self, container: Field) -> bool:
        resources = container["resources"]
        return bool(resources[self.side][self.resource] or resources["limits"][self.resource])


def read_quota(found: Field) -> list[Allowance]:
    name, spec, used = found["metadata"]["name"].text(), found["spec"], found["status"]["used"]
    scopes = [Scope(each) for each in spec["scopes"].texts()]
    scopes += [
        Scope(each["scopeName"].text(), each["operator"].text(), tuple(each["values"].texts()))
        for each in spec["scopeSelector"]["matchExpressions"].items()
    ]
    return [
        Allowance(name, key, *_KEYS[key], size(hard), size(used[key]), tuple(scopes))
        for key, hard in spec["hard"].entries()
        if key in _KEYS
    ]
