"""What `inject` says of its input: a line for each note, then the common notes, then a count."""

from collections.abc import Sequence
from typing import NamedTuple

from sidecar.fleet.inject.manifests import table
from sidecar.fleet.inject.manifests.objects import Visit
from sidecar.fleet.inject.manifests.other_kinds import has_grpc_probe
from sidecar.fleet.inject.manifests.surroundings import Surroundings
from sidecar.fleet.kubernetes.fields import Field, Note
from sidecar.fleet.kubernetes.workloads import ObjectName

_MOST_NAMED = 5


class Located(NamedTuple):
    """A visit, with FILE:LINE for its object and for each of its notes."""

    visit: Visit
    place: str
    places: Sequence[str]


class InjectReport(NamedTuple):
    lines: list[str]
    rows: list[table.TableRow]


def report(
    found: Sequence[Located], surroundings: Surroundings, *, check_only: bool
) -> InjectReport:
    lines: list[str] = []
    rows: list[table.TableRow] = []
    common: dict[tuple[str, str], list[ObjectName]] = {}
    for located in found:
        visit, said = located.visit, _notes(located, surroundings)
        for where, note in said:
            if check_only and not note.warning:
                continue
            if note.common:
                level = "warning" if note.warning else "note"
                common.setdefault((level, note.text), []).append(visit.name)
            else:
                lines.append(_line(where, visit.name, note))
        if check_only and (row := table.row(visit, [note for _, note in said])):
            rows.append(row)
    lines += [f"{level}: {_some_of(names)}: {text}" for (level, text), names in common.items()]
    lines.append(_count([each.visit for each in found], check_only=check_only))
    return InjectReport(lines, rows)


def _notes(located: Located, surroundings: Surroundings) -> list[tuple[str, Note]]:
    """Each with its place."""
    own = zip(located.places, located.visit.notes, strict=True)
    return [*own, *((located.place, note) for note in _late_warnings(located.visit, surroundings))]


def _late_warnings(visit: Visit, surroundings: Surroundings) -> list[Note]:
    """Those that need another object, which may have come later in the input."""
    texts = []
    if visit.pod is not None:
        after = Field(visit.outcome.pod)
        texts = surroundings.warnings(visit.name, visit.pod["spec"], after["spec"])
    elif (spec := visit.embedded) and (
        has_grpc_probe(spec) or surroundings.has_script_probe(visit.name, spec)
    ):
        texts = ["has a gRPC probe, but inject does not know this kind"]
    return [Note(visit.path, text, warning=True) for text in texts]


def _line(where: str, name: ObjectName, note: Note) -> str:
    level = "warning" if note.warning else ""
    return ": ".join(part for part in (where, level, str(name), note.text) if part)


def _some_of(names: Sequence[ObjectName]) -> str:
    shown = ", ".join(map(str, names[:_MOST_NAMED]))
    rest = len(names) - _MOST_NAMED
    return f"{shown} and {rest} more" if rest > 0 else shown


def _count(visits: Sequence[Visit], *, check_only: bool) -> str:
    workloads = [each for each in visits if each.pod is not None]
    changed = [each for each in workloads if each.outcome.change]
    verb = "would change" if check_only else "changed"
    noun = "workload" if len(workloads) == 1 else "workloads"
    return f"{verb} {len(changed)} of {len(workloads)} {noun}"
