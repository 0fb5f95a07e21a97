"""What balancers, scanners and broken clients send to a real sidecar."""

import random
import resource
import signal
import socket
import struct
from contextlib import ExitStack, suppress

import pytest

from sidecar.listener.gate import MAX_LARGE
from tests.support.processes import accepts, wait_for
from tests.support.proxy_headers import HEADERS, V1
from tests.support.sidecar import fetch, read_to_end

PING = b"GET /ping HTTP/1.1\r\nHost: x\r\n\r\n"
LAST_PING = b"GET /ping HTTP/1.0\r\n\r\n"


def status_of(reply):
    return int(reply.split()[1]) if reply else None


def ping(sock):
    sock.sendall(PING)
    return status_of(sock.recv(1000))


@pytest.fixture(scope="module")
def running(shared):
    sidecar = shared.bridge(shared.new_app().start(), "--header-timeout=1h")
    sidecar.wait_reason("serving")
    return sidecar


@pytest.fixture
def sidecar(running):
    """A shared one, which the test must leave with nothing more in its log."""
    yield running
    assert running.get("/ping").status == 200
    lines = [line for line in running.log.splitlines() if "logged only once" not in line]
    assert len(lines) == 2, running.log  # the start, and "serving"


def test_haproxys_default_check_and_its_reset(sidecar):
    for request in (b"OPTIONS / HTTP/1.0\r\n\r\n", b"OPTIONS * HTTP/1.1\r\nHost: www\r\n\r\n") * 10:
        with sidecar.connect() as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            sock.sendall(request)
            assert status_of(sock.recv(1000)) == 200


def test_keep_alive_pipelining_and_half_close(sidecar):
    with sidecar.connect() as sock:
        sock.sendall(V1)
        assert [ping(sock), ping(sock)] == [200, 200]
        paths = [b"/readyz", b"/nowhere", b"/ping"] * 100
        sock.sendall(b"".join(PING.replace(b"/ping", path) for path in paths))
        sock.shutdown(socket.SHUT_WR)
        replies = read_to_end(sock).split(b"HTTP/1.1 ")[1:]
    assert [int(reply[:3]) for reply in replies] == [200, 404, 200] * 100


def test_sigterm_finishes_the_backlog_and_a_reply_larger_than_the_socket_takes(serve):
    services = ",".join(f"{'s' * 200}{n}" for n in range(256))
    sidecar = serve("--service", services, "--max-connections=300", "--header-timeout=1m")
    with socket.socket() as sock, ExitStack() as stack:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sock.connect(("127.0.0.1", sidecar.port))
        sock.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        sock.recv(1, socket.MSG_PEEK)
        sidecar.freeze()
        callers = [stack.enter_context(sidecar.connect()) for _ in range(200)]
        for caller in callers:
            caller.sendall(PING)
        sidecar.signal(signal.SIGTERM)
        sidecar.thaw()
        assert [status_of(caller.recv(1000)) for caller in callers] == [200] * 200
        wait_for(lambda: not accepts(sidecar.port))
        head, _, body = read_to_end(sock).partition(b"\r\n\r\n")
    assert sidecar.wait() == 0
    assert len(body) > 2_000_000
    assert b"Content-Length: %d\r\n" % len(body) in head


HEAD = b"GET /ping HTTP/1.1\r\nHost: x\r\n"
REQUESTS = {
    "bare connect": (b"", None),
    "half a request": (b"GET /pi", None),
    "tls hello": (b"\x16\x03\x01\x02\x00\x01" + bytes(200), 400),
    "http/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
    "junk": (b"<script>zzz</script>\r\n\r\n", 400),
    "bad url": (b"GET http://[zzz/ HTTP/1.0\r\n\r\n", 400),
    "bad port": (b"GET http://a:zzz/ HTTP/1.0\r\n\r\n", 400),
    "bad host": (b"GET http://xn--a/zzz HTTP/1.1\r\nHost: x\r\n\r\n", 400),
    "bad host, and a body": (b"GET http://xn--a HTTP/1.0\r\nContent-Length: 3\r\n\r\n", 400),
    "bad length": (HEAD + b"Content-Length: zzz\r\n\r\n", 400),
    "bad proxy header": (b"PROXY zzz\r\n", None),
    "two proxy headers": (V1 + V1 + LAST_PING, 400),
    "long line": (b"GET /" + b"z" * 9000 + b" HTTP/1.0\r\n\r\n", 431),
    "long header": (HEAD + b"A: " + b"z" * 9000 + b"\r\n\r\n", 431),
    "large head": (HEAD + (b"A: " + b"z" * 4000 + b"\r\n") * 5 + b"\r\n", 431),
    "many headers": (HEAD + b"A: z\r\n" * 200 + b"\r\n", 400),
    "large body": (HEAD + b"Content-Length: 20000\r\n\r\n" + b"z" * 20000, 413),
    "huge body": (HEAD + b"Content-Length: 9999999999999\r\nExpect: 100-continue\r\n\r\n", 413),
    "zeros": (b"GET /ping HTTP/1.0\r\nContent-Length: " + b"0" * 5000 + b"\r\n\r\n", 200),
    "small body": (HEAD + b"Content-Length: 3\r\n\r\nzzz", 200),
    "chunked body": (HEAD + b"Transfer-Encoding: chunked\r\n\r\n3\r\nzzz\r\n0\r\n\r\n", 200),
    "upgrade": (HEAD + b"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n", 200),
    "expect": (
        b"GET /nowhere HTTP/1.1\r\nHost: x\r\nConnection: close\r\nExpect: zzz\r\n\r\n",
        417,
    ),
    "blank lines": (b"\r\n\r\n" + LAST_PING, 200),
    "connect": (b"CONNECT zzz:1 HTTP/1.1\r\nHost: x\r\n\r\n", 404),
}


@pytest.mark.parametrize(("sent", "status"), REQUESTS.values(), ids=REQUESTS)
def test_an_odd_request_gets_one_quiet_answer_that_does_not_echo_it(sidecar, sent, status):
    before = sidecar.descriptors()
    with sidecar.connect() as sock:
        sock.sendall(sent)
        if status is None:
            sock.shutdown(socket.SHUT_WR)
        reply = read_to_end(sock)
    assert (status_of(reply), b"zzz" in reply) == (status, False)
    wait_for(lambda: sidecar.descriptors() <= before)


def test_mangled_requests_never_reach_the_log(sidecar):
    chance = random.Random(1)
    seeds = [each + PING for each in HEADERS.values()] + [
        r[:300] for r, _ in REQUESTS.values() if r
    ]
    for _ in range(2000):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 1)] = chance.choice(
                [chance.randbytes(1), b"\r\n", b"%", b"["]
            )
        with suppress(OSError), sidecar.connect() as sock:
            sock.sendall(data)
            sock.shutdown(socket.SHUT_WR)
            read_to_end(sock)


def test_an_endless_body_is_cut_off(sidecar):
    with sidecar.connect() as sock:
        sock.sendall(HEAD + b"Transfer-Encoding: chunked\r\n\r\nfffffffff\r\n")
        with pytest.raises(ConnectionError):
            any(sock.sendall(bytes(65536)) for _ in range(2000))


def test_a_caller_that_never_reads_is_cut_off_and_piles_up_no_work(serve):
    sidecar = serve("--header-timeout", "300ms", "--liveness-require=none")
    with sidecar.connect() as sock, pytest.raises(ConnectionError):
        any(sock.sendall(PING.replace(b"ping", b"healthz") * 1000) for _ in range(1000))
    # Only as many as the kernel's buffers hold, of a million.
    assert sidecar.metric("sidecar_probe_requests_total", probe="liveness", code="200") < 50_000


def test_scrapers_who_ask_together_share_one_rendering(sidecar):
    with ExitStack() as stack:
        sidecar.freeze()
        scrapers = [stack.enter_context(sidecar.connect()) for _ in range(400)]
        for sock in scrapers:
            sock.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        sidecar.thaw()
        assert sidecar.get("/ping").status == 200
        bodies = {read_to_end(sock).partition(b"\r\n\r\n")[2] for sock in scrapers}
    assert all(b"process_open_fds" in body for body in bodies)
    assert len(bodies) <= 400 / 16  # no two renderings would show the same number of descriptors


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /readyz HTTP/1.1\r\nHost: x\r\nA: " + b"z" * 5000 + b"\r\n\r\n",
        b"GET /readyz HTTP/1.1\r\nHost: x\r\n" + b"A: z\r\n" * 40 + b"\r\n",
        b"GET /readyz?" + b"a&" * 40 + b" HTTP/1.1\r\nHost: x\r\n\r\n",
    ],
    ids=["a long header", "many headers", "many parameters"],
)
def test_only_so_many_large_requests_wait_for_a_check_and_none_is_kept(app, bridge, sent):
    app.set(hold=True)
    sidecar = bridge(app, "--timeout=1h", "--liveness-require=none")
    with ExitStack() as stack:
        callers = [stack.enter_context(sidecar.connect()) for _ in range(MAX_LARGE + 1)]
        for sock in callers:
            sock.sendall(sent)
            assert sidecar.get("/healthz").status == 200
        assert b"failed: internal" in read_to_end(callers[0])
        app.set()
        assert {status_of(read_to_end(sock)) for sock in callers[1:]} == {200}


def test_a_crowd_that_waits_for_a_slow_check_does_not_keep_liveness_out(app, bridge):
    app.set("slow", hold=True)
    flags = ("--max-connections=4", "--cache-ttl=1m", "--timeout=1h", "--readiness-service=slow")
    sidecar = bridge(app, *flags)
    with ExitStack() as stack:
        sidecar.freeze()  # so that every request is there by the time it is accepted
        callers = [stack.enter_context(sidecar.connect()) for _ in range(6)]
        for sock in callers:
            sock.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        sidecar.thaw()
        assert b'"serving"' in sidecar.exchange(b"GET /healthz?format=json HTTP/1.0\r\n\r\n")
        app.set("slow")
        replies = list(map(read_to_end, callers))
    assert all(b"failed: internal" in reply for reply in replies[:3])
    assert [status_of(reply) for reply in replies] == [503] * 3 + [200] * 3


@pytest.mark.parametrize("descriptors", [4096, 100])
def test_a_prober_is_answered_among_thousands_of_idle_connections(app, bridge, descriptors):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    limit = ["prlimit", f"--nofile={descriptors}"]
    sidecar = bridge(app, "--header-timeout", "1h", prefix=limit)
    with ExitStack() as stack:
        for count in range(3000):
            stack.enter_context(sidecar.connect()).sendall([b"", HEAD, V1[:9]][count % 3])
            if count % 250 == 249:
                assert sidecar.statuses() == (200, 200, 200)
                assert sidecar.descriptors() < 560
    assert ("max-connections is lowered" in sidecar.log) == (descriptors == 100)
    assert len(sidecar.log.splitlines()) <= 3


def test_out_of_descriptors_more_probers_than_spares_are_all_answered(app, bridge):
    sidecar = bridge(app)
    with sidecar.starved(), ExitStack() as stack:
        sidecar.freeze()
        probers = [stack.enter_context(sidecar.connect()) for _ in range(20)]
        for sock in probers:
            sock.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        sidecar.thaw()
        assert [status_of(read_to_end(sock)) for sock in probers] == [200] * 20
        for _ in range(6):  # idlers take every spare, and still give way
            stack.enter_context(sidecar.connect())
        assert sidecar.get("/healthz").status == 200


def test_a_port_alone_binds_both_families_and_a_host_binds_only_itself(serve):
    everywhere, one = serve("--listen", ":0"), serve("--listen", "127.0.0.1:0")
    hosts = ["127.0.0.1", "127.0.0.2", *(["::1"] if socket.has_dualstack_ipv6() else [])]
    assert {fetch(everywhere.port, "/ping", host=host).status for host in hosts} == {200}
    assert [host for host in hosts if accepts(one.port, host)] == ["127.0.0.1"]
