"""Documents as trees that know both their value and their place in the text.

PyYAML's own nodes forget where an alias stood, and refuse an anchor that is named twice.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import yaml

from sidecar.fleet.yaml_edit.scalars import as_key, read_scalar
from sidecar.parsing.yaml_nodes import DocumentError


class Kind(Enum):
    SCALAR = auto()
    BLOCK_SCALAR = auto()
    MERGE_KEY = auto()
    ALIAS = auto()
    MAPPING = auto()
    SEQUENCE = auto()


@dataclass(slots=True, eq=False)
class Node:
    kind: Kind
    start: int
    """Its anchor and tag included."""
    end: int
    """Just after its last own character, so before any comment that follows."""
    line: int
    column: int
    value: Any = None
    """Shared with every alias of it, so never changed in place."""
    children: Sequence["Node"] = ()
    """A sequence's items, or a mapping's keys and values in turn."""
    flow: bool = False
    opening: int = 0
    """In a block collection, where its first key or dash is."""
    indent: int = 0
    """The column of `opening`."""
    anchored: bool = False
    target: "Node | None" = None

    def entries(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)

    def merge_sources(self) -> Sequence["Node"]:
        """What this value of a `<<` key merges, weakest first."""
        return self.children[::-1] if self.kind is Kind.SEQUENCE else [self]

    def line_at(self, path: Iterable[str | int]) -> int:
        """The line of the value at `path`, or of the nearest one above it that is written out."""
        node, line = self, self.line
        for step in path:
            node = node.target or node
            if node.kind is Kind.SEQUENCE and isinstance(step, int):
                found = [(item, item) for item in node.children[step : step + 1]]
            elif node.kind is Kind.MAPPING:
                found = [entry for entry in node.entries() if entry[0].value == step]
            else:
                break
            if not found:
                break
            line, node = found[-1][0].line, found[-1][1]
        return line


def build(events: Iterable[Any]) -> Iterator[Node]:
    """The root of each document, one at a time. The events have passed `yaml_nodes.bounded`."""
    anchors: dict[str, Node] = {}
    unfinished: list[tuple[Node, list[Node]]] = []  # collections, each with its children so far
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((_begin(event, anchors), []))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node, children = unfinished.pop()
            _finish(node, children, event)
        elif isinstance(event, yaml.NodeEvent):
            node = _begin(event, anchors)
        else:  # the edge of a document, which no anchor crosses
            anchors.clear()
            continue
        if unfinished:
            _, siblings = unfinished[-1]
            siblings.append(node)
        else:
            yield node


def _begin(event: Any, anchors: dict[str, Node]) -> Node:
    """A whole scalar or alias, or a collection that has no children yet."""
    start, end = event.start_mark, event.end_mark
    node = Node(Kind.SCALAR, start.index, end.index, start.line + 1, start.column)
    if isinstance(event, yaml.AliasEvent):
        node.kind, node.target = Kind.ALIAS, anchors[event.anchor or ""]
        node.value = node.target.value
        return node
    if event.anchor:
        anchors[event.anchor], node.anchored = node, True
    if isinstance(event, yaml.ScalarEvent):
        _fill_scalar(node, event)
    else:
        node.kind = Kind.MAPPING if isinstance(event, yaml.MappingStartEvent) else Kind.SEQUENCE
        node.flow, node.opening, node.indent = bool(event.flow_style), end.index, end.column
    return node


def _finish(node: Node, children: list[Node], event: Any) -> None:
    node.children = children
    node.end = event.end_mark.index if node.flow else children[-1].end
    node.value = _mapping(node) if node.kind is Kind.MAPPING else [each.value for each in children]


def _fill_scalar(node: Node, event: yaml.ScalarEvent) -> None:
    node.value = read_scalar(event.value, event.tag, plain=not event.style)
    if event.style in ("|", ">"):
        node.kind = Kind.BLOCK_SCALAR
    elif event.value == "<<":
        is_bare, is_tagged = event.implicit[0], (event.tag or "").endswith(":merge")
        if is_bare or is_tagged:
            node.kind = Kind.MERGE_KEY


def _mapping(node: Node) -> dict[str, Any]:
    """For Kubernetes a later entry beats an earlier one, even where the later one is a merge."""
    found: dict[str, Any] = {}
    for key, value in node.entries():
        if key.kind is Kind.MERGE_KEY:
            for source in value.merge_sources():
                if not isinstance(source.value, dict):
                    raise DocumentError(key.line, "<< takes a mapping, or a list of mappings")
                found.update(source.value)
        elif isinstance(key.value, dict | list):
            raise DocumentError(
                key.line, "a key must be text; if this is a {{ template }}, render it first"
            )
        else:
            found[as_key(key.value)] = value.value
    return found
