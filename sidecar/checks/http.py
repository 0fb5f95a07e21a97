"""The http check: one GET, with no redirect, no proxy and a bounded read."""

import asyncio
from http import HTTPStatus

import aiohttp
from yarl import URL

from sidecar.checks.resources import Resources
from sidecar.core.specs import HttpSpec
from sidecar.core.vocabulary import Observation, Reason
from sidecar.transport import faults
from sidecar.transport.dial import Dialer
from sidecar.transport.stream import EXPECTED, MAX_REPLY, Stream
from sidecar.transport.tunnel import tunnel

_NOT_HTTP = Observation(
    Reason.NOT_SERVING,
    "the answer is not valid HTTP/1",
    "check the url's port, and whether it should be https://",
)


class Check:
    def __init__(self, spec: HttpSpec, resources: Resources) -> None:
        self._spec = spec
        self._credentials = resources.credentials
        self._dialer = Dialer(spec.peer)
        self._search = None
        if spec.body_matches is not None:
            from sidecar.checks.pattern import Search  # only a pattern pays for its engine

            self._search = Search(spec.body_matches.pattern, resources.turn_to_read)

    async def __call__(self, timeout: float) -> Observation:
        tls = self._credentials.tls(self._spec)
        return await self._dialer.converse(tls, timeout, self._talk)

    async def _talk(self, stream: Stream, deadline: float) -> Observation:
        async with tunnel(stream) as address:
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
                return faults.CLOSED
        if isinstance(body, Observation):
            return body
        # Outside the app's deadline: the time that a pattern takes is not the app's.
        return await self._search(body) if self._search else EXPECTED

    async def _get(self, socket_path: str) -> Observation | str:
        """The start of the body, if there is a pattern to search it for."""
        spec = self._spec
        own = [("Host", spec.authority), ("User-Agent", spec.user_agent)]
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.UnixConnector(socket_path, force_close=True),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_field_size=MAX_REPLY,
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
                body = await response.content.readexactly(MAX_REPLY)
            except asyncio.IncompleteReadError as shorter:
                body = shorter.partial
        return body.decode(errors="replace")


def _of_status(status: int) -> Observation:
    hint = "see the app's log; if that status is healthy, list it in status"
    if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.MISDIRECTED_REQUEST):
        hint = f"{faults.AUTHORITY_HINT}; otherwise {hint}"
    return Observation(Reason.NOT_SERVING, f"the app answered HTTP {status}", hint)
