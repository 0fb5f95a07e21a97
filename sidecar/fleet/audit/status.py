"""What a pod's status says of its containers. It keeps only the last end of each."""

from datetime import UTC, datetime
from typing import NamedTuple

from sidecar.fleet.kubernetes.fields import Field
from sidecar.parsing.text import quote

KILLED, TERMINATED = 137, 143
"""The exit codes for SIGKILL and SIGTERM."""
HUNG = 14
"""The sidecar's exit code when its watchdog ends it."""
NEVER = datetime(1970, 1, 1, tzinfo=UTC)
"""Stands for a time that is absent, as it does for the kubelet."""


class EndedRun(NamedTuple):
    started: datetime
    finished: datetime
    exit_code: int
    reason: str
    message: str

    @property
    def out_of_memory(self) -> bool:
        return self.reason == "OOMKilled"

    @property
    def was_lost(self) -> bool:
        """With its node or its sandbox, so the kubelet did not see how it ended."""
        return self.reason in ("Unknown", "ContainerStatusUnknown")

    @property
    def fits_a_stop(self) -> bool:
        """Whether it ended as a process does that the kubelet has told to stop."""
        return self.exit_code in (0, KILLED, TERMINATED)

    @property
    def was_stopped(self) -> bool:
        """Of the sidecar: whether something ended it, and it did not give up by itself."""
        return self.fits_a_stop or self.exit_code == HUNG

    def __str__(self) -> str:
        if self.out_of_memory:
            return "was killed for memory"
        if self.exit_code == KILLED:
            return "was killed"
        if self.exit_code == HUNG:
            return "hung, and its watchdog ended it"
        return f"exited with {self.exit_code}"


class ContainerStatus(NamedTuple):
    waiting_reason: str
    waiting_message: str
    running_since: datetime | None
    has_started: bool
    """Whether its startup probe has passed."""
    last_end: EndedRun | None
    ends: int
    """How many of its runs have ended."""


def status_of(pod: Field, container: Field) -> ContainerStatus:
    """All is empty until the kubelet has seen the pod."""
    lists = (pod["status"]["initContainerStatuses"], pod["status"]["containerStatuses"])
    name = container["name"].text()
    named = (each for found in lists for each in found.items() if each["name"].text() == name)
    status = next(named, Field(None))
    state = status["state"]
    end = state["terminated"] or status["lastState"]["terminated"]
    ends = status["restartCount"].number()
    if end and not state["running"]:  # no restart has followed it yet
        ends += 1
    return ContainerStatus(
        waiting_reason=state["waiting"]["reason"].text(),
        waiting_message=state["waiting"]["message"].text(),
        running_since=time_of(state["running"]["startedAt"]) if state["running"] else None,
        has_started=status["started"].value is True,
        last_end=_ended_run(end) if end else None,
        ends=ends,
    )


def _ended_run(terminated: Field) -> EndedRun:
    return EndedRun(
        time_of(terminated["startedAt"]),
        time_of(terminated["finishedAt"]),
        terminated["exitCode"].number(),
        terminated["reason"].text(),
        terminated["message"].text(),
    )


def condition(pod: Field, name: str) -> Field:
    conditions = pod["status"]["conditions"].items()
    return next((each for each in conditions if each["type"].text() == name), Field(None))


def time_of(field: Field) -> datetime:
    if not (text := field.text()):
        return NEVER
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise field.error(f"{quote(text, 60)} is not a time") from None
