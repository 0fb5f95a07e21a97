"""The test's handle on an app that has methods to check, and no health service."""

import json
import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

from tests.support.processes import free_port

SOURCE = """
syntax = "proto3";
package shop;
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/wrappers.proto";
import "private.proto";
message State {
  enum Mode { OFF = 0; ON = 1; }
  message Part { string id = 1; bool is_up = 2; }
  string name = 1;
  bool ready = 2;
  uint64 big_number = 3;
  Mode mode = 4;
  repeated Part parts = 5;
  repeated string errors = 6;
  map<string, Part> by_name = 7;
  float load = 8;
  google.protobuf.Duration lag = 9;
  oneof outcome { hidden.Private private = 10; Mode result = 11; string failure = 12; }
  map<string, string> labels = 13;
  google.protobuf.Struct details = 14;
  google.protobuf.Any extra = 15;
  repeated int64 numbers = 16;
  hidden.Level level = 17;
  google.protobuf.BoolValue leads = 18;
  oneof verdict { Part ok = 19; Part error = 20; }
  optional Part spare = 21;
}
message Amounts { int32 parts = 1; int32 empty_parts = 2; int32 name_bytes = 3; int32 numbers = 4; }
service Shop {
  rpc Echo(State) returns (State);
  rpc Get(State) returns (State);
  rpc Fill(Amounts) returns (State);
  rpc Stall(State) returns (State);
  rpc Watch(State) returns (stream State);
}
"""
_OTHERS = {
    "private.proto": "package hidden; message Private {} enum Level { LOW = 0; HIGH = 1; }",
    "coupon.proto": "package offers; message Coupon { bool valid = 1; }",
}


def protoset(directory, source=SOURCE, *, imports=True):
    """Without `imports` it lacks private.proto, which the app's reflection withholds too."""
    folder = Path(tempfile.mkdtemp(dir=directory))
    (folder / "shop.proto").write_text(source)
    for name, text in _OTHERS.items():
        (folder / name).write_text(f'syntax = "proto3"; {text}')
    well_known = resources.files("grpc_tools") / "_proto"
    flags = [f"-I{folder}", f"-I{well_known}", f"-o{folder}/shop.protoset"]
    if imports:
        flags.append("--include_imports")
    assert protoc.main(["protoc", *flags, "shop.proto", "coupon.proto"]) == 0
    return folder / "shop.protoset"


class Shop:
    """An app that keeps its address from one `start` to the next. Its methods are:

    Echo: replies with its request, unless the name is "hang".
    Get: replies with the option `state` if the name is "shop", and otherwise INVALID_ARGUMENT.
    Fill: replies `ready: true`, and as much of everything else as its request asks for.
    Stall: sends its headers, and also its reply if the request says `ready`, and then hangs.
    """

    def __init__(self, spawn, directory):
        self.address = f"127.0.0.1:{free_port()}"
        self.process = None
        self._spawn, self._directory = spawn, directory

    def start(self, reflection="v1", source=SOURCE, **options):
        """Replaces the run before, if there is one.

        `reflection` is v1, v1alpha, none, endless (ever more imports), large (a schema of nearly
        4 MiB, within the limits) or crowded (two million empty messages). The options are tls,
        token, workers, state, schema_bytes, and the seconds of Get's delay, of its confusion before
        an error, and of reflection_delay. With `deadlocked`, no handler ever returns.
        """
        self.kill()
        options |= {"address": self.address, "reflection": reflection}
        options["protoset"] = protoset(self._directory, source)
        script = Path(__file__).with_name("shop_server.py")
        self.process = self._spawn(sys.executable, script, json.dumps(options, default=str))
        self.process.wait_log("listening")
        return self

    def kill(self):
        if self.process is not None:
            self.process.kill()

    @property
    def reflections(self):
        return self.process.log.count("reflected")
