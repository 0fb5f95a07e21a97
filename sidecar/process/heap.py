"""Keeps the memory of a large reply or a flood from staying with the process.

The sidecar runs once in every pod, so what it holds on to is paid for many times over, and its
peak decides its memory limit. Freeing a block does not by itself give it back to the kernel. glibc
keeps a heap for each thread, serves ever larger blocks from those heaps once it has seen one
freed, and shrinks a heap only from its top. Python, for its part, frees a cycle of objects only in
a collection, and seldom runs a full one. Left alone, each burst would add to the last.

So the process starts by telling glibc to keep one heap, and to map each large block by itself,
which unmaps it when it is freed. Once the start is over it has Python collect sooner. After heavy
work it asks glibc to give back the free pages in the middle of the heap. mallopt(3) and
malloc_trim(3) describe the calls. With another C library they are skipped.
"""

import ctypes
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LIBC = ctypes.CDLL(None)

# From glibc's malloc.h.
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8

_LARGE = 128 * 1024

_WORK = 0.1
"""Seconds of CPU. A sidecar that is only probed takes about a minute to spend them."""


def keep_the_heap_small() -> None:
    """Call it before any thread starts."""
    mallopt = getattr(_LIBC, "mallopt", None)
    if mallopt is None:  # another C library, which has neither habit
        return
    # Otherwise each thread keeps a heap of its own, and gRPC starts up to 16, by the node's cores.
    mallopt(_M_ARENA_MAX, 1)
    # Otherwise the threshold rises to the largest block yet, and those are never given back.
    mallopt(_M_MMAP_THRESHOLD, _LARGE)


@contextmanager
def collecting_only_new_garbage() -> Iterator[None]:
    """For the imports. It leaves the collector enabled.

    Searching their objects again and again would be a tenth of the start. Never searching them
    would keep 1 MiB of garbage for good. So each is searched once.
    """
    usual = gc.get_threshold()
    gc.set_threshold(5000, 10**6)
    gc.enable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def collect_garbage_sooner() -> None:
    """Call it once the start is over.

    Calls to `grpc-listen` leave cycles within grpcio and asyncio. Under floods, 5 MiB of them
    would pile up between Python's own full collections.
    """
    gc.freeze()  # or each full collection would stall the loop to search the modules
    youngest, *_ = gc.get_threshold()
    gc.set_threshold(youngest, 2, 1)


def give_back_freed_memory() -> None:
    """glibc alone keeps what lies below a block in use, which then adds to the next peak."""
    trim = getattr(_LIBC, "malloc_trim", None)  # other C libraries lack it
    if trim is not None:
        trim(0)


class Trimmer:
    """Gives back what a flood has left behind."""

    def __init__(self) -> None:
        self._trimmed_at = time.process_time()

    def trim_after_work(self) -> None:
        if time.process_time() - self._trimmed_at > _WORK:
            give_back_freed_memory()
            self._trimmed_at = time.process_time()
