"""The CPU that a sidecar uses in a pod, hour after hour.

Each sidecar is probed as the library chart's pod is: readiness every 5 s and liveness every 10 s.
Its own liveness probe and its watchdog are as its own `inject` sets them up.
"""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import yaml

from benchmarks import servers
from tests.fleet.inject.manifests import app, grpc, pod
from tests.support.sidecar import fetch

ROUND = 10
APP_PROBES = [(0, "/readyz"), (2.5, "/healthz"), (5, "/readyz")]
"""The second of each round at which each comes. They are far enough apart to cost a run each."""


def own_upkeep(command):
    """The flags for the sidecar's watchdog, and its own probes in one round."""
    manifest = json.dumps(pod(app("app", readinessProbe=grpc(50051))))
    injected = subprocess.run(
        [command, "inject", "--image=sidecar:any"],
        input=manifest,
        capture_output=True,
        text=True,
        check=True,
    )
    (container,) = yaml.safe_load(injected.stdout)["spec"]["initContainers"]
    variables = {each["name"]: each.get("value") for each in container["env"]}
    watchdog = variables.get("SIDECAR_WATCHDOG")
    seconds = range(1, ROUND, container["livenessProbe"]["periodSeconds"])
    return [f"--watchdog={watchdog}"] if watchdog else [], [(each, "/ping") for each in seconds]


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
        "With only its own probes": ([target], []),
        "With a plaintext app": ([target], APP_PROBES),
        "With an mTLS app": (mtls, APP_PROBES),
    }
    rounds = max(1, seconds // ROUND)
    upkeep = {command: own_upkeep(command) for command in commands}
    with ExitStack() as stack, ThreadPoolExecutor(len(pods) * len(commands)) as pool:
        futures = {name: [] for name in pods}
        for name, (flags, probes) in pods.items():
            for command, (watchdog, pings) in upkeep.items():
                server = servers.sidecar(directory, *flags, *watchdog, command=command)
                stack.enter_context(server)
                futures[name].append(pool.submit(under_probes, server, probes + pings, rounds))
        return {name: [each.result() for each in row] for name, row in futures.items()}
