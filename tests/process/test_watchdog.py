"""`watchdog` ends a sidecar that hangs, and no other."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.support.namespaces import as_pid_1
from tests.support.processes import run_command

HANGS = """
import ast, asyncio, copy, ctypes, os, signal, sys, threading, time
from sidecar.process.watchdog import watchdog

def holding_the_interpreter():
    ctypes.PyDLL(None).system(b"exec sleep 60")  # PyDLL keeps the interpreter's lock

def writing_to_a_log_that_nobody_reads():
    _, pipe = os.pipe()
    os.dup2(pipe, 2)
    os.write(2, bytes(2**24))

def running_python_while_another_thread_takes_the_alarm():
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
    while True:
        copy.deepcopy([[[{"frames": ("come", ["and", "go"])}]]])
        ast.unparse(ast.parse("f(g(h(1 + 2)))"))

async def main():
    with watchdog(1):
        await asyncio.sleep(0.1)
        globals()[sys.argv[1]]()

asyncio.run(main())
"""


def test_a_stopped_sidecar_exits_with_14_even_as_pid_1(serve):
    sidecar = serve("--watchdog", "2s", prefix=as_pid_1())
    pid = int(Path(f"/proc/{sidecar.pid}/task/{sidecar.pid}/children").read_text())
    assert sidecar.get("/ping").status == 200
    os.kill(pid, signal.SIGSTOP)
    assert sidecar.wait() == 14


@pytest.mark.parametrize(
    "hang",
    [
        "holding_the_interpreter",
        "writing_to_a_log_that_nobody_reads",
        "running_python_while_another_thread_takes_the_alarm",
    ],
)
def test_every_kind_of_hang_exits_with_14(spawn, hang):
    process = spawn(*as_pid_1(), sys.executable, "-c", HANGS, hang)
    assert process.wait() == 14, process.log


def test_an_idle_or_draining_sidecar_outlives_it(serve):
    sidecar = serve("--watchdog", "3s", "--drain-delay", "3.5s")
    time.sleep(3.5)
    assert sidecar.get("/ping").status == 200
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0


@pytest.mark.parametrize("value", ["15ms", "soon"])
def test_a_bad_value_is_refused(value):
    done = run_command("--dry-run", "--watchdog", value)
    assert (done.returncode, "watchdog" in done.stderr) == (2, True)
