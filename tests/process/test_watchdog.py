"""`watchdog` ends a sidecar that hangs, and no other."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.support.namespaces import as_pid_1
from tests.support.processes import run_command

HOLDS_THE_INTERPRETER = """
import asyncio, ctypes
from sidecar.process.watchdog import watchdog

def stuck_in_c():
    ctypes.PyDLL(None).system(b"exec sleep 60")  # PyDLL keeps the interpreter's lock

async def main():
    with watchdog(1):
        await asyncio.sleep(0.1)
        stuck_in_c()

asyncio.run(main())
"""


def test_a_stopped_sidecar_exits_with_14_even_as_pid_1(serve):
    sidecar = serve("--watchdog", "2s", prefix=as_pid_1())
    pid = int(Path(f"/proc/{sidecar.pid}/task/{sidecar.pid}/children").read_text())
    assert sidecar.get("/ping").status == 200
    os.kill(pid, signal.SIGSTOP)
    assert sidecar.wait() == 14
    assert "most recent call first" in sidecar.log


def test_it_says_where_a_thread_holds_the_interpreter(spawn):
    process = spawn(*as_pid_1(), sys.executable, "-c", HOLDS_THE_INTERPRETER)
    assert process.wait() == 14
    assert "in stuck_in_c" in process.log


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
