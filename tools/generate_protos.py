"""The built-in .proto files, compiled into a Python module of plain values."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

_BYTES_A_LINE = 22


def compiled(folder: Path) -> str:
    """The module's source, not yet formatted."""
    with tempfile.NamedTemporaryFile() as output:
        sources = sorted(each.name for each in folder.glob("*.proto"))
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{output.name}"]
        subprocess.run([*protoc, *sources], cwd=folder, check=True)
        files = FileDescriptorSet.FromString(output.read()).file
    methods = {
        f"{file.package}.{service.name}/{method.name}": file.name
        for file in files
        for service in file.service
        for method in service.method
    }
    entries = "".join(f"{each.name!r}: ({_literal(each.SerializeToString())})," for each in files)
    return "\n".join(
        [
            '"""The .proto files in this folder. Written by `make generate`."""\n',
            f"FILE_OF_METHOD = {methods!r}\n",
            f"FILES = {{{entries}}}",
            '"""Each is a serialized FileDescriptorProto."""\n',
        ]
    )


def _literal(data: bytes) -> str:
    starts = range(0, len(data), _BYTES_A_LINE)
    return "\n".join(repr(data[start : start + _BYTES_A_LINE]) for start in starts)
