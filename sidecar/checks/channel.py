"""gRPC channels, with the options that keep a health check honest."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from grpc_health.v1.health_pb2_grpc import HealthStub

from sidecar.checks.goaway import GoawayFilter
from sidecar.core.specs import GrpcSpec, ReadLimits
from sidecar.process.channel_options import EVERY_CHANNEL
from sidecar.transport.stream import Stream
from sidecar.transport.tunnel import tunnel

NO_SUCH_METHOD = "/grpc.health.v1.Health/IsAnyoneThere"
"""Only an app can say that it lacks a method, and none of its own code runs for that."""

DEADLINE_SLACK = 0.01
"""The app is told the deadline, rounded, and may give up just before the sidecar does."""

REFLECTION_SERVICES = (
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
)

_OPTIONS = (
    *EVERY_CHANNEL,
    ("grpc.enable_channelz", 0),
    # Otherwise gRPC widens its window, and takes in a large answer that nobody has asked for yet.
    ("grpc.http2.bdp_probe", 0),
    # Otherwise one full read makes it take 64 KiB for the next, and keep that until the run ends:
    # https://github.com/grpc/grpc/issues/42194
    ("grpc.experimental.tcp_max_read_buffer_size", 8 * 1024),
)


@asynccontextmanager
async def open_channel(spec: GrpcSpec, stream: Stream) -> AsyncIterator[grpc.aio.Channel]:
    """A channel that speaks to the app over `stream`, through a tunnel."""
    options = [
        *_OPTIONS,
        *_limit_options(spec.limits),
        ("grpc.default_authority", spec.authority),
        ("grpc.primary_user_agent", spec.user_agent),
        # Kestrel resets a call whose :scheme does not match the transport.
        ("grpc.http2_scheme", "https" if spec.peer.tls else "http"),
    ]
    async with (
        tunnel(stream, GoawayFilter()) as address,
        grpc.aio.insecure_channel(f"unix-abstract:{address.path}", options) as channel,
    ):
        yield channel


def _limit_options(limits: ReadLimits) -> list[tuple[str, Any]]:
    """gRPC refuses a message as soon as it has read its length.

    Older releases first took in all of it: https://github.com/grpc/grpc/issues/43012.
    """
    options: list[tuple[str, Any]] = [
        ("grpc.max_receive_message_length", max(limits.reply, limits.schema)),
        # Between these two limits gRPC refuses at random, so they are the same.
        ("grpc.max_metadata_size", limits.headers),
        ("grpc.absolute_max_metadata_size", limits.headers),
    ]
    if limits.schema:  # a service config can lower the channel's limit for some methods
        reflection = [{"service": each} for each in REFLECTION_SERVICES]
        by_method = [
            {"name": [{}], "maxResponseMessageBytes": limits.reply},
            {"name": reflection, "maxResponseMessageBytes": limits.schema},
        ]
        options.append(("grpc.service_config", json.dumps({"methodConfig": by_method})))
    return options


def health(channel: grpc.aio.Channel) -> Any:
    """The stub's published types know only blocking channels. An undecodable reply is None."""
    return HealthStub(channel)


def hold_core() -> grpc.aio.Channel:
    """A channel that never connects. Keep it open for as long as checks may run.

    With none open, gRPC's core shuts down after each call, and starting it again without a
    spare descriptor aborts the process: https://github.com/grpc/grpc/issues/6571
    """
    return grpc.aio.insecure_channel("unix-abstract:unused", _OPTIONS)


def metadata(headers: list[tuple[str, str]]) -> grpc.aio.Metadata:
    return grpc.aio.Metadata(
        *((name, value.encode() if name.endswith("-bin") else value) for name, value in headers)
    )


async def settled_state(channel: grpc.aio.Channel) -> grpc.ChannelConnectivity:
    """A call can learn that its connection has ended a moment before the channel does."""
    with suppress(TimeoutError):
        async with asyncio.timeout(0.05):
            while channel.get_state() is grpc.ChannelConnectivity.READY:
                await asyncio.sleep(0.002)
    return channel.get_state()
