"""One call to a method that should be unary, with its request and reply as bytes."""

from typing import Any

import grpc

from sidecar.checks.exchange import Exchange
from sidecar.checks.method.mistakes import MistakeError

_Code = grpc.StatusCode

RAN_OUT_OF_TIME = (_Code.DEADLINE_EXCEEDED, _Code.CANCELLED)


async def reply_to(exchange: Exchange, name: str, request: bytes, *, is_unary: bool) -> bytes:
    """Raises MistakeError or AioRpcError. `is_unary` is whether a schema says so.

    It is called as a stream, or a method that is one would look like an app that hangs.
    """
    method: Any = exchange.channel.unary_stream(f"/{name}")
    call = method(request, timeout=exchange.time_left(), metadata=exchange.headers)
    first = None
    try:
        first = await call.read()
        if isinstance(first, bytes) and await call.read() is grpc.aio.EOF:
            return first
    except grpc.aio.AioRpcError as error:
        if error.code() is _Code.UNIMPLEMENTED:
            raise MistakeError(f"the app has no method {name}") from None
        stayed_open = first is not None and error.code() in RAN_OUT_OF_TIME
        if is_unary or not stayed_open:
            raise
    finally:
        call.cancel()
        first = None  # a traceback would keep it
    raise MistakeError(f"{name} is a streaming method")
