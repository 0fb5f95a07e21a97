"""`--check`: a row for each workload that has the sidecar or a gRPC probe."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.fleet.inject.manifests.objects import Visit
from sidecar.fleet.kubernetes.fields import Note
from sidecar.fleet.kubernetes.pods import find_sidecar, grpc_sites, sites_asking
from sidecar.parsing.text import escape


class TableRow(NamedTuple):
    namespace: str
    workload: str
    grpc_probes: int
    """Those that ask in gRPC, whether they do so themselves or through the sidecar."""
    image: str
    change: str
    warnings: list[str]


def row(visit: Visit, notes: Sequence[Note]) -> TableRow | None:
    """None for an object that is no workload, or that has nothing to do with gRPC."""
    if visit.pod is None:
        return None
    spec = visit.pod["spec"]
    probes, image = list(grpc_sites(spec)), ""
    if sidecar := find_sidecar(spec):
        probes += sites_asking(sidecar, spec)
        image = sidecar["image"].text()
    warnings = [note.text for note in notes if note.warning]
    if not (probes or image or visit.outcome.change or warnings):
        return None
    return TableRow(
        visit.name.namespace,
        f"{visit.name.kind}/{visit.name.name}",
        len({site.field.path for site in probes}),
        image,
        visit.outcome.change,
        warnings,
    )


def as_json(rows: Sequence[TableRow]) -> str:
    return json.dumps({"workloads": [each._asdict() for each in rows]}, indent=2) + "\n"


def as_table(rows: Sequence[TableRow]) -> str:
    lines = [["NAMESPACE", "WORKLOAD", "GRPC PROBES", "SIDECAR", "WOULD CHANGE"]]
    for each in rows:
        cells = (each.namespace, each.workload, str(each.grpc_probes), each.image, each.change)
        lines.append([escape(cell[:300]) or "-" for cell in cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
