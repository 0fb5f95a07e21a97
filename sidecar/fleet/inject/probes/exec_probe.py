"""An exec probe that runs grpc_health_probe, as the settings that ask the same thing."""

import re
import shlex
from typing import NamedTuple

from sidecar.fleet.inject.probes.variables import Variables, references
from sidecar.fleet.kubernetes.fields import Field, UncertainError
from sidecar.fleet.rules import ONE_COMMAND, SHELL, TOOL_MENTION
from sidecar.parsing.probe_arguments import TOOL, Arguments, parse_arguments
from sidecar.parsing.text import escape, quote

_PROGRAM = re.compile(rf"(?:.*/)?{TOOL_MENTION}(?:[-_]linux[-_]\w+)?", re.DOTALL)
_AGENT = "SPIFFE_ENDPOINT_SOCKET"


class HandlerCall(NamedTuple):
    """One call, as a probe's handler makes it."""

    connection: dict[str, str]
    service: str
    timeouts: tuple[float, ...] = ()
    """In seconds, for the connection and for the call."""
    variables: tuple[str, ...] = ()
    """Those that the headers still refer to, because their values are not in the manifest."""
    warnings: tuple[str, ...] = ()


def read_command(command: Field, container: Field) -> HandlerCall:
    """Raises UncertainError."""
    variables, words = Variables(container), command.texts()
    expanded = [variables.expand_in_probe(word) for word in words]
    in_shell = _through_shell(expanded)
    arguments = _read_arguments(in_shell or expanded)
    if in_shell:
        headers = _headers(arguments)
    else:
        # The kubelet sends a valueFrom variable empty, which in a header is surely not meant.
        meant = [variables.expand_in_probe(word, keep_indirect=True) for word in words[1:]]
        headers = _headers(_parse(meant))
    live = tuple(dict.fromkeys(references(headers)))
    warnings = _empty_variable_warnings(words, variables, live)
    if arguments.spiffe:
        warnings.append(
            "the sidecar asks the SPIFFE agent for an identity of its own, which selectors on the"
            " container's name, image or user may deny; and it trusts only its own trust domain"
        )
    return HandlerCall(
        _connection(arguments, headers, variables),
        arguments.service,
        (arguments.connect_timeout, arguments.rpc_timeout),
        live,
        tuple(warnings),
    )


def _read_arguments(words: list[str]) -> Arguments:
    program, *argv = words
    if not _PROGRAM.fullmatch(program):
        raise UncertainError(
            f"it runs {TOOL} through a shell or another program, which may do more; run it directly"
        )
    arguments = _parse(argv)
    if any(map(references, argv)):
        raise UncertainError(
            "it has a $(NAME) that the kubelet does not expand: in a probe, the variable must"
            " have a value of its own under env"
        )
    return arguments


def _headers(arguments: Arguments) -> str:
    headers = [f"{each.name}: {each.value}" for each in arguments.rpc_headers]
    if not all(map(str.isprintable, headers)):
        raise UncertainError("a header has a line break or a control character")
    return "\n".join(headers)


def _connection(arguments: Arguments, headers: str, variables: Variables) -> dict[str, str]:
    connection = arguments.settings | {"rpc-header": headers}
    if arguments.tls and not (arguments.tls_no_verify or arguments.tls_ca_cert):
        connection["tls-ca-cert"] = variables.literal("SSL_CERT_FILE")  # where Go finds its roots
    if arguments.spiffe:
        if not (agent := variables.literal(_AGENT)) or references(agent):
            raise UncertainError(f"-spiffe needs {_AGENT} to have a value of its own under env")
        connection["spiffe-socket"] = agent
    return {name: text for name, text in connection.items() if text}


def _empty_variable_warnings(
    words: list[str], variables: Variables, live: tuple[str, ...]
) -> list[str]:
    warnings = []
    for name in dict.fromkeys(name for word in words for name in references(word)):
        if variables.is_indirect(name):
            if name in live:
                effect = "the sidecar sends its real value"
            else:
                effect = "it is empty for the sidecar too"
            said = f"the kubelet leaves the valueFrom variable {quote(name)} empty in a probe"
            warnings.append(f"{said}; {effect}")
    return warnings


def _through_shell(words: list[str]) -> list[str]:
    """The command that `sh -c` runs, if it does nothing else."""
    if len(words) != 3 or not re.fullmatch(SHELL, " ".join(words[:2])):
        return []
    script = words[2].replace("\\\n", "").strip()
    command = re.fullmatch(ONE_COMMAND, script, re.ASCII)
    return shlex.split(command[1]) if command else []


def _parse(argv: list[str]) -> Arguments:
    try:
        arguments = parse_arguments(argv)
    except ValueError as error:
        raise UncertainError(f"{TOOL} would refuse its flags: {escape(str(error))}") from None
    if arguments.version:
        raise UncertainError("with -version it does not call the app")
    if arguments.unsupported:
        raise UncertainError(arguments.unsupported)
    if arguments.ignored:
        raise UncertainError(
            f"{TOOL} ignores everything from the first argument that is not a flag;"
            " write each as -flag=value"
        )
    return arguments
