"""The gate in this process, with a protocol that is not HTTP."""

import asyncio
import socket
import ssl

import pytest

from sidecar.core.specs import Limits
from sidecar.listener.connection import State
from sidecar.listener.gate import MAX_LARGE, Gate
from sidecar.listener.sockets import bind
from sidecar.parsing.address import ListenAddress
from tests.support.lines import LARGE, Caller, Lines, until

BULK = b"z" * 5000


class Rig:
    def __init__(self, tls=None, max_connections=512, header_timeout=3600, idle_timeout=3600):
        sockets = bind("listen", ListenAddress("127.0.0.1", 0))
        self.address = sockets[0].getsockname()
        self.protocols, self.callers = [], []
        limits = Limits(max_connections, header_timeout, idle_timeout)
        self.gate = Gate(sockets, self._new_protocol, limits, tls)

    async def __aenter__(self):
        self.gate.start()
        return self

    async def __aexit__(self, *_):
        await self.gate.close()
        for caller in self.callers:
            caller.sock.close()

    def call(self, data=b""):
        """The loop does not turn meanwhile, so the caller is in the backlog."""
        self.callers.append(Caller(socket.create_connection(self.address)).send(data))
        return self.callers[-1]

    def in_state(self, state):
        return [each for each in self.protocols if each.connection.state is state]

    def _new_protocol(self, connection):
        self.protocols.append(Lines(connection))
        return self.protocols[-1]


async def test_a_question_has_a_deadline_that_trickling_does_not_move():
    async with Rig(header_timeout=0.2) as rig:
        idle, slow, mute = rig.call(b"a\n"), rig.call(b"a\nb"), rig.call()
        assert (await idle.receive(), await slow.receive()) == (b"a\n", b"a\n")
        await until(lambda: slow.is_closed or not slow.send(b"b"))
        assert await mute.receive() == b""
        assert await idle.ask(b"c\n") == b"c\n"


async def test_a_wait_for_a_check_has_no_deadline_and_a_wait_for_the_reader_has():
    async with Rig(header_timeout=0.2) as rig:
        waiting, _ = rig.call(b"wait\n"), rig.call(b"large\n")
        await until(lambda: rig.in_state(State.CLOSED))
        (protocol,) = rig.in_state(State.WAITING)
        protocol.answer(b"late\n")
        assert await waiting.receive() == b"late\n"


async def test_an_idle_connection_is_closed_in_the_end():
    async with Rig(idle_timeout=0.05) as rig:
        assert await rig.call(b"a\n").read_to_end() == b"a\n"


async def test_at_the_cap_the_longest_idle_connection_makes_room():
    async with Rig(max_connections=3) as rig:
        first, second, third = rig.call(), rig.call(), rig.call()
        for each in (first, second, third, first):
            assert await each.ask(b"a\n") == b"a\n"
        assert await rig.call().ask(b"b\n") == b"b\n"
        assert [each.is_closed for each in (first, second, third)] == [False, True, False]


async def test_if_all_are_waiting_the_longest_waiting_is_answered_to_make_room():
    async with Rig(max_connections=2) as rig:
        first, _, prober = rig.call(b"wait\n"), rig.call(b"wait\n"), rig.call(b"a\n")
        assert (await prober.receive(), await first.receive()) == (b"a\n", b"hurried\n")
        assert len(rig.in_state(State.WAITING)) == 1


@pytest.mark.parametrize(
    ("sent", "state"),
    [(BULK, State.ASKING), (b"wait" + BULK + b"\n", State.WAITING), (b"large\n", State.SENDING)],
    ids=["unfinished", "waiting", "unread"],
)
async def test_only_so_many_connections_may_be_large(sent, state):
    async with Rig() as rig:
        small = rig.call(b"sm")
        for _ in range(MAX_LARGE + 10):
            rig.call(sent)

        def gave_way():
            return rig.in_state(State.CLOSED) + rig.in_state(State.IDLE)

        await until(lambda: len(gave_way()) == 10)
        assert await small.ask(b"all\n") == b"small\n"
        await until(lambda: len(rig.in_state(state)) == MAX_LARGE)


async def test_waiting_and_resting_connections_share_that_bound():
    async with Rig() as rig:
        waiting = rig.call(b"wait" + BULK + b"\n")
        await until(lambda: rig.in_state(State.WAITING))
        resting = [rig.call(BULK) for _ in range(MAX_LARGE)]
        assert await waiting.receive() == b"hurried\n"
        assert not any(each.is_closed for each in resting)


@pytest.mark.parametrize("max_connections", [512, 8])
async def test_finishing_answers_the_whole_backlog(max_connections):
    async with Rig(max_connections=max_connections) as rig:
        callers = [rig.call(b"a\n") for _ in range(200)]
        await rig.gate.finish()
        assert [await each.read_to_end() for each in callers] == [b"a\n"] * 200
        with pytest.raises(ConnectionRefusedError):
            rig.call()


async def test_finishing_waits_for_a_slow_asker_and_a_slow_reader_but_for_no_idler():
    async with Rig() as rig:
        idle, _, asker, reader = rig.call(b"a\n"), rig.call(), rig.call(b"b"), rig.call(b"large\n")
        assert await idle.receive() == b"a\n"
        finishing = asyncio.create_task(rig.gate.finish())
        assert not (await asyncio.wait([finishing], timeout=0.05))[0]
        assert await asker.send(b"\n").read_to_end() == b"b\n"
        assert not (await asyncio.wait([finishing], timeout=0.6))[0]
        reading = asyncio.create_task(reader.read_to_end())
        await asyncio.wait_for(finishing, 30)
        await rig.gate.close()
        assert await reading == LARGE


async def test_finishing_ends_with_the_header_timeout():
    async with Rig(header_timeout=0.1) as rig:
        rig.call(b"hal")
        reader = rig.call(b"large\n")
        await asyncio.wait_for(rig.gate.finish(), 30)
        await rig.gate.close()
        assert len(await reader.read_to_end()) < len(LARGE)


async def test_a_surprise_while_the_files_are_read_is_logged_and_stops_no_handshake(ca, caplog):
    class Files:
        current = ca.issue().server_context

        async def refresh(self):
            raise KeyError("surprise")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca.cert)
    async with Rig(tls=Files()) as rig, asyncio.timeout(30):
        for _ in range(2):
            reader, writer = await asyncio.open_connection(*rig.address, ssl=context)
            writer.write(b"bye\n")
            assert await reader.read() == b"bye\n"
            writer.close()
            await writer.wait_closed()
    assert "KeyError: 'surprise'" in caplog.text
