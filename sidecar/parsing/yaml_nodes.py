"""YAML and JSON text to nodes, within bounds, with errors that give the place and the cause."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import yaml

if TYPE_CHECKING:
    from _typeshed import SupportsRead

MAX_DEPTH = 64

T = TypeVar("T")

# The C parser is some twenty times faster, but not every build of PyYAML has it.
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NOT_PRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_TAB_INDENT = re.compile(r"[ -]*\t")
_TAB_BEFORE_NOTHING = re.compile(r"^[ \t]++(?=#|\r?$)", re.MULTILINE)


class DocumentError(ValueError):
    """The text is not usable YAML. The message never quotes it, since it may hold secrets."""

    def __init__(self, line: int, problem: str, document: int | None = None) -> None:
        super().__init__(problem)
        self.line = line
        self.document = document


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def compose(text: str, max_nodes: int) -> list[yaml.Node]:
    """The root node of each document. `max_nodes` counts an alias as all that it stands for."""

    def build(source: str) -> list[yaml.Node]:
        deque(bounded(parse(source), max_nodes), maxlen=0)
        return list(yaml.compose_all(source, _Loader))

    return read(text, build)


def read(text: str, build: Callable[[str], T]) -> T:
    """`build(text)`, with the parser's errors explained. Every character keeps its index."""
    if bad := _NOT_PRINTABLE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        raise DocumentError(line, f"remove the control character U+{ord(bad[0]):04X}")
    try:
        try:
            return build(text)
        except yaml.scanner.ScannerError:
            # Tabs on an empty line or before a comment mean nothing, but the parser minds them.
            spaced = _TAB_BEFORE_NOTHING.sub(lambda blank: " " * len(blank[0]), text)
            if spaced == text:
                raise
            return build(spaced)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None


def parse(text: "str | SupportsRead[str]") -> Iterator[yaml.Event]:
    events: Iterator[yaml.Event] = yaml.parse(text, _Loader)
    return events


def bounded(
    events: Iterator[yaml.Event], max_nodes: int, *, grows: bool = False
) -> Iterator[yaml.Event]:
    """The same events, but alias bombs and deep nesting are refused before they are built.

    `grows` is for a stream of unknown length: each character read allows one more node.
    """
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the size and height of what each names
    open_: list[tuple[str | None, int]] = []  # each open collection's anchor, and total before it
    heights = [0]  # of the tallest child so far, for the stream and each open collection
    for event in events:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            open_.append((event.anchor, total))
            heights.append(0)
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_.pop()
            height = heights.pop() + 1
            anchors[anchor] = (total - before, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.ScalarEvent):
            # Long text weighs more when it is repeated, so that it cannot be a bomb either.
            anchors[event.anchor] = (1 + len(event.value) // 64, 0)
            total += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise DocumentError(
                    line, "this alias has no finished anchor before it; quote text that starts *"
                )
            size, height = anchors[event.anchor]
            total += size
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.DocumentStartEvent):
            anchors.clear()
        allowed = max_nodes + (event.start_mark.index if grows and event.start_mark else 0)
        if total > allowed:
            raise DocumentError(line, f"more than {allowed} values, with aliases expanded")
        if len(open_) + heights[-1] > MAX_DEPTH:
            raise DocumentError(line, f"nested more than {MAX_DEPTH} levels deep")
        yield event


def pasted(text: str) -> str | None:
    """What a paste left in text that does not parse as it was meant to, if that is the cause."""
    if "\N{NO-BREAK SPACE}" in text:
        return "a no-break space, as from a web page, stands where a plain space should"
    if text.lstrip().startswith("```"):
        return "remove the Markdown fence (```) from around the text"
    if text.lstrip().startswith(("//", "/*")):
        return "remove this comment: JSON has none, and those of YAML start with #"
    return None


def _explain(error: yaml.MarkedYAMLError, text: str) -> DocumentError:
    problem = error.problem or "not valid YAML"
    # For these the parser notices the trouble only later than where it began.
    began = "end of stream" in problem or "expected ':'" in problem
    mark = (error.context_mark if began else None) or error.problem_mark
    index = mark.line if mark else 0
    lines = text.split("\n")
    source = lines[min(index, len(lines) - 1)]
    if _TAB_INDENT.match(source):
        problem = "a tab is used to indent; YAML needs spaces"
    elif paste := pasted(source) or pasted(lines[min(index, len(lines)) - 1] if index else ""):
        problem = paste
    elif "mapping values are not allowed" in problem:
        problem = 'unexpected ": "; check the indentation, or put the value in quotes'
    elif "end of stream" in problem:
        problem = "a quote or bracket is never closed"
    elif "escape" in problem or "hexdecimal" in problem:
        problem = "unknown backslash escape in double quotes; use single quotes"
    elif error.context:
        problem = f"not valid YAML: {error.context}, {problem}"
    return DocumentError(index + 1, problem)
