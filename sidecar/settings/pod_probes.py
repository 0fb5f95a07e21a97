"""The config's list of `pod-probes`, read into checks. The admission policy writes that list.

The policy's language, CEL, has no parser, so the policy passes on what the pod says. Each entry
names a probe that now asks the sidecar, and holds what its handler asked before: the target and
service of a `grpc:` probe, or the command line of grpc_health_probe. An entry with neither is a
probe that did not speak gRPC, and that the annotation `probes` pointed at the sidecar.

Each probe gets a check of its own, named CONTAINER.PROBE, so that no probe waits on what it did not
ask before. The policy relies on those names for the probes' paths. A setting that is given beats
what a probe says, as an annotation does for `inject`.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import yaml
from pydantic import BaseModel

from sidecar.core.policy import liveness_stays_strict
from sidecar.core.specs import CheckSpec
from sidecar.core.vocabulary import Level, Probe, parse_probe
from sidecar.parsing.probe_arguments import Arguments, parse_arguments
from sidecar.settings import resolve, values
from sidecar.settings.declare import Form, Given, setting
from sidecar.settings.file import ConfigFile
from sidecar.settings.given import validate
from sidecar.settings.kinds import inherit
from sidecar.settings.model import COUNT, TEXT, TopLevel


def _arguments(raw: object) -> Arguments:
    if not isinstance(raw, list):
        raise ValueError("write the command as a list of words")
    return parse_arguments([values.verbatim(word) for word in raw[1:]])


class _Entry(BaseModel):
    container: Annotated[str, TEXT] = setting("app")
    probe: Annotated[Probe, Form(lambda raw: parse_probe(values.text(raw)))] = setting("readiness")
    timeout_seconds: Annotated[int, COUNT] = setting("1")
    target: Annotated[str | None, TEXT] = setting()
    service: Annotated[str, TEXT] = setting("")
    command: Annotated[Arguments | None, Form(_arguments)] = setting(secret=True)

    @property
    def spoke_grpc(self) -> bool:
        return bool(self.target or self.command)


class _Question(NamedTuple):
    """What one probe has the sidecar ask."""

    entry: _Entry
    settings: TopLevel
    """The top-level ones, with this probe's connection and timeout where they give none."""
    services: tuple[str, ...]


def read_pod_probes(
    file: ConfigFile, node: yaml.Node, top: TopLevel
) -> tuple[tuple[CheckSpec, ...], TopLevel]:
    """The checks, and the settings that any other check inherits. Raises SettingError.

    Other checks connect as the first probe does, and must answer in time for every probe.
    """
    if not isinstance(node, yaml.SequenceNode) or not node.value:
        raise file.error(node, "pod-probes must list at least one probe")
    entries = [
        validate(_Entry, file.given(file.entries(item, _Entry.model_fields, "in pod-probes")))
        for item in node.value
    ]
    first_grpc = next((each for each in entries if each.spoke_grpc), entries[0])
    questions = [_question(each, each if each.spoke_grpc else first_grpc, top) for each in entries]
    checks = tuple(check for each in questions for check in _checks(each, questions))
    shortest = min(each.settings.timeout for each in questions)
    return checks, questions[0].settings.model_copy(update={"timeout": shortest})


def _question(entry: _Entry, connects_as: _Entry, top: TopLevel) -> _Question:
    # What is left of the kubelet's patience is for the reply.
    timeout = entry.timeout_seconds * 0.8
    service = entry.service
    if entry.command:
        timeout = min(timeout, entry.command.connect_timeout + entry.command.rpc_timeout)
        service = entry.command.service
    own = {"timeout": f"{round(timeout * 1000)}ms"}
    if connects_as.command:
        own |= connects_as.command.settings
    elif connects_as.target:
        own["target"] = connects_as.target

    origin = f"the {entry.probe} probe of {entry.container}"
    by_field = {name.replace("-", "_"): Given(text, origin) for name, text in own.items()}
    unset = {name: each for name, each in by_field.items() if name not in top.model_fields_set}
    services = top.service if "service" in top.model_fields_set else (service,)
    return _Question(
        entry,
        inherit(top, validate(TopLevel, unset), list(unset)),
        getattr(top, f"{entry.probe}_service") or services,
    )


def _checks(question: _Question, questions: Sequence[_Question]) -> list[CheckSpec]:
    entry, settings, services = question
    # A balancer may ask a probe that the pod lacks, so every check joins those too.
    asked = {each.entry.probe for each in questions}
    probes = [probe for probe in Probe if probe is entry.probe or probe not in asked]
    liveness = Level.SERVING if _is_strict(question, questions) else Level.RESPONDING
    return [
        resolve.check_spec(
            f"{entry.container}.{entry.probe}" + (f".{number}" if number > 1 else ""),
            resolve.grpc_spec(settings.target, service, settings, settings),
            settings,
            probes,
            liveness,
        )
        for number, service in enumerate(services, 1)
    ]


def _is_strict(question: _Question, questions: Sequence[_Question]) -> bool:
    readiness_services = [
        service
        for each in questions
        if (each.entry.container, each.entry.probe) == (question.entry.container, Probe.READINESS)
        for service in each.services
    ]
    return question.entry.probe is Probe.LIVENESS and liveness_stays_strict(
        question.services,
        readiness_services,
        spoke_grpc=question.entry.spoke_grpc,
        has_own_service=question.settings.liveness_service is not None,
    )
