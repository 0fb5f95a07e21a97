"""Which of a pod's probes will ask the sidecar, what each asks, and what that takes."""

from collections.abc import Sequence
from typing import NamedTuple

from sidecar.core.specs import MAX_CHECKS
from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.probes.exec_probe import HandlerCall
from sidecar.fleet.inject.probes.lent_volumes import WithheldError
from sidecar.fleet.inject.probes.mounts import Access
from sidecar.fleet.inject.probes.translate import (
    ProbeQuestion,
    ask,
    shares_connection,
    translate,
)
from sidecar.fleet.kubernetes.fields import Field, Note, UncertainError
from sidecar.fleet.kubernetes.pods import ORDER, Site
from sidecar.settings import values


class _Translation(NamedTuple):
    questions: list[ProbeQuestion]
    access: Access
    doubts: list[tuple[Site, UncertainError]]
    """The probes that were not understood, each with the reason."""


def questions_of(
    spec: Field,
    grpc: Sequence[Site],
    listed: Sequence[Site],
    options: InjectOptions,
    notes: list[Note],
) -> tuple[list[ProbeQuestion], Access]:
    """For the gRPC probes, and those that `probes` lists.

    Raises SettingError, and WithheldError if no probe at all may be converted.
    """
    containers = {site.container.path for site in (*grpc, *listed)}
    if len(containers) > MAX_CHECKS:
        raise spec.error(f"more than {MAX_CHECKS} containers have gRPC probes")
    if "target" in options and len(containers) > 1:
        raise SettingError("target would make several containers ask the same app; remove it")
    questions, access, doubts = _translate_all(spec, grpc, options)
    for site, why in doubts:
        if listed and isinstance(why, WithheldError):
            raise why  # the listed probes would otherwise ask without its TLS
        if site.field.path in [each.field.path for each in listed]:
            text = f"asks what the annotations say, so give its service and TLS there: {why}"
        else:
            text = f"stays as it is: {why}"
        notes.append(site.field.warning(f"{site.label} {text}"))
    if listed:
        questions = _with_listed(questions, listed, options)
    return questions, access


def balancer_questions(app: Field, options: InjectOptions) -> list[ProbeQuestion]:
    """For a pod that opted in with no probe to convert: a balancer may ask any of the three."""
    options = {"timeout": "800ms"} | options
    return [
        ask(Site(app, probe), options, HandlerCall({}, ""), spoke_grpc=False) for probe in ORDER
    ]


def sidecar_position(spec: Field, probed: Sequence[Site]) -> int:
    """After the init containers, which may make its files, but before any that it answers for."""
    waiting = [int(site.container.path[-1]) for site in probed if site.is_of_init_container]
    return min(waiting, default=len(spec["initContainers"].items()))


def _translate_all(spec: Field, found: Sequence[Site], options: InjectOptions) -> _Translation:
    native = options.get("native", True)
    earlier = spec["initContainers"].items()
    if native:
        earlier = earlier[: sidecar_position(spec, found)]
    waits = values.boolean(options.get("wait-for-files", True))
    access = Access(spec, earlier, user_is_given="run-as-user" in options, waits_for_files=waits)
    questions, doubts = [], []
    for site in found:
        trial = access.copy()
        try:
            if not native and site.is_of_init_container:
                raise UncertainError("with native false, the sidecar starts after this container")
            questions.append(translate(site, options, trial))
        except UncertainError as error:
            doubts.append((site, error))
        else:
            access = trial
    if shares_connection(questions) or not any(each.variables for each in questions):
        return _Translation(questions, access, doubts)

    # Several connections take a config file, in which the kubelet expands no variable.
    why = "its headers need variables, which works only where all gRPC probes connect alike"
    doubts += [(each.site, UncertainError(why)) for each in questions if each.variables]
    rest = _translate_all(spec, [each.site for each in questions if not each.variables], options)
    return rest._replace(doubts=doubts + rest.doubts)


def _with_listed(
    questions: Sequence[ProbeQuestion], listed: Sequence[Site], options: InjectOptions
) -> list[ProbeQuestion]:
    """All are of one container. A probe with no gRPC call of its own connects as the others do."""
    call = HandlerCall({}, "")
    if questions:
        call = HandlerCall(dict(questions[0].connection), "", variables=questions[0].variables)
    by_probe = {site.probe: ask(site, options, call, spoke_grpc=False) for site in listed}
    by_probe |= {each.site.probe: each for each in questions}
    return [by_probe[probe] for probe in ORDER if probe in by_probe]
