"""How long the kernel has kept the sidecar from the CPU, and why.

Linux counts two kinds of waiting. A thread's `schedstat` has the time for which it was ready to run
but queued behind other work. A cgroup's `cpu.stat` has the time for which its own CPU limit stopped
it, and newer kernels add `cpu.stat.local`, which also counts the limits above it, such as the
pod's. Any of these files may be missing, as `schedstat` is under gVisor, so each is read by itself.

The counters only grow. A caller takes a reading, does its work, and asks what was added since.
"""

import math
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from threading import get_native_id
from typing import NamedTuple

from sidecar.core import starvation
from sidecar.core.vocabulary import Observation
from sidecar.process import cgroups

# cgroup v1 has the first, in nanoseconds, and v2 the second.
_THROTTLED = re.compile(rb"^throttled_(time|usec) (\d+)", re.MULTILINE)
_PER_SECOND = {b"time": 1e9, b"usec": 1e6}

_SHARED_FOR = 0.01
"""Runs that end together share one reading of all the threads, which takes a file for each."""


class Reading(NamedTuple):
    """The counters at one moment, in seconds."""

    queued: dict[str, float]
    """By thread id. Empty where the kernel does not say."""
    throttled: float
    worked: float


class Waited(NamedTuple):
    """The waiting for CPU between two readings, in seconds."""

    at_least: float
    at_most: float
    """Threads may wait at the same time or one after another, so the truth lies between."""
    cause: Observation


class CpuWaits:
    def __init__(self, root: Path = Path("/")) -> None:
        """`root` holds /proc and /sys."""
        self._threads = f"{root / 'proc/self/task'}"
        self._cpu_stat = _find_cpu_stat(root)
        self._shared: dict[str, float] = {}
        self._shared_at = float("-inf")

    def read(self) -> Reading:
        """Of the calling thread alone, which is cheap enough to do before every run."""
        return Reading(self._queued([str(get_native_id())]), self._throttled(), time.process_time())

    def with_other_threads(self, reading: Reading) -> Reading:
        """`reading`, and the other threads as they are now. gRPC does half its work in them."""
        return reading._replace(queued=self._queued_by_all() | reading.queued)

    def since(self, before: Reading, stalled: float | None = None) -> Waited:
        """`stalled` is for how long the caller saw itself held up, if it was watching."""
        now = self.read()
        if len(before.queued) > 1:
            now = self.with_other_threads(now)
        both = now.queued.keys() & before.queued.keys()
        queued = [now.queued[thread] - before.queued[thread] for thread in both]
        throttled = now.throttled - before.throttled
        at_most = max(sum(queued), throttled) if queued else math.inf
        if stalled is not None:
            throttled = min(throttled, stalled)  # the kernel adds it up over all cores
            if not queued:  # then any stall counts that was not the sidecar's own work
                queued = [stalled - (now.worked - before.worked)]
        at_least = max([*queued, throttled])

        # Some kernels count throttled time as queued too, so the limit comes first.
        if throttled > at_least / 2:
            cause = starvation.BY_LIMIT
        elif self._cpu_stat is not None and self._cpu_stat.endswith(".local"):
            cause = starvation.BY_REQUEST
        else:
            cause = starvation.BY_REQUEST_OR_POD_LIMIT
        return Waited(at_least, at_most, cause)

    def _queued_by_all(self) -> dict[str, float]:
        if time.monotonic() - self._shared_at > _SHARED_FOR:
            self._shared = {}
            with suppress(OSError):
                self._shared = self._queued(os.listdir(self._threads))
            self._shared_at = time.monotonic()
        return self._shared

    def _queued(self, threads: list[str]) -> dict[str, float]:
        counters = {each: _read(f"{self._threads}/{each}/schedstat").split() for each in threads}
        return {thread: int(fields[1]) / 1e9 for thread, fields in counters.items() if fields}

    def _throttled(self) -> float:
        found = _THROTTLED.search(_read(self._cpu_stat)) if self._cpu_stat else None
        return int(found[2]) / _PER_SECOND[found[1]] if found else 0.0


def _read(path: str) -> bytes:
    """Nothing if the file is missing, or there is no descriptor to open it with."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read(4096)
    return b""


def _find_cpu_stat(root: Path) -> str | None:
    with suppress(OSError):
        for directory in cgroups.directories("cpu", root):
            for name in ("cpu.stat.local", "cpu.stat"):
                if _THROTTLED.search(_read(f"{directory / name}")):
                    return f"{directory / name}"
    return None
