"""Values as lines of block YAML, starting at column 0."""

import re

from sidecar.fleet.yaml_edit.scalars import as_yaml

# Lines that a literal block holds as they are, with nothing that it could trim or misjudge.
_LITERAL = re.compile(r"[!-~][ -~]*+(?<! )\n(?:[ -~]++(?<! )\n)++")


def block(value: object, *, literal: bool = True) -> list[str]:
    """Without `literal` it writes no `|` block, which could swallow a comment that follows."""
    lines: list[str] = []
    if isinstance(value, dict) and value:
        for key, item in value.items():
            if isinstance(item, dict | list) and item:
                lines += [f"{as_yaml(key)}:", *_indented(block(item, literal=literal))]
            elif literal and isinstance(item, str) and _LITERAL.fullmatch(item):
                lines += [f"{as_yaml(key)}: |", *_indented(item.splitlines())]
            else:
                lines.append(f"{as_yaml(key)}: {as_yaml(item)}")
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = block(item, literal=literal)
            lines += [f"- {first}", *_indented(rest)]
    else:
        lines.append(as_yaml(value))
    return lines


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
