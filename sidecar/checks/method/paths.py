"""From `expect` or `expect-not` as written to expectations, by the reply's type. No I/O."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sidecar.checks.method.expectations import (
    Expectation,
    FieldStep,
    JsonStep,
    KeyStep,
    Pattern,
    Step,
)
from sidecar.checks.method.json_values import is_json
from sidecar.checks.method.mistakes import AmbiguityError, MistakeError
from sidecar.checks.method.values import (
    Reader,
    field_of,
    find_field,
    is_arm,
    is_map,
    is_packed_any,
    is_well_known,
    is_wrapper,
)
from sidecar.checks.method.wire import Shape

EXPECT, EXPECT_NOT = "expect", "expect-not"


def read_expectations(
    setting: str, written: Mapping[str, object], reply: Any, reader: Reader
) -> list[Expectation]:
    """`reply` is the descriptor of the method's reply. Raises MistakeError."""
    try:
        return _read_mapping(setting, written, reply, reader)
    except MistakeError as error:
        raise type(error)(f"{setting} {error}") from None


def _read_mapping(
    setting: str, written: Mapping[str, object], message: Any, reader: Reader
) -> list[Expectation]:
    """`message` is the type in which the paths start, or None if they start in JSON."""
    expectations = []
    for keys, value in flattened(written):
        name = ".".join(keys)
        listed = list(value) if isinstance(value, list) else [value]
        try:
            path = _json_path(keys) if message is None else _path(keys, message, reader)
            untyped = Expectation(setting, name, path, listed, isinstance(value, list))
            expectations.append(_typed(untyped, reader))
        except MistakeError as error:
            raise error.within(name) from None
    return expectations


def shape_of(expectations: list[Expectation]) -> Shape:
    """The fields of a reply that must be decoded to judge it."""
    whole: Shape = {}
    for each in expectations:
        steps = [step for step in each.path if not isinstance(step, JsonStep)]
        shape: Shape | None = whole
        for step in steps:
            if shape is None:
                break
            field = step.field
            if isinstance(step, KeyStep):
                shape[field.containing_type.fields_by_name["key"].number] = None
            elif field.containing_oneof is not None:
                for arm in field.containing_oneof.fields:
                    shape.setdefault(arm.number, {})  # to see which of them is set
            if step is steps[-1]:
                shape[field.number] = None
            shape = shape.setdefault(field.number, {})
    return whole


def flattened(
    written: Mapping[str, object], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], object]]:
    """Each value, with the keys of the mappings that lead to it. A key may have dots."""
    for key, value in written.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, (*above, key))
        else:
            yield (*above, key), value


def _path(keys: tuple[str, ...], reply: Any, reader: Reader) -> tuple[Step, ...]:
    left = deque(keys)
    steps: list[FieldStep | KeyStep] = []
    message = reply
    while left:
        # A Struct's own fields, as in `fields.a.bool_value`, come before its JSON.
        if steps and is_json(message) and find_field(message, left[0].partition(".")[0]) is None:
            break
        if steps:
            reader.require_type(steps[-1].field)
        ends_a_yaml_key = "." not in left[0]
        field = field_of(message, _take_name(left))
        is_nullable = is_wrapper(field.message_type) and not field.is_repeated
        steps.append(FieldStep(field, is_map(field), only_if_set=is_nullable))
        if is_map(field) and _is_json_object(field.message_type, left):
            message = field.message_type.fields_by_name["value"].message_type
            break
        if is_map(field) and left:
            key, field = (field.message_type.fields_by_name[each] for each in ("key", "value"))
            written = _take_key(left, field.message_type, stands_alone=ends_a_yaml_key)
            steps.append(KeyStep(field, reader.element(key, written)))
        message = field.message_type
    if not is_json(message):
        return tuple(steps)
    steps[-1] = replace(steps[-1], as_json=True)
    return (*steps, *_json_path(left))


def _json_path(keys: Iterable[str]) -> tuple[Step, ...]:
    return tuple(JsonStep(name) for key in keys for name in key.split("."))


def _is_json_object(entry: Any, left: deque[str]) -> bool:
    """Whether a path goes on in a map as it would in a Struct, where any key may have dots."""
    key, value = entry.fields_by_name["key"], entry.fields_by_name["value"]
    if not left or key.type != key.TYPE_STRING or not is_json(value.message_type):
        return False
    names = ".".join(left).split(".")
    return len(names) == 1 or find_field(value.message_type, names[1]) is None


def _take_name(left: deque[str]) -> str:
    name, dot, rest = left.popleft().partition(".")
    if dot:
        left.appendleft(rest)
    return name


def _take_key(left: deque[str], message: Any, *, stands_alone: bool) -> str:
    """A map's key, with its dots where they cannot mean a field of the value, `message`.

    `stands_alone` is whether it starts a key of its own in the YAML.
    """
    if message is None:
        return left.popleft()
    names = left[0].split(".")
    names_a_field = len(names) > 1 and find_field(message, names[1]) is not None
    needs_no_more = len(left) > 1 or is_well_known(message)
    if stands_alone and needs_no_more and not names_a_field and not is_json(message):
        return left.popleft()
    return _take_name(left)


def _typed(written: Expectation, reader: Reader) -> Expectation:
    """The same expectation, with its values read as the field at the end of its path has them."""
    field, last = written.field, written.path[-1]
    if isinstance(last, FieldStep) and is_arm(last.field) and written.values == [{}]:
        path = (*written.path[:-1], replace(last, as_json=False, only_if_set=True))
        return written._replace(path=path, values=[Pattern()], is_list=False)
    if field is not None and is_map(field):
        is_empty = written.values == ([] if written.is_list else [{}])
        if not is_empty:
            raise MistakeError("this is a map; add one of its keys to the path")
        return written._replace(values=[], is_list=True)
    if field is not None and not written.values and not field.is_repeated:
        raise MistakeError("the field is not repeated, so an empty list never matches it")
    return written._replace(values=[_value(written, each, reader) for each in written.values])


def _value(written: Expectation, value: object, reader: Reader) -> object:
    field = written.field
    if written.setting == EXPECT_NOT and isinstance(value, Mapping):
        if field is None:
            if value:  # in JSON, {} is the empty object, as it is the empty map elsewhere
                return Pattern(tuple(_read_mapping(EXPECT_NOT, value, None, reader)))
        elif field.message_type is not None and not is_packed_any(field.message_type, value):
            if not value:
                raise AmbiguityError(
                    "{} could mean that the message is set, or that it is empty;"
                    " name one of its fields instead"
                )
            return Pattern(tuple(_read_mapping(EXPECT_NOT, value, field.message_type, reader)))
    return value if field is None else reader.element(field, value)
