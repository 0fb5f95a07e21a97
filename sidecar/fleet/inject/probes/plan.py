"""From a pod's questions to the sidecar's settings, and the checks that each probe asks.

Variables are enough where one container asks one app with one timeout. Anything more takes a
config file, so that no probe waits on, or fails for, what it did not ask before.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from sidecar.core.policy import liveness_stays_strict
from sidecar.core.specs import CheckSpec, Config
from sidecar.core.vocabulary import PROBE_PATHS, Probe
from sidecar.fleet.inject.options import SETTINGS, InjectOptions
from sidecar.fleet.inject.probes import dry_run
from sidecar.fleet.inject.probes.translate import CONNECTION, ProbeQuestion, shares_connection
from sidecar.fleet.kubernetes.pods import ORDER
from sidecar.fleet.rules import EMPTY_SERVICE_CHECK, WATCHDOG
from sidecar.fleet.yaml_edit.render import block
from sidecar.settings import values

POD_SETTINGS = {"wait-for-files": "true", "watchdog": WATCHDOG}
"""The defaults that a sidecar has only in a pod."""

_PLAIN_SERVICE = re.compile(rf"(?!{EMPTY_SERVICE_CHECK}$)[\w./-]*", re.ASCII)


class Plan(NamedTuple):
    settings: Mapping[str, str]
    file: str
    """The config file, or empty if there is none."""
    config: Config
    """What the sidecar will make of the two."""
    asked: Sequence[Sequence[CheckSpec]]
    """For each question, the checks that answer it."""

    def path(self, probe: Probe, asked: Sequence[CheckSpec]) -> str:
        path = PROBE_PATHS[probe]
        if probe is Probe.LIVENESS and any(route.path == path for route in self.config.routes):
            path = "/livez"
        if len(asked) == len(_joining(probe, self.config.checks)):
            return path
        return f"{path}/{','.join(quote(check.name, safe='') for check in asked)}"


@dataclass
class _PlannedCheck:
    """A check of the config file. The questions of one container that ask alike share it."""

    name: str
    container: str
    grpc: dict[str, str]
    timeout: str
    probes: list[Probe] = field(default_factory=list)
    strict: bool = False


def make_plan(questions: Sequence[ProbeQuestion], options: InjectOptions, listen: str) -> Plan:
    """Raises SettingError."""
    settings = {"listen": listen, **POD_SETTINGS}
    settings |= {name: options[name] for name in SETTINGS if name in options}
    settings["timeout"] = min((each.timeout for each in questions), key=values.duration)
    if shares_connection(questions):
        settings |= questions[0].connection
    else:
        settings = {name: text for name, text in settings.items() if name not in CONNECTION}
    if _variables_are_enough(questions, options):
        return _plan_with_variables(questions, options, settings)
    return _plan_with_file(questions, options, settings)


def _variables_are_enough(questions: Sequence[ProbeQuestion], options: InjectOptions) -> bool:
    return (
        all(each.connection == questions[0].connection for each in questions)
        and "checks" not in options
        and len({(each.site.container.path, each.timeout) for each in questions}) == 1
        and all(_PLAIN_SERVICE.fullmatch(name) for each in questions for name in each.services)
    )


def _joining(probe: Probe, checks: Sequence[CheckSpec]) -> list[CheckSpec]:
    return [check for check in checks if probe in check.requires]


def _is_strict_liveness(
    question: ProbeQuestion, questions: Sequence[ProbeQuestion], options: InjectOptions
) -> bool:
    if question.site.probe is not Probe.LIVENESS:
        return False
    readiness_services = [
        service
        for each in questions
        if each.site.probe is Probe.READINESS
        and each.site.container.path == question.site.container.path
        for service in each.services
    ]
    return liveness_stays_strict(
        question.services,
        readiness_services,
        spoke_grpc=question.spoke_grpc,
        has_own_service="liveness-service" in options,
    )


def _plan_with_variables(
    questions: Sequence[ProbeQuestion], options: InjectOptions, settings: dict[str, str]
) -> Plan:
    common = _common_services(questions, options)
    settings = settings | {"service": _spell(common) if any(common) else ""}
    for each in questions:
        strict = _is_strict_liveness(each, questions, options)
        named = any(each.services)
        has_own_setting = each.services != common or (strict and named)
        settings[f"{each.site.probe}-service"] = _spell(each.services) if has_own_setting else ""
        # Left to itself, the sidecar is strict just where liveness-service names a service.
        strict_by_default = has_own_setting and named
        if each.site.probe is Probe.LIVENESS and strict != strict_by_default:
            settings.setdefault("liveness-require", "serving" if strict else "responding")
    settings = {name: text for name, text in settings.items() if text}
    config = dry_run.load(settings)
    asked = [_joining(each.site.probe, config.checks) for each in questions]
    return Plan(settings, "", config, asked)


def _common_services(questions: Sequence[ProbeQuestion], options: InjectOptions) -> tuple[str, ...]:
    """Those of the setting `service`, which a balancer gets for a probe that the pod lacks."""
    if "service" in options:
        return values.services(options["service"])
    readiness = (each for each in questions if each.site.probe is Probe.READINESS)
    return next(readiness, questions[0]).services


def _spell(services: tuple[str, ...]) -> str:
    """An empty variable counts as unset, so the empty service has to be in a JSON list."""
    return json.dumps(services) if "" in services else ",".join(services)


def _plan_with_file(
    questions: Sequence[ProbeQuestion], options: InjectOptions, settings: dict[str, str]
) -> Plan:
    settings = {name: text for name, text in settings.items() if not name.endswith("service")}
    checks, by_question = _plan_checks(questions, options, settings)
    entries = [_entry(check, questions, settings) for check in checks]
    if "checks" in options:
        entries += dry_run.read_checks_annotation(options["checks"])
    file = "".join(f"{line}\n" for line in block({"checks": entries}))
    config = dry_run.load(settings, file)

    by_name = {check.name: check for check in config.checks}
    further = config.checks[len(checks) :]
    # The annotation's checks count towards the first app container alone.
    of_apps = (each for each in questions if not each.site.is_of_init_container)
    first_app = next(of_apps, questions[0]).site.container
    asked = []
    for question, planned in zip(questions, by_question, strict=True):
        specs = [by_name[check.name] for check in planned]
        if question.site.container.path == first_app.path:
            specs += _joining(question.site.probe, further)
        asked.append(specs)
    return Plan(settings, file, config, asked)


def _plan_checks(
    questions: Sequence[ProbeQuestion], options: InjectOptions, settings: Mapping[str, str]
) -> tuple[list[_PlannedCheck], list[list[_PlannedCheck]]]:
    """All the checks, and those of each question."""
    checks: dict[str, _PlannedCheck] = {}
    by_question = []
    for each in questions:
        container, own = each.site.name, []
        connection = {
            name: text for name, text in each.connection.items() if settings.get(name) != text
        }
        for number, service in enumerate(each.services, 1):
            name = f"{container}.{each.site.probe}" + (f".{number}" if number > 1 else "")
            check = _PlannedCheck(name, container, connection | {"service": service}, each.timeout)
            key = json.dumps([container, check.grpc, check.timeout], sort_keys=True)
            check = checks.setdefault(key, check)
            check.probes.append(each.site.probe)
            if _is_strict_liveness(each, questions, options):
                check.strict = True
            own.append(check)
        by_question.append(own)
    counts = Counter(check.container for check in checks.values())
    for check in checks.values():
        if counts[check.container] == 1:
            check.name = check.container
    return list(checks.values()), by_question


def _entry(
    check: _PlannedCheck, questions: Sequence[ProbeQuestion], settings: Mapping[str, str]
) -> dict[str, Any]:
    """The check as the config file has it."""
    # A probe with no check would be an error, and a balancer may ask one that the pod does not.
    asked = {each.site.probe for each in questions}
    probes = check.probes + [probe for probe in ORDER if probe not in asked]
    entry = {"name": check.name, "grpc": check.grpc, "probes": [each.value for each in probes]}
    if check.timeout != settings["timeout"]:
        entry["timeout"] = check.timeout
    if check.strict and "liveness-require" not in settings:
        entry["liveness-require"] = "serving"
    return entry
