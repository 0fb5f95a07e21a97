"""From the files that describe a server to the two message classes of one method.

A whole API can take several MiB once it is built, and one import that its server does not give out
would fail all of it. So only the types that the method reaches are decoded and built, and these can
be cut down to the fields that a check names. What a check keeps between runs then depends on the
check, and not on the app. So does the size of each message that it decodes.
"""

import hashlib
import importlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
    MethodDescriptorProto,
    ServiceDescriptorProto,
)
from google.protobuf.message import DecodeError, Message

from sidecar.checks.method import outline, wire
from sidecar.checks.method.mistakes import MistakeError
from sidecar.checks.method.outline import Outline
from sidecar.parsing.text import suggest

MAX_TYPES = 1_000
MAX_VALUES = 50_000
"""In the definitions of those types. A field takes about seven."""
MAX_SUGGESTIONS = 200

_MAX_NAME = 500
_TELLING_FIELDS = 4
"""So many plain fields stay in any case, for the log to say which element failed, or what error."""
_WELL_KNOWN = ("any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")
_FILE_HEAD: wire.Shape = {
    FileDescriptorProto.NAME_FIELD_NUMBER: None,
    FileDescriptorProto.PACKAGE_FIELD_NUMBER: None,
    FileDescriptorProto.OPTIONS_FIELD_NUMBER: None,
    FileDescriptorProto.SYNTAX_FIELD_NUMBER: None,
    FileDescriptorProto.EDITION_FIELD_NUMBER: None,
}


class Signature(NamedTuple):
    request: type[Message]
    response: type[Message]
    missing: Mapping[str, str]
    """The type that the schema lacks, by the full name of each field that has one."""


class _Definition(NamedTuple):
    """A top-level message, enum or service, with whatever is nested in it."""

    file: Outline
    position: int
    """A view of its bytes would double the memory that a large schema takes."""


class Schema:
    """A set of files, with an index of their definitions that is made when it is first needed."""

    def __init__(self, files: list[Outline]) -> None:
        self._files = files

    @cached_property
    def fingerprint(self) -> bytes:
        digest = hashlib.blake2b()
        for each in self._files:
            digest.update(each.data)
        return digest.digest()

    def signature(
        self, name: str, packed: Iterable[str] = (), fields: Iterable[str] | None = None
    ) -> Signature:
        """Raises MistakeError.

        `packed` names more types to build, where they exist. With `fields`, each message keeps only
        the fields of these names, in any spelling. The others are unknown fields to it.
        """
        try:
            method = self._method(name)
            builder = _Builder(self._index.types, fields)
            service = name.partition("/")[0]
            wanted = []
            for written in (method.input_type, method.output_type):
                found = builder.include(written, scope=service)
                if found is None:
                    raise MistakeError(f"the type {written.lstrip('.')} is missing from the schema")
                wanted.append(found.name)
            for each in packed:
                builder.include(each, scope="")
            request_name, response_name = wanted
            response = _message_class(response_name, builder.build())
            pool: Any = response.DESCRIPTOR.file.pool
            request = message_factory.GetMessageClass(pool.FindMessageTypeByName(request_name))
        except (KeyError, TypeError, CycleError, DecodeError, RecursionError) as error:
            problem = f"the schema of {name} is incomplete or not valid: {error}"
            raise MistakeError(problem) from None
        return Signature(request, response, builder.missing)

    @cached_property
    def _index(self) -> "_Index":
        index = _Index({}, {})
        names = wire.Budget(2 * outline.MAX_DEFINITIONS, "the schema has more than {} names")
        for file in [*self._files, *_well_known(self._files)]:
            for kind, position, data in file.definitions():
                by_package = index.services if kind == outline.SERVICE else index.types
                by_name = by_package.setdefault(file.package, {})
                by_name[outline.name_of(data, names)] = _Definition(file, position)
        return index

    def _method(self, name: str) -> MethodDescriptorProto:
        service_name, _, method_name = name.partition("/")
        package, _, short_name = service_name.rpartition(".")
        services = self._index.services
        definition = services.get(package, {}).get(short_name)
        if definition is None:
            known = (f"{_join(p, each)}/{method_name}" for p in services for each in services[p])
            nearest = suggest(name, list(islice(known, MAX_SUGGESTIONS)))
            raise MistakeError(f"there is no method {name}{nearest}")
        budget = wire.Budget(MAX_VALUES, "the service's definition has more than {} values")
        _, data = definition.file.definition_at(definition.position)
        service = wire.decode(data, ServiceDescriptorProto, None, budget)
        return _unary(service, service_name, method_name)


_Definitions = dict[str, dict[str, _Definition]]
"""By package, and then by name."""


class _Index(NamedTuple):
    types: _Definitions
    services: _Definitions


_classes_in_use: WeakValueDictionary[tuple[str, bytes], type[Message]] = WeakValueDictionary()


def _message_class(name: str, files: list[FileDescriptorProto]) -> type[Message]:
    """Checks that need the very same types get the same class, since even a small one is 12 KiB."""
    contents = FileDescriptorSet(file=files).SerializeToString()
    key = (name, hashlib.blake2b(contents).digest())
    if (known := _classes_in_use.get(key)) is not None:
        return known
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    built = _classes_in_use[key] = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
    return built


def folded(name: str) -> str:
    """What every spelling of a field's name has in common."""
    return name.replace("_", "").lower()


def _unary(service: ServiceDescriptorProto, prefix: str, name: str) -> MethodDescriptorProto:
    full_name = f"{prefix}/{name}"
    for method in service.method:
        if method.name != name:
            continue
        if method.client_streaming or method.server_streaming:
            raise MistakeError(
                f"{full_name} is a streaming method; only a unary one can be a check"
            )
        return method
    known = [f"{prefix}/{each.name}" for each in service.method[:MAX_SUGGESTIONS]]
    raise MistakeError(f"there is no method {full_name}{suggest(full_name, known)}")


def _well_known(files: list[Outline]) -> list[Outline]:
    """Protobuf's own copies, which replace the server's.

    A protoset may lack them, and Node renames their fields, which protobuf's JSON relies on.
    """
    modules = set(_WELL_KNOWN)
    lacking = {name for file in files for name in file.imports} - {file.name for file in files}
    for name in lacking:
        if found := re.fullmatch(r"google/protobuf/([a-z_]+)\.proto", name):
            modules.add(found[1])
    serialized = []
    for name in sorted(modules):
        with suppress(ImportError):
            module = importlib.import_module(f"google.protobuf.{name}_pb2")
            serialized.append(module.DESCRIPTOR.serialized_pb)
    return outline.of_files(serialized)


class _Type(NamedTuple):
    name: str
    file_name: str
    proto: DescriptorProto | EnumDescriptorProto


class _Builder:
    """Copies definitions into files of their own, as they are reached."""

    def __init__(self, definitions: _Definitions, fields: Iterable[str] | None) -> None:
        self.missing: dict[str, str] = {}
        self._definitions = definitions
        self._fields = None if fields is None else set(map(folded, fields))
        self._values = wire.Budget(MAX_VALUES, "the method's types have more than {} values")
        self._type_count = wire.Budget(MAX_TYPES, "the method reaches more than {} types")
        self._types: dict[str, _Type] = {}
        """All that have been copied. A nested type is copied with its parent, reached or not."""
        self._reached: set[str] = set()
        self._copies: dict[str, FileDescriptorProto] = {}
        self._unlinked: list[tuple[str, DescriptorProto]] = []

    def include(self, written: str, scope: str) -> _Type | None:
        """The type that a name means in `scope`. With no leading dot it is sought outwards."""
        if len(written) > _MAX_NAME:
            return None
        if written.startswith("."):
            written, scope = written[1:], ""
        while (found := self._find(_join(scope, written))) is None and scope:
            scope = scope.rpartition(".")[0]
        if found is not None and found.name not in self._reached:
            self._type_count.spend(1)
            self._reached.add(found.name)
            if isinstance(found.proto, DescriptorProto):
                self._unlinked.append((found.name, found.proto))
        return found

    def build(self) -> list[FileDescriptorProto]:
        """The files of all that was included and all that it refers to, each after its imports."""
        while self._unlinked:
            name, message = self._unlinked.pop()
            is_protobufs_own = name.startswith("google.protobuf.") or message.options.map_entry
            if self._fields is not None and not is_protobufs_own:
                _keep_fields(message, self._fields)
            for field in message.field:
                if field.type_name:
                    self._link(field, name)
        for copy in self._copies.values():
            for message in copy.message_type:
                self._drop_unreached(_join(copy.package, message.name), message)
        imports = {name: copy.dependency for name, copy in self._copies.items()}
        return [self._copies[name] for name in TopologicalSorter(imports).static_order()]

    def _drop_unreached(self, name: str, message: DescriptorProto) -> bool:
        """Whether the message is still needed, if only as the parent of a type that is."""
        enums, nested = message.enum_type, message.nested_type
        _keep(enums, lambda each: _join(name, each.name) in self._reached)
        _keep(nested, lambda each: self._drop_unreached(_join(name, each.name), each))
        message.ClearField("extension")
        if name not in self._reached:
            message.ClearField("field")
            message.ClearField("oneof_decl")
        return name in self._reached or bool(enums or nested)

    def _link(self, field: FieldDescriptorProto, message: str) -> None:
        found = self.include(field.type_name, scope=message)
        if found is None:
            # The field keeps its place on the wire, so that the others can still be read.
            self.missing[f"{message}.{field.name}"] = field.type_name.lstrip(".")
            is_enum = field.HasField("type") and field.type == field.TYPE_ENUM
            field.type = field.TYPE_INT32 if is_enum else field.TYPE_BYTES
            field.ClearField("type_name")
            field.ClearField("default_value")
            return
        field.type_name = f".{found.name}"
        if field.type != field.TYPE_GROUP:
            is_enum = isinstance(found.proto, EnumDescriptorProto)
            field.type = field.TYPE_ENUM if is_enum else field.TYPE_MESSAGE
        copy = self._copies[self._types[message].file_name]
        if found.file_name != copy.name and found.file_name not in copy.dependency:
            copy.dependency.append(found.file_name)

    def _find(self, name: str) -> _Type | None:
        """By its full name, in which any dot might be the one after the package."""
        outer = name
        while outer and name not in self._types:
            outer, _, last = outer.rpartition(".")
            definition = self._definitions.get(outer, {}).get(last)
            if definition is not None and _join(outer, last) not in self._types:
                self._copy(definition)
        return self._types.get(name)

    def _copy(self, definition: _Definition) -> None:
        file = definition.file
        if file.name not in self._copies:
            budget = outline.new_budget()
            self._copies[file.name] = wire.decode(
                file.data, FileDescriptorProto, _FILE_HEAD, budget
            )
        copy = self._copies[file.name]
        added: DescriptorProto | EnumDescriptorProto
        kind, data = file.definition_at(definition.position)
        if kind == outline.ENUM:
            enum = wire.decode(data, EnumDescriptorProto, None, self._values)
            copy.enum_type.append(enum)
            added = copy.enum_type[-1]
        else:
            message = wire.decode(data, DescriptorProto, None, self._values)
            copy.message_type.append(message)
            added = copy.message_type[-1]
        for name, each in _with_nested(file.package, added):
            self._types[name] = _Type(name, file.name, each)


def _keep_fields(message: DescriptorProto, names: set[str]) -> None:
    """Those that are named or required, and the other arms of their oneofs, which may be set."""

    def is_named(field: FieldDescriptorProto) -> bool:
        return folded(field.name) in names or folded(field.json_name) in names

    def oneof_of(field: FieldDescriptorProto) -> int | None:
        return field.oneof_index if field.HasField("oneof_index") else None

    oneofs = {oneof_of(each) for each in message.field if is_named(each)} - {None}
    plain = [each for each in message.field if not each.type_name and oneof_of(each) is None]
    telling = [each for each in plain if each.label != each.LABEL_REPEATED][:_TELLING_FIELDS]

    def is_kept(field: FieldDescriptorProto) -> bool:
        is_needed = field.label == field.LABEL_REQUIRED or oneof_of(field) in oneofs
        return is_needed or is_named(field) or field.number in numbers

    numbers = {each.number for each in telling}
    _keep(message.field, is_kept)
    for index in reversed(range(len(message.oneof_decl))):
        if index not in oneofs:
            del message.oneof_decl[index]
            for field in message.field:
                if field.oneof_index > index:
                    field.oneof_index -= 1


def _keep(items: Any, is_wanted: Callable[[Any], bool]) -> None:
    """Removes the others from a repeated field."""
    for index in reversed(range(len(items))):
        if not is_wanted(items[index]):
            del items[index]


def _with_nested(
    scope: str, proto: DescriptorProto | EnumDescriptorProto
) -> Iterator[tuple[str, DescriptorProto | EnumDescriptorProto]]:
    name = _join(scope, proto.name)
    yield name, proto
    if isinstance(proto, DescriptorProto):
        for enum in proto.enum_type:
            yield from _with_nested(name, enum)
        for message in proto.nested_type:
            yield from _with_nested(name, message)


def _join(scope: str, name: str) -> str:
    """Every field holds a copy of its message's full name, so that has a limit too."""
    if len(scope) > _MAX_NAME or len(name) > _MAX_NAME:
        raise MistakeError(f"the schema has a name of more than {_MAX_NAME} characters")
    return f"{scope}.{name}" if scope else name
