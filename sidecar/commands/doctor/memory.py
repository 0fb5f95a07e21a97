"""Keeps `doctor` from getting the sidecar or the app killed for lack of memory.

`doctor` runs in the sidecar's container, and counts against its memory limit and against the
pod's. Several runs in one container therefore wait for each other, and none begins without room.

The container's own counters do not settle whether there is room. A pod can have a limit that its
containers share, and one container sees neither that limit nor what the others use. So `doctor`
also tries the memory out first, in a way that cannot get anything killed.
"""

import fcntl
import math
import mmap
import os
import time
from contextlib import suppress
from pathlib import Path

from sidecar.errors import SettingError
from sidecar.process.memory_limit import MIB, room

NEEDED = 36 * MIB
"""What a run takes beyond the interpreter, apart from the answers that it reads."""
_COPIES_OF_AN_ANSWER = 3
"""Reading an answer takes about this many times its size."""

_SIZES = Path("/proc/self/statm")
_LONGEST_WAIT = 120
_LEFT_BY_WAITING_RUNS = 16 * MIB
"""For the run whose turn it is. That one may hold all it needs already, so this is not `NEEDED`."""
_STEP = MIB // 4
_TIMES_TO_FILL = 4
"""The trial gives up once it has filled this many times the size that it wants to hold."""
_MADV_FREE = 8
"""From Linux's headers. A Python that was built against old ones does not name it."""


class Room:
    """Make it before the heavy imports. Its methods raise SettingError if there is no room."""

    def __init__(self) -> None:
        self._interpreter = _held() if _SIZES.exists() else None

    def wait_for_turn(self) -> None:
        if room() is not None:  # with no limit, as on a workstation, runs need not wait
            _wait_for_other_runs()
        self._try_out(NEEDED)

    def require_for_answers(self, size: int) -> None:
        """The size is known only once the settings are read, which takes the heavy imports."""
        self._try_out(NEEDED + _COPIES_OF_AN_ANSWER * size)

    def _try_out(self, needed: int) -> None:
        if self._interpreter is None:  # this is not Linux
            return
        size, left = self._interpreter + needed, room()
        is_over_a_known_limit = left is not None and size > _held() + left
        if is_over_a_known_limit or not _can_grow_to(size):
            raise _no_room(needed)


def _no_room(needed: int) -> SettingError:
    return SettingError(
        f"doctor needs {math.ceil(needed / MIB)} MiB of free memory, and with less it could get"
        " the sidecar or the app killed; let other commands in this container end, or raise the"
        " memory limit of the container or the pod. `status --history` needs much less"
    )


def _wait_for_other_runs() -> None:
    """Each run that waits takes some memory too, so it gives up if the container gets full."""
    give_up = time.monotonic() + _LONGEST_WAIT
    # Every container has a root directory of its own. The lock on it lasts until the exit.
    root = os.open("/", os.O_RDONLY)
    while not _lock(root):
        if (room() or 0) < _LEFT_BY_WAITING_RUNS:
            raise _no_room(NEEDED)
        if time.monotonic() > give_up:
            raise SettingError(
                f"other runs of doctor have kept this one waiting for {_LONGEST_WAIT} s, because"
                " they share a memory limit with it; try again when they have ended"
            )
        time.sleep(0.1)


def _lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _can_grow_to(size: int) -> bool:
    """Whether the kernel lets this process hold `size` bytes at once, under every limit.

    It fills memory a step at a time, and marks each step as free to discard. At a limit the kernel
    discards such pages instead of killing a process, so the process stops growing.

    A node whose page cache is full discards some of them too, though there is room. So the filling
    may go on past `size`, to make up for those.
    """
    with mmap.mmap(-1, _TIMES_TO_FILL * size, flags=mmap.MAP_PRIVATE) as trial:
        for start in range(0, len(trial) - _STEP, _STEP):
            if _held() >= size:
                return True
            trial.write(b"\1" * _STEP)
            with suppress(OSError):  # gVisor does not know this advice
                trial.madvise(_MADV_FREE, start, _STEP)
    return False


def _held() -> int:
    """The bytes of this process that are in memory, without those of files such as its code."""
    _, resident, of_files, *_ = _SIZES.read_text().split()
    return (int(resident) - int(of_files)) * mmap.PAGESIZE
