"""The way to an app: its name, a connection and TLS, and whose fault it is when one fails."""

import asyncio
import errno
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from sidecar.core.specs import Peer
from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.credentials.tls import ClientContext
from sidecar.parsing.address import LOOPBACKS, Address, TcpAddress, UnixAddress, parse_ip
from sidecar.process.single_flight import SingleFlightThread
from sidecar.transport import faults
from sidecar.transport.stream import Stream

Endpoint = tuple[socket.AddressFamily, Any]
T = TypeVar("T")
Talk = Callable[[Stream, float], Awaitable[T | Observation]]
"""Gets the stream and the deadline, in the loop's time. A fault is always an observation."""

_GOODBYE = 0.1
_SILENCE = 0.25


class Dialer:
    """Each check has its own, so that no lookup waits for another check's."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._known = _without_lookup(peer.address)
        self._lookup = SingleFlightThread(_look_up)

    async def resolve(self) -> list[Endpoint]:
        """Raises OSError."""
        return self._known or await self._lookup(self._peer.address)

    async def attempt(
        self, timeout: float, use: Callable[[list[Endpoint], float], Awaitable[T | Observation]]
    ) -> T | Observation:
        """Resolve the name, then give `use` the endpoints and the deadline."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout
        endpoints = self._known
        if endpoints is None:
            try:
                async with asyncio.timeout_at(deadline):
                    endpoints = await self.resolve()
            except OSError as error:
                return faults.of_lookup(error)
        short_of_time = deadline - clock() < timeout * 3 / 4
        result = await use(endpoints, deadline)
        if _is_fault(result, Fault.TURNED_AWAY, Fault.STREAM_REFUSED):
            # A healthy server may retire any one connection, or refuse any one call.
            result = await use(endpoints, deadline)
        if short_of_time and _is_fault(result, Fault.SLOW, Fault.FROZEN):
            return faults.NO_RESOLVER
        return result

    async def converse(
        self, client: ClientContext | None, timeout: float, talk: Talk[T]
    ) -> T | Observation:
        """Connect and shake hands, then return what `talk` does, or the fault on the way."""
        if (client is None) != (self._peer.tls is None):
            raise ValueError("a peer has a TLS context if, and only if, it speaks TLS")

        async def use(endpoints: list[Endpoint], deadline: float) -> T | Observation:
            try:
                async with asyncio.timeout_at(deadline):
                    stream = await connect(endpoints)
            except OSError as error:
                return faults.of_connecting(error)
            with stream.sock:
                result = await self._speak(stream, client, deadline, talk)
            blames_tls = isinstance(result, Observation) and result.reason is Reason.TLS
            if blames_tls and not stream.answered and await hangs_up(endpoints, deadline):
                return faults.HANGS_UP
            return result

        return await self.attempt(timeout, use)

    async def _speak(
        self, stream: Stream, client: ClientContext | None, deadline: float, talk: Talk[T]
    ) -> T | Observation:
        try:
            async with asyncio.timeout_at(deadline):
                secured = client is None or await stream.start_tls(client, self._peer.server_name)
        except TimeoutError:
            return faults.FROZEN
        if not secured:
            return stream.refusal() or faults.CLOSED
        result = await talk(stream, deadline)
        if isinstance(result, Observation) and result.reason is not Reason.SERVING:
            result = stream.refusal() or result
        await stream.finish(min(deadline, asyncio.get_running_loop().time() + _GOODBYE))
        return result


def _is_fault(result: object, *among: Fault) -> bool:
    return isinstance(result, Observation) and result.is_a(*among)


async def hangs_up(endpoints: list[Endpoint], deadline: float) -> bool:
    """Whether the port closes before it has been sent anything, as a proxy with no backend does.

    A live app waits for its client or greets it, whatever it would make of TLS.
    """
    with suppress(OSError):  # TimeoutError is one
        async with asyncio.timeout_at(min(deadline, asyncio.get_running_loop().time() + _SILENCE)):
            stream = await connect(endpoints)
            with stream.sock:
                return not await stream.receive()
    return False


async def connect(endpoints: list[Endpoint]) -> Stream:
    """The first endpoint that accepts. Raises the sidecar's own OSError if any, else the last."""
    errors = []
    for family, sockaddr in endpoints:
        try:
            return await _connect(family, sockaddr)
        except OSError as error:
            errors.append(error)
    raise next(filter(faults.is_ours, errors), errors[-1])


async def _connect(family: socket.AddressFamily, sockaddr: Any) -> Stream:
    sock = socket.socket(family, socket.SOCK_STREAM)
    try:
        sock.setblocking(False)
        if family != socket.AF_UNIX:
            await _connect_tcp(sock, sockaddr)
        elif (code := sock.connect_ex(sockaddr)) != 0:
            # This never waits: it says EAGAIN when the app has stopped accepting.
            raise TimeoutError if code == errno.EAGAIN else OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return Stream(sock)


async def _connect_tcp(sock: socket.socket, sockaddr: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        await asyncio.get_running_loop().sock_connect(sock, sockaddr)
    except OSError as error:
        if error.errno != errno.EADDRNOTAVAIL:
            raise
        # A host without ::1 says the same. UDP has ports of its own, and this sends nothing.
        with socket.socket(sock.family, socket.SOCK_DGRAM) as route:
            route.connect(sockaddr)
        raise faults.NoPortsError from None
    if sock.getsockname()[:2] == sockaddr[:2]:
        # The kernel gave the socket the dead app's own port. A reset frees it for the app at once.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))


def _without_lookup(address: Address) -> list[Endpoint] | None:
    """None for a name that needs one. `localhost` is both loopbacks, whatever DNS says."""
    if isinstance(address, UnixAddress):
        return [(socket.AF_UNIX, address.sockaddr)]
    hosts = LOOPBACKS if address.host.rpartition(".")[2] == "localhost" else (address.host,)
    has_scope = "%" in hosts[0]
    if has_scope or not parse_ip(hosts[0]):
        return None
    return [(socket.AF_INET6 if ":" in h else socket.AF_INET, (h, address.port)) for h in hosts]


def _look_up(address: TcpAddress) -> list[Endpoint]:
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except socket.gaierror:
        socket.socket().close()  # with no descriptor to spare, the C library says "no such host"
        raise
    return [(family, sockaddr) for family, _, _, _, sockaddr in found]
