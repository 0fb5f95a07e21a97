"""What `expect` and `expect-not` mean. No I/O.

An expectation is a path into the reply, and the values that were written for its end. The path
finds one value, a list or nothing. docs/checks.md has the table of what passes in each case.

A path through a list goes on in each element. One element must meet every `expect` that goes
through the list, so those are merged into a `Tree`. Each `expect-not` is judged by itself.

Replies are compared as messages. Their JSON form drops a false, and turns an int64 into text.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from google.protobuf.message import Message

from sidecar.checks.method import json_values
from sidecar.checks.method.values import is_map, is_wrapper

_SHOWN = 10
_SHOWN_LENGTH = 200


@dataclass(frozen=True)
class FieldStep:
    field: Any
    is_map: bool
    as_json: bool = False
    only_if_set: bool = False
    """Whether an unset field is nothing, where it would otherwise have its default."""

    def follow(self, message: Any) -> list[object]:
        """What is there, as a list of one, or else an empty list. The other steps do the same."""
        field, oneof = self.field, self.field.containing_oneof
        if oneof is not None and message.WhichOneof(oneof.name) not in (None, field.name):
            return []
        if self.only_if_set and not message.HasField(field.name):
            return []
        held = getattr(message, field.name)
        if self.is_map and self.as_json:
            return [{key: json_values.to_json(value) for key, value in held.items()}]
        if field.is_repeated and not self.is_map:
            return [list(map(json_values.to_json, held) if self.as_json else held)]
        return [json_values.to_json(held) if self.as_json else held]


@dataclass(frozen=True)
class KeyStep:
    field: Any
    """The value's, in the map's entry."""
    key: object
    as_json: bool = False

    def follow(self, entries: Any) -> list[object]:
        if self.key not in entries:
            return []
        held = entries[self.key]
        return [json_values.to_json(held) if self.as_json else held]


@dataclass(frozen=True)
class JsonStep:
    name: str

    def follow(self, holder: object) -> list[object]:
        """A key may have dots in it. The path then goes on in what is left of such keys."""
        if not isinstance(holder, dict):
            return []
        found = [holder[self.name]] if self.name in holder else []
        prefix = f"{self.name}."
        rests = {k.removeprefix(prefix): v for k, v in holder.items() if k.startswith(prefix)}
        return [*found, rests] if rests else found


Step = FieldStep | KeyStep | JsonStep


@dataclass(frozen=True)
class Pattern:
    """A written mapping that matches whatever has all of its parts. With none, it matches all."""

    parts: tuple["Expectation", ...] = ()
    """Their paths start at the thing that is matched."""

    def matches(self, found: object) -> bool:
        return all(any(map(part.is_broken_by, _found(part, found))) for part in self.parts)


class Expectation(NamedTuple):
    setting: str
    """`expect` or `expect-not`."""
    name: str
    """The path as the check has it, such as `versions.state`."""
    path: tuple[Step, ...]
    values: list[object]
    """Typed as the field is, or as written where the path leads into JSON."""
    is_list: bool
    """Whether they were written as a list."""

    @property
    def field(self) -> Any:
        """The one that the path ends at, or None if it ends in JSON."""
        last = self.path[-1]
        return None if isinstance(last, JsonStep) or last.as_json else last.field

    def is_met_by(self, found: Any) -> bool:
        """As an `expect`."""
        if self.field is not None and is_map(self.field):
            return len(found) == 0  # all that can be said of a whole map
        if isinstance(found, list) and self.is_list:
            return len(found) == len(self.values) and all(map(self.same, self.values, found))
        return self._names_an_element_of(found)

    def is_broken_by(self, found: Any) -> bool:
        """As an `expect-not`."""
        return self._names_an_element_of(found) if self.values else self.is_met_by(found)

    def same(self, value: object, found: object) -> bool:
        if isinstance(value, Pattern):
            return value.matches(found)
        if self.field is None:
            return json_values.same(value, found)
        return value == found or (_is_nan(value) and _is_nan(found))

    def _names_an_element_of(self, found: object) -> bool:
        return any(self.same(value, each) for each in _elements(found) for value in self.values)

    @property
    def entry(self) -> str:
        """Such as `versions.state: [READY, WARM]`."""
        return f"{self.name}: {_show(self.field, self.values if self.is_list else self.values[0])}"

    def __str__(self) -> str:
        return f"{self.setting} {self.entry}"


class Tree:
    """Expectations, merged for as far as their paths are the same."""

    def __init__(self, expectations: Iterable[Expectation] = ()) -> None:
        self.ending: list[Expectation] = []
        self.branches: dict[Step, Tree] = {}
        for each in expectations:
            node = self
            for step in each.path:
                node = node.branches.setdefault(step, Tree())
            node.ending.append(each)

    def is_met_by(self, found: object) -> bool:
        if not all(each.is_met_by(found) for each in self.ending):
            return False
        return not self.branches or any(map(self._has_every_branch, _elements(found)))

    def _has_every_branch(self, element: Any) -> bool:
        for step, branch in self.branches.items():
            if not any(map(branch.is_met_by, step.follow(element))):
                return False
        return True


def objection(expect: list[Expectation], forbid: list[Expectation], reply: Message) -> str | None:
    """Why the reply is not the expected one, or None if it is."""
    if not Tree(expect).is_met_by(reply):
        return _why_not_met(expect, reply)
    for each in forbid:
        for found in _found(each, reply):
            if each.is_broken_by(found):
                return _why_broken(each, found)
    return None


def _why_not_met(expect: list[Expectation], reply: Message) -> str:
    for each in expect:
        found = _found(each, reply)
        if not any(map(each.is_met_by, found)):
            came = f"has {_listed(each.field, found)}" if found else "has nothing there"
            return f"expected {each.name} {_wish(each, found)}, but the reply {came}"
    groups: dict[Step, list[Expectation]] = {}
    for each in expect:
        groups.setdefault(each.path[0], []).append(each)
    failed = next(group for group in groups.values() if not Tree(group).is_met_by(reply))
    wanted = " and ".join(each.entry for each in failed)
    return f"expected one element with {wanted}, but no element of the reply has them all"


def _why_broken(forbidden: Expectation, found: object) -> str:
    if isinstance(found, list) and forbidden.values:  # a long list would hide the culprit
        found = [each for each in found if forbidden.is_broken_by([each])]
    wish = _wish(forbidden, [found], negated=True)
    came = _show(forbidden.field, found)
    if came == "{}" and forbidden.values == [Pattern()]:
        came = "it set"
    return f"expected {forbidden.name} not {wish}, but the reply has {came}"


def _wish(each: Expectation, found: list[object], *, negated: bool = False) -> str:
    """What the expectation asks of its field, such as "to be READY or WARM"."""
    if not each.values:
        return "to be empty"
    if each.values == [Pattern()]:
        return "to be set"
    choices = " or ".join(_show(each.field, value) for value in each.values[:_SHOWN])
    if not any(isinstance(value, list) for value in found):
        return f"to {'match' if isinstance(each.values[0], Pattern) else 'be'} {choices}"
    if each.is_list and not negated:
        return f"to be exactly {_show(each.field, each.values)}"
    return f"to contain {choices}"


def _found(expectation: Expectation, start: object) -> list[object]:
    found = [start]
    for step in expectation.path:
        holders = [element for each in found for element in _elements(each)]
        found = [value for each in holders for value in step.follow(each)]
    return found


def _elements(found: object) -> list[object]:
    return found if isinstance(found, list) else [found]


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _listed(field: Any, values: list[object]) -> str:
    more = f" and {len(values) - _SHOWN:,} more" if len(values) > _SHOWN else ""
    return ", ".join(_show(field, each) for each in values[:_SHOWN]) + more


def _show(field: Any, value: Any) -> str:
    """Briefly, whatever its size."""
    if isinstance(value, list):
        return f"[{_listed(field, value)}]"
    if isinstance(value, str | bytes):
        return repr(value[:_SHOWN_LENGTH])
    if isinstance(value, Pattern):
        return f"{{{', '.join(part.entry for part in value.parts)}}}"
    if isinstance(value, Message):
        return _show_message(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        names = field.enum_type.values_by_number if field and field.enum_type else {}
        return str(names[value].name if value in names else value)
    return f"{{{_listed(None, list(value))}}}"  # a map's keys


def _show_message(message: Any) -> str:
    if is_wrapper(message.DESCRIPTOR):
        return _show(None, message.value)
    if message.ByteSize() > _SHOWN_LENGTH:
        return "{...}"
    return f"{{{' '.join(str(message).split())}}}"
