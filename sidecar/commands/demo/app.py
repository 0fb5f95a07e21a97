"""The demo's gRPC app."""

import asyncio
import socket
from enum import StrEnum

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from sidecar.errors import SettingError
from sidecar.listener.sockets import bind, try_bind
from sidecar.parsing.address import ListenAddress

SERVICES = ("", "demo.Shop")


class AppState(StrEnum):
    STARTING = "starting"
    SERVING = "serving"
    NOT_SERVING = "not-serving"
    BUSY = "busy"
    FROZEN = "frozen"
    DOWN = "down"


def parse_state(text: str) -> AppState:
    try:
        return AppState(text.strip().lower().replace("_", "-").replace(" ", "-"))
    except ValueError:
        raise ValueError(f"the states are {', '.join(AppState)}") from None


class App(health_pb2_grpc.HealthServicer):
    """Starting and down leave the port closed. Frozen holds it open and never accepts."""

    def __init__(self, address: ListenAddress, tls: grpc.ServerCredentials | None = None) -> None:
        self.state = AppState.STARTING
        self._tls = tls
        self._server: grpc.aio.Server | None = None
        self._changing = asyncio.Lock()
        self._held: list[socket.socket] = []
        # Fail now if the port is taken, and settle which one port 0 means.
        self._bound = try_bind("app-listen", address)
        self.address = address._replace(port=self._bound[0].port)

    async def set(self, state: AppState) -> None:
        async with self._changing:
            self._release()
            if state in (AppState.STARTING, AppState.DOWN, AppState.FROZEN):
                await self._stop()
            elif self._server is None:
                await self._start()
            if state is AppState.FROZEN:
                self._held = bind("app-listen", self.address)
            self.state = state

    async def Check(
        self,
        request: health_pb2.HealthCheckRequest,
        context: grpc.aio.ServicerContext,  # type: ignore[type-arg]
    ) -> health_pb2.HealthCheckResponse:
        if request.service not in SERVICES:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        while self.state is AppState.BUSY:
            await asyncio.sleep(0.05)
        response = health_pb2.HealthCheckResponse
        serving = self.state is AppState.SERVING
        return response(status=response.SERVING if serving else response.NOT_SERVING)

    async def _start(self) -> None:
        server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
        health_pb2_grpc.add_HealthServicer_to_server(self, server)
        for address in map(str, self._bound):
            try:
                if self._tls is None:
                    server.add_insecure_port(address)
                else:
                    server.add_secure_port(address, self._tls)
            except RuntimeError:
                causes = "the port is taken" + (", or a TLS file is not valid" if self._tls else "")
                raise SettingError(f"the app cannot listen on {address}: {causes}") from None
        await server.start()
        self._server = server

    async def _stop(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            await server.stop(None)

    def _release(self) -> None:
        while self._held:
            self._held.pop().close()
