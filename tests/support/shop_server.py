"""A gRPC app with no health service, whose schema comes from a protoset. See `shop.Shop`."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_reflection.v1alpha import reflection, reflection_pb2

options = json.loads(sys.argv[1])
mode = options["reflection"]
pool = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString(
    Path(options["protoset"]).read_bytes()
).file:
    pool.Add(file)
State, Amounts = (
    message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))
    for name in ("State", "Amounts")
)
servicer = reflection.ReflectionServicer(["shop.Shop"], pool)


def require_token(context):
    token = dict(context.invocation_metadata()).get("authorization")
    if token != options.get("token", token):
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "who are you?")


def echo(request, context):
    require_token(context)
    if State.FromString(request).name == "hang":
        time.sleep(60)
    return request


def get(request, context):
    if State.FromString(request).name != "shop":
        time.sleep(options.get("confusion", 0))
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "ask for the shop by name")
    time.sleep(options.get("delay", 0))
    return json_format.ParseDict(options.get("state", {}), State()).SerializeToString()


def fill(request, context):
    amounts = Amounts.FromString(request)
    pieces = [
        State(ready=True, name="x" * amounts.name_bytes, numbers=[1] * amounts.numbers),
        State(parts=[{"id": "a-part-of-many", "is_up": True}]),
        State(parts=[{}]),
    ]
    counts = [1, amounts.parts, amounts.empty_parts]
    return b"".join(
        piece.SerializeToString() * count for piece, count in zip(pieces, counts, strict=True)
    )


def watch(request, context):
    yield request
    time.sleep(60)


def stall(request, context):
    context.send_initial_metadata([])
    if State.FromString(request).ready:
        yield request
    until_the_caller_leaves(context)


def until_the_caller_leaves(context):
    left = threading.Event()
    if context.add_callback(left.set):
        left.wait(60)


class Deadlock(grpc.ServerInterceptor):
    """gRPC itself still refuses a method that the app lacks."""

    def intercept_service(self, continuation, details):
        hang = grpc.unary_unary_rpc_method_handler(lambda *_: threading.Event().wait())
        return continuation(details) and hang


@cache
def padding():
    """A file that the methods do not need, of just under `schema_bytes`."""
    size = options.get("schema_bytes", 4 << 20)
    file = descriptor_pb2.FileDescriptorProto(name="padding.proto", package="padding")
    if mode == "crowded":
        empty = descriptor_pb2.FileDescriptorProto(message_type=[{}])
        return file.SerializeToString() + empty.SerializeToString() * (size // 2 - 50_000)
    fields = [{"name": f"field_{n:02}", "number": n, "type": 9} for n in range(1, 13)]
    for number in range(size * 4_750 >> 20):
        file.message_type.add(name=f"Message{number}", field=fields)
    return file.SerializeToString()


def reflect(requests, context):
    print("reflected", flush=True)
    require_token(context)
    time.sleep(options.get("reflection_delay", 0))
    for reply in servicer.ServerReflectionInfo(requests, context):
        files = reply.file_descriptor_response.file_descriptor_proto
        if mode == "endless":
            more = descriptor_pb2.FileDescriptorProto(name=str(time.time_ns()))
            more.dependency.append(f"{more.name}+")
            files.append(more.SerializeToString())
        elif files:
            del files[1:]  # so that the imports must be asked for, and one cannot be had
            name = descriptor_pb2.FileDescriptorProto.FromString(files[0]).name
            if name == "private.proto":
                del files[:]
            elif name == "shop.proto" and mode in ("large", "crowded"):
                files.append(padding())
        yield reply


services = {
    "shop.Shop": {
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Get": grpc.unary_unary_rpc_method_handler(get),
        "Fill": grpc.unary_unary_rpc_method_handler(fill),
        "Stall": grpc.unary_stream_rpc_method_handler(stall),
        "Watch": grpc.unary_stream_rpc_method_handler(watch),
    }
}
if mode != "none":
    version = "v1alpha" if mode == "v1alpha" else "v1"
    services[f"grpc.reflection.{version}.ServerReflection"] = {
        "ServerReflectionInfo": grpc.stream_stream_rpc_method_handler(
            reflect,
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
    }
server = grpc.server(
    ThreadPoolExecutor(options.get("workers", 50)),
    interceptors=[Deadlock()] if options.get("deadlocked") else [],
)
server.add_generic_rpc_handlers(
    [grpc.method_handlers_generic_handler(*each) for each in services.items()]
)
if tls := options.get("tls"):
    pair = (Path(tls["key"]).read_bytes(), Path(tls["cert"]).read_bytes())
    server.add_secure_port(options["address"], grpc.ssl_server_credentials([pair]))
else:
    server.add_insecure_port(options["address"])
server.start()
print("listening", flush=True)
server.wait_for_termination()
