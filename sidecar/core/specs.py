"""Settings as the rest of the program sees them: validated, resolved and frozen."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar, NamedTuple
from urllib.parse import parse_qsl

from sidecar.core.vocabulary import Level, Probe
from sidecar.parsing.address import Address, ListenAddress, UnixAddress
from sidecar.parsing.headers import Header

EMPTY_SERVICE_NAME = "grpc"
"""The name of the check that asks for the empty service."""

MAX_CHECKS = 256


@dataclass(frozen=True)
class Timing:
    timeout: float
    cache_ttl: float
    refresh_interval: float | None = None


@dataclass(frozen=True)
class Spiffe:
    socket: Address | None = None
    """The Workload API's. None leaves it to SPIFFE_ENDPOINT_SOCKET."""
    app_id: str | None = None


@dataclass(frozen=True)
class ClientTls:
    """TLS towards the app. The strings are paths."""

    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    verify: bool = True
    spiffe: Spiffe | None = None
    """In place of all the rest."""


@dataclass(frozen=True)
class ServerTls:
    """TLS towards the prober. The strings are paths."""

    cert: str
    key: str
    client_ca: str | None = None


@dataclass(frozen=True)
class Peer:
    """Where a check connects, and how."""

    address: Address
    tls: ClientTls | None = None
    server_name: str = "localhost"


class Use(Enum):
    PUBLIC = auto()
    SECRET = auto()
    SOCKET = auto()
    OPEN_SOCKET = auto()
    """One that any user may connect to, as a SPIFFE agent's is."""


class FileUse(NamedTuple):
    path: str
    use: Use
    at_start: bool = False
    """The sidecar does not start without it, even with `wait-for-files`."""


class KindSpec:
    """What the rest of the program may know of a kind of check. Each is a frozen dataclass."""

    kind: ClassVar[str]
    """Its key in the config file, and its module in `sidecar.checks`."""
    last_step: ClassVar[str]
    """What `doctor` calls the step that runs the real check."""
    address_setting: ClassVar[str] = "address"
    alpn: ClassVar[str | None] = None

    peer: Peer | None = None
    headers: tuple[Header, ...] = ()

    def files(self) -> Iterator[FileUse]:
        """Every file and socket that the check opens."""
        if self.peer is not None:
            tls = self.peer.tls
            agent = tls.spiffe.socket if tls and tls.spiffe else None
            for address, use in ((self.peer.address, Use.SOCKET), (agent, Use.OPEN_SOCKET)):
                if isinstance(address, UnixAddress) and not address.abstract:
                    yield FileUse(address.path, use)
            if tls:
                public = filter(None, (tls.ca_cert, tls.client_cert))
                yield from (FileUse(path, Use.PUBLIC) for path in public)
                if tls.client_key:
                    yield FileUse(tls.client_key, Use.SECRET)
        yield from (FileUse(each.path, Use.SECRET) for each in self.headers if each.path)

    def secrets(self) -> list[str]:
        """Words of the request, besides its headers, that the app might echo into the log."""
        return []

    def __str__(self) -> str:
        if self.peer is None:
            return self.kind
        return f"{self.kind}{'s' if self.peer.tls else ''} {self.peer.address}"


@dataclass(frozen=True)
class ReadLimits:
    """The bytes that one check may read. The defaults are for a lone call to `Health/Check`."""

    reply: int = 256 * 1024
    headers: int = 64 * 1024
    """For a reply's headers, and again for its trailers."""
    schema: int = 0
    schema_source: int | None = None
    """Checks that have the same number fetch their schema from reflection together."""


@dataclass(frozen=True)
class Method:
    """A unary method that a grpc check calls in place of `Health/Check`."""

    name: str
    """As package.Service/Method."""
    request: Mapping[str, object] = field(default_factory=dict, repr=False)
    expect: Mapping[str, object] = field(default_factory=dict)
    expect_not: Mapping[str, object] = field(default_factory=dict)
    protoset: str | None = None

    @property
    def service(self) -> str:
        return self.name.partition("/")[0]

    def packed_types(self) -> list[str]:
        """The types that it names in an Any. The method's messages need not refer to them."""
        return sorted(set(_packed_types([self.request, self.expect, self.expect_not])))


def _packed_types(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        if isinstance(value.get("@type"), str):
            yield value["@type"].rpartition("/")[2]
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _packed_types(each)


@dataclass(frozen=True)
class GrpcSpec(KindSpec):
    kind = "grpc"
    last_step = "service"
    address_setting = "target"
    alpn = "h2"

    peer: Peer = field()
    service: str
    authority: str
    user_agent: str
    headers: tuple[Header, ...] = ()
    method: Method | None = None
    max_reply: int | None = None
    """As the check gives it. `limits` takes it into account."""
    limits: ReadLimits = ReadLimits()

    def files(self) -> Iterator[FileUse]:
        yield from super().files()
        if self.method and self.method.protoset:
            yield FileUse(self.method.protoset, Use.PUBLIC, at_start=True)

    def secrets(self) -> list[str]:
        return list(_texts(self.method.request)) if self.method else []


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)


@dataclass(frozen=True)
class HttpSpec(KindSpec):
    kind = "http"
    last_step = "request"
    address_setting = "url"
    alpn = "http/1.1"

    peer: Peer = field()
    path: str = field(repr=False)  # its query may hold a token
    authority: str
    user_agent: str
    headers: tuple[Header, ...] = ()
    statuses: frozenset[int] = frozenset(range(200, 300))
    body_matches: re.Pattern[str] | None = None
    max_reply: int | None = None
    limits: ReadLimits = ReadLimits()

    def secrets(self) -> list[str]:
        query = self.path.partition("?")[2]
        return [query, *(value for _, value in parse_qsl(query))]


@dataclass(frozen=True)
class TcpSpec(KindSpec):
    kind = "tcp"
    last_step = "exchange"

    peer: Peer = field()
    send: bytes = field(default=b"", repr=False)  # it may hold a password
    expect: bytes = b""

    def secrets(self) -> list[str]:
        return self.send.decode(errors="replace").split()

    def __str__(self) -> str:
        return f"{'tls' if self.peer.tls else 'tcp'} {self.peer.address}"


@dataclass(frozen=True)
class ExecSpec(KindSpec):
    kind = "exec"
    last_step = "command"

    command: tuple[str, ...]

    def __str__(self) -> str:
        return f"exec {self.command[0]}"


@dataclass(frozen=True)
class CheckSpec:
    name: str
    kind: KindSpec
    timing: Timing
    requires: Mapping[Probe, Level]
    """The probes that this check joins, and what each requires of it."""


@dataclass(frozen=True)
class Route:
    """An extra path for a probe, or for some of its checks."""

    path: str
    probe: Probe
    checks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Limits:
    max_connections: int
    header_timeout: float
    idle_timeout: float


@dataclass(frozen=True)
class Config:
    checks: tuple[CheckSpec, ...]
    listen: ListenAddress
    listen_tls: ServerTls | None
    grpc_listen: ListenAddress | None
    routes: tuple[Route, ...]
    limits: Limits
    drain_delay: float
    log_level: str
    log_format: str
    wait_for_files: bool = False
    watchdog: float | None = None
    warnings: tuple[str, ...] = ()
    """What looked wrong in the settings without being an error."""

    def files(self) -> Iterator[FileUse]:
        """Every file and socket that the sidecar opens, but for the config file."""
        if tls := self.listen_tls:
            public = filter(None, (tls.cert, tls.client_ca))
            yield from (FileUse(path, Use.PUBLIC, at_start=True) for path in public)
            yield FileUse(tls.key, Use.SECRET, at_start=True)
        for check in self.checks:
            yield from check.kind.files()
