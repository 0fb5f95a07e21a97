import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.listener.proxy_protocol import MAX_HEADER, header_length
from tests.support.proxy_headers import V2_SIGNATURE, v2

ports = st.integers(0, 65535)
valid = st.one_of(
    *(
        st.builds(
            lambda *parts: "PROXY {} {} {} {} {}\r\n".format(*parts).encode(),
            *(st.just(f"TCP{v}"), st.ip_addresses(v=v), st.ip_addresses(v=v), ports, ports),
        )
        for v in (4, 6)
    ),
    st.builds(v2, st.sampled_from([0x20, 0x21]), st.integers(0, 255), st.binary(max_size=600)),
)


@given(valid, st.binary())
def test_a_valid_header_is_skipped_exactly(header, rest):
    assert header_length(header + rest) == len(header)


@given(valid)
def test_a_truncated_header_asks_for_more(header):
    assert {header_length(header[:size]) for size in range(len(header))} == {None}


@given(st.sampled_from([b"", b"PROXY ", b"PROXY TCP4 ", V2_SIGNATURE]), st.binary(max_size=200))
def test_random_bytes_get_one_answer_however_they_are_split(start, rest):
    def answer(data):
        try:
            return header_length(data)
        except ValueError:
            return "refused"

    data = start + rest
    answers = [answer(data[:size]) for size in range(len(data) + 1)]
    decided = [each for each in answers if each is not None]
    assert answers == [None] * (len(answers) - len(decided)) + decided[:1] * len(decided)
    assert answer(data + bytes(MAX_HEADER)) is not None


@pytest.mark.parametrize("data", [b"GET", b"POST /", b"PROPFIND", b"\r\nGET", b"\x16\x03\x01"])
def test_other_traffic_is_left_alone(data):
    assert header_length(data) == 0


@pytest.mark.parametrize(
    "data",
    [b"PROXY " + b"x" * 101, b"PROXY HTTP 1\r\n", v2(0x11), v2(0x22), v2(block=bytes(MAX_HEADER))],
)
def test_malformed_headers(data):
    with pytest.raises(ValueError, match="malformed"):
        header_length(data)
