"""Replies at the edge of what gRPC takes: large ones, and refusals that earn a second try."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from grpc_health.v1 import health_pb2

import sidecar as package
from sidecar.core.specs import ClientTls, Peer
from sidecar.parsing.address import TcpAddress
from sidecar.transport.dial import Dialer
from tests.support import peers
from tests.support.doctor import doctor
from tests.support.processes import free_port

MAX_HEALTH_REPLY, MAX_METADATA = 256 * 1024, 64 * 1024
SERVING = b"\x08\x01"
REFUSED_STREAM = peers.frame(peers.RST_STREAM, 0, 1, (7).to_bytes(4))
GOAWAY_AFTER_THE_CALL = peers.frame(peers.GOAWAY, payload=(1).to_bytes(4) + bytes(4))
HTTP_400 = peers.frame(peers.HEADERS, 5, 1, b"\x8c")


def replying(message, compressed=False):
    head = b"\x88\0\x0ccontent-type\x10application/grpc\0\x0dgrpc-encoding\x04gzip"
    body = gzip.compress(message) if compressed else message
    return peers.http2_reply(
        peers.frame(peers.HEADERS, 4, 1, head)
        + peers.frame(0, 0, 1, bytes([compressed]) + len(body).to_bytes(4) + body)
        + peers.frame(peers.HEADERS, 5, 1, b"\0\x0bgrpc-status\x010")
    )


@contextmanager
def health_server(**functions):
    methods = {name: grpc.unary_unary_rpc_method_handler(each) for name, each in functions.items()}
    handler = grpc.method_handlers_generic_handler("grpc.health.v1.Health", methods)
    server = grpc.server(ThreadPoolExecutor(1), handlers=[handler])
    address = f"127.0.0.1:{free_port()}"
    server.add_insecure_port(address)
    server.start()
    try:
        yield address
    finally:
        server.stop(None).wait()


async def liveness(target, runs=1):
    """Whether the strictest liveness probe passes, and why, for each of several runs."""
    options = {"listen": "127.0.0.1:0", "cache_ttl": 0, "timeout": 20}
    async with package.serve(target=target, liveness_require="serving", **options) as running:
        verdicts = [await running.verdict("liveness") for _ in range(runs)]
    return [(each.ok, each.results[0].observation.reason) for each in verdicts]


@pytest.mark.parametrize(
    ("reply", "trailer", "reason"),
    [
        (SERVING, 10 * 1024, "serving"),
        (SERVING, MAX_METADATA - 1024, "serving"),
        (SERVING, MAX_METADATA + 1, "unimplemented"),
        (SERVING * (MAX_HEALTH_REPLY // 2), 0, "serving"),
        (SERVING * (MAX_HEALTH_REPLY // 2 + 1), 0, "unimplemented"),
    ],
    ids=["trailer", "largest-trailer", "trailer-too-large", "largest-reply", "reply-too-large"],
)
async def test_limits_are_fixed_and_cannot_fail_liveness(reply, trailer, reason):
    def check(request, context):
        context.set_trailing_metadata([("padding", "x" * trailer)])
        return reply

    with health_server(Check=check) as address:
        assert set(await liveness(address, runs=20)) == {(True, reason)}


@pytest.mark.parametrize(("count", "reason"), [(1, "serving"), (2_000_000, "unimplemented")])
async def test_the_limit_is_on_the_reply_once_it_is_unpacked(scripted, count, reason):
    server = scripted(replying(SERVING * count, compressed=True))
    assert await liveness(server.address) == [(True, reason)]


@pytest.mark.parametrize(
    ("refusal", "twice"),
    [
        (peers.http2_reply(REFUSED_STREAM), "rpc_error"),
        (peers.http2_reply(GOAWAY_AFTER_THE_CALL, close=True), "unreachable"),
    ],
    ids=["refused-stream", "goaway-within-socket-closed"],
)
async def test_a_refusal_is_retried_once(scripted, refusal, twice):
    scripts = [refusal, replying(SERVING), refusal, refusal, replying(SERVING)]
    server = scripted(lambda sock: scripts.pop(0)(sock))
    seen = await liveness(server.address, runs=3)
    assert [reason for _, reason in seen] == ["serving", twice, "serving"]


async def test_a_peer_with_tls_is_never_asked_in_plaintext():
    dialer = Dialer(Peer(TcpAddress("127.0.0.1", free_port()), ClientTls()))
    with pytest.raises(ValueError, match="TLS context"):
        await dialer.converse(None, 1, None)


@pytest.mark.parametrize(("count", "says"), [(100, '"s0" (UNKNOWN)'), (200_000, "does not list")])
def test_doctor_reads_a_list_of_services_only_within_the_limit(count, says):
    listed = health_pb2.HealthListResponse(statuses={f"s{n}": {} for n in range(count)})
    with health_server(
        Check=lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, ""),
        List=lambda *_: listed.SerializeToString(),
    ) as address:
        assert says in doctor("--target", address).fault("service")


def test_after_http_400_doctor_suggests_authority(scripted, config_file):
    in_grpc = scripted(peers.http2_reply(HTTP_400))
    in_http = scripted(peers.http_reply(peers.http_response(400)))
    checks = f"""
    timeout: 10s
    checks:
      - {{name: a, grpc: {{target: "{in_grpc.address}"}}, probes: "live,ready,startup"}}
      - {{name: b, http: {{url: "http://{in_http.address}/"}}}}
    """
    report = doctor("--config", config_file(checks))
    assert "set authority" in report.fault("service", "a")
    assert "set authority" in report.fault("request", "b")
