"""What has been changed on purpose since a recording. Any other difference is a broken promise.

A place is a release's folder, a recording's name and the keys that lead to a value in it, joined by
" > ". In the patterns here, * stands for any text. Each change names its places as narrowly as it
can, and says what the value was and what it is now.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

import sidecar
from sidecar.fleet import rules
from tests.support.pods import POD_IP

GONE = "<gone>"
"""Stands for the value of a key that is no longer there."""


class Change(NamedTuple):
    places: list[str]
    allows: Callable[[object, object], bool]
    """Takes the recorded value and the present one."""


def became(recorded, now):
    return lambda *found: found == (recorded, now)


def is_gone(_recorded, now):
    return now == GONE


def under(inputs, *ends):
    """Each of `ends`, anywhere below each of `inputs`."""
    return [f"{start} > *{end}" for start in inputs for end in ends]


def rendered(release, names):
    """The places of these files of a release's values, as the demo chart renders them."""
    return [f"{release} > values > {name}.yaml" for name in names.split()]


def upgraded(release, names):
    """The places of these manifests of a release, after `inject --upgrade`."""
    return [f"{release} > injected > upgraded > {name}" for name in names.split()]


def admitted(release, values, names):
    """The places of these pods of a release, as the policy admits them with a file of values."""
    return [f"{release} > policy > {values}.yaml > {name}" for name in names.split()]


RENDERED = rendered("v[123]", "*")
UPGRADED = upgraded("v[23]", "*")
ADMITTED = admitted("v[23]", "*", "*")
SIDECAR_CPU = "grpc-health-sidecar > resources > requests > cpu"
SIDECAR_MEMORY = "grpc-health-sidecar > resources > requests > memory"

NEWER_TAG = [f"--set-string=grpc-health-sidecar.image.tag={sidecar.__version__}"]
POLICY_STEPS = {"v2 > keep-liveness.yaml": NEWER_TAG, "v3 > canary.yaml": NEWER_TAG}
"""The flags that Helm asks for with stored values of the policy. These name too old an image."""

# The image's default tag is the version. The stored values that are not named here keep their own.
IMAGE = [
    Change(
        under(
            rendered("v1", "defaults checks loopback")
            + rendered("v2", "defaults low-limit methods no-request spiffe")
            + rendered("v3", "defaults alerts auto-request")
            + admitted("v[23]", "defaults", "*")
            + admitted("v2", "keep-liveness", "*")
            + admitted("v3", "canary", "*"),
            "> image",
        ),
        lambda recorded, now: now == re.sub(r":0\.[23]\.0$", f":{sidecar.__version__}", recorded),
    ),
]

# The default CPU request was 10m until 0.2.0. In 0.3.0 it was 100m, or 25m where liveness does not
# ask the sidecar. The stored inputs that are not named here have a size of their own, and keep it.
REQUESTS = [
    Change(
        under(
            rendered("v[12]", "defaults") + rendered("v2", "methods") + upgraded("v2", "plain"),
            SIDECAR_CPU,
        ),
        became("10m", rules.CPU_REQUEST),
    ),
    Change(
        under(
            rendered("v3", "defaults alerts")
            + upgraded("v3", "plain edited listed-probes short-liveness")
            + admitted("v3", "*", "listed-probes")
            + admitted("v3", "canary", "plain short-liveness"),
            SIDECAR_CPU,
        ),
        became("100m", rules.CPU_REQUEST),
    ),
    Change(
        under(
            rendered("v3", "auto-request")
            + upgraded("v3", "kept-liveness lent-* more-checks shell sleeping")
            + admitted("v3", "*", "more-checks sleeping"),
            SIDECAR_CPU,
        ),
        became("25m", rules.CPU_REQUEST_WITHOUT_LIVENESS),
    ),
    # The default memory request now covers the start.
    Change(
        under(
            rendered("v[12]", "*")
            + rendered("v3", "defaults alerts auto-request")
            + UPGRADED
            + ADMITTED,
            SIDECAR_MEMORY,
        ),
        became("56Mi", "64Mi"),
    ),
]

# A mesh can keep the sidecar's own probes from passing. So a hook waits for its start, the watchdog
# ends a hang, and its liveness probe is more patient.
OWN_PROBES = [
    Change(under(RENDERED + UPGRADED + ADMITTED, "> grpc-health-sidecar > startupProbe"), is_gone),
    Change(under(RENDERED, "> health > startupProbe"), is_gone),
    Change(under(UPGRADED + ADMITTED, "sidecar > livenessProbe > periodSeconds"), became(2, 10)),
    Change(
        under(
            UPGRADED + ADMITTED + rendered("v3", "own-sizes"),
            "sidecar > livenessProbe > timeoutSeconds",
        ),
        became(2, 5),
    ),
]

# What was a `grpc:` probe asks the pod's address. Exec probes and annotated targets do not.
POD_ADDRESS = [
    Change(
        under(
            upgraded("v[23]", "plain guaranteed kept-liveness")
            + upgraded("v2", "own-request two-apps")
            + upgraded("v3", "edited more-checks sleeping")
            + admitted("v2", "*", "annotated")
            + admitted("v3", "*", "plain guaranteed more-checks sleeping")
            + ["v2 > policy > * > plain > settings > checks > app.readiness"],
            "target",
            "authority",
        ),
        lambda recorded, now: now == re.sub(r"^localhost(?=:700\d$)", POD_IP, recorded),
    ),
    # So does the demo chart. The library's default has not changed.
    Change(under(RENDERED, "SIDECAR_TARGET > value"), became("localhost:50051", "$(POD_IP):50051")),
]

LENT_SECRETS = upgraded("v2", "mtls") + upgraded("v3", "lent-files")
VOLUMES = [
    # An empty volume takes the place of the service account's token.
    Change(
        under(RENDERED, "template > spec > volumes"),
        lambda recorded, now: recorded is None and list(now) == ["grpc-health-sidecar-no-token"],
    ),
    # The sidecar gets a Secret's keys in a volume of its own, which it reads as its own user.
    Change(under(LENT_SECRETS, "sidecar > volumeMounts > pki"), is_gone),
    Change(under(LENT_SECRETS, "sidecar > securityContext > runAsUser"), became(1000, 65532)),
    # The policy puts the checks in a variable.
    Change(under(ADMITTED, "> grpc-health-sidecar-config"), is_gone),
]

KEPT = admitted("v[23]", "defaults", "plain guaranteed")
APP_THRESHOLD = "app > livenessProbe > failureThreshold"
POLICY_LIVENESS = [
    # Values with no keepLiveness now leave liveness as written. The other checks answer /healthz.
    Change(under(KEPT, "app > livenessProbe > httpGet", "> app.liveness"), is_gone),
    Change(under(KEPT, "check names"), lambda recorded, now: recorded == f"{now} app.liveness"),
    Change(under(KEPT, "> liveness-require"), became(None, "responding")),
    Change(under(KEPT, SIDECAR_CPU), became("100m", rules.CPU_REQUEST_WITHOUT_LIVENESS)),
    # Where the policy converts liveness, the probe waits for 50 s.
    Change(
        under(
            admitted("v2", "*", "annotated")
            + admitted("v2", "everything", "plain")
            + admitted("v3", "canary", "plain guaranteed"),
            APP_THRESHOLD,
        ),
        became(3, 6),
    ),
    Change(under(admitted("v3", "canary", "short-liveness"), APP_THRESHOLD), became(3, 51)),
]

# The policy adds no sidecar to a pod whose probe names TLS files, or whose only probe it now keeps.
UNCONVERTED = admitted("v3", "*", "lent-files") + admitted("v3", "defaults", "short-liveness")
POLICY_SKIPS = [
    Change(
        under(UNCONVERTED, "/present", "httpGet", "lifecycle", "initContainers", "spec > volumes"),
        is_gone,
    ),
    Change(under(UNCONVERTED, "settings"), lambda _, now: now is None),
    Change(under(UNCONVERTED, "terminationGracePeriodSeconds"), became(35, 30)),
]

# An alert may be worked out in another way, but from the same release's series.
ALERTS = [
    Change(
        under(RENDERED, "PrometheusRule > * > expr"),
        lambda recorded, now: re.search('job="[^"]+"', recorded)[0] in now,
    ),
]

CHANGES = [
    *IMAGE,
    *REQUESTS,
    *OWN_PROBES,
    *POD_ADDRESS,
    *VOLUMES,
    *POLICY_LIVENESS,
    *POLICY_SKIPS,
    *ALERTS,
]


def is_intended(place, recorded, now):
    """Whether the value at `place` was meant to change from `recorded` to `now`."""
    return any(
        change.allows(recorded, now)
        for change in CHANGES
        if any(fnmatchcase(place, pattern) for pattern in change.places)
    )
