"""The demo app's remote control: GET /state reads its state, and PUT /state/STATE sets it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from sidecar.commands.demo.app import App, parse_state
from sidecar.listener.sockets import bind
from sidecar.parsing.address import ListenAddress


@asynccontextmanager
async def control(app: App, address: ListenAddress) -> AsyncIterator[int]:
    """Serve the control routes, and give their port."""

    async def get(_: web.Request) -> web.Response:
        return web.Response(text=f"{app.state}\n")

    async def put(request: web.Request) -> web.Response:
        try:
            state = parse_state(request.match_info["state"])
        except ValueError as error:
            return web.Response(status=400, text=f"{error}\n")
        await app.set(state)
        print(f"the app is {state}", flush=True)
        return await get(request)

    routes = web.Application()
    routes.add_routes(
        [web.get("/state", get), web.put("/state/{state}", put), web.post("/state/{state}", put)]
    )
    sockets = bind("control", address)
    runner = web.AppRunner(routes, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        for sock in sockets:
            await web.SockSite(runner, sock).start()
        yield sockets[0].getsockname()[1]
    finally:
        await runner.cleanup()
