"""Runs the settings that a pod is about to get through the code that will read them."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import yaml

from sidecar.core.specs import Config
from sidecar.errors import SettingError
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.rules import PREFIX
from sidecar.fleet.yaml_edit.tree import build
from sidecar.parsing import yaml_nodes
from sidecar.settings import load_alone
from sidecar.settings.declare import Given
from sidecar.settings.file import MAX_NODES

MAX_CONFIG = 128 * 1024
"""Half of what Kubernetes allows for all of a pod's annotations."""


def load(settings: Mapping[str, str], config: str = "") -> Config:
    """Raises SettingError wherever `serve` would, short of reading certificates and tokens."""
    if len(config.encode(errors="replace")) > MAX_CONFIG:
        raise SettingError(f"the checks take more than {MAX_CONFIG // 1024} KiB; list fewer")
    return _load(tuple(sorted(settings.items())), config)


@lru_cache(maxsize=256)
def _load(pairs: tuple[tuple[str, str], ...], config: str) -> Config:
    given = {name.replace("-", "_"): Given(with_stand_in(text, name), "") for name, text in pairs}
    return load_alone(given, with_stand_in(config))


def read_checks_annotation(text: str) -> list[Any]:
    """As in the config file, scalars stay text: `send-hex: 0010` is not the number 8."""

    def as_text(source: str) -> Iterator[yaml.Event]:
        for event in yaml_nodes.bounded(yaml_nodes.parse(source), MAX_NODES):
            if isinstance(event, yaml.ScalarEvent) and event.value.lower() not in ("", "~", "null"):
                event.style, event.tag = '"', None
            yield event

    try:
        found = yaml_nodes.read(
            text, lambda source: [each.value for each in build(as_text(source))]
        )
    except yaml_nodes.DocumentError as error:
        raise SettingError(f"{PREFIX}checks, in its line {error.line}: {error}") from None
    if len(found) != 1 or not isinstance(found[0], list):
        raise SettingError(f'{PREFIX}checks must be one list: begin each check with "- name: ..."')
    return found[0]
