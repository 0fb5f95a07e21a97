"""The sidecar's requests and limits: the defaults for its pod, and what a user gives instead."""

from sidecar.errors import SettingError
from sidecar.fleet.chart_defaults import CPU_LIMIT, RESOURCES
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import answers_liveness
from sidecar.fleet.kubernetes.quantities import COUNTED, has_pod_level_resources, qos_class, size
from sidecar.fleet.rules import amount, default_cpu_request
from sidecar.fleet.sizes import Sizes, burstable_sizes, default_sizes

OPTIONS = {
    f"{name}-{side}": (f"{side}s", name) for name in COUNTED for side in ("request", "limit")
}
"""Where in a container's `resources` each option goes."""

_EARLY_CPU_REQUEST = amount("10m")
"""The default of 0.1.0 and 0.2.0, which is too little on a busy node."""


def for_pod(spec: Field, options: InjectOptions, *, for_liveness: bool) -> Sizes:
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


def overridden(defaults: Sizes, options: InjectOptions) -> Sizes:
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
    name: str, defaults: Sizes, options: InjectOptions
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


def without_early_request(sidecar: Field, spec: Field) -> Field:
    """The container, with today's default CPU request if it has that of an early release."""
    resources = sidecar["resources"]
    if size(resources["requests"]["cpu"]) != _EARLY_CPU_REQUEST:
        return sidecar
    requests = resources["requests"].mapping() | {"cpu": _default_cpu_request(sidecar, spec)}
    moved = resources.mapping() | {"requests": requests}
    return Field(sidecar.mapping() | {"resources": moved}, sidecar.path)


def chosen_sizes(sidecar: Field, spec: Field) -> dict[str, str]:
    """By option, those of the sidecar's quantities that no default explains."""
    memory_limit = RESOURCES["limits"]["memory"]
    defaults = {
        "cpu-request": [_default_cpu_request(sidecar, spec)],
        "cpu-limit": [CPU_LIMIT],
        "memory-request": [RESOURCES["requests"]["memory"], memory_limit],
        "memory-limit": [memory_limit],
    }
    if size(sidecar["resources"]["limits"]["cpu"]) == amount(CPU_LIMIT):
        defaults["cpu-request"].append(CPU_LIMIT)  # as in a Guaranteed pod
    chosen = {}
    for option, (side, name) in OPTIONS.items():
        quantity = sidecar["resources"][side][name]
        if size(quantity) and size(quantity) not in map(amount, defaults[option]):
            chosen[option] = str(quantity.value)
    return chosen


def _default_cpu_request(sidecar: Field, spec: Field) -> str:
    limit = sidecar["resources"]["limits"]["cpu"]
    return default_cpu_request(
        answers_liveness=answers_liveness(sidecar, spec),
        limit=str(limit.value).strip() if size(limit) else None,
    )
