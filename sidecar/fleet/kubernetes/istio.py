"""A pod's probes as they were before Istio rewrote them.

Istio's injector points every probe but an exec one at its agent, under a path such as
/app-health/NAME/livez. It keeps the original handlers in a variable of its proxy's container, as
JSON with those paths for keys. The timings stay on the probe. See
https://github.com/istio/istio/blob/master/pkg/kube/inject/app_probe.go
"""

import json

from sidecar.fleet.kubernetes.fields import HANDLERS, Field, all_containers, replaced, with_handler
from sidecar.fleet.kubernetes.pods import all_sites

_PROXY = "istio-proxy"
_VARIABLE = "ISTIO_KUBE_APP_PROBERS"


def with_original_probes(pod: Field) -> Field:
    """For a pod, or a template of one."""
    if not (originals := _originals(pod["spec"])):
        return pod
    value = pod.value
    for site in all_sites(pod["spec"]):
        original = originals[site.field["httpGet"]["path"].text()]
        if handler := {key: original[key].value for key in HANDLERS if original[key]}:
            place = site.field.path[len(pod.path) :]
            value = replaced(value, place, with_handler(site.field.mapping(), handler))
    return Field(value, pod.path)


def _originals(spec: Field) -> Field | None:
    proxies = (each for each in all_containers(spec) if each["name"].value == _PROXY)
    for variable in (each for proxy in proxies for each in proxy["env"].items()):
        if variable["name"].value == _VARIABLE and (text := variable["value"].text()):
            try:
                return Field(json.loads(text), variable["value"].path)
            except json.JSONDecodeError:
                raise variable["value"].error(f"{_VARIABLE} is not valid JSON") from None
    return None
