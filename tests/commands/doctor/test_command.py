"""`doctor` on a gRPC check: each cause is a real fault, and the report must name it and its fix."""

import json
import socket
import sys

import pytest

from tests.support import peers
from tests.support.container import Container
from tests.support.doctor import doctor
from tests.support.processes import accepts, free_port, wait_for

ALIVE, DOWN = (200, 503, 503), (503, 503, 503)


def examine(shared, checks):
    """One run of doctor for many grpc checks, by name, since its start is most of its cost."""
    probes = "liveness,readiness,startup"
    listed = [{"name": name, "probes": probes, "grpc": keys} for name, keys in checks.items()]
    path = shared.new_log("config")
    path.write_text(json.dumps({"checks": listed}, default=str))
    return doctor("--config", path)


def test_a_healthy_app_passes_every_step(new_app, ca):
    app = new_app(tls=ca.server(mutual=True)).start()
    report = doctor("--target", f"localhost:{app.port}", *ca.client_flags())
    names = ["name", "connection", "tls", "http2", "health", "service"]
    assert [(step["name"], step["outcome"]) for step in report.steps()] == [
        (n, "ok") for n in names
    ]
    assert all(step["duration_seconds"] > 0 for step in report.steps())
    assert (report.json["ok"], report.statuses) == (True, (200, 200, 200))


def test_a_name_that_does_not_resolve(spawn):
    container = Container(spawn)
    container.start_resolver()
    assert "the resolver failed" in doctor("--target", "servfail:1", run=container.run).fault(
        "name"
    )
    report = doctor("--target", "app.invalid:1", run=container.run)
    assert "fix: check the host in target" in report.fault("name")


def test_nothing_listening_lists_the_ports_that_are(spawn):
    container = Container(spawn)
    assert "no TCP port is listening" in doctor(run=container.run).fault("connection")
    container.start("demo", "--app-only", "--app-listen", "127.0.0.1:9000").wait_log("is serving")
    container.serve("--listen", "127.0.0.1:9001")
    report = doctor("--target", "9002", run=container.run)
    fault = report.fault("connection")
    assert "nothing is listening at localhost:9002" in fault
    assert "listening here: 127.0.0.1:9000, 127.0.0.1:9001 (a sidecar)" in fault
    assert report.statuses == DOWN


def test_another_hosts_refusal_does_not_list_our_ports(spawn):
    # The namespace has no route, so nothing is sent.
    fault = doctor("--target", "192.0.2.1:1", run=Container(spawn).run).fault("connection")
    assert "binds more than loopback" in fault
    assert "listening here" not in fault


# What the app binds, what the target says, and what doctor says and advises.
ADDRESSES = [
    ("127.0.0.9", "localhost", "another address", "127.0.0.9"),
    ("::1", "127.0.0.1", "IPv6 only", "[::1]"),
    ("::", "127.0.0.1", "IPv6 only", "[::1]"),
    ("0.0.0.0", "[::1]", "IPv4 only", "127.0.0.1"),
]


@pytest.fixture(scope="module")
def misaddressed(shared):
    ports, checks = {}, {}
    for bound, asked, *_ in ADDRESSES:
        ports[bound] = free_port()
        family = socket.AF_INET6 if ":" in bound else socket.AF_INET
        shared.enter_context(socket.create_server((bound, ports[bound]), family=family))
        checks[bound] = {"target": f"{asked}:{ports[bound]}"}
    return examine(shared, checks), ports


@pytest.mark.parametrize(("bound", "asked", "said", "advised"), ADDRESSES)
def test_an_app_on_another_address_or_family(misaddressed, bound, asked, said, advised):
    report, ports = misaddressed
    fault = report.fault("connection", bound)
    assert f"the app listens on {said}" in fault
    assert f"fix: set target to {advised}:{ports[bound]}" in fault


@pytest.mark.parametrize(
    ("bound", "asked", "advised"),
    [("127.0.0.9", "localhost", "$(POD_IP)"), ("127.0.0.1", "$(POD_IP)", "localhost")],
)
def test_the_pods_address_is_advised_by_name(bound, asked, advised):
    with socket.create_server((bound, port := free_port())):
        report = doctor("--target", f"{asked}:{port}", env={"POD_IP": "127.0.0.9"})
    assert f"set target to {advised}:{port}" in report.fault("connection")


def test_a_unix_socket_that_is_missing_or_left_over(new_app, tmp_path):
    app = new_app(address=f"unix:{tmp_path}/s").start()
    assert doctor("--target", app.address).json["ok"]
    assert "in both containers" in doctor("--target", f"{app.address}2").fault("connection")
    app.kill()
    assert "left over" in doctor("--target", app.address).fault("connection")


def test_a_tls_app_asked_in_plaintext(new_app, ca):
    app = new_app(tls=ca.server(names=["shop.test"])).start()
    fault = doctor("--target", app.address).fault("http2")
    assert "the app speaks TLS" in fault
    assert "the certificate is for shop.test" in fault
    assert "fix: set tls" in fault


def test_a_plaintext_app_asked_in_tls(app):
    report = doctor("--target", app.address, "--tls")
    assert "speaks plaintext, and the sidecar asked in TLS\nfix: remove the tls" in report.fault(
        "tls"
    )
    assert report.statuses == ALIVE


@pytest.fixture(scope="module")
def http1(shared):
    port = free_port()
    command = (sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port)
    shared.spawn(*command, cwd=shared.directory)
    wait_for(lambda: accepts(port))
    return examine(shared, {"http2": {"target": port}, "tls": {"target": port, "tls": True}})


@pytest.mark.parametrize("step", ["http2", "tls"])
def test_an_http1_server_on_the_port(http1, step):
    fault = http1.fault(step, check=step)
    assert "speaks HTTP/1, not gRPC" in fault
    assert "fix: point target at the app's gRPC port" in fault


def test_a_port_that_requires_http1(shared):
    port = shared.scripted(peers.kestrel_in_http1).port
    report = examine(shared, {"http2": {"target": port}, "tls": {"target": port, "tls": True}})
    for step in ("http2", "tls"):
        assert "refuses HTTP/2" in report.fault(step, check=step)
        assert "fix: enable HTTP/2 on this port" in report.fault(step, check=step)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (lambda sock: None, "closes it, in TLS and in plaintext"),
        (lambda sock: (sock.sendall(b"SSH-2.0-\x1b[2J\r\n"), peers.hold(sock)), r"SSH-2.0-\x1b[2J"),
    ],
)
def test_a_peer_of_no_use(scripted, script, said):
    assert said in doctor("--target", scripted(script).address).fault("http2")


# How the app's certificate is issued, what doctor says, and its fix.
BAD_CERTIFICATES = {
    "self-signed": ({"self_signed": True}, "not signed by a trusted CA", "set tls-ca-cert"),
    "other-names": (
        {"names": ["*.b.test", "a.test"]},
        "for *.b.test, a.test",
        "set tls-server-name to a.test",
    ),
    "common-name": (
        {"names": [], "common_name": "shop.test"},
        "for shop.test (its common name)",
        "set tls-server-name to shop.test",
    ),
    "common-name-is-an-address": (
        {"names": [], "common_name": "127.0.0.1"},
        "no name",
        "reissue it with a subjectAltName",
    ),
    "common-name-beside-a-dns-name": (
        {"names": ["a.test"], "common_name": "shop.test"},
        "for a.test\n",
        "set tls-server-name to a.test",
    ),
    "nameless": ({"names": []}, "no name", "reissue it with a subjectAltName"),
    "expired": ({"days": (-2, -1)}, "certificate has expired", "renew it"),
    "early": ({"days": (1, 2)}, "not valid yet", "check the clocks"),
}


@pytest.fixture(scope="module")
def bad_certificates(shared):
    checks = {}
    for name, (issued, *_) in BAD_CERTIFICATES.items():
        app = shared.new_app(tls=shared.ca.server(**issued)).start()
        checks[name] = {"target": app.address, "tls-ca-cert": shared.ca.cert}
    return examine(shared, checks)


@pytest.mark.parametrize("name", BAD_CERTIFICATES)
def test_a_bad_certificate(bad_certificates, name):
    _, said, fix = BAD_CERTIFICATES[name]
    fault = bad_certificates.fault("tls", name)
    assert said in fault
    assert "it is valid from 20" in fault
    assert f"fix: {fix}" in fault
    assert bad_certificates.statuses == ALIVE


def test_a_client_certificate_wanted_or_refused(shared):
    ca = shared.ca
    app = shared.new_app(tls=ca.server(mutual=True)).start()
    checks = {"none": {"target": app.address, "tls-ca-cert": ca.cert}}
    issued = {"foreign": ca.issue(self_signed=True), "old": ca.issue(days=(-2, -1))}
    for name, (cert, key) in issued.items():
        checks[name] = checks["none"] | {"tls-client-cert": cert, "tls-client-key": key}
    report = examine(shared, checks)
    assert "set tls-client-cert and tls-client-key" in report.fault("tls", "none")
    assert "rejected the sidecar's client certificate" in report.fault("tls", "foreign")
    assert "signed by a CA that the app trusts" in report.fault("tls", "foreign")
    assert "fix: renew tls-client-cert: it expired on 20" in report.fault("tls", "old")


def test_no_health_service(new_app):
    report = doctor("--target", new_app(health=False).start().address)
    assert "fix: register grpc.health.v1.Health" in report.fault("health")
    assert report.statuses == ALIVE


def test_an_unknown_service_on_an_app_that_cannot_list(app):
    fault = doctor("--target", app.address, "--service", "Orders").fault("service")
    assert 'does not know the service "Orders"' in fault
    assert "does not list its services" in fault
    assert "usually include the package" in fault


def test_a_token_wanted_or_refused(app, tmp_path):
    app.set(token="Bearer right")
    assert "fix: it wants a token" in doctor("--target", app.address).fault("health")
    (token := tmp_path / "token").write_text("st4le-t0ken\n")
    report = doctor("--target", app.address, "--rpc-header-file", f"Authorization: Bearer {token}")
    assert 'message: "bad token [redacted]"\nheaders sent: authorization' in report.fault("health")
    assert "t0ken" not in report.text


def test_an_app_that_is_not_serving(app):
    app.set(status="NOT_SERVING")
    report = doctor("--target", app.address, "--startup-require", "none")
    assert "the app answered NOT_SERVING" in report.fault("service")
    assert report.statuses == (200, 503, 200)
    assert report.json["probes"]["readiness"]["failing"] == ["grpc"]


@pytest.fixture(scope="module")
def slow(shared):
    frozen, app = shared.new_app().start(), shared.new_app().start()
    frozen.process.freeze()
    app.set("hangs", hold=True)
    app.set("slow", delay=1.3)
    app.set("late", delay=0.9)
    timeouts = {"hangs": "300ms", "slow": "2.5s", "late": "800ms"}
    checks = {
        name: {"target": app.address, "service": name, "timeout": timeout}
        for name, timeout in timeouts.items()
    }
    return examine(shared, checks | {"frozen": {"target": frozen.address, "timeout": "300ms"}})


def test_a_frozen_app(slow):
    assert "said nothing in 2.3s" in slow.fault("http2", "frozen")
    assert "fix: it is frozen" in slow.fault("http2", "frozen")
    assert "frozen" in slow.json["probes"]["readiness"]["failing"]


def test_a_check_that_hangs(slow):
    assert "fix: its handler is blocked" in slow.fault("health", "hangs")


def test_a_check_that_takes_more_than_half_of_timeout(slow):
    last = slow.steps("slow")[-1]
    assert (slow.checks["slow"]["ok"], last["outcome"]) == (True, "warning")
    assert "more than half of timeout (2.5s)" in last["detail"]
    assert last["fix"].startswith("raise timeout to ")


def test_a_check_that_takes_more_than_timeout(slow):
    assert "but timeout is 800ms\nfix: raise timeout to " in slow.fault("service", "late")
