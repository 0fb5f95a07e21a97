"""The apps for `peak.py`: each answer is as large as its check may read, and all come at once."""

import asyncio
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2
from grpc_reflection.v1alpha import reflection_pb2

from sidecar.checks.method.query import MAX_REPLY_VALUES
from sidecar.checks.method.wire import encode
from sidecar.transport.stream import MAX_REPLY

options = json.loads(sys.argv[1])
limits = options["limits"]
SLACK = 512
"""For the headers that gRPC adds, and for tags and lengths."""
everyone = asyncio.Barrier(options["count"])
arrivals = []


async def until_everyone_is_here():
    """Or until no more come, since a check's first call is made without a schema."""
    waiting = asyncio.create_task(everyone.wait())
    arrivals.append(waiting)
    try:
        seen = 0
        while not waiting.done() and seen < len(arrivals):
            seen = len(arrivals)
            await asyncio.wait([waiting], timeout=3)
        if waiting.done() and waiting.result() == 0:
            print("all at once", flush=True)
    finally:
        waiting.cancel()


def answering(kind, reply):
    async def handler(request, context):
        padding = [("padding", "x" * (limits[kind]["headers"] - SLACK))]
        context.set_trailing_metadata(padding)
        await context.send_initial_metadata(padding)
        await context.write(reply(limits[kind]["reply"] - 16))
        await until_everyone_is_here()

    return grpc.unary_stream_rpc_method_handler(handler)


@cache
def health(size):
    return b"\x08\x01" + encode(2, bytes(size))


@cache
def flat(size):
    return encode(1, b"x" * size)


@cache
def rows(size):
    count = min(MAX_REPLY_VALUES // 2, size // 6)
    return encode(5, encode(1, b"x" * max(1, size // count - 6))) * count


@cache
def schema():
    """The shop's files, and one that fills the limit with definitions."""
    files = descriptor_pb2.FileDescriptorSet.FromString(Path(options["protoset"]).read_bytes()).file
    needed = [each.SerializeToString() for each in files]
    room = max(each["schema"] for each in limits.values()) - sum(map(len, needed)) - SLACK
    padding = descriptor_pb2.FileDescriptorProto(name="padding.proto", package="padding")
    fields = [{"name": f"field_{n:02}", "number": n, "type": 9} for n in range(1, 13)]
    first = padding.message_type.add(name="Message00000", field=fields)
    for number in range(1, min(room // (first.ByteSize() + 3), 19_900)):
        padding.message_type.add(name=f"Message{number:05}", field=fields)
    found = {"file_descriptor_proto": [*needed, padding.SerializeToString()]}
    return reflection_pb2.ServerReflectionResponse(
        file_descriptor_response=found
    ).SerializeToString()


async def reflect(request, context):
    await context.write(schema())


async def web(reader, writer):
    with suppress(ConnectionError):
        if (await reader.readuntil(b"\r\n\r\n")).startswith(b"GET"):
            head, body = limits["http"]["headers"] - SLACK, limits["http"]["reply"]
            writer.write(b"HTTP/1.1 200 OK\r\nA: %s\r\n\r\n%s" % (b"x" * head, b"a" * (body - 1)))
            last = b"a"
        else:
            writer.write(b"a" * (MAX_REPLY - 1))
            last = b"!"
        await until_everyone_is_here()
        writer.write(last)
        await reader.read()
    writer.close()


async def main():
    services = {
        "grpc.health.v1.Health": {"Check": answering("health", health)},
        "shop.Shop": {"Echo": answering("flat", flat), "Get": answering("rows", rows)},
        "grpc.reflection.v1.ServerReflection": {
            "ServerReflectionInfo": grpc.unary_stream_rpc_method_handler(reflect)
        },
    }
    handlers = [grpc.method_handlers_generic_handler(*each) for each in services.items()]
    server = grpc.aio.server(handlers=handlers)
    if tls := options["tls"]:
        pair = (Path(tls["key"]).read_bytes(), Path(tls["cert"]).read_bytes())
        server.add_secure_port(options["grpc"], grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(options["grpc"])
    await server.start()
    async with await asyncio.start_server(web, *options["web"].split(":"), backlog=512):
        print("listening", flush=True)
        await server.wait_for_termination()


asyncio.run(main())
