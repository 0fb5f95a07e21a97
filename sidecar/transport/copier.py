"""Copies bytes one way between two sockets, holding no more than one piece at a time."""

import asyncio
import socket
from collections.abc import Callable

from sidecar.transport import faults


class Copier:
    """Waits for `source` to be readable, calls `read`, and writes the result to `sink`.

    `read` returns the bytes that have come, and whether they are the last. `on_end` is called
    once, unless `stop` comes first. It gets the sidecar's own failure, or None if a socket simply
    ended or broke.
    """

    def __init__(
        self,
        source: socket.socket,
        read: Callable[[], tuple[bytes, bool]],
        sink: socket.socket,
        on_end: Callable[[Exception | None], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._source, self._read, self._sink, self._on_end = source, read, sink, on_end
        self._unsent, self._is_last = b"", False
        self._waits_for: socket.socket | None = None

    def start(self) -> None:
        self._step()

    def stop(self) -> None:
        self._wait_for(None)

    def _step(self) -> None:
        try:
            if not self._unsent:
                self._unsent, self._is_last = self._read()
            if self._unsent:
                self._unsent = self._unsent[self._sink.send(self._unsent) :]
        except BlockingIOError:
            pass
        except Exception as error:
            is_broken = isinstance(error, OSError) and not faults.is_ours(error)
            self._end(None if is_broken else error)
            return
        if self._unsent:
            self._wait_for(self._sink)
        elif self._is_last:
            self._end(None)
        else:
            self._wait_for(self._source)

    def _end(self, failure: Exception | None) -> None:
        self.stop()
        self._on_end(failure)

    def _wait_for(self, sock: socket.socket | None) -> None:
        if sock is self._waits_for:
            return
        if self._waits_for is self._source:
            self._loop.remove_reader(self._source.fileno())
        elif self._waits_for is self._sink:
            self._loop.remove_writer(self._sink.fileno())
        if sock is self._source:
            self._loop.add_reader(self._source.fileno(), self._step)
        elif sock is self._sink:
            self._loop.add_writer(self._sink.fileno(), self._step)
        self._waits_for = sock
