"""What a LimitRange does to a pod that has the sidecar.

It does two things. First it gives its defaults to each container that lacks a request or a limit.
The sidecar gets them too, whichever way it came. Then it refuses the pod if a container, or the
pod as a whole, is outside its bounds. Only CPU and memory are followed here.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from sidecar.fleet.chart_defaults import CPU_LIMIT, RESOURCES
from sidecar.fleet.kubernetes.fields import CONTAINER_LISTS, Field
from sidecar.fleet.kubernetes.pods import find_sidecar, without_sidecar
from sidecar.fleet.kubernetes.quantities import COUNTED, given, pod_total, size, spell
from sidecar.fleet.rules import CPU_REQUEST_WITHOUT_LIVENESS, MEMORY_FLOOR, amount
from sidecar.parsing.text import quote

USUAL_SIZES = {
    "cpu-request": CPU_REQUEST_WITHOUT_LIVENESS,
    "cpu-limit": CPU_LIMIT,
    "memory-request": RESOURCES["requests"]["memory"],
    "memory-limit": RESOURCES["limits"]["memory"],
}
"""What to advise where the sidecar must have a size that it lacks."""

_SIDES = ("requests", "limits")


class Bounds(NamedTuple):
    """What one entry of a LimitRange says of one resource. 0 stands for a value that is absent."""

    limit_range: str
    type: str
    """`Container` or `Pod`."""
    resource: str
    least: Decimal
    most: Decimal
    ratio: Decimal
    default_request: Decimal
    default_limit: Decimal


class Refusal(NamedTuple):
    """Why a LimitRange or a quota refuses a pod, and what would let it in."""

    refuser: str
    """Such as `LimitRange "limits"`."""
    cause: str
    sizes: dict[str, str]
    """Those of the sidecar that would pass, by annotation. Empty if none would."""
    remedy: str = ""
    """The change to the refuser that it then takes, as a clause."""


def read_limit_range(found: Field) -> list[Bounds]:
    """With the defaults that the API server derives, which a manifest does not show."""
    name = found["metadata"]["name"].text()
    bounds = []
    for entry in found["spec"]["limits"].items():
        if (type_ := entry["type"].text()) not in ("Container", "Pod"):
            continue
        for resource in COUNTED:
            keys = ("min", "max", "maxLimitRequestRatio")
            least, most, ratio = (size(entry[key][resource]) for key in keys)
            limit = size(entry["default"][resource]) or most
            request = size(entry["defaultRequest"][resource]) or limit or least
            bounds.append(Bounds(name, type_, resource, least, most, ratio, request, limit))
    return bounds


def with_defaults(spec: Field, bounds: Sequence[Bounds]) -> Field:
    """The pod's spec once the LimitRanges have filled it in."""
    if not (of_containers := [each for each in bounds if each.type == "Container"]):
        return spec
    lists = {
        key: [_defaulted(container, of_containers) for container in spec[key].items()]
        for key in CONTAINER_LISTS
    }
    return Field(spec.mapping() | lists, spec.path)


def _defaulted(container: Field, bounds: Sequence[Bounds]) -> dict[str, Any]:
    resources = container["resources"]
    limits = dict(resources["limits"].mapping())
    requests = limits | resources["requests"].mapping()
    for each in bounds:
        for sizes, default in ((requests, each.default_request), (limits, each.default_limit)):
            if default and sizes.get(each.resource) is None:
                sizes[each.resource] = f"{default:f}"
    return container.mapping() | {"resources": {"requests": requests, "limits": limits}}


def refusals(spec: Field, bounds: Sequence[Bounds]) -> Iterator[Refusal]:
    """Those that the sidecar brings on a pod, whose `spec` has its defaults already."""
    if (sidecar := find_sidecar(spec)) is None:
        return
    for each in bounds:
        refuser = f"LimitRange {quote(each.limit_range)}"
        if each.type == "Container":
            request, limit = (given(sidecar, side, each.resource) for side in _SIDES)
            if breach := _breach(each, request, limit):
                sizes, remedy = _way_out(each.resource, request, limit, bounds)
                yield Refusal(refuser, f"the sidecar's {breach}", sizes, remedy)
        elif (breach := _pod_breach(each, spec)) and not _pod_breach(each, without_sidecar(spec)):
            yield Refusal(refuser, f"the whole pod's {breach}", {}, _wider(each, spec))


def _pod_breach(bounds: Bounds, spec: Field) -> str:
    return _breach(bounds, *(pod_total(spec, side, bounds.resource) for side in _SIDES))


def _breach(bounds: Bounds, request: Decimal, limit: Decimal) -> str:
    """Empty if these sizes are within the bounds."""
    name = bounds.resource
    its_request = f"{name} request of {spell(name, request)}"
    its_limit = f"{name} limit of {spell(name, limit)}"
    if request < bounds.least:
        return f"{its_request} is under the minimum of {spell(name, bounds.least)}"
    if 0 < bounds.most < max(request, limit):
        too_large = its_limit if limit > bounds.most else its_request
        return f"{too_large} is over the maximum of {spell(name, bounds.most)}"
    if bounds.type == "Container" and 0 < limit < request:
        return f"{its_request} is over the default {its_limit}"
    if (bounds.most or bounds.ratio) and not limit:
        return f"{name} has no limit"
    if bounds.ratio and limit > bounds.ratio * request:
        return f"{its_limit} is more than {float(bounds.ratio):g} times its {its_request}"
    return ""


def _way_out(
    resource: str, request: Decimal, limit: Decimal, bounds: Sequence[Bounds]
) -> tuple[dict[str, str], str]:
    """The nearest sizes that every LimitRange admits, or else the change that one needs."""
    own = [each for each in bounds if (each.type, each.resource) == ("Container", resource)]
    most = min((each.most for each in own if each.most), default=Decimal("Infinity"))
    if resource == "memory" and most < amount(MEMORY_FLOOR):
        return (
            {},
            f"raise its maximum of memory to {MEMORY_FLOOR}, the least that the sidecar needs",
        )
    # The limit may be the LimitRange's default, which was chosen with an app in mind.
    if not limit or limit in (each.default_limit for each in own):
        limit = amount(USUAL_SIZES[f"{resource}-limit"])
    request = min(max(request, *(each.least for each in own)), most)
    limit = min(max(limit, request), most)
    request = max([request, *(limit / each.ratio for each in own if each.ratio)])
    return {
        f"{resource}-request": spell(resource, request),
        f"{resource}-limit": spell(resource, limit),
    }, ""


def _wider(bounds: Bounds, spec: Field) -> str:
    name = bounds.resource
    request, limit = (pod_total(spec, side, name) for side in _SIDES)
    if 0 < bounds.most < max(request, limit) or not request:
        return f"raise its maximum of {name} for a pod to {spell(name, max(request, limit))}"
    return f"raise its maxLimitRequestRatio of {name} for a pod to {int(limit / request) + 1}"
