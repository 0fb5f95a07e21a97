"""The tunnel: lends a connection that the sidecar made to a client library.

    grpcio or aiohttp --abstract Unix socket--> tunnel --Stream, perhaps with TLS--> the app

Why it exists. grpcio cannot be handed an open socket, and its own connections do not suit a health
check:

- It cannot skip TLS verification (https://github.com/grpc/grpc/issues/22127).
- It reports a rejected client certificate as "Socket closed", just as it does a dying app, so one
  expired certificate would restart every pod.
- Closing a channel does not close a socket that still waits for a frozen app's first frame. That
  stays open for the 20 s of gRPC's connect timeout.
- Some frames from the app abort the process (see `checks/goaway.py`).

The sidecar therefore connects and shakes hands itself, with Python's `socket` and `ssl`. `http`
checks use the tunnel too, so that every kind of check has the same TLS and the same exact errors.

How it works. For one run of a check, the tunnel listens on an abstract Unix socket with a random
name. The library connects to that in plaintext. The tunnel accepts one connection, stops
listening, and copies bytes both ways until either side ends or the run does. It then closes the
library's connection, so no socket outlasts the run.

Who may connect. Every container of the pod can reach an abstract socket, and whoever used this
one would speak to the app with the sidecar's client certificate. So the tunnel asks the kernel who
each caller is, and closes on any that is not this process. If it refuses a caller and admits none,
the app was never asked, and the run's result is `internal`.
"""

import asyncio
import os
import socket
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from sidecar.parsing.address import UnixAddress
from sidecar.process.readable import readable
from sidecar.transport.faults import TunnelRefusedError
from sidecar.transport.stream import Stream, receive

_CREDENTIALS = struct.Struct("iII")


@asynccontextmanager
async def tunnel(
    stream: Stream, incoming: Callable[[bytes], bytes] = bytes
) -> AsyncIterator[UnixAddress]:
    """An address that leads to `stream`, for one connection from this very process.

    The library is given what `incoming` makes of the app's bytes.
    """
    address = UnixAddress(f"grpc-health-sidecar-{os.urandom(16).hex()}", abstract=True)
    with socket.socket(socket.AF_UNIX) as listening:
        listening.setblocking(False)
        listening.bind(address.sockaddr)
        listening.listen()
        carrier = asyncio.create_task(_carry(listening, stream, incoming))
        try:
            yield address
        finally:
            carrier.cancel()
            await asyncio.wait([carrier])
            if not carrier.cancelled():
                carrier.result()  # the sidecar's own fault, whatever the library made of it


async def _carry(
    listening: socket.socket, stream: Stream, incoming: Callable[[bytes], bytes]
) -> None:
    with await _admit(listening) as library:
        listening.close()
        to_the_app = asyncio.create_task(_copy_to_the_app(library, stream))
        try:
            while data := await stream.receive():
                await asyncio.get_running_loop().sock_sendall(library, incoming(data))
        except ConnectionError:
            pass  # the library has what it wanted
        finally:
            to_the_app.cancel()
            await asyncio.wait([to_the_app])
            if not to_the_app.cancelled():
                to_the_app.result()  # or an app that was never sent its request would get the blame


async def _admit(listening: socket.socket) -> socket.socket:
    """The first connection from this process. Raises TunnelRefusedError if only others came."""
    has_refused = False
    while True:
        # Not loop.sock_accept, which drops the connection if it is cancelled at the wrong moment.
        try:
            await readable(listening)
        except asyncio.CancelledError:  # the run has ended
            if has_refused:
                raise TunnelRefusedError from None
            raise
        try:
            caller, _ = listening.accept()
        except BlockingIOError:
            continue
        if _is_this_process(caller):
            caller.setblocking(False)
            return caller
        caller.close()
        has_refused = True


def _is_this_process(caller: socket.socket) -> bool:
    """Linux gives the caller's process ID. Some releases of gVisor give its thread's."""
    credentials = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    caller_id, _user, _group = _CREDENTIALS.unpack(credentials)
    return caller_id == os.getpid() or os.path.exists(f"/proc/self/task/{caller_id}")


async def _copy_to_the_app(library: socket.socket, stream: Stream) -> None:
    with suppress(ConnectionError):
        while data := await receive(library):
            await stream.send(data)
