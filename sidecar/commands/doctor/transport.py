"""The steps below the app's protocol: name, connection, TLS and HTTP/2."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from sidecar.commands.doctor import advice, sniff
from sidecar.commands.doctor.findings import (
    Finding,
    Outcome,
    Step,
    failed,
    listing,
    of_observation,
    passed,
)
from sidecar.commands.doctor.listeners import why_refused
from sidecar.core.specs import GrpcSpec, KindSpec, Peer
from sidecar.core.vocabulary import Fault, Observation
from sidecar.credentials.tls import ClientContext
from sidecar.parsing.address import TcpAddress
from sidecar.parsing.duration import format_duration
from sidecar.transport import faults
from sidecar.transport.connect import Endpoint, connect
from sidecar.transport.dial import Dialer, absence
from sidecar.transport.stream import Stream

_FROZEN_FIX = (
    "it is frozen (stopped, deadlocked or starved of CPU): take a thread dump, or restart it"
)

_Attempt = Callable[[], Awaitable[Finding | Observation]]
"""A step. An observation is a fault that is explained afterwards, outside the step's time."""


class Transport:
    """One connection to a check's target. Each step may take up to `patience` seconds."""

    def __init__(
        self, kind: KindSpec, peer: Peer, client: ClientContext | None, patience: float
    ) -> None:
        self._kind, self._peer = kind, peer
        self._client = client
        self._patience = patience
        self._setting = kind.address_setting
        self._endpoints: list[Endpoint] = []
        self._closing = ExitStack()
        self._greeting = b""

    async def walk(self) -> list[Step]:
        """The steps, up to the first that fails."""
        plan: dict[str, _Attempt] = {"name": self._name, "connection": self._connection}
        if self._client is not None:
            plan["tls"] = self._tls
        if isinstance(self._kind, GrpcSpec):
            plan["http2"] = self._http2
        steps = []
        with self._closing:
            for name, attempt in plan.items():
                started = time.monotonic()
                try:
                    async with asyncio.timeout(self._patience):
                        result = await attempt()
                except TimeoutError:
                    result = self._silence(name)
                except OSError as error:
                    explain = faults.of_lookup if name == "name" else faults.of_connecting
                    result = explain(error)
                seconds = time.monotonic() - started
                if isinstance(result, Observation):
                    self._closing.close()  # the app may take one connection at a time
                    result = await self._explain(name, result)
                steps.append(Step(name, seconds, result))
                if result.outcome is Outcome.FAILED:
                    break
        return steps

    async def explain_refusal(self, fault: Observation) -> Finding:
        """Why either side ended TLS."""
        if fault.is_a(Fault.PLAINTEXT):
            deadline = asyncio.get_running_loop().time() + self._patience
            if (absent := await absence(self._endpoints, deadline)) is not None:
                return of_observation(absent)
            greeting = b""
            if isinstance(self._kind, GrpcSpec):
                greeting = await sniff.greet_in_plaintext(self._endpoints, self._patience)
            return advice.wants_plaintext(self._kind, greeting)
        _, theirs = await sniff.try_tls(self._peer, self._endpoints, self._patience)
        ours_ends = self._client.expires if self._client else None
        return advice.of_tls(fault, self._peer.server_name, theirs, ours_ends)

    async def wanted_tls(self) -> Finding | None:
        """The finding, if the check is in plaintext and the app speaks TLS."""
        if self._client is not None:
            return None
        speaks_tls, theirs = await sniff.try_tls(self._peer, self._endpoints, self._patience)
        return advice.wants_tls(self._kind, theirs) if speaks_tls else None

    async def _name(self) -> Finding:
        address = self._peer.address
        self._endpoints = await Dialer(self._peer).resolve()
        if not isinstance(address, TcpAddress):
            return passed("a Unix socket")
        hosts = list(dict.fromkeys(sockaddr[0] for _, sockaddr in self._endpoints))
        literal = hosts == [address.host]
        return passed("an IP address" if literal else f"{address.host} is {listing(hosts)}")

    async def _connection(self) -> Finding:
        self._stream: Stream = await connect(self._endpoints)
        sock = self._closing.enter_context(self._stream.sock)
        if not isinstance(self._peer.address, TcpAddress):
            return passed("connected")
        try:
            return passed(f"connected to {TcpAddress(*sock.getpeername()[:2])}")
        except OSError:  # already reset, as the next step will find
            return passed("connected")

    async def _tls(self) -> Finding | Observation:
        assert self._client is not None
        if not await self._stream.start_tls(self._client, self._peer.server_name):
            return self._stream.refusal() or faults.CLOSED
        assert self._stream.tls is not None
        verified = self._peer.tls is not None and self._peer.tls.verify
        trust = f"verified for {self._peer.server_name}" if verified else "not verified"
        theirs = advice.describe(sniff.certificate_of(self._stream))
        return passed(f"{self._stream.tls.session.version()}, {trust}", *theirs)

    async def _http2(self) -> Finding | Observation:
        self._greeting = await sniff.greet(self._stream)
        if sniff.is_http2(self._greeting):
            return passed("the app speaks HTTP/2")
        return self._stream.refusal() or faults.CLOSED

    async def _explain(self, step: str, fault: Observation) -> Finding:
        if fault.is_a(Fault.NOT_LISTENING):
            refused = why_refused(self._peer.address, self._endpoints, self._setting)
            return refused if self._endpoints else of_observation(fault)
        if step in ("name", "connection"):
            return of_observation(fault)
        if not fault.is_a(Fault.CLOSED):
            return await self.explain_refusal(fault)
        # TLS first: nginx answers plaintext on its TLS port in HTTP/1.
        return await self.wanted_tls() or advice.not_http2(self._greeting)

    def _silence(self, step: str) -> Finding:
        waited = format_duration(self._patience)
        if step == "name":
            return failed(f"DNS gave no answer in {waited}", faults.NO_RESOLVER.hint)
        if step == "connection":
            fix = "a firewall drops the connection, or the app is frozen and its backlog is full"
            return failed("the connection is neither accepted nor refused", fix)
        detail = f"the kernel accepted the connection, but the app said nothing in {waited}"
        return failed(detail, _FROZEN_FIX, "a server of another protocol may be silent too")
