"""The latest changes of the checks' reasons, for whoever asks why the app was restarted."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from sidecar.core.vocabulary import Observation, Reason

KEPT = 100


class Change(NamedTuple):
    time: float
    """In Unix time."""
    check: str
    reason: Reason
    detail: str


class History:
    def __init__(self, wall_clock: Callable[[], float]) -> None:
        self.started = wall_clock()
        """In Unix time. Nothing is known of the app before it, not even that it was healthy."""
        self.changes: deque[Change] = deque(maxlen=KEPT)
        self.warnings: dict[str, float] = {}
        """Each fixed text that the sidecar has warned of, and when it first did."""
        self._reasons: dict[str, Reason] = {}
        self._wall_clock = wall_clock

    def warn(self, message: str) -> bool:
        """Whether the warning is new."""
        is_new = message not in self.warnings
        self.warnings.setdefault(message, self._wall_clock())
        return is_new

    def note(self, check: str, seen: Observation) -> None:
        if self._reasons.get(check) is not seen.reason:
            self._reasons[check] = seen.reason
            self.changes.append(Change(self._wall_clock(), check, seen.reason, seen.detail))
