"""The sidecar's requests and limits: defaults that follow its pod's, and what a user gives instead.

The aim is that the pod keeps its QoS class, and still has every limit that a quota may demand.

A pod with pod-level resources shares them among its containers, and the API server refuses it if
they ask for more. There the sidecar gets each request only if the pod has room for it. It gets a
memory limit along with its memory request, because a container with no limit of its own sees the
pod's limit beside only its own use, and so cannot tell how much memory is left.
"""

from collections.abc import Mapping

from sidecar.errors import SettingError
from sidecar.fleet.chart_defaults import CPU_LIMIT, RESOURCES
from sidecar.fleet.kubernetes.fields import Field, all_containers
from sidecar.fleet.kubernetes.quantities import (
    COUNTED,
    has_pod_level_resources,
    qos_class,
    requested_by_containers,
    size,
)
from sidecar.fleet.rules import amount, default_cpu_request

Sizes = dict[str, dict[str, str]]
"""Quantities by `requests` or `limits`, and then by resource. A side with none is left out."""

OPTIONS = {
    f"{name}-{side}": (f"{side}s", name) for name in COUNTED for side in ("request", "limit")
}
"""Where in a container's `resources` each option goes."""

Chosen = Mapping[str, str | None]
"""What a user gave, by the names in OPTIONS. None asks for no such request or limit."""


def for_pod(spec: Field, options: Chosen, *, for_liveness: bool) -> Sizes:
    """`for_liveness` is whether a liveness probe will ask the sidecar. Raises SettingError."""
    defaults = default_sizes(spec, for_liveness=for_liveness)
    if has_pod_level_resources(spec):
        return overridden(defaults, options)
    qos = qos_class(spec)
    if qos == "BestEffort" and any(options.get(name) for name in OPTIONS):
        defaults = burstable_sizes(spec, for_liveness=for_liveness)
    elif qos == "Guaranteed":  # so that a limit that is given keeps the class
        limits = {
            name: options.get(f"{name}-limit") or defaults["limits"][name] for name in COUNTED
        }
        defaults = {"requests": limits, "limits": limits}
    return overridden(defaults, options)


def overridden(defaults: Sizes, options: Chosen) -> Sizes:
    """Where a request would exceed its limit, the default gives way. Raises SettingError."""
    sizes: Sizes = {"requests": {}, "limits": {}}
    for name in COUNTED:
        request, limit = _request_and_limit(name, defaults, options)
        if request:
            sizes["requests"][name] = request
        if limit:
            sizes["limits"][name] = limit
    return {side: quantities for side, quantities in sizes.items() if quantities}


def _request_and_limit(
    name: str, defaults: Sizes, options: Chosen
) -> tuple[str | None, str | None]:
    request = options.get(f"{name}-request", defaults.get("requests", {}).get(name))
    limit = options.get(f"{name}-limit", defaults.get("limits", {}).get(name))
    if not limit or size(Field(request)) <= size(Field(limit)):
        return request, limit
    if f"{name}-limit" not in options:
        return request, request
    if f"{name}-request" not in options:
        return limit, limit
    raise SettingError(f"{name}-request ({request}) is above {name}-limit ({limit}); change one")


def default_sizes(spec: Field, *, for_liveness: bool) -> Sizes:
    """For a pod's spec without the sidecar. `for_liveness` is whether liveness will ask it."""
    if has_pod_level_resources(spec):
        return _within_pod_level(spec, for_liveness=for_liveness)
    qos = qos_class(spec)
    if qos == "BestEffort":
        return {}
    sizes = burstable_sizes(spec, for_liveness=for_liveness)
    if qos == "Guaranteed":
        sizes["requests"] = dict(sizes["limits"])
    return sizes


def burstable_sizes(spec: Field, *, for_liveness: bool) -> Sizes:
    """The sidecar has a CPU limit only if every other container has one."""
    limits = dict(RESOURCES["limits"])
    if all(size(each["resources"]["limits"]["cpu"]) for each in all_containers(spec)):
        limits = {"cpu": CPU_LIMIT} | limits
    return {"requests": _usual_requests(for_liveness=for_liveness), "limits": limits}


def _usual_requests(*, for_liveness: bool) -> dict[str, str]:
    cpu = default_cpu_request(answers_liveness=for_liveness)
    return {"cpu": cpu, "memory": RESOURCES["requests"]["memory"]}


def _within_pod_level(spec: Field, *, for_liveness: bool) -> Sizes:
    requests = {
        resource: request
        for resource, request in _usual_requests(for_liveness=for_liveness).items()
        if _has_room(spec, resource, request)
    }
    sizes = {"requests": requests} if requests else {}
    limit = RESOURCES["limits"]["memory"]
    pod_limit = size(spec["resources"]["limits"]["memory"])
    # A limit alone would not do, since Kubernetes would make it the request too.
    if "memory" in requests and (not pod_limit or amount(limit) <= pod_limit):
        sizes["limits"] = {"memory": limit}
    return sizes


def _has_room(spec: Field, resource: str, request: str) -> bool:
    """Whether the pod-level resources can take one more container with this request."""
    pod_request = spec["resources"]["requests"][resource]
    pod_limit = spec["resources"]["limits"][resource]
    taken = requested_by_containers(spec, resource)
    if pod_request:
        return taken + amount(request) <= size(pod_request)
    if pod_limit:
        # Kubernetes fills in the pod's request: the containers' total if they request any, and
        # otherwise the limit. The sidecar's request must not take the limit's place, nor bring the
        # total up to the limit, which could make the pod Guaranteed.
        return taken > 0 and taken + amount(request) < size(pod_limit)
    return True
