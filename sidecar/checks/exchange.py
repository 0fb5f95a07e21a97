"""The calls of one run of a grpc check, and what it means when one fails."""

import asyncio

import grpc

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import DEADLINE_SLACK, NO_SUCH_METHOD, settled_state
from sidecar.core.vocabulary import Observation
from sidecar.transport import faults

_Code = grpc.StatusCode


class Exchange:
    """A channel, with the headers and the deadline that every call on it shares."""

    def __init__(
        self, channel: grpc.aio.Channel, headers: grpc.aio.Metadata, deadline: float
    ) -> None:
        self.channel = channel
        self.headers = headers
        self._deadline = deadline

    def time_left(self) -> float:
        return self._deadline - asyncio.get_running_loop().time()

    async def explain(self, error: grpc.aio.AioRpcError, service: str = "") -> Observation:
        """An app may pass on any words as its own, so the channel has to bear them out."""
        code, details = error.code(), error.details() or ""
        late = self.time_left() <= DEADLINE_SLACK
        expired = late and code in (_Code.DEADLINE_EXCEEDED, _Code.CANCELLED)
        headers = dict((*(error.initial_metadata() or ()), *(error.trailing_metadata() or ())))
        if grpc_outcomes.looks_proxied(code, details, headers) and not await self._is_answered():
            return grpc_outcomes.NO_BACKEND.because(details)
        lost = grpc_outcomes.looks_lost(details)
        state = await settled_state(self.channel) if lost else self.channel.get_state()
        if grpc_outcomes.looks_turned_away(code, details):
            # A channel stays READY if the GOAWAY came with the handshake.
            still_there = state is grpc.ChannelConnectivity.READY and await self._is_answered()
            if not still_there and grpc_outcomes.refuses_http2(details):
                return grpc_outcomes.HTTP2_REFUSED.because(details)
            if not still_there:
                return faults.TURNED_AWAY.because(details)
        return grpc_outcomes.of_error(code, details, state, service, expired=expired)

    async def _is_answered(self) -> bool:
        """Whether there is an app at all. One may pass on the words of its own upstream's proxy."""
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        call = self.channel.unary_unary(NO_SUCH_METHOD)
        try:
            await call(b"", timeout=self.time_left(), metadata=self.headers)
        except grpc.aio.AioRpcError as error:
            return error.code() not in (_Code.UNAVAILABLE, _Code.DEADLINE_EXCEEDED)
        return True
