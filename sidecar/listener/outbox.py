"""The bytes that a caller has yet to take."""

import socket
from collections import deque

from sidecar.credentials.tls import TlsLayer

_PIECE = 4096
_NOTHING = memoryview(b"")


class Outbox:
    """Copies nothing, and encrypts a piece at a time, so that slow readers can share one body."""

    def __init__(self) -> None:
        self._plain: deque[memoryview] = deque()
        self._wire = _NOTHING
        self.is_stuck = False
        """The socket did not take everything in the last `flush`."""

    def add(self, data: bytes | bytearray | memoryview) -> None:
        self._plain.append(memoryview(data))

    def clear(self) -> None:
        self._plain.clear()
        self._wire, self.is_stuck = _NOTHING, False

    def flush(self, sock: socket.socket, tls: TlsLayer | None) -> bool:
        """Whether the socket took everything, the handshake's bytes too. Raises OSError."""
        try:
            while wire := self._wire or self._next_piece(tls):
                self._wire = wire  # kept, should the socket take none of it
                self._wire = wire[sock.send(wire) :]
            self.is_stuck = False
        except BlockingIOError:
            self.is_stuck = True
        return not self.is_stuck

    def _next_piece(self, tls: TlsLayer | None) -> memoryview:
        plain = self._plain.popleft() if self._plain else _NOTHING
        if tls is None:
            return plain
        if len(plain) > _PIECE:
            self._plain.appendleft(plain[_PIECE:])
        return memoryview(tls.encrypt(bytes(plain[:_PIECE])))
