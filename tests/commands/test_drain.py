"""`drain`, in mount namespaces that stand for containers which share their processes."""

import signal
import subprocess

import pytest

from tests.support.namespaces import unshare
from tests.support.processes import COMMAND, clean_environment, imported_modules, wait_for


@pytest.fixture
def container(spawn):
    """Makes a container, and gives the prefix that runs a command in it."""

    def make():
        # Its first process has our name on its command line, and must be left alone.
        holder = spawn(*unshare("--mount"), "sh", "-c", "echo up; sleep 600; :", COMMAND, "serve")
        holder.wait_log("up")
        user = (
            ["--user", "--preserve-credentials"] if "--map-root-user" in holder.popen.args else []
        )
        return ["nsenter", f"--target={holder.pid}", "--mount", *user]

    return make


def drain(inside, *arguments, env=None):
    command = [*inside, COMMAND, "drain", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=clean_environment(env)
    )


def test_it_drains_the_sidecar_of_its_own_container_and_undoes_it(app, bridge, container):
    ours, theirs = container(), container()
    sidecar, neighbour = (bridge(app, prefix=each) for each in (ours, theirs))
    assert drain(ours).returncode == 0
    sidecar.wait_reason("draining")
    assert neighbour.reason() == "serving"
    assert drain(ours, "--undo").returncode == 0
    sidecar.wait_reason("serving")


def test_a_hook_that_comes_after_sigterm_still_succeeds(app, bridge, container):
    inside = container()
    sidecar = bridge(app, "--drain-delay=1h", prefix=inside)
    sidecar.signal(signal.SIGTERM)
    sidecar.wait_reason("draining")
    assert drain(inside).returncode == 0


def test_with_none_or_several_it_signals_nobody_and_says_why(app, bridge, container):
    inside = container()
    done = drain(inside)
    assert (done.returncode, "no running sidecar" in done.stderr) == (1, True)
    first, second = (bridge(app, prefix=inside) for _ in range(2))
    done = drain(inside)
    assert (done.returncode, "pick one with --listen" in done.stderr) == (1, True)
    assert drain(inside, "--listen", str(second.port)).returncode == 0
    wait_for(lambda: (first.reason(), second.reason()) == ("serving", "draining"))


def test_it_loads_no_heavy_library(container):
    done = drain(container(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = imported_modules(done.stderr)
    assert "sidecar" in imported  # or nothing was recorded
    assert not imported & {"asyncio", "ssl", "grpc", "aiohttp", "pydantic"}
