"""Keeps `doctor` from getting the sidecar or the app killed for lack of memory.

`doctor` runs in the sidecar's container, and counts against its memory limit and against the
pod's. Several runs in one container therefore wait for each other, and none begins without room.

The container's own counters do not settle whether there is room. A pod can have a limit that its
containers share, and one container sees neither that limit nor what the others use. So `doctor`
also tries the memory out first, in a way that cannot get anything killed.
"""

import fcntl
import mmap
import os
import time
from contextlib import suppress
from pathlib import Path

from sidecar.errors import SettingError
from sidecar.process.memory_limit import MIB, room

NEEDED = 36 * MIB
"""What a run takes beyond the interpreter, at most."""

_PLENTY = 1024 * MIB
"""With this much room, as on a workstation, runs need not wait for each other."""
_LONGEST_WAIT = 120
_STEP = MIB // 4
_MOST_FILLED = 4
"""The trial gives up once it has filled this many times the size that it wants to hold."""
_MADV_FREE = 8
"""From Linux's headers. A Python that was built against old ones does not name it."""

_NO_ROOM = (
    f"doctor needs {NEEDED // MIB} MiB of free memory, and with less it could get the sidecar or"
    " the app killed; let other commands in this container end, or raise the memory limit of the"
    " container or the pod. `status --history` needs much less"
)


def wait_for_room() -> None:
    """Call it before the heavy imports. Raises SettingError if there is no room."""
    if (left := room()) is None:
        return
    if left <= _PLENTY:
        _wait_for_other_runs()
    if not _fits(NEEDED):
        raise SettingError(_NO_ROOM)


def _wait_for_other_runs() -> None:
    """Each run that waits takes some memory too, so the room is watched meanwhile."""
    give_up = time.monotonic() + _LONGEST_WAIT
    container = os.open("/", os.O_RDONLY)  # the lock lasts until the exit
    while True:
        is_alone = _lock(container)
        if (room() or 0) < NEEDED or time.monotonic() > give_up:
            raise SettingError(_NO_ROOM)
        if is_alone:
            return
        time.sleep(0.1)


def _lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _fits(size: int) -> bool:
    """Whether the kernel lets this process hold `size` more bytes at once, under every limit.

    It fills memory a step at a time, and marks each step as free to discard. At a limit the kernel
    discards such pages instead of killing a process, so the process stops growing.

    A lost page alone proves nothing, because a node whose page cache is full discards a few all the
    time. So the filling goes on past `size`, to make up for those.
    """
    goal = _held() + size
    with mmap.mmap(-1, _MOST_FILLED * size, flags=mmap.MAP_PRIVATE) as trial:
        for start in range(0, len(trial), _STEP):
            trial.write(b"\1" * _STEP)
            with suppress(OSError):  # gVisor does not know this advice
                trial.madvise(_MADV_FREE, start, _STEP)
            if _held() >= goal:
                return True
    return False


def _held() -> int:
    """The bytes of this process that are in memory, without those of files such as its code."""
    _, resident, of_files, *_ = Path("/proc/self/statm").read_text().split()
    return (int(resident) - int(of_files)) * mmap.PAGESIZE
