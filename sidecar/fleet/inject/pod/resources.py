"""Which of a sidecar's requests and limits someone chose, and which were a release's defaults."""

from sidecar.fleet.chart_defaults import CPU_LIMIT, RESOURCES
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import answers_liveness
from sidecar.fleet.kubernetes.quantities import size
from sidecar.fleet.rules import amount, default_cpu_request
from sidecar.fleet.sizes import OPTIONS


def chosen_sizes(sidecar: Field, spec: Field) -> dict[str, str]:
    """By option, those of the sidecar's quantities that no default explains."""
    memory_limit = RESOURCES["limits"]["memory"]
    defaults = {
        "cpu-request": [default_cpu_request_of(sidecar, spec)],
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


def default_cpu_request_of(sidecar: Field, spec: Field) -> str:
    limit = sidecar["resources"]["limits"]["cpu"]
    return default_cpu_request(
        answers_liveness=answers_liveness(sidecar, spec),
        limit=str(limit.value).strip() if size(limit) else None,
    )
