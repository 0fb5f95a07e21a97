"""`serve`: runs the bridge as a process, and owns its signals and its log."""

import asyncio
import gc
import importlib
import logging
import mimetypes
import os
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from sidecar.commands.running import discovery
from sidecar.commands.serve import SIGNALS, hold_signals
from sidecar.commands.serve.child import read_settings
from sidecar.core.specs import Config
from sidecar.log.formats import configure_log
from sidecar.parsing.duration import format_duration
from sidecar.parsing.text import escape
from sidecar.process import memory_limit
from sidecar.process.heap import (
    collect_garbage_sooner,
    collecting_only_new_garbage,
    keep_the_heap_small,
)
from sidecar.process.watchdog import watchdog

if TYPE_CHECKING:
    from sidecar.bridge import Bridge

log = logging.getLogger("sidecar")


def main(arguments: Sequence[str]) -> int:
    """Call it with the signals held."""
    keep_the_heap_small()
    gc.disable()  # for the child, which does not live long enough to need a collection
    config, dry_run = read_settings(arguments, meanwhile=_import_the_bridge)
    configure_log(config.log_level, config.log_format)
    asyncio.run(_dry_run(config) if dry_run else _serve(config))
    return 0


def _import_the_bridge() -> None:
    # On import aiohttp reads the system's table of media types, for files that are never served.
    mimetypes.knownfiles = []
    # On import aiohttp loads the system's roots twice, for a client that is never given TLS.
    roots = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    with collecting_only_new_garbage():
        importlib.import_module("sidecar.bridge")
    del os.environ["SSL_CERT_FILE"]
    if roots is not None:
        os.environ["SSL_CERT_FILE"] = roots


async def _dry_run(config: Config) -> None:
    from sidecar.bridge import describe, rehearse

    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    await rehearse(config)
    for warning in config.warnings:
        log.warning("%s", warning)
    print(escape(f"would listen on {describe(config)}"))


async def _serve(config: Config) -> None:
    from sidecar.bridge import run
    from sidecar.checks.subprocesses import Children

    loop, children = asyncio.get_running_loop(), Children()
    if os.getpid() == 1:
        loop.add_signal_handler(signal.SIGCHLD, children.reap)
    signals = _Signals(config.drain_delay)
    # A second signal cancels this task. The stack outlives `run`, so that `drain` and `status`
    # can find the sidecar while it drains too.
    with suppress(asyncio.CancelledError), ExitStack() as stack:

        def prepare(bridge: "Bridge") -> None:
            signals.handle(bridge)
            if config.watchdog:
                stack.enter_context(watchdog(config.watchdog))
            listen = str(config.listen._replace(port=bridge.port))
            stack.enter_context(discovery.announce(listen, tls=config.listen_tls is not None))

        async with run(config, children, prepare):
            collect_garbage_sooner()
            if warning := memory_limit.warning():
                log.warning("%s", warning)
            await signals.stop.wait()
    # Closing the loop puts back the default handlers, and a late signal must not undo exit 0.
    hold_signals()
    log.info("exiting on %s", signals.received)


class _Signals:
    def __init__(self, drain_delay: float) -> None:
        self.stop = asyncio.Event()
        self.received = ""
        self._drain_delay = drain_delay
        self._task = asyncio.current_task()

    def handle(self, bridge: "Bridge") -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGUSR1, bridge.drain)
        loop.add_signal_handler(signal.SIGUSR2, self._undrain, bridge)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._terminate, number.name)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def _undrain(self, bridge: "Bridge") -> None:
        if not self.stop.is_set():  # there is no way back from SIGTERM
            bridge.undrain()

    def _terminate(self, name: str) -> None:
        if not self.stop.is_set():
            self.received = name
            self.stop.set()
            if self._drain_delay:
                log.info("%s: draining for %s", name, format_duration(self._drain_delay))
        elif self._task is not None and not self._task.cancelling():
            self.received = f"a second signal, {name}"
            self._task.cancel()
