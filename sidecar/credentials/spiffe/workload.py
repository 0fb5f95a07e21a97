"""One stream to the Workload API, which reconnects, and what it last said."""

import asyncio
import logging
import os
import random
from typing import Any, NamedTuple
from urllib.parse import quote as quote_url

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from sidecar.credentials.spiffe.news import AgentLog
from sidecar.errors import SettingError
from sidecar.parsing.address import Address, UnixAddress, parse_agent
from sidecar.parsing.protos.compiled import FILES
from sidecar.parsing.text import quote
from sidecar.process.channel_options import EVERY_CHANNEL

VARIABLE = "SPIFFE_ENDPOINT_SOCKET"

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0
"""Between streams. An agent attests each new one, for every pod of its node."""

_OPTIONS = (*EVERY_CHANNEL, ("grpc.default_authority", "localhost"))
# In a pool of its own, since a program that embeds the sidecar may have the real messages.
_FILE = descriptor_pool.DescriptorPool().AddSerializedFile(FILES["spiffe.proto"])
_REPLY = message_factory.GetMessageClass(_FILE.message_types_by_name["Reply"])


class Svid(NamedTuple):
    """The certificates and the key are in DER."""

    domain: str
    chain: bytes
    key: bytes
    bundles: dict[str, bytes]
    """The roots of each trust domain, its own first."""


def domain_of(spiffe_id: str) -> str:
    return spiffe_id.removeprefix("spiffe://").partition("/")[0]


def default_address() -> Address:
    """Raises SettingError."""
    if not (text := os.environ.get(VARIABLE)):
        raise SettingError(f"spiffe needs the agent's address; set spiffe-socket or {VARIABLE}")
    try:
        return parse_agent(text)
    except ValueError as error:
        raise SettingError(f"{VARIABLE}: {quote(text)} is not valid: {error}") from None


def next_pause(pause: float, stream_lasted: float) -> float:
    """Only a stream that lasts ends the back-off, since an agent may answer and fail in turns."""
    if stream_lasted >= LONGEST_PAUSE:
        return FIRST_PAUSE
    return min(max(pause * 2, FIRST_PAUSE), LONGEST_PAUSE)


class Workload:
    """An agent that is away leaves the last SVID in use. One that withdraws it does not."""

    def __init__(self, address: Address) -> None:
        self.svid: Svid | None = None
        self.problem: str | None = None
        self.answered = asyncio.Event()
        """The agent has answered, or failed to, at least once."""
        self._address = address
        self._log = AgentLog()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._follow())

    async def close(self) -> None:
        self._log.close()
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _follow(self) -> None:
        """Ends only when it is cancelled."""
        clock, pause = asyncio.get_running_loop().time, 0.0
        while True:
            began = clock()
            try:
                await self._listen()
            except (Exception, asyncio.CancelledError) as error:
                if self._task is not None and self._task.cancelling():
                    raise
                # gRPC raises CancelledError for a call that ends unasked.
                self._fail(f"could not be followed, which is a bug in the sidecar: {error!r}")
            pause = next_pause(pause, clock() - began)
            await asyncio.sleep(random.uniform(pause / 2, pause))  # so that pods fall out of step

    async def _listen(self) -> None:
        """One stream, to its end."""
        try:
            async with grpc.aio.insecure_channel(self._uri(), _OPTIONS) as channel:
                fetch: Any = channel.unary_stream("/SpiffeWorkloadAPI/FetchX509SVID")
                async for reply in fetch(b"", metadata=[("workload.spiffe.io", "true")]):
                    self._take(_REPLY.FromString(reply))
            self._fail("ended the stream")
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.PERMISSION_DENIED:
                self._withdraw()
            else:
                self._fail(f"cannot be used ({error.code().name})")
        except (DecodeError, UnicodeDecodeError, OSError):
            self._fail("gave no answer that can be read")

    def _take(self, reply: Any) -> None:
        """Each reply replaces all that came before. The first SVID is the default one."""
        if not reply.svids:
            self._withdraw()
            return
        first = reply.svids[0]
        spiffe_id = first.spiffe_id.decode()
        domain = domain_of(spiffe_id)
        bundles = {domain: first.bundle}
        for each in reply.federated_bundles:
            bundles.setdefault(domain_of(each.key.decode()), each.value)
        if self.problem:
            self._log.note(logging.INFO, f"spiffe: the agent gave the SVID of {quote(spiffe_id)}")
        self.svid = Svid(domain, first.chain, first.key, bundles)
        self.problem = None
        self.answered.set()

    def _withdraw(self) -> None:
        self.svid = None
        self._fail("gives this container no identity; check its registration's selectors")

    def _fail(self, what: str) -> None:
        problem = f"spiffe: the agent at {self._address} {what}"
        if problem != self.problem:
            effect = "; the last SVID stays in use" if self.svid else ""
            self._log.note(logging.WARNING, problem + effect)
        self.problem = problem
        self.answered.set()

    def _uri(self) -> str:
        if isinstance(self._address, UnixAddress):
            return f"unix:{quote_url(self._address.path)}"
        return str(self._address)
