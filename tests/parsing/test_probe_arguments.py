"""The old tool's command lines: Go's syntax, and each rule that it exits 1 on."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.parsing.duration import format_duration
from sidecar.parsing.goflags import duration
from sidecar.parsing.headers import Header
from sidecar.parsing.probe_arguments import FLAGS, Arguments, parse_arguments


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("", {}),
        ("--service a -service=b=c", {"service": "b=c"}),
        ("-service -tls", {"service": "-tls"}),
        ("-service= -user-agent ''", {"user_agent": ""}),
        ("-tls -tls=F -gzip=1 --v", {"gzip": True, "verbose": True}),
        ("-tls false -gzip", {"tls": True, "ignored": ("false", "-gzip")}),
        ("-- -tls", {"ignored": ("-tls",)}),
        ("- -tls", {"ignored": ("-", "-tls")}),
        (
            "-connect-timeout 1m.5s -rpc-timeout=+250ms",
            {"connect_timeout": 60.5, "rpc_timeout": 0.25},
        ),
        (
            "-rpc-header 'A:  b:c' -rpc-header=a:",
            {"rpc_headers": (Header("a", "b:c"), Header("a", ""))},
        ),
        ("-version -tls-no-verify", {"version": True, "tls_no_verify": True}),
    ],
)
def test_valid_command_lines(line, fields):
    assert parse_arguments(["-addr=:1", *shlex.split(line)]) == Arguments(":1", **fields)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("-addr=", "-addr not specified"),
        ("-addr", "flag needs an argument: -addr"),
        ("-adr=:1", "flag provided but not defined: -adr; did you mean -addr?"),
        ("'-service x'", "-service=VALUE"),
        ("---tls", "bad flag syntax"),
        ("-=x", "bad flag syntax"),
        ("-h", "-help"),
        ("-tls=yes", "neither true nor false"),
        ("-rpc-timeout=5", "not a duration"),
        ("-rpc-timeout=5S", "not a duration"),
        ("-rpc-timeout=3000000h", "too long"),
        ("-rpc-timeout=0", "-rpc-timeout must be greater than zero (specified: 0s)"),
        ("-connect-timeout=-1.5s", "-connect-timeout must be greater than zero (specified: -1.5s)"),
        ("-rpc-header=SECRET", '"name: value"'),
        ("'-rpc-header a: SECRET'", "-rpc-header=VALUE"),
        ("-tls-no-verify", "specified -tls-no-verify without specifying -tls"),
        ("-tls-ca-cert=a", "specified -tls-ca-cert without specifying -tls"),
        ("-tls-client-cert=a", "specified -tls-client-cert without specifying -tls"),
        ("-tls-server-name=a", "specified -tls-server-name without specifying -tls"),
        ("-tls -tls-client-cert=a", "without specifying -tls-client-key"),
        ("-tls -tls-client-key=a", "without specifying -tls-client-cert"),
        ("-tls -tls-client-cert=a -tls-client-key=-----BEGIN.SECRET", "not its content"),
        ("-tls -tls-no-verify -tls-ca-cert=a", "cannot specify -tls-ca-cert with -tls-no-verify"),
        ("-tls -tls-no-verify -tls-server-name=a", "cannot specify -tls-server-name with"),
        ("-tls -alts", "cannot specify -tls with -alts"),
        ("-tls -spiffe", "cannot specify -tls with -spiffe"),
        ("-alts -spiffe", "cannot specify -alts with -spiffe"),
    ],
)
def test_invalid_command_lines(line, said):
    with pytest.raises(ValueError, match=r".") as raised:
        parse_arguments(["-addr=:1", *shlex.split(line)])
    assert said in str(raised.value)
    assert "SECRET" not in str(raised.value)


@given(st.integers(0, 10**14))
def test_a_duration_reads_back_as_go_prints_it(nanos):
    assert duration(format_duration(nanos / 1e9)) == nanos / 1e9


@given(st.fixed_dictionaries({"addr": st.text(min_size=1), "service": st.text()}), st.data())
def test_every_spelling_and_order_means_the_same(values, data):
    dashes = st.sampled_from(["-", "--"])
    groups = [[data.draw(dashes) + "gzip" + data.draw(st.sampled_from(["", "=1", "=True"]))]]
    for name, value in values.items():
        flag = data.draw(dashes) + name
        groups.append(data.draw(st.sampled_from([[flag, value], [f"{flag}={value}"]])))
    argv = [word for group in data.draw(st.permutations(groups)) for word in group]
    assert parse_arguments(argv) == Arguments(**values, gzip=True)


VALUES = st.text() | st.text("0123456789.+-hmsun") | st.sampled_from(["true", "a: b"])
NAMES = st.sampled_from([f"-{name}" for name in FLAGS])


@given(st.lists(NAMES | VALUES | st.builds("{}={}".format, NAMES | st.just("-"), VALUES)))
def test_any_command_line_is_a_usable_value_or_one_printable_line(argv):
    try:
        outcome = parse_arguments(["-addr=:1", *argv])
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.isprintable()
    elif not outcome.version:
        assert outcome.addr
        assert min(outcome.connect_timeout, outcome.rpc_timeout) > 0
