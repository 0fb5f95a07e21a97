"""The sidecar's container and volumes. A test holds them equal to the library chart's."""

from collections.abc import Iterable, Sequence
from typing import Any

from sidecar.core.specs import Config
from sidecar.core.vocabulary import Probe
from sidecar.fleet.chart_defaults import SECURITY_CONTEXT, SIDECAR_PROBES, START_COMMAND
from sidecar.fleet.inject import pod_address
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod import ports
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
    NO_TOKEN_VOLUME,
    POD_IP_VARIABLE,
    PORT_NAME,
    PRESENT_LABEL,
    TOKEN_DIRECTORY,
    TOKEN_MENTION,
)
from sidecar.fleet.sizes import for_pod
from sidecar.parsing.flags import PROGRAM
from sidecar.settings.model import ENV_PREFIX

NAME = PROGRAM
LABEL = {PRESENT_LABEL: "true"}

_ANNOTATION = {"fieldPath": f"metadata.annotations['{CONFIG_ANNOTATION}']"}
CONFIG = Mounted(
    "config", {"downwardAPI": {"items": [{"path": "config.yaml", "fieldRef": _ANNOTATION}]}}
)
NO_TOKEN = Mounted(NO_TOKEN_VOLUME, {"downwardAPI": {}})
NO_TOKEN_MOUNT = NO_TOKEN.mount | {"mountPath": TOKEN_DIRECTORY}
"""Kubernetes adds the service account's token only to a container that has no mount here."""


def names_token(texts: Iterable[str]) -> bool:
    return any(TOKEN_MENTION in text for text in texts)


def storage(
    plan: Plan, access: Access, secrets: Sequence[Mounted]
) -> tuple[list[Mounted], list[dict[str, Any]]]:
    """The volumes that the pod gains, and the sidecar's mounts."""
    volumes = [*secrets, CONFIG] if plan.file else list(secrets)
    mounts = [each.mount for each in volumes]
    if not names_token([plan.file, *plan.settings.values()]):
        volumes.append(NO_TOKEN)
        mounts.append(NO_TOKEN_MOUNT)
    lent_volumes, lent_mounts = access.lent()
    return volumes + lent_volumes, mounts + lent_mounts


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
    mounts: Sequence[dict[str, Any]],
) -> dict[str, Any]:
    """`questions` are those of the probes that will ask it. Raises SettingError."""
    for_liveness = any(each.site.probe is Probe.LIVENESS for each in questions)
    ping = {"httpGet": http_get(plan.config, "/ping")}
    container = {
        "name": NAME,
        "image": options["image"],
        "imagePullPolicy": options.get("image-pull-policy", "IfNotPresent"),
        "restartPolicy": "Always" if options.get("native", True) else None,
        "env": [pod_address.ENTRY, *access.variables.values(), *_env(plan, questions)],
        "ports": _ports(plan.config, access.spec),
        "livenessProbe": ping | SIDECAR_PROBES["liveness"],
        "lifecycle": {
            "postStart": {"exec": {"command": START_COMMAND}},
            "preStop": {"exec": {"command": DRAIN}},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": for_pod(access.spec, options, for_liveness=for_liveness),
        "securityContext": run_as(SECURITY_CONTEXT | access.user, options, access.spec),
        "volumeMounts": list(mounts),
    }
    return {key: value for key, value in container.items() if value}


def _env(plan: Plan, questions: Sequence[ProbeQuestion]) -> list[dict[str, str]]:
    settings = dict(plan.settings)
    if plan.file:
        settings["config"] = f"{DIRECTORY}/{CONFIG.folder}/config.yaml"
    in_headers = [name for each in questions for name in each.variables]
    return [
        variable(name, text, in_headers if name == "rpc-header" else ())
        for name, text in sorted(settings.items())
    ]


def variable(setting: str, text: str, live: Sequence[str] = ()) -> dict[str, str]:
    """The kubelet expands $(POD_IP) in it, and the `live` variables, but nothing else."""
    value = escape_references(text, {POD_IP_VARIABLE, *live})
    return {"name": variable_name(setting), "value": value}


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
