"""aiohttp's protocol, fitted to the gate. Every override of aiohttp is here."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, cast

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import LineTooLong

from sidecar.core.history import History
from sidecar.core.specs import Limits
from sidecar.listener.connection import Connection

log = logging.getLogger("sidecar")

MAX_LINE = 8190
MAX_HEADERS = 100
MAX_HEAD = 16 * 1024
MAX_BODY = 16 * 1024
METHODS = ("GET", "HEAD", "OPTIONS")

_USUAL_HEAD = 4096
_USUAL_FIELDS = 32
_END = b"\r\n\r\n"
_NOT_HTTP = b"\0" + _END
"""Given to the parser in place of a request, to make it refuse at once."""
_WRONG_PROTOCOLS = {
    b"PRI ": (
        "a caller spoke HTTP/2 or gRPC to the HTTP port, which takes only HTTP/1; if it is a"
        " health check, make it use HTTP/1 (in Traefik, scheme: http; in HAProxy, check-proto h1),"
        " or point a gRPC check at grpc-listen"
    ),
    b"\x16\x03": (
        "a caller spoke TLS to the HTTP port, which takes only plaintext; if it is a health check,"
        " make it use plain HTTP, or set listen-tls-cert and listen-tls-key"
    ),
}
"""The first bytes of a caller who cannot be served, and what to tell the operator."""
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Server": "grpc-health-sidecar",  # aiohttp's gives away two version numbers
}


def refusal(status: HTTPStatus, why: str = "") -> web.Response:
    return web.Response(status=status, text=f"{why or status.phrase.lower()}\n")


def connection_of(request: web.Request) -> Connection:
    return cast(Connection, request.transport)


@asynccontextmanager
async def protocols(
    app: web.Application, limits: Limits, history: History
) -> AsyncIterator[Callable[[Connection], asyncio.Protocol]]:
    """Runs `app`, and gives what makes the protocol of each connection."""
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        assert runner.server is not None
        logged_bugs: set[type] = set()  # shared by all connections
        yield partial(_Http, runner.server, limits, history, logged_bugs)
    finally:
        await runner.cleanup()


class _Head:
    """Follows the head of one request as it arrives, without keeping it."""

    def __init__(self) -> None:
        self.size = 0
        self.is_complete = False
        self._fields = 0
        self._tail = b""

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        """Split `data` into what belongs to this head, and what follows it."""
        end = (self._tail + data).find(_END)
        self.is_complete = end >= 0
        size = end + len(_END) - len(self._tail) if self.is_complete else len(data)
        part, rest = data[:size], data[size:]
        self.size += size
        self._fields += part.count(b"\n") + part.count(b"&")
        self._tail = (self._tail + part)[1 - len(_END) :]
        return part, rest

    @property
    def is_large(self) -> bool:
        """Once parsed, each header or query parameter takes some hundreds of bytes."""
        return self.size > _USUAL_HEAD or self._fields > _USUAL_FIELDS

    @property
    def is_too_large(self) -> bool:
        if self.is_complete:
            return self.size > MAX_HEAD
        return self.size >= MAX_HEAD  # at least one more byte is to come


class _Http(web.RequestHandler):
    """Lets aiohttp see one request's head at a time, and keeps its refusals quiet.

    No route takes a body, so a request ends at its first empty line, and one that announces a
    body is the connection's last. Whatever follows waits with the gate, under its deadlines.
    aiohttp itself reads ahead of its answers: https://github.com/aio-libs/aiohttp/issues/1368
    """

    def __init__(
        self,
        server: web.Server,
        limits: Limits,
        history: History,
        logged_bugs: set[type],
        connection: Connection,
    ) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            max_line_size=MAX_LINE,
            max_field_size=MAX_LINE,
            max_headers=MAX_HEADERS,
            auto_decompress=False,
            tcp_keepalive=False,
            lingering_time=0,
            # So long that the gate's deadlines always come first.
            keepalive_timeout=2 * (limits.idle_timeout + limits.header_timeout),
        )
        self._connection, self._logged_bugs = connection, logged_bugs
        self._history = history
        self._head = _Head()

    def data_received(self, data: bytes) -> None:
        head = self._head
        if head.size == 0:
            data = data.lstrip(b"\r\n")  # empty lines may come between requests
            if not data:
                return
        is_wrong_protocol = head.size == 0 and self._notice_wrong_protocol(data)
        part, rest = head.take(data)
        if head.is_large:
            self._connection.mark_large()
            self._connection.linger()  # or aiohttp would keep it in memory until the next request
        # The parser would wait for the rest of HTTP/2's greeting, and for ever for a head's end.
        refused = is_wrong_protocol or head.is_too_large
        if refused or head.is_complete:
            self._connection.hold(rest)
        super().data_received(_NOT_HTTP if refused else part)

    def _notice_wrong_protocol(self, first_bytes: bytes) -> bool:
        """A balancer that checks in the wrong protocol marks the app down, and cannot say why.

        It does so every few seconds, so only the first time is logged.
        """
        for opening, warning in _WRONG_PROTOCOLS.items():
            if first_bytes.startswith(opening):
                if self._history.warn(warning):
                    log.warning("%s (this is logged only once)", warning)
                return True
        return False

    async def start(self) -> None:
        try:
            await super().start()
        except ValueError:  # a host that the parser let through, and no request can be made of
            headers = "".join(f"{name}: {value}\r\n" for name, value in _HEADERS.items())
            self._connection.write(
                f"HTTP/1.0 400 Bad Request\r\n{headers}\r\nbad request\n".encode()
            )
            self._connection.linger()
            self._connection.close()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp's own would echo the request, and log a traceback for each bad one.

        It has no public hook for this: https://github.com/aio-libs/aiohttp/issues/3287
        """
        if isinstance(exc, LineTooLong) or self._head.is_too_large:
            status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
        elif isinstance(exc, UnicodeError):  # aiohttp tried to quote the request
            status = HTTPStatus.BAD_REQUEST
        elif not isinstance(exc, HttpProcessingError) and type(exc) not in self._logged_bugs:
            self._logged_bugs.add(type(exc))  # once for a kind, or a caller could flood the log
            log.error("a request failed on a bug in the sidecar", exc_info=exc)
        self._connection.hold(b"")
        self._connection.linger()
        return refusal(HTTPStatus(status))

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, *rest: Any, **named: Any
    ) -> Any:
        if isinstance(resp, web.HTTPException):
            resp = refusal(HTTPStatus(resp.status))
        if request.body_exists or "Upgrade" in request.headers or request.method == "CONNECT":
            self._connection.linger()
        last = self._connection.is_last or not request.keep_alive
        if last:
            resp.force_close()
        resp.headers.update(_HEADERS, Connection="close" if last else "keep-alive")
        if request.method == "OPTIONS" or resp.status == HTTPStatus.METHOD_NOT_ALLOWED:
            resp.headers["Allow"] = ", ".join(METHODS)
        finished = await super().finish_response(request, resp, *rest, **named)
        if not last:
            self._head = _Head()
            self._connection.release()
        return finished
