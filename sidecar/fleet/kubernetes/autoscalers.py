"""How the sidecar changes what an autoscaler reads.

A HorizontalPodAutoscaler with a `Resource` metric adds up what all of a pod's containers use. For
a utilization, it divides that by what they all request. The sidecar adds a little use and a
request of its own, so the same load gives another reading, and another number of pods.

The change is worked out at the load that matters, where the reading was on target. An app that
requests 100m and uses 70m reads 70%. With a sidecar that requests 100m and uses 3m it reads 36%,
and with one that requests 10m it reads 66%. The autoscaler ignores a reading that is within a
tenth of its target, so a smaller change than that is harmless, with one exception: an app can use
no more than its limit, and if that no longer reads a tenth above the target, it never scales up.

KEDA turns the cpu and memory triggers of a ScaledObject into just such metrics.
"""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import find_sidecar
from sidecar.fleet.kubernetes.quantities import COUNTED, given, size, spell
from sidecar.fleet.kubernetes.workloads import ObjectName, controller_of
from sidecar.fleet.rules import amount
from sidecar.parsing.text import quote

AUTOSCALER_GROUPS = {"HorizontalPodAutoscaler": "autoscaling", "ScaledObject": "keda.sh"}
TOLERANCE = Decimal("0.1")
SIDECAR_USE = {"cpu": amount("3m"), "memory": amount("32Mi")}
"""What a sidecar uses while it answers a pod's probes."""

_DEFAULT_UTILIZATION = 80


class Metric(NamedTuple):
    """One that is taken over all of a pod's containers."""

    resource: str
    is_utilization: bool
    target: Decimal
    """A percentage of the requests, or else cores or bytes for each pod."""

    def show(self, reading: Decimal) -> str:
        return f"{reading:.0f}%" if self.is_utilization else spell(self.resource, reading)


class Autoscaler(NamedTuple):
    kind: str
    name: str
    workload: ObjectName
    metrics: tuple[Metric, ...]


class Distortion(NamedTuple):
    """Both texts are clauses, for the caller to put in a sentence."""

    resource: str
    effect: str
    remedy: str


def read_autoscaler(kind: str, found: Field) -> Autoscaler:
    spec, name = found["spec"], found["metadata"]["name"].text()
    target = spec["scaleTargetRef"]
    workload = ObjectName(
        found["metadata"]["namespace"].text(),
        target["kind"].text() or "Deployment",
        target["name"].text(),
    )
    if kind == "ScaledObject":
        metrics = _trigger_metrics(spec)
        is_fixed = spec["minReplicaCount"].number(0) == spec["maxReplicaCount"].number(100)
    else:
        metrics = _resource_metrics(spec)
        is_fixed = spec["minReplicas"].number(1) == spec["maxReplicas"].number()
    # KEDA would undo a change to the autoscaler that it makes.
    if (owner := controller_of(found)) and owner["kind"].text() == "ScaledObject":
        kind, name = "ScaledObject", owner["name"].text()
    kept = (each for each in metrics if each.resource in COUNTED and each.target and not is_fixed)
    return Autoscaler(kind, name, workload, tuple(kept))


def _resource_metrics(spec: Field) -> Iterator[Metric]:
    """In any version of the API."""
    if not spec["metrics"].items():
        percent = spec["targetCPUUtilizationPercentage"].number(_DEFAULT_UTILIZATION)
        yield Metric("cpu", True, Decimal(percent))
    for source in (each["resource"] for each in spec["metrics"].items()):
        utilization = source["target"]["averageUtilization"] or source["targetAverageUtilization"]
        value = source["target"]["averageValue"] or source["targetAverageValue"]
        yield Metric(source["name"].text(), bool(utilization), size(utilization or value))


def _trigger_metrics(spec: Field) -> Iterator[Metric]:
    for trigger in spec["triggers"].items():
        settings = trigger["metadata"]
        if trigger["type"].text() in COUNTED and not settings["containerName"].text():
            is_utilization = (trigger["metricType"] or settings["type"]).text() == "Utilization"
            yield Metric(trigger["type"].text(), is_utilization, size(settings["value"]))


def distortions(
    autoscaler: Autoscaler, before: Field, after: Field, app: str
) -> Iterator[Distortion]:
    """Where a pod's spec changes from `before` to `after`. `app` is the container to measure."""
    subject = f"the {autoscaler.kind} {quote(autoscaler.name)}"
    for metric in autoscaler.metrics:
        if effect := _effect(metric, before, after):
            remedy = f"in {subject}, {_remedy(autoscaler, metric, app)}"
            yield Distortion(metric.resource, f"{subject} {effect}", remedy)


def _effect(metric: Metric, before: Field, after: Field) -> str:
    name, target = metric.resource, metric.target
    old_unit, new_unit = _unit(metric, before), _unit(metric, after)
    if not old_unit:  # it could not work before either
        return ""
    if not new_unit:
        return f"stops working, since it needs a {name} request on every container"
    added = _sidecar_use(after, name) - _sidecar_use(before, name)

    reading = (target * old_unit + added) / new_unit
    if abs(reading - target) > TOLERANCE * target:
        return (
            f"reads {name} at {metric.show(reading)} where it read its target of"
            f" {metric.show(target)}, so it runs {'fewer' if reading < target else 'more'} pods"
            " for the same load"
        )
    most = _most_use(before, name)
    if most / old_unit > target * (1 + TOLERANCE) >= (most + added) / new_unit:
        return (
            f"reads {name} at only {metric.show((most + added) / new_unit)} when the app is at its"
            f" limit, which is too near its target of {metric.show(target)} to add a pod"
        )
    return ""


def _unit(metric: Metric, spec: Field) -> Decimal:
    """How much use reads as 1. It is 0 if the autoscaler cannot tell, for want of a request."""
    if not metric.is_utilization:
        return Decimal(1)
    if pod_level := size(spec["resources"]["requests"][metric.resource]):
        return pod_level / 100
    requests = [given(each, "requests", metric.resource) for each in _running(spec)]
    return sum(requests, Decimal(0)) / 100 if all(requests) else Decimal(0)


def _sidecar_use(spec: Field, resource: str) -> Decimal:
    return SIDECAR_USE[resource] if find_sidecar(spec) else Decimal(0)


def _most_use(spec: Field, resource: str) -> Decimal:
    """With every container at its limit, but for the sidecar, whose use does not follow load."""
    sidecar = find_sidecar(spec)
    limits = [given(each, "limits", resource) for each in _running(spec) if each != sidecar]
    return sum(limits, _sidecar_use(spec, resource)) if all(limits) else Decimal("Infinity")


def _running(spec: Field) -> list[Field]:
    native = [each for each in spec["initContainers"].items() if each["restartPolicy"]]
    return [*native, *spec["containers"].items()]


def _remedy(autoscaler: Autoscaler, metric: Metric, app: str) -> str:
    name = metric.resource
    if autoscaler.kind == "ScaledObject":
        return f"add containerName: {quote(app)} to the metadata of the {name} trigger"
    target: dict[str, str | int]
    if metric.is_utilization:
        target = {"type": "Utilization", "averageUtilization": int(metric.target)}
    else:
        target = {"type": "AverageValue", "averageValue": spell(name, metric.target)}
    source = {"name": name, "container": app[:63], "target": target}
    written = json.dumps({"type": "ContainerResource", "containerResource": source})
    return f"replace the {name} metric with {written}"
