"""What the log says of a SPIFFE agent: each change, or a summary while they come too fast."""

import asyncio
import logging
from collections import deque

from sidecar.log.changes import FLAP_CHANGES, FLAP_WINDOW

log = logging.getLogger("sidecar")


class AgentLog:
    def __init__(self) -> None:
        self._logged_at: deque[float] = deque(maxlen=FLAP_CHANGES)
        self._summary: asyncio.TimerHandle | None = None
        self._unlogged = 0
        self._latest = ""

    def note(self, level: int, change: str) -> None:
        self._latest = change
        if self._summary is not None:
            self._unlogged += 1
            return
        log.log(level, "%s", change)
        now = asyncio.get_running_loop().time()
        self._logged_at.append(now)
        if len(self._logged_at) == FLAP_CHANGES and now - self._logged_at[0] < FLAP_WINDOW:
            log.warning("spiffe: the agent is flapping; its changes will be summarised each minute")
            self._summarise_later()

    def close(self) -> None:
        if self._summary is not None:
            self._summary.cancel()

    def _summarise_later(self) -> None:
        self._summary = asyncio.get_running_loop().call_later(FLAP_WINDOW, self._summarise)

    def _summarise(self) -> None:
        count, self._unlogged, self._summary = self._unlogged, 0, None
        if count:
            self._summarise_later()
            log.warning("%s (the last of %d changes in a minute)", self._latest, count)
