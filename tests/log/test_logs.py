import asyncio
import fcntl
import json
import logging
import os
import pty
import subprocess

from sidecar.core.vocabulary import Observation, Reason
from sidecar.log.changes import ChangeLog
from tests.support.processes import COMMAND, accepts, free_port, wait_for
from tests.support.sidecar import fetch
from tests.support.virtual_time import now, run

FORGERY = 'x\n2030-01-01T00:00:00.000Z INFO    forged\x1b[2J" %s ' + "y" * 2000


def test_one_line_at_start_one_for_each_change_and_one_at_exit(app, bridge):
    sidecar = bridge(app)
    for status in ("SERVING", "NOT_SERVING", "SERVING"):
        app.set(status=status)
        for _ in range(5):
            sidecar.statuses()
        sidecar.get("/nowhere")
    sidecar.terminate()
    start, first, fall, rise, end = (line.split(None, 2)[1:] for line in sidecar.log.splitlines())
    assert start[1].endswith(
        f"listening on 127.0.0.1:{sidecar.port}; checks: grpc (grpc {app.address}); liveness"
        " requires responding, readiness requires serving, startup requires serving"
    )
    assert first == ["INFO", "check grpc is serving: the app answered SERVING"]
    assert fall[0] == "WARNING"
    assert fall[1].startswith("check grpc is not_serving (was serving)")
    assert "hint: " in fall[1]
    assert rise[1].startswith("check grpc is serving (was not_serving)")
    assert end == ["INFO", "exiting on SIGTERM"]


def test_the_apps_text_is_escaped_and_cut_short_and_reaches_no_body(app, bridge):
    app.set(error="INTERNAL", message=FORGERY)
    sidecar = bridge(app)
    bodies = [sidecar.get(path).text for path in ("/readyz", "/readyz?format=json", "/metrics")]
    assert not any("forged" in body for body in bodies)
    _, line = sidecar.log.splitlines()
    assert r'"x\n2030' in line
    assert line.isprintable()
    assert len(line) < 600


def test_json_is_one_object_a_line(app, bridge):
    app.set(error="INTERNAL", message=FORGERY)
    sidecar = bridge(app, "--log-format", "json", env={"SIDECAR_TIMEOUTT": "1"})
    sidecar.get("/readyz")
    sidecar.terminate()
    start, warning, change, end = map(json.loads, sidecar.log.splitlines())
    assert (start["checks"], start["requires"]["liveness"]) == (["grpc"], "responding")
    assert warning["message"].endswith("did you mean SIDECAR_TIMEOUT?")
    assert (change["level"], change["check"], change["reason"]) == ("warning", "grpc", "rpc_error")
    assert change["cause"] == FORGERY[:300]
    assert end.keys() == {"time", "level", "message"}


def test_a_closed_stderr_changes_nothing(app, spawn):
    port = free_port()
    process = spawn(COMMAND, "--target", app.address, "--listen", port, stderr=subprocess.PIPE)
    process.popen.stderr.close()
    wait_for(lambda: accepts(port) and fetch(port, "/readyz").status == 200)
    assert process.terminate() == 0


def test_a_full_stderr_loses_lines_and_never_a_probe(app, spawn):
    port, (reader, writer) = free_port(), os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, bytes(4096))
    flags = ("--target", app.address, "--listen", port, "--timeout=10s")
    process = spawn(COMMAND, *flags, stderr=writer)
    os.close(writer)
    with open(reader, "rb") as log:
        wait_for(lambda: accepts(port))
        assert fetch(port, "/readyz").status == 200
        log.read(4096)
        assert process.terminate() == 0
        loss, end = log.read().splitlines()
    assert (b"2 log lines were lost" in loss, b"exiting" in end) == (True, True)


def test_an_unread_terminal_loses_lines_and_never_a_probe(app, spawn):
    port, (screen, terminal) = free_port(), pty.openpty()
    flags = ("--target", app.address, "--listen", port, "--timeout=10s", "--cache-ttl=0")
    names = ",".join(f"{'s' * 200}{number}" for number in range(20))
    process = spawn(COMMAND, *flags, "--service", names, "--log-level=debug", stderr=terminal)
    os.close(terminal)
    os.set_blocking(screen, False)
    with open(screen, "rb", buffering=0) as log:
        wait_for(lambda: accepts(port))
        for _ in range(40):  # 800 lines, of which the terminal and the queue take under half
            assert fetch(port, "/healthz").status == 200
        shown = bytearray()

        def loss_is_shown():
            fetch(port, "/healthz")
            shown.extend(log.readall() or b"")
            return b"log lines were lost" in shown

        wait_for(loss_is_shown)
        for _ in range(20):
            fetch(port, "/healthz")
        assert process.terminate() == 0


def test_a_terminal_gets_the_last_line(spawn):
    port, (screen, terminal) = free_port(), pty.openpty()
    process = spawn(COMMAND, "--target", free_port(), "--listen", port, stderr=terminal)
    with open(screen, "rb", buffering=0) as log, open(terminal, "rb"):
        wait_for(lambda: accepts(port))
        assert process.terminate() == 0
        os.set_blocking(screen, False)
        assert log.readall().endswith(b"exiting on SIGTERM\r\n")


def test_flapping_is_summarised_until_it_settles(caplog):
    async def scenario():
        changes = ChangeLog("shop", lambda reason: reason is not Reason.UNREACHABLE)
        for second in range(150):
            reason = Reason.SERVING if second % 2 else Reason.TIMEOUT
            changes.note(Observation(reason, "detail", at=now()), 0)
            await asyncio.sleep(1.001)
        await asyncio.sleep(200)
        changes.note(Observation(Reason.UNREACHABLE, "detail", at=now()), 0)

    caplog.set_level(logging.INFO)
    run(scenario())
    assert [message.partition(":")[0] for message in caplog.messages[8:]] == [
        "check shop is flapping; its changes will be summarised each minute",
        "check shop changed 59 times in the last minute (30 to timeout, 29 to serving)"
        " and is now timeout",
        "check shop changed 60 times in the last minute (30 to serving, 30 to timeout)"
        " and is now timeout",
        "check shop changed 23 times in the last minute (12 to serving, 11 to timeout)"
        " and is now serving",
        "check shop has settled and is serving",
        "check shop is unreachable (was serving)",
    ]


def test_a_change_that_fails_liveness_is_logged_at_once_even_while_flapping(app, bridge):
    sidecar = bridge(app)
    for status in ("SERVING", "NOT_SERVING") * 8:
        app.set(status=status)
        sidecar.reason()
    assert sidecar.log.splitlines()[-1].endswith("summarised each minute")
    app.kill()
    assert sidecar.get("/healthz").status == 503
    assert "is unreachable (was not_serving)" in sidecar.log.splitlines()[-1]
