"""Signals, on a real process."""

import os
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sidecar import __version__
from sidecar.cli import COMMANDS
from tests.support.processes import COMMAND, accepts, free_port, run_command, wait_for
from tests.support.sidecar import fetch


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_replies_under_way_and_exits_0(app, bridge, number):
    app.set(hold=True)
    sidecar = bridge(app)
    with ThreadPoolExecutor() as pool, sidecar.connect():  # an idle connection holds nothing up
        asking = pool.submit(sidecar.get, "/healthz")
        app.wait_count(1)
        sidecar.signal(number)
        wait_for(lambda: not accepts(sidecar.port))
        app.set()
        assert (asking.result().status, sidecar.wait()) == (200, 0)


def test_drain_delay_keeps_serving_and_a_second_signal_exits_at_once(app, bridge):
    sidecar = bridge(app, "--drain-delay", "1h", "--timeout", "1h", "--grpc-listen", "127.0.0.1:0")
    sidecar.signal(signal.SIGTERM)
    sidecar.wait_reason("draining")
    sidecar.signal(signal.SIGUSR2)
    assert [sidecar.statuses() for _ in range(3)] == [(200, 503, 200)] * 3
    app.set(hold=True)
    asked = app.count
    with sidecar.connect() as waiting:
        waiting.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        app.wait_count(asked + 1)
        assert sidecar.terminate() == 0
    assert "exiting on a second signal" in sidecar.log


def test_it_exits_by_itself_after_the_delay(serve):
    sidecar = serve("--drain-delay", "200ms")
    assert sidecar.terminate() == 0
    assert "SIGTERM: draining for 200ms" in sidecar.log


def test_signals_during_the_start_are_neither_fatal_nor_lost(serve):
    draining, ending = serve(wait=False), serve(wait=False)
    for sidecar, number in [(draining, signal.SIGUSR1), (ending, signal.SIGTERM)]:
        status = Path(f"/proc/{sidecar.pid}/status")
        wait_for(
            lambda status=status, sidecar=sidecar: (
                "SigBlk:\t0000000000000000" not in status.read_text() or sidecar.log
            ),
            pause=0.001,
        )
        sidecar.signal(number)
    draining.wait_listening().wait_reason("draining")
    assert ending.wait() == 0


_LOOK_AT_THE_FIRST_SLOW_IMPORT = """
import os, signal, sys

def look(event, details):
    if event == "import" and details[0] == "asyncio":
        print(signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, []), flush=True)
        os._exit(0)

sys.addaudithook(look)
from sidecar import cli
cli.main()
"""


def test_signals_are_held_before_the_first_slow_import():
    said = subprocess.check_output(
        [sys.executable, "-c", _LOOK_AT_THE_FIRST_SLOW_IMPORT], text=True
    )
    assert said == "True\n"


def test_a_dry_run_says_what_it_would_serve_but_binds_and_contacts_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(tmp_path / "agent"))
        agent.listen()
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run_command(
            *("serve", "--dry-run", "--listen", address, "--refresh-interval=1s"),
            *("--target", f"unix:{tmp_path}/agent", "--spiffe-socket", f"unix:{tmp_path}/agent"),
        )
        assert select.select([taken, agent], [], [], 0)[0] == []
    assert (done.returncode, done.stderr) == (0, "")
    (line,) = done.stdout.splitlines()
    assert line.startswith(f"would listen on {address}; checks: grpc (grpcs unix:")


@pytest.mark.parametrize(
    ("flags", "status", "says"),
    [
        ("--cache-ttl=soon", 2, 'cache-ttl: "soon"'),
        ("--listen=:8099 --grpc-listen=localhost:8099", 2, "already taken by listen"),
        ("--listen=127.0.0.1:8099 --grpc-listen=127.0.0.2:8099", 0, ""),
        ("--listen=:0 --grpc-listen=:0", 0, ""),
        ("--tls-ca-cert=/no/ca.pem", 2, "/no/ca.pem"),
        ("--tls-ca-cert=/no/ca.pem --wait-for-files", 0, "/no/ca.pem"),
    ],
)
def test_a_dry_run_refuses_what_serve_would(flags, status, says):
    done = run_command("--dry-run", *flags.split())
    assert (done.returncode, says in done.stderr) == (status, True)


_LOOK_AT_THE_FIRST_LINE = """
import logging, os
from sidecar.commands.running import discovery
from sidecar import cli

def look(record):
    print(record.getMessage(), os.getpid() in [each.pid for each in discovery.find()], flush=True)
    os._exit(0)

logging.getLogger("sidecar").addFilter(look)
cli.main()
"""


def test_drain_and_status_can_find_it_before_it_says_that_it_is_listening(spawn):
    sidecar = spawn(sys.executable, "-c", _LOOK_AT_THE_FIRST_LINE, "--listen", "127.0.0.1:0")
    sidecar.wait()
    assert (" listening on " in sidecar.log, sidecar.log.split()[-1]) == (True, "True")


@pytest.mark.parametrize("command", [[], *([each] for each in COMMANDS)], ids=str)
def test_help_and_version_work_everywhere(command):
    for flag, expected in [("--version", __version__), ("--help", "usage")]:
        done = run_command(*command, flag)
        assert (done.returncode, expected in (done.stdout + done.stderr).lower()) == (0, True)


def test_python_dash_m_is_the_same_program():
    output = subprocess.check_output([sys.executable, "-m", "sidecar", "--version"], text=True)
    assert output == run_command("--version").stdout


def test_the_serving_process_holds_only_what_it_uses(spawn, config_file):
    script = _LOOK_AT_THE_FIRST_LINE.replace("record.getMessage(),", "*__import__('sys').modules,")
    path = config_file("listen: 127.0.0.1:0")
    sidecar = spawn(sys.executable, "-c", script, "--config", path)
    sidecar.wait()
    loaded = {part for name in sidecar.log.split() for part in name.split(".")}
    assert {"grpc", "aiohttp"} <= loaded
    assert not loaded & {"pydantic", "pydantic_core", "yaml", "regex", "method", "spiffe"}


def test_sigterm_ends_the_wait_for_a_config_pipe(serve, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    sidecar = serve("--config", pipe, wait=False)
    with open(pipe, "wb", buffering=0) as writer:  # which waits for the reader
        assert sidecar.terminate() == 0
        wait_for(lambda: select.select([writer], [], [], 0)[0], "the child's end")


def test_with_no_standard_streams_a_log_line_is_not_taken_for_a_signal(app, spawn):
    port = free_port()
    flags = ("--target", app.address, "--listen", port, "--timeout=10s", "--cache-ttl=0")
    process = spawn("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", COMMAND, *flags)
    wait_for(lambda: accepts(port))
    assert [fetch(port, "/readyz").status for _ in range(5)] == [200] * 5
    assert {os.readlink(f"/proc/{process.pid}/fd/{n}") for n in range(3)} == {os.devnull}
