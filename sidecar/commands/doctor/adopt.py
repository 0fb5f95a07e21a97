"""Takes over the settings of the sidecar that runs in this container, so doctor needs none."""

import os
from collections.abc import Mapping
from contextlib import suppress

from sidecar import settings
from sidecar.commands.running import discovery
from sidecar.core.specs import Config
from sidecar.errors import SettingError
from sidecar.parsing.flags import Parser
from sidecar.settings.declare import Given, form, spell
from sidecar.settings.flags import add_flags, from_flags
from sidecar.settings.given import validate
from sidecar.settings.model import FILE, Settings, TopLevel
from sidecar.settings.sources import VariablesSource

_OWN = "from this command's flags and variables, and the defaults"
_NAMING_THE_APP = ("target", "config")


def load(flags: Mapping[str, Given]) -> tuple[Config, str, discovery.Running | None]:
    """The settings, where they came from, and whose they are. Raises SettingError.

    This command's flags go on top, to try a fix. For another app nothing is taken, since the
    sidecar's tokens are not meant for that one.
    """
    if any(name in flags for name in _NAMING_THE_APP) or (found := _pick(flags)) is None:
        return settings.load(flags), _OWN, None
    running, launch = found
    own = {name: _anchored(name, given) for name, given in flags.items()}
    theirs = _flags_of(launch)
    for name, value in launch.variables.items():
        os.environ.setdefault(name, value)
    try:
        os.chdir(launch.directory)  # its relative paths start there
    except OSError as error:
        raise SettingError(f"cannot enter {launch.directory}: {error.strerror}") from None
    source = f"from the running sidecar (PID {running.pid}, on {running.listen})"
    if theirs:  # by name only: a value may be a secret
        source += f", with its flags {_names(theirs)}"
    if own:
        source += f"; then {_names(own)} from this command"
    return settings.load(theirs | own), source, running


def _pick(flags: Mapping[str, Given]) -> tuple[discovery.Running, discovery.Launch] | None:
    sidecars = discovery.find()
    if "listen" in flags:
        sidecars = discovery.on(validate(TopLevel, {"listen": flags["listen"]}).listen, sidecars)
    elif len(sidecars) > 1 and (listen := discovery.listen_variable()) is not None:
        sidecars = discovery.on(listen, sidecars)
    found = []
    for running in sidecars:
        with suppress(OSError):  # it has just ended
            if not _names_another_app(launch := discovery.launch(running.pid)):
                found.append((running, launch))
    if len(found) > 1:
        problem = discovery.ambiguity(running for running, _ in found)
        raise SettingError(f"{problem}, or give --target")
    return found[0] if found else None


def _names_another_app(launch: discovery.Launch) -> bool:
    """Under `kubectl exec` the variables are the sidecar's own. Elsewhere they may not be."""
    theirs = {name.upper(): value for name, value in launch.variables.items()}
    return any(
        given.value != theirs.get(given.origin)
        for name, given in VariablesSource(Settings)().items()
        if name in _NAMING_THE_APP
    )


def _flags_of(launch: discovery.Launch) -> dict[str, Given]:
    parser = Parser("serve", "", "")
    add_flags(parser)
    arguments = launch.arguments[1:] if launch.arguments[:1] == ["serve"] else launch.arguments
    return {
        name: Given(value, f"the running sidecar's {flag}")
        for name, (value, flag) in from_flags(parser.parse(arguments)).items()
    }


def _anchored(name: str, given: Given) -> Given:
    """A file named on this command line stays relative to this command's directory."""
    if form(TopLevel.model_fields[name]) is not FILE:
        return given
    path = getattr(validate(TopLevel, {name: given}), name)
    return given._replace(value=os.path.abspath(path)) if path else given


def _names(flags: Mapping[str, Given]) -> str:
    return " ".join(f"--{spell(name)}" for name in flags)
