"""The little that is kept of a pod's spec, or a template's: its sizes, and what it asks for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sidecar.core.vocabulary import Probe
from sidecar.fleet import rules
from sidecar.fleet.audit.ways_in import WayIn, gives_credentials, own_annotations, way_in
from sidecar.fleet.kubernetes.fields import CONTAINER_LISTS, Field
from sidecar.fleet.kubernetes.pods import Site, app_name, find_sidecar, grpc_sites
from sidecar.fleet.kubernetes.quantities import COUNTED
from sidecar.fleet.kubernetes.workloads import strict_owner_of
from sidecar.fleet.sizes import OPTIONS, Chosen
from sidecar.parsing.flags import PROGRAM


class Outline(NamedTuple):
    spec: Field
    """Only what decides its size and its quotas. The sidecar has its usual name here."""
    app: str
    has_sidecar: bool
    way: WayIn
    opted_out: bool
    would_get_sidecar: bool
    """It has none, and `inject` and the policy would add one if left to their defaults."""
    would_convert_liveness: bool
    chosen_sizes: Chosen


def outline_of(pod: Field) -> Outline:
    spec, annotations = pod["spec"], own_annotations(pod)
    sidecar = find_sidecar(spec)
    opted_out = annotations.get("inject", "").lower() in rules.FALSE
    converted = [] if sidecar else _converted_probes(spec, annotations)
    asks = not sidecar and (bool(converted) or "target" in annotations)
    return Outline(
        spec=Field(_sized_spec(spec, sidecar)),
        app=app_name(spec),
        has_sidecar=sidecar is not None,
        way=way_in(pod),
        opted_out=opted_out,
        would_get_sidecar=asks and not opted_out and not strict_owner_of(pod),
        would_convert_liveness=Probe.LIVENESS in converted,
        chosen_sizes=_chosen_sizes(annotations),
    )


def _converted_probes(spec: Field, annotations: Mapping[str, str]) -> list[Probe]:
    listed = [Probe(each) for each in rules.listed_probes(annotations.get("probes", ""))]
    probes = [*listed, *(site.probe for site in grpc_sites(spec))]
    keep = annotations.get(rules.fold("keep-liveness"), "auto").lower()
    liveness = [site for site in grpc_sites(spec) if site.probe is Probe.LIVENESS]
    converts = rules.converts_liveness(
        None if keep == "auto" else keep in rules.TRUE,
        is_listed=Probe.LIVENESS in listed,
        has_setting=any(rules.fold(name) in annotations for name in rules.LIVENESS_SETTINGS),
        lacks_credentials=gives_credentials(annotations) and any(map(_is_plaintext, liveness)),
    )
    return [each for each in probes if converts or each is not Probe.LIVENESS]


def _is_plaintext(site: Site) -> bool:
    words = (str(each.value) for each in site.field["exec"]["command"].items())
    return not any("-tls" in word or "-spiffe" in word for word in words)


def _chosen_sizes(annotations: Mapping[str, str]) -> Chosen:
    texts = {name: annotations.get(rules.fold(name), "") for name in OPTIONS}
    return {
        name: None if text.lower() == "none" else text
        for name, text in texts.items()
        if rules.ANNOTATIONS[name].accepts(text)
    }


def _sized_spec(spec: Field, sidecar: Field | None) -> dict[str, Any]:
    def container(found: Field) -> dict[str, Any]:
        is_sidecar = sidecar is not None and found.path == sidecar.path
        return {
            "name": PROGRAM if is_sidecar else found["name"].text(),
            "restartPolicy": found["restartPolicy"].text() or None,
            "resources": _sizes(found["resources"]),
        }

    return {
        **{key: [container(each) for each in spec[key].items()] for key in CONTAINER_LISTS},
        "resources": _sizes(spec["resources"]),
        "priorityClassName": spec["priorityClassName"].text(),
        "activeDeadlineSeconds": spec["activeDeadlineSeconds"].number() or None,
    }


def _sizes(resources: Field) -> dict[str, dict[str, str]]:
    sides = {side: resources[side].mapping() for side in ("requests", "limits")}
    return {
        side: {name: str(sizes[name]) for name in COUNTED if sizes.get(name) is not None}
        for side, sizes in sides.items()
        if sizes
    }
