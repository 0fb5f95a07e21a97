"""The CPU that a sidecar uses in a pod, hour after hour.

The app has the library chart's probes: readiness every 5 s and liveness every 10 s. The sidecar's
own liveness probe and its watchdog are as its own `inject` sets them up.
"""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import yaml

from benchmarks import servers
from tests.fleet.inject.manifests import app, grpc, pod
from tests.support.sidecar import fetch

ROUND = 10
# The second of each round at which each probe comes. They are far enough apart to cost a run each.
READINESS = [(0, "/readyz"), (5, "/readyz")]
LIVENESS = [(2.5, "/healthz")]


class Setup(NamedTuple):
    """What a release's `inject` does by default."""

    flags: list
    pings: list
    liveness: list
    """Empty if it leaves the liveness probe on the app."""


def setup_of(command):
    manifest = pod(app("app", readinessProbe=grpc(50051), livenessProbe=grpc(50051)))
    injected = subprocess.run(
        [command, "inject", "--image=sidecar:any"],
        input=json.dumps(manifest),
        capture_output=True,
        text=True,
        check=True,
    )
    spec = yaml.safe_load(injected.stdout)["spec"]
    (sidecar,), (the_app,) = spec["initContainers"], spec["containers"]
    watchdog = {each["name"]: each.get("value") for each in sidecar["env"]}.get("SIDECAR_WATCHDOG")
    period = sidecar["livenessProbe"]["periodSeconds"]
    return Setup(
        flags=[f"--watchdog={watchdog}"] if watchdog else [],
        pings=[(second, "/ping") for second in range(1, ROUND, period)],
        liveness=LIVENESS if "httpGet" in the_app["livenessProbe"] else [],
    )


def under_probes(server, probes, rounds):
    """In millicores. The first round is not counted, since it pays for what is done only once."""
    began = time.monotonic()
    for number in range(rounds + 1):
        if number == 1:
            before, _ = server.cpu_seconds()
        for second, path in [*sorted(probes), (ROUND, None)]:
            time.sleep(max(0, began + number * ROUND + second - time.monotonic()))
            assert path is None or fetch(server.port, path).status == 200, server.log
    after, _ = server.cpu_seconds()
    return (after - before) * 1000 / (rounds * ROUND)


def measure(directory, target, mtls, commands, seconds):
    """The sidecars run side by side, since they hardly use the machine."""
    pods = {
        "Only its own probes": ([target], lambda _: []),
        "Plaintext, as `inject` sets it up": ([target], lambda setup: READINESS + setup.liveness),
        "Plaintext, with liveness too": ([target], lambda _: READINESS + LIVENESS),
        "mTLS, with liveness too": (mtls, lambda _: READINESS + LIVENESS),
    }
    rounds = max(1, seconds // ROUND)
    setups = {command: setup_of(command) for command in commands}
    with ExitStack() as stack, ThreadPoolExecutor(len(pods) * len(commands)) as pool:
        futures = {name: [] for name in pods}
        for name, (flags, probes_of) in pods.items():
            for command, setup in setups.items():
                server = servers.sidecar(directory, *flags, *setup.flags, command=command)
                stack.enter_context(server)
                probes = probes_of(setup) + setup.pings
                futures[name].append(pool.submit(under_probes, server, probes, rounds))
        return {name: [each.result() for each in row] for name, row in futures.items()}
