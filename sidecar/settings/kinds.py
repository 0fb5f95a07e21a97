"""The keys of each kind of check, what they inherit, and the spec that they make."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, ClassVar
from urllib.parse import SplitResult, quote, urlsplit

from pydantic import BaseModel

from sidecar.core.specs import (
    EMPTY_SERVICE_NAME,
    ExecSpec,
    GrpcSpec,
    HttpSpec,
    KindSpec,
    Method,
    TcpSpec,
)
from sidecar.core.vocabulary import Level, Probe
from sidecar.errors import SettingError
from sidecar.parsing import text
from sidecar.parsing.address import (
    Address,
    Target,
    TcpAddress,
    is_pod_address,
    overlap,
    parse_host,
    with_pod_address,
)
from sidecar.parsing.headers import Header
from sidecar.settings import resolve, values
from sidecar.settings.declare import Form, setting, spell
from sidecar.settings.given import M
from sidecar.settings.model import FILE, HEADERS, TARGET, Policy, Request, Security, TopLevel


def _name(raw: object) -> str:
    name = values.text(raw)
    if not name or "," in name or name != name.strip("/") or len(name) > 128:
        raise ValueError("write 1 to 128 characters, with no comma and no slash at either end")
    return name


def _url(raw: object) -> SplitResult:
    text = with_pod_address(values.text(raw))
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("write a whole URL, such as http://localhost:8080/health")
    if url.username is not None:
        raise ValueError("put the credentials in an Authorization header, not in the URL")
    parse_host(url.hostname or "")
    return url


def _statuses(raw: object) -> frozenset[int]:
    found: set[int] = set()
    for item in values.items(raw):
        item = re.sub(r"^(\d)xx$", r"\g<1>00-\g<1>99", item.lower())
        span = re.fullmatch(r"([1-5][0-9]{2})(?: *- *([1-5][0-9]{2}))?", item)
        if span is None or span[1] > (span[2] or span[1]):
            raise ValueError("write HTTP status codes, such as [200, 429], 2xx or 200-399")
        found.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return frozenset(found)


def _pattern(raw: object) -> re.Pattern[str]:
    try:
        return re.compile(values.verbatim(raw))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not a regular expression: {text.escape(str(error))}") from None


def _payload(raw: object) -> bytes:
    return values.verbatim(raw).encode()


def _hex(raw: object) -> bytes:
    try:
        return bytes.fromhex(re.sub(r"0x|[:,]", "", values.verbatim(raw).lower()))
    except ValueError:
        raise ValueError("write pairs of hex digits, such as 50494e47") from None


def _command(raw: object) -> tuple[str, ...]:
    if isinstance(raw, str) and len(raw.split()) == 1:
        raw = raw.split()
    if not isinstance(raw, list):
        raise ValueError("there is no shell, so write a list: [test, -w, /data], or [sh, -c, ...]")
    command = tuple(map(values.verbatim, raw))
    if not command[0] or any("\0" in word for word in command):
        raise ValueError("name a program, and use no NUL characters")
    return command


def _method(raw: object) -> str:
    """grpcurl also takes a dot before the method."""
    found = re.fullmatch(r"/?((?:\w+\.)*\w+)[/.](\w+)", values.text(raw), re.ASCII)
    if found is None:
        raise ValueError("write package.Service/Method")
    return f"{found[1]}/{found[2]}"


def _fields(raw: object) -> Mapping[str, object]:
    fields = json.loads(raw) if isinstance(raw, str) and raw.lstrip().startswith("{") else raw
    if not isinstance(fields, Mapping):
        raise ValueError("write a mapping of fields to values, such as {ready: true}")
    return fields


def _size(raw: object) -> int:
    """In bytes. The units are Kubernetes', with or without a B."""
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) *(|k|ki|m|mi)b?", values.text(raw).lower())
    size = 0 if found is None else int(float(found[1]) * _UNITS[found[2]])
    if not 1024 <= size <= _LARGEST_REPLY:
        raise ValueError("write a size from 1Ki to 64Mi, such as 512Ki or 4Mi")
    return size


_UNITS = {"": 1, "k": 1000, "ki": 1024, "m": 1000**2, "mi": 1024**2}
_LARGEST_REPLY = 64 * 1024**2


def _is_same_app(one: Address, other: Address) -> bool:
    """A port of the pod is the same app's at the pod's address and on loopback."""
    on_loopback = [
        each._replace(host="localhost")
        if isinstance(each, TcpAddress) and is_pod_address(each.host)
        else each
        for each in (one, other)
    ]
    return overlap(one, other) or overlap(*on_loopback)


_FIELDS = Form(_fields, schema="fields")
_SIZE = Form(_size)


class Common(Policy):
    liveness: ClassVar[Level] = Level.SERVING
    """What liveness requires of this kind where no setting says."""

    name: Annotated[str | None, Form(_name)] = setting()
    probes: Annotated[tuple[Probe, ...], Form(values.probes, schema="probeNames")] = setting(
        "readiness,startup"
    )

    def default_name(self) -> str | None:
        return None

    def spec(self, top: TopLevel) -> KindSpec:
        raise NotImplementedError


class Grpc(Common, Security, Request):
    liveness = Level.RESPONDING

    target: Annotated[Target | None, TARGET] = setting()
    service: Annotated[str, Form(values.text)] = setting("")
    method: Annotated[str | None, Form(_method)] = setting()
    request: Annotated[Mapping[str, object] | None, _FIELDS] = setting(secret=True)
    expect: Annotated[Mapping[str, object] | None, _FIELDS] = setting()
    expect_not: Annotated[Mapping[str, object] | None, _FIELDS] = setting()
    protoset: Annotated[str | None, FILE] = setting()
    max_reply: Annotated[int | None, _SIZE] = setting()

    def default_name(self) -> str:
        return self.service or (self.method or EMPTY_SERVICE_NAME).rpartition("/")[2]

    def spec(self, top: TopLevel) -> KindSpec:
        if self.method is None:
            for name in ("request", "expect", "expect_not", "protoset"):
                if getattr(self, name) is not None:
                    raise SettingError(f"{spell(name)} needs a method")
            return replace(self._of_health(top), max_reply=self.max_reply)
        if self.service:
            raise SettingError("method replaces service; remove one of them")
        method = Method(
            self.method, self.request or {}, self.expect or {}, self.expect_not or {}, self.protoset
        )
        return replace(self._of_health(top), method=method, max_reply=self.max_reply)

    def _of_health(self, top: TopLevel) -> GrpcSpec:
        target = self.target or top.target
        if not _is_same_app(target.address, top.target.address):
            inherited = inherit(self, top, ["user_agent"])
            return resolve.grpc_spec(target, self.service, inherited, inherited)
        names = [*Request.model_fields]
        if self.tls is not False:
            names += Security.model_fields
            target = target._replace(tls=target.tls or top.target.tls)
        elif self.target is None:
            target = target._replace(tls=False)
        inherited = inherit(self, top, names)
        return resolve.grpc_spec(target, self.service, inherited, inherited)


class Http(Common, Security, Request):
    url: Annotated[SplitResult | None, Form(_url)] = setting(secret=True)
    status: Annotated[frozenset[int], Form(_statuses, schema="several")] = setting("2xx")
    body_matches: Annotated[re.Pattern[str] | None, Form(_pattern)] = setting()
    headers: Annotated[tuple[Header, ...], HEADERS] = setting("", secret=True)
    max_reply: Annotated[int | None, _SIZE] = setting()

    def spec(self, top: TopLevel) -> KindSpec:
        if (url := self.url) is None:
            raise SettingError("an http check needs a url")
        if self.max_reply is not None and self.body_matches is None:
            raise SettingError("max-reply needs body-matches; without it the body is not read")
        secure = url.scheme == "https"
        address = TcpAddress(parse_host(url.hostname or ""), url.port or (443 if secure else 80))
        peer = resolve.peer(Target(address, secure), self, self.authority)
        if peer.tls and not secure:
            raise SettingError("it has TLS settings, but its url is http://; write https://")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return HttpSpec(
            peer,
            path=quote(path, safe="%/?:@!$&'()*+,;=[]"),
            authority=self.authority or url.netloc,
            user_agent=inherit(self, top, ["user_agent"]).user_agent,
            headers=self.headers + self.rpc_header + self.rpc_header_file,
            statuses=self.status,
            body_matches=self.body_matches,
            max_reply=self.max_reply,
        )


class Tcp(Common, Security):
    address: Annotated[Target | None, TARGET] = setting()
    target: Annotated[Target | None, TARGET] = setting()
    send: Annotated[bytes | None, Form(_payload)] = setting(secret=True)
    send_hex: Annotated[bytes | None, Form(_hex, schema="hex")] = setting(secret=True)
    expect: Annotated[bytes | None, Form(_payload)] = setting()
    expect_hex: Annotated[bytes | None, Form(_hex, schema="hex")] = setting()

    def spec(self, top: TopLevel) -> KindSpec:
        for pair in (("address", "target"), ("send", "send_hex"), ("expect", "expect_hex")):
            if self.model_fields_set.issuperset(pair):
                raise SettingError(f"it has both {' and '.join(map(spell, pair))}; keep one")
        target = self.address or self.target or Target(top.target.address)
        return TcpSpec(
            resolve.peer(target, self, None),
            send=self.send or self.send_hex or b"",
            expect=self.expect or self.expect_hex or b"",
        )


class Exec(Common):
    command: Annotated[tuple[str, ...] | None, Form(_command, schema="several")] = setting(
        secret=True
    )

    def spec(self, top: TopLevel) -> KindSpec:
        if self.command is None:
            raise SettingError("an exec check needs a command")
        return ExecSpec(self.command)


KINDS: Mapping[str, type[Common]] = {"grpc": Grpc, "http": Http, "tcp": Tcp, "exec": Exec}


def inherit(own: M, top: BaseModel, names: list[str]) -> M:
    unset = [name for name in names if name not in own.model_fields_set]
    return own.model_copy(update={name: getattr(top, name) for name in unset})
