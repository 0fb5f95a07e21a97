"""The new handlers of the app's probes."""

from collections.abc import Sequence
from typing import Any

from sidecar.core.specs import CheckSpec, Config
from sidecar.core.vocabulary import Probe
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod.container import http_get
from sidecar.fleet.inject.pod.risks import common_risks, probe_risks
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.inject.probes.liveness import credentials
from sidecar.fleet.inject.probes.plan import Plan
from sidecar.fleet.inject.probes.translate import ProbeQuestion, read_call
from sidecar.fleet.kubernetes.fields import (
    Field,
    Note,
    UncertainError,
    replaced,
    with_handler,
)
from sidecar.fleet.kubernetes.pods import Site, grpc_sites
from sidecar.fleet.rules import POD_IP_REFERENCE
from sidecar.parsing.address import Address, TcpAddress, parse_target


def point_at_sidecar(
    spec: Field,
    questions: Sequence[ProbeQuestion],
    plan: Plan,
    options: InjectOptions,
    notes: list[Note],
) -> Field:
    warnings: dict[str, Note] = {}  # by text, since a container's probes tend to share them
    # With no questions, the plan is for a balancer, and no probe changes.
    for question, asked in zip(questions, plan.asked, strict=False):
        site = question.site
        path = plan.path(site.probe, asked)
        spec = _with_handler(spec, site, {"httpGet": http_get(plan.config, path)})
        text = f"{site.label} now asks {path} ({_described(asked[0], question)})"
        notes.append(Note(site.field.path, text))
        for risk in probe_risks(question, asked, options):
            text = f"container {site.name}: {risk}"
            warnings.setdefault(text, site.field.warning(text))
        for risk in common_risks(question, asked, options):
            warnings[risk] = Note(site.field.path, risk, warning=True, common=True)
    notes += warnings.values()
    return spec


def _described(check: CheckSpec, question: ProbeQuestion) -> str:
    """The check was read with localhost in the place of the pod's address."""
    if POD_IP_REFERENCE in question.connection.get("target", ""):
        return str(check.kind).replace("localhost:", f"{POD_IP_REFERENCE}:", 1)
    return str(check.kind)


def mend_kept_liveness(spec: Field, config: Config, notes: list[Note]) -> Field:
    """A plaintext probe of a TLS port would restart the app for ever, so it only connects."""
    peers = [check.kind.peer for check in config.checks]
    tls_ports = {_local_port(peer.address) for peer in peers if peer and peer.tls}
    if not tls_ports:
        return spec
    for site in list(grpc_sites(spec)):
        if site.probe is Probe.LIVENESS and (port := _plaintext_port(site)) and port in tls_ports:
            spec = _with_handler(spec, site, {"tcpSocket": {"port": port}})
            text = f"is now a tcpSocket probe, since plaintext could only fail on TLS port {port}"
            notes.append(site.field.warning(f"{site.label} {text}"))
    return spec


def _plaintext_port(site: Site) -> int | None:
    try:
        connection = read_call(site).connection
        target = parse_target(with_stand_in(connection.get("target", "")))
    except (UncertainError, ValueError):
        return None
    return None if "TLS" in credentials(connection) else _local_port(target.address)


def _local_port(address: Address) -> int | None:
    return address.port if isinstance(address, TcpAddress) and address.is_local else None


def _with_handler(spec: Field, site: Site, handler: dict[str, Any]) -> Field:
    probe = with_handler(site.field.mapping(), handler)
    return Field(replaced(spec.value, site.field.path[len(spec.path) :], probe), spec.path)
