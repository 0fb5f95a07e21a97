"""`make fuzz`: coverage-guided fuzzing of the sidecar's own parsers. It takes libFuzzer's flags.

A parser may refuse its input with ValueError. Anything else, or a result that breaks one of the
properties below, is a finding, and belongs among that parser's ordinary tests.
"""

import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["sidecar"]):
    from sidecar.credentials.certificate import read_certificate
    from sidecar.listener.proxy_protocol import MAX_HEADER, header_length
    from sidecar.parsing.address import TcpAddress, parse_listen, parse_target
    from sidecar.parsing.duration import MAX_SECONDS, format_duration, parse_duration
    from sidecar.parsing.probe_arguments import FLAGS, parse_arguments

# Coverage cannot see into a regular expression, so single bytes stand for whole words too.
WORDS = [
    *("unix:", "unix-abstract:", "dns:", "grpc://", "grpcs://", "///", "[::1]", "localhost", "ms"),
    *(
        "127.0.0.1",
        ":50051",
        "true",
        "\0-addr=:1\0",
        "\N{MICRO SIGN}s",
        "\N{KELVIN SIGN}",
        "\udcff",
    ),
    *("\N{SUPERSCRIPT TWO}", "\N{ARABIC-INDIC DIGIT THREE}", "9" * 30),
    *(f"\0-{name}" for name in FLAGS),
]


def as_text(data):
    return "".join(
        WORDS[byte - 128] if 0 <= byte - 128 < len(WORDS) else chr(byte) for byte in data
    )


def without_refusal(parse, text):
    """For what must parse, since ValueError would otherwise pass as a refusal."""
    try:
        return parse(text)
    except ValueError as error:
        raise AssertionError(f"{text!r} does not read back") from error


def proxy(data):
    if length := header_length(data):
        assert length <= min(len(data), MAX_HEADER)
        assert header_length(data[:length]) == length
        assert header_length(data[: length - 1]) is None


def duration(data):
    seconds = parse_duration(as_text(data))
    assert 0 <= seconds <= MAX_SECONDS
    assert abs(without_refusal(parse_duration, format_duration(seconds)) - seconds) < 1e-6


def target(data):
    address = parse_target(as_text(data)).address
    written = f"grpc://{address}" if isinstance(address, TcpAddress) else str(address)
    assert written.isprintable()
    assert without_refusal(parse_target, written).address == address, written


def listen(data):
    address = parse_listen(as_text(data))
    assert without_refusal(parse_listen, str(address)) == address


def go_flags(data):
    try:
        arguments = parse_arguments(as_text(data).split("\0")[1:])
    except ValueError as error:
        message = str(error)
    else:
        assert arguments.version or (arguments.addr and arguments.rpc_timeout > 0)
        return
    assert message.isprintable(), message


PARSERS = (proxy, duration, target, listen, go_flags, read_certificate)


def one_input(data):
    if data:
        with suppress(ValueError):
            PARSERS[data[0] % len(PARSERS)](data[1:])


atheris.Setup(
    [sys.argv[0], "-seed=1", "-max_len=300", "-timeout=5", *sys.argv[1:]],
    atheris.instrument_func(one_input),
)
atheris.Fuzz()
