"""`grpc-listen`: the probes as a gRPC health service, for probers that speak only gRPC."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from sidecar.core.probes import Probes, UnknownCheckError
from sidecar.core.specs import Limits
from sidecar.core.vocabulary import Probe
from sidecar.errors import SettingError
from sidecar.listener.relay import Relay
from sidecar.listener.sockets import bind
from sidecar.parsing.address import ListenAddress
from sidecar.server.metrics import Metrics
from sidecar.server.render import describe
from sidecar.server.waiting import GiveUp, expire, wait_for_verdict

_MAX_REQUEST = 16 * 1024

_MAX_MESSAGE = 1000
"""Clients refuse large trailers, and Kubernetes cuts an event short."""

_NOT_FOUND = "ask for liveness, readiness or startup, or for PROBE/CHECK"

_Context: TypeAlias = "grpc.aio.ServicerContext[bytes, HealthCheckResponse]"


class GrpcListener:
    def __init__(self, probes: Probes, metrics: Metrics, limits: Limits) -> None:
        self._probes = probes
        self._metrics = metrics
        self._patience = limits.header_timeout
        # A connection takes three descriptors, and with a call five times the memory of HTTP's.
        connections = max(limits.max_connections // 8, 4)
        self._relay = Relay(connections, connections // 2, self._end_waits)
        self._waits: dict[GiveUp, float] = {}
        """How to end each wait that is under way, and when it began. The oldest is first."""
        # As a stream, since gRPC never shows a unary handler a call that has no message.
        check: Any = grpc.stream_unary_rpc_method_handler(
            self._check, response_serializer=HealthCheckResponse.SerializeToString
        )
        self._server = grpc.aio.server(
            handlers=[
                grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": check})
            ],
            options=[
                ("grpc.server_handshake_timeout_ms", _milliseconds(limits.header_timeout)),
                ("grpc.max_connection_idle_ms", _milliseconds(limits.header_timeout)),
                ("grpc.max_receive_message_length", _MAX_REQUEST),
                ("grpc.max_concurrent_streams", 128),
                ("grpc.http2.max_frame_size", 16 * 1024),  # the relay takes no larger
                # Otherwise each connection of a flood keeps 64 KiB, as in `checks/channel.py`.
                ("grpc.experimental.tcp_max_read_buffer_size", 8 * 1024),
            ],
        )

    async def start(self, address: ListenAddress) -> int:
        """Returns the port. Raises SettingError."""
        try:
            self._server.add_insecure_port(self._relay.server_address)
        except RuntimeError:
            raise SettingError("grpc-listen needs the abstract Unix sockets of Linux") from None
        await self._server.start()
        try:
            sockets = bind("grpc-listen", address)
        except SettingError:
            await self._server.stop(None)
            raise
        self._relay.start(sockets)
        port: int = sockets[0].getsockname()[1]
        return port

    async def stop(self, grace: float | None) -> None:
        """Give the calls under way `grace` seconds, or with None end them at once."""
        patience = 0 if grace is None else self._patience
        await self._relay.stop_listening(patience)
        await self._server.stop(grace)
        await self._relay.close(patience)

    async def _check(self, _: object, context: _Context) -> HealthCheckResponse:
        code, why = await self._answer(context)
        if code is not grpc.StatusCode.OK:
            try:
                await context.abort(code, why)
            except grpc.aio.AbortError as abort:
                # gRPC keeps this with the call, and its traceback leads back to the call. So the
                # calls of a flood would stay in memory until the garbage collector came round.
                # The blocking server had the same fault: https://github.com/grpc/grpc/pull/17899
                asyncio.get_running_loop().call_soon(abort.with_traceback, None)
                raise
        return HealthCheckResponse(status=HealthCheckResponse.SERVING)

    async def _answer(self, context: _Context) -> tuple[grpc.StatusCode, str]:
        try:
            async with asyncio.timeout(self._patience) as patience:
                with self._waiting(partial(expire, patience)):
                    first = await context.read()
        except TimeoutError:
            return grpc.StatusCode.DEADLINE_EXCEEDED, "no request came"
        message = first if isinstance(first, bytes) else b""
        try:
            name, slash, checks = HealthCheckRequest.FromString(message).service.partition("/")
            probe = Probe(name or Probe.READINESS)
            selection = self._probes.select(probe, only=checks.split(",") if slash else ())
        except (ValueError, UnknownCheckError, DecodeError):
            return grpc.StatusCode.NOT_FOUND, _NOT_FOUND
        verdict = self._probes.verdict_at_once(selection)
        if verdict is None:
            verdict = await wait_for_verdict(self._probes, selection, self._waiting)
        self._metrics.count(verdict)
        if verdict.ok:
            return grpc.StatusCode.OK, ""
        # An error, not NOT_SERVING: an ALB reads only the RPC's status, and the kubelet puts this
        # message in the pod's events.
        failures = "; ".join(describe(each) for each in verdict.results if not each.ok)
        return grpc.StatusCode.UNAVAILABLE, failures[:_MAX_MESSAGE]

    @contextmanager
    def _waiting(self, give_up: GiveUp) -> Iterator[None]:
        """A call waits for its request, or for a check."""
        self._waits[give_up] = asyncio.get_running_loop().time()
        try:
            yield
        finally:
            self._waits.pop(give_up, None)

    def _end_waits(self, count: int, older_than: float) -> bool:
        """The relay needs room for a new caller."""
        latest = asyncio.get_running_loop().time() - older_than
        overdue = [give_up for give_up, began in self._waits.items() if began < latest][:count]
        for give_up in overdue:
            del self._waits[give_up]
            give_up()
        return bool(overdue)


def _milliseconds(seconds: float) -> int:
    return min(round(seconds * 1000), 2**31 - 1)
