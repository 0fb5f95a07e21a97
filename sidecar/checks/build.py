"""From a check's spec to a check that can run."""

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

    return Guard(
        run,
        spec.timing.timeout,
        partial(resources.credentials.secrets, kind),
        resources.starvation,
        resources.cpu_waits,
        runs_a_command=isinstance(kind, ExecSpec),
    )
