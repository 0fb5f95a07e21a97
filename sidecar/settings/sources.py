"""The pydantic-settings sources below the flags. Each value that they give knows its origin."""

import os
import re
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, InitSettingsSource

from sidecar.parsing.text import escape, quote, suggest
from sidecar.settings import values
from sidecar.settings.declare import Given

CHECKS = "checks"
POD_PROBES = "pod_probes"
"""The keys of the config that are not settings. The value of each is the file and the node."""

EXTRA_CHECKS = "EXTRA_CHECKS"
"""After the prefix, the variable that holds a YAML list of checks to add to the others."""

FILE_WARNING = "file-warning"
"""Not a setting either. Its value says what looks wrong with the file as a whole."""

# What Kubernetes sets in every pod for a Service named sidecar or sidecar-something.
_SERVICE_VARIABLE = re.compile(
    r".*_(SERVICE_(HOST|PORT(_\w+)?)|PORT_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)"
)
_SERVICE_URL = re.compile(r"(tcp|udp|sctp)://")


class VariablesSource(EnvSettingsSource):
    def __call__(self) -> dict[str, Given]:
        return {
            name: Given(value, self.env_prefix + name.upper())
            for name, value in super().__call__().items()
            if value.strip() not in ("", '""', "''")
        }

    def warnings(self) -> list[str]:
        """One for each variable with the prefix that is neither a setting nor from Kubernetes."""
        prefix, known = self.env_prefix, [name.upper() for name in self.settings_cls.model_fields]
        known.append(EXTRA_CHECKS)
        warnings = []
        for variable, value in sorted(os.environ.items()):
            name = variable.upper().removeprefix(prefix)
            if not variable.upper().startswith(prefix) or name in known or not value:
                continue
            if _SERVICE_VARIABLE.fullmatch(variable) or _SERVICE_URL.match(value):
                continue
            nearest = suggest({"PORT": "LISTEN"}.get(name, name), known, prefix=prefix)
            warnings.append(f"ignoring the unknown variable {escape(variable)}{nearest}")
        return warnings


class FileSource(InitSettingsSource):
    """The file that the flags or the variables name as `config`, or the JSON that they give."""

    def __init__(self, settings_cls: type[BaseSettings]) -> None:
        super().__init__(settings_cls, {})

    def __call__(self) -> dict[str, Any]:
        named = self.current_state.get("config", "")
        try:
            path = values.path(named.value if isinstance(named, Given) else named)
        except ValueError:
            path = None  # validation says why, and where it came from
        if path is None:
            return {}
        # Only a config pays for YAML.
        from sidecar.settings.file import ConfigFile, is_empty, read_file

        # The admission policy gives JSON, so that a pod's checks need no volume or annotation.
        is_json = path.startswith('{"')
        file = ConfigFile(path, "config", numbered=False) if is_json else read_file(path)
        known = [*self.settings_cls.model_fields, CHECKS, POD_PROBES]
        entries = file.entries(file.root, known, "at the top level")
        if "config" in entries:
            raise file.error(
                entries["config"][0], "a config file cannot name another; remove config"
            )
        _, listed = entries.pop(CHECKS, (None, None))
        _, probes = entries.pop(POD_PROBES, (None, None))
        given = file.given(entries)
        if probes is not None:
            given[POD_PROBES] = Given((file, probes), file.place(probes))
        if listed is not None and not is_empty(listed):
            given[CHECKS] = Given((file, listed), file.place(listed))
        elif listed is not None or not given:
            lack = "is empty" if listed is None else "lists no checks"
            warning = f"{quote(path, 1000)} {lack}, so Health/Check is used; did its template fail?"
            given[FILE_WARNING] = Given(f"config: {warning}", path)
        return given
