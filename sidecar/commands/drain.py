"""`drain`: signals the sidecar of this container.

It imports only the standard library, because it runs within the sidecar's memory limit.
"""

import os
import signal
import sys
from collections.abc import Sequence

from sidecar.commands.running import discovery
from sidecar.parsing.address import parse_listen
from sidecar.parsing.flags import PROGRAM, Parser, checked

_DESCRIPTION = """\
Make the sidecar in this container fail readiness, so that traffic moves away while the
app keeps serving. Use it in a preStop hook, or before maintenance.
It sends the sidecar SIGUSR1, or with --undo SIGUSR2."""


def main(arguments: Sequence[str]) -> int:
    parser = Parser("drain", "[--undo] [--listen ADDRESS]", _DESCRIPTION)
    parser.add_argument("--undo", action="store_true", help="let readiness pass again")
    parser.add_argument(
        "--listen",
        type=checked(parse_listen),
        metavar="ADDRESS",
        help="if several sidecars run here, the address of the one to drain",
    )
    options = parser.parse(arguments)
    found = discovery.find()
    if options.listen is not None:
        found = discovery.on(options.listen, found)
    elif len(found) > 1 and (ours := discovery.listen_variable()) is not None:
        found = discovery.on(ours, found) or found
    if len(found) > 1:
        return _fail(discovery.ambiguity(found))
    if not found:
        return _fail("no running sidecar found; run this in its container, as its user")
    try:
        os.kill(found[0].pid, signal.SIGUSR2 if options.undo else signal.SIGUSR1)
    except OSError as error:
        return _fail(f"cannot signal the sidecar (PID {found[0].pid}): {error.strerror}")
    state = "no longer draining" if options.undo else "draining"
    print(f"the sidecar on {found[0].listen} (PID {found[0].pid}) is {state}")
    return 0


def _fail(message: str) -> int:
    print(f"{PROGRAM}: {message}", file=sys.stderr)
    return 1
