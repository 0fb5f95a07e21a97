"""What the doctor finds, as frozen values. Their text is safe to print."""

from enum import StrEnum
from typing import NamedTuple

from sidecar.core.specs import CheckSpec
from sidecar.core.vocabulary import Observation, Reason, Verdict
from sidecar.parsing.text import quote

_LISTED = 20


class Outcome(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class Finding(NamedTuple):
    outcome: Outcome
    detail: str
    fix: str = ""
    notes: tuple[str, ...] = ()
    """The evidence, a line each."""

    def noting(self, *notes: str) -> "Finding":
        return self._replace(notes=(*self.notes, *notes))


class Step(NamedTuple):
    name: str
    seconds: float
    finding: Finding


class Examination(NamedTuple):
    spec: CheckSpec
    steps: tuple[Step, ...]
    observation: Observation
    """What the real check saw. The steps only explain it."""


class Past(NamedTuple):
    """What the running sidecar remembers, as /history gives it."""

    started: str | None = None
    """None if no sidecar answered."""
    changes: tuple[dict[str, str], ...] = ()
    left_out: int = 0
    """How many changes came before those."""
    warnings: tuple[str, ...] = ()


class Diagnosis(NamedTuple):
    settings: str
    """Where they came from."""
    warnings: tuple[str, ...]
    examinations: tuple[Examination, ...]
    verdicts: tuple[Verdict, ...]
    past: Past

    @property
    def ok(self) -> bool:
        return all(each.observation.reason is Reason.SERVING for each in self.examinations)


def passed(detail: str, *notes: str) -> Finding:
    return Finding(Outcome.OK, detail, "", notes)


def failed(detail: str, fix: str, *notes: str) -> Finding:
    return Finding(Outcome.FAILED, detail, fix, notes)


def of_observation(seen: Observation) -> Finding:
    if seen.reason is Reason.SERVING:
        return passed(seen.detail)
    notes = [f"message: {quote(seen.cause, 300)}"] if seen.cause else []
    return failed(seen.detail, seen.hint, *notes)


def listing(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
