"""Lends a connection that the sidecar made to a client library, as a one-off Unix socket.

grpcio's own TLS cannot skip verification, and reports a rejected client certificate just as it
does a dying app. A connection of the sidecar's own gives every kind of check the same TLS and the
same exact errors.
"""

import asyncio
import os
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sidecar.parsing.address import UnixAddress
from sidecar.process.readable import readable
from sidecar.transport.dial import Endpoint
from sidecar.transport.stream import Stream, receive

_CREDENTIALS = struct.Struct("iII")


@asynccontextmanager
async def tunnel(stream: Stream) -> AsyncIterator[Endpoint]:
    """An address that leads to `stream`, for one connection from this very process."""
    address = UnixAddress(f"grpc-health-sidecar-{os.urandom(16).hex()}", abstract=True)
    with socket.socket(socket.AF_UNIX) as door:
        door.setblocking(False)
        door.bind(address.sockaddr)
        door.listen()
        carrier = asyncio.create_task(_carry(door, stream))
        try:
            yield socket.AF_UNIX, address.sockaddr
        finally:
            carrier.cancel()
            await asyncio.wait([carrier])
            if not carrier.cancelled():
                carrier.result()  # the sidecar's own fault, whatever the library made of it


async def _carry(door: socket.socket, stream: Stream) -> None:
    with await _admit(door) as inner:
        door.close()
        upward = asyncio.create_task(_upward(inner, stream))
        try:
            while data := await stream.receive():
                await asyncio.get_running_loop().sock_sendall(inner, data)
        except ConnectionError:
            pass  # the library has what it wanted
        finally:
            upward.cancel()
            await asyncio.wait([upward])
            if not upward.cancelled():
                upward.result()  # or an app that was never sent its request would get the blame


async def _admit(door: socket.socket) -> socket.socket:
    """Anyone in the pod can reach the socket, and would speak with the client certificate."""
    while True:
        # Not loop.sock_accept, which drops the connection if it is cancelled at the wrong moment.
        await readable(door)
        try:
            inner, _ = door.accept()
        except BlockingIOError:
            continue
        peer = inner.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(peer)[0] == os.getpid():
            inner.setblocking(False)
            return inner
        inner.close()


async def _upward(inner: socket.socket, stream: Stream) -> None:
    with suppress(ConnectionError):
        while data := await receive(inner):
            await stream.send(data)
