"""Settings: flags, variables and the config file in, a `Config` of plain values out."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sidecar.core.specs import MAX_CHECKS, CheckSpec, Config
from sidecar.errors import SettingError
from sidecar.parsing.text import quote
from sidecar.settings import resolve
from sidecar.settings.declare import Given, spell
from sidecar.settings.given import validate
from sidecar.settings.model import ENV_PREFIX, Settings, TopLevel
from sidecar.settings.sources import CHECKS, EXTRA_CHECKS, FILE_WARNING, POD_PROBES, VariablesSource

_EXTRA_CHECKS = ENV_PREFIX + EXTRA_CHECKS


def load(explicit: Mapping[str, Given]) -> Config:
    """`explicit` beats the variables, which beat the file. Raises SettingError."""
    settings = validate(Settings, explicit)
    warnings = VariablesSource(Settings).warnings()
    if FILE_WARNING in settings.given:
        warnings.append(str(settings.given[FILE_WARNING].value))
    return _resolve(settings, settings.given, warnings, os.environ.get(_EXTRA_CHECKS, ""))


def load_alone(given: Mapping[str, Given], checks: str = "") -> Config:
    """With no variable and no file. `checks` is the text of a config file with only that key."""
    settings = validate(TopLevel, given)
    if checks:
        from sidecar.settings.file import ConfigFile

        file = ConfigFile(checks, "the sidecar's checks", numbered=False)
        _, listed = file.entries(file.root, [CHECKS], "at the top level")[CHECKS]
        given = {**given, CHECKS: Given((file, listed), file.place(listed))}
    return _resolve(settings, given, [])


def _resolve(
    settings: TopLevel, given: Mapping[str, Any], warnings: list[str], extra_checks: str = ""
) -> Config:
    checks: tuple[CheckSpec, ...] = ()
    if POD_PROBES in given:
        from sidecar.settings.pod_probes import read_pod_probes

        file, listed = given[POD_PROBES].value
        checks, settings = read_pod_probes(file, listed, settings)
    if CHECKS in given:
        checks += _listed_checks(settings, given, warnings)
    checks = checks or resolve.service_checks(settings)
    if extra_checks.strip():
        from sidecar.settings.checks import read_checks
        from sidecar.settings.file import ConfigFile

        file = ConfigFile(extra_checks, _EXTRA_CHECKS)
        if file.root is not None:
            checks += read_checks(file, file.root, settings, warnings)
    _check_together(checks)
    return resolve.config(settings, checks, warnings)


def _listed_checks(
    settings: TopLevel, given: Mapping[str, Any], warnings: list[str]
) -> tuple[CheckSpec, ...]:
    from sidecar.settings.checks import read_checks

    (file, listed), place = given[CHECKS]
    for name in resolve.SERVICE_SETTINGS:
        if any(getattr(settings, name) or ()):
            raise SettingError(
                f"{spell(name)} (from {given[name].origin}) cannot be used with checks"
                f" ({place}); name the service in a grpc check instead"
            )
    return read_checks(file, listed, settings, warnings)


def _check_together(checks: Sequence[CheckSpec]) -> None:
    """Each list of checks is valid by itself, but there may be several."""
    if len(checks) > MAX_CHECKS:
        raise SettingError(f"{len(checks)} checks are more than the limit of {MAX_CHECKS}")
    for name, count in Counter(check.name for check in checks).items():
        if count > 1:
            raise SettingError(f"duplicate check name {quote(name)}; rename one")
