"""The annotation `probes`: which container is the app, and which of its probes are meant.

It is also the way to convert a probe that runs some other gRPC health client.
"""

import re
from collections.abc import Iterator

from sidecar.core.vocabulary import Probe
from sidecar.errors import SettingError
from sidecar.fleet import chart_defaults
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.kubernetes.fields import Field, Note, replaced, strings
from sidecar.fleet.kubernetes.pods import (
    Site,
    declared_tcp_ports,
    runs_other_client,
    sites_of,
)
from sidecar.fleet.rules import PREFIX, listed_probes
from sidecar.parsing.address import TcpAddress
from sidecar.settings import values

_PORT_ARGUMENT = re.compile(r"(?::|(?:-p|-port)[= ]?)([1-9][0-9]{1,4})\b")


def list_probes(spec: Field, options: InjectOptions) -> tuple[Field, list[Site]]:
    """The spec, and in it the probes that the annotation names. Raises SettingError.

    One that was absent is there now, with the library chart's timings and no handler yet.
    """
    probes = [Probe(name) for name in listed_probes(options.get("probes", ""))]
    if options.get("keep-liveness") is True and Probe.LIVENESS in probes:
        probes.remove(Probe.LIVENESS)
    if not probes or "target" not in options:
        return spec, []
    app = _app(spec, options["target"])
    added = {
        f"{probe}Probe": dict(chart_defaults.PROBES[probe])
        for probe in probes
        if not Site(app, probe).field
    }
    app = Field(app.mapping() | added, app.path)
    spec = Field(replaced(spec.value, app.path[len(spec.path) :], app.value), spec.path)
    return spec, [Site(app, probe) for probe in probes]


def _app(spec: Field, target: str) -> Field:
    containers = spec["containers"].items()
    if len(containers) == 1:
        return containers[0]
    address = values.target(with_stand_in(target)).address
    if not isinstance(address, TcpAddress):
        raise SettingError("probes: with several containers, only a TCP target tells the app")
    declaring = [each for each in containers if address.port in declared_tcp_ports(each)]
    if len(declaring) != 1:
        raise SettingError(
            f"probes: it is not clear which container is the app; declare containerPort"
            f" {address.port} on that one alone"
        )
    return declaring[0]


def other_clients(spec: Field, listed: list[Site], options: InjectOptions) -> Iterator[Note]:
    """A warning for each probe that asks for gRPC health with a program that is not understood."""
    settled = {site.field.path for site in listed}
    for container in spec["containers"].items():
        found = [
            site
            for site in sites_of(container)
            if runs_other_client(site.field["exec"]["command"])
            and site.field.path not in settled
            and (site.probe is not Probe.LIVENESS or options.get("keep-liveness") is False)
        ]
        names = ",".join(site.probe for site in found)
        for site in found:
            yield site.field.warning(
                f"{site.label} stays as it is: it runs a gRPC health client that inject cannot"
                f" read; to convert it, annotate the pod with {PREFIX}target:"
                f" localhost:{_guess_port(site)} and {PREFIX}probes: {names}, and with its service"
                " and TLS settings if it has any"
            )


def _guess_port(site: Site) -> str:
    if named := _PORT_ARGUMENT.search(" ".join(strings(site.field["exec"]["command"].value))):
        return named[1]
    declared = declared_tcp_ports(site.container)
    return str(declared[0]) if len(declared) == 1 else "PORT"
