"""`probe`: stands in for grpc_health_probe. It reads no SIDECAR_* variable."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sidecar.commands.probe import is_link
from sidecar.errors import SettingError
from sidecar.parsing.duration import format_duration
from sidecar.parsing.flags import PROGRAM, VERSION
from sidecar.parsing.goflags import HelpWantedError
from sidecar.parsing.probe_arguments import Arguments, parse_arguments
from sidecar.parsing.text import escape

if TYPE_CHECKING:
    from sidecar.commands.probe.endings import Ending

_HELP = f"""\
usage: {PROGRAM} probe -addr=HOST:PORT [FLAGS]

One gRPC health call, with the flags and exit codes of grpc_health_probe.
A flag takes one dash or two, and = or a space; a boolean takes only =.

  -addr ADDRESS              host:port, :port or unix:PATH (required)
  -service NAME              the service to ask about (default: the empty name)
  -connect-timeout DURATION  keep dialling for this long (default: 1s)
  -rpc-timeout DURATION      then wait this long for the answer (default: 1s)
  -rpc-header "NAME: VALUE"  a header to send; repeat the flag for more
  -user-agent TEXT           (default: grpc_health_probe)
  -gzip                      compress the request
  -tls                       use TLS; the five flags below need it
  -tls-ca-cert FILE          roots to trust (default: the system's)
  -tls-client-cert FILE      the certificate to present
  -tls-client-key FILE       its key
  -tls-server-name NAME      the name to expect in the app's certificate
  -tls-no-verify             accept any certificate
  -spiffe                    use mTLS with an SVID from SPIFFE_ENDPOINT_SOCKET
  -alts                      not supported
  -v                         say more
  -version                   print the version

exit: 0 SERVING, 1 bad arguments, 2 no connection, 3 the RPC failed, 4 any other status,
      20 no SVID"""


def main(argv: Sequence[str]) -> int:
    try:
        arguments = parse_arguments(argv)
        if arguments.version:
            print(VERSION)
            return 0
        if arguments.unsupported:
            raise ValueError(arguments.unsupported)
    except HelpWantedError:
        # Under the old name, exit 0 means SERVING and nothing else.
        linked = is_link(sys.argv[0])
        print(_HELP, file=sys.stderr if linked else sys.stdout)
        return 1 if linked else 0
    except ValueError as error:
        _say(f"error: {error}")
        return 1
    if arguments.verbose:
        _describe(arguments)
    gc.disable()  # the process is too short-lived for a collection to pay
    code, line, cause = _check(arguments)
    _say(f"{line}\n{cause}" if cause else line)
    if arguments.ignored and code:
        _say("note: flags end at the first argument that is not one, and the rest was ignored")
    # A normal exit would wait for a DNS lookup that has timed out, and spend CPU on tidying up.
    os._exit(code)


def _check(arguments: Arguments) -> "Ending":
    import asyncio

    from sidecar.commands.probe import endings
    from sidecar.commands.probe.call import ProbeCall
    from sidecar.commands.probe.spec import to_peer, to_spec

    try:
        peer = to_peer(arguments)
    except SettingError as error:
        return endings.bad_tls(error)
    except ValueError as error:
        return endings.cannot_dial(arguments.addr, error)
    try:
        call = ProbeCall(arguments, to_spec(arguments, peer), _say if arguments.verbose else _skip)
    except SettingError as error:
        return endings.no_svid(error)
    except ValueError as error:
        return endings.rpc_error("INTERNAL", error)
    return asyncio.new_event_loop().run_until_complete(call.run())


def _describe(arguments: Arguments) -> None:
    connect, rpc = map(format_duration, (arguments.connect_timeout, arguments.rpc_timeout))
    lines = ["parsed options:", f"> addr={arguments.addr} conn_timeout={connect} rpc_timeout={rpc}"]
    if arguments.rpc_headers:  # never their values
        lines.append(f"> headers: {', '.join(each.name for each in arguments.rpc_headers)}")
    lines.append(f"> tls={str(arguments.tls).lower()}")
    if arguments.tls:
        lines += [
            f"  > no-verify={str(arguments.tls_no_verify).lower()}",
            f"  > ca-cert={arguments.tls_ca_cert}",
            f"  > client-cert={arguments.tls_client_cert}",
            f"  > client-key={arguments.tls_client_key}",
            f"  > server-name={arguments.tls_server_name}",
        ]
    _say("\n".join(map(escape, lines)))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _skip(text: str) -> None:
    """Takes the lines of -v when it is off."""
