"""Which of a sidecar's requests and limits someone chose, and which were a release's defaults."""

from sidecar.fleet.chart_defaults import CPU_LIMIT, RESOURCES
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import answers_liveness
from sidecar.fleet.kubernetes.quantities import size
from sidecar.fleet.rules import amount, default_cpu_request
from sidecar.fleet.sizes import OPTIONS
from sidecar.fleet.sizes import for_pod as for_pod

_EARLY_CPU_REQUEST = amount("10m")
"""The default of 0.1.0 and 0.2.0, which is too little on a busy node."""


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
