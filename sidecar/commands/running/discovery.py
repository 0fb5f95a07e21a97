"""How `drain`, `status` and `doctor` find the sidecar of their own container, whatever its PID.

A serving sidecar holds open a named file in memory, which /proc shows to processes of the same
user. That needs no writable directory, cannot outlive the process, and never matches a process
that merely has the program's name on its command line.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from sidecar.errors import SettingError
from sidecar.parsing.address import ListenAddress, overlap, parse_listen
from sidecar.parsing.text import quote, unquote
from sidecar.process.memfd import memory_file

_NAME = "grpc-health-sidecar"


class Running(NamedTuple):
    pid: int
    listen: str
    tls: bool


class Launch(NamedTuple):
    """Both the arguments and the variables may hold header values."""

    arguments: list[str]
    variables: dict[str, str]
    directory: str


@contextmanager
def announce(listen: str, *, tls: bool) -> Iterator[None]:
    """Be findable. Enter only once SIGUSR1 and SIGUSR2 have handlers."""
    try:
        descriptor = memory_file(_NAME)
    except (AttributeError, OSError):  # not Linux, or forbidden: signals still work
        yield
        return
    with open(descriptor, "w", encoding="utf-8") as marker:
        # /proc/PID/cmdline does not say where the interpreter's arguments end and its own begin.
        facts = {"pid": os.getpid(), "listen": listen, "tls": tls, "arguments": sys.argv[1:]}
        json.dump(facts, marker)
        marker.flush()
        yield


def find() -> list[Running]:
    """The sidecars that share this mount namespace: containers of a pod may share all else."""
    try:
        ours = os.readlink("/proc/self/ns/mnt")
    except OSError:
        return []
    found = []
    for pid in sorted(map(int, filter(str.isdigit, os.listdir("/proc")))):
        with suppress(OSError):  # another user's process, or one that has just ended
            if os.readlink(f"/proc/{pid}/ns/mnt") == ours and (facts := _read(pid)):
                found.append(Running(pid, facts["listen"], facts["tls"]))
    return found


def on(address: ListenAddress, sidecars: Iterable[Running]) -> list[Running]:
    """Those that listen on `address`."""
    return [each for each in sidecars if overlap(parse_listen(each.listen), address)]


def ambiguity(sidecars: Iterable[Running]) -> str:
    """What to tell someone who has not said which of these they mean."""
    listens = ", ".join(each.listen for each in sidecars)
    return f"several sidecars are running ({listens}); pick one with --listen"


def launch(pid: int) -> Launch:
    """How a sidecar that `find` gave was started. Raises OSError if it has ended since."""
    if (facts := _read(pid)) is None:
        raise ProcessLookupError(pid)
    with open(f"/proc/{pid}/environ", "rb") as environ:
        pairs = [os.fsdecode(each).partition("=") for each in environ.read().split(b"\0")]
    variables = {name: value for name, _, value in pairs if name.upper().startswith("SIDECAR_")}
    return Launch(facts["arguments"], variables, f"/proc/{pid}/cwd")


def listen_variable() -> ListenAddress | None:
    """SIDECAR_LISTEN, for commands that are too light to load the settings."""
    if not (text := unquote(os.environ.get("SIDECAR_LISTEN", ""))):
        return None
    try:
        return parse_listen(text)
    except ValueError as error:
        problem = f"listen: {quote(text)} (from SIDECAR_LISTEN) is not valid: {error}"
        raise SettingError(problem) from None


def _read(pid: int) -> dict[str, Any] | None:
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        path = f"/proc/{pid}/fd/{descriptor}"
        with suppress(OSError, ValueError, KeyError):
            if os.readlink(path).removesuffix(" (deleted)") == f"/memfd:{_NAME}":
                with open(path, encoding="utf-8") as marker:
                    facts: dict[str, Any] = json.load(marker)
                if facts["pid"] == pid:  # not a child between fork and exec
                    return facts
    return None
