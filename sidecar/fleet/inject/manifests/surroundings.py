"""Warnings that need a second object: a script, a mesh, a LimitRange, an autoscaler."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from sidecar.fleet.kubernetes.fields import Field, ManifestError, strings
from sidecar.fleet.kubernetes.pods import MENTION, Site, all_sites, find_sidecar
from sidecar.fleet.kubernetes.quantities import COUNTED, requested, size
from sidecar.fleet.kubernetes.workloads import ObjectName
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.text import quote

_SCRIPT_HOLDERS = ("ConfigMap", "Secret")
_OTHER_KINDS = ("Namespace", "LimitRange", "HorizontalPodAutoscaler")
_ISTIO = "sidecar.istio.io/inject"
_NOTABLE_SHARE = Decimal("0.2")
"""Of a pod's request. A sidecar that has less moves an autoscaler too little to warn of."""


class Surroundings:
    def __init__(self) -> None:
        self._seen: defaultdict[str, list[Field]] = defaultdict(list)

    def see(self, kind: str, found: Field) -> None:
        has_script = kind in _SCRIPT_HOLDERS and any(map(MENTION.search, strings(found.value)))
        if has_script or kind in _OTHER_KINDS:
            self._seen[kind].append(found)

    def warnings(self, workload: ObjectName, pod: Field, *, changed: bool) -> list[str]:
        """For a pod as it is written out."""
        found: list[str] = []
        looks = [self._scripts(workload, pod["spec"])]
        if changed and (sidecar := find_sidecar(pod["spec"])):
            looks += [
                self._mesh(workload, pod["metadata"], sidecar),
                self._ranges(workload, sidecar),
                self._autoscalers(workload, pod["spec"], sidecar),
            ]
        for look in looks:
            with suppress(ManifestError):  # the other objects are not inject's to judge
                found.extend(look)
        return list(dict.fromkeys(found))

    def has_script_probe(self, workload: ObjectName, spec: Field) -> bool:
        with suppress(ManifestError):
            return any(self._script_probes(workload, spec))
        return False

    def _beside(self, workload: ObjectName, kind: str) -> Iterator[Field]:
        """An object with no namespace may go into any."""
        for each in self._seen[kind]:
            namespace = each["metadata"]["namespace"].value
            if not namespace or not workload.namespace or namespace == workload.namespace:
                yield each

    def _script_probes(self, workload: ObjectName, spec: Field) -> Iterator[tuple[Site, str]]:
        """Each probe whose script calls the tool, with the name of the object that holds it."""
        for kind in _SCRIPT_HOLDERS:
            for holder in self._beside(workload, kind):
                name = holder["metadata"]["name"].text()
                texts = holder["data"].mapping() | holder["stringData"].mapping()
                scripts = [key for key, text in texts.items() if MENTION.search(str(text))]
                volumes = [each for each in spec["volumes"].items() if name in strings(each.value)]
                for site in all_sites(spec):
                    if not site.speaks_grpc and _runs_script(site, scripts, volumes):
                        yield site, name

    def _scripts(self, workload: ObjectName, spec: Field) -> Iterator[str]:
        for site, holder in self._script_probes(workload, spec):
            yield (
                f"{site.label} stays as it is: it runs a script from {quote(holder)} that calls"
                f" grpc_health_probe; run the tool directly, or set {PREFIX}target and"
                f" {PREFIX}probes"
            )

    def _mesh(self, workload: ObjectName, metadata: Field, sidecar: Field) -> Iterator[str]:
        if sidecar["restartPolicy"] and self._is_in_istio(workload, metadata):
            yield (
                "Istio sends the sidecar's startup probe through its proxy, so the pod never starts"
                f' unless that proxy is a native sidecar; if it is not, set {PREFIX}native: "false"'
            )

    def _is_in_istio(self, workload: ObjectName, metadata: Field) -> bool:
        if asked := metadata["labels"][_ISTIO] or metadata["annotations"][_ISTIO]:
            return asked.value in ("true", True)
        namespaces = [
            each["metadata"]
            for each in self._seen["Namespace"]
            if workload.namespace in ("", each["metadata"]["name"].value)
        ]
        return any(
            each["labels"]["istio.io/rev"] or each["labels"]["istio-injection"].value == "enabled"
            for each in (metadata, *namespaces)
        )

    def _ranges(self, workload: ObjectName, sidecar: Field) -> Iterator[str]:
        for found in self._beside(workload, "LimitRange"):
            for name in COUNTED:
                if any(_rejects(rule, sidecar, name) for rule in found["spec"]["limits"].items()):
                    yield (
                        f"the LimitRange {quote(found['metadata']['name'].text())} will reject the"
                        f" sidecar's {name}; set {PREFIX}{name}-request and {name}-limit within it"
                    )

    def _autoscalers(self, workload: ObjectName, spec: Field, sidecar: Field) -> Iterator[str]:
        if spec["resources"]:  # the autoscaler then goes by the pod's own request
            return
        for found in self._beside(workload, "HorizontalPodAutoscaler"):
            target = found["spec"]["scaleTargetRef"]
            if (target["kind"].value, target["name"].value) == (workload.kind, workload.name):
                for name in _scaled_by_utilization(found):
                    yield from _autoscaler_risks(spec, sidecar, name)


def _runs_script(site: Site, scripts: list[str], volumes: list[Field]) -> bool:
    """Whether the probe's command names one of the scripts, by its key or where it is mounted."""
    names = list(scripts)
    for volume in volumes:
        items = (volume["configMap"] or volume["secret"])["items"].items()
        names += [item["path"].text() for item in items if item["key"].value in scripts]
    volume_names = [volume["name"].value for volume in volumes]
    all_mounts = site.container["volumeMounts"].items()
    mounts = [each for each in all_mounts if each["name"].value in volume_names]
    if not mounts:
        return False
    names += [each["mountPath"].text() for each in mounts if each["subPath"].value in names]
    command = " ".join(strings(site.field["exec"]["command"].value))
    return any(name in command for name in names)


def _rejects(rule: Field, sidecar: Field, name: str) -> bool:
    """Whether this rule of a LimitRange refuses the sidecar's request or limit of one resource."""
    request = requested(sidecar, name)
    if rule["type"].value != "Container" or not request:
        return False
    limit = size(sidecar["resources"]["limits"][name] or rule["default"][name] or rule["max"][name])
    most, ratio = size(rule["max"][name]), size(rule["maxLimitRequestRatio"][name])
    too_small = request < size(rule["min"][name])
    too_large = 0 < most < limit or 0 < limit < request
    too_far_apart = ratio > 0 and not 0 < limit <= ratio * request
    return too_small or too_large or too_far_apart


def _scaled_by_utilization(autoscaler: Field) -> list[str]:
    """The resources whose use it measures against the requests of the whole pod."""
    metrics = autoscaler["spec"]["metrics"].items()
    if not metrics:
        return ["cpu"]
    return [
        resource["name"].text()
        for resource in (each["resource"] for each in metrics)
        if resource["target"]["type"].value == "Utilization" or resource["targetAverageUtilization"]
    ]


def _autoscaler_risks(spec: Field, sidecar: Field, name: str) -> Iterator[str]:
    native = [each for each in spec["initContainers"].items() if each["restartPolicy"]]
    running = [*native, *spec["containers"].items()]
    others = [requested(each, name) for each in running if each.path != sidecar.path]
    if name not in COUNTED or not all(others):
        return  # it could not work before the sidecar came either
    own = requested(sidecar, name)
    if not own:
        yield (
            f"its autoscaler needs a {name} request on every container, and the sidecar has none;"
            f" set {PREFIX}{name}-request"
        )
    elif (share := own / (own + sum(others))) >= _NOTABLE_SHARE:
        yield (
            f"its autoscaler averages over all containers, and the sidecar has {share:.0%} of their"
            f" {name} request, so it scales at another load; give it a ContainerResource metric"
        )
