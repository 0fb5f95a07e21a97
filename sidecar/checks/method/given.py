"""The schemas that are known at the start: a check's protoset, or one that is built in."""

from google.protobuf.message import DecodeError

from sidecar.checks.method import outline
from sidecar.checks.method.contradictions import refuse_plain_contradictions
from sidecar.checks.method.mistakes import MistakeError
from sidecar.checks.method.query import Query
from sidecar.checks.method.schema import Schema
from sidecar.core.specs import Method
from sidecar.credentials.rotation import File, read_file
from sidecar.parsing.protos.compiled import FILE_OF_METHOD, FILES


def given_schema(method: Method) -> Schema | None:
    """None if it has to come from reflection. Raises SettingError or TooLargeError."""
    if method.protoset is None:
        name = FILE_OF_METHOD.get(method.name)
        return None if name is None else Schema(outline.of_files([FILES[name]]))
    file = read_file(File("protoset", method.protoset))
    try:
        return Schema(outline.of_protoset(file.data))
    except DecodeError:
        raise file.error("is not a protoset; make one with protoc --descriptor_set_out") from None


def known_mistake(method: Method) -> str | None:
    """What is wrong with the check, as far as that can be told without asking the app."""
    try:
        if (schema := given_schema(method)) is None:
            refuse_plain_contradictions(method.expect, method.expect_not)
        else:
            Query(method, schema)
    except MistakeError as error:
        return str(error)
    return None
