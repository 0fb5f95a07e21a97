"""The evaluator against a naive model, over generated schemas, replies and expectations.

The model is written from the rules under "What an expectation means" in docs/checks.md, and shares
no code with the evaluator. It reads replies as JSON, compares values as text, and tries every way
of picking one element from each list.
"""

import itertools
import json
import random
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError

from sidecar.checks.method import outline, wire
from sidecar.checks.method.mistakes import AmbiguityError, MistakeError
from sidecar.checks.method.query import Query
from sidecar.checks.method.schema import Schema
from sidecar.core.specs import Method
from tests.support.shop import protoset

# The values of each type, with its default first.
SCALARS = {
    "bool": [False, True],
    "string": ["", "a", "b"],
    "sint64": [0, -1, 2**60],
    "fixed32": [0, 7],
    "float": [0, 0.1, "NaN"],
    "Mode": ["OFF", "ON"],
    "google.protobuf.Duration": ["0s", "1.500s"],
    "google.protobuf.Timestamp": ["1970-01-01T00:00:00Z", "2020-02-02T00:00:00Z"],
    "google.protobuf.BoolValue": [False, True],
    "google.protobuf.DoubleValue": [0, "NaN"],
}
STRUCT, VALUE = "google.protobuf.Struct", "google.protobuf.Value"
MESSAGES = ["M0", "M1", "M2"]
KEYS, JSON_SCALARS = ["j", "k"], [True, False, 1, "a", None]
WRAPPERS = [each for each in SCALARS if each.endswith("Value")]
NOTHING = object()


class Field(NamedTuple):
    name: str
    type: str
    form: str


def new_schema(rng):
    def field(number):
        kind = rng.choice(rng.choice([[*SCALARS], [*SCALARS], MESSAGES, MESSAGES, [STRUCT, VALUE]]))
        form = rng.choice(["single", "optional", "repeated", "repeated", "map", "arm", "arm"])
        return Field(f"f_{number}", kind, form)

    schema = {name: [field(n) for n in range(1, 6)] for name in MESSAGES}
    schema["M0"].append(Field("f_6", "M1", "repeated"))
    schema["M1"].append(Field("f_6", rng.choice(WRAPPERS), "single"))
    for fields in schema.values():
        fields.append(Field("f_7", "bool", "single"))  # so that every path can end
    return schema


def source_of(schema):
    forms = {"single": "{}", "arm": "{}", "map": "map<string, {}>"}
    text = 'syntax = "proto3"; package shop; enum Mode { OFF = 0; ON = 1; }'
    for name in ("duration", "struct", "timestamp", "wrappers"):
        text += f'import "google/protobuf/{name}.proto";'
    for name, fields in schema.items():
        plain, arms = "", ""
        for each in fields:
            declared = forms.get(each.form, f"{each.form} {{}}").format(each.type)
            line = f"{declared} {each.name} = {each.name[2:]};"
            if each.form == "arm":
                arms += line
            else:
                plain += line
        text += f"message {name} {{ {plain} {f'oneof choice {{ {arms} }}' if arms else ''} }}"
    return text + "service Shop { rpc Get(M0) returns (M0); }"


def new_json(rng, depth, form=None):
    form = form or rng.choice(["scalar", "scalar", "object", "list"] if depth > 0 else ["scalar"])
    if form == "object":
        return {key: new_json(rng, depth - 1) for key in KEYS if rng.random() < 0.8}
    if form == "list":
        inner = rng.choice(["scalar", "object"])
        return [new_json(rng, depth - 1, inner) for _ in range(rng.randrange(3))]
    return rng.choice(JSON_SCALARS)


def new_value(rng, schema, kind, depth):
    if kind in SCALARS:
        return rng.choice(SCALARS[kind])
    if kind in (STRUCT, VALUE):
        return new_json(rng, 2, "object" if kind == STRUCT else rng.choice(["scalar", "object"]))
    reply = {}
    arm = rng.choice([None, *(each for each in schema[kind] if each.form == "arm")])
    for each in schema[kind]:
        is_set = each is arm if each.form == "arm" else rng.random() < 0.8
        if not is_set or (each.type in MESSAGES and depth == 0):
            continue
        values = [new_value(rng, schema, each.type, depth - 1) for _ in range(3)]
        if each.form == "repeated":
            reply[each.name] = values[: rng.randrange(4)]
        elif each.form == "map":
            reply[each.name] = dict(zip(KEYS[: rng.randrange(3)], values, strict=False))
        else:
            reply[each.name] = values[0]
    return reply


def new_expectation(rng, schema, like, *, forbidden, start="M0"):
    """A path and its value. The path often starts as `like` does."""
    path, kind = [], start
    while kind in MESSAGES:
        shared = [each for each in schema[kind] if [each.name] == like[len(path) : len(path) + 1]]
        choices = schema[kind]
        if shared and shared[0].type not in SCALARS and rng.random() < 0.8:
            choices = shared
        if len(path) >= 2 or (start != "M0" and path):
            choices = [each for each in schema[kind] if each.type not in MESSAGES]
        field = rng.choice(choices)
        path += [field.name, rng.choice(KEYS)] if field.form == "map" else [field.name]
        kind = field.type
        if field.form == "arm" and rng.random() < 0.4:
            return path, IsSet()
        if kind in MESSAGES and forbidden and rng.random() < 0.03:
            return path, IsSet() if field.form == "arm" else Ambiguous()
        if kind in MESSAGES and forbidden and rng.random() < 0.5:
            return path, [new_mapping(rng, schema, kind) for _ in range(rng.choice([1, 1, 2]))]
        if kind in MESSAGES and not forbidden and field.form == "repeated" and rng.random() < 0.1:
            return path, [
                Whole(f_7=rng.choice(["true", "false"])) for _ in range(rng.choice([1, 2]))
            ]
    if kind not in SCALARS:
        path += rng.choices(KEYS, k=rng.randrange(1 if kind == STRUCT else 0, 3))
        if forbidden and rng.random() < 0.3:
            keys = rng.sample(KEYS, rng.choice([1, 2]))
            return path, [Mapping({key: text_of(rng.choice(JSON_SCALARS)) for key in keys})]
    values = [text_of(each) for each in SCALARS.get(kind, JSON_SCALARS)]
    if rng.random() < 0.6:
        return path, rng.choice(values)
    return path, rng.choices(values, k=rng.randrange(0 if field.form == "repeated" else 1, 3))


def new_mapping(rng, schema, kind):
    parts = new_expectations(rng, schema, rng.choice([1, 2]), forbidden=True, start=kind)
    return Mapping({".".join(path): value for path, value in parts})


class IsSet(dict):
    """{} for an arm of a oneof."""


class Ambiguous(dict):
    """{} for another message, under expect-not."""


class Mapping(dict):
    """In a list under expect-not."""


class Whole(dict):
    """A mapping in a list under expect. It has only the field f_7."""


def text_of(value):
    return value if isinstance(value, str) else json.dumps(value)


class WithDefaults(dict):
    """A message of the reply. `get` gives what a path finds in it."""

    def __init__(self, schema, kind, sent):
        super().__init__(sent)
        self._schema, self._fields = schema, {each.name: each for each in schema[kind]}

    def get(self, name, _=None):
        field = self._fields[name]

        def held(value):
            return (
                WithDefaults(self._schema, field.type, value) if field.type in MESSAGES else value
            )

        if field.form == "repeated":
            return [held(each) for each in super().get(name, [])]
        if field.form == "map":
            return {key: held(each) for key, each in super().get(name, {}).items()}
        if name in self:
            return held(self[name])
        another_arm_is_set = field.form == "arm" and any(
            self._fields[n].form == "arm" for n in self
        )
        if another_arm_is_set or field.type in WRAPPERS:
            return NOTHING
        defaults = {kind: values[0] for kind, values in SCALARS.items()} | {VALUE: None}
        return held(defaults.get(field.type, {}))

    def is_only(self, flag):
        """Whether f_7 is `flag`, and every other field is unset."""

        def is_unset(field):
            if field.form in ("repeated", "map"):
                return not self[field.name]
            is_plain = field.form == "single" and "." not in field.type and field.type in SCALARS
            return is_plain and self[field.name] == SCALARS[field.type][0]

        others = [self._fields[name] for name in self if name != "f_7"]
        return text_of(self.get("f_7")) == flag and all(map(is_unset, others))


def look_up(reply, path, picks):
    """`picks` has the index to take in the list at each prefix of a path."""
    for length, name in enumerate(path):
        if isinstance(reply, list):
            index = picks[tuple(path[:length])]
            reply = reply[index] if index < len(reply) else NOTHING
        reply = reply.get(name, NOTHING) if isinstance(reply, dict) else NOTHING
    return reply


def every_pick(paths):
    prefixes = sorted({tuple(path[:n]) for path in paths for n in range(1, len(path))})
    for indexes in itertools.product(range(3), repeat=len(prefixes)):
        yield dict(zip(prefixes, indexes, strict=True))


def is_there(reply, path, written, picks, *, forbidden):
    """Whether what is written is found at the path."""
    if isinstance(written, IsSet):
        holder = look_up(reply, path[:-1], picks)
        if isinstance(holder, list):
            index = picks[tuple(path[:-1])]
            holder = holder[index] if index < len(holder) else NOTHING
        return holder is not NOTHING and path[-1] in holder
    found = look_up(reply, path, picks)
    if found is NOTHING:
        return False
    if isinstance(found, list) and isinstance(written, list) and not (forbidden and written):
        return len(found) == len(written) and all(map(is_same, written, found))
    return any(is_same(value, each) for value in as_list(written) for each in as_list(found))


def is_same(written, found):
    if isinstance(written, Mapping):
        return all(is_anywhere(found, key.split("."), value) for key, value in written.items())
    if isinstance(written, Whole):
        return found.is_only(written["f_7"])
    return text_of(found) == written


def is_anywhere(reply, path, written):
    picks = every_pick([path])
    return any(is_there(reply, path, written, each, forbidden=True) for each in picks)


def as_list(value):
    return value if isinstance(value, list) else [value]


def model(reply, expect, forbid):
    if any(is_anywhere(reply, path, written) for path, written in forbid):
        return False
    return any(
        all(is_there(reply, path, written, picks, forbidden=False) for path, written in expect)
        for picks in every_pick([path for path, _ in expect])
    )


def values_in(written):
    yield written
    if isinstance(written, dict | list):
        for each in written.values() if isinstance(written, dict) else written:
            yield from values_in(each)


def as_written(rng, expectations):
    """Each path dotted or nested, and in either spelling."""
    written = {}
    for path, value in expectations:
        names = [rng.choice([name, name.replace("_", "")]) for name in path]
        if len(names) > 1 and rng.random() < 0.5:
            written.setdefault(names[0], {})[".".join(names[1:])] = value
        else:
            written[".".join(names)] = value
    return written


def compiled(directory, schema):
    """The files as the sidecar reads them, and the reply's class as protobuf alone builds it."""
    data = protoset(directory, source_of(schema)).read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
        pool.Add(file)
    reply = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.M0"))
    return Schema(outline.of_protoset(data)), reply


def new_expectations(rng, schema, count, **how):
    """No path is the start of another, or they could not be written as one mapping."""
    made = []
    for _ in range(count):
        path, value = new_expectation(rng, schema, made[0][0] if made else ["f_6"], **how)
        if not any(path[: len(other)] == other[: len(path)] for other, _ in made):
            made.append((path, value))
    return made


@pytest.mark.parametrize("seed", range(12))
def test_the_evaluator_agrees_with_the_model(shared, seed):
    rng, results = random.Random(seed), Counter()
    schema = new_schema(rng)
    files, reply_class = compiled(shared.directory, schema)
    replies = [new_value(rng, schema, "M0", 2) for _ in range(10)]
    replies += [{"f_6": [{"f_7": True}]}, {"f_6": [{}]}]
    encoded = [json_format.ParseDict(each, reply_class()).SerializeToString() for each in replies]
    replies = [WithDefaults(schema, "M0", each) for each in replies]
    for _ in range(60):
        expect = new_expectations(rng, schema, rng.choice([0, 0, 1, 2, 2]), forbidden=False)
        forbid = new_expectations(rng, schema, rng.choice([0, 1, 1, 2]), forbidden=True)
        method = Method("shop.Shop/Get", {}, as_written(rng, expect), as_written(rng, forbid))
        if any(isinstance(each, Ambiguous) for each in values_in(method.expect_not)):
            with pytest.raises(AmbiguityError):
                Query(method, files)
            continue
        modelled = [model(each, expect, forbid) for each in replies]
        try:
            query = Query(method, files)
        except MistakeError as error:
            says = str(error)
        else:
            judged = [query.objection(each) is None for each in encoded]
            assert judged == modelled, (method, source_of(schema))
            results.update(judged)
            continue
        never_passes = "no reply can meet both" in says and not any(modelled)
        assert never_passes or "says the same of every reply" in says, (says, method)
    assert min(results[True], results[False]) > 20


def test_damaged_replies_are_decoded_as_protobuf_decodes_them_or_refused(shared):
    rng, decoded = random.Random(0), 0
    schema = new_schema(rng)
    _, reply_class = compiled(shared.directory, schema)
    for _ in range(300):
        reply = json_format.ParseDict(new_value(rng, schema, "M0", 1), reply_class())
        data = bytearray(reply.SerializeToString(deterministic=True) or b"\0")
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(DecodeError):
            ours = wire.decode(bytes(data), reply_class, None, wire.Budget(10_000, "{}"))
            assert str(ours) == str(reply_class.FromString(bytes(data)))
            decoded += 1
    assert decoded > 30
