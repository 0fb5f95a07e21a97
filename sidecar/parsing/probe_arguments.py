"""The flags of grpc_health_probe: a command line in, a frozen value out. No I/O."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sidecar.parsing.duration import format_duration
from sidecar.parsing.goflags import boolean, duration, parse_flags
from sidecar.parsing.headers import Header

TOOL = "grpc_health_probe"


class Arguments(NamedTuple):
    """A field is the flag of the same name, with the old tool's default. Times are seconds."""

    addr: str = ""
    """As written. The old tool judges it only by dialling, so a bad one is no error here."""
    service: str = ""
    user_agent: str = TOOL
    connect_timeout: float = 1.0
    rpc_timeout: float = 1.0
    rpc_headers: tuple[Header, ...] = ()
    """Names in lower case, and otherwise unchecked: the old tool fails the RPC for a bad one."""
    tls: bool = False
    tls_no_verify: bool = False
    tls_ca_cert: str = ""
    tls_client_cert: str = ""
    tls_client_key: str = ""
    tls_server_name: str = ""
    alts: bool = False
    spiffe: bool = False
    gzip: bool = False
    verbose: bool = False
    version: bool = False
    """If set, no call is wanted, and the other fields were not validated."""
    ignored: tuple[str, ...] = ()
    """Everything from the first argument that is not a flag, such as the `true` of `-tls true`."""

    @property
    def server_name(self) -> str:
        """The name to verify, unless it is that of the address which is dialled.

        An address of every interface is dialled on loopback, but verified as it was written.
        """
        host = self.addr.rpartition("/")[2].rpartition(":")[0]
        verifies = self.tls and not self.tls_no_verify
        return self.tls_server_name or (host if verifies and host in ("0.0.0.0", "[::]") else "")

    @property
    def settings(self) -> dict[str, str]:
        """The sidecar's settings that connect in the same way, less the headers."""
        settings = {
            "target": self.addr,
            "tls": "true" if self.tls else "",
            "tls-no-verify": "true" if self.tls_no_verify else "",
            "tls-ca-cert": self.tls_ca_cert,
            "tls-client-cert": self.tls_client_cert,
            "tls-client-key": self.tls_client_key,
            "tls-server-name": self.server_name,
            "spiffe": "true" if self.spiffe else "",
            "user-agent": self.user_agent if self.user_agent != TOOL else "",
        }
        return {name: text for name, text in settings.items() if text}

    @property
    def unsupported(self) -> str | None:
        """Why the flags cannot be honoured, and what to use instead."""
        if self.alts:
            return f"-alts is not supported; use -tls, or keep {TOOL} for this app"
        return None


def _header(text: str) -> Header:
    name, colon, value = text.partition(":")
    if not colon:
        raise ValueError('write "name: value", in quotes')
    return Header(name.lower(), value.lstrip())


FLAGS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(["addr", "service", "user-agent"], str),
    **dict.fromkeys(["connect-timeout", "rpc-timeout"], duration),
    "rpc-header": _header,
    **dict.fromkeys(["tls", "tls-no-verify"], boolean),
    **dict.fromkeys(["tls-ca-cert", "tls-client-cert", "tls-client-key", "tls-server-name"], str),
    **dict.fromkeys(["alts", "spiffe", "gzip", "v", "version"], boolean),
}

_NEEDS = (
    ("tls-no-verify", "tls"),
    ("tls-ca-cert", "tls"),
    ("tls-client-cert", "tls"),
    ("tls-server-name", "tls"),
    ("tls-client-cert", "tls-client-key"),
    ("tls-client-key", "tls-client-cert"),
)
_EXCLUDES = (
    ("alts", "spiffe"),
    ("tls", "alts"),
    ("tls", "spiffe"),
    ("tls-ca-cert", "tls-no-verify"),
    ("tls-server-name", "tls-no-verify"),
)


def parse_arguments(argv: Sequence[str]) -> Arguments:
    """From the arguments after the program's name.

    Raises ValueError, with one line and no header value, for each command line on which the
    old tool exits 1 without reading a file.
    """
    found, ignored = parse_flags(argv, FLAGS)
    fields: dict[str, Any] = {_field(name): value for name, value in found}  # the last one wins
    fields["rpc_headers"] = tuple(value for name, value in found if name == "rpc-header")
    arguments = Arguments(**fields, ignored=ignored)
    if not arguments.version:
        _validate(arguments)
    return arguments


def _validate(arguments: Arguments) -> None:
    def value(flag: str) -> Any:
        return getattr(arguments, _field(flag))

    if not arguments.addr:
        why = "; flags end at the first argument that is not one" if arguments.ignored else ""
        raise ValueError(f"-addr not specified{why}; write it like -addr=localhost:50051")
    for flag in ("connect-timeout", "rpc-timeout"):
        if (seconds := value(flag)) <= 0:
            shown = f"{'-' if seconds else ''}{format_duration(-seconds)}"
            raise ValueError(f"-{flag} must be greater than zero (specified: {shown})")
    for flag, needed in _NEEDS:
        if value(flag) and not value(needed):
            raise ValueError(f"specified -{flag} without specifying -{needed}")
    for flag, other in _EXCLUDES:
        if value(flag) and value(other):
            raise ValueError(f"cannot specify -{flag} with -{other}; remove one of them")
    for flag in ("tls-ca-cert", "tls-client-cert", "tls-client-key"):
        if "-----BEGIN" in value(flag):  # an error about the file would show it
            raise ValueError(f"-{flag} takes the path of a file, not its content")


def _field(flag: str) -> str:
    return {"v": "verbose", "rpc-header": "rpc_headers"}.get(flag, flag.replace("-", "_"))
