"""Finds the end of a PROXY protocol header, v1 or v2. Nothing in the header is used or trusted."""

_V1 = b"PROXY "
_V1_MAX = 107
_V1_FAMILIES = (b"TCP4", b"TCP6", b"UNKNOWN")
_V2 = b"\r\n\r\n\0\r\nQUIT\n"
_V2_FIXED = 16
_V2_COMMANDS = (0x20, 0x21)  # version 2 with LOCAL or PROXY

MAX_HEADER = 4096
"""v2 allows 64 KiB. Real headers, with a cloud's extensions, are a few hundred bytes."""


def header_length(data: bytes) -> int | None:
    """How many bytes to skip: 0 if there is no header, None if more are needed to tell.

    Raises ValueError for what begins as a header and is not one.
    """
    if data.startswith(_V1):
        end = data.find(b"\r\n", 0, _V1_MAX)
        if end < 0 and len(data) < _V1_MAX:
            return None
        if end < 0 or data[len(_V1) : end].partition(b" ")[0] not in _V1_FAMILIES:
            raise ValueError("malformed PROXY v1 header")
        return end + 2
    if data.startswith(_V2):
        if len(data) < _V2_FIXED:
            return None
        length = _V2_FIXED + int.from_bytes(data[14:16])
        if data[12] not in _V2_COMMANDS or length > MAX_HEADER:
            raise ValueError("malformed PROXY v2 header")
        return length if len(data) >= length else None
    return None if _V1.startswith(data) or _V2.startswith(data) else 0
