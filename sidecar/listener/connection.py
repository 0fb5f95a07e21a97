"""One caller's connection: a PROXY header, TLS, and then one question (a request) at a time.

Nothing more is read until the last answer has been taken, so no caller can pile up work. A caller
that keeps its connection goes round these states:

    OPENING -> ASKING -> ANSWERING -> SENDING -> QUEUED -> IDLE -> ASKING

In any state, `close` leads to CLOSING and `abort` to CLOSED. The gate aborts a connection at its
deadline. `_RULES` says which states read from the socket, and which start a new deadline.
"""

import asyncio
import math
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from operator import attrgetter
from typing import Any, NamedTuple

from sidecar.core.specs import Limits
from sidecar.credentials.tls import TlsLayer
from sidecar.listener import proxy_protocol
from sidecar.listener.outbox import Outbox

_CHUNK = 4096
_MAX_DISCARDED = 64 * 1024


class State(IntEnum):  # a plain Enum hashes in Python, which every request would pay for
    """What a connection waits for."""

    OPENING = auto()  # the first byte after any PROXY header
    AWAITING_TLS = auto()  # the gate's `start_tls`
    ASKING = auto()  # the rest of the question, which the protocol marks with `hold`
    ANSWERING = auto()  # the protocol's `release` or `close`
    WAITING = auto()  # the same, while a check runs
    SENDING = auto()  # the caller to take the answer
    QUEUED = auto()  # the gate's `resume`
    IDLE = auto()  # the next question's first byte
    CLOSING = auto()  # the caller to take the last answer
    LINGERING = auto()  # the caller to stop sending
    CLOSED = auto()


class _Rule(NamedTuple):
    reads: bool
    time_allowed: Callable[[Limits], float] | None = None
    """From when the state is entered. With None, the earlier deadline still holds."""


_HEADER_TIMEOUT, _IDLE_TIMEOUT = attrgetter("header_timeout"), attrgetter("idle_timeout")
_RULES = {
    State.OPENING: _Rule(reads=True, time_allowed=_HEADER_TIMEOUT),
    State.AWAITING_TLS: _Rule(reads=False),
    State.ASKING: _Rule(reads=True),
    State.ANSWERING: _Rule(reads=False),
    State.WAITING: _Rule(reads=False, time_allowed=lambda _: math.inf),  # the check has a timeout
    State.SENDING: _Rule(reads=False, time_allowed=_HEADER_TIMEOUT),
    State.QUEUED: _Rule(reads=False, time_allowed=_IDLE_TIMEOUT),
    State.IDLE: _Rule(reads=True),
    State.CLOSING: _Rule(reads=False, time_allowed=_HEADER_TIMEOUT),
    State.LINGERING: _Rule(reads=True),
    State.CLOSED: _Rule(reads=False),
}
_WITH_A_QUESTION = {State.AWAITING_TLS, State.ASKING, State.ANSWERING, State.WAITING}
_ENDING = {State.CLOSING, State.LINGERING, State.CLOSED}


class Connection(asyncio.Transport):
    """The protocol's transport. `on_change` is called after each step that may concern the gate."""

    def __init__(
        self,
        sock: socket.socket,
        limits: Limits,
        new_protocol: Callable[["Connection"], asyncio.Protocol],
        on_change: Callable[["Connection"], None],
        *,
        uses_tls: bool,
    ) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._sock, self._limits, self._uses_tls = sock, limits, uses_tls
        self._new_protocol, self._on_change = new_protocol, on_change

        self.state = State.OPENING
        self.deadline = math.inf
        self._enter(State.OPENING)
        self.is_last = False
        """The protocol should close it after the next answer."""
        self._linger = False
        self._protocol: asyncio.Protocol | None = None
        self._tls: TlsLayer | None = None
        self._give_up: Callable[[], None] | None = None
        self._unread = b""
        """Input put by: part of a PROXY header, the TLS hello, or the next question."""
        self._received = 0
        """The bytes read for this question, or discarded while LINGERING."""
        self._is_large = False
        self._outbox = Outbox()
        self._watching = (False, False)
        """Whether the loop watches the socket for reading, and for writing."""

    # For the gate.

    @property
    def holds_much_memory(self) -> bool:
        """It holds more input than any prober sends, or an answer that the socket cannot take."""
        if self.state in _WITH_A_QUESTION:
            return self._is_large or self._received > _CHUNK
        return self._outbox.is_stuck or len(self._unread) > _CHUNK

    def read(self) -> None:
        try:
            data = self._sock.recv(_CHUNK)
        except BlockingIOError:
            self._watch()
            return
        except OSError:  # a reset is how balancers say goodbye
            data = b""
        self._received += len(data)
        if not data:
            self.abort()
        elif self.state is State.LINGERING:
            if self._received > _MAX_DISCARDED:
                self.abort()
        elif self.state is State.OPENING:
            self._skip_proxy_header(data)
        else:
            self._deliver(self._decrypt(data))
        self._settle()

    def start_tls(self, context: ssl.SSLContext) -> None:
        if self.state is State.AWAITING_TLS:
            self._tls = TlsLayer(context)
            self._enter(State.ASKING)
            self._deliver(self._decrypt(self._take_unread()))
            self._settle()

    def resume(self) -> None:
        if self.state is State.QUEUED:
            self._enter(State.IDLE)
            self._deliver(self._take_unread())
            self._settle()

    def give_way(self) -> None:
        """The gate needs the room. A caller that waits for a check is answered without it."""
        if self.state is not State.WAITING:
            self.abort()
        elif self._give_up is not None:
            give_up, self._give_up = self._give_up, None
            give_up()

    # For the protocol.

    def hold(self, unread: bytes) -> None:
        """A question is whole. `unread` followed it, and is delivered again after the answer."""
        if self.state is State.ASKING:
            self._unread = unread
            self._enter(State.ANSWERING)

    @contextmanager
    def waiting(self, give_up: Callable[[], None]) -> Iterator[None]:
        """The answer takes its time, which is not the caller's fault. `give_up` ends the wait."""
        if self.state is State.ANSWERING:
            self._give_up = give_up
            self._enter(State.WAITING)
        try:
            yield
        finally:
            self._give_up = None

    def release(self) -> None:
        """The answer has been written, and the caller may ask again."""
        if self.state not in _ENDING:
            self._enter(State.SENDING)
            self._send()

    def linger(self) -> None:
        """Make this answer the last, though the caller may still be sending.

        To close with its bytes unread would reset the connection, and lose the answer.
        """
        self.is_last = self._linger = True

    def mark_large(self) -> None:
        """The question takes far more memory, once parsed, than a prober's does."""
        self._is_large = True

    def write(self, data: Any) -> None:
        if data and self.state not in _ENDING:
            self._outbox.add(data)
            if not self._flush():
                self._settle()

    def writelines(self, list_of_data: Iterable[Any]) -> None:
        self.write(b"".join(list_of_data))

    def is_closing(self) -> bool:
        return self.state in _ENDING

    def close(self) -> None:
        if self.state not in _ENDING:
            self._enter(State.CLOSING)
            self._send()

    def abort(self) -> None:
        if self.state is State.CLOSED:
            return
        self.state = State.CLOSED
        self._outbox.clear()
        self._watch()
        self._sock.close()
        self._on_change(self)
        self._end_protocol()

    # The steps.

    def _enter(self, state: State) -> None:
        time_allowed = _RULES[state].time_allowed
        if state is State.ASKING and self.state is State.IDLE:
            # A question has one deadline from its first byte, so trickling earns it no more time.
            time_allowed = _HEADER_TIMEOUT
        if time_allowed is not None:
            self.deadline = self._loop.time() + time_allowed(self._limits)
        self.state = state

    def _skip_proxy_header(self, data: bytes) -> None:
        data = self._take_unread() + data
        try:
            length = proxy_protocol.header_length(data)
        except ValueError:
            self.abort()
            return
        if length is None or length == len(data):
            self._unread = data  # a whole header is kept too, so that no second one is skipped
        elif self._uses_tls:
            self._unread = data[length:]
            self._enter(State.AWAITING_TLS)
        else:
            self._deliver(data[length:])

    def _take_unread(self) -> bytes:
        unread, self._unread = self._unread, b""
        return unread

    def _decrypt(self, data: bytes) -> bytes:
        if self._tls is None:
            return data
        try:
            plain = self._tls.decrypt(data)
        except ssl.SSLError:
            self.linger()  # so that the alert arrives, which tells the caller why
            self.close()
            return b""
        self._flush()  # the handshake's next step
        return plain

    def _deliver(self, data: bytes) -> None:
        if data and self.state not in _ENDING:
            if self.state is not State.ASKING:
                self._enter(State.ASKING)
            if self._protocol is None:
                self._protocol = self._new_protocol(self)
                self._protocol.connection_made(self)
            self._protocol.data_received(data)
        said_goodbye = self._tls is not None and self._tls.closed
        if said_goodbye and _RULES[self.state].reads:  # with no whole question left to answer
            self.close()

    def _flush(self) -> bool:
        """Whether the socket took everything."""
        try:
            return self._outbox.flush(self._sock, self._tls)
        except OSError:
            self.abort()
            return False

    def _send(self) -> None:
        if self._flush():
            if self.state is State.SENDING:
                self._received = len(self._unread)
                self._enter(State.QUEUED)
            elif self.state is State.CLOSING:
                self._say_goodbye()
        self._settle()

    def _say_goodbye(self) -> None:
        try:
            if self._tls is not None:
                self._sock.send(self._tls.encrypt(last=True))
            if self._linger:
                self._sock.shutdown(socket.SHUT_WR)
                self._received = 0
                self._enter(State.LINGERING)
                self._end_protocol()  # which frees the question
                return
        except OSError:
            pass  # the caller has gone
        self.abort()

    def _end_protocol(self) -> None:
        if self._protocol is not None:
            self._loop.call_soon(self._protocol.connection_lost, None)
            self._protocol = None

    def _settle(self) -> None:
        """Ends each step: the loop hears what to watch for, and the gate of the new state."""
        if self.state is not State.CLOSED:
            self._watch()
            self._on_change(self)

    def _watch(self) -> None:
        was_reading, was_writing = self._watching
        reading, writing = _RULES[self.state].reads, self._outbox.is_stuck
        self._watching = (reading, writing)
        if reading and not was_reading:
            self._loop.add_reader(self._sock.fileno(), self.read)
        elif was_reading and not reading:
            self._loop.remove_reader(self._sock.fileno())
        if writing and not was_writing:
            self._loop.add_writer(self._sock.fileno(), self._send)
        elif was_writing and not writing:
            self._loop.remove_writer(self._sock.fileno())
