"""The CPU of an answer, of a start and of a pod's steady use, which set the sidecar's request.

`make bench` runs it first. By itself: python -m benchmarks.cpu [--against OTHER]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks import servers, steady
from benchmarks.tables import table
from tests.support.app import App
from tests.support.pki import Authority
from tests.support.processes import COMMAND
from tests.support.sidecar import PROBES, fetch

ANSWERS = 20
PAUSE = 0.05
"""Probes come seconds apart, to cold caches. Back to back, an answer would seem much cheaper."""


def as_the_policy_sets_it_up(directory, target):
    """A check for each of three probes, which all ask the same."""
    checks = [
        {"name": f"app.{probe}", "probes": probe, "timeout": "800ms", "grpc": {"target": target}}
        for probe in ("startup", "readiness", "liveness")
    ]
    file = directory / "policy.json"
    file.write_text(json.dumps({"checks": checks}))
    return [target, "--config", file]


def of_an_answer(server, paths):
    """In milliseconds, for asking all the paths at once."""
    with ThreadPoolExecutor(len(paths)) as pool:
        before, _ = server.cpu_seconds()
        for _ in range(ANSWERS):
            replies = pool.map(lambda path: fetch(server.port, path), paths)
            assert all(reply.status == 200 for reply in replies), server.log
            time.sleep(PAUSE)
        after, _ = server.cpu_seconds()
    return (after - before) * 1000 / ANSWERS


def measure(directory, target, mtls, commands, rounds):
    """Each round runs every command once, so that drift in the machine falls on all alike."""
    policy = as_the_policy_sets_it_up(directory, target)
    expiring = f"--cache-ttl={PAUSE / 2}s"
    answers = {
        "A cached answer": ([target, "--cache-ttl=1h"], ["/readyz"]),
        "An answer with a plaintext run": ([target, expiring], ["/readyz"]),
        "An answer with an mTLS run": ([*mtls, expiring], ["/readyz"]),
        "Three probes of a policy pod, together": ([*policy, expiring], PROBES),
    }
    starts = {
        "A cached answer": "A start",
        "Three probes of a policy pod, together": "A start of a policy pod",
    }
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for name, (flags, paths) in answers.items():
            for command in commands:
                with servers.sidecar(directory, *flags, command=command) as server:
                    if name in starts:
                        samples[starts[name]][command].append(server.cpu_of_start() * 1000)
                    samples[name][command].append(of_an_answer(server, paths))
    return {
        name: [median(samples[name][command]) for command in commands]
        for name in [*answers, *starts.values()]
    }


def add_options(parser):
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--idle-seconds", type=int, default=120, help="for the steady use")
    parser.add_argument(
        "--against",
        metavar="OTHER",
        help="the grpc-health-sidecar of another install, such as an earlier release,"
        " to measure in turns with this one",
    )


@contextmanager
def contenders(options):
    """The command of each sidecar to measure, by its version.

    The image's modules are compiled. A checkout's may not be, and it would seem slow and large. So
    each sidecar is started once beforehand, and keeps its compiled modules in a temporary folder.
    """
    commands = {"sidecar": COMMAND}
    if options.against:
        version = subprocess.check_output([options.against, "--version"], text=True)
        commands[version.split()[1]] = options.against
    with tempfile.TemporaryDirectory() as name:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = name
        with servers.go_app(Path(name)) as target:
            for command in commands.values():
                servers.sidecar(Path(name), target, command=command).kill()
        yield commands


def main(options, named):
    commands = list(named.values())
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        directory = Path(name)
        target = stack.enter_context(servers.go_app(directory))
        ca = Authority(directory)
        secured = App(directory / "mtls.log", tls=ca.server(mutual=True))
        stack.callback(secured.start().kill)
        mtls = [secured.address, *ca.client_flags()]
        figures = {
            "CPU, ms": measure(directory, target, mtls, commands, options.rounds),
            "Millicores": steady.measure(directory, target, mtls, commands, options.idle_seconds),
        }
    for unit, by_name in figures.items():
        rows = [[name, *(f"{each:.2f}" for each in row)] for name, row in by_name.items()]
        table([unit, *named], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    chosen = parser.parse_args()
    with contenders(chosen) as sidecars:
        main(chosen, sidecars)
