"""One connection to `grpc-listen`, carried to gRPC's own server a frame at a time.

Of HTTP/2 it reads only each frame's header (RFC 9113, section 4.1), to see calls begin and end.
"""

import asyncio
import socket
from contextlib import suppress
from typing import NamedTuple

from sidecar.listener.sockets import has_hung_up

MAX_UNANSWERED = 32 * 1024
"""The bytes of requests that may come between two answers. gRPC would keep any number."""

_TIME_IN_QUEUE = 1.0
"""Seconds after which a call has left gRPC's queue for its handler, where it can be cancelled."""

_CHUNK = 4096
_GREETING = len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
_HEADER = 9
_MAX_FRAME = _HEADER + 16 * 1024
_DATA, _HEADERS, _RST_STREAM = 0, 1, 3
_END_STREAM = 1


class _Frame(NamedTuple):
    kind: int
    flags: int
    stream: int
    whole: bytes


class CallLimit:
    """A semaphore that can be paused, for the calls beyond one on each connection."""

    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)
        self._open = asyncio.Event()
        self._open.set()

    def pause(self) -> None:
        """Admit no call until `resume`, so that the loop's time goes to new connections."""
        self._open.clear()

    def resume(self) -> None:
        self._open.set()

    async def wait_while_paused(self) -> None:
        await self._open.wait()

    async def acquire(self) -> None:
        await self._free.acquire()
        try:
            await self._open.wait()
        except asyncio.CancelledError:
            self._free.release()
            raise

    def release(self) -> None:
        self._free.release()


class RelayedConnection:
    """A caller's socket, joined to a socket of its own to gRPC's server.

    It may always have one call under way, and each further one waits for the shared `call_limit`.
    So a prober, which makes one call at a time, never queues behind a flood of calls.

    gRPC keeps a cancelled call in its queue, where no cap counts it. So a caller's cancellation is
    not passed on, and its hanging up only once its calls have ended or `_TIME_IN_QUEUE` has passed.
    """

    def __init__(self, caller: socket.socket, server: socket.socket, call_limit: CallLimit) -> None:
        self._loop = asyncio.get_running_loop()
        self._caller, self._server, self._call_limit = caller, server, call_limit
        self.since = self._loop.time()
        """When it connected, or when its latest call began."""
        self.calls: set[int] = set()
        """The streams that gRPC's server has been given, and has not ended."""
        self._at_rest = asyncio.Event()
        """Set while `calls` is empty."""
        self._at_rest.set()
        self._limited: set[int] = set()
        """Those of `calls` that count against the call limit."""
        self._latest_stream = 0
        self._unanswered_bytes = 0

    @property
    def has_asked(self) -> bool:
        return self._latest_stream > 0

    async def carry(self) -> None:
        """Until either side ends, or `cut` is called. Closes both sockets."""
        with self._caller, self._server:
            inwards = asyncio.create_task(self._carry_inwards())
            try:
                await self._carry_outwards()
            finally:
                inwards.cancel()
                for stream in list(self.calls):
                    self._end(stream)
                with suppress(asyncio.CancelledError):
                    await inwards

    def cut(self) -> None:
        for sock in (self._caller, self._server):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    async def _carry_inwards(self) -> None:
        try:
            with suppress(OSError):  # a reset is a goodbye
                await self._carry_greeting()
                await self._carry_calls()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._at_rest.wait(), _TIME_IN_QUEUE)
        finally:
            self.cut()

    async def _carry_greeting(self) -> None:
        missing = _GREETING
        while missing and (data := await self._loop.sock_recv(self._caller, missing)):
            await self._loop.sock_sendall(self._server, data)
            missing -= len(data)

    async def _carry_calls(self) -> None:
        unread = bytearray()
        while frame := await self._next_frame(self._caller, unread):
            if frame.kind == _RST_STREAM:
                continue
            if frame.kind == _HEADERS and frame.stream > self._latest_stream:
                if has_hung_up(self._caller):
                    return
                await self._begin(frame.stream)
            elif frame.kind == _DATA:
                self._unanswered_bytes += len(frame.whole)
                if self._unanswered_bytes > MAX_UNANSWERED:
                    return
            await self._loop.sock_sendall(self._server, frame.whole)

    async def _carry_outwards(self) -> None:
        unread = bytearray()
        with suppress(OSError):
            while frame := await self._next_frame(self._server, unread):
                with suppress(OSError):  # the caller has gone
                    await self._loop.sock_sendall(self._caller, frame.whole)
                is_trailers = frame.kind == _HEADERS and bool(frame.flags & _END_STREAM)
                if is_trailers or frame.kind == _RST_STREAM:
                    self._end(frame.stream)

    async def _begin(self, stream: int) -> None:
        if self.calls:
            await self._call_limit.acquire()
            self._limited.add(stream)
        elif self.has_asked:  # one call at a time, as from a balancer that keeps its connection
            await self._call_limit.wait_while_paused()
        self.calls.add(stream)
        self._at_rest.clear()
        self._latest_stream, self.since = stream, self._loop.time()

    def _end(self, stream: int) -> None:
        if stream in self.calls:
            self.calls.remove(stream)
            self._unanswered_bytes = 0
        if stream in self._limited:
            self._limited.remove(stream)
            self._call_limit.release()
        if not self.calls:
            self._at_rest.set()

    async def _next_frame(self, sock: socket.socket, unread: bytearray) -> _Frame | None:
        """None if the socket ends, or the frame is larger than the server allows."""
        await asyncio.sleep(0)  # a flood never blocks a read, and must not starve the loop
        while True:
            # The first three bytes give the length. Until all are there, this is too small a
            # guess, but still more than has been read.
            size = _HEADER + int.from_bytes(unread[:3])
            if len(unread) >= size:
                break
            if size > _MAX_FRAME:
                return None
            chunk = await self._loop.sock_recv(sock, _CHUNK)
            if not chunk:
                return None
            unread += chunk
        whole = bytes(unread[:size])
        del unread[:size]
        stream = int.from_bytes(whole[5:9]) & 0x7FFFFFFF  # the first bit is reserved
        return _Frame(kind=whole[3], flags=whole[4], stream=stream, whole=whole)
