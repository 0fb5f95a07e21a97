"""Work that may block for ever, kept off the event loop and apart from all other such work."""

import asyncio
import errno
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleFlightThread(Generic[T]):
    """Runs `work` in a thread of its own, once at a time. Callers share the run under way.

    So a hung mount or resolver holds one thread however often it is asked. In a shared pool it
    would starve the other checks, and hold up the exit.
    """

    def __init__(self, work: Callable[..., T]) -> None:
        self._work = work
        self._run: asyncio.Future[T] | None = None
        self._began = 0.0

    async def __call__(self, *arguments: object, patience: float | None = None) -> T:
        """Raises what `work` does, or TimeoutError once the run is `patience` seconds old."""
        loop = asyncio.get_running_loop()
        if self._run is None or self._run.done():
            run: asyncio.Future[T] = loop.create_future()
            # If every caller has gone, asyncio must not log the error as never retrieved.
            run.add_done_callback(asyncio.Future.exception)
            try:
                threading.Thread(target=self._perform, args=(run, arguments), daemon=True).start()
            except RuntimeError as error:
                raise OSError(errno.EAGAIN, str(error)) from None
            self._run, self._began = run, loop.time()
        run = self._run
        left = None if patience is None else max(0, patience - self.age())
        await asyncio.wait([run], timeout=left)
        if not run.done():
            raise TimeoutError
        return run.result()

    def age(self) -> float:
        """The seconds since the latest run began."""
        return asyncio.get_running_loop().time() - self._began

    def _perform(self, run: "asyncio.Future[T]", arguments: tuple[object, ...]) -> None:
        settle: Callable[..., None] = run.set_result
        outcome: object
        try:
            outcome = self._work(*arguments)
        except Exception as error:
            settle, outcome = run.set_exception, error
        with suppress(RuntimeError):  # the loop has closed
            run.get_loop().call_soon_threadsafe(settle, outcome)
