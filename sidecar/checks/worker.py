"""One thread for the long computations of all checks: a schema, a long reply, a costly search.

On the event loop, such work would hold up every probe. With a thread for each check, the memory
that it takes would add up, at about 10 MiB a check. Python runs one thread at a time anyway, so a
single thread finishes the work no later.

A check first tries its work on the event loop, within a small budget, and comes here only if that
is not enough. So an ordinary reply never queues behind a flood. Nothing here waits for an app: the
work is on bytes that have already come, and each piece of it has a limit of its own.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sidecar.core.vocabulary import Observation, Reason
from sidecar.process.heap import give_back_freed_memory

T = TypeVar("T")

GRACE = 0.9
"""Seconds past a check's timeout, after which it gives up on its work."""
BUSY = Observation(
    Reason.INTERNAL,
    "the sidecar had too little CPU to read the answer in time",
    "raise timeout or the sidecar's CPU, or have the checks ask for smaller answers",
)


class BusyError(Exception):
    """The work was not done in time."""


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "worker")

    async def run(self, work: Callable[[], T], time_left: float) -> T:
        """Raises what `work` does, or BusyError. `time_left` is that of the check's timeout."""
        job = asyncio.get_running_loop().run_in_executor(self._thread, _perform, work)
        try:
            await asyncio.wait([job], timeout=time_left + GRACE)
            if not job.done():
                raise BusyError
            return job.result()
        finally:
            job.cancel()
            del job  # its error refers to this frame, and a cycle would keep the work's memory


def _perform(work: Callable[[], T]) -> T:
    try:
        return work()
    finally:
        give_back_freed_memory()
