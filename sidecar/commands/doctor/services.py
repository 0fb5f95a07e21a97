"""Asks an app which services it knows, with `grpc.health.v1.Health/List`."""

from dataclasses import replace

import grpc
from grpc_health.v1 import health_pb2

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import health, metadata, open_channel
from sidecar.core.specs import GrpcSpec, ReadLimits
from sidecar.core.vocabulary import Observation
from sidecar.credentials.store import Credentials
from sidecar.parsing.text import redact
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import Stream


async def list_services(
    spec: GrpcSpec, credentials: Credentials, timeout: float
) -> dict[str, str] | None:
    """Each service's status, or None if the app does not say."""
    spec = replace(spec, limits=ReadLimits())  # a list needs more room than one check's share

    async def talk(stream: Stream, deadline: float) -> dict[str, str] | None:
        headers = metadata(credentials.headers(spec))
        async with open_channel(spec, stream) as channel:
            request = health_pb2.HealthListRequest()  # type: ignore[attr-defined]
            try:
                reply = await health(channel).List(request, timeout=timeout, metadata=headers)
            except grpc.aio.AioRpcError:
                return None
        if reply is None:
            return None
        secrets = list(credentials.secrets(spec))
        return {
            redact(name, secrets): grpc_outcomes.status_name(each.status)
            for name, each in reply.statuses.items()
        }

    result = await Dialer(spec.peer).converse(credentials.tls(spec), timeout, talk)
    return None if isinstance(result, Observation) else result
