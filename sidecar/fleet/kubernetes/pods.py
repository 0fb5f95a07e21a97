"""A pod's probes, which of them speak gRPC, and which of its containers is the sidecar."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sidecar.core.vocabulary import Probe
from sidecar.fleet.kubernetes.fields import (
    CONTAINER_LISTS,
    HANDLERS,
    Field,
    all_containers,
    strings,
)
from sidecar.fleet.rules import TOOL_MENTION
from sidecar.parsing.flags import PROGRAM

ORDER = (Probe.STARTUP, Probe.READINESS, Probe.LIVENESS)
MENTION = re.compile(TOOL_MENTION)
OTHER_CLIENT = re.compile(r"grpc[-_. ]?health(?!-sidecar)|health(-?check)? +-*grpc", re.IGNORECASE)
"""As in `grpcurl ... grpc.health.v1.Health/Check`, or an app's own `grpc-health-check`."""
DRAIN = [PROGRAM, "drain"]
"""The command of the sidecar's preStop hook."""

_CONTAINER_NAME = re.compile("[a-z0-9-]{1,63}")


class Site(NamedTuple):
    """One probe of one container."""

    container: Field
    probe: Probe

    @property
    def field(self) -> Field:
        return self.container[f"{self.probe}Probe"]

    @property
    def name(self) -> str:
        """The container's name. It names a check, and so is part of a URL."""
        return container_name(self.container)

    @property
    def handler(self) -> dict[str, Any]:
        """The probe less its timings."""
        probe = self.field.mapping()
        return {key: probe[key] for key in HANDLERS if probe.get(key) is not None}

    @property
    def is_of_init_container(self) -> bool:
        return self.container.path[-2] == "initContainers"

    @property
    def label(self) -> str:
        return f"{self.probe}Probe of {self.name}"

    @property
    def patience(self) -> int:
        """The seconds after which the kubelet gives up."""
        return max(self.field["timeoutSeconds"].number(), 1)

    @property
    def speaks_grpc(self) -> bool:
        """Whether it is a `grpc:` probe, or looks as if it runs grpc_health_probe."""
        return bool(self.field["grpc"]) or mentions_tool(self.field["exec"]["command"])


def container_name(container: Field) -> str:
    name = container["name"]
    if not _CONTAINER_NAME.fullmatch(name.text()):
        raise name.error('a container needs a name of lower-case letters, digits and "-"')
    return name.text()


def declared_tcp_ports(container: Field) -> list[int]:
    return [
        port["containerPort"].number()
        for port in container["ports"].items()
        if port["protocol"].text() in ("", "TCP")
    ]


def mentions_tool(command: Field) -> bool:
    return any(MENTION.search(str(word.value)) for word in command.items())


def runs_other_client(command: Field) -> bool:
    """Whether it seems to ask for gRPC health, with something other than grpc_health_probe."""
    line = " ".join(strings(command.value))
    return not mentions_tool(command) and OTHER_CLIENT.search(line) is not None


def sites_of(container: Field) -> list[Site]:
    sites = (Site(container, probe) for probe in ORDER)
    return [site for site in sites if site.field]


def all_sites(spec: Field) -> Iterator[Site]:
    return (site for container in all_containers(spec) for site in sites_of(container))


def grpc_sites(spec: Field) -> Iterator[Site]:
    return (site for site in all_sites(spec) if site.speaks_grpc)


def sites_asking(sidecar: Field, spec: Field) -> list[Site]:
    """The probes of other containers that ask one of the sidecar's ports."""
    ports = [port["containerPort"].value for port in sidecar["ports"].items()]
    return [
        site
        for site in all_sites(spec)
        if site.container.path != sidecar.path
        and any(site.field[handler]["port"].value in ports for handler in site.handler)
    ]


def answers_liveness(sidecar: Field, spec: Field) -> bool:
    return any(site.probe is Probe.LIVENESS for site in sites_asking(sidecar, spec))


def find_sidecar(spec: Field) -> Field | None:
    """The library chart lets it have another name, but not another hook."""
    for each in all_containers(spec):
        is_named = each["name"].value == PROGRAM
        if is_named or each["lifecycle"]["preStop"]["exec"]["command"].value == DRAIN:
            return each
    return None


def without_sidecar(spec: Field) -> Field:
    """The spec less that container. Its probes stay as they are."""
    if (sidecar := find_sidecar(spec)) is None:
        return spec
    lists = {
        key: [each.value for each in spec[key].items() if each.path != sidecar.path]
        for key in CONTAINER_LISTS
    }
    return Field(spec.mapping() | lists, spec.path)


def app_name(spec: Field) -> str:
    """That of the first container whose health is asked in gRPC, or else of the first of all."""
    if len(containers := spec["containers"].items()) == 1:
        return containers[0]["name"].text()
    sidecar = find_sidecar(spec)
    sites = sites_asking(sidecar, spec) if sidecar else grpc_sites(spec)
    probed = [site.container for site in sites if not site.is_of_init_container]
    return next((each["name"].text() for each in (*probed, *containers)), "")
