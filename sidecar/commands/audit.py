"""`audit`: its flags, its input and its exit status."""

import shutil
import sys
from collections.abc import Sequence

from sidecar.fleet import rules
from sidecar.fleet.audit import render
from sidecar.fleet.audit.fleet import gather
from sidecar.fleet.audit.reading import GET, read, taken_at
from sidecar.parsing.flags import Parser, checked
from sidecar.parsing.text import unquote

_DESCRIPTION = f"""\
List what is wrong with each workload that has the sidecar, and what would go
wrong if the others got it. Each finding comes with its fix, worst first.

It reads what kubectl prints, and never calls the API server. Pods alone will
do, but then it cannot see missing pods, autoscalers, LimitRanges or quotas.

example:
  {GET} |
    grpc-health-sidecar audit --image IMAGE"""

_EPILOG = "It exits 1 if there is something to fix, and 2 on bad input. See docs/audit.md."


def main(arguments: Sequence[str]) -> int:
    parser = Parser("audit", "[--image IMAGE] [--format json] [FILE...]", _DESCRIPTION, _EPILOG)
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="JSON or YAML (default: -, standard input)"
    )
    parser.add_argument(
        "--image", type=checked(_image), help="report each sidecar that has another image"
    )
    parser.add_argument("--format", choices=("text", "json"), help="(default: text)")
    flags = parser.parse(arguments)

    files = flags.files or ["-"]
    now = taken_at(files)
    fleet = gather(read(files, flags.image, now), now)
    if flags.format == "json":
        print(render.as_json(fleet))
    else:
        print(render.as_text(fleet, shutil.get_terminal_size((100, 24)).columns))
    sys.stdout.flush()
    return 1 if any(workload.has_problem for workload in fleet.workloads) else 0


def _image(text: str) -> str:
    form = rules.ANNOTATIONS["image"]
    if not form.accepts(image := unquote(text)):
        raise ValueError(form.advice)
    return image
