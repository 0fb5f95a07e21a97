"""The text of one edit: where it goes, how it is indented, and the comments that it displaces."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sidecar.fleet.yaml_edit.render import block
from sidecar.fleet.yaml_edit.scalars import as_json
from sidecar.fleet.yaml_edit.tree import Kind, Node

_BREAKS = "\r\n\x85\u2028\u2029"
_REST_OF_LINE = re.compile(f"[^{_BREAKS}]*+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_COMMENT = re.compile(rf"(?<![^\s,\[\]{{}}])#[^{_BREAKS}]*+")
_NEXT_INDENT = re.compile(r"[\r\n]++( *+)(?=\S|\Z)")
_DASH = re.compile(r"[\r\n] *+-")
_MARGIN = re.compile(r"[ \t]{0,400}")
_DEEPEST = 400
"""The widest margin that is kept. With no bound, each edit on a long line would copy the line."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Layout:
    """`added` is always a mapping of entries or a list of items, like the parent that gets it."""

    def __init__(self, text: str, root: Node) -> None:
        self._text = text
        found = _LINE_BREAK.search(text, root.start, root.end + 2)
        self._break = found[0] if found else "\n"

    def insert(self, parent: Node, after: Node | None, added: Any) -> Edit:
        """Add to `parent`, first or after one of its values."""
        if parent.flow:
            text, gap = self._flow(parent, added)
            if after is None:
                return Edit(parent.children[0].start, parent.children[0].start, f"{text},{gap}")
            return Edit(after.end, after.end, f",{gap}{text}")
        opening, indent = self._opening(parent)
        gap = self._break + " " * indent
        if after is None:
            at = self._above_comments(opening, indent)
            return Edit(at, at, gap.join(block(added)) + gap)
        at = self._line_end(after)
        return Edit(at, at, gap + gap.join(self._block(added, at, indent)))

    def replace(self, parent: Node, key: Node | None, value: Node, added: Any) -> Edit:
        """Put `added` in the place of one entry or item of `parent`."""
        first = key or value
        if parent.flow:
            gap = self._break + " " * min(first.column, _DEEPEST)
            comments = "".join(f" {each}{gap}" for each in self._comments(first, value, value.end))
            return Edit(first.start, value.end, comments + self._flow(parent, added)[0])
        end = self._line_end(value)
        lines = self._block(added if key else added[0], end, first.column)
        gap = self._break + " " * first.column
        return Edit(first.start, end, gap.join([*self._comments(first, value, end), *lines]))

    def delete(self, parent: Node, index: int, *, follows_another: bool) -> Edit:
        """Take out the item or entry that begins with this child. It is not the only one left."""
        children, size = parent.children, 2 if parent.kind is Kind.MAPPING else 1
        first, last = children[index], children[index + size - 1]
        if parent.flow:  # with the comma before it, or else the one after it
            start = children[index - 1].end if follows_another else first.start
            end = last.end if follows_another else children[index + size].start
            gap = self._break + " " * min(first.column, _DEEPEST)
            comments = self._comments(first, last, end, start)
            return Edit(start, end, "".join(f" {each}{gap}" for each in comments))
        start, indent = self._opening(parent)
        if index:
            above = self._line_end(children[index - 1])
            dash = _DASH.search(self._text, above, first.start) if size == 1 else None
            start = dash.end() - 1 if dash else first.start
        end, gap = self._line_end(last), self._break + " " * indent
        comments = self._comments(first, last, end, start)
        if not comments and self._would_join_block_scalar(children[:index], end, indent):
            comments = ["#"]  # which ends the scalar, as the entry did
        if self._text.endswith(gap, 0, start) and not comments:
            return Edit(start - len(gap), end, "")
        return Edit(start, end, gap.join(comments))

    def is_enclosed(self, node: Node) -> bool:
        """False for the mapping in `[a: b]`, which has no braces to add anything between."""
        return not node.flow or node.start < node.children[0].start

    def _would_join_block_scalar(self, earlier: Sequence[Node], end: int, indent: int) -> bool:
        """Whether the next line is a comment so far indented that a `|` above could take it in."""
        following = _NEXT_INDENT.match(self._text, end)
        if following is None or len(following[1]) <= indent:
            return False
        return any(_last_leaf(each).kind is Kind.BLOCK_SCALAR for each in earlier)

    def _opening(self, parent: Node) -> tuple[int, int]:
        # Where a sequence is not indented, the parser's mark comes after the dash.
        if parent.kind is Kind.SEQUENCE and self._text[parent.opening] != "-":
            return parent.opening - 1, parent.indent - 1
        return parent.opening, parent.indent

    def _above_comments(self, at: int, indent: int) -> int:
        """The comments over a first entry are about it, so they stay with it."""
        gap = self._break + " " * indent
        while self._text.endswith(gap, 0, at):
            line = self._text.rfind(self._break, 0, at - len(gap))
            if line < 0 or not self._text.startswith(f"{gap}#", line):
                break
            at = line + len(gap)
        return at

    def _block(self, added: Any, at: int, indent: int) -> list[str]:
        following = _NEXT_INDENT.match(self._text, at)
        return block(added, literal=following is not None and len(following[1]) <= indent)

    def _flow(self, parent: Node, added: Any) -> tuple[str, str]:
        """The entries with no brackets, and the space that parts one from the next."""
        first = parent.children[0]
        margin = self._text[first.start - min(first.column, _DEEPEST) : first.start]
        if first.line == parent.line or not margin.isspace():
            return as_json(added)[1:-1], " "
        outer = _MARGIN.match(self._text, parent.start - parent.column)
        step = margin.removeprefix(outer[0] if outer else "") or "  "
        lines = [line.removeprefix(step) for line in as_json(added, step).split("\n")[1:-1]]
        return (self._break + margin).join(lines), self._break + margin

    def _line_end(self, node: Node) -> int:
        """Where the last line of `node` ends, before the line break."""
        node = _last_leaf(node)
        if node.kind is Kind.BLOCK_SCALAR:  # its end is past the break, and any empty lines
            return node.end - (2 if self._text.endswith("\r\n", 0, node.end) else 1)
        rest = _REST_OF_LINE.match(self._text, node.end)
        return rest.end() if rest else node.end

    def _comments(self, first: Node, last: Node, end: int, start: int = 0) -> list[str]:
        found: list[str] = []
        position = start or first.start
        for leaf in _leaves(first) if first is last else (*_leaves(first), *_leaves(last)):
            has_header = leaf.kind is Kind.BLOCK_SCALAR  # which a comment may follow
            header = _REST_OF_LINE.match(self._text, leaf.start) if has_header else None
            found += _COMMENT.findall(self._text, position, header.end() if header else leaf.start)
            position = leaf.end
        return found + _COMMENT.findall(self._text, position, end)


def _last_leaf(node: Node) -> Node:
    """A flow collection counts as one."""
    while node.children and not node.flow:
        node = node.children[-1]
    return node


def _leaves(node: Node) -> Iterator[Node]:
    if node.kind not in (Kind.MAPPING, Kind.SEQUENCE):
        yield node
    for child in node.children:
        yield from _leaves(child)
