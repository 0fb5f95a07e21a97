"""What the charts are told of sidecar/fleet/rules.py and of the settings."""

import re
from collections.abc import Mapping
from typing import Any

from sidecar.core.specs import MAX_CHECKS
from sidecar.core.vocabulary import PROBE_PATHS, Level
from sidecar.fleet import rules
from sidecar.fleet.rules import ValueForm
from sidecar.settings import model
from sidecar.settings.declare import form, spell

# The policy cannot run the settings' readers, so it has a pattern for each. What slips through
# one is still refused by the sidecar.

_PORT = r"([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_LISTEN = rf"((\*|0\.0\.0\.0|\[::\])?:)?{_PORT}"
_POD_IP = re.escape(rules.POD_IP_REFERENCE)
_OFF = "(?i:off|none|false|no|disabled)"
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_MICRO = "\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}"
_UNIT = f"(?i:[nu{_MICRO}m]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?)"
_DURATION = ValueForm(
    rf"\+?({_NUMBER}|({_NUMBER} *{_UNIT} *)+)", "write a duration such as 250ms or 2s"
)
_ASCII = ValueForm("[ -~]+", "write one line of ASCII")
_HEADER = r"""\s*["']?[\w.-]+ *:[^\x00-\x1f]*\r?"""
_ROUTE = r"""["']?[\w./~:@+-]+ *= *[\w./-]+["']?"""

_SETTING_FORMS = {
    model.BOOL: rules.ANNOTATIONS["inject"],
    model.DURATION: _DURATION,
    model.TIMEOUT: _DURATION,
    model.INTERVAL: ValueForm(f"{_OFF}|{_DURATION.pattern}", f"{_DURATION.advice}, or off"),
    model.COUNT: ValueForm("0*[1-9][0-9]{0,8}", "write a whole number, 1 or more"),
    model.LEVEL: ValueForm(f"(?i:{'|'.join(Level)})", f"write one of {', '.join(Level)}"),
    model.FILE: _ASCII,
    model.HEADER_FILES: _ASCII,
    model.AGENT: _ASCII,
    model.TEXT: _ASCII,
    model.NAME: _ASCII,
    model.NAMES: ValueForm(
        r'([\w./-]+(\s*[,\n]\s*[\w./-]+){0,63},?)?|\[""\]',
        "write up to 64 names, with commas between them",
    ),
    model.TARGET: ValueForm(
        rf"(grpcs?://|dns:///)?(([\w.-]*|\[[0-9a-fA-F:]+\]|{_POD_IP}):)?{_PORT}/?",
        "write HOST:PORT, or use inject for a socket",
    ),
    model.LISTEN: ValueForm(_LISTEN, "write :PORT"),
    model.OPTIONAL_LISTEN: ValueForm(rf"{_OFF}|([\w.*/:\[\]-]*:)?{_PORT}", "write :PORT"),
    model.SPIFFE_ID: ValueForm(
        r"(?i:spiffe)://[\w.-]+(/[\w.-]+)+", "write it like spiffe://example.org/ns/shop/sa/app"
    ),
    model.ROUTES: ValueForm(rf"\[?([\s,]*{_ROUTE})+[\s,]*\]?", "write PATH=PROBE"),
    model.HEADERS: ValueForm(rf"{_HEADER}(\n{_HEADER})*", "write Name: value"),
    model.LOG_LEVEL: ValueForm(
        "(?i:debug|info|warn|warning|error)", "write debug, info, warning or error"
    ),
    model.LOG_FORMAT: ValueForm("(?i:text|json)", "write text or json"),
}
_CHECKS = ValueForm(r"(\s*(#.*|---.*)\n)*\s*(-\s|\[)(?s:.*)", "write a YAML list of up to 60 kB")

_FILES = (model.FILE, model.HEADER_FILES, model.AGENT)
"""The forms of the settings that need a mount. The policy takes these only from its values."""
_NOT_FOR_THE_POLICY = ("config", "listen-tls-")
"""How the names begin of the settings that not even its values may give."""
_WORKED_OUT = {"listen", "drain-delay"}
"""The settings that the policy works out for each pod, where it passes the others on."""


def for_library() -> dict[str, Any]:
    return {
        "cpuRequest": rules.CPU_REQUEST,
        "cpuRequestWithoutLiveness": rules.CPU_REQUEST_WITHOUT_LIVENESS,
        "memoryFloor": rules.MEMORY_FLOOR,
        "podIpVariable": rules.POD_IP_VARIABLE,
        "watchdog": rules.WATCHDOG,
        "tokenDirectory": rules.TOKEN_DIRECTORY,
        "tokenMention": rules.TOKEN_MENTION,
        "noTokenVolume": rules.NO_TOKEN_VOLUME,
        "quantity": f"^{rules.QUANTITY}$",
        "quantityNumber": f"^{rules.QUANTITY_NUMBER}({rules.QUANTITY_EXPONENT})?",
        "quantityUnits": {"": 1.0} | {unit: float(n) for unit, n in rules.QUANTITY_UNITS.items()},
        "firstPort": rules.FIRST_PORT,
        "grpcPort": rules.GRPC_PORT,
        "portName": rules.PORT_NAME,
        "grpcPortName": rules.GRPC_PORT_NAME,
        "emptyServiceCheck": rules.EMPTY_SERVICE_CHECK,
        "methodCheck": rules.METHOD_CHECK,
        "presentLabel": rules.PRESENT_LABEL,
    }


def for_policy() -> dict[str, Any]:
    settings = {
        spell(name): form(field)
        for name, field in model.TopLevel.model_fields.items()
        if not spell(name).startswith(_NOT_FOR_THE_POLICY)
    }
    files = [name for name, each in settings.items() if each in _FILES]
    forms = {name: _SETTING_FORMS[each] for name, each in settings.items()}
    return {
        "prefix": rules.PREFIX,
        "presentLabel": rules.PRESENT_LABEL,
        "addedByLabel": rules.ADDED_BY_LABEL,
        "skippedLabel": rules.SKIPPED_LABEL,
        "skippedBecause": rules.SKIPPED_BECAUSE_ANNOTATION,
        "skipCodes": list(rules.SKIP_CODES),
        "strictOwners": rules.STRICT_OWNERS,
        "settings": sorted(settings.keys() - _WORKED_OUT),
        "fileSettings": files,
        "livenessSettings": rules.LIVENESS_SETTINGS,
        "forms": _grouped({**forms, **rules.ANNOTATIONS, "checks": _CHECKS}),
        "falseWords": rules.FALSE,
        "pullPolicies": {each.lower(): each for each in rules.PULL_POLICIES},
        "maxId": str(rules.MAX_ID),
        "maxChecks": MAX_CHECKS,
        "probes": rules.PROBES,
        "paths": PROBE_PATHS,
        "livenessSeconds": rules.LIVENESS_SECONDS,
        "podIpVariable": rules.POD_IP_VARIABLE,
        "tokenMention": rules.TOKEN_MENTION,
        "toolMention": rules.TOOL_MENTION,
        "shell": f"^{rules.SHELL}$",
        "oneCommand": f"^{rules.ONE_COMMAND}$",
        "port": _PORT,
        "ports": list(range(rules.FIRST_PORT, rules.LAST_POLICY_PORT + 1)),
        "portMention": rules.PORT_MENTION,
        "portName": rules.PORT_NAME,
        "grpcPortName": rules.GRPC_PORT_NAME,
        "cpuRequest": rules.CPU_REQUEST,
        "cpuRequestWithoutLiveness": rules.CPU_REQUEST_WITHOUT_LIVENESS,
        "memoryFloor": rules.MEMORY_FLOOR,
    }


def _grouped(forms: Mapping[str, ValueForm]) -> list[dict[str, str]]:
    """Each form once, with the names of the annotations that are written in it."""
    names: dict[ValueForm, list[str]] = {}
    for name, each in sorted(forms.items()):
        names.setdefault(each, []).append(name)
    return [{"names": " ".join(names[each]), **each._asdict()} for each in names]
