"""The rules that turn observations into a verdict. No I/O and no clock."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sidecar.core.vocabulary import Level, Observation, Probe, Reason, Result, Verdict


class Rule(NamedTuple):
    passes_at: frozenset[Level]
    can_fail_liveness: bool
    """False where the reason is no evidence against the app, so a restart would not help."""


_CONNECTED = frozenset({Level.CONNECTED})
_RESPONDING = _CONNECTED | {Level.RESPONDING}
_EVERY = _RESPONDING | {Level.SERVING}

RULES = {
    Reason.SERVING: Rule(_EVERY, can_fail_liveness=False),
    Reason.NOT_SERVING: Rule(_RESPONDING, can_fail_liveness=True),
    Reason.UNKNOWN: Rule(_RESPONDING, can_fail_liveness=True),
    Reason.RPC_ERROR: Rule(_RESPONDING, can_fail_liveness=True),
    Reason.SERVICE_UNKNOWN: Rule(_RESPONDING, can_fail_liveness=False),
    Reason.UNIMPLEMENTED: Rule(_RESPONDING, can_fail_liveness=False),
    Reason.DENIED: Rule(_RESPONDING, can_fail_liveness=False),
    Reason.TLS: Rule(_RESPONDING, can_fail_liveness=False),
    Reason.TIMEOUT: Rule(_CONNECTED, can_fail_liveness=True),
    Reason.UNREACHABLE: Rule(frozenset(), can_fail_liveness=True),
    Reason.INTERNAL: Rule(frozenset(), can_fail_liveness=False),
    Reason.DRAINING: Rule(frozenset(), can_fail_liveness=False),
}


def passes(probe: Probe, level: Level, reason: Reason) -> bool:
    rule = RULES[reason]
    return (
        level in rule.passes_at
        or level is Level.NONE
        or (probe is Probe.LIVENESS and not rule.can_fail_liveness)
    )


def judge(probe: Probe, observed: Iterable[tuple[str, Level, Observation]]) -> Verdict:
    """A probe passes when each of its checks does."""
    results = []
    all_ok = True
    for name, level, observation in observed:
        ok = passes(probe, level, observation.reason)
        all_ok &= ok
        results.append(Result(name, ok, observation))
    return Verdict(probe, all_ok, tuple(results))


def liveness_stays_strict(
    services: Collection[str],
    readiness_services: Collection[str],
    *,
    spoke_grpc: bool,
    has_own_service: bool,
) -> bool:
    """Whether NOT_SERVING fails a container's liveness probe, unless `liveness-require` says.

    `readiness_services` is empty if the container's readiness probe does not ask the sidecar.
    `spoke_grpc` is false for a probe that only the annotation `probes` points at the sidecar.
    `has_own_service` is whether `liveness-service` is given.
    """
    if has_own_service and any(services):
        return True
    # A gRPC probe restarted the app on NOT_SERVING. That may stop only if readiness hears it.
    return spoke_grpc and not set(services) <= set(readiness_services)
