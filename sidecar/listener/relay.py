"""The relay: accepts the connections of `grpc-listen` on behalf of gRPC's own server.

    caller --TCP--> RelayedConnection --abstract Unix socket--> gRPC's server --> GrpcListener

Why it exists. Connections and calls take memory, so they need a cap. At its own caps, gRPC's server
refuses whoever comes next, and that may be the kubelet: a crowd on this port would fail the
liveness probe and restart a healthy app. That server has no way to close an old connection, or to
make a caller wait, so the relay stands in front of it and does both.

How it works. The relay accepts each caller, opens a connection of its own to gRPC's server, and
copies HTTP/2 frames between the two. From their headers it knows which connections have a call
under way. Below the cap on connections it does nothing more, and every call waits for its answer.

At the cap, a new caller stays in the kernel's backlog until the relay has made room. The relay
takes the first of these steps that it can:

1. Close a connection that has had its answer.
2. Close one that has not asked anything, and has had the time to.
3. End the wait of a call that has had the time to be answered. A check that is still running is
   then `internal` for that call, which passes liveness.
4. Close the connections that have been stuck for a second.

"The time" is long enough for a check with the default timeout, so a burst of callers all get the
real answer. Once the port has been full for that long, it is short, so that the backlog moves.
"""

import asyncio
import logging
import math
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack

from sidecar.listener.relayed import CallLimit, RelayedConnection
from sidecar.listener.sockets import has_backlog, has_hung_up
from sidecar.process.readable import readable

log = logging.getLogger("sidecar")

_BATCH = 16
"""New connections in one iteration of the event loop."""
_RETRY = 0.01
_PATIENCE = 0.8
"""At the cap, how long a caller may take to ask, and how long its call may wait for a check."""
_PATIENCE_IN_A_FLOOD = 0.15
"""Likewise, once the port has been full for `_PATIENCE`."""
_CALM = 1.0
"""A flood is over when no caller has had to wait for room for this long."""
_STUCK = 1.0
"""If no room can be made for this long, the callers never finish asking or never read."""

EndWaits = Callable[[int, float], bool]
"""Ends up to that many of the oldest waits, of those older than that. Says whether it ended any."""


class Relay:
    def __init__(self, max_connections: int, max_further_calls: int, end_waits: EndWaits) -> None:
        """`max_further_calls` is the number of calls at a time, beyond one on each connection."""
        self._loop = asyncio.get_running_loop()
        self._max_connections, self._call_limit = max_connections, CallLimit(max_further_calls)
        self._end_waits = end_waits
        self._full_since = self._last_full = -math.inf
        self._name = f"grpc-health-sidecar-{os.urandom(8).hex()}"
        self.server_address = f"unix-abstract:{self._name}"
        """Where gRPC's server must listen."""
        self._sockets: list[socket.socket] = []
        self._connections: set[RelayedConnection] = set()
        """Those that count against the cap. One that is cut leaves before its task has ended."""
        self._accepting: list[asyncio.Task[None]] = []
        self._carrying: set[asyncio.Task[None]] = set()

    def start(self, sockets: list[socket.socket]) -> None:
        self._sockets = sockets
        self._accepting = [asyncio.create_task(self._accept_for_ever(each)) for each in sockets]

    async def stop_listening(self, patience: float) -> None:
        """For `patience` seconds at most, callers who have connected still get to ask."""
        give_up = self._loop.time() + patience
        while has_backlog(self._sockets) and self._loop.time() < give_up:
            await asyncio.sleep(_RETRY)
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        while self._sockets:
            self._sockets.pop().close()
        self._call_limit.resume()
        # When it stops, gRPC's server refuses the calls that no handler has taken up yet.
        while any(map(self._may_be_asking, self._connections)) and self._loop.time() < give_up:
            await asyncio.sleep(_RETRY)

    async def close(self, patience: float) -> None:
        """After gRPC's server has stopped, callers have `patience` seconds to take its answers."""
        if self._carrying:
            await asyncio.wait(self._carrying, timeout=patience)
        for connection in self._connections:
            connection.cut()
        await asyncio.gather(*self._carrying)

    async def _accept_for_ever(self, listening: socket.socket) -> None:
        while True:
            try:
                for _ in range(_BATCH):
                    await self._accept(listening)
                await asyncio.sleep(0)
            except OSError:  # out of descriptors, or the caller gave up first
                self._call_limit.resume()
                await asyncio.sleep(_RETRY)
            except Exception:
                log.exception("accepting on grpc-listen failed on a bug in the sidecar")
                await asyncio.sleep(1)

    async def _accept(self, listening: socket.socket) -> None:
        """A caller stays in the backlog until there is room, so `stop_listening` sees it wait."""
        if has_backlog(self._sockets):  # a prober may be among those who wait
            self._call_limit.pause()
        else:
            self._call_limit.resume()
        if not has_backlog([listening]):
            await readable(listening)
        await self._make_room()
        with ExitStack() as until_carried:
            caller, _ = listening.accept()
            until_carried.enter_context(caller)
            if has_hung_up(caller):  # as many have, after a long wait in the backlog
                return
            caller.setblocking(False)
            server = until_carried.enter_context(socket.socket(socket.AF_UNIX))
            server.setblocking(False)
            server.connect(f"\0{self._name}")
            until_carried.pop_all()
        connection = RelayedConnection(caller, server, self._call_limit)
        self._connections.add(connection)
        task = asyncio.create_task(self._carry(connection))
        self._carrying.add(task)
        task.add_done_callback(self._carrying.discard)

    async def _carry(self, connection: RelayedConnection) -> None:
        try:
            await connection.carry()
        except Exception:
            log.exception("a connection to grpc-listen failed on a bug in the sidecar")
        finally:
            self._connections.discard(connection)

    async def _make_room(self) -> None:
        """Returns when there are fewer connections than the cap."""
        last_progress = self._loop.time()
        while len(self._connections) >= self._max_connections:
            now = self._loop.time()
            if now - self._last_full > _CALM:
                self._full_since = now
            is_flood = now - self._full_since > _PATIENCE
            patience = _PATIENCE_IN_A_FLOOD if is_flood else _PATIENCE
            if spare := self._spare_connections(patience):
                self._cut(min(spare, key=lambda connection: connection.since))
                continue
            self._last_full = now
            if self._end_waits(self._max_connections // 4 if is_flood else 1, patience):
                last_progress = now
            elif now - last_progress > _STUCK:
                for connection in [c for c in self._connections if c.since < last_progress]:
                    self._cut(connection)
                last_progress = now
            await asyncio.sleep(_RETRY)

    def _spare_connections(self, patience: float) -> list[RelayedConnection]:
        """Those with no call under way, which have had an answer, or else the time to ask."""
        resting = [each for each in self._connections if not each.calls]
        answered = [each for each in resting if each.has_asked]
        now = self._loop.time()
        return answered or [each for each in resting if now - each.since > patience]

    def _cut(self, connection: RelayedConnection) -> None:
        self._connections.remove(connection)
        connection.cut()

    def _may_be_asking(self, connection: RelayedConnection) -> bool:
        is_done = connection.has_asked and not connection.calls
        return not is_done and self._loop.time() - connection.since < _PATIENCE
