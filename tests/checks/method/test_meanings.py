"""What expectations mean, and which are mistakes, with no app: the reply is the request."""

import pytest
import yaml
from google.protobuf import json_format

from sidecar.checks.method import outline, wire
from sidecar.checks.method.given import given_schema, known_mistake
from sidecar.checks.method.mistakes import MistakeError, TooLargeError
from sidecar.checks.method.query import MAX_REPLY_VALUES, Query
from sidecar.checks.method.schema import MAX_TYPES, Schema
from sidecar.core.specs import Method
from tests.support.docs import code_blocks
from tests.support.settings import load
from tests.support.shop import SOURCE, protoset

ECHO = "shop.Shop/Echo"
PARTS = "parts: [{id: a, isUp: true}, {id: b}]"
DETAILS = "details: {up: true, n: 2, word: 'true', tags: [a, b], db.host: x, none: null}"
SHARDS = "details: {shards: [{id: 1, up: true}, {id: 2, up: false}]}"

# The reply, the expectations, and whether they pass.
MEANINGS = [
    ("", "expect: {ready: no, name: ''}", True),
    ("name: '007'", "expect: {name: 007}", True),
    ("big_number: 18446744073709551615", "expect: {bigNumber: 18446744073709551615}", True),
    ("big_number: 18446744073709551615", "expect: {bigNumber: 18446744073709551614}", False),
    ("", "expect-not: {big_number: 0}", False),
    # One element has them all, however they are written.
    (PARTS, "expect: {parts.id: a, parts.is_up: true}", True),
    (PARTS, "expect: {parts.id: b, parts.is_up: true}", False),
    (PARTS, "expect: {parts: {id: b, isUp: true}}", False),
    (PARTS, "expect: {parts.id: [b, c], Parts: {is_up: true}}", False),
    (PARTS, "expect-not: {parts.id: c, parts.isUp: false}", False),
    ("", "expect: {parts.id: ''}", False),
    # Lists
    ("mode: 1", "expect: {mode: [OFF, ON]}", True),
    ("name: c", "expect: {name: [a, b]}", False),
    ("name: b", "expect-not: {name: [a, b]}", False),
    ("name: c", "expect-not: {name: [a, b]}", True),
    ("errors: [a]", "expect-not: {errors: [a, b]}", False),
    ("errors: [c]", "expect-not: {errors: [a, b]}", True),
    ("", "expect-not: {errors: [a, b]}", True),
    ("errors: [a, b]", "expect: {errors: [a]}", False),
    ("errors: [a, b]", "expect: {errors: b}, expect-not: {errors: []}", True),
    ("", "expect: {errors: [], by_name: {}}", True),
    ("labels: {a: b}", "expect: {labels: {}}", False),
    (PARTS, "expect-not: {parts: [{id: b}]}", False),
    # A mapping in a list
    (PARTS, "expect-not: {parts: [{is_up: true}]}", False),
    (PARTS, "expect-not: {parts: [{id: c}, {is_up: false}]}", False),
    (PARTS, "expect-not: {parts: [{id: b, is_up: true}]}", True),
    (PARTS, "expect-not: {parts: [{id: [b, c], is_up: false}]}", False),
    ("error: {id: a, is_up: true}", "expect-not: {error: [{id: a}]}", False),
    (SHARDS, "expect-not: {details.shards: [{up: false}]}", False),
    (SHARDS, "expect-not: {details.shards: [{id: 1, up: false}]}", True),
    (PARTS, "expect: {parts: [{id: a, is_up: true}, {id: b}]}", True),
    (PARTS, "expect: {parts: [{id: a}, {id: b}]}", False),
    # An empty mapping
    ("error: {id: a}", "expect-not: {error: {}}", False),
    ("error: {}", "expect-not: {error: {}}", False),
    ("ok: {}", "expect-not: {error: {}}", True),
    ("", "expect-not: {error: {}}", True),
    ("", "expect: {ok: {}}", False),
    ("ok: {id: a}", "expect: {ok: {}}", True),
    ("failure: ''", "expect: {failure: {}}", True),
    ("private: {}", "expect: {private: {}}", True),
    ("", "expect: {spare: {}}", True),
    ("spare: {id: a}", "expect: {spare: {}}", False),
    # Wrappers
    ("", "expect-not: {leads: false}", True),
    ("", "expect: {leads: false}", False),
    ("", "expect: {leads.value: [true, false]}", False),
    ("leads: false", "expect-not: {leads: false}", False),
    ("leads: false", "expect: {leads: false}", True),
    # Oneofs, and absent messages
    ("failure: disk", "expect: {result: OFF}", False),
    ("failure: disk", "expect-not: {result: OFF}", True),
    ("private: {}", "expect: {result: OFF}", False),
    ("result: 0", "expect: {result: OFF}", True),
    ("", "expect: {result: OFF, failure: '', lag.seconds: 0}", True),
    # Maps
    ("", "expect: {by_name.db.is_up: false}", False),
    ("byName: {db: {is_up: true}}", "expect: {by_name: {db.is_up: on}}", True),
    ("byName: {db.shop: {is_up: true}}", "expect: {by_name: {db.shop: {is_up: true}}}", True),
    ("labels: {shop.test/role: main}", "expect: {labels.shop.test/role: main}", True),
    ("labels: {shop.test/role: main}", "expect-not: {labels: {shop.test/role: main}}", False),
    # Floats
    ("load: NaN", "expect-not: {load: NaN}", False),
    ("load: NaN", "expect: {load: NaN}", True),
    ("load: 0.1", "expect: {load: 0.1}, expect-not: {load: [NaN, Infinity]}", True),
    # JSON
    (DETAILS, "expect-not: {details.up: true}", False),
    (DETAILS, "expect: {details: {up: yes, n: 2.0, word: true, tags: a, none: null}}", True),
    (DETAILS, "expect: {details.n: [1, 2], details.tags: [a, b]}", True),
    (DETAILS, "expect: {details.up: 1}", False),
    (DETAILS, "expect: {details.absent: null}", False),
    (DETAILS, "expect-not: {details.tags: [b, c]}", False),
    (DETAILS, "expect-not: {details: {db.host: x}}", False),
    (SHARDS, "expect: {details.shards: {id: 1, up: true}}", True),
    (SHARDS, "expect: {details.shards: {id: 2, up: true}}", False),
    # A Struct's own fields, as 0.2.0 needed them.
    (DETAILS, "expect: {details.fields.up.bool_value: true, details.fields.word: true}", True),
    (DETAILS, "expect-not: {details.fields.up: true}", False),
    (DETAILS, "expect: {details.fields.n.bool_value: false}", False),
    # An enum that the schema lacks still has numbers.
    ("level: 1", "expect: {level: 1}", True),
]
MISTAKES = [
    ("expect: {ready.more: true}", "there is no field more"),
    ("expect: {mode: MAYBE}", "MAYBE"),
    ("expect: {by_name: a}", "add one of its keys"),
    ("expect-not: {by_name.db.is_upp: true}", "did you mean is_up?"),
    ("expect-not: {by_name.db.typo.is_up: true}", "there is no field typo"),
    ("expect: {mode: []}", "never matches"),
    ("expect-not: {mode: []}", "never matches"),
    ("expect: {ready: [true, false]}", "the same of every reply"),
    ("expect-not: {ready: [yes, no]}", "the same of every reply"),
    ("expect: {mode: ON}, expect-not: {mode: [1, 0]}", "no reply can meet both"),
    ("expect: {errors: [a, b]}, expect-not: {errors: b}", "no reply can meet both"),
    ("expect: {errors: []}, expect-not: {errors: []}", "no reply can meet both"),
    ("expect: {big_number: 1, bigNumber: 2}", "no reply can meet both"),
    ("expect: {parts: [], parts.id: a}", "no reply can meet both"),
    ("expect: {result: ON, failure: ''}", "only one field of outcome"),
    ("expect: {ok: {}, error: {}}", "only one field of verdict"),
    ("expect: {ok: {}}, expect-not: {ok: {}}", "no reply can meet both"),
    ("expect: {parts: [{id: a, is_up: true}]}, expect-not: {parts: [{id: a}]}", "no reply can"),
    ("expect-not: {spare: {}}", "could mean that the message is set, or that it is empty"),
    ("expect-not: {by_name.db: {}}", "could mean"),
    ("expect-not: {parts: [{}]}", "could mean"),
    ("expect-not: {parts: [{is_upp: true}]}", "parts: is_upp: there is no field is_upp"),
    ("expect: {private.id: 1}", "hidden.Private of private is missing"),
    ("expect-not: {private: ''}", "hidden.Private of private is missing"),
    ("request: {nam: a}", "request: there is no field nam"),
    ("request: {level: HIGH}", "hidden.Level of level is missing"),
    ("request: {extra: {valid: true}}", "an Any needs"),
    ("request: {extra: {'@type': [a]}}", "an Any needs"),
    ("request: {extra: {'@type': a/offers.Copon}}", "missing from the schema"),
    ("request: {extra: {'@type': a/offers.Coupon, vlid: no}}", "did you mean valid?"),
    ("request: {extra: {'@type': a/google.protobuf.Duration}}", 'needs "value"'),
    ("request: {lag: [1]}", "request: "),
    ("request: {parts: a}", "request: "),
]


def files_of(path):
    return Schema(outline.of_protoset(path.read_bytes()))


def query(files, keys, method=ECHO):
    """Its scalars are all text, as a config file's are."""
    written = yaml.load(f"{{{keys}}}", yaml.BaseLoader)
    parts = (written.get(each, {}) for each in ("request", "expect", "expect-not"))
    return Query(Method(method, *parts), files)


@pytest.fixture(scope="module")
def files(shared):
    return files_of(protoset(shared.directory, imports=False))


@pytest.fixture(scope="module")
def encode(shared):
    state = files_of(protoset(shared.directory)).signature(ECHO).response
    return lambda text: json_format.ParseDict(
        yaml.safe_load(f"{{{text}}}"), state()
    ).SerializeToString()


@pytest.mark.parametrize(("reply", "keys", "passes"), MEANINGS)
def test_meaning(files, encode, reply, keys, passes):
    assert (query(files, keys).objection(encode(reply)) is None) == passes


@pytest.mark.parametrize(("keys", "says"), MISTAKES)
def test_mistake(files, keys, says):
    with pytest.raises(MistakeError) as raised:
        query(files, keys)
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "keys", "says"),
    [
        ("mode: 1", "expect: {mode: OFF}", "mode to be OFF, but the reply has ON"),
        ("", "expect: {name: [a, b]}", "name to be 'a' or 'b', but the reply has ''"),
        ("failure: a", "expect: {result: 0}", "result to be OFF, but the reply has nothing there"),
        ("errors: [a]", "expect: {errors: []}", "errors to be empty, but the reply has ['a']"),
        ("", "expect: {errors: [a]}", "errors to be exactly ['a'], but the reply has []"),
        (
            "errors: [c, a]",
            "expect-not: {errors: [a, b]}",
            "errors not to contain 'a' or 'b', but the reply has ['a']",
        ),
        ("lag: 2s", "expect: {lag: 1s}", "lag to be {seconds: 1}, but the reply has {seconds: 2}"),
        (
            "leads: false",
            "expect-not: {leads: false}",
            "leads not to be false, but the reply has false",
        ),
        ("", "expect: {ok: {}}", "ok to be set, but the reply has nothing there"),
        ("error: {}", "expect-not: {error: {}}", "error not to be set, but the reply has it set"),
        (
            "error: {id: disk}",
            "expect-not: {error: {}}",
            'error not to be set, but the reply has {id: "disk"}',
        ),
        (
            PARTS,
            "expect-not: {parts: [{is_up: false}]}",
            'parts not to contain {is_up: false}, but the reply has [{id: "b"}]',
        ),
        (
            PARTS,
            "expect: {name: '', parts: {id: b, is_up: true}}",
            "one element with parts.id: 'b' and parts.is_up: true,"
            " but no element of the reply has them all",
        ),
    ],
)
def test_an_objection_says_what_was_there(files, encode, reply, keys, says):
    assert query(files, keys).objection(encode(reply)) == f"expected {says}"


@pytest.mark.parametrize(
    ("states", "passes"),
    [(["AVAILABLE"], False), (["AVAILABLE", "LOADING"], False), (["END", "AVAILABLE"], True)],
)
def test_the_manuals_example_waits_for_one_version(tmp_path, config_file, states, passes):
    source = """
    syntax = "proto3";
    package tensorflow.serving;
    enum State { UNKNOWN = 0; LOADING = 1; AVAILABLE = 2; END = 3; }
    message Spec { string name = 1; }
    message Request { Spec model_spec = 1; }
    message Version { int64 version = 1; State state = 2; }
    message Reply { repeated Version model_version_status = 1; }
    service ModelService { rpc GetModelStatus(Request) returns (Reply); }
    """
    files = files_of(protoset(tmp_path, source))
    (check,) = load("--config", config_file(code_blocks("checks.md", "yaml")[1])).checks
    versions = [{"version": n, "state": state} for n, state in enumerate(states, 1)]
    reply = files.signature(check.kind.method.name).response(model_version_status=versions)
    objection = Query(check.kind.method, files).objection(reply.SerializeToString())
    assert (objection is None) == passes


def test_etcds_newest_fields_are_built_in():
    files = given_schema(Method("etcdserverpb.Maintenance/Status"))
    keys = "expect: {storageVersion: 3.6.0, dbSizeQuota: 5, downgradeInfo.enabled: true}"
    reply = b"\x5a\x053.6.0\x60\x05\x6a\x02\x08\x01"  # fields 11, 12 and 13
    assert query(files, keys, "etcdserverpb.Maintenance/Status").objection(reply) is None


def test_groups_and_required_fields_that_are_not_read(tmp_path):
    source = """
    syntax = "proto2";
    package shop;
    message State {
      required int32 unread = 1;
      repeated group Item = 2 { optional group Inner = 3 { optional int32 n = 4; } }
      optional group Other = 5 { optional int32 n = 6; }
      optional int32 last = 7 [default = 9];
    }
    service Shop { rpc Echo(State) returns (State); }
    """
    files = files_of(protoset(tmp_path, source))
    request = "request: {unread: 1, item: [{}, {inner: {n: 3}}], other: {n: 1}}"
    right, wrong = (
        query(files, f"{request}, expect: {{item.inner.n: {n}, last: 9}}") for n in (3, 4)
    )
    assert right.objection(right.request) is None
    assert "has 0, 3" in wrong.objection(wrong.request)


def test_the_width_of_a_type_counts_only_where_whole_messages_are_compared(tmp_path):
    fields = "".join(f"string f{n} = {n};" for n in range(3, 800))
    files = files_of(protoset(tmp_path, SOURCE.replace("is_up = 2;", f"is_up = 2; {fields}")))
    rows = wire.encode(5, wire.encode(1, b"a")) * (MAX_REPLY_VALUES // 2)
    assert query(files, "expect: {parts.id: a}").objection(rows) is None
    assert query(files, "expect-not: {parts: [{f700: a}]}").objection(rows) is None
    with pytest.raises(TooLargeError, match="declare more than 640,000 fields"):
        query(files, "expect: {parts: [{id: a}]}").objection(rows)


@pytest.mark.parametrize(
    ("expect", "forbid", "never"),
    [
        ({"a": {"b": "x"}}, {"a.b": ["x", "y"]}, True),
        ({"a": []}, {"a": []}, True),
        ({"a": ["x", "y"]}, {"a": "x"}, False),
        ({"a": []}, {"a": "x"}, False),
        ({"a": "x"}, {"b": "x"}, False),
    ],
)
def test_some_contradictions_need_no_schema(expect, forbid, never):
    assert (known_mistake(Method(ECHO, {}, expect, forbid)) is not None) == never


def test_the_limit_on_a_reply_is_exact(files):
    asking = query(files, "expect: {parts.id: ''}")
    assert asking.objection(wire.encode(5, b"") * MAX_REPLY_VALUES) is None
    with pytest.raises(TooLargeError):
        asking.objection(wire.encode(5, b"") * (MAX_REPLY_VALUES + 1))


def test_only_the_types_that_a_method_reaches_count(tmp_path):
    many = "".join(f"message M{n} {{}}" for n in range(MAX_TYPES))
    arms = "".join(f"M{n} m{n} = {n + 1};" for n in range(MAX_TYPES))
    source = f"{SOURCE} {many} message Many {{ oneof any {{ {arms} }} }}"
    files = files_of(protoset(tmp_path, source))
    assert query(files, "request: {extra: {'@type': a/shop.Many}}").objection(b"") is None
    with pytest.raises(TooLargeError, match="more than 1,000 types"):
        query(files, "request: {extra: {'@type': a/shop.Many, m0: {}}}")
