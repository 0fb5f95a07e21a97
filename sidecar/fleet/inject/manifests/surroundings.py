"""What only a second object shows of a workload: a script, a LimitRange, an autoscaler.

That object may come anywhere in the input, so nothing is asked here until all of it has been seen.
It is not for `inject` to judge: one that cannot be read is passed over.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress

from sidecar.fleet.kubernetes import autoscalers, limit_ranges
from sidecar.fleet.kubernetes.autoscalers import AUTOSCALER_GROUPS, Autoscaler, Distortion
from sidecar.fleet.kubernetes.fields import Field, ManifestError, strings
from sidecar.fleet.kubernetes.limit_ranges import Bounds, with_defaults
from sidecar.fleet.kubernetes.pods import (
    MENTION,
    Site,
    all_sites,
    app_name,
    find_sidecar,
    without_sidecar,
)
from sidecar.fleet.kubernetes.workloads import ObjectName
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.text import quote

_SCRIPT_HOLDERS = ("ConfigMap", "Secret")


class Surroundings:
    def __init__(self) -> None:
        self._seen: defaultdict[str, list[Field]] = defaultdict(list)
        self._autoscalers: defaultdict[tuple[str, str], list[Autoscaler]] = defaultdict(list)

    def see(self, kind: str, found: Field) -> None:
        has_script = kind in _SCRIPT_HOLDERS and any(map(MENTION.search, strings(found.value)))
        if has_script or kind == "LimitRange":
            self._seen[kind].append(found)
        elif kind in AUTOSCALER_GROUPS:
            with suppress(ManifestError):
                scaler = autoscalers.read_autoscaler(kind, found)
                self._autoscalers[scaler.workload.kind, scaler.workload.name].append(scaler)

    def objection(self, workload: ObjectName, spec: Field, options: Container[str]) -> str:
        """Why a workload should not get the sidecar, which `spec` has. Empty if it may.

        A request that is among the user's `options` is their own choice.
        """
        with suppress(ManifestError):
            for found in self._distortions(workload, without_sidecar(spec), spec):
                if f"{found.resource}-request" not in options:
                    return (
                        f"with the sidecar, {found.effect}. To mend that, {found.remedy}. To add"
                        f" the sidecar anyway, set {PREFIX}{found.resource}-request"
                    )
        return ""

    def warnings(self, workload: ObjectName, before: Field, after: Field) -> list[str]:
        """For a pod's spec as it came in, and as it is written out."""
        found: list[str] = []
        looks = [self._scripts(workload, after)]
        if after.value is not before.value and find_sidecar(after):
            looks += [self._refusals(workload, after), self._scaling(workload, before, after)]
        for look in looks:
            with suppress(ManifestError):
                found.extend(look)
        return list(dict.fromkeys(found))

    def has_script_probe(self, workload: ObjectName, spec: Field) -> bool:
        with suppress(ManifestError):
            return any(self._script_probes(workload, spec))
        return False

    def _beside(self, workload: ObjectName, kind: str) -> Iterator[Field]:
        for each in self._seen[kind]:
            if _may_share_namespace(workload, each["metadata"]["namespace"].text()):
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

    def _bounds(self, workload: ObjectName) -> list[Bounds]:
        bounds: list[Bounds] = []
        with suppress(ManifestError):
            for each in self._beside(workload, "LimitRange"):
                bounds += limit_ranges.read_limit_range(each)
        return bounds

    def _refusals(self, workload: ObjectName, spec: Field) -> Iterator[str]:
        bounds = self._bounds(workload)
        for refusal in limit_ranges.refusals(with_defaults(spec, bounds), bounds):
            sizes = " and ".join(f"{PREFIX}{name}: {size}" for name, size in refusal.sizes.items())
            fix = f"set {sizes}" if sizes else refusal.remedy
            yield f"the {refusal.refuser} will refuse its pods, since {refusal.cause}; {fix}"

    def _scaling(self, workload: ObjectName, before: Field, after: Field) -> Iterator[str]:
        """An upgrade can also undo what a target was tuned for, by changing the request."""
        for opening, earlier in (
            ("with the sidecar", without_sidecar(after)),
            ("after this upgrade", before),
        ):
            if found := list(self._distortions(workload, earlier, after)):
                yield from (
                    f"{opening}, {each.effect}. To mend that, {each.remedy}" for each in found
                )
                return

    def _distortions(
        self, workload: ObjectName, before: Field, after: Field
    ) -> Iterator[Distortion]:
        for scaler in self._autoscalers[workload.kind, workload.name]:
            if _may_share_namespace(workload, scaler.workload.namespace):
                bounds = self._bounds(workload)
                specs = with_defaults(before, bounds), with_defaults(after, bounds)
                yield from autoscalers.distortions(scaler, *specs, app_name(after))


def _may_share_namespace(workload: ObjectName, namespace: str) -> bool:
    """An object with no namespace may go into any."""
    return not namespace or not workload.namespace or namespace == workload.namespace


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
