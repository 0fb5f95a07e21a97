"""Asks a server for the files that describe one of its services, in reflection v1 or v1alpha."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from sidecar.checks import grpc_outcomes
from sidecar.checks.channel import REFLECTION_SERVICES
from sidecar.checks.exchange import Exchange
from sidecar.checks.method import outline, wire
from sidecar.checks.method.mistakes import MistakeError, NoServiceError, TooLargeError
from sidecar.checks.method.outline import Outline
from sidecar.checks.method.schema import MAX_SUGGESTIONS, Schema
from sidecar.core.specs import Method
from sidecar.parsing.text import suggest

MAX_QUESTIONS = 200

# Field numbers in reflection's request, and in its response.
_BY_FILENAME, _CONTAINING_SYMBOL, _LIST_SERVICES = 3, 4, 7
_FILES, _SERVICES = 4, 6


class SchemaSource:
    """One service of one server. The checks that want its schema at one moment share one copy.

    The first to ask fetches it, on its own connection. The others join a fetch that is already
    under way, so they get the schema no later than a fetch of their own would have brought it.
    It is let go as soon as the last of them has taken what it needs.
    """

    def __init__(self, method: Method, max_bytes: int) -> None:
        self._method, self._max_bytes = method, max_bytes
        self._fetch: asyncio.Task[Schema] | None = None
        self._users = 0

    @asynccontextmanager
    async def schema(self, exchange: Exchange) -> AsyncIterator[Schema]:
        """Raises MistakeError, AioRpcError, or TimeoutError if another's fetch does not end."""
        self._users += 1
        try:
            if self._fetch is None:
                reflection = _Reflection(exchange, self._max_bytes)
                self._fetch = asyncio.create_task(
                    reflection.schema(self._method.service, self._method.packed_types())
                )
                yield await self._fetch
            else:
                await asyncio.wait([self._fetch], timeout=exchange.time_left())
                if not self._fetch.done() or self._fetch.cancelled():
                    raise TimeoutError
                yield self._fetch.result()
        finally:
            self._users -= 1
            if not self._users:
                self._fetch = None


class _Reflection:
    """One look at a server. Raises MistakeError, or a call's AioRpcError."""

    def __init__(self, exchange: Exchange, max_bytes: int) -> None:
        self._exchange = exchange
        self._max_bytes = self._bytes_left = max_bytes
        self._versions = list(REFLECTION_SERVICES)
        self._questions = 0
        self._budget = outline.new_budget()
        self._found: dict[str, Outline] = {}

    async def schema(self, service: str, types: Iterable[str]) -> Schema:
        """The files of the service and of any of `types` that the app knows, and their imports."""
        try:
            await self._fetch(_CONTAINING_SYMBOL, service)
            if not self._found:
                nearest = suggest(service, await self._services())
                raise NoServiceError(f"the app has no service {service}{nearest}")
            for name in types:
                await self._fetch(_CONTAINING_SYMBOL, name)
            await self._fetch_imports()
        except DecodeError:
            raise MistakeError("the app's reflection gave an answer that cannot be read") from None
        else:
            return Schema([self._found[name] for name in sorted(self._found)])
        finally:
            self._found = {}  # an error's traceback would keep them

    async def _fetch_imports(self) -> None:
        """One that the app does not give out may not matter."""
        asked: set[str] = set()
        while True:
            imports = {name for file in self._found.values() for name in file.imports}
            lacking = imports - self._found.keys() - asked
            if not lacking:
                return
            name = min(lacking)
            asked.add(name)
            await self._fetch(_BY_FILENAME, name)

    async def _fetch(self, question: int, name: str) -> None:
        for data in self._items(await self._ask(question, name), _FILES):
            file = outline.outline(data, self._budget)
            self._found[file.name] = file

    async def _services(self) -> list[str]:
        listed = list(self._items(await self._ask(_LIST_SERVICES, "*"), _SERVICES))
        return [outline.name_of(each, self._budget) for each in listed[:MAX_SUGGESTIONS]]

    def _items(self, reply: bytes, answer: int) -> Iterator[memoryview]:
        """Both kinds of answer are a message with one repeated field."""
        for number, content in wire.delimited(reply, self._budget):
            if number == answer:
                yield from (item for _, item in wire.delimited(content, self._budget))

    async def _ask(self, question: int, name: str) -> bytes:
        self._questions += 1
        if self._questions > MAX_QUESTIONS:
            raise TooLargeError(
                f"the app's schema is too large to fetch in {MAX_QUESTIONS} calls; give a protoset"
            )
        # With a stream of requests, gRPC sometimes reports UNIMPLEMENTED as INTERNAL.
        method: Any = self._exchange.channel.unary_stream(
            f"/{self._versions[0]}/ServerReflectionInfo"
        )
        call = method(
            wire.encode(question, name.encode(errors="replace")),
            timeout=self._exchange.time_left(),
            metadata=self._exchange.headers,
        )
        try:
            reply = await call.read()
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.NOT_FOUND:  # as some servers say it
                return b""
            if grpc_outcomes.looks_too_large(error.code(), error.details() or ""):
                raise self._too_large() from None
            if error.code() is not grpc.StatusCode.UNIMPLEMENTED:
                raise
            del self._versions[0]
            if not self._versions:
                raise MistakeError("the app has no reflection; give a protoset") from None
            return await self._ask(question, name)
        finally:
            call.cancel()
        if not isinstance(reply, bytes):
            return b""
        self._bytes_left -= len(reply)
        if self._bytes_left < 0:
            raise self._too_large()
        return reply

    def _too_large(self) -> TooLargeError:
        limit = f"{self._max_bytes // 1024:,} KiB"
        return TooLargeError(
            f"the app's schema is over {limit}; give a protoset, or raise max-reply"
        )
