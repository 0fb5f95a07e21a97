"""The dates and names in an X.509 certificate, and whether it is a CA's. It verifies nothing.

The ssl module shows these only for a peer that it has verified, and a full X.509 library
would cost every pod several MiB for five fields.
"""

import ipaddress
from datetime import UTC, datetime
from typing import NamedTuple

from sidecar.parsing.address import parse_ip

_VERSION, _EXTENSIONS = 0xA0, 0xA3
_BOOLEAN, _UTC_TIME, _BMP_STRING = 0x01, 0x17, 0x1E
_DNS_NAME, _IP_ADDRESS = 0x82, 0x87
_COMMON_NAME = bytes([0x55, 0x04, 0x03])
_SUBJECT_ALT_NAME = bytes([0x55, 0x1D, 0x11])
_KEY_USAGE, _BASIC_CONSTRAINTS = bytes([0x55, 0x1D, 0x0F]), bytes([0x55, 0x1D, 0x13])
_SIGNS_CERTIFICATES_OR_CRLS = 0x06


class Certificate(NamedTuple):
    not_before: datetime
    not_after: datetime
    names: tuple[str, ...]
    """The DNS names and IP addresses that it is valid for."""
    is_ca: bool
    common_names: tuple[str, ...]
    """Those of its subject, if it has no DNS name: only then do they count as names."""


class _Element(NamedTuple):
    tag: int
    content: bytes
    whole: bytes


def read_certificate(der: bytes) -> Certificate:
    """Raises ValueError for what is not a certificate. The layout is RFC 5280, section 4.1."""
    try:
        fields = _inside(_inside(_elements(der)[0])[0])
        fields = [each for each in fields if each.tag != _VERSION]
        _serial, _algorithm, _issuer, validity, subject, *rest = fields
        not_before, not_after = map(_time, _inside(validity))
        extensions = {
            parts[0].content: _inside(parts[-1])[0]
            for field in rest
            if field.tag == _EXTENSIONS
            for parts in map(_inside, _inside(_inside(field)[0]))
            if parts[0].content in (_SUBJECT_ALT_NAME, _KEY_USAGE, _BASIC_CONSTRAINTS)
        }
        names = _names(extensions)
        has_dns_name = any(parse_ip(name) is None for name in names)
        common_names = () if has_dns_name else _common_names(subject)
        return Certificate(not_before, not_after, names, _is_ca(extensions), common_names)
    except IndexError:
        raise ValueError("not a certificate") from None


def split_chain(der: bytes) -> list[bytes]:
    """Certificates that follow one another. Raises ValueError."""
    try:
        return [each.whole for each in _elements(der)]
    except IndexError:
        raise ValueError("not a certificate") from None


def _names(extensions: dict[bytes, _Element]) -> tuple[str, ...]:
    listed = extensions.get(_SUBJECT_ALT_NAME)
    return tuple(
        content.decode("latin-1") if tag == _DNS_NAME else str(ipaddress.ip_address(content))
        for tag, content, _ in (_inside(listed) if listed else ())
        if tag in (_DNS_NAME, _IP_ADDRESS)
    )


def _common_names(subject: _Element) -> tuple[str, ...]:
    attributes = [_inside(each) for part in _inside(subject) for each in _inside(part)]
    return tuple(
        value.content.decode("utf-16-be" if value.tag == _BMP_STRING else "utf-8", "replace")
        for kind, value in attributes
        if kind.content == _COMMON_NAME
    )


def _is_ca(extensions: dict[bytes, _Element]) -> bool:
    constraints, usage = extensions.get(_BASIC_CONSTRAINTS), extensions.get(_KEY_USAGE)
    if constraints is not None:
        for each in _inside(constraints):
            if each.tag == _BOOLEAN and int.from_bytes(each.content) != 0:  # the cA flag
                return True
    if usage is None:
        return False
    first_bits = int.from_bytes(usage.content[1:2])  # after the count of unused bits
    return first_bits & _SIGNS_CERTIFICATES_OR_CRLS != 0


def _time(element: _Element) -> datetime:
    text = element.content.decode("ascii")
    if element.tag == _UTC_TIME:
        text = ("19" if text >= "50" else "20") + text
    month, day, hour, minute, second = (int(text[i : i + 2]) for i in range(4, 14, 2))
    return datetime(int(text[:4]), month, day, hour, minute, second, tzinfo=UTC)


def _inside(element: _Element) -> list[_Element]:
    return _elements(element.content)


def _elements(data: bytes) -> list[_Element]:
    elements, position = [], 0
    while position < len(data):
        start, tag, size = position, data[position], data[position + 1]
        position += 2
        if size & 0x80:
            width = size & 0x7F
            size = int.from_bytes(data[position : position + width])
            position += width
        elements.append(
            _Element(tag, data[position : position + size], data[start : position + size])
        )
        position += size
    return elements
