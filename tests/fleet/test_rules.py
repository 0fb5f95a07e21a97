"""The shared rules, against the sidecar's own readers and against Kubernetes' grammar."""

import re
from decimal import Decimal

import pytest

from sidecar.errors import SettingError
from sidecar.fleet import rules
from sidecar.fleet.inject.options import read_option
from sidecar.settings.kinds import Grpc
from tools.generate_rules import for_policy

FORMS = {name: form for form in for_policy()["forms"] for name in form["names"].split()}


def inject_takes(name, text):
    try:
        read_option(name, text, "a test")
    except SettingError:
        return False
    return True


VALUES = {
    "tls": ([*rules.TRUE, *rules.FALSE, "Yes"], ["maybe", "2"]),
    "cache-ttl": (["0", "1.5", ".5S", "1m 30s", "2 seconds", "+250ms"], ["soon", "-1s", "1d"]),
    "refresh-interval": (["Off", "0", "30s"], ["on"]),
    "max-connections": (["1", "4096"], ["0", "1.5", "many"]),
    "liveness-require": (["Serving", "none"], ["strict"]),
    "user-agent": (["a b/1 $x"], ["caf\N{LATIN SMALL LETTER E WITH ACUTE}", "a\nb"]),
    "service": (["a.B", "a, b", "a\nb", '[""]'], []),
    "target": (
        ["9000", ":65535", "grpcs://a.b:1/", "dns:///a:1", "[::1]:1"],
        ["a", ":0", ":65536"],
    ),
    "listen": (["80", ":80", "*:80", "0.0.0.0:80"], [":http", ":65536"]),
    "grpc-listen": (["off", ":8098", "grpc://localhost:1"], ["on"]),
    "spiffe-id": (["spiffe://a.org/b/c"], ["spiffe://a.org", "a/b"]),
    "route": (["/a=readiness", "/a = live, /b=readyz/db", '["/a=startup"]'], ["/a"]),
    "rpc-header": (["A: b, c", 'a: b\n\n"c: d"'], ["a b", "a b: c"]),
    "log-level": (["WARN", "debug"], ["loud"]),
    "log-format": (["json"], ["xml"]),
}


@pytest.mark.parametrize(
    ("name", "text", "valid"),
    [(name, text, True) for name, (good, _) in VALUES.items() for text in good]
    + [(name, text, False) for name, (_, bad) in VALUES.items() for text in bad],
)
def test_the_policy_s_pattern_for_a_setting_agrees_with_its_reader(name, text, valid):
    policy_takes = re.fullmatch(FORMS[name]["pattern"], text, re.ASCII) is not None
    assert (policy_takes, inject_takes(name, text)) == (valid, valid)


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("+1G", "1e9"),
        ("1.5Ki", "1536"),
        (".5", "0.5"),
        ("2.", "2"),
        ("250000u", "0.25"),
        ("1E", "1e18"),
        ("1E3", "1000"),
        ("5e-1", "0.5"),
    ],
)
def test_a_quantity(quantity, expected):
    assert rules.amount(quantity) == Decimal(expected)


@pytest.mark.parametrize("text", ["", "-1", "1K", "1mi", "1 Gi", "1e3m", "9" * 5000])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="such as 100m"):
        rules.amount(text)


@pytest.mark.parametrize("method", ["shop.Shop/Ready", "/shop.Shop/Ready", "shop.Shop.Ready"])
def test_a_check_is_named_as_the_sidecar_names_it(method):
    assert re.search(rules.METHOD_CHECK, method)[0] == Grpc(method=method).default_name()
    assert Grpc().default_name() == rules.EMPTY_SERVICE_CHECK
