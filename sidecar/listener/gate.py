"""The gate: accepts the HTTP port's connections, and limits their number, their lives and pace.

Why it exists. The kubelet restarts the app if this port does not answer, so no other caller may
use up the sidecar's memory, descriptors or time. aiohttp on asyncio's own server does not ensure
that. It has no cap on connections (https://github.com/aio-libs/aiohttp/issues/675), and keeps a
half-sent request open for ever. asyncio accepts a whole backlog before any cap could act, takes
256 KiB for each TLS connection, and stops accepting for a second when it is out of descriptors.
Neither can skip a PROXY header ahead of TLS.

How it works. The gate knows no HTTP. It accepts a socket and wraps it in a `Connection`, which
reads the bytes and serves as the transport of an aiohttp protocol. Each connection tells the gate
when its state changes, and the gate does what concerns them all:

- The cap. A connection is either resting, or busy with a request that has not been answered yet.
  At the cap, the longest-resting one is closed to make room. If all are busy, new ones wait a
  moment in the kernel's backlog, and then the longest-busy is told to give way. Otherwise a crowd
  that waits for one slow dependency would keep the liveness prober out.
- Memory. Only a few connections may hold a large request or a large unread reply.
- Time. Each iteration of the event loop serves only a few new connections and a few old ones.
- Deadlines. One timer closes every connection that is overdue.
- Descriptors. A few are kept in reserve, so that a prober can be accepted when none is left.
"""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Callable, Iterable
from itertools import islice

from sidecar.core.specs import Limits
from sidecar.credentials.rotation import Rotating
from sidecar.errors import EXHAUSTION
from sidecar.listener.connection import Connection, State
from sidecar.listener.sockets import has_backlog
from sidecar.process.heap import Trimmer

log = logging.getLogger("sidecar")

_BATCH = 16
"""New connections in one iteration of the event loop, and likewise old ones that resume. So an
iteration stays short under any flood, and a check, which takes many, still ends in time."""

MAX_LARGE = 64
"""Connections that hold far more memory than a prober's, whether they rest or are busy."""

_BUSY = {State.ANSWERING, State.WAITING}

_SPARE_DESCRIPTORS = 4
"""Kept open on /dev/null, to be closed when there is no other way to accept a prober."""
_RETRY_ACCEPT = 0.05
_CROWDED_WAIT = 0.25
"""At the cap, a connection may be busy for this long before it is told to give way."""
_TIME_TO_ASK = 0.5
"""A silent connection this new is more likely a prober than an idler."""


class Gate:
    def __init__(
        self,
        sockets: list[socket.socket],
        new_protocol: Callable[[Connection], asyncio.Protocol],
        limits: Limits,
        tls: Rotating[ssl.SSLContext] | None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._sockets, self._new_protocol = sockets, new_protocol
        self._limits, self._tls = limits, tls
        self._finishing = False
        # Each connection is in one of these two, oldest first, with the time when it got there.
        self._resting: dict[Connection, float] = {}
        self._busy: dict[Connection, float] = {}
        # These are sets that keep their order of arrival.
        self._large: dict[Connection, None] = {}
        self._handshakes: dict[Connection, None] = {}
        """Those that wait for the TLS files to be read again."""
        self._ready: dict[Connection, None] = {}
        """Those that are ready to shake hands or to ask again, and are resumed in batches."""
        self._refreshing: asyncio.Task[None] | None = None
        self._spares: list[int] = []
        self._trimmer = Trimmer()
        self._next_batch: asyncio.Handle | None = None
        self._sweep: asyncio.TimerHandle | None = None
        self._retry: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Begin to accept, at first or after a pause."""
        if self._retry is not None:
            self._retry.cancel()
        self._retry = None
        for sock in self._sockets:
            self._loop.add_reader(sock, self._accept, sock)
        self._restock()

    async def finish(self) -> None:
        """Answer whoever has connected by now, within `header-timeout` or a check's own."""
        self._finishing = True
        for connection in self._all():
            connection.is_last = True
        give_up = self._loop.time() + self._limits.header_timeout
        # Callers in the backlog have already been told that they are connected.
        while has_backlog(self._sockets) and self._loop.time() < give_up:
            await asyncio.sleep(0.001)
        self._stop_listening()
        while self._busy or (self._loop.time() < give_up and self._is_anyone_owed()):
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        self._stop_listening()
        for connection in self._all():
            connection.abort()
        if self._sweep is not None:
            self._sweep.cancel()
        while self._spares:
            os.close(self._spares.pop())
        if self._refreshing is not None:
            await self._refreshing

    def _all(self) -> list[Connection]:
        return [*self._resting, *self._busy]

    def _is_anyone_owed(self) -> bool:
        """Whether a resting connection is amid a question or an answer, or about to ask."""
        for connection, since in self._resting.items():
            if connection.state is State.OPENING:
                if self._loop.time() - since < _TIME_TO_ASK:
                    return True
            elif connection.state is not State.IDLE:
                return True
        return False

    # What each state of a connection needs from the gate.

    def _note(self, connection: Connection) -> None:
        state = connection.state
        if state is State.CLOSED:
            self._forget(connection)
            return
        if state in _BUSY and connection in self._resting:
            del self._resting[connection]
            self._busy[connection] = self._loop.time()
        elif state not in _BUSY and connection in self._busy:
            self._leave_busy(connection)
            self._resting[connection] = self._loop.time()
        if state is State.AWAITING_TLS:
            self._refresh_tls_for(connection)
        elif state is State.QUEUED:
            self._enqueue(connection)
        self._weigh(connection)

    def _forget(self, connection: Connection) -> None:
        self._resting.pop(connection, None)
        self._large.pop(connection, None)
        self._leave_busy(connection)
        self._restock()  # before a check takes the descriptor that was just freed

    def _leave_busy(self, connection: Connection) -> None:
        was_busy = self._busy.pop(connection, None) is not None
        if was_busy and self._retry is not None:
            self.start()  # there is room again

    def _weigh(self, connection: Connection) -> None:
        if not connection.holds_much_memory:
            self._large.pop(connection, None)
            return
        self._large[connection] = None
        if len(self._large) > MAX_LARGE:
            oldest = _first(self._large)
            del self._large[oldest]
            oldest.give_way()

    def _refresh_tls_for(self, connection: Connection) -> None:
        """A handshake uses files that have just been read. Those that come meanwhile share that."""
        if not self._handshakes:
            self._refreshing = self._loop.create_task(self._refresh_tls())
        self._handshakes[connection] = None

    async def _refresh_tls(self) -> None:
        assert self._tls is not None
        try:
            await self._tls.refresh()
        except Exception:
            log.exception("reading the listener's files failed on a bug in the sidecar")
        waiting, self._handshakes = self._handshakes, {}
        for connection in waiting:
            self._enqueue(connection)

    def _enqueue(self, connection: Connection) -> None:
        self._ready[connection] = None
        if self._next_batch is None:
            self._next_batch = self._loop.call_soon(self._resume_a_batch)

    def _resume_a_batch(self) -> None:
        try:
            for connection in list(islice(self._ready, _BATCH)):
                del self._ready[connection]
                if self._tls is not None and connection.state is State.AWAITING_TLS:
                    connection.start_tls(self._tls.current())
                else:
                    connection.resume()
        finally:  # asyncio logs a bug in one connection, and the others are still resumed
            self._next_batch = self._loop.call_soon(self._resume_a_batch) if self._ready else None

    # Accepting.

    def _accept(self, listening: socket.socket) -> None:
        for attempt in range(_BATCH):
            is_anyone_waiting = attempt == 0  # the loop said so; later it is not known
            if len(self._busy) >= self._limits.max_connections:
                if is_anyone_waiting:
                    self._hurry_the_longest_busy()
                break
            try:
                sock, _ = listening.accept()
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno not in EXHAUSTION:
                    continue  # the caller gave up first
                if is_anyone_waiting:
                    self._free_a_descriptor()
                break
            self._admit(sock)

    def _admit(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        if len(self._resting) + len(self._busy) >= self._limits.max_connections:
            _first(self._resting).abort()
        connection = Connection(
            sock, self._limits, self._new_protocol, self._note, uses_tls=self._tls is not None
        )
        connection.is_last = self._finishing
        self._resting[connection] = self._loop.time()
        self._plan_sweep()
        connection.read()  # the question has usually arrived already

    def _hurry_the_longest_busy(self) -> None:
        self._pause()
        oldest = _first(self._busy)
        if self._loop.time() - self._busy[oldest] > _CROWDED_WAIT:
            oldest.give_way()

    def _free_a_descriptor(self) -> None:
        """Out of descriptors, a prober must still hear `internal` rather than nothing."""
        if self._spares:
            os.close(self._spares.pop())
            return
        oldest = next(iter(self._resting), None)
        if oldest is not None and self._loop.time() - self._resting[oldest] > _TIME_TO_ASK:
            oldest.abort()  # which restocks a spare, for the next attempt
        else:
            self._pause()

    def _restock(self) -> None:
        while len(self._spares) < _SPARE_DESCRIPTORS:
            try:
                self._spares.append(os.open(os.devnull, os.O_RDONLY))
            except OSError:
                return

    def _pause(self) -> None:
        for sock in self._sockets:
            self._loop.remove_reader(sock)
        if self._retry is None:
            self._retry = self._loop.call_later(_RETRY_ACCEPT, self.start)

    def _stop_listening(self) -> None:
        while self._sockets:
            self._loop.remove_reader(self._sockets[-1])
            self._sockets.pop().close()
        if self._retry is not None:
            self._retry.cancel()

    # Deadlines.

    def _plan_sweep(self) -> None:
        """One timer serves every deadline, and an idle sidecar has none."""
        if self._sweep is None and (self._resting or self._busy):
            soonest = min(self._limits.header_timeout, self._limits.idle_timeout)
            self._sweep = self._loop.call_later(min(1.0, soonest / 4), self._close_overdue)

    def _close_overdue(self) -> None:
        self._sweep, now = None, self._loop.time()
        self._plan_sweep()  # first, so that no surprise below ends the deadlines for good
        for connection in self._all():
            if connection.deadline <= now:
                connection.abort()
        self._trimmer.trim_after_work()  # this timer runs just after any spell of work


def _first(connections: Iterable[Connection]) -> Connection:
    return next(iter(connections))
