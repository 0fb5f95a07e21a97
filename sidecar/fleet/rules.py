"""The rules that `inject`, the library chart, the policy and `audit` share.

`make generate` copies the data into the charts, so every pattern here means the same to Python
and to RE2, which Helm and CEL use. The charts restate the functions, and
tests/interop/test_ways_in.py holds them to these. Only the standard library is imported.
"""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

# Labels and annotations that the tools write.

PREFIX = "grpc-health-sidecar/"
PRESENT_LABEL = f"{PREFIX}present"
ADDED_BY_LABEL = f"{PREFIX}added-by"
"""Has the value `policy` on a pod that the policy converted."""
SKIPPED_LABEL = f"{PREFIX}skipped"
SKIPPED_BECAUSE_ANNOTATION = f"{PREFIX}skipped-because"
CONFIG_ANNOTATION = f"{PREFIX}config"
RECORD_ANNOTATION = f"{PREFIX}original"

SKIP_CODES: Mapping[str, str] = {
    "host-network": "The pod uses the node's network",
    "windows": "The pod runs on Windows",
    "static-pod": "The pod only mirrors a file on its node",
    "operator": "The pod's owner would replace it for having one more container",
    "annotation": "An annotation is unknown, has a bad value, or does not fit the pod",
    "no-probe": "There is no gRPC startup or readiness probe, and no `target`",
    "probe": "A gRPC probe has a script, a socket or an unknown flag, or is an init container's",
    "files": "A probe or an annotation needs a file, and the policy mounts only named Secrets",
    "spiffe": "SPIFFE is asked for, but the policy's values name no agent",
    "not-native": "With `native` false, the pod would never end",
    "port": "The sidecar has no free port",
    "volume": "The pod has a volume with the name of one of the sidecar's",
    "resources": "The sidecar's sizes do not fit the pod, or would take over a fifth of its CPU",
    "error": "The policy itself failed on the pod, as it can on a very large one",
}
"""The values of SKIPPED_LABEL, and what each means."""

STRICT_OWNERS = (("operators.coreos.com", "CatalogSource"),)
"""By API group and kind, the owners that replace a pod in which they find an added container."""

# Quantities and resources.

QUANTITY_NUMBER = r"\+?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
QUANTITY_EXPONENT = r"[eE][-+]?[0-9]{1,2}"
QUANTITY_UNITS: Mapping[str, Decimal] = {
    "n": Decimal("1e-9"),
    "u": Decimal("1e-6"),
    "m": Decimal("1e-3"),
    **{unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}
QUANTITY = f"({QUANTITY_NUMBER})({QUANTITY_EXPONENT}|{'|'.join(QUANTITY_UNITS)})?"
"""Kubernetes' grammar, less the negative numbers that no resource takes."""

CPU_REQUEST = "50m"
"""Where liveness goes through the sidecar, and a late answer can restart the app."""
CPU_REQUEST_WITHOUT_LIVENESS = "10m"
MEMORY_FLOOR = "64Mi"
"""Under a lower limit, the sidecar may hang with no log line."""


def amount(quantity: str) -> Decimal:
    """In cores or bytes. Raises ValueError."""
    if not (found := re.fullmatch(QUANTITY, quantity)):
        raise ValueError("write a quantity such as 100m or 128Mi, or none")
    number, suffix = found.groups()
    if suffix in QUANTITY_UNITS:
        return Decimal(number) * QUANTITY_UNITS[suffix]
    return Decimal(quantity)


def default_cpu_request(*, answers_liveness: bool, limit: str | None = None) -> str:
    """For a user who gave no request. It never exceeds the limit."""
    request = CPU_REQUEST if answers_liveness else CPU_REQUEST_WITHOUT_LIVENESS
    return min(request, limit, key=amount) if limit else request


# Ports.

FIRST_PORT = 8099
"""The sidecar takes the first port from here that the pod does not mention."""
LAST_POLICY_PORT = 8114
"""CEL has no open-ended loop, so the policy looks no further."""
GRPC_PORT = 8098
"""The library chart's `grpc-listen`."""
PORT_NAME, GRPC_PORT_NAME = "health-http", "health-grpc"
PORT_MENTION = "[0-9]+"
"""Apps need not declare their ports, so any run of digits in a container's strings counts."""

# The sidecar's container.

WATCHDOG = "15s"
"""Long enough for a starved sidecar, and short enough to replace a hung one in LIVENESS_SECONDS."""

TOKEN_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount"
"""Kubernetes mounts the service account's token here, unless the container has a mount here."""
TOKEN_MENTION = TOKEN_DIRECTORY.removeprefix("/var")
"""A sidecar whose settings have this text gets the token. /var/run is a link to /run."""
NO_TOKEN_VOLUME = "no-token"
"""Ends the name of the empty volume that takes the token's place. It is a downwardAPI volume,
because an emptyDir would keep a cluster autoscaler from draining the node."""

# Checks and probes.

PROBES = ("startup", "readiness", "liveness")
EMPTY_SERVICE_CHECK = "grpc"
METHOD_CHECK = "[^./]+$"
"""A gRPC check with no name is named for its service, for this part of its method, or else
EMPTY_SERVICE_CHECK."""

LIVENESS_SECONDS = 50
"""How long a converted liveness probe waits before it gives up, so that the sidecar can restart."""
POD_IP_VARIABLE = "POD_IP"
"""The sidecar's variable for the pod's address, which a target names as $(POD_IP)."""
POD_IP_REFERENCE = f"$({POD_IP_VARIABLE})"

TOOL_MENTION = "grpc[-_]health[-_]probe"
SHELL = r"(?:[\w./]*/)?(?:ba|da|a)?sh -[eux]*c[eux]*"
"""The first two words of a command whose third is a script."""
_PLAIN = r"[\w@%+=:,./ \t-]*"
_QUOTED = r"""(?:'[^']*'|"[^"$`\\]*")"""
# It changes one failing status into another, and the kubelet tells none of them apart.
_OR_FAIL = r"\|\|\s*(?:exit[ \t]+[1-9][0-9]?|false)[ \t]*;?"
ONE_COMMAND = rf"(?:exec )?([\w./-]+ {_PLAIN}(?:{_QUOTED}{_PLAIN})*)(?:{_OR_FAIL})?"
"""A script with no variable, glob, operator, assignment or second line."""


LIVENESS_SETTINGS = ("liveness-require", "liveness-service")
"""They mean nothing unless liveness asks the sidecar, so to give one is to ask for that."""


def converts_liveness(
    keep: bool | None, *, is_listed: bool, has_setting: bool, lacks_credentials: bool
) -> bool:
    """Whether a gRPC liveness probe is pointed at the sidecar, or stays as it is written.

    `keep` is the value of `keep-liveness`, and None for `auto`. Then the pod has to ask:
    `is_listed` is whether `probes` lists liveness, and `has_setting` whether one of
    LIVENESS_SETTINGS is given. `lacks_credentials` is whether the settings add TLS, a client
    certificate, SPIFFE or a header that the probe does not have, so that it could only fail.
    """
    if keep is None:
        return is_listed or has_setting or lacks_credentials
    return not keep


def liveness_failure_threshold(threshold: int, period_seconds: int) -> int:
    """The `failureThreshold` of a liveness probe once it asks the sidecar. It never falls.

    The first failure may come at the very moment that the sidecar goes, so it buys no time.
    """
    return max(threshold, math.ceil(LIVENESS_SECONDS / period_seconds) + 1)


# Annotations that users write. Each of the sidecar's settings is one too.

TRUE = ("true", "t", "yes", "y", "on", "1", "enabled")
FALSE = ("false", "f", "no", "n", "off", "0", "disabled")
PULL_POLICIES = ("Always", "IfNotPresent", "Never")


class ValueForm(NamedTuple):
    """How an annotation's value is written."""

    pattern: str
    """For the whole value, without the spaces and quotes around it."""
    advice: str

    def accepts(self, value: str) -> bool:
        return re.fullmatch(self.pattern, value, re.ASCII) is not None


_PROBE = f"""["']?(?i:{"|".join(PROBES)})["']?"""
_BOOLEAN = ValueForm(f"(?i:{'|'.join(TRUE + FALSE)})", "write true or false")
_SIZE = ValueForm(f"{QUANTITY}|(?i:none)", "write a quantity such as 100m or 128Mi, or none")
_ID = ValueForm("[0-9]{1,10}|(?i:none)", "write a number, such as 1000, or none")
_SECRET = ValueForm(
    "[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "write the name of a Secret in the pod's namespace"
)

MAX_ID = 2**31 - 1
"""Of a user or a group."""

ANNOTATIONS: Mapping[str, ValueForm] = {
    "inject": _BOOLEAN,
    "image": ValueForm(r"[\w\[][\w.:/@\[\]-]*", "write it like REGISTRY/grpc-health-sidecar:TAG"),
    "image-pull-policy": ValueForm(
        f"(?i:{'|'.join(PULL_POLICIES)})", "write Always, IfNotPresent or Never"
    ),
    "keep-liveness": ValueForm(f"(?i:auto)|{_BOOLEAN.pattern}", "write auto, true or false"),
    "native": _BOOLEAN,
    "checks": ValueForm("(?s:.*)", "write a YAML list of checks"),
    "probes": ValueForm(
        rf"\[?\s*{_PROBE}([\s,]+{_PROBE})*[\s,]*\]?", "list some of startup, readiness and liveness"
    ),
    "pre-stop-sleep": ValueForm("[0-9]{1,4}s?", "write whole seconds, such as 10 or 10s"),
    "ca-secret": _SECRET,
    "client-certificate-secret": _SECRET,
    "token-secret": _SECRET,
    "cpu-request": _SIZE,
    "cpu-limit": _SIZE,
    "memory-request": _SIZE,
    "memory-limit": _SIZE,
    "run-as-user": _ID,
    "run-as-group": _ID,
}
"""Those that are not settings of the sidecar, by their names after PREFIX."""


def fold(name: str) -> str:
    """What every spelling of a name has in common: cache-ttl, cache_ttl and cacheTtl."""
    return name.lower().replace("-", "").replace("_", "")


def listed_probes(value: str) -> tuple[str, ...]:
    """Those that a valid `probes` annotation names."""
    return tuple(probe for probe in PROBES if probe in value.lower())


def sleep_seconds(value: str) -> int:
    """Of a valid `pre-stop-sleep` annotation. 0 asks for no sleep."""
    return int(value.removesuffix("s"))
