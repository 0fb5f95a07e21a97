"""The tunnel: lends a connection that the sidecar made to a client library.

    grpcio or aiohttp --abstract Unix socket--> tunnel --Stream, perhaps with TLS--> the app

Why it exists. grpcio cannot be handed an open socket (https://github.com/grpc/grpc/issues/23760),
and its own connections do not suit a health check:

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
from contextlib import asynccontextmanager

from sidecar.parsing.address import UnixAddress
from sidecar.transport.copier import Copier
from sidecar.transport.faults import TunnelRefusedError
from sidecar.transport.stream import CHUNK, Stream

_CREDENTIALS = struct.Struct("iII")


@asynccontextmanager
async def tunnel(
    stream: Stream, incoming: Callable[[bytes], bytes] = bytes
) -> AsyncIterator[UnixAddress]:
    """An address that leads to `stream`, for one connection from this very process.

    The library is given what `incoming` makes of the app's bytes.
    """
    address = UnixAddress(f"grpc-health-sidecar-{os.urandom(16).hex()}", abstract=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as listening:
        listening.bind(address.sockaddr)
        listening.listen()
        opened = _Tunnel(listening, stream, incoming)
        try:
            yield address
        finally:
            opened.close()
            if opened.failure is not None:
                raise opened.failure  # the sidecar's own fault, whatever the library made of it


class _Tunnel:
    """It works in the event loop's callbacks, since a task for each direction costs more CPU."""

    def __init__(
        self, listening: socket.socket, stream: Stream, incoming: Callable[[bytes], bytes]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._listening, self._stream, self._incoming = listening, stream, incoming
        self._library: socket.socket | None = None
        self._copiers: list[Copier] = []
        self.failure: Exception | None = None
        self._is_listening = True
        self._loop.add_reader(listening.fileno(), self._accept)

    def close(self) -> None:
        self._stop_listening()
        while self._copiers:
            self._copiers.pop().stop()
        if self._library is not None:
            self._library.close()

    def _stop_listening(self) -> None:
        if self._is_listening:
            self._is_listening = False
            self._loop.remove_reader(self._listening.fileno())
            self._listening.close()

    def _accept(self) -> None:
        try:
            caller, _ = self._listening.accept()
            is_ours = _is_this_process(caller)
        except BlockingIOError:
            return
        except OSError as error:
            self._end(error)
            return
        if not is_ours:
            caller.close()
            self.failure = TunnelRefusedError()  # unless the library still comes
            return
        caller.setblocking(False)
        self._library, self.failure = caller, None
        self._stop_listening()
        self._copiers = [
            Copier(self._stream.sock, self._from_the_app, caller, self._end),
            Copier(caller, self._from_the_library, self._stream.sock, self._end_of_requests),
        ]
        for copier in self._copiers:  # which is emptied if the first ends the tunnel
            copier.start()

    def _from_the_app(self) -> tuple[bytes, bool]:
        data, is_last = self._stream.receive_now()
        return self._incoming(data), is_last

    def _from_the_library(self) -> tuple[bytes, bool]:
        assert self._library is not None
        data = self._library.recv(CHUNK)
        return self._stream.encode(data), not data

    def _end(self, failure: Exception | None) -> None:
        self.failure = self.failure or failure
        self.close()

    def _end_of_requests(self, failure: Exception | None) -> None:
        """An app that takes no more may still have sent an answer, or a TLS alert."""
        if failure is not None:
            self._end(failure)


def _is_this_process(caller: socket.socket) -> bool:
    """Linux gives the caller's process ID. Some releases of gVisor give its thread's."""
    credentials = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    caller_id, _user, _group = _CREDENTIALS.unpack(credentials)
    return caller_id == os.getpid() or os.path.exists(f"/proc/self/task/{caller_id}")
