"""Pods as `kubectl get` shows them, with only the fields that `audit` reads."""

import copy
import json
from datetime import UTC, datetime, timedelta

from sidecar.fleet import rules
from sidecar.fleet.audit.examine import examine
from sidecar.fleet.kubernetes.fields import Field
from tests.fleet.inject.manifests import IMAGE, NAME, app, pod

START = datetime(2026, 1, 2, 3, 0, tzinfo=UTC)
NOW = 3600
"""The second at which the input is taken."""
ASKS = {"httpGet": {"path": "/healthz", "port": 8099}}
BY_POLICY = {rules.ADDED_BY_LABEL: "policy"}
BY_INJECT = {rules.RECORD_ANNOTATION.removeprefix(rules.PREFIX): "{}"}


def at(seconds):
    return f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def ended(start, end, code=137, reason="Error", message=""):
    times = {"startedAt": at(start), "finishedAt": at(end)}
    return {"terminated": {**times, "exitCode": code, "reason": reason, "message": message}}


def running(since=0, after=None, restarts=1, started=True):
    status = {"state": {"running": {"startedAt": at(since)}}, "started": started}
    return status | ({"lastState": after, "restartCount": restarts} if after else {})


def waiting(reason, message="", after=None, restarts=0):
    state = {"waiting": {"reason": reason, "message": message}}
    return {"state": state, "lastState": after or {}, "restartCount": restarts}


def covered(
    sidecar_status=None, app_status=None, *, sidecar=None, shop=None, annotations=None, labels=None
):
    """A pod with the sidecar. `sidecar` and `shop` are more fields of the two containers."""
    own = {
        "name": NAME,
        "image": IMAGE,
        "restartPolicy": "Always",
        "ports": [{"containerPort": 8099}],
        "livenessProbe": ASKS | {"periodSeconds": 2, "terminationGracePeriodSeconds": 2},
        "lifecycle": {"preStop": {"exec": {"command": [NAME, "drain"]}}},
    } | (sidecar or {})
    container = app(**{"livenessProbe": ASKS, "readinessProbe": ASKS} | (shop or {}))
    found = pod(container, annotations=annotations, initContainers=[own])
    found["metadata"]["labels"] = labels or {}
    found["status"] = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"}],
        "initContainerStatuses": [{"name": own["name"], **(sidecar_status or running())}],
        "containerStatuses": [{"name": "app", **(app_status or running())}],
    }
    return found


def owned(found, name, kind="ReplicaSet", owner="shop-5d8f", labels=None, namespace="shops"):
    if labels is None:
        labels = {"pod-template-hash": owner.rpartition("-")[2]}
    owners = [{"kind": kind, "name": owner, "controller": True}]
    labels = found["metadata"].get("labels", {}) | labels
    more = {"name": name, "namespace": namespace, "labels": labels, "ownerReferences": owners}
    return found | {"metadata": found["metadata"] | more}


def listed(*pods):
    return {"apiVersion": "v1", "items": list(pods), "kind": "List"}


def examined(found, image=None):
    return examine(Field(found), image, START + timedelta(seconds=NOW))


def findings(found, image=None):
    """By code. They must be the same in an Istio mesh."""
    plain = examined(found, image).findings
    assert examined(in_istio(found), image).findings == plain
    return {each.code: each for each in plain}


def in_istio(found):
    """As Istio's injector rewrites a pod's probes."""
    found, originals = copy.deepcopy(found), {}
    spec = found["spec"]
    paths = {"startupProbe": "startupz", "readinessProbe": "readyz", "livenessProbe": "livez"}
    for container in spec.get("initContainers", []) + spec["containers"]:
        for key in paths.keys() & container.keys():
            probe = container[key] = dict(container[key] or {}) or None
            for handler in {"httpGet", "tcpSocket", "grpc"}.intersection(probe or ()):
                path = f"/app-health/{container['name']}/{paths[key]}"
                originals[path] = {handler: probe.pop(handler), "timeoutSeconds": 1}
                probe["httpGet"] = {"path": path, "port": 15020}
    variable = {"name": "ISTIO_KUBE_APP_PROBERS", "value": json.dumps(originals)}
    spec["containers"].append(
        {"name": "istio-proxy", "env": [variable], "resources": {"requests": {"cpu": "100m"}}}
    )
    return found
