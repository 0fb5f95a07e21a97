"""A connection's states, stepped by hand where the gate would."""

import asyncio
import math
import socket
import ssl
from contextlib import suppress

import pytest

from sidecar.core.specs import Limits
from sidecar.credentials.tls import TlsLayer
from sidecar.listener.connection import Connection, State
from tests.support.lines import LARGE, Caller, Lines, until
from tests.support.proxy_headers import HEADERS, V1

LIMITS = Limits(max_connections=1, header_timeout=100, idle_timeout=1000)


class Pair(Caller):
    """A caller, and its connection."""

    def __init__(self, uses_tls):
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        theirs.setblocking(False)
        self.protocol = None
        self.connection = Connection(
            theirs, LIMITS, self._new_protocol, lambda _: None, uses_tls=uses_tls
        )
        self.connection.read()

    def _new_protocol(self, connection):
        self.protocol = Lines(connection)
        return self.protocol

    async def reach(self, state):
        await until(lambda: self.connection.state is state)

    def time_left(self):
        return self.connection.deadline - asyncio.get_running_loop().time()


@pytest.fixture
async def new_pair():
    pairs = []

    def make(uses_tls=False):
        pairs.append(Pair(uses_tls))
        return pairs[-1]

    yield make
    for each in pairs:
        each.connection.abort()
        each.sock.close()


@pytest.mark.parametrize(
    ("sent", "state", "time_left"),
    [
        (V1[:9], State.OPENING, 100),
        (b"hal", State.ASKING, 100),
        (b"wait\n", State.WAITING, math.inf),
        (b"large\n", State.SENDING, 100),
        (b"a\n", State.QUEUED, 1000),
        (b"linger\n", State.LINGERING, 100),
    ],
)
async def test_each_state_has_its_deadline_and_can_be_aborted(new_pair, sent, state, time_left):
    pair = new_pair().send(sent)
    await pair.reach(state)
    assert pair.time_left() == pytest.approx(time_left, abs=30)
    pair.connection.abort()
    await pair.read_to_end()
    assert pair.connection.state is State.CLOSED
    await until(lambda: pair.protocol is None or pair.protocol.is_lost)


async def test_a_later_question_has_one_deadline_from_its_first_byte(new_pair):
    pair = new_pair()
    assert await pair.ask(b"a\n") == b"a\n"
    pair.connection.resume()
    assert (pair.connection.state, pair.time_left() > 900) == (State.IDLE, True)
    await pair.send(b"b").reach(State.ASKING)
    deadline = pair.connection.deadline
    pair.send(b"c").connection.read()
    assert (pair.connection.deadline, pair.time_left() <= 100) == (deadline, True)


async def test_the_next_question_waits_for_the_answer_to_be_taken_and_for_the_gate(new_pair):
    pair = new_pair().send(b"large\nnext\n")
    await pair.reach(State.SENDING)
    pair.connection.resume()
    taken = b""
    while len(taken) < len(LARGE):
        taken += await pair.receive()
    assert (pair.connection.state, pair.protocol.questions) == (State.QUEUED, [b"large"])
    pair.connection.resume()
    assert (taken, await pair.receive()) == (LARGE, b"next\n")


async def test_the_last_answer_is_sent_whole(new_pair):
    pair = new_pair().send(b"large\n")
    pair.connection.is_last = True
    await pair.reach(State.CLOSING)
    assert (await pair.read_to_end(), pair.connection.state) == (LARGE, State.CLOSED)


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
async def test_a_proxy_header_is_skipped_however_it_is_split(new_pair, header):
    data = header + b"bye\n"
    splits = [[data[:at], data[at:]] for at in range(1, len(data))]
    for pieces in [*splits, [bytes([byte]) for byte in data]]:
        pair = new_pair()
        for piece in pieces:
            pair.send(piece).connection.read()
        assert await pair.read_to_end() == b"bye\n", pieces


async def test_only_one_proxy_header_is_skipped(new_pair):
    pair = new_pair()
    pair.send(V1).connection.read()
    assert await pair.ask(V1) == V1


async def test_lingering_frees_the_question_and_ends_when_too_much_follows(new_pair):
    pair = new_pair().send(b"linger\n" + bytes(20_000))
    assert await pair.read_to_end() == b"linger\n"
    await until(lambda: pair.protocol.is_lost)
    assert pair.connection.state is State.LINGERING
    await pair.send(bytes(60_000)).reach(State.CLOSED)


async def test_giving_way_answers_a_caller_who_waits_and_closes_any_other(new_pair):
    waiting, asking = new_pair().send(b"wait\n"), new_pair().send(b"hal")
    await waiting.reach(State.WAITING)
    for each in (waiting, waiting, asking):
        each.connection.give_way()
    await waiting.reach(State.QUEUED)
    assert (await waiting.receive(), await asking.receive()) == (b"hurried\n", b"")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(
    ("question", "answers"), [(b"", b""), (b"hal", b""), (b"a\nb\n", b"a\nb\n")]
)
async def test_close_notify_ends_it_after_the_answers(new_pair, ca, version, question, answers):
    context = ssl.create_default_context(cafile=ca.cert)
    context.verify_flags, context.maximum_version = ssl.VERIFY_DEFAULT, version
    pair, client = new_pair(uses_tls=True), TlsLayer(context, "localhost")
    client.decrypt(b"")
    await pair.send(client.encrypt()).reach(State.AWAITING_TLS)
    pair.connection.start_tls(ca.issue().server_context())
    while not client.established:
        client.decrypt(await pair.ask(client.encrypt()))
    pair.send(client.encrypt(question, last=True))  # and the socket stays open

    await until(lambda: pair.connection.resume() or pair.connection.state is State.CLOSED)
    client._incoming.write(await pair.read_to_end())
    received = b""
    with suppress(ssl.SSLZeroReturnError):  # the sidecar's own close_notify; its absence raises
        while chunk := client.session.read():
            received += chunk
    assert received == answers
