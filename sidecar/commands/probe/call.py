"""The old tool's one call: dial until -connect-timeout, then ask once within -rpc-timeout."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import DEADLINE_SLACK, health, metadata, open_channel
from sidecar.commands.probe import endings
from sidecar.commands.probe.endings import Ending
from sidecar.core.specs import GrpcSpec
from sidecar.core.vocabulary import Fault, Observation
from sidecar.credentials.store import Credentials
from sidecar.credentials.tls import ClientContext
from sidecar.errors import SettingError
from sidecar.parsing.duration import format_duration
from sidecar.parsing.probe_arguments import Arguments
from sidecar.parsing.text import redact
from sidecar.transport import faults
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import Stream

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0

_State = grpc.ChannelConnectivity


class ProbeCall:
    """`note` gets the lines of -v."""

    def __init__(self, arguments: Arguments, spec: GrpcSpec, note: Callable[[str], None]) -> None:
        self._arguments = arguments
        self._spec = spec
        self._note = note
        self._credentials = Credentials()
        self._sources = self._credentials.add(spec)
        self._dialer = Dialer(spec.peer)
        self._connected = False

    async def run(self) -> Ending:
        logging.disable()  # the ending says it all
        try:
            clients = await self._clients()
        except SettingError as error:
            return endings.no_svid(error) if self._arguments.spiffe else endings.bad_tls(error)
        loop = asyncio.get_running_loop()
        self._clock, self._started = loop.time, loop.time()
        dialling = asyncio.create_task(self._dial(clients))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, dialling.cancel)
        self._note("establishing connection")
        try:
            return await dialling
        except asyncio.CancelledError:
            if self._connected:
                return endings.rpc_error("CANCELLED", "context canceled")
            return endings.cannot_dial(self._arguments.addr, "context canceled")

    async def _clients(self) -> list[ClientContext | None]:
        """With -spiffe, one for each trust domain: the old tool accepts any ID that it trusts."""
        if not self._arguments.spiffe:
            await self._credentials.load()
            return [self._credentials.tls(self._spec)]
        identity: Any = self._sources[0]
        with suppress(TimeoutError):
            async with asyncio.timeout(self._arguments.rpc_timeout):
                while identity.value is None:
                    await identity.refresh()
                    await asyncio.sleep(0.01)
                return list(identity.contexts())
        raise SettingError(identity.why_unusable())

    async def _dial(self, clients: list[ClientContext | None]) -> Ending:
        patience = self._arguments.connect_timeout
        deadline, pause = self._started + patience, _FIRST_PAUSE
        fault = faults.FROZEN
        while (left := deadline - self._clock()) > 0:
            for client in clients:
                result = await self._dialer.converse(client, deadline - self._clock(), self._talk)
                if not isinstance(result, Observation):
                    return result
                seen = result
            # A last attempt that the deadline cut short must not hide what the others saw.
            if not seen.is_a(Fault.FROZEN) or left > patience / 2:
                fault = seen
            await asyncio.sleep(min(pause, deadline - self._clock()))
            pause = min(pause * 2, _LONGEST_PAUSE)
        return endings.not_connected(self._arguments.addr, patience, fault)

    async def _talk(self, stream: Stream, deadline: float) -> Ending | Observation:
        """The ending if HTTP/2 came about, and otherwise why it did not."""
        async with open_channel(self._spec, stream) as channel:
            state = channel.get_state(try_to_connect=True)
            try:
                async with asyncio.timeout_at(deadline):
                    while state not in (_State.READY, _State.TRANSIENT_FAILURE):
                        await channel.wait_for_state_change(state)
                        state = channel.get_state(try_to_connect=True)
            except TimeoutError:
                return faults.FROZEN
            if state is not _State.READY:
                return await _why_failed(channel)
            self._connected = True
            return await self._ask(channel)

    async def _ask(self, channel: grpc.aio.Channel) -> Ending:
        timeout, asked = self._arguments.rpc_timeout, self._clock()
        connecting = format_duration(asked - self._started)
        self._note(f"connection established (took {connecting})")
        try:
            reply = await health(channel).Check(
                HealthCheckRequest(service=self._spec.service),
                timeout=min(timeout, 10**8),  # gRPC reads a larger one as already past
                metadata=metadata(self._credentials.headers(self._spec)),
                compression=grpc.Compression.Gzip if self._arguments.gzip else None,
            )
        except grpc.aio.AioRpcError as error:
            code = error.code().name
            late = self._clock() >= asked + timeout - DEADLINE_SLACK
            if code == "DEADLINE_EXCEEDED" or (late and code == "CANCELLED"):
                return endings.rpc_timeout(timeout)
            return endings.rpc_error(
                code, redact(error.details() or "", self._credentials.secrets(self._spec))
            )
        if reply is None:
            return endings.rpc_error("INTERNAL", "the answer is not a HealthCheckResponse")
        self._note(
            f"time elapsed: connect={connecting} rpc={format_duration(self._clock() - asked)}"
        )
        return endings.answered(reply.status)


async def _why_failed(channel: grpc.aio.Channel) -> Observation:
    """Only a failed call gives a channel's error. It reaches no app: the tunnel is spent."""
    try:
        await health(channel).Check(HealthCheckRequest(), timeout=_FIRST_PAUSE)
    except grpc.aio.AioRpcError as error:
        if "http1.x" in (error.details() or ""):
            return grpc_outcomes.HTTP1
        if grpc_outcomes.refuses_http2(error.details() or ""):
            return grpc_outcomes.HTTP2_REFUSED
    return faults.CLOSED
