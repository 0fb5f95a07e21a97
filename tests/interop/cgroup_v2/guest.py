"""A guest whose kernel has cgroup v2, whatever this machine has. It is User-mode Linux.

The guest sees this machine's files read-only, and has one CPU and only a loopback network. It boots
in a few seconds, and is too slow for timings.
"""

import json
import os
import shlex
import subprocess
import sys

from tests.support.processes import ROOT
from tests.support.programs import program

_RESULT = "result: "
_INIT = """\
#!/bin/sh
export PATH={path} PYTHONDONTWRITEBYTECODE=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/shm && mount -t tmpfs shm /dev/shm
mount -t cgroup2 -o nsdelegate cgroup /sys/fs/cgroup
ip link set lo up
cd {root} && {python} -u -m {module} {directory}
echo o >/proc/sysrq-trigger
sleep 10
"""


def run_in_guest(module, directory):
    """Run a module there as root, and give the value that it passed to `report`.

    The module gets `directory` as its argument.
    """
    words = {
        "path": f"{os.environ['PATH']}:/usr/sbin",
        "root": ROOT,
        "python": sys.executable,
        "directory": directory,
    }
    init = directory / "init"
    init.write_text(_INIT.format(module=module, **{k: shlex.quote(str(words[k])) for k in words}))
    init.chmod(0o755)
    kernel = [program("linux.uml"), "mem=1G", f"uml_dir={directory}", "quiet", "loglevel=1"]
    kernel += ["con=null", "con0=null,fd:1", "rootfstype=hostfs", "rootflags=/", "ro"]
    # The guest's processes are traced by its kernel, which is much faster on one core.
    core = str(min(os.sched_getaffinity(0)))
    done = subprocess.run(
        ["timeout", "--signal=KILL", "500", "taskset", "-c", core, *kernel, f"init={init}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": "/dev/shm"},  # where it keeps the guest's memory
        start_new_session=True,  # on its way down it signals its whole process group
    )
    results = [line for line in done.stdout.splitlines() if line.startswith(_RESULT)]
    assert results, done.stdout + done.stderr
    return json.loads(results[0].removeprefix(_RESULT))


def report(value):
    print(f"\n{_RESULT}{json.dumps(value)}", flush=True)
