"""Reads the memory limit of the sidecar's cgroup, and how much of it is left.

A limit near the working set does not kill the process. The kernel evicts its code pages instead,
and it crawls, so such a limit earns a warning.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sidecar.process import cgroups

MIB = 1024 * 1024

HEADROOM = 8 * MIB
"""For a full set of connections, or for `drain` or `status` run in the same container."""

_NO_LIMIT_IN_V1 = 2**62
"""Where cgroup v2 says "max", v1 gives a number above this one."""


def warning(root: Path = Path("/")) -> str | None:
    """What to tell the operator, if anything. `root` holds /proc and /sys."""
    try:
        status = (root / "proc/self/status").read_text()
        limit = min((size for size, _ in _limits(root)), default=None)
    except (OSError, ValueError):
        return None
    peak = re.search(r"^VmHWM:\s*(\d+) kB", status, re.MULTILINE)
    if limit is None or peak is None or limit >= (used := int(peak[1]) * 1024) + HEADROOM:
        return None
    advised = max(128, (used + 4 * HEADROOM) // MIB)
    return (
        f"the memory limit of {limit // MIB} MiB is too near the working set of {used // MIB} MiB,"
        f" so the sidecar may hang or be killed; raise the limit to {advised} MiB"
    )


def room(root: Path = Path("/")) -> int | None:
    """The bytes left under the tightest limit, if caches are dropped. None for no limit."""
    try:
        return min((size - _pinned(group) for size, group in _limits(root)), default=None)
    except (OSError, ValueError):
        return None


def limit_that_kills_all(root: Path = Path("/")) -> int | None:
    """The limit at which the kernel kills every process of the container, if there is one.

    The kubelet asks for that on cgroup v2. Otherwise only the largest process is killed.
    """
    with suppress(OSError, ValueError):
        for size, group in _limits(root):
            if (group / "memory.oom.group").read_text().strip() == "1":
                return size
    return None


def _pinned(group: Path) -> int:
    """The bytes that the kernel cannot take back. `shmem` is the files in a tmpfs."""
    lines = (group / "memory.stat").read_text().splitlines()
    stat = {name: int(size) for name, size in map(str.split, lines)}
    if "total_rss" in stat:  # cgroup v1
        return stat["total_rss"] + stat.get("total_shmem", 0)
    # `kernel`, which is there from Linux 5.18, includes the caches of names and inodes.
    kernel = max(0, stat.get("kernel", 0) - stat.get("slab_reclaimable", 0))
    return stat.get("anon", 0) + stat.get("shmem", 0) + stat.get("sock", 0) + kernel


def _limits(root: Path) -> Iterator[tuple[int, Path]]:
    """The limit and the directory of this process's cgroup, and of each one above it."""
    for directory in cgroups.directories("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):  # the last is v1's
            with suppress(OSError, ValueError):  # absent, or "max"
                if (size := int((directory / name).read_text())) < _NO_LIMIT_IN_V1:
                    yield size, directory
