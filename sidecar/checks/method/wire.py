"""Protobuf's wire format, read within a budget. No I/O.

A limit on a reply's bytes does not bound the memory that decoding it takes. An empty element of a
list is two bytes on the wire, and up to hundreds once protobuf has decoded it, so a reply of 4 MiB
could take the whole container. Protobuf has no way to stop part of the way through.

This module therefore reads a message once before protobuf does. On the wire a message is a run of
fields, each a tag (its number and wire type) followed by its content, and the content of a nested
message is again such a run. `decode` walks those fields without copying them. It counts each one
against a `Budget`, and stops as soon as that is spent. It copies out only the fields that a `Shape`
asks for, and skips any other in one step, however much is nested in it. Protobuf then decodes the
small message that is left, so the meaning of every value is still protobuf's own.

`delimited` is the same walk for a caller that only wants to split a message into its parts.

The format is described at https://protobuf.dev/programming-guides/encoding/.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from sidecar.checks.method.mistakes import TooLargeError

M = TypeVar("M", bound=Message)

Shape = dict[int, "Shape | None"]
"""The fields to keep, by number, each with the shape of its message. None keeps everything."""

_VARINT, _FIXED_64, _DELIMITED, _GROUP, _GROUP_END, _FIXED_32 = range(6)
_MAX_DEPTH = 100  # as in protobuf's own decoder
_SLOTS_PER_VALUE = 32
"""A decoded message has a slot for each field of its type, set or not. A schema that is cut down
to the fields that a check names never has this many for each value of a budget."""

_PACKED_SIZES = {
    FieldDescriptor.TYPE_FLOAT: 4,
    FieldDescriptor.TYPE_FIXED32: 4,
    FieldDescriptor.TYPE_SFIXED32: 4,
    FieldDescriptor.TYPE_DOUBLE: 8,
    FieldDescriptor.TYPE_FIXED64: 8,
    FieldDescriptor.TYPE_SFIXED64: 8,
}
_NEVER_PACKED = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)
_CHUNK = 64 * 1024
_CONTINUING_BYTES = bytes(range(0x80, 0x100))


class Budget:
    """`excess` is the complaint, with {} where the limit goes."""

    def __init__(self, limit: int, excess: str) -> None:
        self._limit = self._left = limit
        self._excess = excess
        self._slots_left = limit * _SLOTS_PER_VALUE

    def spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise TooLargeError(self._excess.format(f"{self._limit:,}"))

    def spend_slots(self, count: int) -> None:
        self._slots_left -= count
        if self._slots_left < 0:
            slots = self._limit * _SLOTS_PER_VALUE
            raise TooLargeError(f"the messages to read declare more than {slots:,} fields in all")


def decode(data: bytes | memoryview, kind: type[M], shape: Shape | None, budget: Budget) -> M:
    """A message with only the fields in `shape`. Raises TooLargeError or DecodeError."""
    kept = bytearray()
    _trim(memoryview(data), kind.DESCRIPTOR, shape, budget, kept, depth=0)
    return kind.FromString(memoryview(kept))  # type: ignore[arg-type]  # bytes would be a copy


def delimited(data: bytes | memoryview, budget: Budget) -> Iterator[tuple[int, memoryview]]:
    """The number and content of each string or message, with nothing copied or decoded."""
    for number, _, content in placed(data, budget):
        yield number, content


def placed(data: bytes | memoryview, budget: Budget) -> Iterator[tuple[int, int, memoryview]]:
    """As `delimited`, but yields the number, where the field's tag starts, and the content."""
    view = memoryview(data)
    for number, wire_type, position, start, end in _fields(view, budget):
        if wire_type == _DELIMITED:
            yield number, position, view[start:end]


def encode(number: int, content: bytes) -> bytes:
    return _head(number, len(content)) + content


def _trim(
    data: memoryview, message: Any, shape: Shape | None, budget: Budget, kept: bytearray, depth: int
) -> None:
    """Append what is kept of one message to `kept`."""
    if depth > _MAX_DEPTH:
        raise DecodeError("nested too deeply")
    for number, wire_type, tag_start, start, end in _fields(data, budget):
        if shape is not None and number not in shape:
            continue
        field = message.fields_by_number.get(number)
        inner = None if field is None else field.message_type
        if inner is None or wire_type not in (_DELIMITED, _GROUP):
            if wire_type == _DELIMITED and field is not None and field.is_repeated:
                budget.spend(_packed_count(field, data[start:end]))
            kept += data[tag_start:end]
        else:
            budget.spend_slots(len(inner.fields))
            inner_shape = None if shape is None else shape[number]
            place = len(kept)  # the head goes in afterwards, when the trimmed size is known
            _trim(data[start:end], inner, inner_shape, budget, kept, depth + 1)
            if wire_type == _GROUP:
                kept[place:place] = data[tag_start:start]
            else:
                kept[place:place] = _head(number, len(kept) - place)
        if wire_type == _GROUP:
            kept += _varint(number << 3 | _GROUP_END)


def _fields(data: memoryview, budget: Budget) -> Iterator[tuple[int, int, int, int, int]]:
    """Each field's number and wire type, where its tag starts, and the span of its content."""
    position = 0
    while position < len(data):
        budget.spend(1)
        tag, start, end = _read_field(data, position)
        number, wire_type = tag >> 3, tag & 7
        following = end
        if wire_type == _GROUP:
            end, following = _end_of_group(data, start, budget)
        elif wire_type == _GROUP_END:
            raise DecodeError("a group ends that never began")
        yield number, wire_type, position, start, end
        position = following


def _read_field(data: memoryview, position: int) -> tuple[int, int, int]:
    """The tag at `position`, and the span of its content. Either tag of a group has none."""
    tag, start = _read_varint(data, position)
    wire_type = tag & 7
    if wire_type == _DELIMITED:
        size, start = _read_varint(data, start)
        end = start + size
    elif wire_type == _VARINT:
        _, end = _read_varint(data, start)
    elif wire_type == _FIXED_32:
        end = start + 4
    elif wire_type == _FIXED_64:
        end = start + 8
    elif wire_type in (_GROUP, _GROUP_END):
        end = start
    else:
        raise DecodeError("an unknown wire type")
    if end > len(data) or tag >> 3 == 0:
        raise DecodeError("a field is cut short, or has no number")
    return tag, start, end


def _end_of_group(data: memoryview, position: int, budget: Budget) -> tuple[int, int]:
    """Where the closing tag starts and ends."""
    open_groups = 1
    while True:
        budget.spend(1)
        tag, _, end = _read_field(data, position)
        if tag & 7 == _GROUP:
            open_groups += 1
        elif tag & 7 == _GROUP_END:
            open_groups -= 1
        if open_groups == 0:
            return position, end
        position = end


def _packed_count(field: Any, content: memoryview) -> int:
    """How many numbers are packed in `content`."""
    if field.type in _NEVER_PACKED:
        return 0
    if field.type in _PACKED_SIZES:
        return len(content) // _PACKED_SIZES[field.type]
    # Each varint has one byte that does not continue it. In chunks, since counting takes a copy.
    chunks = (content[start : start + _CHUNK] for start in range(0, len(content), _CHUNK))
    return sum(len(bytes(each).translate(None, _CONTINUING_BYTES)) for each in chunks)


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = shift = 0
    while position < len(data) and shift < 70:
        byte = data[position]
        position += 1
        if byte < 0x80:
            return value | byte << shift, position
        value |= (byte & 0x7F) << shift
        shift += 7
    raise DecodeError("a number does not end")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _head(number: int, size: int) -> bytes:
    return _varint(number << 3 | _DELIMITED) + _varint(size)
