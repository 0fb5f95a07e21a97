"""`doctor`: runs the configured checks once, step by step, and prints the report."""

import os
import sys
from collections.abc import Sequence

from sidecar.commands.doctor.memory import Room
from sidecar.parsing.flags import Parser

_DESCRIPTION = """\
Run each check once, step by step, say what is wrong and how to fix it, and show what each
probe would answer. Exits 0 if every check is serving, and 1 otherwise.

It takes the settings of serve. Without --target or --config it starts from those of the
sidecar that runs in this container, so a flag given here tries out a fix.

example:
  kubectl exec POD -c SIDECAR -- grpc-health-sidecar doctor"""


def main(arguments: Sequence[str]) -> int:
    room = Room()
    room.wait_for_turn()
    import asyncio
    import logging

    from sidecar.commands.doctor.cpu import CpuShare

    share = CpuShare()  # the imports that follow are the work that it measures

    from sidecar.commands.doctor import adopt, render
    from sidecar.commands.doctor.examine import examine, verdicts
    from sidecar.commands.doctor.findings import Diagnosis, Past
    from sidecar.commands.doctor.history import recent_past
    from sidecar.settings import flags, shares

    parser = Parser("doctor", "[--format json] [FLAGS]", _DESCRIPTION, flags.EPILOG)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the report")
    flags.add_flags(parser)
    options = parser.parse(arguments)
    config, source, running = adopt.load(flags.from_flags(options))
    room.require_for_answers(shares.total(config.checks))
    past = recent_past(running) if running else Past()
    logging.disable()  # the report says it all
    examinations = asyncio.run(examine(config))
    warnings = (*config.warnings, *past.warnings, *share.warnings())
    report = Diagnosis(source, warnings, examinations, verdicts(examinations), past)
    as_json = options.format == "json"
    print(render.as_json(report) if as_json else render.as_text(report, colour=_wants_colour()))
    return 0 if report.ok else 1


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"
