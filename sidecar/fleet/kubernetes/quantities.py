"""A container's requests and limits as numbers, and the QoS class that they give a pod."""

import math
from decimal import Decimal
from functools import lru_cache

from sidecar.fleet.kubernetes.fields import Field, all_containers
from sidecar.fleet.rules import amount

COUNTED = ("cpu", "memory")
"""The resources that decide a pod's class."""


def size(quantity: Field) -> Decimal:
    """0 for one that is absent, or that the API server will refuse anyway."""
    return _size(str(quantity.value))


@lru_cache(maxsize=1024)
def _size(text: str) -> Decimal:
    try:
        return amount(text.strip())
    except ValueError:
        return Decimal(0)


def requested(container: Field, resource: str) -> Decimal:
    """A request that is absent is the limit."""
    resources = container["resources"]
    return size(resources["requests"][resource] or resources["limits"][resource])


def requested_by_containers(spec: Field, resource: str) -> Decimal:
    """The most that a pod's containers request at one time.

    Native sidecars count throughout, even beside an init container that ends before they start.
    """
    inits = spec["initContainers"].items()
    native = [requested(each, resource) for each in inits if each["restartPolicy"]]
    passing = [requested(each, resource) for each in inits if not each["restartPolicy"]]
    apps = sum((requested(each, resource) for each in spec["containers"].items()), Decimal(0))
    return sum(native, max([apps, *passing]))


def has_pod_level_resources(spec: Field) -> bool:
    """A `resources` that is there, but names no CPU or memory, does not count."""
    return any(spec["resources"][side][name] for side in ("requests", "limits") for name in COUNTED)


def requested_by_pod(spec: Field, resource: str) -> Decimal:
    """A pod-level request that is absent is the containers' total, or else the pod's limit."""
    if request := spec["resources"]["requests"][resource]:
        return size(request)
    return requested_by_containers(spec, resource) or size(spec["resources"]["limits"][resource])


def qos_class(spec: Field) -> str:
    if has_pod_level_resources(spec):
        limits = spec["resources"]["limits"]
        pairs = [(requested_by_pod(spec, name), size(limits[name])) for name in COUNTED]
    else:
        pairs = [
            (requested(each, name), size(each["resources"]["limits"][name]))
            for each in all_containers(spec)
            for name in COUNTED
        ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    if all(limit > 0 and request == limit for request, limit in pairs):
        return "Guaranteed"
    return "Burstable"


def given(container: Field, side: str, resource: str) -> Decimal:
    """Its request or its limit, by `side`. 0 if it has none."""
    if side == "requests":
        return requested(container, resource)
    return size(container["resources"]["limits"][resource])


def pod_total(spec: Field, side: str, resource: str) -> Decimal:
    """What a quota or a LimitRange counts for a whole pod: the most that it holds at one time."""
    if spec["resources"][side][resource]:
        return size(spec["resources"][side][resource])
    running = peak = Decimal(0)
    for container in spec["initContainers"].items():
        own = given(container, side, resource)
        peak = max(peak, running + own)
        if container["restartPolicy"]:
            running += own
    running += sum(given(each, side, resource) for each in spec["containers"].items())
    return max(peak, running)


def spell(resource: str, quantity: Decimal) -> str:
    """As a manifest would have it, rounded up to whole millicores or MiB."""
    if resource == "cpu":
        return f"{math.ceil(quantity * 1000)}m"
    return f"{math.ceil(quantity / 2**20)}Mi"
