"""Ends the process if its event loop stops running, so that whatever started it starts it again.

A hung sidecar fails the app's probes, and must be replaced before the app's liveness probe gives
up. The kubelet's own probe of the sidecar cannot do that in a pod's first minutes. A service mesh
routes that probe through its proxy, which may start long after the sidecar, and the kubelet cannot
tell a missing proxy from a hang. The watchdog needs no network.

The event loop keeps putting off an alarm in the kernel. If the loop stops, the alarm goes off
and the process exits. No Python code runs on that path, so it works while a thread holds the
interpreter's lock for good. Nothing is logged either. A write can block on a full pipe, and
faulthandler can crash when it reads the stack of a thread that is running.

Two details follow from running as a container's PID 1, which the kernel shields from every signal
that has no handler, even from a timer's SIGKILL. The alarm's handler is the C library's `_exit`,
so the exit code is the signal's number, 14. And a stopped process runs no handler, so a second
timer sends SIGCONT just after the alarm.
"""

import asyncio
import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sidecar.errors import SettingError

_RESETS_IN_A_TIMEOUT = 8
_SIGEV_SIGNAL = 0


class _SigEvent(ctypes.Structure):
    _fields_ = (
        ("value", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("padding", ctypes.c_char * 64),
    )


@contextmanager
def watchdog(timeout: float) -> Iterator[None]:
    """Enter it on the main thread, in a running loop."""
    if sys.platform != "linux":
        raise SettingError("watchdog needs Linux; set it to off")
    loop = asyncio.get_running_loop()
    _exit_on_alarm()
    set_wake_up = _wake_up_timer()
    next_reset: asyncio.Handle

    def reset() -> None:
        nonlocal next_reset
        signal.setitimer(signal.ITIMER_REAL, timeout)
        set_wake_up(timeout)
        next_reset = loop.call_later(timeout / _RESETS_IN_A_TIMEOUT, reset)

    next_reset = loop.call_soon(reset)
    try:
        yield
    finally:
        next_reset.cancel()
        signal.setitimer(signal.ITIMER_REAL, 0)
        set_wake_up(0)


def _exit_on_alarm() -> None:
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGALRM, libc._exit)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})


def _wake_up_timer() -> Callable[[float], None]:
    """A function that has SIGCONT sent after so many seconds, or never for 0."""
    librt = ctypes.CDLL("librt.so.1", use_errno=True)
    event = _SigEvent(signal=signal.SIGCONT, notify=_SIGEV_SIGNAL)
    timer = ctypes.c_void_p()
    if librt.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)):
        reason = os.strerror(ctypes.get_errno())
        raise SettingError(f"watchdog: the kernel gave no timer ({reason}); set it to off")

    def set_timer(seconds: float) -> None:
        interval, delay = (0, 0), divmod(round(seconds * 1e9), 10**9)
        librt.timer_settime(timer, 0, (ctypes.c_long * 4)(*interval, *delay), None)

    return set_timer
