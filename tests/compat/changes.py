"""What has been changed on purpose since a recording. Any other difference is a broken promise.

A place is a recording's name and the keys that lead to a value in it, joined by " > ". In the
patterns here, * stands for any text.
"""

import re
from fnmatch import fnmatchcase

import sidecar
from sidecar.fleet import rules

SIDECAR_CPU = "* > grpc-health-sidecar > resources > requests > cpu"

# The default CPU request was 10m. The stored inputs that are not named here have a request or a
# limit of their own, or none at all, and keep it.
DEFAULT_CPU_REQUESTS = {
    "values > defaults.yaml": rules.CPU_REQUEST,
    "values > methods.yaml": rules.CPU_REQUEST,
    "values > spiffe.yaml": rules.CPU_REQUEST_WITHOUT_LIVENESS,
    "injected > upgraded > plain": rules.CPU_REQUEST,
    "injected > upgraded > mtls": rules.CPU_REQUEST_WITHOUT_LIVENESS,
    "injected > upgraded > balanced": rules.CPU_REQUEST_WITHOUT_LIVENESS,
    "injected > upgraded > kept-liveness": rules.CPU_REQUEST_WITHOUT_LIVENESS,
    "policy > defaults.yaml > plain": rules.CPU_REQUEST,
    "policy > keep-liveness.yaml > plain": rules.CPU_REQUEST_WITHOUT_LIVENESS,
}

# The image's default tag is the version. These stored values name a tag of their own.
OWN_TAGS = (
    "values > everything.yaml",
    "values > own-request.yaml",
    "policy > everything.yaml",
    "policy > keep-liveness.yaml",
)


def is_intended(place, recorded, now):
    """Whether the value at `place` was meant to change from `recorded` to `now`."""
    for stored, request in DEFAULT_CPU_REQUESTS.items():
        if fnmatchcase(place, f"{stored} > {SIDECAR_CPU}"):
            return (recorded, now) == ("10m", request)
    if fnmatchcase(place, "* > *ontainers > * > image") and not place.startswith(OWN_TAGS):
        return now == recorded.replace(":0.2.0", f":{sidecar.__version__}")
    if fnmatchcase(place, "values > * > PrometheusRule > * > expr"):
        # An alert may be worked out in another way, but from the same release's series.
        return re.search('job="[^"]+"', recorded)[0] in now
    return False
