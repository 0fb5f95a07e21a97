"""Runs in the guest: pods laid out in cgroups as the kubelet does it, and what happens to them."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from tests.interop.cgroup_v2.guest import report
from tests.support.processes import COMMAND, wait_for

MIB = 1024 * 1024
TOP = Path("/sys/fs/cgroup")

# A container sees only its own cgroup, as the top of the hierarchy.
ENTER = """echo $$ >"$0/cgroup.procs" && exec unshare --cgroup --mount sh -c '
umount /sys/fs/cgroup && mount -t cgroup2 -o ro,nsdelegate cgroup /sys/fs/cgroup &&
exec "$@"' - "$@"
"""
HOLD = "import sys; held = b'x' * int(sys.argv[1]); print(flush=True); sys.stdin.read()"
READ_FOR_EVER = """
import sys
while True:
    with open(sys.argv[1], "rb") as file:
        while file.read(1 << 20):
            pass
"""


class Container:
    def __init__(self, pod, name, limit):
        self.group = pod / name
        self.group.mkdir()
        (self.group / "memory.max").write_text(str(limit * MIB))
        (self.group / "memory.oom.group").write_text("1")

    def start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(["sh", "-c", ENTER, self.group, *command], text=True, **pipes)

    def run(self, *command):
        process = self.start(*command)
        return {"output": process.communicate()[0], "status": process.returncode}

    def hold(self, mebibytes):
        """Start a process that stands for one of that size."""
        process = self.start(sys.executable, "-S", "-c", HOLD, str(mebibytes * MIB))
        assert process.stdout.readline() == "\n"
        return process


def new_pod(name, limit=None):
    pod = TOP / name
    pod.mkdir()
    (pod / "cgroup.subtree_control").write_text("+memory")
    (pod / "memory.max").write_text(str(limit * MIB) if limit else "max")
    return pod


def counter(file, name):
    return int(dict(map(str.split, Path(file).read_text().splitlines()))[name])


def end(pod):
    """Gives the number of processes that were killed for lack of memory."""
    killed = counter(pod / "memory.events", "oom_kill")
    (pod / "cgroup.kill").write_text("1")
    return killed


def ask(path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:8099{path}", timeout=100) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.status
    except OSError:
        return None


def exec_checks():
    commands = {
        "greedy": ["sh", "-c", "head -c 300M /dev/zero | tail"],
        "go": ["etcdctl", "version"],
        "python": [sys.executable, "-c", "held = b'x' * 30_000_000"],
    }
    checks = [{"name": name, "exec": {"command": each}} for name, each in commands.items()]
    config = Path("/dev/shm/config.json")
    config.write_text(json.dumps({"timeout": "60s", "liveness-require": "none", "checks": checks}))
    pod = new_pod("exec")
    container = Container(pod, "sidecar", 128)
    sidecar = container.start(COMMAND, "--config", config)
    wait_for(lambda: ask("/ping"), "the sidecar", 200)
    answers = {name: ask(f"/readyz/{name}") for name in commands} | {"ping": ask("/ping")}
    examined = container.run(COMMAND, "doctor", "--format=json", "--config", config)
    killed, log = end(pod), sidecar.communicate()[0]
    return {"answers": answers, "doctor": examined["output"], "killed": killed, "log": log}


def doctor(name, *, pod_limit=None, limit, app=0, tmpfs=0, flag="--target=localhost:1"):
    pod = new_pod(name, pod_limit)
    container = Container(pod, "sidecar", limit)
    others = [container.hold(30), Container(pod, "app", pod_limit or 128).hold(app)]
    container.run("sh", "-c", f"head -c {tmpfs}M /dev/zero >/dev/shm/{name}")
    done = container.run(COMMAND, "doctor", flag)
    return done | {"running": [each.poll() is None for each in others], "killed": end(pod)}


def doctor_of_a_method():
    """The pod has room for a health check, but not for a method's largest reply and schema."""
    check = {"name": "method", "grpc": {"method": "a/B"}, "probes": "live,ready,startup"}
    config = Path("/dev/shm/method.json")
    config.write_text(json.dumps({"checks": [check]}))
    return doctor("method", pod_limit=256, limit=256, app=160, flag=f"--config={config}")


def doctor_on_a_busy_node(large_file):
    """A neighbour reads more than the node can cache, so the kernel reclaims from every pod."""
    neighbour = subprocess.Popen([sys.executable, "-S", "-c", READ_FOR_EVER, large_file])
    wait_for(lambda: counter("/proc/vmstat", "pgsteal_kswapd"), "the page cache to fill", 200)
    done = doctor("busy", limit=128)
    neighbour.kill()
    return done | {"pages discarded": counter(TOP / "busy/memory.stat", "pglazyfreed")}


if __name__ == "__main__":
    (TOP / "cgroup.subtree_control").write_text("+memory")
    # A container with no limit of its own is given the pod's.
    report(
        {
            "exec": exec_checks(),
            "a pod with room": doctor("roomy", pod_limit=256, limit=256, app=160),
            "a pod with no room for answers": doctor_of_a_method(),
            "a full pod": doctor("full", pod_limit=256, limit=256, app=195),
            "a full pod, and a limit of its own": doctor("own", pod_limit=256, limit=128, app=195),
            "a full tmpfs": doctor("tmpfs", limit=128, tmpfs=72),
            "a busy node": doctor_on_a_busy_node(Path(sys.argv[1], "large")),
        }
    )
