"""Workloads, autoscalers, LimitRanges and quotas, complete enough for an API server."""

from tests.fleet.audit.pods import NOW, at
from tests.fleet.inject.manifests import app, grpc, workload

REQUESTS = {"requests": {"cpu": "100m", "memory": "128Mi"}}
REFUSED = {
    "type": "ReplicaFailure",
    "status": "True",
    "message": "exceeded quota: pods",
    "lastTransitionTime": at(NOW - 10),
}


def named(version, kind, name, spec, **more):
    metadata = {"name": name, "namespace": "shops"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, **more}


def deployment(resources, /, kind="Deployment", name="shop", status=None, spec=None, **pod_spec):
    """With a status, it is as a cluster shows it. `spec` has more fields of its own spec."""
    found = workload(kind, app(readinessProbe=grpc(), resources=resources), **pod_spec)
    found["metadata"] = {"name": name, "namespace": "shops", "generation": 1}
    found["spec"] |= spec or {}
    return found | ({"status": {"observedGeneration": 1} | status} if status else {})


def limit_range(type="Container", **rule):
    return named("v1", "LimitRange", "limits", {"limits": [{"type": type, **rule}]})


def quota(hard, used=None, **spec):
    return named("v1", "ResourceQuota", "room", {"hard": hard, **spec}, status={"used": used})


def utilization(percent=70, resource="cpu"):
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": resource, "target": target}}


def autoscaler(*metrics, name="shop", **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    usual = {
        "scaleTargetRef": target,
        "maxReplicas": 5,
        "metrics": list(metrics) or [utilization()],
    }
    return named("autoscaling/v2", "HorizontalPodAutoscaler", name, usual | spec)


def scaled_object(**metadata):
    trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "70", **metadata}}
    spec = {"scaleTargetRef": {"name": "shop"}, "triggers": [trigger]}
    return named("keda.sh/v1alpha1", "ScaledObject", "shop", spec)
