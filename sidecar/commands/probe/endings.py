"""How a run can end: the old tool's exit codes, and the lines that scripts match. Pure."""

import re
from enum import IntEnum
from typing import NamedTuple

from sidecar.checks import grpc_outcomes
from sidecar.core.vocabulary import Fault, Observation
from sidecar.parsing.duration import format_duration
from sidecar.parsing.text import escape, quote

_GO_CODES = {"CANCELLED": "Canceled"}
# In place of hints that name a setting of the sidecar.
_OWN_ADVICE: dict[Fault | None, str] = {
    Fault.NOT_LISTENING: "compare -addr with the address that the app binds",
    Fault.NO_SUCH_HOST: "check the host in -addr",
    Fault.CLOSED: "if it expects TLS, add -tls",
    Fault.PLAINTEXT: "remove -tls",
    Fault.HTTP1: "point -addr at the app's gRPC port",
}


class Exit(IntEnum):
    SERVING = 0
    BAD_ARGUMENTS = 1
    NO_CONNECTION = 2
    RPC_FAILED = 3
    UNHEALTHY = 4
    NO_SVID = 20


class Ending(NamedTuple):
    code: Exit
    line: str
    cause: str = ""
    """One more line after the old tool's, where that one says only "timeout"."""


def bad_tls(problem: object) -> Ending:
    return Ending(Exit.BAD_ARGUMENTS, f"failed to initialize tls credentials. error={problem}")


def no_svid(problem: object) -> Ending:
    return Ending(
        Exit.NO_SVID, f"failed to initialize tls credentials with spiffe. error={problem}"
    )


def cannot_dial(addr: str, problem: object) -> Ending:
    line = f"error: failed to connect service at {quote(addr)}: {problem}"
    return Ending(Exit.NO_CONNECTION, line)


def not_connected(addr: str, seconds: float, fault: Observation) -> Ending:
    line = f"timeout: failed to connect service {quote(addr)} within {format_duration(seconds)}"
    said = f" ({quote(fault.cause)})" if fault.cause else ""
    advice = _OWN_ADVICE.get(fault.fault, fault.hint)
    advice = re.sub(r"\btls-", "-tls-", advice)
    return Ending(Exit.NO_CONNECTION, line, f"cause: {fault.detail}{said}; {advice}")


def rpc_timeout(seconds: float) -> Ending:
    line = f"timeout: health rpc did not complete within {format_duration(seconds)}"
    cause = "cause: the app took the connection but is busy, or gave up on the call itself"
    return Ending(Exit.RPC_FAILED, line, cause)


def rpc_error(code: str, details: object) -> Ending:
    """`code` is the name of a gRPC status, such as NOT_FOUND."""
    message = escape(str(details)[:1000])
    if code == "UNIMPLEMENTED":
        lack = "this server does not implement the grpc health protocol (grpc.health.v1.Health)"
        return Ending(Exit.RPC_FAILED, f"error: {lack}: {message}")
    name = _GO_CODES.get(code, code.title().replace("_", ""))
    line = f"error: health rpc failed: rpc error: code = {name} desc = {message}"
    return Ending(Exit.RPC_FAILED, line)


def answered(status: int) -> Ending:
    name = grpc_outcomes.status_name(status)
    if name == "SERVING":
        return Ending(Exit.SERVING, "status: SERVING")
    return Ending(Exit.UNHEALTHY, f'service unhealthy (responded with "{name}")')
