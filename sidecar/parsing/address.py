"""Addresses to connect to and to listen on, read as people write them."""

import ipaddress
import os
import re
from typing import NamedTuple

_MAX_SOCKET_PATH = 107
# A last label of digits alone is a mistyped IP address.
_HOSTNAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?![0-9]+\.?$)[a-z0-9_-]{1,63}\.?")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE | re.ASCII)
_TARGET_FORMS = "write host:port, unix:PATH, grpc://host:port, or grpcs://host:port for TLS"
_POD_IP = "POD_IP"
_POD_IP_REFERENCE = f"$({_POD_IP})"

LOOPBACKS = ("::1", "127.0.0.1")
"""What `localhost` means, whatever DNS says. IPv4 is last so that its error is the one told."""


class TcpAddress(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        ip = parse_ip(self.host)
        return self.host in ("", "localhost") or (ip is not None and ip.is_loopback)


class UnixAddress(NamedTuple):
    path: str
    abstract: bool = False

    def __str__(self) -> str:
        return f"unix-abstract:{self.path}" if self.abstract else f"unix:{self.path}"

    @property
    def sockaddr(self) -> str:
        return "\0" + self.path if self.abstract else self.path


Address = TcpAddress | UnixAddress

ListenAddress = TcpAddress
"""An empty host is every address of both families, and port 0 is any free port."""


class Target(NamedTuple):
    address: Address
    tls: bool = False
    """It was written as `grpcs://`."""


def overlap(one: Address, other: Address) -> bool:
    """Whether both can mean one socket. An empty host is any, and localhost either loopback."""
    if not (isinstance(one, TcpAddress) and isinstance(other, TcpAddress)):
        return one == other
    hosts = {one.host, other.host}
    return one.port == other.port and (
        len(hosts) == 1
        or bool(hosts & {"", "0.0.0.0"})
        or ("localhost" in hosts and bool(hosts.intersection(LOOPBACKS)))
    )


def default_authority(address: Address) -> str:
    """On a Unix socket gRPC would send the path, which tonic and Kestrel reject."""
    return str(address) if isinstance(address, TcpAddress) else "localhost"


def default_server_name(address: Address) -> str:
    return address.host if isinstance(address, TcpAddress) else "localhost"


def parse_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_pod_address(host: str) -> bool:
    ip = parse_ip(host)
    return ip is not None and ip == parse_ip(os.environ.get(_POD_IP, ""))


def with_pod_address(text: str) -> str:
    """An address or URL, with the pod's address as its host if it names that. Raises ValueError.

    The name arrives in two forms. In a config file it is still $(POD_IP). In a variable the kubelet
    has replaced it, and has not put brackets around an IPv6 address: fd00::1:50051.
    """
    given = os.environ.get(_POD_IP, "")
    ip = parse_ip(given)
    names = "|".join(map(re.escape, [_POD_IP_REFERENCE, given] if ip else [_POD_IP_REFERENCE]))
    found = re.fullmatch(rf"(\w+:/{{2,3}}|dns:)?\[?(?:{names})\]?((?::[0-9]+)?(?:[/?].*)?)", text)
    if found is None:
        return text
    if ip is None:
        state = "is not an IP address" if given else "is not set"
        raise ValueError(
            f"{_POD_IP_REFERENCE} is the pod's address, but the variable {_POD_IP} {state};"
            " in a pod, set it from the field status.podIP, and elsewhere write localhost"
        )
    host = f"[{ip}]" if ip.version == 6 else str(ip)
    return f"{found[1] or ''}{host}{found[2]}"


def parse_target(text: str) -> Target:
    """Raises ValueError with the fix, above all for what gRPC would quietly misread."""
    text = with_pod_address(text.strip())
    prefix, colon, rest = text.partition(":")
    prefix = prefix.lower() if colon else ""
    if prefix == "unix-abstract":
        return Target(_unix(rest, abstract=True))
    if prefix == "unix":
        if rest.startswith("//") and not rest.startswith("///"):
            raise ValueError("write unix:///absolute/path or unix:relative/path")
        return Target(_unix(re.sub("^/+", "/", rest), abstract=False))
    if text.startswith(("/", "./")):
        raise ValueError("for a Unix socket, put unix: before the path")

    if prefix == "dns" and not rest.isdigit():
        if rest.startswith("//") and not rest.startswith("///"):
            raise ValueError("write dns:///host:port, with three slashes and no DNS server")
        text = rest.removeprefix("///")
    elif scheme := _SCHEME.match(text):
        if scheme[1].lower() not in ("grpc", "grpcs"):
            raise ValueError(f"that scheme is not known; {_TARGET_FORMS}")
        text = text[scheme.end() :]

    host, port = _split(text.removesuffix("/"), example="localhost:50051")
    if port == 0:
        raise ValueError("the port must be from 1 to 65535")
    # People paste the app's own listen address.
    host = {"": "localhost", "::": "localhost", "0.0.0.0": "127.0.0.1"}.get(host, host)
    return Target(TcpAddress(host, port), tls=prefix == "grpcs" and rest.startswith("//"))


def parse_listen(text: str) -> ListenAddress:
    """Raises ValueError with the fix."""
    text = with_pod_address(text.strip())
    if scheme := _SCHEME.match(text):
        if scheme[1].lower() not in ("http", "tcp", "grpc"):
            raise ValueError("write :port or host:port, with no scheme")
        text = text[scheme.end() :].removesuffix("/")
    host, port = _split(text.removeprefix("*") if text.startswith("*:") else text, example=":8099")
    return TcpAddress("" if host == "::" else host, port)


def parse_agent(text: str) -> Address:
    """The address of a SPIFFE Workload API. Raises ValueError with the fix."""
    text = text.strip()
    if text.startswith(("/", "unix:")):
        return parse_target(f"unix:{text.removeprefix('unix:')}").address
    if text.startswith("tcp://"):
        return parse_target(text.removeprefix("tcp://")).address
    raise ValueError("write unix:///PATH or tcp://IP:PORT")


def parse_host(host: str) -> str:
    """A host name or IP address in its one spelling. Raises ValueError."""
    if not (host.isascii() and host.isprintable()):
        raise ValueError("the host must be plain ASCII; write an international name in punycode")
    if (ip := parse_ip(host)) is not None:
        if re.fullmatch(r"[\w.-]*", host.partition("%")[2]):
            return str(ip)
    elif len(host) <= 254 and _HOSTNAME.fullmatch(name := host.lower()):
        return "localhost" if name == "localhost." else name
    raise ValueError("the host is neither a host name nor an IP address")


def parse_server_name(name: str) -> str:
    """As `parse_host`, but it may also be a certificate's wildcard, taken literally."""
    if name.startswith("*."):
        return "*." + parse_host(name[2:])
    return parse_host(with_pod_address(name).strip("[]"))


def _unix(path: str, *, abstract: bool) -> UnixAddress:
    if not path or not path.isprintable():
        raise ValueError("name the socket, as in unix:/run/app.sock")
    if len(os.fsencode(path)) > _MAX_SOCKET_PATH:
        raise ValueError(f"a socket's path can be {_MAX_SOCKET_PATH} bytes at most; move it")
    return UnixAddress(path, abstract)


def _split(text: str, *, example: str) -> tuple[str, int]:
    if "/" in text:
        raise ValueError(f"an address has no path; write it like {example}")
    if "," in text:
        raise ValueError(f"give one address, like {example}")
    host, colon, port = text.rpartition(":")
    if text.endswith("]") or not port or not (colon or port.isdigit()):
        raise ValueError(f"it has no port; write it like {example}")
    if host.startswith("[") and host.endswith("]") and ":" in host:
        host = host[1:-1]
    elif ":" in host:
        raise ValueError(f"write it like {example}, with an IPv6 address in brackets: [::1]:port")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise ValueError(f"the port must be a number up to 65535, as in {example}")
    return host and parse_host(host), int(port)
