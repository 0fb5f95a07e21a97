"""`inject`: its flags, its input and its output. The work is in `fleet/inject`."""

import argparse
import sys
from collections.abc import Sequence

from sidecar.errors import SettingError
from sidecar.fleet.inject.manifests import table
from sidecar.fleet.inject.manifests.files import MAX_BYTES, Input, inject
from sidecar.fleet.inject.options import InjectOptions, option_name, read_default
from sidecar.fleet.inject.pod.actions import Action, InjectRequest
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.flags import Parser
from sidecar.parsing.text import quote

_DESCRIPTION = """\
Add the sidecar to each workload that has a grpc: probe or an exec grpc_health_probe probe,
and point its readiness and startup probes at the sidecar. A liveness probe stays as written
unless you ask. Manifests go to standard output, with everything else as it was. What changed,
and what to watch for, goes to standard error.

examples:
  grpc-health-sidecar inject --image IMAGE app.yaml | kubectl apply -f -
  grpc-health-sidecar inject --upgrade --image NEW injected.yaml | kubectl apply -f -
  kubectl get deploy,sts,ds -A -o yaml | grpc-health-sidecar inject --check --image IMAGE"""

_EPILOG = """\
annotations, on a workload or its pod template, which beat the flags:
  grpc-health-sidecar/inject: "false"         leave this workload alone
  grpc-health-sidecar/target: $(POD_IP):9090  add the sidecar even with no gRPC probe
  grpc-health-sidecar/probes: readiness       with target: point these probes at it, or add them
  grpc-health-sidecar/pre-stop-sleep: 10s     keep serving while balancers notice a deletion
  grpc-health-sidecar/NAME: VALUE             any setting of `serve --help`, or one of
      image, image-pull-policy, native, keep-liveness, checks, ca-secret,
      client-certificate-secret, token-secret, cpu-request, cpu-limit, memory-request,
      memory-limit, run-as-user, run-as-group

For a Helm release or a kustomization, run it as a post-renderer or a function, and not on
the live objects: see docs/inject.md."""


def main(arguments: Sequence[str]) -> int:
    parser = Parser("inject", "--image IMAGE [FLAGS] [FILE...]", _DESCRIPTION, _EPILOG)
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="YAML or JSON (default: -, standard input)"
    )
    parser.add_argument("--image", help="the sidecar's image")
    for flag, text in (
        ("--upgrade", "also move a sidecar that is there already to this image and these flags"),
        ("--remove", "take the sidecar out, and put the original probes back"),
        ("--check", "list what --upgrade (or --remove) would change; exit 1 if anything would"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument("--format", choices=("text", "json"), help="of --check (default: text)")
    parser.add_argument(
        "--keep-liveness",
        action=argparse.BooleanOptionalAction,
        help="never convert a liveness probe, or with --no-keep-liveness always convert it"
        " (default: convert it only if the pod's annotations need that)",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="the same as this annotation on every workload; repeat the flag for more",
    )
    flags = parser.parse(arguments)
    request = _request(flags)
    output = inject(_read(flags.files or ["-"]), request)
    show = table.as_json if flags.format == "json" else table.as_table
    sys.stdout.buffer.write(show(output.rows).encode() if flags.check else output.data)
    sys.stdout.buffer.flush()
    print(*output.report, sep="\n", file=sys.stderr)
    return 1 if any(row.change for row in output.rows) else 0


def _request(flags: argparse.Namespace) -> InjectRequest:
    if flags.upgrade and flags.remove:
        raise SettingError("--upgrade and --remove exclude each other; keep one")
    if flags.format and not flags.check:
        raise SettingError("--format is for --check; manifests keep the format that they came in")
    options, named = _read_set(flags.set)
    if flags.keep_liveness is not None:
        options["keep-liveness"] = flags.keep_liveness
    options |= read_default("image", flags.image or "", "--image")
    if flags.remove:
        action = Action.REMOVE
    elif flags.upgrade or flags.check:
        action = Action.UPGRADE
    else:
        action = Action.ADD
    return InjectRequest(options, action, named, check_only=flags.check)


def _read_set(assignments: Sequence[str]) -> tuple[InjectOptions, frozenset[str]]:
    """The options, and every name that was given, with a value or without."""
    options: InjectOptions = {}
    named = set()
    for each in assignments:
        spelling, equals, text = each.partition("=")
        if not equals:
            raise SettingError("--set takes NAME=VALUE, such as --set log-format=json")
        name = option_name(spelling.removeprefix(PREFIX), "--set")
        named.add(name)
        option = read_default(name, text, "--set")
        if name.startswith("rpc-header") and name in option and name in options:
            option = {name: f"{options[name]}\n{option[name]}"}  # headers add up
        options |= option
    return options, frozenset(named)


def _read(names: Sequence[str]) -> list[Input]:
    inputs, room = [], MAX_BYTES
    for name in names:
        try:
            if name != "-":
                with open(name, "rb") as stream:
                    data = stream.read(room + 1)
            elif sys.stdin is None or sys.stdin.isatty():
                raise SettingError("no input; name a file, or pipe manifests in; see inject --help")
            else:
                data = sys.stdin.buffer.read(room + 1)
        except IsADirectoryError:
            raise SettingError(f"{quote(name, 1000)} is a directory; name its files") from None
        except OSError as error:
            cause = str(error.strerror).lower()
            raise SettingError(f"{quote(name, 1000)} cannot be read: {cause}") from None
        if (room := room - len(data)) < 0:
            raise SettingError(f"the input is larger than {MAX_BYTES // 2**20} MiB; split it")
        inputs.append(Input("stdin" if name == "-" else name, data))
    return inputs
