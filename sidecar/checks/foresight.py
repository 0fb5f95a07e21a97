"""What can be told, with no contact, of a check that will never pass. For `serve --dry-run`.

Plain `serve` starts with such a check and fails only that one, since its exit would fail all of
the app's probes. A dry run is asked before anything depends on the sidecar, and so it refuses.
"""

import shutil

from sidecar.core.specs import ExecSpec, GrpcSpec, KindSpec, TcpSpec
from sidecar.parsing.text import quote
from sidecar.transport.stream import MAX_REPLY


def why_it_never_passes(kind: KindSpec, *, wait_for_files: bool) -> str | None:
    if isinstance(kind, GrpcSpec) and kind.method is not None:
        from sidecar.checks.method.given import known_mistake  # only a method pays for it

        return known_mistake(kind.method)
    if isinstance(kind, TcpSpec) and len(kind.expect) > MAX_REPLY:
        return f"expect is longer than the {MAX_REPLY // 1024} KiB that are searched for it"
    if isinstance(kind, ExecSpec) and not (wait_for_files or shutil.which(kind.command[0])):
        return (
            f"there is no program {quote(kind.command[0])} here;"
            " if it will be there later, add --wait-for-files"
        )
    return None
