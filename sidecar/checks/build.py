"""From a check's spec to a check that can run."""

import asyncio
import importlib
from functools import partial

from sidecar.checks.guard import Guard, TimedCheck
from sidecar.checks.resources import Resources
from sidecar.core.concurrency import side_by_side
from sidecar.core.specs import CheckSpec, ExecSpec
from sidecar.core.vocabulary import Check, Observation, Reason

NO_CREDENTIALS = Observation(
    Reason.INTERNAL,
    "the sidecar has no usable certificate, key or token yet",
    "mend the file, its Secret or the SPIFFE agent; the sidecar needs no restart",
)


def build_check(spec: CheckSpec, resources: Resources) -> Check:
    """Only the kinds in use are imported, so that a pod pays for no other."""
    kind = spec.kind
    sources = resources.credentials.add(kind)
    module = importlib.import_module(f"sidecar.checks.{kind.kind}")
    check: TimedCheck = module.Check(kind, resources)

    async def run(timeout: float) -> Observation:
        await side_by_side([each.refresh() for each in sources])
        for each in sources:
            if each.value is None:
                return NO_CREDENTIALS.because(each.why_unusable())
        return await check(timeout)

    guard = Guard(
        run,
        spec.timing.timeout,
        partial(resources.credentials.secrets, kind),
        resources.starvation,
        resources.cpu_waits,
        runs_a_command=isinstance(kind, ExecSpec),
    )
    return partial(_staggered, guard, resources.starting)


async def _staggered(check: Check, starting: asyncio.Lock) -> Observation:
    """Runs that are due together begin one at a time. None waits for another to end.

    In step, a hundred runs would all shake hands in one iteration of the event loop. That would
    take some tenths of a second, in which no timer fires and no probe is answered.
    """
    async with starting:
        await asyncio.sleep(0)
    return await check()
