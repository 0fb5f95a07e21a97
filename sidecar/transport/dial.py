"""The way to an app: its name, a connection and TLS, and whose fault it is when one fails."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from sidecar.core.specs import Peer
from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.credentials.tls import ClientContext
from sidecar.parsing.address import LOOPBACKS, Address, TcpAddress, UnixAddress, parse_ip
from sidecar.process.readable import readable
from sidecar.process.single_flight import SingleFlightThread
from sidecar.transport import faults
from sidecar.transport.connect import Endpoint, connect
from sidecar.transport.stream import Stream

T = TypeVar("T")
Talk = Callable[[Stream, float], Awaitable[T | Observation]]
"""Gets the stream and the deadline, in the loop's time. A fault is always an observation."""

_GOODBYE = 0.1
_SILENCE = 1.0
"""A connection that stays open for this long is taken to be waiting for its client."""


class Dialer:
    """Each check has its own, so that no lookup waits for another check's.

    Without `waits_for_goodbye`, a connection is simply closed, which the app may see as a reset.
    """

    def __init__(self, peer: Peer, *, waits_for_goodbye: bool = True) -> None:
        self._peer, self._waits_for_goodbye = peer, waits_for_goodbye
        self._known = _without_lookup(peer.address)
        self._lookup = SingleFlightThread(_look_up)

    async def resolve(self) -> list[Endpoint]:
        """Raises OSError."""
        return self._known or await self._lookup(self._peer.address)

    async def converse(
        self, client: ClientContext | None, timeout: float, talk: Talk[T]
    ) -> T | Observation:
        """Resolve, connect and shake hands. Returns what `talk` does, or the fault on the way."""
        if (client is None) != (self._peer.tls is None):
            raise ValueError("a peer has a TLS context if, and only if, it speaks TLS")
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout
        try:
            async with asyncio.timeout_at(deadline):
                endpoints = await self.resolve()
        except OSError as error:
            return faults.of_lookup(error)
        lookup_was_slow = deadline - clock() < timeout * 3 / 4 and self._known is None
        result = await self._attempt(endpoints, client, deadline, talk)
        if _is_fault(result, Fault.TURNED_AWAY, Fault.STREAM_REFUSED):
            # A healthy server may retire any one connection, or refuse any one call.
            result = await self._attempt(endpoints, client, deadline, talk)
        if lookup_was_slow and _is_fault(result, Fault.SLOW, Fault.FROZEN):
            return faults.NO_RESOLVER
        return result

    async def _attempt(
        self,
        endpoints: list[Endpoint],
        client: ClientContext | None,
        deadline: float,
        talk: Talk[T],
    ) -> T | Observation:
        clock = asyncio.get_running_loop().time
        began = clock()
        try:
            async with asyncio.timeout_at(deadline):
                stream = await connect(endpoints)
        except OSError as error:
            return faults.of_connecting(error)
        with stream.sock:
            result = await self._speak(stream, client, deadline, talk)
        blames_tls = isinstance(result, Observation) and result.reason is Reason.TLS
        if blames_tls and not stream.answered:
            return await absence(endpoints, deadline, closed_after=clock() - began) or result
        return result

    async def _speak(
        self, stream: Stream, client: ClientContext | None, deadline: float, talk: Talk[T]
    ) -> T | Observation:
        try:
            if client is not None:
                async with asyncio.timeout_at(deadline):
                    if not await stream.start_tls(client, self._peer.server_name):
                        return stream.refusal() or faults.CLOSED
        except TimeoutError:
            return faults.FROZEN
        try:
            result = await talk(stream, deadline)
        except faults.TunnelRefusedError:
            return faults.TUNNEL_REFUSED
        if isinstance(result, Observation) and result.reason is not Reason.SERVING:
            result = stream.refusal() or result
        if self._waits_for_goodbye:
            await stream.finish(min(deadline, asyncio.get_running_loop().time() + _GOODBYE))
        return result


def _is_fault(result: object, *among: Fault) -> bool:
    return isinstance(result, Observation) and result.is_a(*among)


async def absence(
    endpoints: list[Endpoint], deadline: float, closed_after: float = 0
) -> Observation | None:
    """Why there is no app at a port that closed on a TLS hello, or None if there may be one.

    A plaintext app may close on the hello, and so does a proxy that has no backend. A second
    connection, which sends nothing, tells them apart: an app waits for its client or greets it,
    and the proxy closes again. `closed_after` is the seconds that the first connection lasted.
    """
    clock = asyncio.get_running_loop().time
    time_left = deadline - clock()
    give_up = clock() + min(max(_SILENCE, 2 * closed_after), time_left * 3 / 4)
    try:
        async with asyncio.timeout_at(give_up):
            stream = await connect(endpoints)
        with stream.sock:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(give_up):
                    await readable(stream.sock)
            # Also after a timeout: the sidecar may have been too busy to see the close in time.
            return None if stream.sock.recv(1) else faults.HANGS_UP
    except (TimeoutError, BlockingIOError):
        return None
    except OSError as error:  # a reset can come before the connect returns, or after
        return faults.of_connecting(error)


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
