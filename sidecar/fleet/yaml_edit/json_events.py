"""JSON as the events of a YAML parser, so that one tree and one editor serve both.

The YAML parser itself would refuse surrogate pairs, long keys and one object after another.
"""

import json
import re
from collections.abc import Iterator

import yaml

from sidecar.parsing.yaml_nodes import MAX_DEPTH, DocumentError, pasted

_SPACE = re.compile(r"[ \t\r\n]*+")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]|[^][{}",: \t\r\n]++')


def json_problem(text: str) -> DocumentError | None:
    """None if the text is JSON values, one after another."""
    # Nothing is kept, so that checking takes no memory.
    decoder = json.JSONDecoder(object_pairs_hook=len, parse_int=len)
    position, document = 0, 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document += 1
        try:
            position = decoder.raw_decode(text, space.end())[1]
        except json.JSONDecodeError as error:
            cause = pasted(text[error.pos : error.pos + 2]) or error.msg.lower()
            return DocumentError(error.lineno, f"not valid JSON: {cause}", document)
        except RecursionError:
            line = text.count("\n", 0, space.end()) + 1
            return DocumentError(line, f"nested more than {MAX_DEPTH} levels deep", document)
    return None


def json_events(text: str) -> Iterator[yaml.Event]:
    """For text that has no `json_problem`."""
    line = line_start = seen = 0
    for token in _TOKEN.finditer(text):
        begin, word = token.start(), token[0]
        if breaks := text.count("\n", seen, begin):
            line, line_start = line + breaks, text.rfind("\n", seen, begin) + 1
        seen = token.end()
        start = yaml.Mark("", begin, line, begin - line_start, None, 0)
        end = yaml.Mark("", seen, line, seen - line_start, None, 0)
        if word == "{":
            yield yaml.MappingStartEvent(None, None, True, start, end, flow_style=True)
        elif word == "[":
            yield yaml.SequenceStartEvent(None, None, True, start, end, flow_style=True)
        elif word == "}":
            yield yaml.MappingEndEvent(start, end)
        elif word == "]":
            yield yaml.SequenceEndEvent(start, end)
        elif word[0] == '"':
            value = json.loads(word) if "\\" in word else word[1:-1]
            yield yaml.ScalarEvent(None, None, (False, True), value, start, end, style='"')
        else:
            yield yaml.ScalarEvent(None, None, (True, False), word, start, end)
