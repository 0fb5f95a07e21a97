"""What each of a pod's gRPC probes asks, in the sidecar's terms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sidecar.core.specs import FileUse, Use
from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.inject.probes import dry_run
from sidecar.fleet.inject.probes.exec_probe import HandlerCall, read_command
from sidecar.fleet.inject.probes.lent_volumes import WithheldError
from sidecar.fleet.inject.probes.mounts import Access
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, UncertainError
from sidecar.fleet.kubernetes.pods import Site
from sidecar.fleet.rules import POD_IP_REFERENCE, PREFIX
from sidecar.parsing.address import Address, UnixAddress
from sidecar.parsing.duration import format_duration
from sidecar.settings import values
from sidecar.settings.declare import spell
from sidecar.settings.model import Request, Security

CONNECTION = ("target", *map(spell, [*Security.model_fields, *Request.model_fields]))
"""The settings that say how to reach one app."""

_FILES = {
    "tls-ca-cert": Use.PUBLIC,
    "tls-client-cert": Use.PUBLIC,
    "tls-client-key": Use.SECRET,
}
TLS_SWITCHES = ("tls", "tls-no-verify", "spiffe")
_MODES = {"": {}, "Plaintext": {}, "TLS": {"tls-no-verify": "true"}}  # as the kubelet


class ProbeQuestion(NamedTuple):
    """What one probe will have the sidecar ask."""

    site: Site
    connection: Mapping[str, str]
    services: tuple[str, ...]
    timeout: str
    variables: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    spoke_grpc: bool = True
    """False if the question comes from annotations alone, and not from the probe's handler."""


def shares_connection(questions: Sequence[ProbeQuestion]) -> bool:
    """Whether all reach one app in one way, be it on the pod's address or on localhost."""
    ways = [
        {**each.connection, "target": with_stand_in(each.connection.get("target", ""))}
        for each in questions
    ]
    return all(way == ways[0] for way in ways)


def read_call(site: Site) -> HandlerCall:
    """For a probe that speaks gRPC. Raises UncertainError."""
    if len(site.handler) > 1:
        raise site.field.error("a probe has one handler, but this has several; keep one")
    if site.field["grpc"]:
        return _read_grpc(site.field["grpc"])
    return read_command(site.field["exec"]["command"], site.container)


def translate(site: Site, options: InjectOptions, access: Access) -> ProbeQuestion:
    """Raises UncertainError. What an annotation says beats what the probe says."""
    call = read_call(site)
    if not call.service.isprintable() or values.text(call.service) != call.service:
        raise UncertainError("the service's name has spaces or quotes around it, or a line break")
    if "rpc-header" in options:
        call = call._replace(variables=(), warnings=())
    # The probe's own address does not have to be valid if an annotation replaces it.
    _validate(call.connection | {"target": ":1"} if "target" in options else call.connection)
    if _trusts_the_apps_roots(call.connection, options):
        raise WithheldError(
            "it trusts the roots in the app's image, which the sidecar does not have; put them in"
            f" a Secret as ca.crt, and name that in the annotation {PREFIX}ca-secret"
        )
    references = "".join(f"$({name})" for name in call.variables)
    access.carry(Variables(site.container).needed_by(references))
    own = {name: text for name, text in call.connection.items() if name not in options}
    call = call._replace(connection=_borrow_files(own, site, access))
    access.check_folders()
    if (longest := max(call.timeouts, default=0)) > site.patience and "timeout" not in options:
        warning = (
            f"a timeout flag allows {format_duration(longest)}, but timeoutSeconds is"
            f" {site.patience}, which some kubelets ignore for exec probes and none for httpGet;"
            " raise timeoutSeconds if the app needs the time"
        )
        call = call._replace(warnings=(*call.warnings, warning))
    return ask(site, options, call, spoke_grpc=True)


def _trusts_the_apps_roots(connection: Mapping[str, str], options: InjectOptions) -> bool:
    settings = {**connection, **options}
    switches = {name: values.boolean(settings.get(name, False)) for name in TLS_SWITCHES}
    needs_no_roots = switches["tls-no-verify"] or switches["spiffe"] or not switches["tls"]
    return "tls" in connection and not needs_no_roots and "tls-ca-cert" not in settings


def _borrow_files(connection: dict[str, str], site: Site, access: Access) -> dict[str, str]:
    """The connection, with its certificates and sockets where the sidecar finds them."""
    moved = dict(connection)
    for name, use in _FILES.items():
        if name in moved:
            moved[name] = access.borrow(FileUse(moved[name], use), site.container)
    if "target" in moved and not site.field["grpc"]:
        moved["target"] = _reach(values.target(moved["target"]).address, Use.SOCKET, site, access)
    if "spiffe-socket" in moved:
        agent = _reach(values.agent(moved["spiffe-socket"]), Use.OPEN_SOCKET, site, access)
        moved["spiffe-socket"] = agent if agent.startswith("unix:") else f"tcp://{agent}"
    return moved


def _reach(address: Address, use: Use, site: Site, access: Access) -> str:
    if isinstance(address, UnixAddress) and not address.abstract:
        address = UnixAddress(access.borrow(FileUse(address.path, use), site.container))
        _validate({"target": str(address)})  # it may have moved to a path that is too long
    return str(address)


def ask(
    site: Site, options: InjectOptions, call: HandlerCall, *, spoke_grpc: bool
) -> ProbeQuestion:
    named = options.get(f"{site.probe}-service", options.get("service"))
    # As in the chart: what is left of the kubelet's patience is for the reply.
    milliseconds = site.patience * 800
    if allowed := sum(call.timeouts):
        milliseconds = min(milliseconds, max(round(allowed * 1000), 1))
    return ProbeQuestion(
        site,
        call.connection | {name: options[name] for name in CONNECTION if name in options},
        (call.service,) if named is None else values.services(named),
        options.get("timeout", f"{milliseconds}ms"),
        call.variables,
        call.warnings,
        spoke_grpc,
    )


def _read_grpc(handler: Field) -> HandlerCall:
    if not 0 < (port := handler["port"].number()) < 65536:
        raise handler["port"].error("a grpc probe's port must be a number from 1 to 65535")
    if any(handler[key] for key in handler.mapping() if key not in ("port", "service", "mode")):
        raise UncertainError("it has a field other than port, service and mode")
    if (mode := _MODES.get(handler["mode"].text())) is None:
        raise UncertainError("its mode is neither Plaintext nor TLS")
    # The kubelet asks the pod's address too, so an app that only loopback reaches is not ready.
    return HandlerCall({"target": f"{POD_IP_REFERENCE}:{port}", **mode}, handler["service"].text())


def _validate(connection: Mapping[str, str]) -> None:
    try:
        dry_run.load({**connection, "listen": ":0"})
    except SettingError as error:
        raise UncertainError(str(error)) from None
