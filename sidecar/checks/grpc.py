"""The grpc check: one `Health/Check`, or another method, on a connection of its own.

An old connection keeps answering after the listener has gone, and an old channel backs off for
minutes after an outage. Watch would hang the app's graceful stop, and miss a freeze.
"""

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import health, metadata, open_channel
from sidecar.checks.exchange import Exchange
from sidecar.checks.resources import Resources
from sidecar.core.specs import GrpcSpec
from sidecar.core.vocabulary import Observation
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import Stream


class Check:
    def __init__(self, spec: GrpcSpec, resources: Resources) -> None:
        self._spec = spec
        self._credentials = resources.credentials
        # gRPC's own clients just close a plaintext connection, so its servers expect no more.
        self._dialer = Dialer(spec.peer, waits_for_goodbye=spec.peer.tls is not None)
        self._method = None
        if spec.method is not None:
            from sidecar.checks.method.call import MethodCall  # only a method pays for it

            self._method = MethodCall(spec.method, spec.limits, resources)

    async def __call__(self, timeout: float) -> Observation:
        tls = self._credentials.tls(self._spec)
        seen = await self._dialer.converse(tls, timeout, self._ask)
        if self._method is not None:
            self._method.run_ended(seen)
        return seen

    async def _ask(self, stream: Stream, deadline: float) -> Observation:
        headers = metadata(self._credentials.headers(self._spec))
        async with open_channel(self._spec, stream) as channel:
            exchange = Exchange(channel, headers, deadline)
            if self._method is not None:
                return await self._method(exchange)
            return await self._ask_health(exchange)

    async def _ask_health(self, exchange: Exchange) -> Observation:
        service = self._spec.service
        try:
            reply = await health(exchange.channel).Check(
                HealthCheckRequest(service=service),
                timeout=exchange.time_left(),
                metadata=exchange.headers,
            )
        except grpc.aio.AioRpcError as error:
            return await exchange.explain(error, service)
        return grpc_outcomes.of_status(None if reply is None else reply.status, service)
