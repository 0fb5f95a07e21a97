import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.floods import grpc_calls
from tests.support.peers import HEADERS, RST_STREAM, frame
from tests.support.processes import accepts, wait_for
from tests.support.sidecar import read_to_end

SERVING = b"\0\0\0\0\x02\x08\x01"


def open_channel(sidecar):
    return grpc.insecure_channel(f"127.0.0.1:{sidecar.grpc_port}", [("grpc.enable_http_proxy", 0)])


def ask(sidecar, service):
    """SERVING, or the RPC error's code and message."""
    with open_channel(sidecar) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        try:
            status = health_pb2_grpc.HealthStub(channel).Check(request, timeout=30).status
        except grpc.RpcError as error:
            return f"{error.code().name}: {error.details()}"
    return health_pb2.HealthCheckResponse.ServingStatus.Name(status)


def test_a_failure_is_an_error_that_names_the_checks_and_reasons(app, bridge):
    app.set("a")
    app.set("b", status="NOT_SERVING")
    app.set("c", error="INTERNAL", message="the app's own text")
    sidecar = bridge(app, "--grpc-listen", "localhost:0", "--service", "a,b,c")
    failure = (
        "UNAVAILABLE: b failed: not_serving (the app answered NOT_SERVING);"
        " c failed: rpc_error (the app answered with the error INTERNAL)"
    )
    for service in ("", "readiness", "startup", "readiness/b,c"):
        assert ask(sidecar, service) == failure
    assert {ask(sidecar, each) for each in ("liveness", "readiness/a")} == {"SERVING"}
    for service in ("a", "zzz", "readiness/zzz", "readiness/", "READINESS"):
        answer = ask(sidecar, service)
        assert answer.startswith("NOT_FOUND")
        assert "zzz" not in answer
    assert sidecar.metric("sidecar_probe_requests_total", probe="readiness", code="503") == 3


def test_it_reaches_an_mtls_app_shares_the_cache_and_drains(new_app, bridge, ca):
    app = new_app(tls=ca.server(mutual=True)).start()
    sidecar = bridge(app, "--grpc-listen", ":0", "--cache-ttl", "1m", *ca.client_flags())
    assert (ask(sidecar, ""), sidecar.get("/readyz").status, app.count) == ("SERVING", 200, 1)
    sidecar.signal(signal.SIGUSR1)
    sidecar.wait_reason("draining")
    assert ask(sidecar, "").startswith("UNAVAILABLE: sidecar failed: draining")
    assert ask(sidecar, "liveness") == "SERVING"


def test_a_call_under_way_is_finished_on_sigterm(app, bridge):
    app.set(hold=True)
    sidecar = bridge(app, "--grpc-listen", "127.0.0.1:0")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, sidecar, "liveness")
        app.wait_count(1)
        sidecar.signal(signal.SIGTERM)
        wait_for(lambda: not accepts(sidecar.grpc_port))
        app.set()
        assert (asking.result(), sidecar.wait()) == ("SERVING", 0)


@pytest.fixture(scope="module")
def crowded(shared):
    """It takes 20 connections. Readiness waits for ever."""
    app = shared.new_app().start()
    app.set("slow", hold=True)
    flags = ("--grpc-listen=127.0.0.1:0", "--max-connections=160", "--readiness-service=slow")
    return shared.bridge(app, *flags, "--timeout=1h", "--header-timeout=1h", "--cache-ttl=1h")


def connect(stack, sidecar, data):
    sock = stack.enter_context(socket.create_connection(("127.0.0.1", sidecar.grpc_port), 30))
    sock.sendall(data)
    return sock


def wait_for_serving(sock):
    received = b""
    while SERVING not in received:
        chunk = sock.recv(1000)
        assert chunk, received
        received += chunk


FLOODS = {
    "silent": b"",
    "idle": grpc_calls(0),
    "no request": grpc_calls(128),
    "waiting": grpc_calls(1, "readiness"),
    "many waiting": grpc_calls(100, "readiness"),
    "cancelled": grpc_calls(1, "readiness") + frame(RST_STREAM, 0, 1, bytes(4)),
    "endless headers": grpc_calls(0) + frame(HEADERS, 0, 1),
    "junk": b"\xff" * 100,
}


@pytest.mark.parametrize("data", FLOODS.values(), ids=FLOODS)
def test_a_flood_does_not_fail_liveness(crowded, data):
    with ExitStack() as stack:
        for _ in range(35):
            connect(stack, crowded, data)
        assert (ask(crowded, "liveness"), crowded.get("/healthz").status) == ("SERVING", 200)
        assert crowded.descriptors() < 3 * 20 + 40


def call_on_own_connections(stack, sidecar, service, count):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    address, request = (
        f"127.0.0.1:{sidecar.grpc_port}",
        health_pb2.HealthCheckRequest(service=service),
    )
    channels = [stack.enter_context(grpc.insecure_channel(address, options)) for _ in range(count)]
    return [health_pb2_grpc.HealthStub(each).Check.future(request, timeout=60) for each in channels]


@pytest.mark.parametrize(("max_connections", "callers"), [(512, 64), (32, 4)])
def test_every_caller_that_is_admitted_waits_for_the_answer(app, bridge, max_connections, callers):
    app.set(hold=True)
    flags = ("--grpc-listen=127.0.0.1:0", f"--max-connections={max_connections}")
    sidecar = bridge(app, *flags, "--timeout=1h", "--header-timeout=1h")
    with ExitStack() as stack:
        calls = call_on_own_connections(stack, sidecar, "", callers - 1)
        check = health_pb2_grpc.HealthStub(stack.enter_context(open_channel(sidecar))).Check
        calls += [check.future(health_pb2.HealthCheckRequest(), timeout=60) for _ in range(40)]
        wait_for(lambda: sidecar.descriptors() > 3 * callers)
        app.wait_count(1)
        time.sleep(1.2)  # longer than a call may wait when another caller needs its room
        app.set()
        assert {call.code() for call in calls} == {grpc.StatusCode.OK}


def test_a_burst_beyond_the_cap_waits_in_the_backlog_for_the_answer(app, bridge):
    sidecar = bridge(app, "--grpc-listen=127.0.0.1:0", "--max-connections=32", "--cache-ttl=1h")
    assert ask(sidecar, "") == "SERVING"
    with ExitStack() as stack:
        for sock in [connect(stack, sidecar, grpc_calls(1, "readiness")) for _ in range(40)]:
            wait_for_serving(sock)


def test_past_the_cap_a_long_wait_is_ended_in_a_way_that_liveness_passes(app, bridge):
    app.set(hold=True)
    sidecar = bridge(app, "--grpc-listen=127.0.0.1:0", "--max-connections=32", "--timeout=1h")
    for service, ending in [("liveness", ""), ("readiness", "grpc failed: internal")]:
        with ExitStack() as stack:
            calls = call_on_own_connections(stack, sidecar, service, 5)
            ended, *_ = wait_for(lambda calls=calls: [call for call in calls if call.done()])
            assert (ended.code() is grpc.StatusCode.OK) == (service == "liveness")
            assert ending in (ended.details() or "")


def test_any_number_of_calls_on_one_channel_are_answered(app, bridge):
    sidecar = bridge(app, "--grpc-listen=127.0.0.1:0", "--cache-ttl=1h")
    assert ask(sidecar, "") == "SERVING"
    with open_channel(sidecar) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        calls = [check.future(health_pb2.HealthCheckRequest(), timeout=60) for _ in range(400)]
        assert {call.code() for call in calls} == {grpc.StatusCode.OK}


def test_a_request_that_never_ends_is_not_read_for_long(app, bridge):
    sidecar = bridge(app, "--grpc-listen=127.0.0.1:0", "--header-timeout=500ms")
    with ExitStack() as stack:
        sock = connect(stack, sidecar, grpc_calls(1) + frame(0, 0, 1, (10**8).to_bytes(5)))
        with pytest.raises(ConnectionError):
            sock.sendall(frame(0, 0, 1, bytes(16000)) * 2000)
        assert read_to_end(connect(stack, sidecar, grpc_calls(0)))  # an idle one is closed too


@pytest.mark.parametrize(("silent", "asking"), [(0, 40), (20, 1)], ids=["many", "one at the cap"])
def test_sigterm_answers_the_backlog(app, bridge, silent, asking):
    flags = ("--grpc-listen=127.0.0.1:0", "--max-connections=160", "--header-timeout=1m")
    sidecar = bridge(app, *flags)
    with ExitStack() as stack:
        sidecar.freeze()
        for _ in range(silent):
            connect(stack, sidecar, b"")
        callers = [connect(stack, sidecar, grpc_calls(1, "liveness")) for _ in range(asking)]
        sidecar.signal(signal.SIGTERM)
        sidecar.thaw()
        for sock in callers:
            wait_for_serving(sock)
            sock.close()
    assert sidecar.wait() == 0


def test_a_call_with_no_message_asks_for_the_empty_name(app, bridge):
    sidecar = bridge(app, "--grpc-listen", "127.0.0.1:0")
    with open_channel(sidecar) as channel:
        call = channel.stream_unary("/grpc.health.v1.Health/Check")
        assert call(iter([]), timeout=20) == b"\x08\x01"  # SERVING
        app.set(status="NOT_SERVING")
        with pytest.raises(grpc.RpcError, match="not_serving"):
            call(iter([]), timeout=20)
