"""`$(NAME)` as the kubelet expands it, which is not the same way everywhere.

In an exec probe it knows only what `env` spells out: a `valueFrom` variable is empty, one from
`envFrom` is unknown, and a value is not expanded in its turn. In `env` itself it knows them all.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from sidecar.fleet.kubernetes.fields import Field, UncertainError
from sidecar.parsing.text import quote
from sidecar.settings.model import ENV_PREFIX

_REFERENCE = re.compile(r"\$\$|\$\(([^)]{0,253})\)")
_MAX_EXPANDED = 128 * 1024  # Linux takes no longer argument


def references(text: str) -> list[str]:
    return [found[1] for found in _REFERENCE.finditer(text) if found[1]]


def escape_references(text: str, live: Collection[str] = ()) -> str:
    """For a value in `env` that must arrive as it is, but for references to `live` variables."""
    text = text.replace("$", "$$")
    for name in live:
        text = text.replace(f"$$({name})", f"$({name})")
    return text


class Variables:
    """The `env` of one container."""

    def __init__(self, container: Field) -> None:
        self._entries = {each["name"].text(): each for each in container["env"].items()}

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def is_indirect(self, name: str) -> bool:
        return name in self and bool(self._entries[name]["valueFrom"])

    def literal(self, name: str) -> str:
        return self._entries[name]["value"].text() if name in self else ""

    def expand_in_probe(self, text: str, *, keep_indirect: bool = False) -> str:
        size = len(text)

        def expand(found: re.Match[str]) -> str:
            nonlocal size
            name = found[1]
            if name is None:
                return "$"
            if name not in self or (keep_indirect and self.is_indirect(name)):
                return found[0]
            if (size := size + len(self.literal(name))) > _MAX_EXPANDED:
                raise UncertainError("its variables expand to more than a command can hold")
            return self.literal(name)

        return _REFERENCE.sub(expand, text)

    def needed_by(self, text: str) -> Mapping[str, Any]:
        """The entries that `text` refers to, and those that they refer to, in their order."""
        needed, waiting = set(), references(text)
        while waiting:
            if (name := waiting.pop()) in needed:
                continue
            if name not in self:
                raise UncertainError(f"it needs the variable {quote(name)}, which is not in env")
            if name.upper().startswith(ENV_PREFIX):
                raise UncertainError(f"the sidecar would take {quote(name)} for a setting")
            source = self._entries[name]["valueFrom"]
            if source["resourceFieldRef"] or source["fileKeyRef"]:
                raise UncertainError(f"{quote(name)} would have another value in the sidecar")
            needed.add(name)
            waiting += references(self.literal(name))
        return {name: each.value for name, each in self._entries.items() if name in needed}
