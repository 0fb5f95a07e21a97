"""The time and memory that `audit` takes for a large cluster, and for a tenth of it.

Each five pods have a Deployment and an autoscaler, and each hundred a namespace with a LimitRange
and a quota. One annotation has an emoji, which would make Python store a whole input four times
as large.

Run it with the Python that has the package installed: python -m benchmarks.audit [PODS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

COMMAND = str(Path(sys.executable).with_name("grpc-health-sidecar"))
IMAGE = "registry.example/grpc-health-sidecar:1"
REPLICAS, PODS_IN_NAMESPACE = 5, 100


def injected_pod() -> dict[str, Any]:
    """One that gives `audit` the most to do: it has the sidecar, and both have restarted."""
    probe = {"grpc": {"port": 50051}, "periodSeconds": 10, "failureThreshold": 3}
    app = {
        "name": "app",
        "image": "registry.example/shop:1",
        "env": [{"name": f"SETTING_{n}", "value": f"value number {n}"} for n in range(48)],
        "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}},
        **dict.fromkeys(["startupProbe", "readinessProbe", "livenessProbe"], probe),
    }
    written = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "shop"},
        "spec": {"containers": [app]},
    }
    inject = [COMMAND, "inject", "--image", IMAGE, "--no-keep-liveness"]
    done = subprocess.run(inject, input=json.dumps(written).encode(), capture_output=True)
    done.check_returncode()
    pod: dict[str, Any] = json.loads(done.stdout)
    conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady"]
    pod["status"] = {
        "phase": "Running",
        "conditions": [{"type": each, "status": "True"} for each in conditions],
        "initContainerStatuses": [restarted("grpc-health-sidecar", "2026-01-02T03:04:05Z")],
        "containerStatuses": [restarted("app", "2026-01-02T03:04:30Z")],
    }
    return pod


def restarted(name: str, at: str) -> dict[str, Any]:
    end = {"exitCode": 143, "startedAt": "2026-01-01T00:00:00Z", "finishedAt": at}
    state = {"state": {"running": {"startedAt": at}}, "lastState": {"terminated": end}}
    return {"name": name, "restartCount": 1, "started": True, **state}


def templates(pod: dict[str, Any]) -> list[tuple[dict[str, Any], int]]:
    """Each object, and for how many pods there is one. Words in capitals are filled in later."""

    def named(version: str, kind: str, spec: Any, **more: Any) -> dict[str, Any]:
        metadata = {"name": "shop-WORKLOAD", "namespace": "shops-SPACE"}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, **more}

    owner = {"kind": "ReplicaSet", "name": "shop-WORKLOAD-5d8f", "controller": True}
    metadata = pod["metadata"] | {
        "name": "shop-WORKLOAD-5d8f-NUMBER",
        "namespace": "shops-SPACE",
        "labels": pod["metadata"]["labels"] | {"pod-template-hash": "5d8f"},
        "annotations": pod["metadata"]["annotations"] | {"team": "\N{SHOPPING TROLLEY}"},
        "ownerReferences": [owner],
    }
    template = {"metadata": pod["metadata"], "spec": pod["spec"]}
    workload = {"replicas": REPLICAS, "template": template}
    scaling = {"scaleTargetRef": {"kind": "Deployment", "name": "shop-WORKLOAD"}, "maxReplicas": 9}
    limits = [{"type": "Container", "max": {"cpu": "2", "memory": "1Gi"}}]
    hard = {"requests.cpu": "100", "requests.memory": "100Gi", "limits.memory": "200Gi"}
    return [
        (pod | {"metadata": metadata}, 1),
        (named("apps/v1", "Deployment", workload, status={"replicas": REPLICAS}), REPLICAS),
        (named("autoscaling/v2", "HorizontalPodAutoscaler", scaling), REPLICAS),
        (named("v1", "LimitRange", {"limits": limits}), PODS_IN_NAMESPACE),
        (named("v1", "ResourceQuota", {"hard": hard}, status={"used": hard}), PODS_IN_NAMESPACE),
    ]


def as_json_item(found: dict[str, Any]) -> str:
    return json.dumps(found, indent=4, ensure_ascii=False).replace("\n", "\n        ")


def as_yaml_item(found: dict[str, Any]) -> str:
    return yaml.safe_dump([found], allow_unicode=True)


def write_cluster(path: Path, pod: dict[str, Any], count: int) -> None:
    """As kubectl lays it out. One at a time, since a child inherits its parent's peak memory."""
    as_item: Callable[[dict[str, Any]], str]
    if path.suffix == ".json":
        head, between, tail, as_item = (
            '{"items": [\n',
            ",\n",
            '\n], "kind": "List"}\n',
            as_json_item,
        )
    else:
        head, between, tail, as_item = "items:\n", "", "kind: List\n", as_yaml_item
    with path.open("w", encoding="utf-8") as file:
        for found, step in templates(pod):
            template = as_item(found)
            for number in range(0, count, step):
                text = template.replace("WORKLOAD", str(number // REPLICAS))
                text = text.replace("SPACE", str(number // PODS_IN_NAMESPACE))
                file.write((between if file.tell() else head) + text.replace("NUMBER", str(number)))
        file.write(tail)


def measure(path: Path, count: int) -> str:
    report = path.with_suffix(".out")
    to_report = (os.POSIX_SPAWN_OPEN, 1, str(report), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    began = time.monotonic()
    command = [COMMAND, "audit", "--image", f"{IMAGE}-next", str(path)]
    pid = os.posix_spawn(COMMAND, command, os.environ, file_actions=[to_report])
    _, _, usage = os.wait4(pid, 0)
    seconds = time.monotonic() - began
    if f"Pods: {count} read" not in report.read_text():
        sys.exit(f"audit did not read all {count} pods")
    return (
        f"{count:>7} pods, {path.stat().st_size / 2**20:4.0f} MiB of {path.suffix[1:].upper()}:"
        f" {seconds:5.1f} s, {usage.ru_utime + usage.ru_stime:5.1f} s of CPU,"
        f" {usage.ru_maxrss / 1024:4.0f} MiB at the peak"
    )


def main(most: int) -> None:
    pod = injected_pod()
    with tempfile.TemporaryDirectory() as directory:
        for name in ("pods.json", "pods.yaml"):
            for count in (most // 10, most):
                path = Path(directory, name)
                write_cluster(path, pod, count)
                print(measure(path, count), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
