"""Keeps an app's GOAWAY frame from aborting the sidecar.

A server ends an HTTP/2 connection with a GOAWAY frame, which holds an error code. grpcio 1.85 and
1.86 abort the whole process on a code above 12 ("http2_status.h: UNREACHABLE CODE"), and no option
prevents that. Real servers send such codes: 13 is HTTP_1_1_REQUIRED, and Apache httpd sends numbers
of its own. grpc-java had the same fault: https://github.com/grpc/grpc-java/issues/13031

So the app's bytes pass through this filter on their way to grpcio. It changes such a code to
INTERNAL_ERROR, as RFC 9113 allows in section 7, and puts the real one at the start of the frame's
debug text, where the log shows it. Of every other frame it reads only the header.
"""

_HEADER = 9
_GOAWAY = 7
_CODE_AT, _TEXT_AT = _HEADER + 4, _HEADER + 8
_INTERNAL_ERROR, _HIGHEST_SAFE_CODE = 2, 12
_LONGEST = 2**24 - 1

REAL_CODE = "really error code"
"""Begins the debug text of a frame that was changed, and is followed by the number."""


class GoawayFilter:
    """Takes one connection's bytes in pieces of any size, and returns what grpcio may be given."""

    def __init__(self) -> None:
        self._held = b""
        """The start of a frame, too short to judge yet."""
        self._to_pass = 0
        """The bytes that are still to come of a frame that has been judged."""

    def __call__(self, data: bytes) -> bytes:
        buffer = bytearray(self._held + data)
        start = self._to_pass  # of the next frame
        while start + _HEADER <= len(buffer):
            is_goaway = buffer[start + 3] == _GOAWAY and _size(buffer, start) >= _TEXT_AT
            if is_goaway:
                if start + _TEXT_AT > len(buffer):
                    break
                _make_safe(buffer, start)
            start += _size(buffer, start)
        self._held = bytes(buffer[start:])
        self._to_pass = max(0, start - len(buffer))
        return bytes(buffer[:start])


def _size(buffer: bytearray, start: int) -> int:
    """Of the frame at `start`, with its header."""
    return _HEADER + int.from_bytes(buffer[start : start + 3])


def _make_safe(buffer: bytearray, start: int) -> None:
    code = int.from_bytes(buffer[start + _CODE_AT : start + _TEXT_AT])
    if code > _HIGHEST_SAFE_CODE:
        text = f"{REAL_CODE} {code}; ".encode()
        length = _size(buffer, start) - _HEADER + len(text)
        buffer[start : start + 3] = min(length, _LONGEST).to_bytes(3)
        buffer[start + _CODE_AT : start + _TEXT_AT] = _INTERNAL_ERROR.to_bytes(4) + text
