"""JSON or YAML in, one Kubernetes object at a time out.

kubectl prints a whole cluster as one list. Parsed whole, that takes several times the memory of
its text, and Python stores all of a text at four bytes a character if it has one emoji. So neither
the text nor the list is ever held.

Each of the two parsers gives a document lazily: a list as an iterator, and a mapping as `_Members`.
Only the value of `items` is lazy in turn; any other member is parsed whole. The pieces must be
taken in order, since they all draw on one stream, and `_objects` does that.
"""

import codecs
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import yaml

from sidecar.fleet.yaml_edit.scalars import read_scalar
from sidecar.parsing import yaml_nodes
from sidecar.parsing.text import detect_encoding

MAX_BYTES = 2**30
"""Of one input."""
_CHUNK = 2**18
_LONGEST_VALUE = 2**24
"""In characters. An API server stores no object of a tenth that size."""
_SPARE_VALUES = 100_000
"""How far aliases may take YAML past one value for each character."""

_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
"""Files that are joined keep their byte order marks."""


class FormatError(ValueError):
    """The input is not Kubernetes objects."""


class _Members:
    """A mapping that is parsed as it is gone through."""

    def __init__(self, pairs: Iterator[tuple[str, Any]]) -> None:
        self._pairs = pairs

    def items(self) -> Iterator[tuple[str, Any]]:
        return self._pairs


def objects_in(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    """Each has a `kind`. A list comes after its items, and without them. Raises ValueError."""
    chunks = _chunks(stream)
    first = next(chunks, "")
    chunks = itertools.chain([first], chunks)
    documents = _Json(chunks).documents() if _JSON_START.match(first) else _Yaml(chunks).documents()
    is_empty = True
    try:
        for document in (each for each in documents if each is not None):
            is_empty = False
            for found in _objects(document):
                if not isinstance(found.get("kind"), str):
                    raise FormatError(
                        "it holds something other than Kubernetes objects, or was cut short"
                    )
                yield found
    except yaml_nodes.DocumentError as error:
        raise FormatError(f"line {error.line}: {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FormatError(f"line {line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise FormatError("it has a control character, which YAML does not allow") from None
    if is_empty:
        raise FormatError("there is no input")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list | Iterator):
        for each in value:
            yield from _objects(each)
    elif isinstance(value, dict | _Members):
        yield from _object_and_items(value)
    else:
        raise FormatError("it holds something other than Kubernetes objects")


def _object_and_items(members: dict[str, Any] | _Members) -> Iterator[dict[str, Any]]:
    """The items of the API server's own lists have no kind, and the list's may come after them."""
    found: dict[str, Any] = {}
    waiting: list[bytes] = []
    has_own_kind = False
    for key, value in members.items():
        # kubectl ends its YAML with no `---`, so outputs that are joined read as one mapping.
        if key == "kind" and has_own_kind:
            raise ValueError(
                "it joins several objects; put a line of --- between them, or use JSON"
            )
        has_own_kind |= key == "kind"
        if key != "items":
            found |= _entries(key, value)
            continue
        for item in _objects([] if value is None else value):
            if "kind" in item or "kind" in found:
                yield _as_item(item, found)
            else:
                waiting.append(json.dumps(item, ensure_ascii=False).encode(errors="surrogatepass"))
    yield from (_as_item(json.loads(each), found) for each in waiting)
    yield found


def _entries(key: str, value: Any) -> dict[str, Any]:
    """What one member adds to its mapping. YAML's `<<` merges others, of which the first wins."""
    if key != "<<":
        return {key: value}
    sources = value[::-1] if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in sources):
        raise FormatError("<< takes a mapping, or a list of mappings")
    return {name: merged for each in sources for name, merged in each.items()}


def _as_item(item: dict[str, Any], of_list: dict[str, Any]) -> dict[str, Any]:
    kind = of_list.get("kind")
    if "kind" in item or not isinstance(kind, str) or kind == "List":
        return item
    return item | {"kind": kind.removesuffix("List") if kind.endswith("List") else f"{kind} item"}


def _chunks(stream: IO[bytes]) -> Iterator[str]:
    data = stream.read(_CHUNK)
    encoding = detect_encoding(data)
    decoder = codecs.getincrementaldecoder(encoding)()
    size, line = 0, 1
    while True:
        if (size := size + len(data)) > MAX_BYTES:
            raise ValueError(
                f"it is larger than {MAX_BYTES >> 20} MiB; audit a namespace at a time"
            )
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            name = encoding.upper().removesuffix("-SIG")
            raise ValueError(f"line {line} is not valid {name}; save the file as UTF-8") from None
        if not data:
            return
        line += text.count("\n")
        yield text
        data = stream.read(_CHUNK)


class _Json:
    """Reads the brackets and commas around the objects, and leaves the rest to `json`."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._decoder = json.JSONDecoder()
        self._text, self._at = "", 0
        self._lines_dropped = 0

    def documents(self) -> Iterator[Any]:
        """There are several after `jq .items[]`, or a loop over namespaces."""
        while self._peek():
            yield self._lazy()

    def _lazy(self) -> Any:
        if self._peek() == "[":
            return (self._lazy() for _ in self._each("[", "]"))
        if self._peek() == "{":
            return _Members(self._member() for _ in self._each("{", "}"))
        return self._whole()

    def _each(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each entry, which the caller must then read."""
        self._take(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _member(self) -> tuple[str, Any]:
        if self._peek() != '"':
            raise self._invalid(self._at)
        key = self._whole()
        self._take(":")
        return key, self._lazy() if key == "items" else self._whole()

    def _whole(self) -> Any:
        """A value that is cut off looks invalid, so an error counts only once no more can come."""
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if len(self._text) - self._at > _LONGEST_VALUE or not self._read_more():
                    raise self._invalid(error.pos) from None
                continue
            # Only a number can be cut off and still look valid, as 12 of 12e+3 does.
            if len(self._text) - end > len("e+") or not self._read_more():
                self._at = end
                return value

    def _peek(self) -> str:
        """The next character after any spaces, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _take(self, character: str) -> None:
        if self._peek() != character:
            raise self._invalid(self._at)
        self._at += 1

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long value is parsed only a few times."""
        unread = self._text[self._at :]
        if not (more := list(itertools.islice(self._chunks, 1 + len(unread) // _CHUNK))):
            return False
        self._lines_dropped += self._text.count("\n", 0, self._at)
        self._text, self._at = "".join([unread, *more]), 0
        return True

    def _invalid(self, position: int) -> FormatError:
        line = self._lines_dropped + self._text.count("\n", 0, position) + 1
        return FormatError(f"line {line} is not valid JSON, or the input was cut short")


class _Reader(io.TextIOBase):
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = filter(None, chunks)

    def read(self, size: int | None = -1, /) -> str:
        """PyYAML's parsers take more than they ask for."""
        return next(self._chunks, "")


class _Yaml:
    """Builds values from the parser's events, with scalars as Kubernetes reads them."""

    def __init__(self, chunks: Iterator[str]) -> None:
        events = yaml_nodes.parse(_Reader(chunks))
        self._events = yaml_nodes.bounded(events, _SPARE_VALUES, grows=True)
        self._anchors: dict[str | None, Any] = {}

    def documents(self) -> Iterator[Any]:
        return (self._lazy(each) for each in self._events if isinstance(each, yaml.NodeEvent))

    def _lazy(self, start: yaml.NodeEvent) -> Any:
        """What has an anchor is needed again, so it is built whole."""
        if isinstance(start, yaml.SequenceStartEvent) and not start.anchor:
            return map(self._lazy, self._each())
        if isinstance(start, yaml.MappingStartEvent) and not start.anchor:
            return _Members(self._members())
        return self._whole(start)

    def _each(self) -> Iterator[yaml.NodeEvent]:
        """The first event of each value in the current collection, which the caller must read."""
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield event

    def _members(self) -> Iterator[tuple[str, Any]]:
        starts = self._each()
        for start in starts:
            key = str(self._whole(start))
            for value_start in itertools.islice(starts, 1):
                yield key, self._lazy(value_start) if key == "items" else self._whole(value_start)

    def _whole(self, start: yaml.NodeEvent) -> Any:
        value: Any
        if isinstance(start, yaml.ScalarEvent):
            value = read_scalar(start.value, start.tag, plain=not start.style)
        elif isinstance(start, yaml.AliasEvent):
            return self._anchors[start.anchor]
        else:
            value = [self._whole(each) for each in self._each()]
            if isinstance(start, yaml.MappingStartEvent):
                pairs = zip(value[::2], value[1::2], strict=True)
                value = {}
                for key, member in pairs:
                    value |= _entries(str(key), member)
        if start.anchor:
            self._anchors[start.anchor] = value
        return value
