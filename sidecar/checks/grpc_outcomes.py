"""gRPC's statuses and errors, as observations. No I/O.

`of_status` maps the status in a health reply. `of_error` maps a call that failed: it decides
whether the app was reached at all, and if so `of_answer` maps the app's error code.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from grpc import ChannelConnectivity, StatusCode
from grpc_health.v1.health_pb2 import HealthCheckResponse

from sidecar.checks.goaway import REAL_CODE
from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.transport import faults

SERVING = Observation(Reason.SERVING, "the app answered SERVING")
NOT_SERVING = Observation(
    Reason.NOT_SERVING,
    "the app answered NOT_SERVING",
    "the app is alive and asks for no traffic; its own log should say why",
)
UNKNOWN = Observation(
    Reason.UNKNOWN,
    "the app answered UNKNOWN",
    "it has not set a status yet; a .NET app says this when no health check maps to the service",
)
UNKNOWN_NUMBER = Observation(
    Reason.UNKNOWN,
    "the app answered with a status that the sidecar does not know",
    "check that its health service is grpc.health.v1",
)
NO_EMPTY_SERVICE = Observation(
    Reason.SERVICE_UNKNOWN,
    "the app does not know the empty service name",
    "Node servers do not register it by default; set service to a name that the app registers",
)
NO_SUCH_SERVICE = Observation(
    Reason.SERVICE_UNKNOWN,
    "the app does not know this service",
    f"names are case-sensitive and usually include the package; {faults.DOCTOR} to list them",
)
UNIMPLEMENTED = Observation(
    Reason.UNIMPLEMENTED,
    "the app has no health service",
    "register grpc.health.v1.Health in the app, or set readiness-require and startup-require"
    " to responding",
)
UNAUTHENTICATED = Observation(
    Reason.DENIED,
    "the app answered UNAUTHENTICATED",
    "it wants a valid token: set or renew rpc-header or rpc-header-file",
    fault=Fault.UNAUTHENTICATED,
)
PERMISSION_DENIED = Observation(
    Reason.DENIED,
    "the app answered PERMISSION_DENIED",
    "let the sidecar's token or certificate call the method",
)
HTTP1 = Observation(
    Reason.UNREACHABLE,
    "the target speaks HTTP/1, not gRPC",
    "point target at the app's gRPC port",
    fault=Fault.HTTP1,
)
HTTP2_REFUSED = Observation(
    Reason.UNREACHABLE,
    "the target refuses HTTP/2, which gRPC needs",
    "enable HTTP/2 on this port; without TLS, Kestrel needs Protocols set to Http2,"
    " not Http1AndHttp2",
)
NO_BACKEND = Observation(
    Reason.UNREACHABLE,
    "a proxy answered, but not the app",
    "the proxy at target cannot reach the app; if you can, point target at the app itself",
)
TOO_LARGE = Observation(
    Reason.UNIMPLEMENTED,
    "the app's answer is larger than the sidecar reads",
    "the app is alive; ask for less, or raise the check's max-reply (see docs/limits.md)",
)

# Kestrel answers HTTP/2 on an HTTP/1 port with a lone GOAWAY, which is frame type 7.
_GOAWAY_FIRST = r"Expected SETTINGS frame as the first frame, got frame type 7\b"
# A server that first shakes hands says the same with HTTP_1_1_REQUIRED, which is code 13.
_HTTP1_REQUIRED = re.compile(rf"({REAL_CODE}|RST_STREAM with error code) 13\b")
# What gRPC's core says when HTTP/2 never came about, first match first. Anything else is a close.
_NOT_CONNECTED = (
    (r"Too many open files|Cannot allocate memory|No buffer space", faults.EXHAUSTED),
    (r"http1\.x", HTTP1),
    (_GOAWAY_FIRST, HTTP2_REFUSED),
    (r"timed out|Timeout occurred|temporarily unavailable", faults.FROZEN),
)
# What it says, from the first word, when a connection ends under a call.
_CONNECTION_LOST = re.compile(
    r"(Stream removed \()?"
    r"((Socket|Transport) closed|recvmsg|sendmsg|Connection reset|Broken pipe|GOAWAY)"
    r"|Stream removed$"
)
# The GOAWAY may be nested in its words for whatever happened next, such as "Socket closed".
_GOAWAY = re.compile(
    rf"(?=.*GOAWAY received)({_CONNECTION_LOST.pattern}|failed to connect to all addresses)"
)
_REFUSED_STREAM = re.compile(r"Received RST_STREAM with error code 7\b")
_OVER_LIMIT = re.compile(
    r"(CLIENT: Received|Decompressed) message larger than max|received metadata size exceeds"
)
# What it says of an HTTP status that comes with no grpc-status.
_GATEWAY_ERROR = re.compile(r"Received http2 header with status: 50[234]")
_WRONG_HOST = re.compile(r"Received http2 header with status: (400|404|421)")
# What Envoy says when the app is gone (source/common/router/router.cc in its repository). Its other
# reasons are no evidence against the app: a circuit breaker's "overflow", a "local" failure, a
# reset by a live app, and a failed TLS handshake, which it calls a connection failure too.
_ENVOY_NO_APP = re.compile(
    r"no healthy upstream"
    r"|upstream connect error .*reset reason: (remote )?connection (failure|timeout|termination)"
    r"(?!.*TLS)"
)
_ENVOY_SERVICE_TIME = "x-envoy-upstream-service-time"
_ENVOY_HINT = (
    "if Envoy said this, the app may be down: set liveness-require to serving, or bypass it"
)


def status_name(status: int) -> str:
    """Its name in grpc.health.v1, or the number if it has none."""
    return {number: name for name, number in HealthCheckResponse.ServingStatus.items()}.get(
        status, str(status)
    )


def of_status(status: int | None, service: str) -> Observation:
    by_status: dict[int | None, Observation] = {
        HealthCheckResponse.UNKNOWN: UNKNOWN,
        HealthCheckResponse.SERVING: SERVING,
        HealthCheckResponse.NOT_SERVING: NOT_SERVING,
        HealthCheckResponse.SERVICE_UNKNOWN: _unknown_service(service),
    }
    return by_status.get(status, UNKNOWN_NUMBER)


def looks_proxied(code: StatusCode, details: str, headers: Mapping[str, object]) -> bool:
    """Whether this may be a proxy's own answer, given because it cannot reach the app."""
    if _GATEWAY_ERROR.match(details):
        return True
    # Envoy names itself in every reply, and adds the service time only to those of the app.
    is_envoys = "envoy" in str(headers.get("server")) and _ENVOY_SERVICE_TIME not in headers
    return is_envoys and code is StatusCode.UNAVAILABLE and bool(_ENVOY_NO_APP.match(details))


def refuses_http2(details: str) -> bool:
    return bool(re.search(_GOAWAY_FIRST, details) or _HTTP1_REQUIRED.search(details))


def looks_lost(details: str) -> bool:
    return _CONNECTION_LOST.match(details) is not None


def looks_turned_away(code: StatusCode, details: str) -> bool:
    return code is StatusCode.UNAVAILABLE and _GOAWAY.match(details) is not None


def looks_too_large(code: StatusCode, details: str) -> bool:
    return code is StatusCode.RESOURCE_EXHAUSTED and _OVER_LIMIT.search(details) is not None


def of_error(
    code: StatusCode, details: str, state: ChannelConnectivity, service: str, *, expired: bool
) -> Observation:
    """A busy, a frozen, a refusing and a dead app share two codes, so the channel's state decides.

    READY: the app was reached. CONNECTING: it never shook hands. TRANSIENT_FAILURE: no
    connection. IDLE: there was one and it has ended, perhaps after an answer.
    """
    if expired:
        shook_hands = state in (ChannelConnectivity.READY, ChannelConnectivity.IDLE)
        return faults.SLOW if shook_hands else faults.FROZEN
    if code is StatusCode.UNAVAILABLE and state is not ChannelConnectivity.READY:
        if state is not ChannelConnectivity.IDLE:
            found = (fault for pattern, fault in _NOT_CONNECTED if re.search(pattern, details))
            return next(found, faults.CLOSED).because(details.partition("\n")[0])
        if looks_lost(details):
            return faults.CLOSED.because(details)
    return of_answer(code, details, service).because(details)


def of_answer(code: StatusCode, details: str, service: str = "") -> Observation:
    """For an error from an app that was reached."""
    if code is StatusCode.UNAVAILABLE and _REFUSED_STREAM.search(details):
        return faults.STREAM_REFUSED
    if looks_too_large(code, details):
        return TOO_LARGE
    known = {
        StatusCode.NOT_FOUND: _unknown_service(service),
        StatusCode.UNIMPLEMENTED: UNIMPLEMENTED,
        StatusCode.UNAUTHENTICATED: UNAUTHENTICATED,
        StatusCode.PERMISSION_DENIED: PERMISSION_DENIED,
    }
    other = Observation(
        Reason.RPC_ERROR,
        f"the app answered with the error {code.name}",
        "the app is alive but refused or failed the call; see its log",
    )
    seen = known.get(code, other)
    if _WRONG_HOST.match(details):
        return replace(seen, hint=faults.AUTHORITY_HINT)
    if seen is other and _HTTP1_REQUIRED.search(details):
        return replace(seen, hint=HTTP2_REFUSED.hint)
    if seen is other and _ENVOY_NO_APP.match(details):
        return replace(seen, hint=_ENVOY_HINT)
    return seen


def _unknown_service(service: str) -> Observation:
    return NO_SUCH_SERVICE if service else NO_EMPTY_SERVICE
