"""Accepts the connections of `grpc-listen` on behalf of gRPC's own server.

At a cap on connections or on calls, that server refuses whoever comes next, so a crowd would fail
the liveness probe. The relay closes an old connection instead, and makes a crowd's calls queue.

    caller --TCP--> Line --abstract Unix socket--> gRPC's server --> GrpcListener's handler
"""

import asyncio
import logging
import os
import socket
from contextlib import ExitStack

from sidecar.listener.line import Line, Places
from sidecar.listener.sockets import has_backlog, has_hung_up
from sidecar.process.readable import readable

log = logging.getLogger("sidecar")

_BATCH = 16
"""New connections in one turn of the loop."""
_RETRY = 0.01
_TIME_TO_ASK = 1.0
"""A connection that has made no call yet is not closed to make room until it is this old."""
_TIME_TO_ASK_IN_A_CROWD = 0.15
"""Likewise, where many have made none. Otherwise a prober would wait long in the backlog."""
_STUCK = 1.0
"""If no connection can be spared for this long, their callers never finish asking or never read."""


class Relay:
    def __init__(self, max_lines: int, places: int) -> None:
        """`places` is the number of calls at a time, beside each connection's first."""
        self._loop = asyncio.get_running_loop()
        self._max_lines, self._places = max_lines, Places(places)
        self._name = f"grpc-health-sidecar-{os.urandom(8).hex()}"
        self.server_address = f"unix-abstract:{self._name}"
        """Where gRPC's server must listen."""
        self._sockets: list[socket.socket] = []
        self._lines: set[Line] = set()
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
        self._places.resume()
        # When it stops, gRPC's server refuses the calls that no handler has taken up yet.
        while any(map(self._may_be_asking, self._lines)) and self._loop.time() < give_up:
            await asyncio.sleep(_RETRY)

    async def close(self, patience: float) -> None:
        """After gRPC's server has stopped, callers have `patience` seconds to take its answers."""
        if self._carrying:
            await asyncio.wait(self._carrying, timeout=patience)
        for line in self._lines:
            line.cut()
        await asyncio.gather(*self._carrying)

    async def _accept_for_ever(self, listening: socket.socket) -> None:
        while True:
            try:
                for _ in range(_BATCH):
                    await self._accept(listening)
                await asyncio.sleep(0)
            except OSError:  # out of descriptors, or the caller gave up first
                self._places.resume()
                await asyncio.sleep(_RETRY)
            except Exception:
                log.exception("accepting on grpc-listen failed on a bug in the sidecar")
                await asyncio.sleep(1)

    async def _accept(self, listening: socket.socket) -> None:
        """A caller stays in the backlog until there is room, so `stop_listening` sees it wait."""
        if has_backlog(self._sockets):  # a prober may be among those who wait
            self._places.pause()
        else:
            self._places.resume()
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
        line = Line(caller, server, self._places)
        self._lines.add(line)
        task = asyncio.create_task(self._carry(line))
        self._carrying.add(task)
        task.add_done_callback(self._carrying.discard)

    async def _carry(self, line: Line) -> None:
        try:
            await line.carry()
        except Exception:
            log.exception("a connection to grpc-listen failed on a bug in the sidecar")
        finally:
            self._lines.discard(line)

    async def _make_room(self) -> None:
        """Close a line if at the cap.

        One is soon spare, since GrpcListener lets only half as many calls wait as there are lines.
        """
        began = self._loop.time()
        while len(self._lines) >= self._max_lines:
            if spare := self._spare_lines():
                self._cut(min(spare, key=lambda line: line.since))
            elif self._loop.time() - began > _STUCK:
                for line in [each for each in self._lines if each.since < began]:
                    self._cut(line)
                began = self._loop.time()
            else:
                await asyncio.sleep(_RETRY)

    def _spare_lines(self) -> list[Line]:
        """Those with no call under way, which have had an answer, or else the time to ask."""
        resting = [line for line in self._lines if not line.calls]
        if answered := [line for line in resting if line.has_asked]:
            return answered
        is_crowd = len(resting) > self._max_lines // 4
        time_to_ask = _TIME_TO_ASK_IN_A_CROWD if is_crowd else _TIME_TO_ASK
        now = self._loop.time()
        return [line for line in resting if now - line.since > time_to_ask]

    def _cut(self, line: Line) -> None:
        self._lines.remove(line)
        line.cut()

    def _may_be_asking(self, line: Line) -> bool:
        is_done = line.has_asked and not line.calls
        return not is_done and self._loop.time() - line.since < _TIME_TO_ASK
