"""Opens a connection to the first of an app's addresses that accepts."""

import asyncio
import errno
import os
import socket
import struct
from contextlib import suppress
from typing import Any

from sidecar.transport import faults
from sidecar.transport.stream import Stream

Endpoint = tuple[socket.AddressFamily, Any]

_HEAD_START = 0.25
"""The next address is tried as well after this long, as in Happy Eyeballs (RFC 8305)."""


async def connect(endpoints: list[Endpoint]) -> Stream:
    """Raises the OSError that says most: the sidecar's own, or else a reset, or else the last."""
    untried = list(endpoints)
    pending: dict[socket.socket, Any] = {}  # each that is still connecting, and its address
    errors: list[OSError] = []
    try:
        while untried or pending:
            if untried:
                family, sockaddr = untried.pop(0)
                try:
                    pending[_new_socket(family)] = sockaddr
                except OSError as error:
                    errors.append(error)
                    continue
            has_failed = False
            for sock, sockaddr in list(pending.items()):
                try:
                    if _try_to_connect(sock, sockaddr):
                        del pending[sock]
                        return Stream(sock)
                except OSError as error:
                    del pending[sock]
                    sock.close()
                    errors.append(error)
                    has_failed = True
            if pending and not (has_failed and untried):
                await _any_writable(list(pending), _HEAD_START if untried else None)
    finally:
        for sock in pending:
            sock.close()
    own = [each for each in errors if faults.is_ours(each)]
    resets = [each for each in errors if faults.is_reset(each)]
    raise (own or resets or errors)[-1]


def _new_socket(family: socket.AddressFamily) -> socket.socket:
    sock = socket.socket(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    if family != socket.AF_UNIX:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def _try_to_connect(sock: socket.socket, sockaddr: Any) -> bool:
    """Begin to connect, or see how that has gone. False means not yet. Raises OSError."""
    code = sock.connect_ex(sockaddr)
    if code == errno.EINPROGRESS:
        code = sock.connect_ex(sockaddr)  # inside a pod it is usually settled already
    if code == errno.EALREADY:
        return False
    if code == errno.EAGAIN and sock.family == socket.AF_UNIX:
        raise TimeoutError  # the app has stopped accepting, and its backlog is full
    if code == errno.EADDRNOTAVAIL:
        # A host without ::1 says the same. UDP has ports of its own, and this sends nothing.
        with socket.socket(sock.family, socket.SOCK_DGRAM) as route:
            route.connect(sockaddr)
        raise faults.NoPortsError
    if code not in (0, errno.EISCONN):
        raise OSError(code, os.strerror(code))
    if sock.family != socket.AF_UNIX and sock.getsockname()[:2] == sockaddr[:2]:
        # The kernel gave the socket the dead app's own port. A reset frees it for the app at once.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    return True


async def _any_writable(socks: list[socket.socket], timeout: float | None) -> None:
    """A socket becomes writable when its connect succeeds or fails."""
    loop, settled = asyncio.get_running_loop(), asyncio.Event()
    for sock in socks:
        loop.add_writer(sock.fileno(), settled.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await settled.wait()
    finally:
        for sock in socks:
            loop.remove_writer(sock.fileno())
