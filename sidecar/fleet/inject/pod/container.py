"""The sidecar's container and volumes. A test holds them equal to the library chart's."""

from collections.abc import Sequence
from typing import Any

from sidecar.core.specs import Config
from sidecar.core.vocabulary import Probe
from sidecar.fleet.chart_defaults import SECURITY_CONTEXT, SIDECAR_PROBES, START_COMMAND
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod import ports, resources
from sidecar.fleet.inject.probes.mounts import Access
from sidecar.fleet.inject.probes.plan import Plan
from sidecar.fleet.inject.probes.secrets import DIRECTORY, Mounted
from sidecar.fleet.inject.probes.translate import ProbeQuestion
from sidecar.fleet.inject.probes.variables import escape_references
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import DRAIN
from sidecar.fleet.rules import (
    CONFIG_ANNOTATION,
    GRPC_PORT_NAME,
    PORT_NAME,
    PRESENT_LABEL,
)
from sidecar.parsing.flags import PROGRAM
from sidecar.settings.model import ENV_PREFIX

NAME = PROGRAM
LABEL = {PRESENT_LABEL: "true"}

_ANNOTATION = {"fieldPath": f"metadata.annotations['{CONFIG_ANNOTATION}']"}
CONFIG = Mounted(
    "config", {"downwardAPI": {"items": [{"path": "config.yaml", "fieldRef": _ANNOTATION}]}}
)


def variable_name(setting: str) -> str:
    return ENV_PREFIX + setting.upper().replace("-", "_")


def http_get(config: Config, path: str) -> dict[str, Any]:
    """By number: a port's name does not resolve in another container's probe."""
    handler: dict[str, Any] = {"path": path, "port": config.listen.port}
    if config.listen.host and config.listen.is_local:
        handler["host"] = config.listen.host.replace("localhost", "127.0.0.1")
    if config.listen_tls:
        handler["scheme"] = "HTTPS"
    return handler


def sidecar(
    plan: Plan,
    options: InjectOptions,
    access: Access,
    questions: Sequence[ProbeQuestion],
    own: Sequence[Mounted],
) -> dict[str, Any]:
    """`questions` are those of the probes that will ask it. Raises SettingError."""
    for_liveness = any(each.site.probe is Probe.LIVENESS for each in questions)
    ping = {"httpGet": http_get(plan.config, "/ping")}
    container = {
        "name": NAME,
        "image": options["image"],
        "imagePullPolicy": options.get("image-pull-policy", "IfNotPresent"),
        "restartPolicy": "Always" if options.get("native", True) else None,
        "env": [*access.variables.values(), *_env(plan, questions)],
        "ports": _ports(plan.config, access.spec),
        "livenessProbe": ping | SIDECAR_PROBES["liveness"],
        "lifecycle": {
            "postStart": {"exec": {"command": START_COMMAND}},
            "preStop": {"exec": {"command": DRAIN}},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": resources.for_pod(access.spec, options, for_liveness=for_liveness),
        "securityContext": run_as(SECURITY_CONTEXT | access.user, options, access.spec),
        "volumeMounts": [*(each.mount for each in own), *access.mounts.values()],
    }
    return {key: value for key, value in container.items() if value}


def _env(plan: Plan, questions: Sequence[ProbeQuestion]) -> list[dict[str, str]]:
    settings = dict(plan.settings)
    if plan.file:
        settings["config"] = f"{DIRECTORY}/{CONFIG.folder}/config.yaml"
    in_headers = [name for each in questions for name in each.variables]
    return [
        {
            "name": variable_name(name),
            "value": escape_references(text, in_headers if name == "rpc-header" else ()),
        }
        for name, text in sorted(settings.items())
    ]


def _ports(config: Config, spec: Field) -> list[dict[str, Any]]:
    taken = ports.port_names(spec)
    declared: list[dict[str, Any]] = []
    for name, address in ((PORT_NAME, config.listen), (GRPC_PORT_NAME, config.grpc_listen)):
        if address is None:
            continue
        if name in taken:  # a second port of that name could draw a Service's traffic
            declared.append({"containerPort": address.port})
        else:
            declared.append({"name": name, "containerPort": address.port})
    return declared


def run_as(context: dict[str, Any], options: InjectOptions, spec: Field) -> dict[str, Any]:
    """A security context with the user and group that the options give."""
    context = dict(context)
    for option, key in (("run-as-user", "runAsUser"), ("run-as-group", "runAsGroup")):
        context[key] = options.get(option, context.get(key))
    user = Field(context["runAsUser"]) or spec["securityContext"]["runAsUser"]
    if "runAsNonRoot" in context:
        context["runAsNonRoot"] = user.value != 0
    return {key: value for key, value in context.items() if value is not None}
