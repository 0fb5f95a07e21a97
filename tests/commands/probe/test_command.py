"""`probe` against real apps: the old tool's flags, exit codes and lines."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sidecar.parsing.probe_arguments import FLAGS
from tests.support import peers
from tests.support.container import Container
from tests.support.processes import COMMAND, free_port, imported_modules, run_command

PATIENT = ("-connect-timeout=20s", "-rpc-timeout=20s")
RPC_FAILED = "error: health rpc failed: rpc error: code ="

ANSWERS = [
    ({}, 0, "status: SERVING"),
    ({"status": "NOT_SERVING"}, 4, 'service unhealthy (responded with "NOT_SERVING")'),
    ({"status": "UNKNOWN"}, 4, 'service unhealthy (responded with "UNKNOWN")'),
    ({"status": "SERVICE_UNKNOWN"}, 4, 'service unhealthy (responded with "SERVICE_UNKNOWN")'),
    ({"status": 77}, 4, 'service unhealthy (responded with "77")'),
    ({"error": "NOT_FOUND", "message": "who?"}, 3, f"{RPC_FAILED} NotFound desc = who?"),
    ({"error": "UNAVAILABLE", "message": "a\nb"}, 3, rf"{RPC_FAILED} Unavailable desc = a\nb"),
    ({"error": "CANCELLED", "message": "no"}, 3, f"{RPC_FAILED} Canceled desc = no"),
    (
        {"error": "UNIMPLEMENTED", "message": "no"},
        3,
        "error: this server does not implement the grpc health protocol"
        " (grpc.health.v1.Health): no",
    ),
]


def probe(address, *flags, **options):
    return run_command("probe", f"-addr={address}", *PATIENT, *flags, **options)


def cause(address, *flags):
    """The line that we add to the old tool's, for a peer that never gives a connection."""
    done = probe(address, "-connect-timeout=1s", *flags)
    first, second = done.stderr.splitlines()
    assert first == f'timeout: failed to connect service "{address}" within 1s'
    assert done.returncode == 2
    return second


@pytest.fixture(scope="module")
def answering(shared):
    """An app for the tests that only set its answer, and never stop it."""
    return shared.new_app().start()


@pytest.mark.parametrize(("behaviour", "code", "line"), ANSWERS)
def test_each_answer_has_the_old_exit_code_and_line(answering, behaviour, code, line):
    answering.set(**behaviour)
    before = answering.count
    done = probe(answering.address)
    assert (done.returncode, done.stdout, done.stderr) == (code, "", f"{line}\n")
    assert answering.count == before + 1


@pytest.mark.parametrize(
    ("flags", "code", "start"),
    [
        (["-addr="], 1, "error: -addr not specified"),
        (["-nope"], 1, "error: flag provided but not defined: -nope"),
        (["-alts"], 1, "error: -alts is not supported; use -tls"),
        (["-tls", "-tls-ca-cert=/no/ca"], 1, "failed to initialize tls credentials. error="),
        (["-tls", "-tls-server-name=a b"], 1, "failed to initialize tls credentials. error="),
        (["-addr=localhost"], 2, 'error: failed to connect service at "localhost": it has no port'),
        (["-rpc-header=a b: c"], 3, f"{RPC_FAILED} Internal"),
        (["-service=\udcff"], 3, f"{RPC_FAILED} Internal"),
    ],
)
def test_what_cannot_be_asked(flags, code, start):
    done = probe(f":{free_port()}", *flags)
    assert (done.returncode, done.stderr.count("\n")) == (code, 1)
    assert done.stderr.startswith(start)


def test_the_request_carries_the_flags_and_no_variable_counts(app):
    app.set("shop.Orders", token="Bearer s3cret-token")
    flags = ["--service", "shop.Orders", "-gzip", "-rpc-header", "TE: x", "-v"]
    env = {"SIDECAR_TLS": "true", "SIDECAR_TIMEOUT": "?", "SIDECAR_RPC_HEADER": "x-no: 1"}
    token = "-rpc-header=Authorization: Bearer s3cret-token"
    done = probe(f":{app.port}", *flags, token, "-rpc-timeout=2562047h", env=env)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "status: SERVING")
    assert "connection established" in done.stderr
    refused = probe(app.address, *flags, "-user-agent=mine", "-rpc-header=authorization: wr0ng-one")
    assert refused.stderr.endswith("Unauthenticated desc = bad token [redacted]\n")
    assert not re.search("s3cret|wr0ng", done.stderr + refused.stderr)
    first, second = (call["metadata"] for call in app.calls)
    assert first["user-agent"].startswith("grpc_health_probe ")
    assert second["user-agent"].startswith("mine ")
    assert "x-no" not in first


def test_gzip_is_announced_on_the_wire(scripted):
    seen = []
    server = scripted(peers.http2_reply(peers.grpc_error(5, "who?"), seen=seen))
    assert [probe(server.address, *flags).returncode for flags in ([], ["-gzip"])] == [3, 3]
    assert [b"grpc-encoding\x04gzip" in block for block in seen] == [False, True]


def test_an_app_that_is_going_away_fails_it_without_a_wait(scripted):
    done = probe(scripted(peers.going_away).address, "-rpc-timeout=10s", "-connect-timeout=2s")
    assert done.returncode in (2, 3)  # as gRPC sees the GOAWAY before or after the handshake
    assert "health rpc did not complete" not in done.stderr


def test_it_imports_neither_aiohttp_nor_pydantic(new_app, tmp_path):
    app = new_app(address=f"unix:{tmp_path}/s").start()
    done = probe(f"unix://{tmp_path}/s", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = imported_modules(done.stderr)
    assert (done.returncode, app.count) == (0, 1)
    assert imported & {"grpc", "aiohttp", "pydantic", "yaml"} == {"grpc"}


def test_a_link_with_the_old_name_is_the_probe(app, tmp_path):
    link = tmp_path / "grpc_health_probe"
    link.symlink_to(COMMAND)

    def run(*flags):
        return subprocess.run([link, *flags], capture_output=True, text=True, timeout=60)

    assert run("-addr", app.address, *PATIENT).stderr == "status: SERVING\n"
    assert [run(*flags).returncode for flags in ([], ["-h"], ["-version"])] == [1, 1, 0]


def test_help_lists_every_flag():
    done = run_command("probe", "--help")
    assert done.returncode == 0
    assert set(re.findall(r" -([a-z-]+)", done.stdout)) == set(FLAGS)


def test_it_keeps_dialling_until_the_app_is_up(new_app, spawn):
    app = new_app()
    running = spawn(COMMAND, "probe", "-v", "-addr", app.address, *PATIENT)
    running.wait_log("establishing connection")
    app.start()
    assert running.wait() == 0


@pytest.mark.parametrize(
    ("listening", "line", "code"),
    [(False, "establishing connection", 2), (True, "connection established", 3)],
)
def test_a_signal_ends_it_with_the_exit_of_its_phase(answering, spawn, listening, line, code):
    answering.set(hold=True)
    address = answering.address if listening else f":{free_port()}"
    running = spawn(COMMAND, "probe", "-v", "-addr", address, *PATIENT)
    running.wait_log(line)
    running.signal(signal.SIGTERM)
    assert running.wait() == code
    assert running.log.endswith("context canceled\n")


def test_a_busy_app_is_exit_3_and_a_frozen_one_exit_2(app):
    app.set(hold=True)
    done = probe(app.address, "-rpc-timeout=0.1s")
    assert done.returncode == 3
    assert done.stderr.startswith("timeout: health rpc did not complete within 100ms\ncause: ")
    app.process.freeze()
    assert "frozen" in cause(app.address)


def causes(*questions):
    """Each is an address and flags. They are asked together, as each takes its whole timeout."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda question: cause(*question), questions))


def test_the_cause_follows_a_connection_timeout(answering, scripted):
    web = scripted(peers.refuse_in_http1)
    closed, http1, plaintext = causes(
        [f":{free_port()}"], [web.address], [answering.address, "-tls"]
    )
    assert closed.startswith("cause: nothing is listening")
    assert "speaks HTTP/1" in http1
    assert plaintext.endswith("remove -tls")


def test_a_name_that_does_not_resolve(spawn):
    container = Container(spawn)
    container.start_resolver()
    done = container.run("probe", "-addr=app.invalid:1")
    assert done.returncode == 2
    assert "cause: the target's name does not resolve" in done.stderr


def test_tls(new_app, ca):
    address = new_app(tls=ca.server(mutual=True, names=["shop.test"])).start().address
    cert, key = ca.issue()
    identity = ["-tls", f"-tls-client-cert={cert}", f"-tls-client-key={key}"]
    trust = [f"-tls-ca-cert={ca.cert}", "-tls-server-name=shop.test"]
    assert probe(address, *identity, *trust).returncode == 0
    assert probe(address, *identity, "-tls-no-verify").returncode == 0
    plaintext, untrusted, misnamed, anonymous = causes(
        [address], [address, *identity], [address, *identity, trust[0]], [address, "-tls", *trust]
    )
    assert plaintext.endswith("add -tls")
    assert "set -tls-ca-cert" in untrusted
    assert "set -tls-server-name" in misnamed
    assert "set -tls-client-cert" in anonymous


def test_flags_after_a_stray_argument_are_ignored_as_in_go(app):
    app.set(status="NOT_SERVING")
    done = probe(app.address, "-gzip", "true", "-service=other")
    assert (done.returncode, app.calls[0]["service"]) == (4, "")
    assert "the rest was ignored" in done.stderr
