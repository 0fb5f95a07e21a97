"""Reads the settings in a short-lived child, so that the serving process never holds pydantic.

pydantic and the YAML parser are needed for a moment at the start, but Python cannot unload a
module. In the serving process they would take several MiB in every pod for as long as it lives.

So `serve` forks before it imports anything large. The child imports them, reads the flags, the
environment and the config file, and writes the result to a pipe as a pickle. The result is a
`Config`, which is made of plain frozen values, or else the error that the parent is to raise. The
child then exits, and its memory goes back to the system. The parent imports the server meanwhile,
so with a second core the child adds nothing to the time of the start.

The fork comes before gRPC is imported and before any thread exists, since neither survives one.
"""

import os
import pickle
import select
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from sidecar.core.specs import Config
from sidecar.errors import SettingError
from sidecar.parsing.flags import Parser

_DESCRIPTION = """\
Answer /healthz, /readyz and /startupz with 200 or 503, from a cached gRPC health call.

example:
  grpc-health-sidecar --target localhost:50051 --listen :8099"""


class Invocation(NamedTuple):
    config: Config
    dry_run: bool


def read_settings(arguments: Sequence[str], meanwhile: Callable[[], None]) -> Invocation:
    """Raises what the child did. Call it with the signals blocked, and before any thread starts."""
    print(end="", flush=True)  # or the child would print it again
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.close(reader)
        _report(arguments, writer)
    os.close(writer)
    try:
        meanwhile()
        with open(reader, "rb") as pipe:
            # The config file may be a pipe that never ends, and a signal must still stop the wait.
            while not select.select([pipe], [], [], 0.05)[0]:
                if signal.sigpending() & {signal.SIGTERM, signal.SIGINT}:
                    raise SystemExit(0)
            outcome: Invocation | BaseException = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise SettingError("the settings could not be read; is the memory limit too low?") from None
    finally:
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _report(arguments: Sequence[str], writer: int) -> NoReturn:
    try:
        outcome: Invocation | BaseException
        try:
            outcome = _load(arguments)
        except (SettingError, SystemExit, BrokenPipeError, MemoryError) as error:
            outcome = error
        with open(writer, "wb") as pipe:
            pickle.dump(outcome, pipe)
    except BaseException as bug:
        sys.excepthook(type(bug), bug, bug.__traceback__)
    finally:
        os._exit(0)


def _load(arguments: Sequence[str]) -> Invocation:
    # Otherwise pydantic searches the metadata of every installed package for plugins.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    from sidecar import settings
    from sidecar.settings import flags

    parser = Parser("serve", "[FLAGS]", _DESCRIPTION, flags.EPILOG)
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="read the settings and their files, say what would be served, and exit",
    )
    flags.add_flags(parser)
    try:
        options = parser.parse(arguments)
        return Invocation(settings.load(flags.from_flags(options)), options.dry_run)
    finally:
        print(end="", flush=True)  # --help
