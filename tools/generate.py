"""`make generate`: writes what follows from the version, the settings, the rules and the charts."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from sidecar import __version__
from sidecar.fleet import rules
from sidecar.settings.declare import about, form, spell
from sidecar.settings.kinds import KINDS
from sidecar.settings.model import GROUPS, TopLevel
from tools.generate_protos import compiled
from tools.generate_rules import for_library, for_policy

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "charts/grpc-health-sidecar"
POLICY = ROOT / "charts/grpc-health-sidecar-policy"
PROTOS = ROOT / "sidecar/parsing/protos"

_MARKED = re.compile(r"(`make generate`: begin[^\n]*\n).*?([^\n]*`make generate`: end)", re.DOTALL)
_VERSION = re.compile(r'((?:[vV]ersion|tag)(?:: |=)"?)\d+\.\d+\.\d+')
_SHARED = ("resources", "securityContext", "sidecarProbes", "secrets", "probes")


def files() -> dict[Path, str]:
    """Each generated file, as it should be."""
    api, page = ROOT / "sidecar/api.py", ROOT / "docs/configuration.md"
    return {
        api: _formatted(_between_marks(api, _options())),
        page: _between_marks(page, _tables()),
        LIBRARY / "values.schema.json": _schema(),
        ROOT / "sidecar/fleet/chart_defaults.py": _formatted(_chart_defaults()),
        LIBRARY / "templates/_rules.tpl": _template(
            "grpc-health-sidecar.internal.rules", for_library()
        ),
        POLICY / "rules.json": _json(for_policy(), 0, 0) + "\n",
        PROTOS / "compiled.py": _formatted(compiled(PROTOS)),
        **_versioned(),
    }


def _versioned() -> dict[Path, str]:
    paths = [*ROOT.glob("charts/*/Chart.yaml"), *ROOT.glob("charts/*/plugin.yaml")]
    paths += [LIBRARY / "values.yaml", ROOT / "Dockerfile"]
    return {path: _VERSION.sub(rf"\g<1>{__version__}", path.read_text()) for path in paths}


def _options() -> Iterable[str]:
    for name, field in TopLevel.model_fields.items():
        if not name.startswith(("log_", "watchdog")):  # these belong to the process
            yield f"    {name}: {form(field).python}"


def _tables() -> Iterable[str]:
    for group in GROUPS:
        yield f"\n### {group[0].upper()}{group[1:]}\n"
        yield "| Setting | Value | Default | Meaning |\n|---|---|---|---|"
        for name, field in TopLevel.model_fields.items():
            if (info := about(field)).group == group:
                meaning = info.help[0].upper() + info.help[1:]
                cells = (f"`{spell(name)}`", form(field).metavar, info.default or "none", meaning)
                yield f"| {' | '.join(cells)} |"
    yield ""


def _schema() -> str:
    """The file's own content, but for the keys of `settings` and of a check."""
    schema = json.loads((LIBRARY / "values.schema.json").read_text())
    schema["properties"]["settings"] |= _keys([TopLevel], {})
    schema["definitions"]["check"] |= _keys(KINDS.values(), {kind: ["check"] for kind in KINDS})
    return _json(schema, 0, 0) + "\n"


def _keys(models: Iterable[type[BaseModel]], more: Mapping[str, list[str]]) -> dict[str, Any]:
    definitions: dict[str, list[str]] = {}
    for model in models:
        for name, field in model.model_fields.items():
            definitions.setdefault(name, []).append(form(field).schema)
    schemas: dict[str, Any] = {}
    for name, found in {**definitions, **more}.items():
        references = [{"$ref": f"#/definitions/{each}"} for each in dict.fromkeys(found)]
        schemas[name] = references[0] if len(references) == 1 else {"anyOf": references}
    return {
        "properties": {spell(name): rule for name, rule in schemas.items()},
        "patternProperties": {
            f"^({to_camel(name)}|{name})$": rule for name, rule in schemas.items() if "_" in name
        },
    }


def _json(value: Any, indent: int, column: int) -> str:
    """Whatever fits on one line stays on one."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or column + len(line) < 100:
        return line
    margin = " " * (indent + 2)
    keys = [f"{json.dumps(key)}: " if isinstance(value, dict) else "" for key in value]
    items = value.values() if isinstance(value, dict) else value
    entries = [
        margin + key + _json(item, indent + 2, len(margin + key))
        for key, item in zip(keys, items, strict=True)
    ]
    return "\n".join([line[0], ",\n".join(entries), " " * indent + line[-1]])


def _chart_defaults() -> str:
    values = yaml.safe_load((LIBRARY / "values.yaml").read_text())
    cpu_limit = yaml.safe_load((POLICY / "values.yaml").read_text())["cpuLimit"]
    start = ["grpc-health-sidecar", "status", "ping", f"--wait={values['startSeconds']}s"]
    values["probes"] = {probe: _timings(values["probes"][probe]) for probe in rules.PROBES}
    return "\n".join(
        [
            '"""The charts\' defaults for the container. Written by `make generate`."""',
            "from typing import Any\n",
            f"CPU_LIMIT = {cpu_limit!r}",
            f"START_COMMAND = {start!r}",
            *(
                f"{re.sub('(?=[A-Z])', '_', key).upper()}: dict[str, Any] = {values[key]!r}"
                for key in _SHARED
            ),
        ]
    )


def _timings(probe: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in probe.items() if key not in ("via", "handler")}


def _template(name: str, data: Mapping[str, Any]) -> str:
    """A Helm template that gives `data` to `fromJson`."""
    return (
        "{{/* Written by `make generate`. tools/generate_rules.py says from what. */}}\n"
        f'{{{{- define "{name}" -}}}}\n' + _json(data, 0, 0) + "\n{{- end -}}\n"
    )


def _between_marks(path: Path, lines: Iterable[str]) -> str:
    body = "".join(f"{line}\n" for line in lines)
    text, count = _MARKED.subn(lambda marks: marks[1] + body + marks[2], path.read_text())
    assert count == 1, f"{path} has lost its marks"
    return text


def _formatted(source: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.check_output(command, input=source, text=True, cwd=ROOT)


if __name__ == "__main__":
    for generated, content in files().items():
        generated.write_text(content)
