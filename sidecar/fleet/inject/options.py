"""What a user can ask of `inject`: one set of names for annotations, `--set` and kustomize."""

import re
from collections.abc import Callable, Container, Mapping
from functools import lru_cache
from typing import Any

from sidecar.errors import SettingError
from sidecar.fleet import rules
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.text import quote, suggest
from sidecar.settings import values
from sidecar.settings.declare import Given, spell
from sidecar.settings.given import validate
from sidecar.settings.model import TopLevel

AUTO = "auto"
"""The default of `keep-liveness`, which is otherwise True or False."""


def _quantity(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _memory_limit(text: str) -> str | None:
    floor = rules.MEMORY_FLOOR
    if (limit := _quantity(text)) and rules.amount(limit) < rules.amount(floor):
        raise ValueError(f"the sidecar may hang with no log line; give it {floor} or more")
    return limit


def _pull_policy(text: str) -> str:
    return next(each for each in rules.PULL_POLICIES if each.lower() == text.lower())


def _identifier(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if int(text) > rules.MAX_ID:
        raise ValueError(f"write a number up to {rules.MAX_ID}, or none")
    return int(text)


def _keep_liveness(text: str) -> bool | str:
    return AUTO if text.lower() == AUTO else values.boolean(text)


def _probes(text: str) -> str:
    return ",".join(rules.listed_probes(text))


_READERS: Mapping[str, Callable[[str], Any]] = {
    "inject": values.boolean,
    "image-pull-policy": _pull_policy,
    "keep-liveness": _keep_liveness,
    "native": values.boolean,
    "probes": _probes,
    "pre-stop-sleep": rules.sleep_seconds,
    "cpu-request": _quantity,
    "cpu-limit": _quantity,
    "memory-request": _quantity,
    "memory-limit": _memory_limit,
    "run-as-user": _identifier,
    "run-as-group": _identifier,
}
"""Each gets text of the right form. An option that has no reader stays text."""

OWN = tuple(rules.ANNOTATIONS)
SETTINGS = tuple(map(spell, TopLevel.model_fields))

InjectOptions = dict[str, Any]
"""By name. Those of `OWN` are read; the sidecar's settings are validated, but stay text."""

_BY_FOLDED = {rules.fold(name): name for name in (*OWN, *SETTINGS)}


def option_name(spelling: str, origin: str) -> str:
    """Raises SettingError."""
    name = _BY_FOLDED.get(rules.fold(spelling.strip()))
    if name is None:
        nearest = suggest(spelling, _BY_FOLDED.values(), "; see docs/inject.md")
        shown = quote(re.split("[: ]", spelling)[0], 60)  # the rest may be a header's value
        raise SettingError(f"unknown name {shown} (from {origin}){nearest}")
    return name


@lru_cache(maxsize=256)
def read_option(spelling: str, text: str, origin: str) -> InjectOptions:
    """One option, or none if it is empty. Raises SettingError."""
    name = option_name(spelling, origin)
    if not text.strip() and not name.endswith("service"):
        return {}
    if name == "config":
        raise SettingError(
            f"config (from {origin}): inject writes the config file itself; give each setting"
            f" by its own name, and further checks in {PREFIX}checks"
        )
    if name not in OWN:
        validate(TopLevel, {name.replace("-", "_"): Given(with_stand_in(text, name), origin)})
        return {name: text.strip()}
    try:
        return {name: _read_own(name, text)}
    except ValueError as error:
        raise SettingError(f"{name}: {quote(text)} (from {origin}) is not valid: {error}") from None


def _read_own(name: str, raw: str) -> Any:
    if name == "checks":
        return raw
    text = values.text(" ".join(raw.split()))  # a list may have a line for each item
    if not (form := rules.ANNOTATIONS[name]).accepts(text):
        raise ValueError(form.advice)
    return _READERS.get(name, str)(text)


def read_default(spelling: str, text: str, origin: str) -> InjectOptions:
    """An option for every workload."""
    option = read_option(spelling, text, origin)
    if "target" in option:
        raise SettingError(
            f"target (from {origin}) would add the sidecar to every workload; annotate the one"
            f" that you mean with {PREFIX}target"
        )
    return option


def from_annotations(*holders: Field, only: str = "", but: Container[str] = ()) -> InjectOptions:
    """From the metadata of each of `holders`, of which a later one wins."""
    options: InjectOptions = {}
    for holder in holders:
        for key, field in holder["metadata"]["annotations"].entries():
            name = key.removeprefix(PREFIX)
            is_option = key.startswith(PREFIX) and key != rules.SKIPPED_BECAUSE_ANNOTATION
            if not is_option or key in but or (only and name != only):
                continue
            try:
                options |= read_option(name, field.text(), "an annotation")
            except SettingError as error:
                raise field.error(str(error)) from None
    return options
