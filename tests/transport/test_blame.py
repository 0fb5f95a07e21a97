"""A fault counts against the app only if it is the app's, and a dead app is never alive."""

import json
import socket
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

import sidecar as package
from tests.support.container import Container
from tests.support.peers import http_reply, http_response
from tests.support.processes import clean_environment, free_port, wait_for


@pytest.fixture
def container(spawn):
    made = Container(spawn)
    made.start_resolver()
    made.start("demo", "--app-only").wait_log("is serving")
    return made


def listing(config_file, checks):
    every = ["liveness", "readiness", "startup"]
    listed = [{"name": name, "probes": every, **keys} for name, keys in checks.items()]
    return config_file(json.dumps({"cache-ttl": 0, "timeout": 10, "checks": listed}))


def test_only_no_such_host_is_about_the_target(container, config_file):
    expected = {"app": "serving", "gone": "unreachable", "servfail": "internal"}
    checks = {name: {"grpc": {"target": f"{name}.test:50051"}} for name in expected}
    checks["tcp"] = {"tcp": {"address": "servfail.test:50051"}}
    # More of them than a shared pool has threads.
    hanging = {"probes": ["readiness"], "timeout": "300ms"}
    checks |= {
        f"silent{n}": {"tcp": {"address": f"silent{n}.test:1"}, **hanging} for n in range(40)
    }
    # The lookup leaves the app too little time to be blamed for its silence.
    checks["slow"] = {"tcp": {"address": "slow.test:50052", "expect": "x"}, "timeout": 2}
    sidecar = container.serve("--config", listing(config_file, checks))
    container.run("status")
    expected |= dict.fromkeys(["tcp", "silent0", "slow"], "internal")
    assert {name: container.check(name)["reason"] for name in expected} == expected
    assert container.run("status", "liveness/app,servfail,tcp").returncode == 0
    assert sidecar.terminate() == 0  # with forty lookups still hanging


HOG = """
import socket, time
server, held = socket.create_server(("127.0.0.1", 7000)), []
try:
    while True:
        held.append(socket.create_connection(("127.0.0.1", 7000)))
except OSError:
    print("ready", flush=True)
    time.sleep(600)
"""


def test_a_lack_of_ports_is_not_the_apps_fault(spawn, config_file):
    container = Container(spawn)
    container.shell("echo 40000 40019 > /proc/sys/net/ipv4/ip_local_port_range")
    container.spawn(sys.executable, "-c", HOG).wait_log("ready")
    checks = {"grpc": {"grpc": {"target": ":7000"}}, "tcp": {"tcp": {"address": "127.0.0.1:7000"}}}
    container.serve("--config", listing(config_file, checks))
    for name in checks:
        assert container.check(name)["detail"] == "the sidecar found no free local port"


def test_a_connection_to_itself_is_not_the_app(spawn, config_file):
    container = Container(spawn)
    container.shell("echo 40000 40000 > /proc/sys/net/ipv4/ip_local_port_range")
    path = listing(config_file, {"tcp": {"tcp": {"address": "127.0.0.1:40000"}}})
    report = json.loads(container.run("doctor", "--format=json", "--config", path).stdout)
    assert report["checks"][0]["reason"] == "unreachable"


@pytest.fixture(scope="module")
def blamed(shared):
    """An app, and a sidecar that checks it and some scripted peers."""

    def over_tls(script):
        return {"grpc": {"target": shared.scripted(script).address, "tls": True}}

    def searching(pattern, body):
        server = shared.scripted(http_reply(http_response(body=body)))
        return {"http": {"url": f"http://{server.address}", "body-matches": pattern}}

    app = shared.new_app().start()
    checks = {
        "app": {"grpc": {"target": app.address}},
        "closes-at-once": over_tls(lambda sock: None),
        "closes-later": over_tls(lambda sock: time.sleep(0.4)),
        "closes-on-the-hello": over_tls(lambda sock: sock.recv(65536)),
        "wrapped": searching('.*"status":"UP".*', b"x" * 65536),
        "endless": searching(r"^(a|aa)+\1$", b"a" * 60000 + b"!"),
        "braces": searching(r"x{s}y{id}z{2}", b"x{s}y{id}zz"),
    }
    return app, shared.serve_checks(checks)


@pytest.mark.parametrize(
    ("message", "logged"),
    [
        ("Received http2 header with status: 502", "status: 502"),
        ("no healthy upstream", "if Envoy said this, the app may be down"),
    ],
)
def test_an_app_that_passes_on_a_proxys_words_is_alive(blamed, message, logged):
    app, sidecar = blamed
    app.set(error="UNAVAILABLE", message=message)
    assert (sidecar.reason("/readyz/app"), sidecar.get("/healthz/app").status) == ("rpc_error", 200)
    app.set()
    sidecar.wait_reason("serving", "/readyz/app")
    assert logged in sidecar.log_of("app")


@pytest.mark.parametrize(
    ("check", "reason", "liveness"),
    [
        ("closes-at-once", "unreachable", 503),
        ("closes-later", "unreachable", 503),
        ("closes-on-the-hello", "tls", 200),
    ],
)
def test_under_tls_a_port_that_closes_unasked_is_unreachable(blamed, check, reason, liveness):
    _, sidecar = blamed
    assert sidecar.reason(f"/readyz/{check}") == reason
    assert sidecar.get(f"/healthz/{check}").status == liveness


RESETS_AT_ONCE = """
import socket, struct, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
print("ready", flush=True)
while True:
    server.accept()[0].close()
"""


async def test_a_tls_port_that_accepts_and_resets_is_always_unreachable(spawn):
    """The reset may come before the connect returns, before the hello, or after it."""
    port = free_port()
    spawn(sys.executable, "-c", RESETS_AT_ONCE, port).wait_log("ready")
    options = {"target": f"localhost:{port}", "tls_no_verify": True, "cache_ttl": 0, "timeout": 10}
    outcomes = Counter()
    async with package.serve(listen="127.0.0.1:0", **options) as running:
        for _ in range(1000):
            seen = (await running.verdict()).results[0].observation
            outcomes[f"{seen.reason}: {seen.detail}"] += 1
    expected = "unreachable: the target closes each connection before anything is sent"
    assert outcomes == {expected: 1000}


@pytest.mark.parametrize(
    ("check", "reason"),
    [("wrapped", "not_serving"), ("endless", "internal"), ("braces", "serving")],
)
def test_a_costly_pattern_is_cut_off_and_is_not_the_apps_fault(blamed, check, reason):
    _, sidecar = blamed
    assert sidecar.reason(f"/readyz/{check}") == reason


def test_a_tls_check_ends_in_a_clean_close(scripted, serve_checks, ca):
    context = ca.issue().server_context()
    endings, listener = [], socket.create_server(("127.0.0.1", 0))

    def serve():
        for _ in range(5):
            plain = listener.accept()[0]
            with context.wrap_socket(plain, server_side=True, suppress_ragged_eofs=False) as sock:
                try:
                    sock.sendall(b"hello" + bytes(40_000))  # most of it is never read by the check
                    endings.append(sock.recv(1))
                except OSError as error:
                    endings.append(error)

    with listener:
        threading.Thread(target=serve, daemon=True).start()
        keys = {"address": listener.getsockname()[1], "expect": "hello", "tls-ca-cert": ca.cert}
        sidecar = serve_checks({"app": {"tcp": keys}})
        assert [sidecar.reason() for _ in range(5)] == ["serving"] * 5
        wait_for(lambda: len(endings) == 5)
    assert endings == [b""] * 5


EMBEDDED = """
import asyncio, signal, sidecar
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
async def main():
    async with sidecar.serve(listen="127.0.0.1:0") as bridge:
        print((await bridge.verdict()).results[0].observation.reason)
asyncio.run(main())
"""


def test_a_failing_command_never_passes_when_sigchld_is_ignored(serve, config_file):
    path = listing(config_file, {"run": {"exec": {"command": ["false"]}}})
    sidecar = serve("--config", path, prefix=["env", "--ignore-signal=CHLD"])
    assert sidecar.reason() == "not_serving"
    env = clean_environment({"SIDECAR_CONFIG": str(path)})
    assert subprocess.check_output([sys.executable, "-c", EMBEDDED], env=env) == b"internal\n"
