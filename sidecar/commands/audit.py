"""`audit`: its flags, its input and its exit status."""

import shutil
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from sidecar.fleet import rules
from sidecar.fleet.audit import render
from sidecar.fleet.audit.examine import examine
from sidecar.fleet.audit.fleet import gather
from sidecar.fleet.audit.reading import read_pods
from sidecar.parsing.flags import Parser, checked
from sidecar.parsing.text import unquote

_DESCRIPTION = """\
List each workload that has the sidecar or might want it, with what is wrong and
the fix, worst first. It reads pods, and never calls the API server.

example:
  kubectl get pods -A -o json | grpc-health-sidecar audit --image IMAGE"""

_EPILOG = "It exits 1 if there is a finding that is not a note, and 2 on bad input."


def main(arguments: Sequence[str]) -> int:
    parser = Parser("audit", "[--image IMAGE] [--format json] [FILE...]", _DESCRIPTION, _EPILOG)
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="JSON or YAML (default: -, standard input)"
    )
    parser.add_argument(
        "--image", type=checked(_image), help="the image that every sidecar should have"
    )
    parser.add_argument("--format", choices=("text", "json"), help="(default: text)")
    flags = parser.parse(arguments)

    examine_one = partial(examine, wanted_image=flags.image, now=datetime.now(UTC))
    fleet = gather(read_pods(flags.files or ["-"], examine_one))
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
