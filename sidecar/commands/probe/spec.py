"""From the old tool's flags to the spec of a grpc check."""

from sidecar.core.specs import ClientTls, GrpcSpec, Peer, Spiffe
from sidecar.errors import SettingError
from sidecar.parsing.address import (
    default_authority,
    default_server_name,
    parse_server_name,
    parse_target,
)
from sidecar.parsing.headers import Header, parse_header
from sidecar.parsing.probe_arguments import Arguments
from sidecar.parsing.text import quote

# The old tool takes these without complaint, and they have no effect.
_DROPPED = ("host", "user-agent", "te", "content-type", "grpc-timeout")


def to_peer(arguments: Arguments) -> Peer:
    """Raises SettingError for a bad -tls-server-name, and ValueError for a bad -addr."""
    address, grpcs = parse_target(arguments.addr.removeprefix("passthrough:///"))
    if arguments.spiffe:
        return Peer(address, ClientTls(spiffe=Spiffe()), default_server_name(address))
    if not (arguments.tls or grpcs):
        return Peer(address)
    tls = ClientTls(
        arguments.tls_ca_cert or None,
        arguments.tls_client_cert or None,
        arguments.tls_client_key or None,
        verify=not arguments.tls_no_verify,
    )
    if not (name := arguments.server_name):
        return Peer(address, tls, default_server_name(address))
    try:
        return Peer(address, tls, parse_server_name(name.strip("[]")))
    except ValueError as error:
        raise SettingError(f"tls-server-name: {quote(name)} is not valid: {error}") from None


def to_spec(arguments: Arguments, peer: Peer) -> GrpcSpec:
    """Raises ValueError for what gRPC cannot send."""
    if not (arguments.user_agent.isascii() and arguments.user_agent.isprintable()):
        raise ValueError("-user-agent must be printable ASCII")
    if not arguments.service.isprintable():
        raise ValueError("-service must be printable UTF-8")
    return GrpcSpec(
        peer,
        arguments.service,
        authority=arguments.tls_server_name or default_authority(peer.address),
        user_agent=arguments.user_agent,
        headers=tuple(
            _checked(each) for each in arguments.rpc_headers if each.name not in _DROPPED
        ),
    )


def _checked(header: Header) -> Header:
    return parse_header(f"{header.name}: {header.value}")
