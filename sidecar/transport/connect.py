"""Opens a connection to the first of an app's addresses that accepts."""

import asyncio
import errno
import os
import socket
import struct
from typing import Any

from sidecar.transport import faults
from sidecar.transport.stream import Stream

Endpoint = tuple[socket.AddressFamily, Any]

_HEAD_START = 0.25
"""The next address is tried as well after this long, as in Happy Eyeballs (RFC 8305)."""


async def connect(endpoints: list[Endpoint]) -> Stream:
    """Raises the OSError that says most: the sidecar's own, or else a reset, or else the last."""
    if len(endpoints) == 1:
        return await _connect(*endpoints[0])
    untried = list(endpoints)
    attempts: list[asyncio.Task[Stream]] = []
    errors: list[BaseException] = []
    try:
        while untried or attempts:
            if untried:
                attempts.append(asyncio.create_task(_connect(*untried.pop(0))))
            done, _ = await asyncio.wait(
                attempts,
                timeout=_HEAD_START if untried else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            for attempt in done:
                attempts.remove(attempt)
                if (error := attempt.exception()) is None:
                    return attempt.result()
                errors.append(error)
    finally:
        for attempt in attempts:
            attempt.cancel()
            attempt.add_done_callback(_close_if_connected)
    own = [each for each in errors if faults.is_ours(each)]
    resets = [each for each in errors if faults.is_reset(each)]
    raise (own or resets or errors)[-1]


def _close_if_connected(attempt: "asyncio.Task[Stream]") -> None:
    if not attempt.cancelled() and attempt.exception() is None:
        attempt.result().sock.close()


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
