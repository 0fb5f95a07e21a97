"""The routes and their handlers. A request can choose among the checks, and nothing more."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.core.history import History
from sidecar.core.probes import Probes, Selection, UnknownCheckError
from sidecar.core.specs import EMPTY_SERVICE_NAME, Route
from sidecar.core.vocabulary import PROBE_PATHS, Probe
from sidecar.server import render
from sidecar.server.metrics import CONTENT_TYPE, Metrics
from sidecar.server.protocol import MAX_BODY, METHODS, connection_of, refusal
from sidecar.server.waiting import wait_for_verdict

PROBES = web.AppKey("probes", Probes)
METRICS = web.AppKey("metrics", Metrics)
HISTORY = web.AppKey("history", History)
ROOT = web.AppKey("root", Route)

_BUILT_IN = (
    *(Route(path, probe) for probe, path in PROBE_PATHS.items()),
    Route("/livez", Probe.LIVENESS),
    Route("/", Probe.READINESS),
)
_ACCEPTS_JSON = re.compile(
    r"(^|,)\s*application/json(?!\s*;\s*q=0(\.0*)?\s*(,|$))\s*([;,]|$)", re.I
)


def application(
    probes: Probes, metrics: Metrics, history: History, extra: Iterable[Route]
) -> web.Application:
    routes = {route.path: route for route in (*_BUILT_IN, *extra)}
    table: dict[str, Handler] = {"/ping": ping, "/metrics": scrape, "/history": changes}
    table |= {path: partial(probe, route) for path, route in routes.items()}
    for path, handler in list(table.items()):
        table[f"{path.rstrip('/')}/"] = handler  # a final slash changes nothing
    for path, route in routes.items():
        if not route.checks:
            table[path + "/{checks:.+}"] = table[path]  # as in /readyz/a,b
    app = web.Application(middlewares=[refusals])
    app[PROBES], app[METRICS], app[HISTORY], app[ROOT] = probes, metrics, history, routes["/"]
    app.add_routes(
        define(path, handler, expect_handler=_want_no_body)
        for path, handler in table.items()
        for define in (web.get, web.options)  # GET brings HEAD with it
    )
    return app


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    # The parser takes any number of leading zeros, and int() does not.
    if int(request.headers.get("Content-Length", "").lstrip("0") or 0) > MAX_BODY:
        return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "request body too large")
    if request.path in ("*", "") and request.method in METHODS:  # HAProxy's OPTIONS *
        return await probe(request.app[ROOT], request)
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return refusal(HTTPStatus.NOT_FOUND, "not found; try /healthz, /readyz or /startupz")


async def probe(route: Route, request: web.Request) -> web.Response:
    app = request.app
    probes = app[PROBES]
    try:
        selection = _select(probes, route, request)
    except UnknownCheckError:
        return refusal(HTTPStatus.NOT_FOUND, "this probe has no such check; ?verbose lists them")
    # While the sidecar drains, readiness is 503 whatever the request excludes.
    if selection.emptied and not probes.drains(selection.probe):
        return refusal(HTTPStatus.BAD_REQUEST, "exclude leaves no check to ask")
    verdict = probes.verdict_at_once(selection)
    if verdict is None:
        verdict = await wait_for_verdict(probes, selection, connection_of(request).waiting)
    app[METRICS].count(verdict)
    status = 200 if verdict.ok else 503
    if _wants_json(request):
        return _json(render.as_json(verdict, probes.clock()), status)
    verbose = _option(request, "verbose") not in (None, "0", "false")
    return web.Response(status=status, text=render.as_text(verdict, verbose=verbose))


async def ping(request: web.Request) -> web.Response:
    return web.Response(text="ok")


async def changes(request: web.Request) -> web.Response:
    history = request.app[HISTORY]
    if _wants_json(request):
        return _json(render.history_as_json(history))
    return web.Response(text=render.history_as_text(history))


async def scrape(request: web.Request) -> web.Response:
    try:
        text = await request.app[METRICS].scrape()
    except OSError:
        return refusal(
            HTTPStatus.SERVICE_UNAVAILABLE, "the sidecar is out of descriptors or threads"
        )

    async def pieces() -> AsyncIterator[memoryview]:
        """aiohttp copies the first piece. All scrapers share the rest, however slowly they read."""
        yield memoryview(text)[:1024]
        yield memoryview(text)[1024:]

    headers = {"Content-Type": CONTENT_TYPE, "Content-Length": str(len(text))}
    return web.Response(body=pieces(), headers=headers)


def _select(probes: Probes, route: Route, request: web.Request) -> Selection:
    """Raises UnknownCheckError."""
    query, in_path = request.query, request.match_info.get("checks")
    if not query and in_path is None:
        return probes.select(route.probe, only=route.checks)
    picked = [*query.getall("service", []), *query.getall("serviceName", [])]
    if in_path is not None:
        picked.append(in_path.removesuffix("/"))
    return probes.select(
        route.probe,
        only=[*route.checks, *_names(name or EMPTY_SERVICE_NAME for name in picked)],
        exclude=set(_names(query.getall("exclude", []))),
    )


async def _want_no_body(request: web.Request) -> None:
    """In place of aiohttp's answer to `Expect`, which invites one."""


def _option(request: web.Request, name: str) -> str | None:
    """The last value that the query gives it, in lower case."""
    values = request.query.getall(name, None)
    return values[-1].lower() if values else None


def _wants_json(request: web.Request) -> bool:
    wanted = _option(request, "format")
    if wanted in ("json", "text"):
        return wanted == "json"
    return _ACCEPTS_JSON.search(request.headers.get("Accept", "")) is not None


def _json(text: str, status: int = 200) -> web.Response:
    return web.Response(status=status, body=text.encode(), content_type="application/json")


def _names(lists: Iterable[str]) -> Iterator[str]:
    return (name for each in lists for name in each.split(","))
