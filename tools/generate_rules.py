"""What the charts are told of sidecar/fleet/rules.py and of the settings."""

import re
from typing import Any

from sidecar.core.specs import MAX_CHECKS
from sidecar.core.vocabulary import PROBE_PATHS, Level
from sidecar.fleet import rules
from sidecar.fleet.rules import ValueForm
from sidecar.settings import model
from sidecar.settings.declare import form, spell

# The policy cannot run the settings' readers, so it has a pattern for each. What slips through
# one is still refused by the sidecar.

_PORT = "([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_LISTEN = rf"((\*|0\.0\.0\.0|\[::\])?:)?{_PORT}"
_POD_IP = re.escape(rules.POD_IP_REFERENCE)
_OFF = "(?i:off|none|false|no|disabled)"
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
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
    model.FILE: ValueForm(r"/[\w./@+-]+", "write a path that begins with /"),
    model.TEXT: _ASCII,
    model.NAME: _ASCII,
    model.NAMES: ValueForm(
        r'([\w./-]+(\s*[,\n]\s*[\w./-]+)*,?)?|\[""\]', "write names, with commas between them"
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
_NOT_FOR_THE_POLICY = ("config", "rpc-header-file", "spiffe-socket", "listen-tls-")
"""How the names begin of the settings that need a mount which the policy does not make."""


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
    settings = {spell(name): form(field) for name, field in model.TopLevel.model_fields.items()}
    forms = dict(rules.ANNOTATIONS)
    for name, each in settings.items():
        if not name.startswith(_NOT_FOR_THE_POLICY):
            forms[name] = _SETTING_FORMS[each]
    connection = [*model.Security.model_fields, *model.Request.model_fields]
    return {
        "prefix": rules.PREFIX,
        "presentLabel": rules.PRESENT_LABEL,
        "skippedLabel": rules.SKIPPED_LABEL,
        "skippedBecause": rules.SKIPPED_BECAUSE_ANNOTATION,
        "skipCodes": list(rules.SKIP_CODES),
        "settings": sorted(settings),
        "connection": sorted(map(spell, connection)),
        "byFolded": {rules.fold(name): name for name in sorted([*rules.ANNOTATIONS, *settings])},
        "forms": {
            name: {"pattern": f"^({each.pattern})$", "advice": each.advice}
            for name, each in sorted(forms.items())
        },
        "yes": rules.TRUE,
        "no": rules.FALSE,
        "pullPolicies": {each.lower(): each for each in rules.PULL_POLICIES},
        "maxId": str(rules.MAX_ID),
        "maxChecks": MAX_CHECKS,
        "probes": rules.PROBES,
        "toolMention": rules.TOOL_MENTION,
        "shell": f"^{rules.SHELL}$",
        "oneCommand": f"^{rules.ONE_COMMAND}$",
        "paths": PROBE_PATHS,
        "ports": list(range(rules.FIRST_PORT, rules.LAST_POLICY_PORT + 1)),
        "portMention": rules.PORT_MENTION,
        "portName": rules.PORT_NAME,
        "grpcPortName": rules.GRPC_PORT_NAME,
        "cpuRequest": rules.CPU_REQUEST,
        "cpuRequestWithoutLiveness": rules.CPU_REQUEST_WITHOUT_LIVENESS,
        "memoryFloor": rules.MEMORY_FLOOR,
    }
