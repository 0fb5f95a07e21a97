"""The three probes: which checks each one asks, and how a request becomes a verdict.

A listener first calls `select`, to learn which checks the request is about. It then calls
`verdict_at_once`, which answers from the checks' caches. If some cache has nothing that may be
used, the listener awaits `verdict` instead. A listener that has to cut that wait short, to make
room for another caller, takes `without_waiting`. In each case `policy.py` judges the observations,
and while the sidecar drains, readiness fails without asking any check.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from sidecar.core.cache import Cache
from sidecar.core.concurrency import side_by_side
from sidecar.core.policy import judge
from sidecar.core.specs import CheckSpec
from sidecar.core.vocabulary import Level, Observation, Probe, Reason, Verdict


class UnknownCheckError(LookupError):
    """The probe has no check of that name."""


class Member(NamedTuple):
    """A check as one probe sees it. Checks that ask the same thing have the same cache."""

    name: str
    level: Level
    cache: Cache


class Selection(NamedTuple):
    """A probe, narrowed to the checks that one request asks about."""

    probe: Probe
    members: tuple[Member, ...]
    emptied: bool = False
    """The request excluded every check that there was."""


class Probes:
    def __init__(
        self, specs: Sequence[CheckSpec], caches: Mapping[str, Cache], clock: Callable[[], float]
    ) -> None:
        self.draining = False
        self.clock = clock
        self._members = {
            probe: {
                spec.name: Member(spec.name, spec.requires[probe], caches[spec.name])
                for spec in specs
                if probe in spec.requires
            }
            for probe in Probe
        }

    def select(
        self, probe: Probe, only: Collection[str] = (), exclude: Collection[str] = ()
    ) -> Selection:
        members = self._members[probe]
        if any(name not in members for name in only):
            raise UnknownCheckError(probe)
        picked = [member for name, member in members.items() if not only or name in only]
        kept = [member for member in picked if member.name not in exclude]
        asked = tuple(member for member in kept if member.level is not Level.NONE)
        # Excludes must not turn a probe that asks something into one that asks nothing.
        emptied = not asked and any(member.level is not Level.NONE for member in picked)
        return Selection(probe, asked, emptied)

    def drains(self, probe: Probe) -> bool:
        return self.draining and probe is Probe.READINESS

    def verdict_at_once(self, selection: Selection) -> Verdict | None:
        """Start the runs that are due, and give the verdict if it need not wait for any."""
        probe, members, _ = selection
        if self.drains(probe):
            return self._drained()
        for member in members:
            member.cache.prepare(probe)
        answers = [answer for member in members if (answer := member.cache.answer(probe))]
        if len(answers) < len(members):
            return None
        for member in members:
            member.cache.hits += 1
        return self._judge(selection, answers)

    async def verdict(self, selection: Selection) -> Verdict:
        """The verdict, after running side by side whichever checks are due."""
        probe, members, _ = selection
        if self.drains(probe):
            return self._drained()
        observations = await side_by_side([member.cache.observe(probe) for member in members])
        if self.drains(probe):  # it may have begun during the wait
            return self._drained()
        return self._judge(selection, observations)

    def without_waiting(self, selection: Selection) -> Verdict:
        """The verdict for a caller that must go now: `internal` for each check still running."""
        probe, members, _ = selection
        if self.drains(probe):
            return self._drained()
        answers = [member.cache.answer(probe) or member.cache.unanswered() for member in members]
        return self._judge(selection, answers)

    def _judge(self, selection: Selection, observations: Sequence[Observation]) -> Verdict:
        probe, members, _ = selection
        pairs = zip(members, observations, strict=True)
        verdict = judge(probe, ((member.name, member.level, seen) for member, seen in pairs))
        if probe is Probe.STARTUP and verdict.ok:
            for member in members:
                member.cache.startup_has_passed()
        return verdict

    def _drained(self) -> Verdict:
        draining = Observation(Reason.DRAINING, "the sidecar was told to drain", at=self.clock())
        return judge(Probe.READINESS, [("sidecar", Level.SERVING, draining)])
