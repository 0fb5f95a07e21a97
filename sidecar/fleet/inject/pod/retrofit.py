"""An upgrade that does not go by the original: the container changes, and no probe's handler."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sidecar.core.specs import Config
from sidecar.errors import SettingError
from sidecar.fleet.inject.options import (
    SETTINGS,
    InjectOptions,
    from_annotations,
)
from sidecar.fleet.inject.pod import earlier, record, resources
from sidecar.fleet.inject.pod.container import LABEL, run_as, variable, variable_name
from sidecar.fleet.inject.pod.pre_stop import without_hook
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.inject.probes import dry_run
from sidecar.fleet.inject.probes.liveness import outlast_sidecar
from sidecar.fleet.inject.probes.mounts import mount_of
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, Note, replaced, with_metadata
from sidecar.fleet.kubernetes.pods import Site, find_sidecar, sites_asking
from sidecar.fleet.rules import NO_TOKEN_VOLUME, RECORD_ANNOTATION, listed_probes
from sidecar.fleet.sizes import OPTIONS, overridden

_NEED_ORIGINAL = ("checks", "native", "keep-liveness", "-secret")
"""How the names end of the options that cannot be applied to the sidecar's container alone."""


def retrofit(
    pod: Field,
    owner: Field,
    sidecar: Field,
    written: record.InjectionRecord | None,
    flags: InjectOptions,
    notes: list[Note],
) -> Any:
    """`written` is the pod's record, if it has one that cannot be used. Raises ManifestError."""
    config_key = f"{sidecar['name'].text()}/config"
    options = flags | from_annotations(owner, pod, but=[config_key, RECORD_ANNOTATION])
    if not options.get("inject", True):
        return pod.value
    if earlier.is_earlier(sidecar):
        pod = _moved_on(pod, sidecar, written, notes)
        sidecar = find_sidecar(pod["spec"]) or sidecar
    spec = pod["spec"]
    for name in _not_applied(flags, options, spec, sidecar):
        notes.append(owner.warning(f"{name} is not applied: it needs the original manifest"))

    new = sidecar.mapping() | {"image": options["image"]}
    if "image-pull-policy" in options:
        new["imagePullPolicy"] = options["image-pull-policy"]
    file = pod["metadata"]["annotations"][config_key].text()
    wanted = _wanted_settings(flags, options, has_file=bool(file))
    new["env"] = _env(sidecar, _movable(wanted, spec, sidecar, file, notes))
    if (sizes := _resources(sidecar, spec, options)) is not None:
        new["resources"] = sizes
    if "run-as-user" in options or "run-as-group" in options:
        new["securityContext"] = run_as(sidecar["securityContext"].mapping(), options, spec)
    changed = replaced(pod.value, sidecar.path[len(pod.path) :], new)
    return with_metadata(Field(changed), "labels", LABEL).value


def _moved_on(
    pod: Field, sidecar: Field, written: record.InjectionRecord | None, notes: list[Note]
) -> Field:
    """The pod of an earlier release, with today's container and today's patience for it."""
    new = earlier.modernised(pod, sidecar, written)
    spec = outlast_sidecar(new["spec"], sites_asking(sidecar, pod["spec"]), notes)
    new = Field(new.mapping() | {"spec": spec.value}, pod.path)
    if written is None:
        return new
    volumes = written.volumes + record.added_volumes(pod, new)
    extended = replace(written, thresholds=record.raised_thresholds(pod, new), volumes=volumes)
    return Field(record.attach(new, extended, written.sum), pod.path)


def _not_applied(
    flags: InjectOptions, options: InjectOptions, spec: Field, sidecar: Field
) -> list[str]:
    """The options that would change more than the sidecar's container."""
    names = [name for name in flags if name.endswith(_NEED_ORIGINAL)]
    asking = {site.probe.value for site in sites_asking(sidecar, spec)}
    if options.get("keep-liveness") is True:
        asking.add("liveness")
    if not asking.issuperset(listed_probes(options.get("probes", ""))):
        names.append("probes")
    if options.get("pre-stop-sleep") and without_hook(spec):
        names.append("pre-stop-sleep")
    return names


def _wanted_settings(
    flags: InjectOptions, options: InjectOptions, *, has_file: bool
) -> dict[str, str]:
    wanted = {name: options[name] for name in SETTINGS if name in options}
    if not has_file:
        return wanted
    # An annotation's service went into the config file.
    in_file = [name for name in wanted if name.endswith("service") and name not in flags]
    return {name: text for name, text in wanted.items() if name not in in_file}


def _resources(sidecar: Field, spec: Field, options: InjectOptions) -> Any:
    """None for a sidecar that has none, and gets none."""
    if not options.keys() & OPTIONS:
        return sidecar["resources"].value
    chosen = resources.chosen_sizes(sidecar, spec)
    # Only a default gives way to a new limit.
    requests = {name: text for name, text in chosen.items() if name.endswith("-request")}
    sizes = {side: sidecar["resources"][side].mapping() for side in ("requests", "limits")}
    try:
        return overridden(sizes, requests | options)
    except SettingError as error:
        raise sidecar["resources"].error(str(error)) from None


def _movable(
    wanted: Mapping[str, str], spec: Field, sidecar: Field, file: str, notes: list[Note]
) -> dict[str, str]:
    """Those of the settings that are new, and that the pod's probes and mounts can bear."""
    now = _settings_of(sidecar)
    new = {name: text for name, text in wanted.items() if now.get(name, "") != text}
    # The value of a variable that is indirect, or that refers to another, is not known here.
    known = {name: text for name, text in now.items() if text and "$(" not in with_stand_in(text)}
    known.pop("config", None)
    if _obstacle(known, known | new, spec, sidecar, file):
        for name, text in list(new.items()):
            if why := _obstacle(known, known | {name: text}, spec, sidecar, file):
                notes.append(sidecar.warning(f"{name} is not applied: {why}"))
                del new[name]
        if new and (why := _obstacle(known, known | new, spec, sidecar, file)):
            raise sidecar.error(why)
    return new


def _settings_of(sidecar: Field) -> dict[str, str]:
    variables = Variables(sidecar)
    return {
        name: variables.literal(variable_name(name)).replace("$$", "$")
        for name in SETTINGS
        if variable_name(name) in variables
    }


def _obstacle(
    now: Mapping[str, str], then: Mapping[str, str], spec: Field, sidecar: Field, file: str
) -> str:
    if now == then:
        return ""
    try:
        before, after = dry_run.load(now, file), dry_run.load(then, file)
    except SettingError as error:
        return str(error)
    if _probes_would_break(before, after, sites_asking(sidecar, spec)):
        return "the probes would have to change too, which needs the original manifest"
    if not all(_has_file(each.path, sidecar) for each in set(after.files()) - set(before.files())):
        return "the sidecar has no mount for that file"
    return ""


def _has_file(path: str, sidecar: Field) -> bool:
    mount = mount_of(path, sidecar)
    return mount is not None and not mount["name"].text().endswith(NO_TOKEN_VOLUME)


def _probes_would_break(before: Config, after: Config, asking: Sequence[Site]) -> bool:
    def listeners(config: Config) -> object:
        return config.listen, config.grpc_listen, bool(config.listen_tls), config.routes

    renamed = [check.name for check in before.checks] != [check.name for check in after.checks]
    return listeners(before) != listeners(after) or (renamed and any(map(_names_a_check, asking)))


def _names_a_check(site: Site) -> bool:
    """As in the path /readyz/orders, or the service readiness/orders."""
    path = site.field["httpGet"]["path"].text().removeprefix("/")
    return "/" in path or "/" in site.field["grpc"]["service"].text()


def _env(sidecar: Field, settings: Mapping[str, str]) -> list[Any]:
    fresh = {variable_name(name): variable(name, text) for name, text in sorted(settings.items())}
    kept = [fresh.pop(each["name"].text(), each.value) for each in sidecar["env"].items()]
    return [*kept, *fresh.values()]
