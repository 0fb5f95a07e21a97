"""Runs the `console` blocks of a page in one shell, and holds their output to the page's."""

import re
import subprocess

_NEXT = "--- next command ---"
_VARYING = (
    r"demo-\w+-\w+",  # a pod's name
    r"revision [\w-]+",
    r"\d+(\.\d+)? ?m?s",  # a duration
    r"[\d-]+T[\d:.]+Z",
    r"10(\.\d+){3}",  # a pod's address
)


def steps(text):
    """Each command, with the lines of output that the page shows for it."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", text, re.M | re.S))
    found = [each.splitlines() for each in re.split(r"^\$ ", blocks, flags=re.M)[1:]]
    assert found, "there is no console block"
    return [(command, shown) for command, *shown in found]


def follow(found, *, prefix=(), **options):
    """`prefix` is a command that runs the shell, and `options` are for subprocess.run."""
    script = "".join(f"{command}\necho '{_NEXT}'\n" for command, _ in found)
    done = subprocess.run(
        [*prefix, "bash", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=550,
        **options,
    )
    outputs = done.stdout.split(f"{_NEXT}\n")[:-1]
    for (command, shown), output in zip(found, outputs, strict=True):
        assert not shown or _matches(shown, output.splitlines()), f"$ {command}\n{done.stdout}"


def _matches(shown, printed):
    """A line of three dots stands for any lines."""
    pattern = "".join(
        "(?:.*\n)*" if line.strip() == "..." else re.escape(_steady(line)) + "\n" for line in shown
    )
    return re.fullmatch(pattern, "".join(f"{_steady(line)}\n" for line in printed))


def _steady(line):
    return " ".join(re.sub(rf"\b({'|'.join(_VARYING)})\b", "*", line).split())
