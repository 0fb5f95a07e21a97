"""The processes that exec checks start, and the orphans that fall to the sidecar as PID 1.

A command shares the sidecar's memory limit. On cgroup v2 the kubelet has the kernel kill the whole
container when that limit is reached, so a greedy command would take the sidecar with it, at every
probe. There each command gets a limit of its own, at which its allocations fail instead.
"""

import asyncio
import os
import resource
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial

from sidecar.process.memory_limit import HEADROOM, MIB, limit_that_kills_all, room

_KEPT_FOR_THE_SIDECAR = 56 * MIB
_LEAST_FOR_A_COMMAND = 16 * MIB
_STACK = MIB
"""Each thread's whole stack counts against the limit, used or not. With the usual 8 MiB, a small
Go program such as etcdctl could not start."""

_KILL_WAIT = 0.1
_PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT

Process = subprocess.Popen[bytes]


class Children:
    """Processes are polled, because asyncio's child watcher would race with `reap`."""

    def __init__(self) -> None:
        self._running: dict[int, Process] = {}

    @cached_property
    def memory_limit(self) -> int | None:
        """The bytes that each process of a command may allocate, where that has to be limited."""
        if (limit := limit_that_kills_all()) is None:
            return None
        return max(limit - _KEPT_FOR_THE_SIDECAR, _LEAST_FOR_A_COMMAND)

    def fit_into_what_is_free(self) -> None:
        """For a process that runs beside the sidecar, and so leaves less for a command."""
        if self.memory_limit is not None and (free := room()) is not None:
            self.memory_limit = min(self.memory_limit, max(free - HEADROOM, _LEAST_FOR_A_COMMAND))

    @asynccontextmanager
    async def run(self, command: Sequence[str]) -> AsyncIterator[Process]:
        """Start `command` in a process group of its own, and end that whole group on exit."""
        # The sidecar's variables may hold header values.
        environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("SIDECAR_")}
        prepare: Callable[[], None] | None = None
        if self.memory_limit is not None:
            prepare = partial(_limit_memory, self.memory_limit)
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
            preexec_fn=prepare,
        )
        self._running[process.pid] = process
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            assert process.stdout is not None
            process.stdout.close()
            try:
                # One that is stuck in the kernel is left for `reap`, or for Popen's own cleanup.
                with suppress(TimeoutError, ChildProcessError):
                    await asyncio.wait_for(ended(process), _KILL_WAIT)
            finally:
                del self._running[process.pid]

    def reap(self) -> None:
        """Collect every child that has ended. Only for a process that runs nothing else."""
        with suppress(ChildProcessError):
            while child := os.waitid(os.P_ALL, 0, _PEEK):
                process = self._running.get(child.si_pid)
                if process is not None and process.returncode is None:
                    process.poll()  # so that it keeps its exit status
                else:
                    os.waitpid(child.si_pid, 0)


def _limit_memory(size: int) -> None:
    """Runs in the child between fork and exec, and so must take no lock.

    Only the soft limits fall, so a command that reserves much and uses little can raise them.
    """
    for kind, wanted in ((resource.RLIMIT_DATA, size), (resource.RLIMIT_STACK, _STACK)):
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or soft > wanted:
            resource.setrlimit(kind, (wanted, hard))


async def ended(process: Process) -> int:
    """Raises ChildProcessError where the status is lost, which Popen would take for a 0."""
    pause = 0.001
    while process.returncode is None:
        if os.waitid(os.P_PID, process.pid, _PEEK):
            return process.wait()
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.02)
    return process.returncode
