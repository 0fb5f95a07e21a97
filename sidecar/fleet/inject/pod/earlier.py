"""A sidecar that a release up to 0.3.0 wrote, brought to today's form with its settings intact.

Those releases gave it an HTTP startup probe where it now has a postStart hook, a quick liveness
probe where it now has a watchdog, the service account's token, and other default requests. A value
is moved only if it is that release's default, so that what a user chose is kept.
"""

from typing import Any

from sidecar.fleet.chart_defaults import RESOURCES, SIDECAR_PROBES, START_COMMAND
from sidecar.fleet.inject import pod_address
from sidecar.fleet.inject.pod import container, resources
from sidecar.fleet.inject.pod.record import InjectionRecord
from sidecar.fleet.inject.probes.plan import POD_SETTINGS
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, replaced, strings
from sidecar.fleet.kubernetes.pods import answers_liveness
from sidecar.fleet.kubernetes.quantities import qos_class, size
from sidecar.fleet.rules import POD_IP_VARIABLE, TOKEN_DIRECTORY, amount

_LIVENESS_TIMINGS = (
    {"periodSeconds": 5, "timeoutSeconds": 3, "failureThreshold": 3},  # 0.1.0
    {"periodSeconds": 2, "timeoutSeconds": 2, "failureThreshold": 3},
)
_MEMORY_REQUEST = "56Mi"


def is_earlier(sidecar: Field) -> bool:
    return bool(sidecar["startupProbe"]) and not sidecar["lifecycle"]["postStart"]


def modernised(pod: Field, sidecar: Field, written: InjectionRecord | None) -> Field:
    """The pod, with its sidecar in today's form. `written` is its record, if it has one."""
    spec = pod["spec"]
    new = {key: value for key, value in sidecar.mapping().items() if key != "startupProbe"}
    new["env"] = _env(sidecar)
    new["lifecycle"] = {"postStart": _start_hook(sidecar)} | sidecar["lifecycle"].mapping()
    probe = sidecar["livenessProbe"].mapping()
    if any(timings.items() <= probe.items() for timings in _LIVENESS_TIMINGS):
        new["livenessProbe"] = probe | SIDECAR_PROBES["liveness"]
    if requests := _requests(sidecar, spec, written):
        new["resources"] = sidecar["resources"].mapping() | {"requests": requests}
    if not _may_need_token(pod, sidecar):
        name = {"name": f"{sidecar['name'].text()}-{container.NO_TOKEN.folder}"}
        mounts = [each.value for each in sidecar["volumeMounts"].items()]
        new["volumeMounts"] = [*mounts, container.NO_TOKEN_MOUNT | name]
        volumes = [
            *(each.value for each in spec["volumes"].items()),
            container.NO_TOKEN.volume | name,
        ]
        pod = Field(pod.mapping() | {"spec": spec.mapping() | {"volumes": volumes}}, pod.path)
    return Field(replaced(pod.value, sidecar.path[len(pod.path) :], new), pod.path)


def _env(sidecar: Field) -> list[Any]:
    variables = Variables(sidecar)
    first = [] if POD_IP_VARIABLE in variables else [pod_address.ENTRY]
    last = [
        {"name": container.variable_name(setting), "value": text}
        for setting, text in POD_SETTINGS.items()
        if container.variable_name(setting) not in variables
    ]
    return [*first, *(each.value for each in sidecar["env"].items()), *last]


def _start_hook(sidecar: Field) -> dict[str, Any]:
    """The probe was a tcpSocket where the listener demands a client certificate."""
    asks = "listening" if sidecar["startupProbe"]["tcpSocket"] else "ping"
    return {"exec": {"command": [asks if word == "ping" else word for word in START_COMMAND]}}


def _requests(sidecar: Field, spec: Field, written: InjectionRecord | None) -> dict[str, Any]:
    requests = sidecar["resources"]["requests"]
    moved = dict(requests.mapping())
    if qos_class(spec) == "Guaranteed":
        return moved
    chosen = written.flags if written else {}
    was_default = size(requests["cpu"]) in map(amount, _cpu_defaults(sidecar, spec, written))
    if was_default and "cpu-request" not in chosen:
        moved["cpu"] = resources.default_cpu_request_of(sidecar, spec)
    if size(requests["memory"]) == amount(_MEMORY_REQUEST) and "memory-request" not in chosen:
        moved["memory"] = RESOURCES["requests"]["memory"]
    return moved


def _cpu_defaults(sidecar: Field, spec: Field, written: InjectionRecord | None) -> list[str]:
    """A record has a checksum if 0.3.0 wrote it. With no record, it may have been any release."""
    first, third = "10m", "100m" if answers_liveness(sidecar, spec) else "25m"
    if written is None:
        return [first, third]
    return [third if written.sum else first]


def _may_need_token(pod: Field, sidecar: Field) -> bool:
    """Also if its checks are in a file that cannot be read here, or the place is taken."""
    file = pod["metadata"]["annotations"][f"{sidecar['name'].text()}/config"].text()
    has_own_file = container.variable_name("config") in Variables(sidecar) and not file
    places = [each["mountPath"].text() for each in sidecar["volumeMounts"].items()]
    is_taken = any(f"{TOKEN_DIRECTORY}/".startswith(f"{place.rstrip('/')}/") for place in places)
    return has_own_file or is_taken or container.names_token([file, *strings(sidecar["env"].value)])
