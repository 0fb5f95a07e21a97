"""What a failed connection means, for every kind of check. Pure tables."""

import errno
import socket
import ssl

from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.errors import EXHAUSTION

DOCTOR = "run grpc-health-sidecar doctor"
AUTHORITY_HINT = "the app, or a proxy in front of it, may expect another host name: set authority"

_OUR_ERRNOS = EXHAUSTION | {errno.EAGAIN}  # which is how fork says that it has no more PIDs

# OpenSSL's X509_V_ERR_* numbers.
_EXPIRED, _NOT_YET_VALID, _WRONG_PURPOSE = 10, 9, 26
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")

NOT_LISTENING = Observation(
    Reason.UNREACHABLE,
    "nothing is listening at the target",
    "normal while the app starts; otherwise compare target with the address that the app binds",
    fault=Fault.NOT_LISTENING,
)
NO_SUCH_HOST = Observation(
    Reason.UNREACHABLE,
    "the target's name does not resolve",
    "check the host in target; for an app in the same pod, use localhost",
    fault=Fault.NO_SUCH_HOST,
)
CLOSED = Observation(
    Reason.UNREACHABLE,
    "the app closed the connection without an answer",
    f"it may be going down; if this lasts, it may expect TLS: set tls, or {DOCTOR}",
    fault=Fault.CLOSED,
)
TURNED_AWAY = Observation(
    Reason.UNREACHABLE,
    "the app turned the call away",
    "it is going down, or a proxy in front of it is draining",
    fault=Fault.TURNED_AWAY,
)
STREAM_REFUSED = Observation(
    Reason.RPC_ERROR,
    "the app refused the call before it began",
    "the app is alive, but at its limit of calls or going down",
    fault=Fault.STREAM_REFUSED,
)
HANGS_UP = Observation(
    Reason.UNREACHABLE,
    "the target closes each connection before anything is sent",
    "a proxy in front of the app has no backend, or the app is at its connection limit",
)
FROZEN = Observation(
    Reason.UNREACHABLE,
    "no handshake in time",
    "the app is frozen or badly overloaded, or a firewall drops the connection",
    fault=Fault.FROZEN,
)
SLOW = Observation(
    Reason.TIMEOUT,
    "connected, but no answer in time",
    "the app is busy; raise timeout, or set liveness-require to connected if that is normal",
    fault=Fault.SLOW,
)
EXHAUSTED = Observation(
    Reason.INTERNAL,
    "the sidecar is out of descriptors or memory",
    "raise the sidecar's limits, or lower max-connections",
)
NO_PORTS = Observation(
    Reason.INTERNAL,
    "the sidecar found no free local port",
    "something in the pod opens too many connections to the target; or widen ip_local_port_range",
)
NO_RESOLVER = Observation(
    Reason.INTERNAL,
    "the resolver failed or was too slow",
    "check the cluster's DNS; for an app in the same pod, use localhost",
)
FORBIDDEN = Observation(
    Reason.INTERNAL,
    "the sidecar is not allowed to connect to the target",
    "give the sidecar's user write access to the socket, or run it as the app's user",
)
TUNNEL_REFUSED = Observation(
    Reason.INTERNAL,
    "the sidecar did not recognise a connection from its own process",
    "gRPC and http checks need SO_PEERCRED and /proc to work as on Linux; try another runtime",
)

UNKNOWN_CA = Observation(
    Reason.TLS,
    "the app's certificate is not signed by a trusted CA",
    "set tls-ca-cert to the CA that signed it",
    fault=Fault.UNKNOWN_CA,
)
WRONG_NAME = Observation(
    Reason.TLS,
    "the app's certificate is for another name",
    "set tls-server-name to a name in the certificate",
    fault=Fault.WRONG_NAME,
)
EXPIRED = Observation(
    Reason.TLS,
    "the app's certificate has expired",
    "renew the app's certificate or its CA's",
    fault=Fault.EXPIRED,
)
NOT_YET_VALID = Observation(
    Reason.TLS, "the app's certificate is not valid yet", "check the clocks of the node and the CA"
)
WRONG_PURPOSE = Observation(
    Reason.TLS,
    "the app's certificate is not meant for a server",
    "issue it with the serverAuth extended key usage",
)
PLAINTEXT = Observation(
    Reason.TLS,
    "the app does not speak TLS",
    "it looks like a plaintext app; remove the tls settings",
    fault=Fault.PLAINTEXT,
)
CERTIFICATE_WANTED = Observation(
    Reason.TLS,
    "the app ended the handshake, and the sidecar has no client certificate",
    "it probably requires one: set tls-client-cert and tls-client-key",
    fault=Fault.CERTIFICATE_WANTED,
)
CERTIFICATE_REFUSED = Observation(
    Reason.TLS,
    "the app rejected the sidecar's client certificate",
    "check that tls-client-cert has not expired and is signed by a CA that the app trusts",
    fault=Fault.CERTIFICATE_REFUSED,
)
WRONG_ID = Observation(
    Reason.TLS,
    "the app's certificate is not an SVID of the expected identity",
    "compare spiffe-id with the app's ID; another trust domain must be named there, and federated",
)
SVID_REFUSED = Observation(
    Reason.TLS, "the app rejected the sidecar's SVID", "let the app accept the sidecar's SPIFFE ID"
)
NO_AGREEMENT = Observation(
    Reason.TLS,
    "the app and the sidecar could not agree on TLS",
    "the app must offer TLS 1.2 or newer, know tls-server-name, and for gRPC offer ALPN h2",
)


class NoPortsError(OSError):
    """Every local port is in use towards this address."""


class TunnelRefusedError(Exception):
    """The tunnel refused a caller and admitted none, so the app was never asked."""


def is_ours(error: BaseException) -> bool:
    """Whether this process ran out of something, which says nothing about the app."""
    return isinstance(error, MemoryError | NoPortsError) or (
        isinstance(error, OSError)
        and not isinstance(error, ssl.SSLError | socket.gaierror)
        and error.errno in _OUR_ERRNOS
    )


def is_reset(error: BaseException) -> bool:
    """Whether something accepted the connection, and then broke it off."""
    return isinstance(error, ConnectionResetError | ConnectionAbortedError | BrokenPipeError)


def of_lookup(error: OSError) -> Observation:
    """Only "no such host" is about the target."""
    if isinstance(error, socket.gaierror) and error.errno in (socket.EAI_NONAME, socket.EAI_NODATA):
        return NO_SUCH_HOST.because(error)
    return (EXHAUSTED if is_ours(error) else NO_RESOLVER).because(error)


def of_connecting(error: OSError) -> Observation:
    if isinstance(error, NoPortsError):
        return NO_PORTS
    if is_ours(error):
        fault = EXHAUSTED
    elif isinstance(error, PermissionError):
        fault = FORBIDDEN
    elif isinstance(error, TimeoutError):
        return FROZEN
    elif is_reset(error):
        fault = HANGS_UP
    else:
        fault = NOT_LISTENING
    return fault.because(error)


def of_handshake(error: OSError | None, *, answered: bool, identified: bool) -> Observation:
    """Either side ended a TLS handshake; `error` is None if the app just closed.

    `answered` is whether the app sent anything; `identified`, whether a certificate was offered.
    """
    if isinstance(error, ssl.SSLCertVerificationError):
        fault = {
            _EXPIRED: EXPIRED,
            _NOT_YET_VALID: NOT_YET_VALID,
            _WRONG_PURPOSE: WRONG_PURPOSE,
        }.get(error.verify_code, UNKNOWN_CA)
        return fault.because(error.verify_message)
    reason = str(error.reason) if isinstance(error, ssl.SSLError) else ""
    if not answered or reason in _NOT_TLS:
        fault = PLAINTEXT
    elif reason and not any(word in reason for word in ("CERT", "_CA", "HANDSHAKE", "DECRYPT")):
        fault = NO_AGREEMENT
    else:
        fault = CERTIFICATE_REFUSED if identified else CERTIFICATE_WANTED
    return fault.because(reason or error or "")


def in_spiffe_terms(fault: Observation) -> Observation:
    """For a handshake with no files to mend."""
    if fault.is_a(Fault.UNKNOWN_CA, Fault.CERTIFICATE_REFUSED):
        return (WRONG_ID if fault.is_a(Fault.UNKNOWN_CA) else SVID_REFUSED).because(fault.cause)
    return fault
