"""`make bench`: the sidecar beside a Go peer, nginx and the bare stack. No figure fails it."""

import argparse
import json
import os
import platform
import re
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import cpu, servers
from benchmarks.tables import number, table
from tests.support import floods
from tests.support.app import App
from tests.support.pki import Authority
from tests.support.processes import Process, free_port
from tests.support.programs import program
from tests.support.sidecar import fetch
from tests.support.spiffe_agent import Agent

PEERS = {
    "Go peer": servers.blackbox,
    "bare stack": servers.bare,
    "nginx": servers.nginx,
}
CLOSE, KEEP = "Requests a second, `Connection: close`", "Requests a second, keep-alive"
FLOODS = (
    floods.half_sent_heads,
    floods.half_sent_heads_in_tls,
    floods.pipelined_requests,
    floods.scrapes,
)
START, IDLE, LOADED = "Exec to first 200, ms", "Resident at start, MiB", "Resident after load, MiB"


def compare(directory, target, contenders, rounds, seconds):
    """Each round runs every contender once, so that drift in the machine falls on all alike."""
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for name, start in contenders.items():
            with start(directory, target) as server:
                samples[IDLE][name].append(server.mebibytes())
                samples[CLOSE][name].append(server.load(seconds, close=True))
                samples[KEEP][name].append(server.load(seconds, close=False))
                samples[LOADED][name].append(server.mebibytes())
            for _ in range(3):
                with start(directory, target) as server:
                    samples[START][name].append(server.start_seconds * 1000)
    return {
        figure: {name: median(values) for name, values in samples[figure].items()}
        for figure in (CLOSE, KEEP, IDLE, LOADED, START)
    }


def checks_per_ttl(directory, app, seconds):
    with servers.sidecar(directory, app.address) as server:
        before, started = app.count, time.monotonic()
        server.load(seconds, close=False)
        return (app.count - before) / (time.monotonic() - started)


def scale(directory, app, count):
    """The milliseconds of an uncached reply, the microseconds of a cached one, and MiB."""
    names = ("--service", ",".join(f"s{n}" for n in range(count)))
    with servers.sidecar(directory, app.address, *names, "--cache-ttl=0") as server:
        times = []
        for _ in range(21):
            started = time.perf_counter()
            assert fetch(server.port, "/readyz").status == 200
            times.append(time.perf_counter() - started)
        resident = server.mebibytes()
    with servers.sidecar(directory, app.address, *names, "--cache-ttl=1h") as server:
        return median(times) * 1e3, 1e6 / server.load(2, close=False), resident


def features(directory, stack, runs):
    """What a feature adds: the MiB after a thousand runs of a check, and after `runs` more."""
    port, service = free_port(), "temporal.api.workflowservice.v1.WorkflowService"
    command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    temporal = Process(
        [*command, "--port", port], directory / "temporal.log", env={"HOME": str(directory)}
    )
    stack.callback(temporal.kill)
    etcd = stack.enter_context(servers.go_app(Path(tempfile.mkdtemp(dir=directory))))
    ca = Authority(directory)
    agent = Agent(directory / "agent").give(ca, "spiffe://shop.test/sidecar")
    agent.start()
    stack.callback(agent.stop)
    app = App(
        directory / "spiffe.log", tls=ca.server(mutual=True, names=["spiffe://shop.test/app"])
    )
    stack.callback(app.start().kill)
    checks = {
        "`Health/Check`": {"target": etcd},
        "A method with a built-in schema (etcd)": {
            "target": etcd,
            "method": "etcdserverpb.Maintenance/Status",
            "expect-not": {"leader": 0},
        },
        "A method by reflection (Temporal)": {
            "target": port,
            "method": f"{service}/GetSystemInfo",
            "expect-not": {"serverVersion": ""},
        },
        "SPIFFE": {"target": app.address, "spiffe-socket": agent.address},
    }
    for name, keys in checks.items():
        file = directory / "feature.json"
        file.write_text(json.dumps({"checks": [{"probes": "live,ready,startup", "grpc": keys}]}))
        with servers.sidecar(directory, etcd, "--config", file, "--cache-ttl=0") as server:
            sizes = []
            for count in (1000, runs):
                for _ in range(count):
                    assert fetch(server.port, "/readyz").status == 200, server.log
                sizes.append(number(server.mebibytes()))
        yield [name, *sizes]


def peaks(directory, target, commands):
    """In MiB: during the start, and under each flood."""
    cert, key = Authority(directory).issue()
    https = ("--listen-tls-cert", cert, "--listen-tls-key", key)

    def under(flood, command):
        flags = https if flood is floods.half_sent_heads_in_tls else ()
        with servers.sidecar(directory, target, *flags, command=command) as server:
            flood(server.port, 4)
            return server.mebibytes("VmHWM")

    start = [servers.peak_of_start(directory, command) for command in commands]
    yield "The start, with the child that reads the settings", start
    for flood in FLOODS:
        name = flood.__name__.replace("_", " ").capitalize()
        yield name, [under(flood, command) for command in commands]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cpu.add_options(parser)
    parser.add_argument("--seconds", type=int, default=3, help="of each wrk run")
    options = parser.parse_args()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}\n")
    with cpu.contenders(options) as commands:
        cpu.main(options, commands)
        measure_the_rest(options, commands)


def measure_the_rest(options, commands):
    sidecars = {name: partial(servers.sidecar, command=each) for name, each in commands.items()}
    contenders = sidecars | PEERS

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        directory = Path(name)
        target = stack.enter_context(servers.go_app(directory))
        medians = compare(directory, target, contenders, options.rounds, options.seconds)
        table(
            ["Median", *contenders], [[f, *map(number, by.values())] for f, by in medians.items()]
        )

        app = App(directory / "app.log")
        stack.callback(app.kill)
        app.set("*")
        app.start()
        sizes = {count: scale(directory, app, count) for count in (1, 10, 100)}
        head = ["Checks", "Uncached reply, ms", "Cached reply, us", "Resident, MiB"]
        table(head, [[str(count), *map(number, row)] for count, row in sizes.items()])

        def ratio(figure, other):
            return medians[figure]["sidecar"] / medians[figure][other]

        figures = {
            "Requests with `Connection: close`, times the Go peer": ratio(CLOSE, "Go peer"),
            "The same, times the bare stack": ratio(CLOSE, "bare stack"),
            "Memory after load, times the bare stack": ratio(LOADED, "bare stack"),
            "Exec to first 200, times the bare stack": ratio(START, "bare stack"),
            "Calls a second that the app sees under load": checks_per_ttl(directory, app, 10),
        }
        table(["Figure", "Measured"], [[name, f"{v:.2f}"] for name, v in figures.items()])
        with ExitStack() as peers:
            rows = list(features(directory, peers, 10_000))
        table(["Resident MiB, with", "After 1,000 runs", "After 10,000 more"], rows)
        highest = peaks(directory, target, commands.values())
        table(["Peak, MiB", *commands], [[name, *map(number, row)] for name, row in highest])


if __name__ == "__main__":
    main()
