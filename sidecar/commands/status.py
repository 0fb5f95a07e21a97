"""`status`: asks the running sidecar for one probe.

It imports only the standard library. A HEALTHCHECK runs it often, and a pod's postStart hook runs
it beside the starting sidecar, within the same CPU request and memory limit.
"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote as quote_url

from sidecar.commands.running import client, discovery
from sidecar.core.vocabulary import PROBE_PATHS, Probe, parse_probe
from sidecar.errors import SettingError
from sidecar.parsing.address import ListenAddress, parse_listen
from sidecar.parsing.duration import format_duration, parse_duration
from sidecar.parsing.flags import PROGRAM, Parser, checked
from sidecar.parsing.text import escape

_DESCRIPTION = """\
Ask the running sidecar for one probe, print its lines, and exit 0 if it passes or 1 if not.
It finds the sidecar of this container by itself, unless --listen or SIDECAR_LISTEN says where."""

_DEFAULT = ListenAddress("", 8099)
_PATHS = {**PROBE_PATHS, Probe.LIVENESS: "/livez"}  # a route can give /healthz another meaning
_LISTENING = "listening"


class _Answer(NamedTuple):
    ok: bool = False
    body: str = ""
    problem: str = ""
    """Why there is no verdict."""


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse(arguments)
    if bool(options.client_cert) != bool(options.client_key):
        raise SettingError("give --client-cert and --client-key together")
    listen = options.listen or discovery.listen_variable()
    began = time.monotonic()
    give_up = began + options.wait
    answer = _ask(listen, options)
    while not answer.ok and (left := give_up - time.monotonic()) > 0:
        time.sleep(min(_pause(waited=time.monotonic() - began), left))
        answer = _ask(listen, options)
    for line in answer.body.splitlines():
        print(escape(line))
    if answer.problem:
        print(f"{PROGRAM}: {answer.problem}", file=sys.stderr)
    return 0 if answer.ok else 1


def _pause(waited: float) -> float:
    """A sidecar that is slow to start is short of CPU, and this process uses the same share."""
    return min(max(waited / 10, 0.1), 2.0)


def _parser() -> Parser:
    parser = Parser("status", "[PROBE] [FLAGS]", _DESCRIPTION)
    add = parser.add_argument
    add(
        "path", nargs="?", default="readiness", type=checked(_path), metavar="PROBE",
        help="readiness (the default), liveness or startup. Add /CHECK to ask about one check."
        " Two more leave the app out: ping passes if the sidecar answers, and listening passes"
        " if its port is open",
    )  # fmt: skip
    add("--listen", type=checked(parse_listen), metavar="ADDRESS", help="where the sidecar listens")
    add(
        "--wait", type=checked(parse_duration), default=0.0, metavar="DURATION",
        help="keep asking for this long, until the probe passes",
    )  # fmt: skip
    add(
        "--timeout", type=checked(_timeout), default=10.0, metavar="DURATION",
        help="how long to wait for each answer (default: 10s)",
    )  # fmt: skip
    add(
        "--history", action="store_true",
        help="instead of a probe, print when the sidecar started and how its checks last changed",
    )  # fmt: skip
    add("--format", choices=["text", "json"], default="text", help="how to print the answer")
    add(
        "--https",
        action="store_true",
        help="use HTTPS; needed only for a sidecar outside this container",
    )
    add(
        "--client-cert",
        metavar="FILE",
        help="the certificate to show to a sidecar that has listen-tls-client-ca",
    )
    add("--client-key", metavar="FILE", help="that certificate's key")
    return parser


def _path(text: str) -> str:
    probe, _, check = text.strip("/").partition("/")
    if (probe, check) == ("ping", ""):
        return "/ping"
    if (probe, check) == (_LISTENING, ""):
        return _LISTENING
    return _PATHS[parse_probe(probe)] + (f"/{quote_url(os.fsencode(check))}" if check else "")


def _timeout(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError("it must be more than zero")
    return seconds


def _ask(listen: ListenAddress | None, options: argparse.Namespace) -> _Answer:
    # Looked for each time: with --wait, the sidecar may not have started yet.
    found = discovery.find()
    if listen is not None and listen.port:
        found = discovery.on(listen, found)
    if len(found) > 1:
        return _Answer(problem=discovery.ambiguity(found))
    address = listen or _DEFAULT
    https = options.https or bool(options.client_cert)
    if found:
        https |= found[0].tls
        if not (listen and listen.host and listen.port):
            address = parse_listen(found[0].listen)
    else:
        https |= bool(os.environ.get("SIDECAR_LISTEN_TLS_CERT"))
    secure = client.securing(options.client_cert, options.client_key) if https else None
    path = f"{'/history' if options.history else options.path}?verbose&format={options.format}"
    try:
        if options.path == _LISTENING:
            client.connect(address, options.timeout).close()
            return _Answer(ok=True, body="ok")
        return _read(*client.get(address, path, secure, options.timeout), address)
    except TimeoutError:
        why = f"no reply within {format_duration(options.timeout)}; raise --timeout if it is busy"
    except ConnectionRefusedError:
        why = "nothing is listening there; start it, or say where it is with --listen"
    except OSError as error:
        why = f"{escape(str(error.strerror or error))}; {_tls_advice(https)}"
    return _Answer(problem=f"no sidecar answers at {address}: {why}")


def _read(status: int, body: str, address: ListenAddress) -> _Answer:
    if status in (200, 503):
        return _Answer(status == 200, body)
    return _Answer(problem=f"{address} answered HTTP {status}: {escape(body.strip()[:200])}")


def _tls_advice(https: bool) -> str:
    if https:
        return (
            "if it has listen-tls-client-ca, give a --client-cert and --client-key that it trusts"
        )
    return "check the address, and add --https if it has listen-tls-cert"
