"""Finds out what a port really speaks, on connections that carry no request and no header."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from sidecar.core.specs import ClientTls, Peer
from sidecar.core.vocabulary import Fault
from sidecar.credentials.certificate import Certificate, read_certificate
from sidecar.credentials.tls import client_context
from sidecar.transport import faults
from sidecar.transport.connect import Endpoint, connect
from sidecar.transport.stream import Stream

_FRAME_HEAD = 9
_SETTINGS, _GOAWAY = 4, 7
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, _SETTINGS, 0, 0, 0, 0, 0])


async def greet(stream: Stream) -> bytes:
    """Open HTTP/2, and return the start of the reply: empty if the app closes."""
    await stream.send(_PREFACE)
    reply = b""
    while len(reply) < _FRAME_HEAD and (data := await stream.receive()):
        reply += data
    return reply


def is_http2(reply: bytes) -> bool:
    return _begins_with(_SETTINGS, reply)


def refuses_http2(reply: bytes) -> bool:
    """As Kestrel does on a plaintext port that also allows HTTP/1."""
    return _begins_with(_GOAWAY, reply)


def _begins_with(frame_type: int, reply: bytes) -> bool:
    """Both types of frame are about the whole connection, and so have the stream number 0."""
    return len(reply) >= _FRAME_HEAD and reply[3] == frame_type and reply[5:9] == bytes(4)


def is_http1(reply: bytes) -> bool:
    # Some servers answer a version that they do not know with a bare error page.
    return reply.startswith((b"HTTP/", b"<"))


async def greet_in_plaintext(endpoints: list[Endpoint], patience: float) -> bytes:
    with suppress(OSError):  # TimeoutError is one
        async with asyncio.timeout(patience):
            stream = await connect(endpoints)
            with stream.sock:
                return await greet(stream)
    return b""


async def try_tls(
    peer: Peer, endpoints: list[Endpoint], patience: float
) -> tuple[bool, Certificate | None]:
    """Whether the app speaks TLS, and its certificate if a handshake that accepts any ends well."""
    trusting = replace(peer.tls or ClientTls(), ca_cert=None, verify=False, spiffe=None)
    await (context := client_context(trusting, None)).refresh(patience, quiet=True)
    if (client := context.value) is None:
        return False, None
    with suppress(OSError):
        async with asyncio.timeout(patience):
            stream = await connect(endpoints)
            with stream.sock:
                if await stream.start_tls(client, peer.server_name):
                    return True, certificate_of(stream)
        refusal = stream.refusal() or faults.PLAINTEXT
        # Not any failure: an echo of the hello looks like TLS too.
        about_identity = refusal.is_a(Fault.CERTIFICATE_WANTED, Fault.CERTIFICATE_REFUSED)
        return about_identity or "ALERT" in refusal.cause, None
    return False, None


def certificate_of(stream: Stream) -> Certificate | None:
    with suppress(ValueError):
        if stream.tls is not None and (der := stream.tls.session.getpeercert(binary_form=True)):
            return read_certificate(der)
    return None
