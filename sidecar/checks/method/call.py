"""Calls the method and judges its reply, with a schema that is given or comes from reflection.

A check that has a request or expectations cannot be judged without a schema. But the lack of one
must not hide a dead or deadlocked app, and the time that reflection takes must not be held against
a live one. So every run begins with the call, as well as it can be made, and the call has the whole
timeout. Reflection runs beside it when `Freshness` says that it is due. If that brings a new
schema, the call is made again in the time that is left.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

import grpc
from google.protobuf.message import DecodeError

from sidecar.checks import grpc_outcomes, worker
from sidecar.checks.channel import DEADLINE_SLACK, NO_SUCH_METHOD
from sidecar.checks.exchange import Exchange
from sidecar.checks.method import outcomes
from sidecar.checks.method.freshness import Freshness
from sidecar.checks.method.given import given_schema
from sidecar.checks.method.mistakes import (
    AmbiguityError,
    ContradictionError,
    MissingTypeError,
    MistakeError,
    NoServiceError,
    TooLargeError,
)
from sidecar.checks.method.query import Query
from sidecar.checks.method.reflection import SchemaSource
from sidecar.checks.method.schema import Schema
from sidecar.checks.method.unary import RAN_OUT_OF_TIME, reply_to
from sidecar.checks.resources import Resources
from sidecar.core.specs import Method, ReadLimits
from sidecar.core.vocabulary import Fault, Observation, Reason
from sidecar.errors import SettingError
from sidecar.parsing.text import escape

_Code = grpc.StatusCode

_HEAD_START = 1 / 4
"""The call has so much of the timeout to itself, even on a server with one worker."""
_FAIR_SHARE = 3 / 4
"""With less of the timeout than this, an app that does not answer is not to blame."""

_FEW_VALUES, _FEW_BYTES = 1_000, 1024 * 1024
"""A reply within both is judged on the spot, in a few milliseconds and a few MiB."""

_STARTS_ANYWAY = (AmbiguityError, ContradictionError, MissingTypeError, TooLargeError)
"""Stored config files may have one of these mistakes, so they fail only their own check."""


class MethodCall:
    """Raises SettingError for a wrong name or value that a protoset or a built-in schema shows."""

    def __init__(self, method: Method, limits: ReadLimits, resources: Resources) -> None:
        self._method = method
        self._worker = resources.worker
        self._needs_schema = bool(method.request or method.expect or method.expect_not)
        self._query: Query | None = None
        self._unjudged_request: bytes | None = b""
        """What to send while there is no query. None if the schema shows that nothing would do."""
        self._fingerprint = b""
        self._freshness = Freshness()
        self._problem: Observation | None = None
        """Why the last reflection failed, or why the check does not fit the schema."""
        self._returned: Observation | None = None
        """What `__call__` last returned, which `_freshness` has been told of already."""
        self._source: SchemaSource | None = None
        if limits.schema_source is None:
            self._use_given_schema()
        else:
            own = SchemaSource(method, limits.schema)
            self._source = resources.schema_sources.setdefault(limits.schema_source, own)

    def _use_given_schema(self) -> None:
        schema = None
        try:
            schema = given_schema(self._method)
            assert schema is not None
            self._query = Query(self._method, schema)
        except _STARTS_ANYWAY as error:
            self._problem = outcomes.of_mistake(error)
            self._unjudged_request = _request_alone(self._method, schema) if schema else None
        except MistakeError as error:
            raise SettingError(f"method {self._method.name}: {escape(str(error))}") from None

    async def __call__(self, exchange: Exchange) -> Observation:
        if self._source is not None:
            self._returned = await self._ask_and_reflect(exchange, self._source)
            return self._returned
        return self._in_view_of_the_schema(await self._ask(exchange))

    def run_ended(self, seen: Observation) -> None:
        """A run may end before the call, as when there is no connection. That counts as well."""
        if seen is not self._returned:
            self._freshness.note(seen.reason)

    async def _ask_and_reflect(self, exchange: Exchange, source: SchemaSource) -> Observation:
        """The call goes first and has the whole timeout, so reflection costs the app nothing.

        If reflection is due already, it does not wait for the end of a slow call.
        """
        clock = asyncio.get_running_loop().time
        timeout = exchange.time_left()
        asked_with = (self._query, self._unjudged_request)
        reflected = worked = False
        asking = asyncio.create_task(self._ask(exchange))
        try:
            head_start = timeout * _HEAD_START if self._is_due() else None
            await asyncio.wait([asking], timeout=head_start)
            if asking.done():
                self._freshness.note(asking.result().reason)
            if self._is_due() and not _found_nobody(asking):
                worked = await self._reflect(exchange, source)
                # The pause after a failure spares the app. Here the app was not at fault.
                reflected = self._problem is not worker.BUSY
            if self._needs_schema and (self._query, self._unjudged_request) != asked_with:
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
            return await self._ask_for_a_sign_of_life(exchange)
        request = query.request if query else b""
        try:
            reply = await reply_to(exchange, self._method.name, request, is_unary=bool(query))
            objection = await self._objection(query, reply, exchange) if query else None
        except worker.BusyError:
            return worker.BUSY
        except MistakeError as error:
            return outcomes.of_mistake(error)
        except DecodeError:
            return outcomes.MISTAKE.because("the reply does not fit the schema")
        except grpc.aio.AioRpcError as error:
            if error.code() is _Code.NOT_FOUND:
                return outcomes.NOT_FOUND.because(error.details())
            return await exchange.explain(error)
        return outcomes.NO_MATCH.because(objection) if objection else outcomes.MATCH

    async def _objection(self, query: Query, reply: bytes, exchange: Exchange) -> str | None:
        if len(reply) <= _FEW_BYTES:
            with suppress(TooLargeError):
                return query.objection(reply, _FEW_VALUES)
        return await self._worker.run(partial(query.objection, reply), exchange.time_left())

    async def _ask_for_a_sign_of_life(self, exchange: Exchange) -> Observation:
        """A reply cannot be judged, but any will show that the method's handler still runs.

        A method that the app lacks would not show that, since gRPC refuses it without a handler.
        It is the last resort, for a check whose own call might hang through no fault of the app's.
        """
        name, request = self._method.name, self._unjudged_request
        if request is None:
            name, request = NO_SUCH_METHOD.lstrip("/"), b""
        try:
            await reply_to(exchange, name, request, is_unary=False)
        except MistakeError:
            pass  # the app has answered
        except grpc.aio.AioRpcError as error:
            if error.code() in (_Code.UNAVAILABLE, *RAN_OUT_OF_TIME):
                return await exchange.explain(error)
        return outcomes.NO_SCHEMA

    async def _reflect(self, exchange: Exchange, source: SchemaSource) -> bool:
        """Whether the app gave its schema. If not, the last one is kept."""
        try:
            async with source.schema(exchange) as schema:
                await self._use_reflected_schema(schema, exchange)
        except (MistakeError, TimeoutError, worker.BusyError, grpc.aio.AioRpcError) as error:
            matters = self._needs_schema or isinstance(error, NoServiceError)
            self._problem = _why_no_schema(error, exchange) if matters else None
            if self._query is None:
                self._fingerprint = b""  # so that the check's own mistake is found again
            return False
        return True

    async def _use_reflected_schema(self, schema: Schema, exchange: Exchange) -> None:
        if schema.fingerprint != self._fingerprint:  # each pool that is built leaves memory behind
            prepare = partial(_prepared, self._method, schema)
            prepared = await self._worker.run(prepare, exchange.time_left())
            self._query, self._unjudged_request, self._problem = prepared
            self._fingerprint = schema.fingerprint
        elif self._query is not None:
            self._problem = None


def _prepared(
    method: Method, schema: Schema
) -> tuple[Query | None, bytes | None, Observation | None]:
    """The query, or else what can still be sent, and the check's mistake."""
    try:
        return Query(method, schema), b"", None
    except MistakeError as error:
        return None, _request_alone(method, schema), outcomes.of_mistake(error)


def _request_alone(method: Method, schema: Schema) -> bytes | None:
    """For a check with a mistake: its request, if the mistake is only in its expectations."""
    try:
        return Query(replace(method, expect={}, expect_not={}), schema).request
    except MistakeError:
        return None


def _found_nobody(asking: asyncio.Task[Observation]) -> bool:
    return asking.done() and asking.result().reason is Reason.UNREACHABLE


def _why_no_schema(error: Exception, exchange: Exchange) -> Observation:
    """Never a reason that can fail liveness: only the call itself is evidence against the app."""
    if isinstance(error, MistakeError):
        return outcomes.of_mistake(error)
    if isinstance(error, worker.BusyError):
        return worker.BUSY
    if not isinstance(error, grpc.aio.AioRpcError):
        return outcomes.SLOW_REFLECTION
    answer = grpc_outcomes.of_answer(error.code(), error.details() or "")
    if answer.reason is Reason.DENIED:
        return answer.because(f"reflection: {error.details()}")
    if exchange.time_left() <= DEADLINE_SLACK:
        return outcomes.SLOW_REFLECTION
    return outcomes.NO_SCHEMA.because(f"{error.code().name}: {error.details()}")
