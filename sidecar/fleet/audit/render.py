"""An audit as text for a terminal, or as JSON."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sidecar.fleet.audit.findings import FindingCode
from sidecar.fleet.audit.fleet import AuditedWorkload, Fleet, WorkloadFinding
from sidecar.parsing.text import escape


class _Row(NamedTuple):
    namespace: str
    workload: str
    ready: str
    sidecar: str


_HEADINGS = _Row("NAMESPACE", "WORKLOAD", "READY", "SIDECAR")
_GAP = "  "
_LONGEST_NAME = 320
_NARROWEST, _WIDEST = 40, 120


def as_json(fleet: Fleet) -> str:
    workloads = [
        {
            "namespace": each.name.namespace,
            "workload": f"{each.name.kind}/{each.name.name}",
            "pods": each.pods,
            "wanted": each.wanted,
            "ready": each.ready,
            "images": each.images,
            "findings": [_finding_as_json(finding) for finding in each.findings],
        }
        for each in fleet.workloads
    ]
    return json.dumps({"workloads": workloads}, indent=2)


def _finding_as_json(finding: WorkloadFinding) -> dict[str, object]:
    fix = f"{finding.fix} {finding.command}".rstrip()
    return {"code": finding.code, "pods": finding.pods, "detail": finding.detail, "fix": fix}


def as_text(fleet: Fleet, columns: int) -> str:
    width = min(max(columns, _NARROWEST), _WIDEST)
    heading, *rows = _aligned([_HEADINGS, *map(_row, fleet.workloads)], width)
    lines = [heading] if rows else []
    for workload, row in zip(fleet.workloads, rows, strict=True):
        lines.append(row)
        for finding in workload.findings:
            lines += _finding(finding, width)
        if workload.findings:
            lines.append("")
    if lines and lines[-1]:
        lines.append("")
    lines += [_wrapped(each, width) for each in _totals(fleet)]
    return "\n".join(lines)


def _aligned(rows: list[_Row], width: int) -> Iterator[str]:
    """Names that are too long get a line of their own, so that the rest stays in its columns."""
    namespace_width = min(max(len(row.namespace) for row in rows), width // 4)
    ready_width = max(len(row.ready) for row in rows)
    sidecar_width = min(max(len(row.sidecar) for row in rows), width // 4)
    room = width - ready_width - sidecar_width - 2 * len(_GAP)

    all_names = [row.namespace.ljust(namespace_width) + _GAP + row.workload for row in rows]
    names_width = max((len(names) for names in all_names if len(names) <= room), default=0)
    for names, row in zip(all_names, rows, strict=True):
        rest = _GAP + row.ready.ljust(ready_width) + _GAP + row.sidecar
        if len(names) <= names_width:
            yield _wrapped(names.ljust(names_width) + rest, width)
        else:
            yield _wrapped(names, width) + "\n" + _wrapped(" " * names_width + rest, width)


def _row(workload: AuditedWorkload) -> _Row:
    name = workload.name
    versions = ",".join(dict.fromkeys(map(_version, workload.images)))
    cells = (
        name.namespace or "-",
        f"{name.kind}/{name.name}",
        f"{workload.ready}/{workload.wanted or workload.pods}",
        versions or "none",
    )
    return _Row._make(escape(each[:_LONGEST_NAME]) for each in cells)


def _version(image: str) -> str:
    """Its tag, or the start of its digest."""
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return tag or digest[: len("sha256:") + 12] or "latest"


def _finding(finding: WorkloadFinding, width: int) -> list[str]:
    title = f"{finding.code} (a note)" if finding.code.is_note else str(finding.code)
    if finding.pods:
        first, *others = finding.pods
        title += f" in {escape(first[:_LONGEST_NAME])}"
        title += f" and {len(others)} more" if others else ""
    lines = [
        _wrapped(title, width, indent=2),
        _wrapped(finding.detail, width, indent=4),
        _wrapped(finding.fix if finding.code.is_note else f"Fix: {finding.fix}", width, indent=4),
    ]
    if finding.command:  # on one line, however long, so that it can be pasted
        lines.append(f"      {finding.command}")
    return lines


def _totals(fleet: Fleet) -> Iterator[str]:
    yield (
        f"Pods: {fleet.pods} read, {fleet.with_sidecar} with the sidecar,"
        f" {fleet.opted_out} opted out."
    )
    troubled = sum(each.has_problem for each in fleet.workloads)
    yield f"Workloads: {len(fleet.workloads)} listed, {troubled} to fix."
    counts = Counter(
        code for workload in fleet.workloads for code in {each.code for each in workload.findings}
    )
    if counts:
        listed = ", ".join(f"{counts[code]} {code}" for code in FindingCode if code in counts)
        yield f"By finding: {listed}."


def _wrapped(text: str, width: int, indent: int = 0) -> str:
    """A name or an image is never broken, so that it can be copied."""
    return textwrap.fill(
        text,
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * max(indent, 4),
        break_long_words=False,
        break_on_hyphens=False,
    )
