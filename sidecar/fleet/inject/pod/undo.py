"""From a pod with the sidecar, and its record, back to the pod without."""

from collections.abc import Container
from typing import Any

from sidecar.fleet.inject.pod.pre_stop import DEFAULT_GRACE, GRACE, sleep_hook
from sidecar.fleet.inject.pod.record import InjectionRecord
from sidecar.fleet.inject.probes.liveness import THRESHOLD
from sidecar.fleet.kubernetes.fields import (
    CONTAINER_LISTS,
    Field,
    Path,
    UncertainError,
    all_containers,
    with_handler,
)
from sidecar.fleet.kubernetes.pods import Site, sites_asking, sites_of
from sidecar.fleet.rules import CONFIG_ANNOTATION, PRESENT_LABEL, RECORD_ANNOTATION

_OWN_METADATA = {"labels": [PRESENT_LABEL], "annotations": [CONFIG_ANNOTATION, RECORD_ANNOTATION]}


def original_of(pod: Field, sidecar: Field, record: InjectionRecord, *, for_good: bool) -> Field:
    """Raises UncertainError if the record does not tell all.

    If it is `for_good`, a volume that the app mounts and a grace period that was edited stay.
    Otherwise the sidecar is about to be added again, and they must not count twice.
    """
    spec = pod["spec"]
    asking = {site.field.path for site in sites_asking(sidecar, spec)}
    new_spec = dict(spec.mapping())
    for key in CONTAINER_LISTS:
        others = [each for each in spec[key].items() if each.path != sidecar.path]
        restored = [_original_container(each, asking, record) for each in others]
        _shrink(new_spec, key, restored, record.empty)
    gone = set(record.volumes)
    if for_good:
        gone -= mounted_by_others(spec, sidecar)
    volumes = [each.value for each in spec["volumes"].items() if each["name"].text() not in gone]
    _shrink(new_spec, "volumes", volumes, record.empty)
    _restore_grace(new_spec, spec, record, for_good=for_good)

    metadata = dict(pod["metadata"].mapping())
    for key, own in _OWN_METADATA.items():
        entries = pod["metadata"][key].mapping()
        rest = {name: text for name, text in entries.items() if name not in own}
        _shrink(metadata, key, rest, record.empty)
    original = pod.mapping() | {"spec": new_spec}
    _shrink(original, "metadata", metadata, record.empty)
    return Field(original, pod.path)


def mounted_by_others(spec: Field, sidecar: Field) -> set[str]:
    """The names of the volumes that some container other than the sidecar mounts."""
    return {
        mount["name"].text()
        for container in (*all_containers(spec), *spec["ephemeralContainers"].items())
        if container.path != sidecar.path
        for mount in container["volumeMounts"].items()
    }


def _original_container(
    container: Field, asking: Container[Path], record: InjectionRecord
) -> dict[str, Any]:
    name, restored = container["name"].text(), dict(container.mapping())
    empty = {
        key.removeprefix(f"{name}."): value
        for key, value in record.empty.items()
        if key.startswith(f"{name}.")
    }
    for site in sites_of(container):
        key = f"{site.probe}Probe"
        asks_sidecar = site.field.path in asking
        if asks_sidecar and site.probe in record.added.get(name, []):
            _shrink(restored, key, {}, empty)
        elif asks_sidecar:
            restored[key] = with_handler(site.field.value, _original_handler(site, record))
        elif site.field["tcpSocket"] and site.probe in record.tcp.get(name, {}):
            restored[key] = with_handler(site.field.value, record.tcp[name][site.probe])
    if (raised := record.thresholds.get(name)) and restored.get("livenessProbe"):
        restored["livenessProbe"] = _with_original_threshold(restored["livenessProbe"], raised)
    if _has_added_sleep(container, record):
        lifecycle = dict(container["lifecycle"].mapping())
        _shrink(lifecycle, "preStop", {}, empty)
        _shrink(restored, "lifecycle", lifecycle, empty)
    return restored


def _original_handler(site: Site, record: InjectionRecord) -> dict[str, Any]:
    handler = record.probes.get(site.name, {}).get(site.probe)
    if handler is None:
        raise UncertainError(f"the {site.label} asks the sidecar, and has no original")
    return handler


def _with_original_threshold(
    probe: dict[str, Any], raised: dict[str, int | None]
) -> dict[str, Any]:
    """A threshold that has been edited is the user's now, and stays."""
    if probe.get(THRESHOLD) != raised.get("to"):
        return probe
    if "from" in raised:
        return probe | {THRESHOLD: raised["from"]}
    return {key: value for key, value in probe.items() if key != THRESHOLD}


def _has_added_sleep(container: Field, record: InjectionRecord) -> bool:
    """A hook that has been edited is the user's now, and stays."""
    seconds = record.sleeps.get(container["name"].text())
    return seconds is not None and container["lifecycle"]["preStop"].value == sleep_hook(seconds)


def _restore_grace(
    new_spec: dict[str, Any], spec: Field, record: InjectionRecord, *, for_good: bool
) -> None:
    sleepers = [each for each in spec["containers"].items() if _has_added_sleep(each, record)]
    if not sleepers or not spec[GRACE]:
        return
    if for_good and len(sleepers) < len(record.sleeps):
        return  # an edited hook stays, and still needs its time
    without_sleep = spec[GRACE].number() - max(record.sleeps.values())
    if record.grace is None and without_sleep == DEFAULT_GRACE:
        _shrink(new_spec, GRACE, None, record.empty)
    elif without_sleep == record.grace or not for_good:
        new_spec[GRACE] = max(without_sleep, 0)


def _shrink(holder: dict[str, Any], key: str, rest: Any, empty: dict[str, Any]) -> None:
    """Leave only `rest` under this key. If that is nothing, it goes, or is empty as it once was."""
    if not holder.get(key):
        return
    if rest:
        holder[key] = rest
    elif key in empty:
        holder[key] = empty[key]
    else:
        del holder[key]
