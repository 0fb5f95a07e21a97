"""Scalars as Kubernetes reads them, and spelled so that every YAML reader agrees.

Its reader is go-yaml 2, whose YAML 1.1 is not PyYAML's: `y` is true, `1e3` and `0o17` are
numbers, and `8:30` and dates are text.
"""

import base64
import json
import math
import re
from contextlib import suppress

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {"": None}
_WORDS |= {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*)")
_OCTAL = re.compile(r"[-+]?0[0-7]*")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}

_SAFE_PLAIN = re.compile(r"([A-Za-z/]|--[a-z]|[0-9]+[GMKkm]i?$)[\w./=@:,-]*(?<!:)", re.ASCII)
# What JSON may leave bare in a string, but YAML takes for a line break or refuses.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def read_scalar(text: str, tag: str | None, plain: bool) -> Scalar:
    if tag == _TAG + "binary":
        with suppress(ValueError):
            return base64.b64decode(text).decode(errors="replace")
    if not (tag in _RESOLVED_TAGS if tag else plain):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def as_key(value: object) -> str:
    """Kubernetes turns YAML into JSON, whose keys are text."""
    return value if isinstance(value, str) else json.dumps(value)


def as_json(value: object, indent: str | None = None) -> str:
    """JSON that is also YAML with the same meaning."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_yaml(value: object) -> str:
    """On one line, and bare only where no reader could take it for anything but text."""
    if isinstance(value, str) and value.lower() not in _WORDS and _SAFE_PLAIN.fullmatch(value):
        return value
    return as_json(value)
