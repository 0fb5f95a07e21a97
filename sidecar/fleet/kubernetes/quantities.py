"""A container's requests and limits as numbers, and the QoS class that they give a pod."""

from decimal import Decimal

from sidecar.fleet.kubernetes.fields import Field, all_containers
from sidecar.fleet.rules import amount

COUNTED = ("cpu", "memory")
"""The resources that decide a pod's class."""


def size(quantity: Field) -> Decimal:
    """0 for one that is absent, or that the API server will refuse anyway."""
    try:
        return amount(str(quantity.value).strip())
    except ValueError:
        return Decimal(0)


def requested(container: Field, resource: str) -> Decimal:
    """A request that is absent is the limit."""
    resources = container["resources"]
    return size(resources["requests"][resource] or resources["limits"][resource])


def qos_class(spec: Field) -> str:
    holders = [spec] if spec["resources"].mapping() else all_containers(spec)
    pairs = [
        (requested(each, name), size(each["resources"]["limits"][name]))
        for each in holders
        for name in COUNTED
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    if all(limit > 0 and request == limit for request, limit in pairs):
        return "Guaranteed"
    return "Burstable"
