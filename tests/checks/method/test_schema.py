"""Checks share a message class, to save memory, only where their types are the very same."""

import gc
import weakref

from sidecar.checks.method import outline
from sidecar.checks.method.schema import Schema
from tests.support.shop import protoset


def reply_class(directory, state_fields):
    """As one check would build it, from its own copy of an app's schema."""
    source = f"""
        syntax = "proto3";
        package shop;
        message State {{ {state_fields} }}
        message Reply {{ State state = 1; }}
        service Shop {{ rpc Get(Reply) returns (Reply); }}
    """
    files = outline.of_protoset(protoset(directory, source).read_bytes())
    return Schema(files).signature("shop.Shop/Get").response


def test_the_same_types_are_built_once(tmp_path):
    assert reply_class(tmp_path, "bool ready = 1;") is reply_class(tmp_path, "bool ready = 1;")


def test_types_with_the_same_names_are_each_read_by_their_own_fields(tmp_path):
    one = reply_class(tmp_path, "bool ready = 1; bool draining = 2;")
    other = reply_class(tmp_path, "bool draining = 1; bool ready = 2;")
    data = one(state={"ready": True}).SerializeToString()
    assert one.FromString(data).state.ready
    assert not other.FromString(data).state.ready


def test_a_class_that_no_check_uses_is_freed(tmp_path):
    built = weakref.ref(reply_class(tmp_path, "bool only_here = 1;"))
    gc.collect()
    assert built() is None
