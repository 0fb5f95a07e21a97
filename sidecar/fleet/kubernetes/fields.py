"""A manifest's values with their paths, so that a complaint or a note can name the line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from sidecar.parsing.text import escape

T = TypeVar("T")

Path = tuple[str | int, ...]

HANDLERS = ("exec", "grpc", "httpGet", "tcpSocket")
CONTAINER_LISTS = ("initContainers", "containers")

_TYPES = {
    dict: "a mapping",
    list: "a list",
    int: "a whole number, with no quotes",
    str: "text; put it in quotes",
}


class ManifestError(ValueError):
    """Bad input: nothing is written."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(problem)
        self.path = path


class UncertainError(Exception):
    """A probe cannot be translated with certainty, so it stays as it is."""


class Note(NamedTuple):
    path: Path
    text: str
    warning: bool = False
    common: bool = False
    """True of so many workloads that it is said once, at the end."""


@dataclass(slots=True)  # not frozen, which would double the cost of the millions that `audit` makes
class Field:
    """As for Kubernetes, a null is the same as a field that is not there."""

    value: Any
    path: Path = ()

    def __getitem__(self, key: str) -> "Field":
        mapping = self.value if type(self.value) is dict else self.mapping()
        return Field(mapping.get(key), (*self.path, key))

    def __bool__(self) -> bool:
        return self.value is not None

    def mapping(self) -> dict[str, Any]:
        return self._typed(dict, {})

    def items(self) -> list["Field"]:
        values: list[Any] = self._typed(list, [])
        return [Field(item, (*self.path, index)) for index, item in enumerate(values)]

    def entries(self) -> list[tuple[str, "Field"]]:
        return [(key, self[key]) for key in self.mapping()]

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def text(self) -> str:
        return self._typed(str, "")

    def number(self, default: int = 0) -> int:
        if isinstance(self.value, float) and self.value.is_integer():
            return int(self.value)
        return self._typed(int, default)

    def error(self, problem: str) -> ManifestError:
        return ManifestError(self.path, problem)

    def warning(self, text: str) -> Note:
        return Note(self.path, text, warning=True)

    def _typed(self, kind: type[T], default: T) -> T:
        if self.value is None:
            return default
        if type(self.value) is not kind:
            name = next((step for step in reversed(self.path) if isinstance(step, str)), "it")
            each = "each item of " if self.path and isinstance(self.path[-1], int) else ""
            raise self.error(f"{each}{escape(name[:100])} must be {_TYPES[kind]}")
        return self.value


def all_containers(spec: Field) -> list[Field]:
    """Of a pod, init containers first."""
    return [each for key in CONTAINER_LISTS for each in spec[key].items()]


def strings(value: Any) -> Iterator[str]:
    """Every string and whole number in a value, at any depth, but not the keys."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from strings(each)
    elif type(value) in (str, int):
        yield str(value)


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A copy of `value` with `new` at `path`. Everything off that path is shared."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def with_entry(mapping: dict[str, Any], key: str, value: Any, before: str = "") -> dict[str, Any]:
    """A copy, in which a key that is new goes where a reader expects it."""
    keys = list(mapping)
    if key not in mapping:
        keys.insert(keys.index(before) if before in mapping else len(keys), key)
    return {each: value if each == key else mapping[each] for each in keys}


def with_metadata(pod: Field, key: str, added: dict[str, str]) -> Field:
    """The pod with more labels or annotations."""
    metadata = pod["metadata"].mapping() | {key: pod["metadata"][key].mapping() | added}
    return Field(with_entry(pod.mapping(), "metadata", metadata, "spec"), pod.path)


def with_handler(probe: dict[str, Any], handler: dict[str, Any]) -> dict[str, Any]:
    """A probe with another handler in the place of its own, or first if it has none."""
    has_handler = any(probe.get(key) is not None for key in HANDLERS)
    new: dict[str, Any] = {} if has_handler else dict(handler)
    for key, value in probe.items():
        if key in HANDLERS and value is not None:
            new |= handler
        elif key not in handler:
            new[key] = value
    return new
