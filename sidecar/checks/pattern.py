"""`body-matches`: a search that is bounded in time and leaves the event loop free.

`re` can do neither, since it holds the interpreter's lock for as long as it backtracks.
"""

import asyncio
import re

import regex

from sidecar.core.vocabulary import Observation, Reason
from sidecar.process.single_flight import SingleFlightThread
from sidecar.transport import faults
from sidecar.transport.stream import EXPECTED

MAX_SECONDS = 0.1
_REST = 0.9
"""Seconds with no search, after one was cut off. Its result, `internal`, is never cached, so each
request would otherwise take MAX_SECONDS of the CPU that all checks share."""
_SMALL_BODY = 4096
"""To backtrack, a search can keep 150 bytes for each character. A longer body takes its turn."""
_WAIT_FOR_TURN = 0.5

_NO_MATCH = Observation(
    Reason.NOT_SERVING,
    "the body does not match body-matches",
    "compare the pattern with the first 64 KiB of the body",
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
    def __init__(self, pattern: str, turn_to_read: asyncio.Lock) -> None:
        self._pattern = regex.compile(_with_literal_braces(pattern))
        self._search = SingleFlightThread(self._found_in)
        self._turn = turn_to_read
        self._rested_at = 0.0

    async def __call__(self, body: str) -> Observation:
        if asyncio.get_running_loop().time() < self._rested_at:
            return _TOO_COSTLY
        if len(body) <= _SMALL_BODY:
            return await self._judge(body)
        try:
            async with asyncio.timeout(_WAIT_FOR_TURN):
                await self._turn.acquire()
        except TimeoutError:
            return faults.NO_TURN
        try:
            return await self._judge(body)
        finally:
            self._turn.release()

    async def _judge(self, body: str) -> Observation:
        try:
            return EXPECTED if await self._search(body) else _NO_MATCH.because(body)
        except TimeoutError:
            self._rested_at = asyncio.get_running_loop().time() + _REST
            return _TOO_COSTLY

    def _found_in(self, body: str) -> bool:
        return self._pattern.search(body, timeout=MAX_SECONDS, concurrent=True) is not None
