"""`pre-stop-sleep`: the app goes on serving while balancers notice that its pod is going."""

from typing import Any

from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.kubernetes.fields import Field, Note
from sidecar.fleet.kubernetes.pods import container_name

GRACE = "terminationGracePeriodSeconds"
DEFAULT_GRACE = 30


def sleep_hook(seconds: int) -> dict[str, Any]:
    return {"sleep": {"seconds": seconds}}


def without_hook(spec: Field) -> list[Field]:
    return [each for each in spec["containers"].items() if not each["lifecycle"]["preStop"]]


def with_drain_delay(options: InjectOptions) -> InjectOptions:
    """An ordinary container gets SIGTERM as soon as its hook ends, while the app still sleeps."""
    if options.get("pre-stop-sleep") and not options.get("native", True):
        return {"drain-delay": f"{options['pre-stop-sleep']}s"} | options
    return options


def add_sleep(spec: Field, seconds: int, notes: list[Note]) -> Field:
    """For a spec with no sidecar yet. The sleep uses up the grace period, so that grows."""
    if not seconds:
        return spec
    containers = []
    for each in spec["containers"].items():
        if each["lifecycle"]["preStop"]:
            said = "keeps its own preStop hook"
            containers.append(each.value)
        else:
            said = f"now sleeps {seconds}s before it stops"
            lifecycle = each["lifecycle"].mapping() | {"preStop": sleep_hook(seconds)}
            containers.append(each.mapping() | {"lifecycle": lifecycle})
        notes.append(Note(each.path, f"container {container_name(each)} {said}"))
    if not without_hook(spec):
        return spec
    grace = spec[GRACE].number(DEFAULT_GRACE) + seconds
    notes.append(Note(spec[GRACE].path, f"{GRACE} is now {grace}"))
    return Field(spec.mapping() | {"containers": containers, GRACE: grace}, spec.path)
