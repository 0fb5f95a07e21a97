"""Every reason on every probe, from a real app through the installed command."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support import peers
from tests.support.processes import wait_for
from tests.support.sidecar import PROBES

ALIVE, DOWN = (200, 503, 503), (503, 503, 503)

# What the app does, the reason, and whether a strict liveness probe still passes.
ANSWERS = [
    ({}, "serving", True),
    ({"status": "NOT_SERVING"}, "not_serving", False),
    ({"status": "UNKNOWN"}, "unknown", False),
    ({"status": 77}, "unknown", False),
    ({"status": "SERVICE_UNKNOWN"}, "service_unknown", True),
    ({"error": "NOT_FOUND"}, "service_unknown", True),
    ({"error": "UNIMPLEMENTED"}, "unimplemented", True),
    ({"error": "UNAUTHENTICATED"}, "denied", True),
    ({"error": "PERMISSION_DENIED"}, "denied", True),
    ({"error": "INTERNAL"}, "rpc_error", False),
    ({"error": "RESOURCE_EXHAUSTED"}, "rpc_error", False),
    ({"error": "CANCELLED"}, "rpc_error", False),
    ({"error": "DEADLINE_EXCEEDED", "message": "Deadline Exceeded"}, "rpc_error", False),
    ({"error": "UNAVAILABLE", "message": "pushing back"}, "rpc_error", False),
    # An app that passes on its own upstream's errors, word for word.
    ({"error": "UNAVAILABLE", "message": "Socket closed"}, "rpc_error", False),
    ({"error": "UNAVAILABLE", "message": "GOAWAY received; Error code: 0"}, "rpc_error", False),
    ({"error": "UNAVAILABLE", "message": "failed to connect to all addresses"}, "rpc_error", False),
    ({"error": "UNAVAILABLE", "message": "Too many open files"}, "rpc_error", False),
]
LENIENT = [f"--{probe}-require=connected" for probe in ("liveness", "readiness", "startup")]


def reasons(sidecar):
    return {sidecar.reason(path) for path in PROBES}


@pytest.fixture(scope="module")
def levels(shared):
    """An app, and a sidecar for each level that its probes can require."""
    app = shared.new_app().start()
    return SimpleNamespace(
        app=app,
        default=shared.bridge(app),
        strict=shared.bridge(app, "--liveness-require=serving"),
        lenient=shared.bridge(app, "--readiness-require=responding", "--startup-require=connected"),
    )


@pytest.mark.parametrize(("behaviour", "reason", "passes_strict_liveness"), ANSWERS, ids=str)
def test_every_answer_on_every_probe_at_every_level(
    levels, behaviour, reason, passes_strict_liveness
):
    levels.app.set(**behaviour)
    assert reasons(levels.default) == {reason}
    assert levels.default.statuses() == ((200, 200, 200) if reason == "serving" else ALIVE)
    assert levels.strict.get("/healthz").status == (200 if passes_strict_liveness else 503)
    assert levels.lenient.statuses() == (200, 200, 200)


def test_an_app_without_a_health_service_is_alive(new_app, bridge):
    sidecar = bridge(new_app(health=False).start())
    assert (sidecar.statuses(), reasons(sidecar)) == (ALIVE, {"unimplemented"})
    assert "register grpc.health.v1.Health" in sidecar.log


def test_a_busy_app_is_a_timeout(app, bridge):
    app.set(hold=True)
    sidecar = bridge(app, "--timeout", "600ms", "--cache-ttl", "1m")
    sidecar.wait_reason("timeout")
    assert (sidecar.statuses(), reasons(sidecar)) == (DOWN, {"timeout"})
    lenient = bridge(app, "--timeout", "600ms", "--cache-ttl", "1m", *LENIENT)
    lenient.wait_reason("timeout")
    assert lenient.statuses() == (200, 200, 200)


@pytest.mark.parametrize("unix", [False, True])
def test_a_frozen_app_is_unreachable_at_any_level(new_app, bridge, tmp_path, unix):
    app = new_app(address=f"unix:{tmp_path}/s" if unix else None).start()
    sidecar = bridge(app, "--timeout", "600ms", "--cache-ttl", "1s", *LENIENT)
    sidecar.wait_reason("serving")
    app.process.freeze()
    frozen = {"reason": "unreachable", "detail": "no handshake in time"}
    assert tuple(sidecar.status_once(path, **frozen) for path in PROBES) == DOWN
    app.process.thaw()
    sidecar.wait_reason("serving")


def test_an_app_killed_mid_call_is_unreachable(app, bridge):
    app.set(hold=True)
    sidecar = bridge(app)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(sidecar.get, "/healthz?format=json")
        app.wait_count(1)
        app.kill()
        response = asking.result()
    assert (response.status, response.json["checks"][0]["reason"]) == (503, "unreachable")
    assert (sidecar.statuses(), reasons(sidecar)) == (DOWN, {"unreachable"})


def greet_and_hang_up(sock):
    sock.sendall(peers.frame(peers.SETTINGS))


def answer_and_close(reply):
    return peers.http2_reply(reply, close=True)


RESET = peers.frame(peers.RST_STREAM, 0, 1, (11).to_bytes(4))
# What the peer does, the reason, and a part of the hint.
ENDINGS = {
    "answers-and-closes": (
        answer_and_close(peers.grpc_error(14, "going away")),
        "rpc_error",
        "its log",
    ),
    "not-found-and-closes": (
        answer_and_close(peers.grpc_error(5, "who?")),
        "service_unknown",
        "Node",
    ),
    "closes": (answer_and_close(b""), "unreachable", "going down"),
    "resets-call": (peers.http2_reply(RESET), "rpc_error", "its log"),
    "hangs-up": (lambda sock: None, "unreachable", "TLS"),
    "greets-and-hangs-up": (greet_and_hang_up, "unreachable", "going down"),
    "http1": (peers.refuse_in_http1, "unreachable", "gRPC port"),
    "kestrel": (peers.kestrel_in_http1, "unreachable", "enable HTTP/2 on this port"),
    "http1-required": (answer_and_close(peers.HTTP_1_1_REQUIRED), "unreachable", "enable HTTP/2"),
    "http1-required-for-the-call": (
        peers.http2_reply(peers.frame(peers.RST_STREAM, 0, 1, (13).to_bytes(4))),
        "rpc_error",
        "enable HTTP/2",
    ),
}


@pytest.fixture(scope="module")
def ending(shared):
    servers = {name: shared.scripted(script) for name, (script, _, _) in ENDINGS.items()}
    return shared.serve_checks(
        {name: {"grpc": {"target": each.address}} for name, each in servers.items()}
    )


@pytest.mark.parametrize("peer", ENDINGS)
def test_peers_that_end_the_call_or_the_connection(ending, peer):
    _, reason, hint = ENDINGS[peer]
    assert {ending.reason(f"/readyz/{peer}") for _ in range(20)} == {reason}
    assert hint in ending.log_of(peer)


def test_out_of_descriptors_is_our_fault_from_the_first_check_on(app, bridge):
    sidecar = bridge(app, "--liveness-require", "serving")
    sidecar.exchange(b"GET /ping HTTP/1.0\r\n\r\n")
    at_rest = sidecar.descriptors()
    for _ in range(2):
        wait_for(lambda: sidecar.descriptors() == at_rest)  # one closed later would leave room
        with sidecar.starved():
            assert (sidecar.statuses(), reasons(sidecar)) == (ALIVE, {"internal"})
        assert sidecar.statuses() == (200, 200, 200)
    assert "out of descriptors" in sidecar.log
