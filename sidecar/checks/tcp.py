"""The tcp check: connect, perhaps send something, perhaps expect something."""

import asyncio
from contextlib import suppress
from functools import partial

from sidecar.checks.resources import Resources
from sidecar.core.specs import TcpSpec
from sidecar.core.vocabulary import Observation, Reason
from sidecar.transport import faults
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import EXPECTED, MAX_REPLY, Stream

_REFUSAL_WAIT = 0.2
_LOGGED = 4096

_CONNECTED = Observation(Reason.SERVING, "the app accepted the connection")
_UNEXPECTED = Observation(
    Reason.NOT_SERVING,
    "the answer does not contain what was expected",
    'compare it with expect; in YAML, only "double quotes" turn \\r\\n into a line break',
)


class Check:
    def __init__(self, spec: TcpSpec, resources: Resources) -> None:
        self._spec = spec
        self._credentials = resources.credentials
        self._dialer = Dialer(spec.peer)

    async def __call__(self, timeout: float) -> Observation:
        tls = self._credentials.tls(self._spec)
        return await self._dialer.converse(tls, timeout, partial(self._talk, timeout))

    async def _talk(self, timeout: float, stream: Stream, deadline: float) -> Observation:
        """It keeps only the reply's start, for the log, and its end, where a match may begin."""
        expect, start, end, left = self._spec.expect, b"", b"", MAX_REPLY
        if_no_reply = faults.CLOSED
        try:
            async with asyncio.timeout_at(deadline):
                await stream.send(self._spec.send)
                if not expect:
                    return await self._connected(stream, timeout)
                while left and (data := (await stream.receive())[:left]):
                    if expect in end + data:
                        return EXPECTED
                    start, end = (start + data)[:_LOGGED], (end + data)[-len(expect) :]
                    left -= len(data)
        except TimeoutError:
            if_no_reply = faults.SLOW
        if not start:
            return if_no_reply
        return _UNEXPECTED.because(start.decode(errors="replace"))

    async def _connected(self, stream: Stream, timeout: float) -> Observation:
        if stream.tls is not None:  # the app may refuse the certificate after the handshake
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_REFUSAL_WAIT, timeout / 4)):
                    await stream.receive()
        return stream.refusal() or _CONNECTED
