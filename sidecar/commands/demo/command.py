"""`demo`: the real bridge beside an embedded app, or that app alone."""

import argparse
import asyncio
import signal
import sys
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import grpc

from sidecar import bridge, settings
from sidecar.commands.demo import tour
from sidecar.commands.demo.app import App, AppState, parse_state
from sidecar.commands.demo.control import control
from sidecar.errors import SettingError
from sidecar.listener.sockets import try_bind
from sidecar.log.formats import configure_log
from sidecar.parsing.address import ListenAddress, parse_listen
from sidecar.parsing.duration import parse_duration
from sidecar.parsing.flags import PROGRAM, Parser, checked
from sidecar.parsing.text import quote
from sidecar.settings import values
from sidecar.settings.declare import Given

_DESCRIPTION = f"""\
Run the sidecar beside an embedded gRPC app that goes through every state.

With --app-only, run just the app. Its states are {", ".join(AppState)}.
Set one from outside with `demo --set STATE`, or with PUT /state/STATE on the control port."""


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse(arguments)
    configure_log("error", "text")
    if options.set is not None:
        return asyncio.run(_set(options.set, options.control))
    asyncio.run(_until_signal(_app_only(options) if options.app_only else _tour(options)))
    return 0


def _parser() -> Parser:
    parser = Parser("demo", "[FLAGS]", _DESCRIPTION)
    address: dict[str, Any] = {"type": checked(parse_listen), "metavar": "ADDRESS"}
    duration: dict[str, Any] = {"type": checked(parse_duration), "metavar": "DURATION"}
    state: dict[str, Any] = {"type": checked(parse_state), "metavar": "STATE"}
    add = parser.add_argument_group("the tour").add_argument
    add("--listen", **address, help="for the sidecar (default: localhost:8099, or a free port)")
    add("--step", **duration, default=3.0, help="the time in each state (default: 3s)")
    add("--rounds", type=checked(values.count), metavar="N", help="end after this many rounds")
    add = parser.add_argument_group("the app alone").add_argument
    add("--app-only", action="store_true", help="run only the app")
    add("--app-listen", **address, default=":50051", help="for gRPC (default: %(default)s)")
    add("--control", **address, default="localhost:50052", help="for HTTP (default: %(default)s)")
    add("--state", **state, default="serving", help="once started (default: %(default)s)")
    add("--start-delay", **duration, default=0.0, help="stay in starting for this long")
    add("--set", **state, help="set the state of the app at --control, and exit")
    add("--tls-cert", metavar="FILE", help="serve TLS with this certificate")
    add("--tls-key", metavar="FILE", help="its key")
    add("--tls-client-ca", metavar="FILE", help="require client certificates signed by this")
    return parser


async def _until_signal(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)

    def cancel_once() -> None:
        """A second signal must not cut the clean-up short."""
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, cancel_once)
    with suppress(asyncio.CancelledError):
        await task


async def _tour(options: argparse.Namespace) -> None:
    app = App(ListenAddress("127.0.0.1", 0))
    listen = options.listen or _usual_or_free(ListenAddress("localhost", 8099))
    given = {"target": Given(str(app.address), "demo"), "listen": Given(str(listen), "--listen")}
    try:
        async with bridge.run(settings.load_alone(given)) as running:
            url = f"http://{ListenAddress(listen.host or 'localhost', running.port)}"
            print(f"A gRPC app on {app.address}, and the sidecar on {url}. In another terminal:\n")
            for path in ("/readyz", "/healthz?verbose", "/readyz?format=json"):
                print(f"  curl -i '{url}{path}'")
            print("\nCtrl-C ends the demo.\n")
            await tour.walk(app, url, options.step, options.rounds)
    finally:
        await app.set(AppState.DOWN)


def _usual_or_free(usual: ListenAddress) -> ListenAddress:
    try:
        try_bind("listen", usual)
    except SettingError:
        return usual._replace(port=0)
    return usual


async def _app_only(options: argparse.Namespace) -> None:
    app = App(options.app_listen, _server_tls(options))
    try:
        async with control(app, options.control) as port:
            where = options.control._replace(port=port)
            print(f"gRPC app on {app.address}; control on {where}")
            print(f"set its state: {PROGRAM} demo --control {where} --set not-serving", flush=True)
            await asyncio.sleep(options.start_delay)
            if app.state is AppState.STARTING:
                await app.set(options.state)
                print(f"the app is {app.state}", flush=True)
            await asyncio.Event().wait()
    finally:
        await app.set(AppState.DOWN)


def _server_tls(options: argparse.Namespace) -> grpc.ServerCredentials | None:
    paths = (options.tls_key, options.tls_cert, options.tls_client_ca)
    if not any(paths):
        return None
    if not (options.tls_key and options.tls_cert):
        raise SettingError("give --tls-cert and --tls-key together")
    try:
        key, cert, ca = (path and Path(path).read_bytes() for path in paths)
    except OSError as error:
        raise SettingError(f"cannot read {quote(error.filename)}: {error.strerror}") from None
    return grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=ca is not None)


async def _set(state: AppState, address: ListenAddress) -> int:
    url = f"http://{address._replace(host=address.host or 'localhost')}/state/{state}"
    try:
        async with aiohttp.request(
            "PUT", url, raise_for_status=True, timeout=aiohttp.ClientTimeout(total=10)
        ) as response:
            print(f"the app is {await response.text()}", end="")
    except (aiohttp.ClientError, TimeoutError):
        print(f"{PROGRAM}: no `demo --app-only` answers at {address}", file=sys.stderr)
        return 1
    return 0
