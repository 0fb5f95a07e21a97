"""Telling a busy node from a CPU limit, and both from a pause."""

import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from sidecar.core.starvation import BY_LIMIT, BY_REQUEST, BY_REQUEST_OR_POD_LIMIT, Starvation
from sidecar.process.cpu_waits import CpuWaits
from tests.support.processes import wait_for

VERSIONS = {
    "v1": ("3:cpu,cpuacct:/pod/x", "cpu", "nr_throttled 4\nthrottled_time {:.0f}\n", 1e9),
    "v2": ("0::/", "", "usage_usec 7\nnr_throttled 4\nthrottled_usec {:.0f}\n", 1e6),
}


def write_counters(root, version, queued, throttled, local, other_thread=0):
    """In seconds, on top of earlier waits that must not count. None leaves a file out."""
    cgroup, mount, stat, unit = VERSIONS[version]
    files = {"proc/self/cgroup": cgroup}
    if queued is not None:
        for thread, seconds in ((threading.get_native_id(), queued), (1, other_thread)):
            files[f"proc/self/task/{thread}/schedstat"] = f"5 {(100 + seconds) * 1e9:.0f} 6\n"
    for name, seconds in (("cpu.stat", throttled), ("cpu.stat.local", local)):
        if seconds is not None:
            files[f"sys/fs/cgroup/{mount}/{name}"] = stat.format((200 + seconds) * unit)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("counters", "cause"),
    [
        pytest.param((0.9, 0, 0), BY_REQUEST, id="a busy node"),
        pytest.param((0.9, 0.9, 0.9), BY_LIMIT, id="its own limit"),
        pytest.param((0, 0.9, None), BY_LIMIT, id="throttling that is not counted as queued"),
        pytest.param((0.9, 0, 0.9), BY_LIMIT, id="the pod's limit"),
        pytest.param((0.9, 0, None), BY_REQUEST_OR_POD_LIMIT, id="no cpu.stat.local"),
        pytest.param((None, 0.9, None), BY_LIMIT, id="no schedstat"),
        pytest.param((None, None, None), BY_REQUEST_OR_POD_LIMIT, id="no counters"),
        pytest.param((0.1, 0.1, 0.1), None, id="a pause"),
    ],
)
def test_what_took_a_lost_second(tmp_path, version, counters, cause):
    write_counters(tmp_path, version, *(None if each is None else 0 for each in counters))
    waits = CpuWaits(tmp_path)
    before = waits.read()
    write_counters(tmp_path, version, *counters)
    waited = waits.since(before, stalled=1)
    assert (waited.cause if waited.at_least > 0.5 else None) == cause


def test_the_waits_of_other_threads_count(tmp_path):
    write_counters(tmp_path, "v2", 0, 0, 0)
    waits = CpuWaits(tmp_path)
    before = waits.with_other_threads(waits.read())
    write_counters(tmp_path, "v2", 0.25, 0, 0, other_thread=0.5)
    assert CpuWaits(tmp_path).since(before, stalled=0) == (0.5, 0.75, BY_REQUEST)


def test_its_beginning_and_its_end_are_logged_once(caplog):
    caplog.set_level(logging.INFO, "sidecar")
    now = 1000
    starvation = Starvation(lambda: now)
    for cause in (None, BY_LIMIT, None, BY_LIMIT):
        starvation.note(cause)
    assert starvation.cause() == BY_LIMIT
    now += 61
    starvation.note(None)
    starvation.note(None)
    assert starvation.cause() is None
    began, ended = caplog.messages
    assert "a CPU limit" in began
    assert "no longer starved" in ended


def beside_a_busy_process():
    """A command's prefix. They share a session, since Linux may weigh each session as a whole."""
    core = min(os.sched_getaffinity(0))
    return ["taskset", "-c", core, "sh", "-c", '(while :; do :; done) & exec "$@"', "-"]


def starve(process):
    """It then gets under 2% of its core."""
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)


def test_on_a_busy_core_a_healthy_app_stays_ready_and_a_frozen_one_is_found(new_app, ca, serve):
    app = new_app(tls=ca.server(mutual=True)).start()
    app.set("*")
    flags = ["--target", app.address, "--service=a,b", "--cache-ttl=0", *ca.client_flags()]
    sidecar = serve(*flags, "--timeout=800ms", prefix=beside_a_busy_process())
    starve(sidecar)

    def until(condition):
        wait_for(condition, lambda: sidecar.log, timeout=90, pause=1)

    until(lambda: sidecar.get("/readyz") and "starved of CPU" in sidecar.log)
    assert "raise the sidecar's CPU request" in sidecar.log
    until(lambda: sidecar.get("/readyz").status == 200)
    assert [sidecar.get(path).status for path in ("/readyz", "/healthz") * 3] == [200] * 6

    app.process.freeze()
    until(lambda: sidecar.check("/healthz")["reason"] == "unreachable")
    assert [sidecar.get(path).status for path in ("/readyz", "/healthz")] == [503, 503]
