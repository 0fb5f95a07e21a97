"""What the log says when a check's result changes, and when it changes too often."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable

from sidecar.core.vocabulary import Observation, Reason
from sidecar.parsing.text import quote

log = logging.getLogger("sidecar")

FLAP_WINDOW = 60.0
FLAP_CHANGES = 8
"""A check that changes more often than this within the window is summarised."""


class ChangeLog:
    """Logs one check's observations, but only those that are news.

    A change that fails liveness is never left to a summary: it may be why the app was restarted.
    """

    def __init__(self, name: str, passes_liveness: Callable[[Reason], bool]) -> None:
        self._passes_liveness = passes_liveness
        self._name = name
        self._last: Observation | None = None
        self._logged_at: deque[float] = deque(maxlen=FLAP_CHANGES)
        self._summary: asyncio.TimerHandle | None = None
        self._counts: Counter[Reason] = Counter()

    def note(self, observation: Observation, seconds: float) -> None:
        previous, self._last = self._last, observation
        log.debug("check %s took %.1f ms: %s", self._name, seconds * 1000, observation.reason)
        if previous is not None and _gist(previous) == _gist(observation):
            return
        if self._summary is not None:
            self._counts[observation.reason] += 1
            if self._passes_liveness(observation.reason):
                return
        self._logged_at.append(observation.at)
        news = f"is {observation.reason}" + (f" (was {previous.reason})" if previous else "")
        level = logging.INFO if observation.reason is Reason.SERVING else logging.WARNING
        self._say(level, news, observation, previous=previous.reason if previous else None)
        if (
            self._summary is None
            and len(self._logged_at) == FLAP_CHANGES
            and observation.at - self._logged_at[0] < FLAP_WINDOW
        ):
            log.warning(
                "check %s is flapping; its changes will be summarised each minute",
                self._name,
                extra={"fields": {"check": self._name}},
            )
            self._summarise_later()

    def close(self) -> None:
        if self._summary is not None:
            self._summary.cancel()

    def _summarise_later(self) -> None:
        self._summary = asyncio.get_running_loop().call_later(FLAP_WINDOW, self._summarise)

    def _summarise(self) -> None:
        assert self._last is not None
        counts, self._counts, self._summary = self._counts, Counter(), None
        if changes := counts.total():
            tally = ", ".join(f"{count} to {reason}" for reason, count in counts.most_common())
            news = f"changed {changes} times in the last minute ({tally})"
            news += f" and is now {self._last.reason}"
            self._say(logging.WARNING, news, self._last, changes=changes, reasons=counts)
            self._summarise_later()
        else:
            self._say(logging.INFO, f"has settled and is {self._last.reason}", self._last)

    def _say(self, level: int, news: str, observation: Observation, **more: object) -> None:
        message = f"check {self._name} {news}: {observation.detail}"
        if observation.cause:
            message += f": {quote(observation.cause, 300)}"
        if observation.hint:
            message += f"; hint: {observation.hint}"
        fields = {
            "check": self._name,
            "reason": observation.reason,
            "detail": observation.detail,
            "cause": observation.cause[:300],
            "hint": observation.hint,
            **more,
        }
        log.log(level, "%s", message, extra={"fields": {k: v for k, v in fields.items() if v}})


def _gist(observation: Observation) -> object:
    """What must differ from the last observation's for this one to be news."""
    # Mending one of these faults often uncovers the next, and each has its own fix.
    one_by_one = observation.reason in (Reason.TLS, Reason.INTERNAL)
    return observation.detail if one_by_one else observation.reason
