"""The exec check: run a command with no shell, and expect the exit status 0."""

import asyncio
import os
import shutil
from contextlib import suppress

from sidecar.checks.resources import Resources
from sidecar.checks.subprocesses import ended
from sidecar.core.specs import ExecSpec
from sidecar.core.vocabulary import Observation, Reason
from sidecar.process.memory_limit import MIB
from sidecar.process.single_flight import SingleFlightThread
from sidecar.transport import faults

_KEPT_OUTPUT = 1024

_PASSED = Observation(Reason.SERVING, "the command exited with 0")
_SLOW = Observation(Reason.TIMEOUT, "the command did not end in time", "raise this check's timeout")
_CANNOT_RUN = Observation(
    Reason.INTERNAL,
    "the command could not be started",
    "it runs in the sidecar's container, not the app's: it must exist and be executable there",
)
_STATUS_LOST = Observation(
    Reason.INTERNAL,
    "the command's exit status was lost",
    "a program that embeds the sidecar must not ignore SIGCHLD, or wait for any child",
)


class Check:
    def __init__(self, spec: ExecSpec, resources: Resources) -> None:
        self._spec = spec
        self._children = resources.children
        self._reach = SingleFlightThread(_reach)

    async def __call__(self, timeout: float) -> Observation:
        try:
            await self._reach(self._spec.command[0], patience=timeout)
            return await self._run(timeout)
        except ChildProcessError:
            return _STATUS_LOST
        except OSError as error:
            if faults.is_ours(error):
                raise
            return _CANNOT_RUN.because(error)

    async def _run(self, timeout: float) -> Observation:
        loop, output = asyncio.get_running_loop(), bytearray()
        deadline = loop.time() + timeout

        def read() -> None:
            """Keep the start and drop the rest, so that the command never blocks on its output."""
            with suppress(BlockingIOError):
                data = os.read(pipe, 64 * 1024)
                output.extend(data[: _KEPT_OUTPUT - len(output)])
                if not data:
                    loop.remove_reader(pipe)

        async with self._children.run(self._spec.command) as process:
            assert process.stdout is not None
            pipe = process.stdout.fileno()
            os.set_blocking(pipe, False)
            loop.add_reader(pipe, read)
            try:
                async with asyncio.timeout_at(deadline):
                    status = await ended(process)
                read()
            except TimeoutError:
                return _SLOW
            finally:
                loop.remove_reader(pipe)
        if status == 0:
            return _PASSED
        how = f"exited with {status}" if status > 0 else f"was ended by signal {-status}"
        hint = "run it by hand in the sidecar's container"
        if (limit := self._children.memory_limit) is not None:
            hint += f"; it may allocate {limit // MIB} MiB, and more under a higher memory limit"
        failed = Observation(Reason.NOT_SERVING, f"the command {how}", hint)
        return failed.because(output.decode(errors="replace").strip())


def _reach(program: str) -> None:
    """Starting a program on a hung volume would block the event loop, so a thread goes first."""
    with suppress(OSError), open(shutil.which(program) or "", "rb", buffering=0) as file:
        file.read(1)
