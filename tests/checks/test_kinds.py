"""The http, tcp and exec checks."""

import ssl
import time
from pathlib import Path

import pytest

from tests.support import peers
from tests.support.namespaces import as_pid_1
from tests.support.peers import http_reply, http_response
from tests.support.pki import Authority
from tests.support.processes import free_port, wait_for

OK = http_response(body=b'{"health":"true"}')


def assert_reason(sidecar, name, reason):
    """Only evidence against the app fails liveness."""
    sidecar.wait_reason(reason, f"/readyz/{name}")
    liveness = {"serving": 200, "tls": 200, "internal": 200, "not_serving": 503}
    if reason in liveness:
        assert sidecar.status_once(f"/healthz/{name}", reason=reason) == liveness[reason]


def endless(start, piece=b"x" * 65536, pause=0):
    def script(sock):
        sock.sendall(start)
        while True:
            sock.sendall(piece)
            time.sleep(pause)

    return script


def redis(sock):
    if sock.recv(100) == b"PING\r\n":
        for piece in (b"+PO", b"NG\r\n"):
            sock.sendall(piece)
            time.sleep(0.02)
    else:
        sock.sendall(b"-ERR\r\n")
    peers.hold(sock)


def echo(sock):
    sock.sendall(http_response(body=sock.recv(1000).partition(b"\r")[0]))


# Each of these gives a function that starts the peer with a `Launcher`, and returns the check.


def http(script, path="/", **keys):
    if isinstance(script, bytes):
        script = http_reply(script)
    return lambda launcher: {
        "http": {"url": f"http://localhost:{launcher.scripted(script).port}{path}", **keys}
    }


def redirect(launcher):
    elsewhere = f"Location: http://{launcher.scripted(http_reply(OK)).address}/\r\n"
    return http(http_response(302, extra=elsewhere.encode()))(launcher)


def tcp(script, **keys):
    return lambda launcher: {"tcp": {"address": launcher.scripted(script).address, **keys}}


def run(*command, **keys):
    return lambda launcher: {"exec": {"command": command}, **keys}


HEALTHY, HAS_OK, NEVER = ({"body-matches": each} for each in ('"health":"true"', "ok", "never"))
HEAD = b"HTTP/1.1 200 X\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n"
IN_HEX = {"send-hex": "50 49 4E 47 0d0a", "expect-hex": "0x2b50"}

CHECKS = {
    "http-ok": (http(OK, **HEALTHY), "serving"),
    "http-no-content": (http(b"HTTP/1.1 204 X\r\n\r\n"), "serving"),
    "http-chunked": (http(CHUNKED, **{"body-matches": "^ok$"}), "serving"),
    "http-until-close": (http(b"HTTP/1.0 200 X\r\n\r\n\xffok", **HAS_OK), "serving"),
    "http-big-cookie": (http(http_response(extra=b"Set-Cookie: a=%09000d\r\n" % 1)), "serving"),
    "http-listed": (http(http_response(429), status=[200, 429]), "serving"),
    "http-unlisted": (http(OK, status="3xx"), "not_serving"),
    "http-error": (http(http_response(503)), "not_serving"),
    "http-redirect": (redirect, "not_serving"),
    "http-other-body": (http(http_response(body=b"no"), **HEALTHY), "not_serving"),
    "http-past-64k": (http(http_response(body=b"x" * 65535 + b"ok"), **HAS_OK), "not_serving"),
    "http-not-http": (http(b"SSH-2.0-x\r\n\r\n"), "not_serving"),
    "http-silent": (http(peers.hold, timeout="300ms"), "timeout"),
    "http-hangs-up": (http(b""), "unreachable"),
    "http-cut-short": (http(OK[:-3], **HEALTHY), "unreachable"),
    "http-refused": (lambda _: {"http": {"url": f"http://127.0.0.1:{free_port()}"}}, "unreachable"),
    "http-echo": (http(echo, "/?t=hunter2", **{"body-matches": "^ok"}), "not_serving"),
    "tcp-connect": (tcp(peers.hold), "serving"),
    "tcp-text": (tcp(redis, send="PING\r\n", expect="+PONG"), "serving"),
    "tcp-hex": (tcp(redis, **IN_HEX), "serving"),
    "tcp-wrong": (tcp(redis, send="HELLO", expect="+PONG", timeout="1s"), "not_serving"),
    "tcp-silent": (tcp(peers.hold, expect="x", timeout="300ms"), "timeout"),
    "tcp-hangs-up": (tcp(lambda sock: None, expect="x"), "unreachable"),
    "tcp-refused": (lambda _: {"tcp": {"address": free_port()}}, "unreachable"),
    "tcp-echo": (tcp(echo, send="AUTH hunter2", expect="+OK"), "not_serving"),
    "exec-passes": (run("test", "-d", "/"), "serving"),
    "exec-no-shell": (run("test", "$HOME;", "=", "$HOME;"), "serving"),
    "exec-chatty": (run("head", "-c", "5000000", "/dev/zero"), "serving"),
    "exec-no-secrets": (run("sh", "-c", 'test -z "$SIDECAR_RPC_HEADER"'), "serving"),
    "exec-fails": (run("sh", "-c", "echo disk full >&2; exit 3"), "not_serving"),
    "exec-killed": (run("sh", "-c", "kill -USR1 $$"), "not_serving"),
    "exec-slow": (run("sleep", "60", timeout="200ms"), "timeout"),
    "exec-missing": (run("/no/such/program"), "internal"),
    "endless-unread-body": (http(endless(HEAD)), "serving"),
    "endless-body": (http(endless(HEAD), **NEVER), "not_serving"),
    "endless-header": (http(endless(b"HTTP/1.1 200 X\r\nA: ")), "not_serving"),
    "endless-headers": (http(endless(b"HTTP/1.1 200 X\r\n", b"A: b\r\n" * 99)), "not_serving"),
    "endless-interim": (http(endless(b"", b"HTTP/1.1 102 X\r\n\r\n" * 99)), "not_serving"),
    "endless-trickle": (http(endless(HEAD, b"x", 0.02), timeout="300ms", **NEVER), "timeout"),
    "endless-tcp": (tcp(endless(b""), expect="y"), "not_serving"),
    "endless-exec": (run("yes", timeout="300ms"), "timeout"),
}


@pytest.fixture(scope="module")
def checking(shared):
    """One sidecar with all of CHECKS, and variables that none of them may heed."""
    proxy = f"http://127.0.0.1:{free_port()}"
    env = {"http_proxy": proxy, "HTTP_PROXY": proxy, "SIDECAR_RPC_HEADER": "a: a-token"}
    return shared.serve_checks({name: make(shared) for name, (make, _) in CHECKS.items()}, env=env)


@pytest.mark.parametrize("name", CHECKS)
def test_each_reply_has_its_reason(checking, name):
    _, reason = CHECKS[name]
    assert_reason(checking, name, reason)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("tcp-echo", "AUTH [redacted]"),
        ("http-echo", "GET /?[redacted]"),
        ("exec-fails", 'the command exited with 3: "disk full"'),
    ],
)
def test_the_log_has_the_start_of_a_failing_reply_less_any_echo(checking, name, says):
    checking.wait_reason("not_serving", f"/readyz/{name}")
    assert says in checking.log_of(name)
    assert "hunter2" not in checking.log


def test_the_http_request(serve_checks, scripted):
    seen = []
    server = scripted(http_reply(OK, seen))
    check = {"url": f"http://{server.address}/a b/%2F?x=1&y=/#f", "headers": {"X-Token": "t"}}
    assert serve_checks({"web": {"http": check}}).reason() == "serving"
    assert seen[0].startswith(b"GET /a%20b/%2F?x=1&y=/ HTTP/1.1\r\n")
    assert {f"Host: {server.address}".encode(), b"x-token: t"} < set(seen[0].split(b"\r\n"))


@pytest.fixture(scope="module")
def over_tls(shared):
    ca = shared.ca
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca.cert)
    context.verify_flags, context.verify_mode = ssl.VERIFY_DEFAULT, ssl.CERT_REQUIRED
    context.load_cert_chain(*ca.issue())
    address = shared.scripted(http_reply(OK), context=context).address
    own = ca.issue()
    mutual = {"tls-ca-cert": ca.cert, "tls-client-cert": own.cert, "tls-client-key": own.key}
    kinds = {
        "http": {"http": {"url": f"https://{address}"}},
        "exchange": {
            "tcp": {"address": address, "send": "GET / HTTP/1.0\r\n\r\n", "expect": "200"}
        },
        "connect": {"tcp": {"address": address}},
    }
    credentials = {
        "mutual": mutual,
        "anonymous": {"tls-ca-cert": ca.cert},
        "wrong-ca": mutual | {"tls-ca-cert": Authority(shared.directory).cert},
    }
    return shared.serve_checks(
        {
            f"{kind}-{name}": kinds[kind] | credentials[name]
            for kind in kinds
            for name in credentials
        }
    )


@pytest.mark.parametrize("kind", ["http", "exchange", "connect"])
@pytest.mark.parametrize(
    ("credentials", "reason"), [("mutual", "serving"), ("anonymous", "tls"), ("wrong-ca", "tls")]
)
def test_http_and_tcp_over_tls(over_tls, kind, credentials, reason):
    assert_reason(over_tls, f"{kind}-{credentials}", reason)


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [child for task in tasks for child in (task / "children").read_text().split()]


def test_exec_leaves_no_process_and_no_zombie_even_as_pid_1(serve_checks):
    def sh(script, **keys):
        return {"exec": {"command": ["sh", "-c", script]}, **keys}

    checks = {
        "group": sh("sleep 600 & sleep 600", timeout="300ms"),
        "leftover": sh("sleep 600 &"),
        "escapes": sh("setsid sleep 0.2 & sleep 0.05"),
        "fails": sh("exit 1"),
    }
    outer = serve_checks(checks, prefix=as_pid_1())
    assert_reason(outer, "group", "timeout")
    assert_reason(outer, "leftover", "serving")
    assert_reason(outer, "escapes", "serving")
    assert_reason(outer, "fails", "not_serving")
    # The reaper must not take an exit status away from its check.
    assert {outer.reason("/readyz/fails") for _ in range(50)} == {"not_serving"}
    (pid,) = children(outer.pid)
    wait_for(lambda: not children(pid), lambda: f"the end of {children(pid)}")
