"""The http check: one GET, with no redirect, no proxy and a bounded read."""

import asyncio
import re
from http import HTTPStatus

import aiohttp
from yarl import URL

from sidecar.checks.resources import Resources
from sidecar.core.specs import HttpSpec
from sidecar.core.vocabulary import Observation, Reason
from sidecar.transport import faults
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import EXPECTED, Stream
from sidecar.transport.tunnel import tunnel

_NOT_HTTP = Observation(
    Reason.NOT_SERVING,
    "the answer is not valid HTTP/1",
    "check the url's port, and whether it should be https://",
)
_LONG_HEADERS = Observation(
    Reason.NOT_SERVING,
    "the answer's headers are longer than the sidecar reads",
    "check that the url is of a health endpoint; docs/limits.md has the limit",
)
# Any interim replies, and then the headers of the real one, up to their empty line.
_WHOLE_HEADERS = re.compile(rb"(?>HTTP/\S+ 1\d\d.*?\n\r?\n)*+.*?\n\r?\n", re.DOTALL)


class _HeaderLimit:
    """Passes a reply's bytes on, and ends the connection if its headers are longer than a limit.

    aiohttp limits each header and their number, but not their sum, which could be 8 MiB.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._start: bytearray | None = bytearray()
        self.exceeded = False

    def __call__(self, data: bytes) -> bytes:
        if self._start is not None:
            self._start += data
            if len(self._start) > self._limit:
                self.exceeded = not _WHOLE_HEADERS.match(self._start, endpos=self._limit)
                self._start = None
        if self.exceeded:
            raise ConnectionAbortedError
        return data


class Check:
    def __init__(self, spec: HttpSpec, resources: Resources) -> None:
        self._spec = spec
        self._credentials = resources.credentials
        self._dialer = Dialer(spec.peer)
        self._search = None
        if spec.body_matches is not None:
            from sidecar.checks.pattern import Search  # only a pattern pays for its engine

            self._search = Search(spec.body_matches.pattern, resources.worker)

    async def __call__(self, timeout: float) -> Observation:
        tls = self._credentials.tls(self._spec)
        return await self._dialer.converse(tls, timeout, self._talk)

    async def _talk(self, stream: Stream, deadline: float) -> Observation:
        header_limit = _HeaderLimit(self._spec.limits.headers)
        async with tunnel(stream, header_limit) as address:
            try:
                async with asyncio.timeout_at(deadline):
                    body = await self._get(address.sockaddr)
            except TimeoutError:
                return faults.SLOW
            except aiohttp.ClientResponseError:
                return _NOT_HTTP
            except aiohttp.ClientError as error:
                if faults.is_ours(error):
                    raise
                return _LONG_HEADERS if header_limit.exceeded else faults.CLOSED
        if isinstance(body, Observation):
            return body
        # Outside the app's deadline: the time that a pattern takes is not the app's.
        return await self._search(body, deadline) if self._search else EXPECTED

    async def _get(self, socket_path: str) -> Observation | bytes:
        """The start of the body, if there is a pattern to search it for."""
        spec = self._spec
        own = [("Host", spec.authority), ("User-Agent", spec.user_agent)]
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.UnixConnector(socket_path, force_close=True),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_field_size=spec.limits.headers,
                skip_auto_headers=["Accept-Encoding"],
            ) as session,
            session.get(
                URL(f"http://tunnel{spec.path}", encoded=True),
                headers=own + self._credentials.headers(spec),
                allow_redirects=False,
            ) as response,
        ):
            if response.status not in spec.statuses:
                return _of_status(response.status)
            if spec.body_matches is None:
                return EXPECTED
            try:
                return await response.content.readexactly(spec.limits.reply)
            except asyncio.IncompleteReadError as shorter:
                return shorter.partial


def _of_status(status: int) -> Observation:
    hint = "see the app's log; if that status is healthy, list it in status"
    if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.MISDIRECTED_REQUEST):
        hint = f"{faults.AUTHORITY_HINT}; otherwise {hint}"
    return Observation(Reason.NOT_SERVING, f"the app answered HTTP {status}", hint)
