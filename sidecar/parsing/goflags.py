"""The syntax of Go's `flag` package, and of its booleans and durations."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from sidecar.parsing.text import escape, quote, suggest

_BOOLEANS = {
    **dict.fromkeys(["1", "t", "T", "true", "TRUE", "True"], True),
    **dict.fromkeys(["0", "f", "F", "false", "FALSE", "False"], False),
}
_NANOSECONDS = {
    "ns": 1,
    **dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], 10**3),
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_PART = rf"([0-9]++\.?+[0-9]*+|\.[0-9]++)({'|'.join(_NANOSECONDS)})"


class HelpWantedError(ValueError):
    """`-h` or `-help` was given, which Go counts as an error."""


def boolean(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError(f"{quote(text)} is neither true nor false")
    return _BOOLEANS[text]


def duration(text: str) -> float:
    """Seconds. Unlike the sidecar's settings, Go takes a sign and refuses a bare number."""
    if not re.fullmatch(rf"[+-]?(0|({_PART})+)", text):
        raise ValueError(f"{quote(text)} is not a duration such as 250ms, 2s or 1m30s")
    nanos = sum(int(Decimal(size) * _NANOSECONDS[unit]) for size, unit in re.findall(_PART, text))
    if nanos >= 2**63:
        raise ValueError(f"{quote(text)} is too long a duration")
    return (-nanos if text.startswith("-") else nanos) / 1e9


def parse_flags(
    argv: Sequence[str], known: Mapping[str, Callable[[str], object]]
) -> tuple[list[tuple[str, object]], tuple[str, ...]]:
    """Each flag with its value, in order, and the arguments left over. Raises ValueError.

    One dash or two; `=` or a space, but for a `boolean` only `=`. The first argument that is
    not a flag ends the flags, and so does `--`.
    """
    found, rest = [], list(argv)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        if (argument := rest.pop(0)) == "--":
            break
        name, equals, text = argument.removeprefix("-").removeprefix("-").partition("=")
        if name not in known:
            raise _unknown(name, argument, known)
        if not equals and known[name] is boolean:
            text = "true"
        elif not equals:
            if not rest:
                raise ValueError(f"flag needs an argument: -{name}")
            text = rest.pop(0)
        try:
            found.append((name, known[name](text)))
        except ValueError as error:
            raise ValueError(f"invalid value for flag -{name}: {error}") from None
    return found, tuple(rest)


def _unknown(name: str, argument: str, known: Mapping[str, object]) -> ValueError:
    if name in ("h", "help"):
        return HelpWantedError("-help asks for no call")
    if not name or name.startswith("-"):
        return ValueError(
            f"bad flag syntax: {quote(argument.partition('=')[0])}; write -name=value"
        )
    # What follows a space is a value that lost its `=`, and may be a secret.
    word, space, _ = name.partition(" ")
    fix = suggest(word, (f"-{each}" for each in known), "; see -help")
    if space and word in known:
        fix = f"; join it to its value with = as in -{word}=VALUE, or give two arguments"
    return ValueError(f"flag provided but not defined: -{escape(word[:100])}{fix}")
