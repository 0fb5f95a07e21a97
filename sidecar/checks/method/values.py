"""Names and values as a check writes them, read by the types of a method's messages. No I/O.

The config file's scalars are all text, so only a field's type can say what one means.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf import json_format, message_factory, wrappers_pb2
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import EncodeError

from sidecar.checks.method.mistakes import MissingTypeError, MistakeError, NoFieldError
from sidecar.checks.method.schema import MAX_SUGGESTIONS, folded
from sidecar.parsing.text import suggest

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_ANY_TYPE = "@type"
_WRAPPERS = {
    each.fields_by_name["value"].type: each
    for each in wrappers_pb2.DESCRIPTOR.message_types_by_name.values()
}
_WRAPPER_NAMES = frozenset(each.full_name for each in _WRAPPERS.values())
# Protobuf's JSON parser raises all of these for a value of the wrong form.
_REFUSALS = (
    json_format.ParseError,
    EncodeError,
    TypeError,
    ValueError,
    KeyError,
    AttributeError,
    OverflowError,
)


def boolean(written: object) -> bool | None:
    return _BOOLEANS.get(str(written).lower())


def is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


def is_well_known(message: Any) -> bool:
    return bool(message.full_name.startswith("google.protobuf."))


def is_wrapper(message: Any) -> bool:
    """Whether it is a type such as BoolValue, which exists to tell an unset value from a zero."""
    return message is not None and message.full_name in _WRAPPER_NAMES


def is_packed_any(message: Any, written: Mapping[str, object]) -> bool:
    """Whether `written` is an Any in its JSON form, whose keys are not the Any's own fields."""
    return message.full_name == "google.protobuf.Any" and _ANY_TYPE in written


def is_arm(field: Any) -> bool:
    """Whether it is in a oneof, other than the one that protoc makes up for `optional`."""
    oneof = field.containing_oneof
    if oneof is None:
        return False
    is_made_up = len(oneof.fields) == 1 and oneof.name.lstrip("X_") == field.name.lstrip("X_")
    return not is_made_up


def find_field(message: Any, name: str) -> Any:
    """By its exact name or JSON name, or else whatever the case and underscores. Or None."""
    for spelling in (str, folded):
        for field in message.fields:
            if spelling(name) in (spelling(field.name), spelling(field.json_name)):
                return field
    return None


def field_of(message: Any, name: str) -> Any:
    """`message` is None after a field that is no message. Raises MistakeError."""
    field = None if message is None else find_field(message, name)
    if field is not None:
        return field
    names = [] if message is None else [each.name for each in message.fields][:MAX_SUGGESTIONS]
    others = f"; there are {', '.join(names[:12])}" if names else ""
    raise NoFieldError(f"there is no field {name}{suggest(name, names, others)}")


def names_in(written: object) -> Iterator[str]:
    """Each word within a value that might be the name of a field."""
    if isinstance(written, Mapping):
        for key, value in written.items():
            yield from str(key).split(".")
            yield from names_in(value)
    elif isinstance(written, list):
        for each in written:
            yield from names_in(each)


class Reader:
    """`missing` is as in a Signature. Every method raises MistakeError."""

    def __init__(self, missing: Mapping[str, str]) -> None:
        self._missing = missing

    def message(self, message: Any, written: object) -> Any:
        typed = self._typed_message(message, written)
        empty = message_factory.GetMessageClass(message)()
        try:
            return json_format.ParseDict(typed, empty, descriptor_pool=message.file.pool)
        except _REFUSALS as error:
            raise MistakeError(str(error).partition("\n")[0]) from None

    def element(self, field: Any, written: object) -> object:
        """One value, as the field would hold it."""
        owner = field.containing_type
        if is_well_known(owner) and field.enum_type is None:
            # The owner has a JSON form of its own, in which its fields cannot be named.
            if field.message_type is not None:
                return self.message(field.message_type, written)
            return self.message(_WRAPPERS[field.type], written).value
        if field.is_repeated:
            holder = self.message(owner, {field.name: [written]})
            return getattr(holder, field.name)[0]
        return getattr(self.message(owner, {field.name: written}), field.name)

    def require_type(self, field: Any) -> None:
        if field.full_name in self._missing:
            raise MissingTypeError(
                f"the type {self._missing[field.full_name]} of {field.name} is missing from the"
                " schema; give a protoset made with --include_imports"
            )

    def _typed_message(self, message: Any, written: Any) -> Any:
        """Protobuf's JSON takes text for every type but a bool, and nothing else for a string."""
        if message.full_name == "google.protobuf.Any":
            return self._typed_any(message.file.pool, written)
        if message.full_name in ("google.protobuf.BoolValue", "google.protobuf.StringValue"):
            return self._typed(message.fields_by_name["value"], written)
        if is_well_known(message) or not isinstance(written, Mapping):
            return written
        typed: dict[str, object] = {}
        for name, value in written.items():
            field = field_of(message, name)
            if is_map(field) and isinstance(value, Mapping):
                entry = field.message_type.fields_by_name["value"]
                typed[field.name] = {key: self._typed(entry, each) for key, each in value.items()}
            elif field.is_repeated and isinstance(value, list):
                typed[field.name] = [self._typed(field, each) for each in value]
            else:
                typed[field.name] = self._typed(field, value)
        return typed

    def _typed(self, field: Any, written: Any) -> Any:
        is_number = re.fullmatch(r"-?\d+", str(written)) is not None
        if not (is_number and field.type == FieldDescriptor.TYPE_INT32):
            self.require_type(field)  # an enum's number needs no definition
        if field.type == FieldDescriptor.TYPE_BOOL and boolean(written) is not None:
            return boolean(written)
        if field.type == FieldDescriptor.TYPE_STRING and isinstance(written, int | float):
            return json.dumps(written)
        if field.message_type is not None:
            return self._typed_message(field.message_type, written)
        return written

    def _typed_any(self, pool: Any, written: Any) -> Any:
        if written is None or written == {}:
            return written
        if not isinstance(written, Mapping) or not isinstance(written.get(_ANY_TYPE), str):
            raise MistakeError(f'an Any needs "{_ANY_TYPE}": type.googleapis.com/package.Message')
        content = dict(written)
        url = content.pop(_ANY_TYPE)
        try:
            held = pool.FindMessageTypeByName(url.rpartition("/")[2])
        except KeyError:
            raise MistakeError(f"an Any's {_ANY_TYPE} is missing from the schema") from None
        if not is_well_known(held):
            content = self._typed_message(held, content)
        elif "value" in content:
            content["value"] = self._typed_message(held, content["value"])
        elif held.name != "Empty":
            raise MistakeError(f'an Any that holds a {held.name} needs "value"')
        return {_ANY_TYPE: url, **content}
