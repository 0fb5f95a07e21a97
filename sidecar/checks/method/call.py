"""Calls the method and judges its reply, with a schema that is given or comes from reflection."""

import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import DEADLINE_SLACK, NO_SUCH_METHOD
from sidecar.checks.exchange import Exchange
from sidecar.checks.method import built_in, outcomes, outline
from sidecar.checks.method.freshness import Freshness
from sidecar.checks.method.mistakes import (
    ContradictionError,
    MissingTypeError,
    MistakeError,
    NoServiceError,
    TooLargeError,
)
from sidecar.checks.method.outline import Outline
from sidecar.checks.method.query import Query, types_in
from sidecar.checks.method.reflection import Reflection
from sidecar.checks.method.turns import Answers, NoTurnError, Reading
from sidecar.core.specs import Method
from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.credentials.rotation import File, read_file
from sidecar.errors import SettingError
from sidecar.parsing.text import escape
from sidecar.transport import faults

_Code = grpc.StatusCode

_HEAD_START = 1 / 4
"""The call has so much of the timeout to itself, even on a server with one worker."""
_FAIR_SHARE = 3 / 4
"""With less of the timeout than this, an app that does not answer is not to blame."""

_SMALL_REPLY = 2048
"""In bytes. Judging one takes too little time to be worth a thread."""
_WORKER = ThreadPoolExecutor(1, "method")
"""For large replies, and for schemas. With one for all checks, their memory does not add up."""


class MethodCall:
    """Raises SettingError for a wrong name or value that a protoset or a built-in schema shows."""

    def __init__(self, method: Method, turn_to_read: asyncio.Lock) -> None:
        self._method = method
        self._needs_schema = bool(method.request or method.expect or method.expect_not)
        self._reflects = method.protoset is None and method.name not in built_in.METHODS
        self._replies, self._schemas = Answers(turn_to_read), Answers(turn_to_read)
        self._query: Query | None = None
        self._fingerprint = b""
        self._freshness = Freshness()
        self._problem: Observation | None = None
        """Why the last reflection failed, or why the check does not fit the schema."""
        self._returned: Observation | None = None
        """What `__call__` last returned, which `_freshness` has been told of already."""
        if not self._reflects:
            self._use_given_schema()

    def _use_given_schema(self) -> None:
        try:
            self._query = Query(self._method, _given_files(self._method))
        except (ContradictionError, MissingTypeError, TooLargeError) as error:
            # A config file with one of these started 0.2.0, so they fail only their own check.
            self._problem = outcomes.of_mistake(error)
        except MistakeError as error:
            raise SettingError(f"method {self._method.name}: {escape(str(error))}") from None

    async def __call__(self, exchange: Exchange) -> Observation:
        if self._reflects:
            self._returned = await self._ask_and_reflect(exchange)
            return self._returned
        return self._in_view_of_the_schema(await self._ask(exchange))

    def run_ended(self, seen: Observation) -> None:
        """A run may end before the call, as when there is no connection. That counts as well."""
        if seen is not self._returned:
            self._freshness.note(seen.reason)

    async def _ask_and_reflect(self, exchange: Exchange) -> Observation:
        """The call goes first and has the whole timeout, so reflection costs the app nothing.

        If reflection is due already, it does not wait for the end of a slow call.
        """
        clock = asyncio.get_running_loop().time
        timeout = exchange.time_left()
        first_query = self._query
        reflected = worked = False
        asking = asyncio.create_task(self._ask(exchange))
        try:
            head_start = timeout * _HEAD_START if self._is_due() else None
            await asyncio.wait([asking], timeout=head_start)
            if asking.done():
                self._freshness.note(asking.result().reason)
            if self._is_due() and not _found_nobody(asking):
                worked = await self._reflect(exchange)
                # The pause after a failure spares the app. Here the app was not at fault.
                reflected = self._problem is not faults.NO_TURN
            if self._needs_schema and self._query is not first_query:
                asking.cancel()
                seen = await self._ask_again(exchange, timeout)
            else:
                seen = await asking
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        self._freshness.note(seen.reason)
        if reflected:
            self._freshness.note_reflection(clock(), worked=worked)
        return self._in_view_of_the_schema(seen)

    def _is_due(self) -> bool:
        """A method that needs no schema is looked up only to suggest the right name."""
        wanted = self._needs_schema or self._freshness.reason is Reason.UNIMPLEMENTED
        return wanted and self._freshness.is_due(asyncio.get_running_loop().time())

    def _in_view_of_the_schema(self, seen: Observation) -> Observation:
        """`seen`, or the problem with the schema where that explains it or puts it in doubt."""
        if self._problem is None:
            return seen
        if not self._needs_schema:
            return self._problem if seen.is_a(Fault.MISTAKE) else seen
        is_stale = not self._freshness.may_pass(asyncio.get_running_loop().time())
        if seen.is_a(Fault.NO_SCHEMA) or (seen.reason is Reason.SERVING and is_stale):
            return self._problem
        return seen

    async def _ask_again(self, exchange: Exchange, timeout: float) -> Observation:
        """With a new schema, in what is left of the timeout."""
        has_fair_time = exchange.time_left() >= timeout * _FAIR_SHARE
        seen = await self._ask(exchange)
        if seen.reason is Reason.TIMEOUT and not has_fair_time:
            return outcomes.NO_TIME_LEFT
        return seen

    async def _ask(self, exchange: Exchange) -> Observation:
        query = self._query
        if self._needs_schema and query is None:
            return await _ask_anything(exchange)
        request = query.request if query else b""
        try:
            with self._replies.reading(exchange) as reading:
                reply = await _answer(exchange, reading, self._method.name, request)
                objection = await _objection(query, reply) if query else None
        except NoTurnError:
            return faults.NO_TURN
        except MistakeError as error:
            return outcomes.of_mistake(error)
        except DecodeError:
            return outcomes.MISTAKE.because("the reply does not fit the schema")
        except grpc.aio.AioRpcError as error:
            if error.code() is _Code.NOT_FOUND:
                return outcomes.NOT_FOUND.because(error.details())
            return await exchange.explain(error)
        return outcomes.NO_MATCH.because(objection) if objection else outcomes.MATCH

    async def _reflect(self, exchange: Exchange) -> bool:
        """Whether the app gave its schema. If not, the last one is kept."""
        service = self._method.name.partition("/")[0]
        try:
            with self._schemas.reading(exchange) as reading:
                files = await Reflection(exchange, reading).files(service, types_in(self._method))
                await self._use_reflected_schema(files)
        except (MistakeError, NoTurnError, grpc.aio.AioRpcError) as error:
            matters = self._needs_schema or isinstance(error, NoServiceError)
            self._problem = _why_no_schema(error, exchange) if matters else None
            if self._query is None:
                self._fingerprint = b""  # so that the check's own mistake is found again
            return False
        return True

    async def _use_reflected_schema(self, files: list[Outline]) -> None:
        fingerprint = _fingerprint(files)
        if fingerprint != self._fingerprint:  # each pool that is built leaves some memory behind
            loop = asyncio.get_running_loop()
            try:
                self._query = await loop.run_in_executor(_WORKER, Query, self._method, files)
                self._problem = None
            except MistakeError as error:
                self._query, self._problem = None, outcomes.of_mistake(error)
            self._fingerprint = fingerprint
        elif self._query is not None:
            self._problem = None


def _found_nobody(asking: asyncio.Task[Observation]) -> bool:
    return asking.done() and asking.result().reason is Reason.UNREACHABLE


async def _objection(query: Query, reply: bytes) -> str | None:
    if len(reply) <= _SMALL_REPLY:
        return query.objection(reply)
    return await asyncio.get_running_loop().run_in_executor(_WORKER, query.objection, reply)


async def _ask_anything(exchange: Exchange) -> Observation:
    """With no schema there is no request, but that must not hide the app's death."""
    call: Any = exchange.channel.unary_unary(NO_SUCH_METHOD)
    try:
        await call(b"", timeout=exchange.time_left(), metadata=exchange.headers)
    except grpc.aio.AioRpcError as error:
        if error.code() in (_Code.UNAVAILABLE, _Code.DEADLINE_EXCEEDED):
            return await exchange.explain(error)
    return outcomes.NO_SCHEMA


async def _answer(exchange: Exchange, reading: Reading, name: str, request: bytes) -> bytes:
    """Called as a stream, or a method that is one would look like an app that hangs."""
    method: Any = exchange.channel.unary_stream(f"/{name}")
    call = method(request, timeout=exchange.time_left(), metadata=exchange.headers)
    first = None
    try:
        first = await reading.first_message(call)
        is_unary = first is not None and await call.read() is grpc.aio.EOF
    except grpc.aio.AioRpcError as error:
        if error.code() is _Code.UNIMPLEMENTED:
            raise MistakeError(f"the app has no method {name}") from None
        stayed_open = error.code() in (_Code.DEADLINE_EXCEEDED, _Code.CANCELLED)
        if first is None or not stayed_open:
            raise
        is_unary = False
    finally:
        call.cancel()
    if not is_unary or first is None:
        raise MistakeError(f"{name} is a streaming method")
    return first


def _why_no_schema(
    error: MistakeError | NoTurnError | grpc.aio.AioRpcError, exchange: Exchange
) -> Observation:
    """Never a reason that can fail liveness: only the call itself is evidence against the app."""
    if isinstance(error, MistakeError):
        return outcomes.of_mistake(error)
    if isinstance(error, NoTurnError):
        return faults.NO_TURN
    answer = grpc_outcomes.of_answer(error.code(), error.details() or "")
    if answer.reason is Reason.DENIED:
        return answer.because(f"reflection: {error.details()}")
    if exchange.time_left() <= DEADLINE_SLACK:
        return outcomes.SLOW_REFLECTION
    return outcomes.NO_SCHEMA.because(f"{error.code().name}: {error.details()}")


def _fingerprint(files: list[Outline]) -> bytes:
    digest = hashlib.blake2b()
    for each in files:
        digest.update(each.data)
    return digest.digest()


def _given_files(method: Method) -> list[Outline]:
    if method.protoset is None:
        return outline.of_files(each.SerializeToString() for each in built_in.FILES)
    file = read_file(File("protoset", method.protoset))
    try:
        return outline.of_protoset(file.data)
    except DecodeError:
        raise file.error("is not a protoset; make one with protoc --descriptor_set_out") from None
