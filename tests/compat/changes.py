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


NEWER_TAG = [f"--set-string=grpc-health-sidecar.image.tag={sidecar.__version__}"]

POLICY_STEPS = {"v2 > keep-liveness.yaml": NEWER_TAG, "v3 > canary.yaml": NEWER_TAG}
"""The flags that Helm asks for with stored values of the policy. These name too old an image."""

SIDECAR_CPU = "grpc-health-sidecar > resources > requests > cpu"


def upgraded(release, names):
    """The places of these manifests of a release, after `inject --upgrade`."""
    return [f"{release} > injected > upgraded > {name}" for name in names.split()]


UPGRADED = ["v[23] > injected > upgraded"]


def admitted(release, values, names):
    """The places of these pods of a release, as the policy admits them with a file of values."""
    return [f"{release} > policy > {values}.yaml > {name}" for name in names.split()]


ADMITTED = ["v[23] > policy"]
KEPT_LIVENESS = admitted("v[23]", "defaults", "plain guaranteed")
NOW_SKIPPED = admitted("v3", "*", "lent-files") + admitted("v3", "defaults", "short-liveness")

CHANGES = [
    # 0.3.0 raised the default CPU request. The stored inputs that are not named here have a request
    # or a limit of their own, or none at all, and keep it.
    Change(
        under(
            [
                "v[12] > values > defaults.yaml",
                "v2 > values > methods.yaml",
                "v2 > injected > upgraded > plain",
            ],
            SIDECAR_CPU,
        ),
        became("10m", rules.CPU_REQUEST),
    ),
    Change(
        under(
            [
                "v2 > values > spiffe.yaml",
                "v2 > injected > upgraded > mtls",
                "v2 > injected > upgraded > balanced",
                "v2 > injected > upgraded > kept-liveness",
            ],
            SIDECAR_CPU,
        ),
        became("10m", rules.CPU_REQUEST_WITHOUT_LIVENESS),
    ),
    # 0.4.0 lowered the default CPU requests, and raised that for memory to cover the start.
    Change(
        under(["v3 > values > defaults.yaml", "v3 > values > alerts.yaml"], SIDECAR_CPU),
        became("100m", rules.CPU_REQUEST),
    ),
    Change(
        under(["v3 > values > auto-request.yaml"], SIDECAR_CPU),
        became("25m", rules.CPU_REQUEST_WITHOUT_LIVENESS),
    ),
    Change(
        under(["v[23] > values"], "grpc-health-sidecar > resources > requests > memory"),
        became("56Mi", "64Mi"),
    ),
    # A hook waits for the sidecar's start, since a mesh can keep its startup probe from passing.
    Change(
        under(
            ["v[123] > values"], "> grpc-health-sidecar > startupProbe", "> health > startupProbe"
        ),
        is_gone,
    ),
    # The sidecar's own liveness probe is more patient, now that the watchdog ends a hang.
    Change(
        under(["v3 > values > own-sizes.yaml"], "sidecar > livenessProbe > timeoutSeconds"),
        became(2, 5),
    ),
    # An empty volume takes the place of the service account's token.
    Change(
        under(["v[123] > values"], "template > spec > volumes"),
        lambda recorded, now: recorded is None and list(now) == ["grpc-health-sidecar-no-token"],
    ),
    # The demo chart's own target is the pod's address. The library's default has not changed.
    Change(
        under(["v[123] > values"], "SIDECAR_TARGET > value"),
        became("localhost:50051", "$(POD_IP):50051"),
    ),
    # `inject --upgrade` moves the default requests, and the sidecar's own probes, as above.
    Change(
        under(upgraded("v3", "plain edited listed-probes short-liveness"), SIDECAR_CPU),
        became("100m", rules.CPU_REQUEST),
    ),
    Change(
        under(upgraded("v3", "kept-liveness lent-* more-checks shell sleeping"), SIDECAR_CPU),
        became("25m", rules.CPU_REQUEST_WITHOUT_LIVENESS),
    ),
    Change(under(UPGRADED, "sidecar > resources > requests > memory"), became("56Mi", "64Mi")),
    Change(under(UPGRADED, "> grpc-health-sidecar > startupProbe"), is_gone),
    Change(under(UPGRADED, "sidecar > livenessProbe > periodSeconds"), became(2, 10)),
    Change(under(UPGRADED, "sidecar > livenessProbe > timeoutSeconds"), became(2, 5)),
    # What was a `grpc:` probe asks the pod's address. An exec probe's address has not changed.
    Change(
        under(
            upgraded("v[23]", "plain guaranteed kept-liveness")
            + upgraded("v2", "own-request two-apps")
            + upgraded("v3", "edited more-checks sleeping"),
            "> target",
            "> authority",
        ),
        lambda recorded, now: now == recorded.replace("localhost", POD_IP),
    ),
    # The sidecar gets a Secret's keys in a volume of its own, which it reads as its own user.
    Change(
        under(
            upgraded("v2", "mtls") + upgraded("v3", "lent-files"), "sidecar > volumeMounts > pki"
        ),
        is_gone,
    ),
    Change(
        under(
            upgraded("v2", "mtls") + upgraded("v3", "lent-files"),
            "sidecar > securityContext > runAsUser",
        ),
        became(1000, 65532),
    ),
    # Of a claim, it gets only the files' folder.
    Change(
        under(upgraded("v3", "lent-claim"), "sidecar > volumeMounts > pki > mountPath"),
        became("/data", "/data/pki"),
    ),
    # The policy's sidecar has the new requests and probes too, and its checks are in a variable.
    Change(
        under(
            admitted("v3", "*", "listed-probes") + admitted("v3", "canary", "plain short-liveness"),
            SIDECAR_CPU,
        ),
        became("100m", rules.CPU_REQUEST),
    ),
    Change(
        under(admitted("v3", "*", "more-checks sleeping"), SIDECAR_CPU),
        became("25m", rules.CPU_REQUEST_WITHOUT_LIVENESS),
    ),
    Change(under(ADMITTED, "sidecar > resources > requests > memory"), became("56Mi", "64Mi")),
    Change(under(ADMITTED, "> grpc-health-sidecar > startupProbe"), is_gone),
    Change(under(ADMITTED, "sidecar > livenessProbe > periodSeconds"), became(2, 10)),
    Change(under(ADMITTED, "sidecar > livenessProbe > timeoutSeconds"), became(2, 5)),
    Change(under(ADMITTED, "> grpc-health-sidecar-config"), is_gone),
    # Its `grpc:` probes ask the pod's address. These pods' other probes do not.
    Change(
        under(
            [
                *admitted("v2", "*", "annotated"),
                "v2 > policy > * > plain > settings > checks > app.readiness",
                *admitted("v3", "*", "plain guaranteed more-checks sleeping"),
            ],
            "target",
            "authority",
        ),
        became("localhost:7000", f"{POD_IP}:7000"),
    ),
    # Where it converts liveness, the probe waits for 50 s.
    Change(
        under(
            admitted("v2", "*", "annotated")
            + admitted("v2", "everything", "plain")
            + admitted("v3", "canary", "plain guaranteed"),
            "app > livenessProbe > failureThreshold",
        ),
        became(3, 6),
    ),
    Change(
        under(admitted("v3", "canary", "short-liveness"), "app > livenessProbe > failureThreshold"),
        became(3, 51),
    ),
    # Values with no keepLiveness now leave liveness as written. The other checks answer /healthz.
    Change(under(KEPT_LIVENESS, "app > livenessProbe > httpGet", "> app.liveness"), is_gone),
    Change(
        under(KEPT_LIVENESS, "check names"), lambda recorded, now: recorded == f"{now} app.liveness"
    ),
    Change(under(KEPT_LIVENESS, "> liveness-require"), became(None, "responding")),
    Change(under(KEPT_LIVENESS, SIDECAR_CPU), became("100m", rules.CPU_REQUEST_WITHOUT_LIVENESS)),
    # It skips a pod whose probe names TLS files, and one whose only probe it now keeps.
    Change(
        under(NOW_SKIPPED, "/present", "httpGet", "lifecycle", "initContainers", "spec > volumes"),
        is_gone,
    ),
    Change(under(NOW_SKIPPED, "settings"), lambda _, now: now is None),
    Change(under(NOW_SKIPPED, "terminationGracePeriodSeconds"), became(35, 30)),
    # An alert may be worked out in another way, but from the same release's series.
    Change(
        ["* > values > * > PrometheusRule > * > expr"],
        lambda recorded, now: re.search('job="[^"]+"', recorded)[0] in now,
    ),
    # The image's default tag is the version. The stored values that are not named here keep a tag
    # of their own.
    Change(
        under(
            [
                "v[123] > values > defaults.yaml",
                "v1 > values > checks.yaml",
                "v1 > values > loopback.yaml",
                "v2 > values > low-limit.yaml",
                "v2 > values > methods.yaml",
                "v2 > values > no-request.yaml",
                "v2 > values > spiffe.yaml",
                "v3 > values > alerts.yaml",
                "v3 > values > auto-request.yaml",
                "v[23] > policy > defaults.yaml",
                "v2 > policy > keep-liveness.yaml",
                "v3 > policy > canary.yaml",
            ],
            "ontainers > * > image",
        ),
        lambda recorded, now: now == re.sub(r":0\.[23]\.0$", f":{sidecar.__version__}", recorded),
    ),
]


def is_intended(place, recorded, now):
    """Whether the value at `place` was meant to change from `recorded` to `now`."""
    return any(
        change.allows(recorded, now)
        for change in CHANGES
        if any(fnmatchcase(place, pattern) for pattern in change.places)
    )
