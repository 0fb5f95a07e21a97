"""Files of manifests in, one stream out, with a line of report for each thing worth saying."""

import codecs
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from sidecar.errors import SettingError
from sidecar.fleet.inject.manifests.objects import Tally, inject_object, objection
from sidecar.fleet.inject.manifests.report import Located, report
from sidecar.fleet.inject.manifests.surroundings import Surroundings
from sidecar.fleet.inject.manifests.table import TableRow
from sidecar.fleet.inject.pod.actions import InjectRequest
from sidecar.fleet.kubernetes.fields import Field, ManifestError
from sidecar.fleet.yaml_edit.stream import Rewriter, Rewritten, document_number, rewrite
from sidecar.fleet.yaml_edit.tree import Node
from sidecar.parsing.text import decode, detect_encoding, escape
from sidecar.parsing.yaml_nodes import DocumentError

MAX_BYTES = 16 * 1024 * 1024
MAX_VALUES = 4_000_000
SPARE_VALUES = 100_000
"""How far aliases may take a file past one value for each character."""


class Input(NamedTuple):
    name: str
    data: bytes


class Output(NamedTuple):
    data: bytes
    report: list[str]
    rows: list[TableRow]


class _File:
    """The rewriting of one file."""

    def __init__(self, name: str, request: InjectRequest, surroundings: Surroundings) -> None:
        self._name, self._request, self._surroundings = escape(name), request, surroundings
        self._is_second_pass = False
        self.begin()

    def begin(self) -> Rewriter:
        """Start a pass, and forget any earlier one."""
        self.found: list[Located] = []
        self._documents = 0
        return self._change

    def _change(self, root: Node) -> Any:
        if root.value is not None:
            self._documents += 1
        tally = Tally(self._surroundings, self._is_second_pass)
        try:
            value = inject_object(Field(root.value), self._request, tally)
        except ManifestError as error:
            raise self.error(root.line_at(error.path), self._documents, error) from None
        for visit in tally.visits:
            paths = (visit.path, *(note.path for note in visit.notes))
            place, *places = (f"{self._name}:{root.line_at(path)}" for path in paths)
            self.found.append(Located(visit, place, places))
        return root.value if self._request.check_only else value

    def rewrite(self, data: bytes) -> Rewritten:
        try:
            text = decode(data)
        except ValueError as error:
            raise SettingError(f"{self._name}: {error}") from None
        try:
            return rewrite(text, self.begin, min(MAX_VALUES, len(text) + SPARE_VALUES))
        except DocumentError as error:
            number = error.document or max(document_number(text, error.line), self._documents)
            raise self.error(error.line, number, error) from None

    def reconsider(self, data: bytes, first: Rewritten) -> Rewritten:
        """Once all of the input has been seen, since an autoscaler may come after its workload."""
        if not any(objection(each.visit, self._surroundings) for each in self.found):
            return first
        self._is_second_pass = True
        return self.rewrite(data)

    def error(self, line: int, document: int, error: Exception) -> SettingError:
        return SettingError(f"{self._name}:{line}: document {document}: {escape(str(error))}")


def inject(inputs: Sequence[Input], request: InjectRequest) -> Output:
    """Raises SettingError, so that bad input anywhere gives no output at all."""
    surroundings = Surroundings()
    files = [_File(each.name, request, surroundings) for each in inputs]
    pairs = list(zip(files, inputs, strict=True))
    firsts = [(file, each.data, file.rewrite(each.data)) for file, each in pairs]
    results = [file.reconsider(data, first) for file, data, first in firsts]
    found = [each for file in files for each in file.found]
    try:
        said = report(found, surroundings, check_only=request.check_only)
    except ManifestError as error:
        raise SettingError(escape(str(error))) from None
    if len(inputs) > 1:
        return Output(_join(results).encode(), *said)
    return Output(_encode_like("".join(results[0].parts), inputs[0].data), *said)


def _encode_like(text: str, original: bytes) -> bytes:
    encoding = detect_encoding(original)
    if encoding not in ("utf-16", "utf-32"):
        return text.encode(encoding)
    # Those two codecs would write this machine's byte order.
    big = original.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return f"\ufeff{text}".encode(f"{encoding}-{'be' if big else 'le'}")


def _join(results: Sequence[Rewritten]) -> str:
    """kubectl reads a whole stream as JSON if it starts like JSON, so a mixture starts `---`."""
    all_json = all(each.is_json for each in results)
    joined: list[str] = []
    for part in (part for each in results for part in each.parts if part):
        needs_marker = not all_json and not re.match(r"---\s", part)
        if needs_marker and not part.startswith("%"):
            joined.append("---\n")
        elif needs_marker and joined:  # a directive may only follow the end of a document
            joined.append("...\n")
        joined.append(part if part.endswith("\n") else f"{part}\n")
    return "".join(joined)
