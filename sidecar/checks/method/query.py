"""A method check made ready for one schema: its request, and the judge of its reply. No I/O."""

from google.protobuf.message import EncodeError, Message

from sidecar.checks.method import wire
from sidecar.checks.method.contradictions import refuse_contradictions
from sidecar.checks.method.expectations import Expectation, objection
from sidecar.checks.method.mistakes import MistakeError, NoFieldError
from sidecar.checks.method.paths import EXPECT, EXPECT_NOT, read_expectations, shape_of
from sidecar.checks.method.schema import Schema, Signature
from sidecar.checks.method.values import Reader, is_well_known, names_in
from sidecar.core.specs import Method

MAX_REPLY_VALUES = 20_000
"""In the messages that expectations lead through or end at. What is in others is not counted."""


class Query:
    """Raises MistakeError."""

    def __init__(self, method: Method, schema: Schema) -> None:
        named = names_in([method.request, method.expect, method.expect_not])
        try:
            self._read(method, schema.signature(method.name, method.packed_types(), named))
            needs_every_field = any(map(_compares_whole_messages, self._expect))
        except NoFieldError:
            needs_every_field = True  # to raise it again, with the names that the user could mean
        if needs_every_field:
            self._read(method, schema.signature(method.name, method.packed_types()))
        refuse_contradictions(self._expect, self._forbid)
        self._shape = shape_of([*self._expect, *self._forbid])

    def _read(self, method: Method, signature: Signature) -> None:
        request, self._response, missing = signature
        reader, reply = Reader(missing), self._response.DESCRIPTOR
        try:
            filled = reader.message(request.DESCRIPTOR, method.request)
            self.request: bytes = filled.SerializeToString()
        except MistakeError as error:
            raise error.within("request") from None
        except EncodeError as error:
            raise MistakeError(f"request: {error}") from None
        self._expect = read_expectations(EXPECT, method.expect, reply, reader)
        self._forbid = read_expectations(EXPECT_NOT, method.expect_not, reply, reader)

    def objection(self, reply: bytes, max_values: int = MAX_REPLY_VALUES) -> str | None:
        """Why the reply is not the expected one. Raises TooLargeError or DecodeError."""
        if not self._shape:
            return None
        budget = wire.Budget(max_values, "the reply has more than {} fields and elements to read")
        message = wire.decode(reply, self._response, self._shape, budget)
        return objection(self._expect, self._forbid, message)


def _compares_whole_messages(expectation: Expectation) -> bool:
    return any(
        isinstance(each, Message) and not is_well_known(each.DESCRIPTOR)
        for each in expectation.values
    )
