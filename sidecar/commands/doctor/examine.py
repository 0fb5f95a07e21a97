"""Takes each check through its steps, runs the real check, and asks the policy for verdicts."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from sidecar.checks.build import build_check
from sidecar.checks.channel import hold_core
from sidecar.checks.resources import Resources
from sidecar.commands.doctor import advice
from sidecar.commands.doctor.findings import (
    Examination,
    Finding,
    Outcome,
    Step,
    of_observation,
    passed,
)
from sidecar.commands.doctor.services import list_services
from sidecar.commands.doctor.transport import Transport
from sidecar.core.policy import judge
from sidecar.core.specs import CheckSpec, Config, ExecSpec, GrpcSpec
from sidecar.core.vocabulary import Check, Level, Observation, Probe, Reason, Verdict

_EXTRA_PATIENCE = 2.0
"""A step waits this much longer than `timeout`, to tell a slow app from a frozen one."""

_AT_ONCE = 8
_NO_ANSWER = (Reason.TIMEOUT, Reason.UNREACHABLE, Reason.TLS, Reason.INTERNAL)
_NO_HEALTH = (*_NO_ANSWER, Reason.UNIMPLEMENTED, Reason.DENIED)


async def examine(config: Config) -> tuple[Examination, ...]:
    """Raises SettingError, before any connection, for a file that would stop `serve`."""
    resources, limit = Resources(), asyncio.Semaphore(_AT_ONCE)
    examiners = [_Examiner(spec, resources) for spec in config.checks]
    commands = [each for each in examiners if each.runs_a_command]
    others = [each for each in examiners if not each.runs_a_command]
    if config.listen_tls is not None:
        resources.credentials.add_server(config.listen_tls)

    async def within_limit(examiner: _Examiner) -> Examination:
        async with limit:
            return await examiner.run()

    async with hold_core():
        try:
            await resources.credentials.load(wait_for_files=config.wait_for_files)
            results = await asyncio.gather(*map(within_limit, others))
            found = dict(zip(others, results, strict=True))
            # A command may take all the memory that is free, so each runs alone.
            resources.children.fit_into_what_is_free()
            for examiner in commands:
                found[examiner] = await examiner.run()
            return tuple(found[each] for each in examiners)
        finally:
            await resources.credentials.close()


def verdicts(examinations: Sequence[Examination]) -> tuple[Verdict, ...]:
    def verdict(probe: Probe) -> Verdict:
        joined = [(each, each.spec.requires.get(probe, Level.NONE)) for each in examinations]
        asked = [(each, level) for each, level in joined if level is not Level.NONE]
        return judge(probe, [(each.spec.name, level, each.observation) for each, level in asked])

    return tuple(map(verdict, Probe))


class _Examiner:
    def __init__(self, spec: CheckSpec, resources: Resources) -> None:
        self._spec, self._kind, self._timeout = spec, spec.kind, spec.timing.timeout
        self.runs_a_command = isinstance(spec.kind, ExecSpec)
        self._credentials = resources.credentials
        self._patience = self._timeout + _EXTRA_PATIENCE
        self._real = build_check(spec, resources)
        unhurried = replace(spec, timing=replace(spec.timing, timeout=self._patience))
        self._unhurried = build_check(unhurried, resources)
        self._transport: Transport | None = None

    async def run(self) -> Examination:
        steps = []
        if unusable := [each for each in self._credentials.add(self._kind) if each.value is None]:
            steps.append(
                Step("credentials", 0, advice.unusable(each.why_unusable() for each in unusable))
            )
        elif (peer := self._kind.peer) is not None:
            tls = self._credentials.tls(self._kind)
            self._transport = Transport(self._kind, peer, tls, self._patience)
            steps = await self._transport.walk()
        if isinstance(self._kind, GrpcSpec) and not _has_failed(steps):
            steps.append(await self._health())
        seen, seconds = await self._time(self._real)
        # After a failure the real check adds nothing, unless the app has recovered meanwhile.
        if not _has_failed(steps) or seen.reason is Reason.SERVING:
            finding = await self._explain(seen)
            if seen.reason not in _NO_ANSWER and seconds > self._timeout / 2:
                finding = advice.too_slow(finding, min(seconds, self._timeout), self._timeout)
            elif seen.reason is Reason.TIMEOUT and isinstance(self._kind, GrpcSpec):
                finding = self._late(finding, steps[-1].seconds)
            steps.append(Step(self._kind.last_step, seconds, finding))
        if seen.reason is Reason.TLS and _has_failed(steps):
            steps = _blame_tls(steps)
        return Examination(self._spec, tuple(steps), seen)

    async def _health(self) -> Step:
        """Whether the call is answered at all, given more time than `timeout`."""
        seen, seconds = await self._time(self._unhurried)
        finding = passed("the app answers the call")
        if seen.reason is Reason.TIMEOUT:
            finding = advice.hanging(self._patience)
        elif seen.reason in _NO_HEALTH:
            finding = await self._explain(seen)
        return Step("health", seconds, finding)

    async def _explain(self, seen: Observation) -> Finding:
        kind, transport = self._kind, self._transport
        if transport is None or seen.reason is Reason.SERVING:
            return of_observation(seen)
        if seen.reason is Reason.TLS:
            return await transport.explain_refusal(seen)
        if not isinstance(kind, GrpcSpec):  # no earlier step has spoken to the app
            if seen.reason in (Reason.TIMEOUT, Reason.INTERNAL):
                return of_observation(seen)
            return await transport.wanted_tls() or of_observation(seen)
        if seen.reason is Reason.SERVICE_UNKNOWN and kind.method is None:
            known = await list_services(kind, self._credentials, self._patience)
            return advice.unknown_service(seen, kind.service, known)
        return advice.denied(seen, kind) if seen.reason is Reason.DENIED else of_observation(seen)

    def _late(self, finding: Finding, unhurried_seconds: float) -> Finding:
        if unhurried_seconds > self._timeout:
            return advice.too_slow(finding, unhurried_seconds, self._timeout)
        return finding.noting("it answered in time a moment before")

    async def _time(self, check: Check) -> tuple[Observation, float]:
        started = time.monotonic()
        seen = await check()
        return seen, time.monotonic() - started


def _has_failed(steps: Sequence[Step]) -> bool:
    return any(step.finding.outcome is Outcome.FAILED for step in steps)


def _blame_tls(steps: list[Step]) -> list[Step]:
    """In TLS 1.3 the app judges the certificate only after the tls step has passed."""
    *earlier, last = steps
    for position, step in enumerate(earlier):
        if step.name == "tls":
            return [*earlier[:position], Step("tls", step.seconds + last.seconds, last.finding)]
    return steps
