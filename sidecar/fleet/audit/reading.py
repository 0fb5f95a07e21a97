"""The output of `kubectl get pods`, as examined pods.

Each pod is examined as soon as it is parsed, and then let go. Parsed whole, a large cluster's pods
would take several times the memory of their text.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import yaml

from sidecar.errors import SettingError
from sidecar.fleet.audit.findings import ExaminedPod
from sidecar.fleet.kubernetes.fields import Field, ManifestError
from sidecar.fleet.yaml_edit.scalars import read_scalar
from sidecar.parsing import yaml_nodes
from sidecar.parsing.text import decode, escape, quote

MAX_BYTES = 2**30
"""Of one input."""

Examiner = Callable[[Field], ExaminedPod]
MappingHook = Callable[[dict[str, Any]], Any]

_GIVE_PODS = "give it the output of `kubectl get pods -A -o json`"
_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')


def read_pods(names: Sequence[str], examine: Examiner) -> Iterator[ExaminedPod]:
    """`names` are files, or `-` for standard input. Raises SettingError."""
    for name in names:
        source = "stdin" if name == "-" else quote(name, 1000)
        try:
            yield from _parse(decode(_read(name)), examine)
        except OSError as error:
            raise SettingError(f"{source} cannot be read: {str(error.strerror).lower()}") from None
        except yaml_nodes.DocumentError as error:
            raise SettingError(f"{source}: line {error.line}: {error}; {_GIVE_PODS}") from None
        except json.JSONDecodeError as error:
            problem = f"line {error.lineno} is not valid JSON, or the input was cut short"
            raise SettingError(f"{source}: {problem}; {_GIVE_PODS}") from None
        except RecursionError:
            raise SettingError(f"{source}: it is nested too deeply; {_GIVE_PODS}") from None
        except ValueError as error:
            raise SettingError(f"{source}: {error}") from None


def _read(name: str) -> bytes:
    if name != "-":
        with open(name, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    elif sys.stdin is None or sys.stdin.isatty():
        data = b""
    else:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB; audit a namespace at a time")
    return data


def _parse(text: str, examine: Examiner) -> Iterator[ExaminedPod]:
    def examine_if_pod(mapping: dict[str, Any]) -> Any:
        # A reference to a pod has its kind too, and labels may have both keys, with text in them.
        is_pod = mapping.get("kind") == "Pod" and isinstance(mapping.get("spec"), dict)
        return _examined(mapping, examine) if is_pod else mapping

    parse = _json_documents if _JSON_START.match(text) else _yaml_documents
    documents = [each for each in parse(text, examine_if_pod) if each is not None]
    if not documents:
        raise ValueError(f"there is no input; {_GIVE_PODS}")
    for document in documents:
        yield from _pods_in(document, examine)


def _pods_in(found: Any, examine: Examiner) -> Iterator[ExaminedPod]:
    kind = found.get("kind") if isinstance(found, dict) else None
    if isinstance(found, ExaminedPod):
        yield found
    elif isinstance(found, list):
        for item in found:
            yield from _pods_in(item, examine)
    elif kind == "List":
        yield from _pods_in(Field(found)["items"].value or [], examine)
    elif kind == "PodList":  # the API server's own, whose items have no kind
        for item in Field(found)["items"].items():
            is_done = isinstance(item.value, ExaminedPod)
            yield item.value if is_done else _examined(item.mapping(), examine)
    elif kind == "Pod":
        raise ValueError(f"a pod has no spec; {_GIVE_PODS}")
    elif isinstance(kind, str):
        raise ValueError(f"it holds a {quote(kind, 60)}, which is not a pod; {_GIVE_PODS}")
    else:
        raise ValueError(f"it holds something other than pods; {_GIVE_PODS}")


def _examined(mapping: dict[str, Any], examine: Examiner) -> ExaminedPod:
    pod = Field(mapping)
    name = pod["metadata"]["name"].text()
    try:
        return examine(pod)
    except ManifestError as error:
        place = escape(".".join(map(str, error.path))[:200])
        raise ValueError(f"the pod {quote(name)}, at {place}: {error}") from None
    except OverflowError:
        raise ValueError(f"the pod {quote(name)} has a number that is too large") from None


def _json_documents(text: str, hook: MappingHook) -> Iterator[Any]:
    """There are several after `jq .items[]`, or a loop over namespaces."""
    decoder = json.JSONDecoder(object_hook=hook)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decoder.raw_decode(text, space.end())
        yield document


def _yaml_documents(text: str, hook: MappingHook) -> list[Any]:
    def build(source: str) -> list[Any]:
        # Only aliases can make more values than there are characters.
        events = yaml_nodes.bounded(yaml_nodes.parse(source), max_nodes=len(source) + 100_000)
        return list(_yaml_values(events, hook, anchors={}))

    return yaml_nodes.read(text, build)


def _yaml_values(
    events: Iterator[yaml.Event], hook: MappingHook, anchors: dict[str | None, Any]
) -> Iterator[Any]:
    """Those up to the end of the current collection, or of the stream."""
    value: Any
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            value = read_scalar(event.value, event.tag, plain=not event.style)
        elif isinstance(event, yaml.MappingStartEvent):
            value = hook(_mapping(list(_yaml_values(events, hook, anchors))))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(_yaml_values(events, hook, anchors))
        elif isinstance(event, yaml.AliasEvent):
            value = anchors[event.anchor]
        elif isinstance(event, yaml.CollectionEndEvent):
            return
        else:
            continue
        if event.anchor:
            anchors[event.anchor] = value
        yield value


def _mapping(keys_and_values: list[Any]) -> dict[str, Any]:
    keys, values = keys_and_values[::2], keys_and_values[1::2]
    # kubectl ends its YAML with no `---`, so outputs that are joined read as one mapping.
    if keys.count("kind") > 1:
        raise ValueError("it joins several objects; put a line of --- between them, or use JSON")
    return dict(zip(map(str, keys), values, strict=True))
