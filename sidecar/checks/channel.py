"""gRPC channels, with the options that keep a health check honest."""

import asyncio
import socket
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import grpc
from grpc_health.v1.health_pb2_grpc import HealthStub

from sidecar.core.specs import GrpcSpec
from sidecar.process.channel_options import EVERY_CHANNEL
from sidecar.transport.dial import Endpoint

NO_SUCH_METHOD = "/grpc.health.v1.Health/IsAnyoneThere"
"""Only an app can say that it lacks a method, and none of its own code runs for that."""

DEADLINE_SLACK = 0.01
"""The app is told the deadline, rounded, and may give up just before the sidecar does."""

MAX_HEALTH_REPLY = 256 * 1024
"""For Check and List, which are decoded whole: tiny fields take many times their size."""
MAX_METHOD_REPLY = 4 * 1024 * 1024
MAX_METADATA = 64 * 1024

_OPTIONS = (
    *EVERY_CHANNEL,
    ("grpc.enable_channelz", 0),
    # Between these two limits gRPC refuses at random, so they are the same.
    ("grpc.max_metadata_size", MAX_METADATA),
    ("grpc.absolute_max_metadata_size", MAX_METADATA),
    # Otherwise gRPC widens its window, and takes in a large answer that nobody has asked for yet.
    ("grpc.http2.bdp_probe", 0),
    # grpc.min_reconnect_backoff_ms stays unset: it is really the connect timeout.
)


def open_channel(spec: GrpcSpec, endpoints: list[Endpoint]) -> grpc.aio.Channel:
    """A plaintext channel to `endpoints`, which for TLS are the near end of a tunnel."""
    options = [
        *_OPTIONS,
        ("grpc.max_receive_message_length", MAX_METHOD_REPLY if spec.method else MAX_HEALTH_REPLY),
        ("grpc.default_authority", spec.authority),
        ("grpc.primary_user_agent", spec.user_agent),
        # Kestrel resets a call whose :scheme does not match the transport.
        ("grpc.http2_scheme", "https" if spec.peer.tls else "http"),
    ]
    return grpc.aio.insecure_channel(_uri(endpoints), options)


def health(channel: grpc.aio.Channel) -> Any:
    """The stub's published types know only blocking channels. An undecodable reply is None."""
    return HealthStub(channel)


def hold_core() -> grpc.aio.Channel:
    """A channel that never connects. Keep it open for as long as checks may run.

    With none open, gRPC's core shuts down after each call, and starting it again without a
    spare descriptor aborts the process.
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


def _uri(endpoints: list[Endpoint]) -> str:
    """Addresses, never a name: gRPC's resolver does not say whose fault a failure is."""
    family, first = endpoints[0]
    if family == socket.AF_UNIX:
        scheme = "unix-abstract" if first.startswith("\0") else "unix"
        path = first.removeprefix("\0")
        return f"{scheme}:{quote(path, safe='')}"
    return f"ipv6:{','.join(map(_as_ipv6, endpoints))}"


def _as_ipv6(endpoint: Endpoint) -> str:
    """One URI can list addresses of one family only."""
    family, sockaddr = endpoint
    host, port = sockaddr[:2]
    if family == socket.AF_INET:
        return f"[::ffff:{host}]:{port}"
    scope = sockaddr[3] if len(sockaddr) == 4 else 0
    return f"[{host}%25{scope}]:{port}" if scope else f"[{host}]:{port}"
