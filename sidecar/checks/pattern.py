"""`body-matches`: a search that is bounded in time and leaves the event loop free.

`re` can do neither, since it holds the interpreter's lock for as long as it backtracks. Nearly
every search is over at once, and is made on the spot. One that is not may be backtracking, which
takes up to 150 bytes for each character of the body, so it starts again in the worker's thread.
"""

import asyncio
import re
import time
from contextlib import suppress
from functools import partial

import regex

from sidecar.checks.worker import BusyError, Worker
from sidecar.core.vocabulary import Observation, Reason
from sidecar.transport.stream import EXPECTED

MAX_SECONDS = 0.1
_QUICK_SECONDS = 0.002
_TRIES = 4
_REST = 0.9
"""Seconds with no search, after one was cut off. Its result, `internal`, is never cached, so each
request would otherwise take MAX_SECONDS of the CPU that all checks share."""
_LOGGED = 4096

_NO_MATCH = Observation(
    Reason.NOT_SERVING,
    "the body does not match body-matches",
    "compare the pattern with the body; only its start is searched, unless max-reply is raised",
)
_TOO_COSTLY = Observation(
    Reason.INTERNAL,
    "the search for body-matches took too long",
    "simplify the pattern; it needs no .* at either end",
)
# To `re`, a brace that begins no count is text. To `regex`, {s} would ask for a fuzzy match.
_ESCAPE_OR_BRACE = re.compile(r"(\\N\{[^}]*\}|\\.)|\{(?![0-9]*,?[0-9]*\})", re.DOTALL)


def _with_literal_braces(pattern: str) -> str:
    def replace(found: re.Match[str]) -> str:
        existing_escape = found[1]
        return existing_escape or r"\{"

    return _ESCAPE_OR_BRACE.sub(replace, pattern)


class Search:
    def __init__(self, pattern: str, worker: Worker) -> None:
        self._pattern = regex.compile(_with_literal_braces(pattern))
        self._worker = worker
        self._rested_at = 0.0

    async def __call__(self, body: bytes, deadline: float) -> Observation:
        clock = asyncio.get_running_loop().time
        if clock() < self._rested_at:
            return _TOO_COSTLY
        with suppress(TimeoutError):
            return self._judge(body, _QUICK_SECONDS, concurrent=False)
        try:
            return await self._worker.run(partial(self._judge_patiently, body), deadline - clock())
        except (TimeoutError, BusyError):
            self._rested_at = clock() + _REST
            return _TOO_COSTLY

    def _judge_patiently(self, body: bytes) -> Observation:
        """`regex` counts the CPU time of all threads, so it may stop for other checks' work."""
        began = time.thread_time()
        for _ in range(_TRIES):
            with suppress(TimeoutError):
                return self._judge(body, MAX_SECONDS, concurrent=True)
            if time.thread_time() - began > MAX_SECONDS * 3 / 4:
                break
        raise TimeoutError

    def _judge(self, body: bytes, seconds: float, *, concurrent: bool) -> Observation:
        text = body.decode(errors="replace")
        found = self._pattern.search(text, timeout=seconds, concurrent=concurrent)
        return EXPECTED if found else _NO_MATCH.because(text[:_LOGGED])
