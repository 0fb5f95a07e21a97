"""A stream of documents, rewritten one at a time. Each edit is read back before it counts."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

from sidecar.fleet.yaml_edit.edits import edits_for
from sidecar.fleet.yaml_edit.json_events import json_events, json_problem
from sidecar.fleet.yaml_edit.layout import Edit
from sidecar.fleet.yaml_edit.tree import Node, build
from sidecar.parsing import yaml_nodes
from sidecar.parsing.yaml_nodes import DocumentError

# Files that each begin with a byte-order mark, joined with `---`.
_INNER_BOM = re.compile(r"(\r?\n)\ufeff(?=---)|(?<=---)(\r?\n)\ufeff")
_JSON_START = re.compile(r'\s*\{\s*"')
_MARKER = re.compile(r"(?<![^\r\n\ufeff])---(?!\S)")
_CONTENT = re.compile(r"(?<![^\r\n])[ \t\ufeff]*+[^\s#%]")

Parse = Callable[[str], Iterator[yaml.Event]]
Rewriter = Callable[[Node], Any]
"""From a document to the value that it should have: its own `value`, to leave it alone."""


class Rewritten(NamedTuple):
    parts: list[str]
    """Together they are the stream. In JSON, each holds one document."""
    is_json: bool


def rewrite(text: str, new_change: Callable[[], Rewriter], max_nodes: int) -> Rewritten:
    """Raises DocumentError.

    `new_change` is called before each pass, since a stray tab needs a second pass.
    """
    problem = None
    # What starts like JSON and is not may yet be YAML, as it may for kubectl.
    if _JSON_START.match(text) and (problem := json_problem(text)) is None:
        return Rewritten(_parts(text, text, new_change(), max_nodes, json_events), True)

    # kubectl ends the last line too, which matters where that is in a block scalar.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    whole = text + ending
    try:
        parts = yaml_nodes.read(
            _INNER_BOM.sub(lambda found: f" {found[1] or found[2]}", whole),
            lambda view: _parts(whole, view, new_change(), max_nodes, yaml_nodes.parse),
        )
    except DocumentError as error:
        raise (problem if problem and not _MARKER.search(text) else error) from None
    return Rewritten(["".join(parts).removesuffix(ending)], False)


def document_number(text: str, line: int) -> int:
    """Which document holds this line, not counting those that are empty or all comment."""
    before = "\n".join(text.split("\n", line)[:line])
    *earlier, _ = _MARKER.split(before)
    return 1 + len([each for each in earlier if _CONTENT.search(each)])


def _parts(text: str, view: str, change: Rewriter, max_nodes: int, parse: Parse) -> list[str]:
    """`view` is `text` as the parser can bear it, with every character at the same index."""
    parts, done = [], 0
    for root in build(yaml_nodes.bounded(parse(view), max_nodes)):
        value = change(root)
        if value is root.value:
            parts.append(text[done : root.end])
            done = root.end
            continue
        edits = edits_for(view, root, value)
        end = max([root.end, *(edit.end for edit in edits)])
        _verify(root, _splice(view, root.start, end, edits), value, parse)
        parts.append(_splice(text, done, end, edits))
        done = end
    last = parts.pop() if parts else ""
    return [*parts, last + text[done:]]


def _splice(text: str, start: int, end: int, edits: list[Edit]) -> str:
    pieces = []
    for edit in edits:
        pieces += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join([*pieces, text[start:end]])


def _verify(root: Node, edited: str, value: Any, parse: Parse) -> None:
    margin = "" if root.flow else " " * root.column
    ending = "" if edited.endswith(("\r", "\n")) else "\n"
    try:
        same = [each.value for each in build(parse(margin + edited + ending))] == [value]
    except (yaml.YAMLError, DocumentError, KeyError):  # the last for an alias with no anchor
        same = False
    if not same:
        raise DocumentError(
            root.line,
            "this document cannot be edited without risk to its meaning;"
            " write its containers in plain block style, with no `? key` entries",
        )
