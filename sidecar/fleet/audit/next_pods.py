"""The pods that a workload will make next, with the sidecar and without it.

LimitRanges, quotas and autoscalers are judged on these and not on the pods that run, so a fix
counts as soon as the template has it. The template is the workload's own, or its newest pod if the
input has no workload. Admission then changes it, in this order:

1. LimitRanges give their defaults.
2. The policy adds the sidecar, unless the template has it. A running pod shows what size the
   policy's values give it. With no such pod, it has the default size, or that of the annotations.
3. Webhooks add containers, such as a mesh's proxy. Those show only in a running pod.
4. LimitRanges give their defaults again, to what was added.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sidecar.errors import SettingError
from sidecar.fleet.audit.controllers import Controller
from sidecar.fleet.audit.examine import ExaminedPod
from sidecar.fleet.audit.outline import Outline
from sidecar.fleet.audit.ways_in import WayIn
from sidecar.fleet.kubernetes.fields import CONTAINER_LISTS, Field, all_containers
from sidecar.fleet.kubernetes.limit_ranges import Bounds, with_defaults
from sidecar.fleet.kubernetes.pods import find_sidecar, without_sidecar
from sidecar.fleet.sizes import for_pod
from sidecar.parsing.flags import PROGRAM


class NextPods(NamedTuple):
    with_sidecar: Field
    without_sidecar: Field
    replicas: int
    needs_spare_pod: bool
    present: list[tuple[Field, int]]
    """The pods that these will replace: a spec, and how many have it."""
    app: str
    way: WayIn
    is_prediction: bool
    """The workload has no sidecar yet."""


def next_pods(
    controller: Controller | None, pods: Sequence[ExaminedPod], bounds: Sequence[Bounds]
) -> NextPods | None:
    """None if they will have no sidecar. `pods` has a live one, if there is no controller."""
    live = [pod for pod in pods if not pod.is_ending]
    newest = max(live, key=lambda pod: pod.created).outline if live else None
    template = controller.template if controller else newest
    if template is None:
        return None
    spec = with_defaults(template.spec, bounds)
    if not template.has_sidecar:
        if (sidecar := _added_sidecar(template, spec, newest)) is None:
            return None
        spec = _with_more(spec, "initContainers", [sidecar])
    if newest:
        spec = _as_admitted(spec, newest.spec)
    spec = with_defaults(spec, bounds)

    is_prediction = not template.has_sidecar and not (newest and newest.has_sidecar)
    present = [(pod.outline.spec, 1) for pod in pods if pod.takes_quota]
    if controller and not pods:  # the input has no pods, so the status stands for them
        present = [(without_sidecar(spec) if is_prediction else spec, controller.pods)]
    return NextPods(
        with_sidecar=spec,
        without_sidecar=without_sidecar(spec),
        replicas=controller.wanted if controller else len(live),
        needs_spare_pod=controller is not None and controller.needs_spare_pod,
        present=present,
        app=template.app,
        way=template.way if template.has_sidecar else WayIn.POLICY,
        is_prediction=is_prediction,
    )


def _added_sidecar(template: Outline, spec: Field, newest: Outline | None) -> Any:
    if template.opted_out:
        return None
    is_alike = newest and newest.chosen_sizes == template.chosen_sizes
    # A sidecar that `inject --remove` has just taken from the template is not coming back.
    if newest and is_alike and newest.has_sidecar and newest.way is not WayIn.INJECT:
        resources = (find_sidecar(newest.spec) or Field(None))["resources"].value
    elif template.would_get_sidecar:
        try:
            for_liveness = template.would_convert_liveness
            resources = for_pod(spec, template.chosen_sizes, for_liveness=for_liveness)
        except SettingError:  # the annotations contradict each other, so the policy skips it
            return None
    else:
        return None
    return {"name": PROGRAM, "restartPolicy": "Always", "resources": resources}


def _as_admitted(spec: Field, running: Field) -> Field:
    """With the containers and the priority that a running pod got on its way in."""
    names = {each["name"].value for each in all_containers(spec)}
    for key in CONTAINER_LISTS:
        added = [each.value for each in running[key].items() if each["name"].value not in names]
        spec = _with_more(spec, key, added)
    priority = spec["priorityClassName"].text() or running["priorityClassName"].text()
    return Field(spec.mapping() | {"priorityClassName": priority})


def _with_more(spec: Field, key: str, containers: list[Any]) -> Field:
    return Field(spec.mapping() | {key: [*spec[key].value, *containers]})
