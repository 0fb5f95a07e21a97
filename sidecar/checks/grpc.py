"""The grpc check: one `Health/Check`, or another method, on a connection of its own.

An old connection keeps answering after the listener has gone, and an old channel backs off for
minutes after an outage. Watch would hang the app's graceful stop, and miss a freeze.
"""

import asyncio

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import health, metadata, open_channel
from sidecar.checks.exchange import Exchange
from sidecar.checks.resources import Resources
from sidecar.core.specs import GrpcSpec
from sidecar.core.vocabulary import Fault, Observation
from sidecar.transport import faults
from sidecar.transport.dial import Dialer, Endpoint, connect
from sidecar.transport.stream import Stream
from sidecar.transport.tunnel import tunnel


class Check:
    def __init__(self, spec: GrpcSpec, resources: Resources) -> None:
        self._spec = spec
        self._credentials = resources.credentials
        self._dialer = Dialer(spec.peer)
        self._method = None
        if spec.method is not None:
            from sidecar.checks.method.call import MethodCall  # only a method pays for it

            self._method = MethodCall(spec.method, resources.turn_to_read)

    async def __call__(self, timeout: float) -> Observation:
        seen = await self._dial(timeout)
        if self._method is not None:
            self._method.run_ended(seen)
        return seen

    async def _dial(self, timeout: float) -> Observation:
        peer = self._spec.peer
        # gRPC would read a comma in a socket's path as a list of sockets.
        if peer.tls is None and "," not in str(peer.address):
            return await self._dialer.attempt(timeout, self._ask_directly)
        tls = self._credentials.tls(self._spec)
        return await self._dialer.converse(tls, timeout, self._ask_through)

    async def _ask_directly(self, endpoints: list[Endpoint], deadline: float) -> Observation:
        seen = await self._ask(endpoints, deadline)
        if not seen.is_a(Fault.NOT_CONNECTED):
            return seen
        try:  # gRPC tells of one address, in words; this gives the exact cause for all
            async with asyncio.timeout_at(deadline):
                (await connect(endpoints)).sock.close()
        except OSError as error:
            return faults.of_connecting(error)
        return await self._ask(endpoints, deadline)  # whatever stood in the way has just gone

    async def _ask_through(self, stream: Stream, deadline: float) -> Observation:
        async with tunnel(stream) as endpoint:
            return await self._ask([endpoint], deadline)

    async def _ask(self, endpoints: list[Endpoint], deadline: float) -> Observation:
        headers = metadata(self._credentials.headers(self._spec))
        async with open_channel(self._spec, endpoints) as channel:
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
