"""Writing the log without ever waiting: a stuck reader must not stop the probes."""

import logging
import os
import queue
import select
import threading
import time
from contextlib import suppress

_STDERR = 2
_QUEUED_LINES = 256
_LAST_WAIT = 0.5


class Stderr(logging.Handler):
    """Drops a line rather than wait, and says so with the next line that gets through."""

    def __init__(self) -> None:
        super().__init__()
        self._terminal = _Terminal() if os.isatty(_STDERR) else None
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        text = f"{self.format(record)}\n"
        if self._dropped:
            loss = f"{self._dropped} log lines were lost, because nothing was reading stderr"
            notice = logging.LogRecord("sidecar", logging.WARNING, "", 0, loss, (), None)
            text = f"{self.format(notice)}\n{text}"
        write = _write_if_ready if self._terminal is None else self._terminal.offer
        if write(text.encode(errors="backslashreplace")):
            self._dropped = 0
        else:
            self._dropped += 1

    def flush(self) -> None:
        """The logging module calls this at the exit."""
        if self._terminal is not None:
            self._terminal.flush()


def _write_if_ready(data: bytes) -> bool:
    """Whether all of it was written."""
    with suppress(OSError):  # it is closed, or its disk is full
        # A pipe that is ready takes PIPE_BUF bytes without blocking.
        while data and select.select([], [_STDERR], [], 0)[1]:
            data = data[os.write(_STDERR, data[: select.PIPE_BUF]) :]
    return not data


class _Terminal:
    """Writes from a thread, since a terminal says that it is ready with room for a single byte.

    To make it non-blocking would do the same to the shell that shares it.
    """

    def __init__(self) -> None:
        self._lines: queue.Queue[bytes] = queue.Queue(_QUEUED_LINES)
        threading.Thread(target=self._write_for_ever, daemon=True).start()

    def offer(self, line: bytes) -> bool:
        """Whether there was room for it."""
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            return False
        return True

    def flush(self) -> None:
        give_up = time.monotonic() + _LAST_WAIT
        while self._lines.unfinished_tasks and time.monotonic() < give_up:
            time.sleep(0.005)

    def _write_for_ever(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):  # it has hung up
                while line:
                    line = line[os.write(_STDERR, line) :]
            self._lines.task_done()
