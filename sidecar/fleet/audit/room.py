"""`no-room` and `autoscaler`: what a namespace's other objects make of pods with the sidecar.

A quota is shared, so its workloads are judged together. What they will need is what the quota
reports as used, less their present pods, plus their next pods. A Deployment that may not go below
its number of replicas needs one pod more while it rolls out. Workloads are taken to roll out one
at a time, since one that waits for room gets it when the other is done.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from sidecar.fleet.audit.findings import Finding, FindingCode
from sidecar.fleet.audit.next_pods import NextPods
from sidecar.fleet.audit.ways_in import WayIn
from sidecar.fleet.kubernetes.autoscalers import Autoscaler, distortions
from sidecar.fleet.kubernetes.limit_ranges import USUAL_SIZES, Bounds, Refusal, refusals
from sidecar.fleet.kubernetes.pods import find_sidecar
from sidecar.fleet.kubernetes.quantities import spell
from sidecar.fleet.kubernetes.quotas import Allowance
from sidecar.fleet.rules import PREFIX
from sidecar.fleet.sizes import OPTIONS
from sidecar.parsing.text import quote


class Demand(NamedTuple):
    """What a namespace will take of one allowance, once its workloads have their next pods."""

    allowance: Allowance
    as_it_is: Decimal
    """With the sidecar in those workloads that have it now."""
    sidecars: Decimal
    """The part of that which the sidecars take."""
    everywhere: Decimal
    """With the sidecar also in those that would get it."""


def demand_on(allowance: Allowance, workloads: Sequence[NextPods]) -> Demand:
    as_it_is = everywhere = allowance.used
    sidecars = Decimal(0)
    for each in workloads:
        cost = allowance.cost(each.with_sidecar)
        growth = each.replicas * cost - sum(allowance.cost(spec) * n for spec, n in each.present)
        everywhere += growth
        if not each.is_prediction:
            as_it_is += growth
            sidecars += each.replicas * (cost - allowance.cost(each.without_sidecar))
    return Demand(allowance, as_it_is, sidecars, everywhere)


def no_room(
    pods: NextPods, bounds: Sequence[Bounds], demands: Sequence[Demand]
) -> Iterator[Finding]:
    verb = "would refuse" if pods.is_prediction else "refuses"
    found = [*refusals(pods.with_sidecar, bounds)]
    found += (refusal for each in demands if (refusal := _quota_refusal(pods, each)))
    for refusal in found:
        detail = f"The {refusal.refuser} {verb} its pods with the sidecar: {refusal.cause}."
        yield Finding(FindingCode.NO_ROOM, detail, _fix(pods, refusal))


def _quota_refusal(pods: NextPods, demand: Demand) -> Refusal | None:
    allowance = demand.allowance
    refuser, key, resource = f"quota {quote(allowance.quota)}", allowance.key, allowance.resource
    if allowance.is_unstated_by_sidecar(pods.with_sidecar):
        option = f"{resource}-{allowance.side.removesuffix('s')}"
        cause = f"it counts {key}, and the sidecar has no {option.replace('-', ' ')}"
        return Refusal(refuser, cause, {option: USUAL_SIZES[option]})

    cost = allowance.cost(pods.with_sidecar)
    own_share = cost - allowance.cost(pods.without_sidecar)
    spares = 1 if pods.needs_spare_pod else 0
    needed = (demand.everywhere if pods.is_prediction else demand.as_it_is) + spares * cost
    if own_share <= 0 or needed <= allowance.hard:
        return None
    # A workload that has all its pods is not held to account for a quota that was too small anyway.
    is_complete = sum(n for spec, n in pods.present if find_sidecar(spec)) >= pods.replicas
    if is_complete and needed - demand.sidecars - spares * own_share > allowance.hard:
        return None
    cause = (
        f"it allows {spell(resource, allowance.hard)} of {key}, and the namespace needs"
        f" {spell(resource, needed)} with its sidecars"
    )
    if spares:
        cause += " and the one more pod that a rollout of this workload makes"
    return Refusal(refuser, cause, {}, f"raise its {key} to {spell(resource, needed)} or more")


def _fix(pods: NextPods, refusal: Refusal) -> str:
    if not refusal.sizes:
        return f"In the {refusal.refuser}, {refusal.remedy}."
    sizes = refusal.sizes.items()
    annotations = " and ".join(f"{PREFIX}{name}: {size}" for name, size in sizes)
    if pods.way is WayIn.POLICY:
        return f"Annotate its pod template with {annotations}."
    if pods.way is WayIn.INJECT:
        return f"Annotate its pod template with {annotations}, and run `inject --upgrade`."
    values = " and ".join(f"resources.{'.'.join(OPTIONS[name])}={size}" for name, size in sizes)
    return f"Set {values} for the sidecar, in the values that it comes from or in the manifest."


def autoscaler(pods: NextPods, autoscalers: Sequence[Autoscaler]) -> Iterator[Finding]:
    opening = "Once it has the sidecar" if pods.is_prediction else "With the sidecar"
    for each in autoscalers:
        for found in distortions(each, pods.without_sidecar, pods.with_sidecar, pods.app):
            yield Finding(
                FindingCode.AUTOSCALER,
                f"{opening}, {found.effect}.",
                f"Have it measure the app alone: {found.remedy}.",
            )
