"""The vocabulary: reasons, levels, probes, observations and verdicts, as frozen values."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple


class Reason(StrEnum):
    """Why a check came out as it did. `DRAINING` alone comes from no check."""

    SERVING = "serving"
    NOT_SERVING = "not_serving"
    UNKNOWN = "unknown"
    RPC_ERROR = "rpc_error"
    SERVICE_UNKNOWN = "service_unknown"
    UNIMPLEMENTED = "unimplemented"
    DENIED = "denied"
    TLS = "tls"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    INTERNAL = "internal"
    DRAINING = "draining"


CHECK_REASONS: tuple[Reason, ...] = tuple(each for each in Reason if each is not Reason.DRAINING)


class Level(StrEnum):
    """What a probe requires of a check, strictest first."""

    SERVING = "serving"
    RESPONDING = "responding"
    CONNECTED = "connected"
    NONE = "none"


class Probe(StrEnum):
    """The three questions that a prober can ask."""

    LIVENESS = "liveness"
    READINESS = "readiness"
    STARTUP = "startup"


PROBE_PATHS = {Probe.LIVENESS: "/healthz", Probe.READINESS: "/readyz", Probe.STARTUP: "/startupz"}

_PROBE_SPELLINGS = {
    **{probe.value: probe for probe in Probe},
    **{path[1:]: probe for probe, path in PROBE_PATHS.items()},
    "livez": Probe.LIVENESS,
    "live": Probe.LIVENESS,
    "ready": Probe.READINESS,
}


def parse_probe(text: str) -> Probe:
    """A probe, from its name or the name of its route."""
    try:
        return _PROBE_SPELLINGS[text.strip().strip("/").lower()]
    except KeyError:
        raise ValueError("the probes are liveness, readiness and startup") from None


class Fault(Enum):
    """The failures that some code treats specially, such as by trying again or giving advice.

    A fault is finer than a reason, and users never see it. Each has an observation of the same
    name, with its words, in `transport/faults.py` or beside the check that can see it.
    """

    # On the way to the app.
    NO_SUCH_HOST = auto()
    NOT_LISTENING = auto()
    CLOSED = auto()
    TURNED_AWAY = auto()
    STREAM_REFUSED = auto()
    FROZEN = auto()
    SLOW = auto()
    HTTP1 = auto()

    # In the TLS handshake.
    PLAINTEXT = auto()
    UNKNOWN_CA = auto()
    WRONG_NAME = auto()
    EXPIRED = auto()
    CERTIFICATE_WANTED = auto()
    CERTIFICATE_REFUSED = auto()

    # In the call.
    UNAUTHENTICATED = auto()
    MISTAKE = auto()
    NO_SCHEMA = auto()


@dataclass(frozen=True, slots=True)
class Observation:
    """What one run of a check saw."""

    reason: Reason
    detail: str
    """The sidecar's own words. The only text that may appear in a reply."""
    hint: str = ""
    """What an operator can do about it."""
    cause: str = ""
    """Text from the app or the system. For logs only, and only through `text.quote`."""
    at: float = 0.0
    """When the run ended, on the monotonic clock. The cache sets it."""
    fault: Fault | None = None

    def is_a(self, *faults: Fault) -> bool:
        return self.fault in faults

    def because(self, cause: object) -> "Observation":
        return replace(self, cause=str(cause))


STALL_HINT = "it was paused, overloaded, or short of CPU or memory; run grpc-health-sidecar doctor"
"""For a stall whose cause is not known."""

Check = Callable[[], Awaitable[Observation]]


class Result(NamedTuple):
    """One check's part in a verdict."""

    name: str
    ok: bool
    observation: Observation


class Verdict(NamedTuple):
    """A probe's answer."""

    probe: Probe
    ok: bool
    results: tuple[Result, ...]
