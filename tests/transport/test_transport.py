"""What goes wrong between a gRPC client and an app, and must not go wrong here."""

import asyncio
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sidecar as package
from sidecar.checks.goaway import GoawayFilter
from sidecar.transport.connect import connect
from tests.support import peers
from tests.support.namespaces import unshare
from tests.support.processes import free_port, wait_for

SERVING_REPLY = (
    peers.frame(peers.HEADERS, 4, 1, b"\x88\0\x0ccontent-type\x10application/grpc")
    + peers.frame(0, 0, 1, b"\0\0\0\0\x02\x08\x01")
    + peers.frame(peers.HEADERS, 5, 1, b"\0\x0bgrpc-status\x010")
)


def test_a_thousand_requests_from_a_hundred_callers_cost_one_check(app, bridge):
    app.set(delay=0.2)
    sidecar = bridge(app, "--cache-ttl", "10m")
    with ThreadPoolExecutor(100) as pool:
        statuses = list(pool.map(lambda p: sidecar.get(p).status, ["/readyz", "/healthz"] * 500))
    assert (statuses, app.count) == ([200] * 1000, 1)


def test_it_starts_first_and_the_very_first_check_after_each_return_passes(new_app, bridge):
    app = new_app()
    sidecar = bridge(app, "--cache-ttl", "100ms")
    for failures in (1, 25):  # by then a channel that was kept would be backing off
        for _ in range(failures):
            time.sleep(0.1)
            assert sidecar.statuses() == (503, 503, 503)
        app.start()
        time.sleep(0.1)  # the TTL, and no more
        assert sidecar.statuses() == (200, 200, 200)
        app.kill()
    assert sidecar.running


def test_a_slow_handshake_gets_the_whole_timeout(scripted, bridge):
    def slow(sock):
        time.sleep(1.5)
        peers.http2_reply(SERVING_REPLY)(sock)

    assert bridge(scripted(slow)).reason() == "serving"


@pytest.mark.parametrize("tls", [False, True])
def test_a_call_that_is_turned_away_is_made_again_once(scripted, bridge, ca, tls):
    """gRPC's own retry would spin here until the deadline, at hundreds of MiB a second."""
    context = ca.issue().server_context() if tls else None
    serving = peers.http2_reply(SERVING_REPLY)
    turns = [peers.going_away, serving, peers.going_away, peers.going_away, serving]
    server = scripted(lambda sock: turns.pop(0)(sock), context=context)
    flags = ["--tls-no-verify"] if tls else []
    sidecar = bridge(server, *flags)
    assert [sidecar.reason() for _ in range(3)] == ["serving", "unreachable", "serving"]
    assert "turned the call away" in sidecar.log


def test_each_check_has_its_own_connection_and_none_is_left_open(app, bridge):
    sidecar = bridge(app)
    sidecar.get("/readyz")
    before = sidecar.descriptors()
    for _ in range(100):
        sidecar.get("/readyz")
    assert len({call["peer"] for call in app.calls}) > 90  # the kernel may reuse a port
    wait_for(lambda: sidecar.descriptors() <= before)
    assert app.process.terminate() == 0  # a graceful stop, which a Watch would hold up


def test_a_frozen_app_costs_no_descriptors(app, bridge):
    sidecar = bridge(app, "--timeout=100ms")
    sidecar.wait_reason("serving")
    before = sidecar.descriptors()
    app.process.freeze()
    for _ in range(15):
        sidecar.wait_reason("unreachable")
    # gRPC alone would hold each of these sockets for 20 s.
    wait_for(lambda: sidecar.descriptors() <= before, timeout=5)


@pytest.mark.parametrize("tls", [False, True])
def test_no_code_in_a_goaway_ends_the_sidecar(scripted, bridge, ca, tls):
    """grpcio aborts on a code above 12. 70007 is one that Apache httpd sends."""
    context = ca.issue().server_context() if tls else None

    def script(sock):
        goaway = peers.frame(peers.GOAWAY, payload=bytes(4) + code.to_bytes(4) + b"bye")
        peers.http2_reply(goaway)(sock)

    sidecar = bridge(scripted(script, context=context), *["--tls-no-verify"] * tls)
    for code in (70007, 12, 13, 14, 255, 2**32 - 1):
        assert sidecar.reason() == "unreachable", code
    assert "really error code 70007; bye" in sidecar.log


@given(st.lists(st.tuples(st.sampled_from([0, 7]), st.binary(max_size=20))), st.integers(1, 40))
def test_the_goaway_filter_changes_only_unknown_codes_however_the_bytes_are_cut(frames, step):
    sent = expected = b""
    for kind, payload in frames:
        sent += peers.frame(kind, payload=payload)
        if kind == 7 and len(payload) >= 8 and (code := int.from_bytes(payload[4:8])) > 12:
            payload = payload[:4] + (2).to_bytes(4) + b"really error code %d; " % code + payload[8:]
        expected += peers.frame(kind, payload=payload)
    pieces = [sent[i : i + step] for i in range(0, len(sent), step)]
    assert b"".join(map(GoawayFilter(), pieces)) == expected


async def test_a_silent_address_does_not_hold_up_the_next():
    with ExitStack() as stack:
        full = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        stack.enter_context(socket.create_connection(full.getsockname()))  # later ones are dropped
        live = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        endpoints = [(socket.AF_INET, each.getsockname()) for each in (full, live)]
        with (await asyncio.wait_for(connect(endpoints), 30)).sock as sock:
            assert sock.getpeername() == live.getsockname()


def test_a_socket_file_that_is_gone_is_noticed(new_app, bridge, tmp_path):
    path = tmp_path / "app.sock"
    sidecar = bridge(new_app(address=f"unix:{path}").start())
    assert sidecar.reason() == "serving"
    path.unlink()
    assert sidecar.reason() == "unreachable"


@pytest.fixture(scope="module")
def addressed(shared):
    """One sidecar, with a check for each odd way to write an app's address."""
    directory = shared.directory
    odd, comma = directory / "a b%41?#.sock", directory / "a,b"
    comma.symlink_to(odd)
    shared.new_app(address=f"unix:{directory}/plain").start()
    (directory / "plain").rename(odd)
    targets = {
        "absolute": f"unix://{odd}",
        "relative": f"unix:{odd.name}",
        "comma": f"unix:{comma}",
        "abstract": shared.new_app(address=f"unix-abstract:test-{os.getpid()}").start().address,
        "ipv4": f"localhost:{shared.new_app().start().port}",
    }
    if socket.has_dualstack_ipv6():
        port = free_port()
        shared.new_app(address=f"[::1]:{port}").start()
        targets["ipv6"] = f"localhost:{port}"
    checks = {name: {"grpc": {"target": target}} for name, target in targets.items()}
    return shared.serve_checks(checks, cwd=directory)


@pytest.mark.parametrize("form", ["absolute", "relative", "comma", "abstract"])
def test_socket_names_are_taken_as_they_are(addressed, form):
    assert addressed.reason(f"/readyz/{form}") == "serving"


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_localhost_reaches_both_families(addressed, family):
    if family == "ipv6" and not socket.has_dualstack_ipv6():
        pytest.skip("this host has no IPv6")
    assert addressed.reason(f"/readyz/{family}") == "serving"


def test_on_a_unix_socket_the_authority_is_localhost(serve, tmp_path):
    with socket.socket(socket.AF_UNIX) as server, ThreadPoolExecutor() as pool:
        server.bind(f"{tmp_path}/s")
        server.listen()
        asking = pool.submit(serve("--target", f"unix:{tmp_path}/s", "--timeout=10s").reason)
        seen = []
        with server.accept()[0] as sock:
            peers.http2_reply(SERVING_REPLY, seen=seen)(sock)
    assert asking.result() == "serving"
    assert b":authority\x09localhost" in seen[0]


ISOLATED = """
import asyncio, fcntl, pathlib, socket, struct, sidecar
from sidecar.commands.demo.app import App, AppState
from sidecar.parsing.address import ListenAddress

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # bring loopback up
if (switch := pathlib.Path("/proc/sys/net/ipv6/conf/lo/disable_ipv6")).exists():
    switch.write_text("1")

async def main():
    app = App(ListenAddress("127.0.0.1", 50051))
    await app.set(AppState.SERVING)
    for target, listen in [("localhost:50051", ":1234"), ("app.invalid:50051", "localhost:1234")]:
        async with sidecar.serve(target=target, listen=listen, timeout=20) as bridge:
            socket.create_connection(("127.0.0.1", 1234)).close()
            print((await bridge.verdict()).results[0].observation.detail)
    await app.set(AppState.DOWN)
    async with sidecar.serve(timeout=20) as bridge:  # a missing ::1 is not a lack of ports
        print((await bridge.verdict()).results[0].observation.reason)

asyncio.run(main())
"""


def test_a_host_with_no_dns_no_hosts_file_and_no_ipv6():
    hide_hosts = ["sh", "-c", 'mount --bind /dev/null /etc/hosts && exec "$@"', "-"]
    command = [*unshare("--net", "--mount"), *hide_hosts, sys.executable, "-c", ISOLATED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    expected = ["the app answered SERVING", "the resolver failed or was too slow", "unreachable"]
    assert done.stdout.splitlines() == expected, done.stderr


def test_proxy_variables_are_ignored(app, bridge, scripted):
    captured = []
    proxy = f"http://{scripted(captured.append).address}"
    env = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], proxy)
    assert (bridge(app, env=env).reason(), captured) == ("serving", [])


@pytest.mark.parametrize("then", ["SERVING", "NOT_SERVING"])
def test_our_own_stall_is_not_the_apps_fault_and_yields_nothing_stale(app, bridge, then):
    app.set(hold=True)
    sidecar = bridge(app, "--timeout", "1s", "--cache-ttl", "1m")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(sidecar.get, "/healthz")
        app.wait_count(1)
        sidecar.signal(signal.SIGSTOP)
        app.set()  # it answers SERVING, in time, to a sidecar that cannot listen
        time.sleep(1.3)
        app.set(status=then)
        sidecar.thaw()
        assert asking.result().status == 200
    assert sidecar.reason() == then.lower()
    assert "is timeout" not in sidecar.log


def test_grpc_core_is_silent_unless_asked(app, bridge):
    quiet = bridge(app, env={"GRPC_TRACE": "http"})
    loud = bridge(app, env={"GRPC_TRACE": "http", "GRPC_VERBOSITY": "INFO"})
    assert (quiet.reason(), loud.reason()) == ("serving", "serving")
    assert (len(quiet.log.splitlines()), len(loud.log.splitlines()) > 10) == (2, True)


def test_an_idle_sidecar_and_a_scrape_send_nothing(app, bridge):
    sidecar = bridge(app)
    for path in ("/ping", "/metrics", "/nowhere"):
        sidecar.get(path)
    sidecar.terminate()
    assert app.count == 0


def test_background_checks_run_unasked_and_probes_do_not_wait_for_them(app, bridge):
    sidecar = bridge(app, "--refresh-interval", "50ms", "--timeout", "100s")
    app.wait_count(3)
    app.set(hold=True)
    sidecar.get("/readyz")
    assert sidecar.statuses() == (200, 200, 200)  # with the next Check held for 100 s
    app.set(status="NOT_SERVING")
    sidecar.wait_log("is not_serving")


def test_fifty_slow_checks_are_all_in_flight_at_once(app, bridge):
    app.set("*", hold=True)
    sidecar = bridge(app, "--timeout", "100s", "--service", ",".join(f"s{n}" for n in range(50)))
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(sidecar.get, "/readyz")
        app.wait_count(50)
        app.set("*")
        assert asking.result().status == 200


async def test_runs_that_are_due_together_leave_the_event_loop_free_in_between(config_file):
    """A hundred TLS handshakes in one iteration would make every reply late."""
    with socket.create_server(("127.0.0.1", 0), backlog=200) as server, ExitStack() as accepted:
        server.setblocking(False)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        checks = [
            {"name": f"c{n}", "tcp": {"address": address, "send": f"{n}!"}} for n in range(50)
        ]
        readiness_only = {"liveness-require": "none", "startup-require": "none"}
        config = config_file(json.dumps({"timeout": 10, "checks": checks} | readiness_only))
        async with package.serve(config=config, listen="127.0.0.1:0") as running:
            asking, per_iteration = asyncio.create_task(running.verdict()), Counter()
            for iteration in itertools.count():
                await asyncio.sleep(0)
                with suppress(BlockingIOError):
                    while accepted.enter_context(server.accept()[0]):
                        per_iteration[iteration] += 1
                if per_iteration.total() == 50 or asking.done():
                    break
            assert (await asking).ok
    assert max(per_iteration.values()) < 10


def test_a_caller_that_hangs_up_does_not_cancel_the_check(app, bridge):
    app.set(hold=True)
    sidecar = bridge(app, "--cache-ttl", "1m")
    with sidecar.connect() as sock:
        sock.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        app.wait_count(1)
    sidecar.get("/ping")
    app.set()
    assert (sidecar.get("/readyz").status, app.count) == (200, 1)
