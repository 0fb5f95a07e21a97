"""`audit` before and after namespaces are labelled for the policy, beside what really happens.

The fixtures are the steps of one rollout, in which all the workloads go side by side. Each step
keeps what it saw, so the tests may run in any order.
"""

import json
import re
import shlex
import subprocess
from types import SimpleNamespace

import pytest

from tests.e2e.cluster import APP, SIDECAR, kubectl, labelled, wait_for
from tests.e2e.metrics_api import constant_demand
from tests.e2e.policies import under_policy, wait_until_it_gives
from tests.fleet.audit.objects import autoscaler, limit_range, quota
from tests.fleet.inject.manifests import grpc, workload
from tests.support.processes import run_command
from tests.support.programs import program

DEMAND = {"steady": 200, "misled": 50}
"""In millicores. At a target of 70%, each takes three pods, whose apps request 100m and 25m."""
READINESS = grpc(50051, periodSeconds=2, timeoutSeconds=5, failureThreshold=10)
PYTHON = ["/opt/sidecar/bin/python", "-c"]


def audit(namespace):
    """The findings of each workload by its name, and then by their codes."""
    kinds = "pods,deploy,sts,ds,job,hpa,limitrange,quota"
    done = run_command("audit", "--format=json", input=namespace.kubectl("get", kinds, "-o=json"))
    assert done.returncode in (0, 1), done.stderr
    return {
        row["workload"].partition("/")[2]: {each["code"]: each for each in row["findings"]}
        for row in json.loads(done.stdout)["workloads"]
    }


def create(namespace, *objects):
    for each in objects:
        each["metadata"]["namespace"] = namespace.name
    namespace.apply(objects)


def patch(namespace, name, change):
    namespace.kubectl("patch", name, "--type=merge", "--patch", json.dumps(change))


def rolled_out(namespace, name):
    namespace.kubectl("rollout", "status", name, "--timeout=200s")


def wait_for_reading(namespace, name, percent, replicas):
    """Until the autoscaler has read this, and is content with that many pods."""

    def status():
        path = f"horizontalpodautoscalers/{name}"
        return namespace.get(path, "apis/autoscaling/v2")["status"]

    def is_settled():
        found = status()
        metrics = found.get("currentMetrics") or []
        sources = [each.get("resource") or each.get("containerResource") for each in metrics]
        has_read = [each["current"]["averageUtilization"] for each in sources if each] == [percent]
        return has_read and found["currentReplicas"] == found["desiredReplicas"] == replicas

    wait_for(is_settled, lambda: f"{name} at {percent}% with {replicas} pods, not {status()}")


@pytest.fixture(scope="module")
def service(demo):
    def make(name, kind="Deployment", replicas=1, cpu="10m", app=None, **pod_spec):
        sizes = {"requests": {"cpu": cpu, "memory": "128Mi"}}
        container = demo(APP, readinessProbe=READINESS, resources=sizes, **(app or {}))
        found = workload(kind, container, terminationGracePeriodSeconds=1, **pod_spec)
        if kind == "Job":
            return found | {"metadata": {"name": name}}
        found["spec"]["replicas"] = replicas
        return labelled(name, found)

    return make


@pytest.fixture(scope="module")
def troubled(new_namespace, demo, image, service):
    """Under the policy from the start, since `audit` gives a pod two minutes to become ready."""
    with under_policy(new_namespace(), demo, image) as namespace:
        waits = demo("waits", command=[*PYTHON, "import signal; signal.pause()"], args=[])
        create(
            namespace,
            service("unready", app={"args": ["demo", "--app-only", "--state=not-serving"]}),
            service("pending", nodeSelector={"no-such": "node"}),
            service("stuck", initContainers=[waits]),
            service("ended", "Job", app={"command": [*PYTHON, ""], "args": []}),
            service("idle", replicas=0),
        )
        yield namespace


@pytest.fixture(scope="module")
def shops(troubled, new_namespace, demo, service, tmp_path_factory):
    """Three namespaces that work, and have no label yet."""
    ranged, tight, free = new_namespace(), new_namespace(), new_namespace()
    create(ranged, limit_range(min={"memory": "100Mi"}), service("ranged"))
    create(tight, quota({"requests.memory": "300Mi"}), service("tight", "StatefulSet", 2))
    misled = service("misled", replicas=3, cpu="25m", annotations={"cpu-request": "25m"})
    create(free, service("steady", replicas=3, cpu="100m"), misled)
    with constant_demand(free, demo, tmp_path_factory.mktemp("pki"), DEMAND):
        at_once = {"scaleDown": {"stabilizationWindowSeconds": 0}}
        create(free, *(autoscaler(name=name, behavior=at_once) for name in DEMAND))
        rolled_out(ranged, "deployment/ranged")
        rolled_out(tight, "statefulset/tight")
        wait_for_reading(free, "steady", 67, replicas=3)
        wait_for_reading(free, "misled", 68, replicas=3)
        yield SimpleNamespace(ranged=ranged, tight=tight, free=free, all=(ranged, tight, free))


def audit_all(shops):
    return {name: found for each in shops.all for name, found in audit(each).items()}


@pytest.fixture(scope="module")
def before(shops):
    return audit_all(shops)


@pytest.fixture(scope="module")
def after(shops, before, troubled, demo, image):
    """Labels the namespaces and restarts everything, against the advice."""
    label = f"{SIDECAR}/inject={troubled.name}"
    kubectl("label", "namespace", *(each.name for each in shops.all), label)
    wait_until_it_gives(shops.free, demo, image)
    for each in shops.all:
        each.kubectl("rollout", "restart", "deployment,statefulset")

    def steady_sidecars():
        pods = shops.free.get("pods?labelSelector=app=steady")["items"]
        return {"initContainers" in each["spec"] for each in pods}

    wait_for(lambda: steady_sidecars() == {True, False}, "a rollout that is under way")
    under_way = audit(shops.free)["steady"]

    def refusal(namespace):
        found = namespace.get("events?fieldSelector=reason=FailedCreate")["items"]
        return "\n".join(
            each["message"] for each in found if "status unknown" not in each["message"]
        )

    refusals = {
        name: wait_for(lambda each=each: refusal(each), f"a refusal of {name}")
        for name, each in (("ranged", shops.ranged), ("tight", shops.tight))
    }
    for name in ("steady", "misled"):
        rolled_out(shops.free, f"deployment/{name}")
    wait_for_reading(shops.free, "misled", 56, replicas=2)
    wait_for_reading(shops.free, "steady", 63, replicas=3)
    return SimpleNamespace(
        found=audit_all(shops),
        under_way=under_way,
        refusals=refusals,
        steady_images=[each.sidecar_image() for each in shops.free.pods("app=steady")],
    )


@pytest.fixture(scope="module")
def mended(shops, before, after):
    """Follows the fixes that `audit` gave before the rollout, and sees each workload recover."""
    annotations = dict(re.findall(rf"({SIDECAR}/\S+): (\w+)", before["ranged"]["no-room"]["fix"]))
    template = {"metadata": {"annotations": annotations}}
    patch(shops.ranged, "deployment/ranged", {"spec": {"template": template}})

    key, size = re.search(r"raise its (\S+) to (\S+)", before["tight"]["no-room"]["fix"]).groups()
    patch(shops.tight, "quota/room", {"spec": {"hard": {key: size}}})
    shops.tight.kubectl(
        "wait", "quota/room", rf"--for=jsonpath={{.status.hard.requests\.memory}}={size}"
    )
    shops.tight.kubectl("annotate", "statefulset/tight", "retry=now")  # ends its back-off

    metric = json.loads(re.search("{.*}", before["misled"]["autoscaler"]["fix"])[0])
    patch(shops.free, "hpa/misled", {"spec": {"metrics": [metric]}})

    rolled_out(shops.ranged, "deployment/ranged")
    rolled_out(shops.tight, "statefulset/tight")
    wait_for_reading(shops.free, "misled", 68, replicas=3)
    return audit_all(shops)


def test_a_limit_range_refuses_the_pod_as_predicted(before, after):
    assert list(before["ranged"]) == ["no-room", "no-sidecar"]
    assert "64Mi is under the minimum of 100Mi" in before["ranged"]["no-room"]["detail"]
    assert "per Container is 100Mi, but request is 64Mi" in after.refusals["ranged"]
    assert "no-room" in after.found["ranged"]


def test_a_quota_holds_a_stateful_set_at_one_of_two_as_predicted(before, after):
    assert list(before["tight"]) == ["no-room", "no-sidecar"]
    assert "exceeded quota: room" in after.refusals["tight"]
    assert list(after.found["tight"]) == ["no-room", "missing-pods", "no-sidecar"]
    assert "has 1 of the 2 pods" in after.found["tight"]["missing-pods"]["detail"]


@pytest.mark.parametrize("name", ["ranged", "tight"])
def test_a_workload_that_has_no_room_is_never_told_to_restart(before, after, name):
    assert "restart" not in json.dumps([before[name], after.found[name]])


def test_an_autoscaler_drops_a_pod_as_predicted(before, after):
    """`after` has seen it go from three pods to two."""
    assert list(before["misled"]) == ["autoscaler", "no-sidecar"]
    assert "runs fewer pods" in before["misled"]["autoscaler"]["detail"]
    assert list(after.found["misled"]) == ["autoscaler"]


def test_the_default_sidecar_leaves_an_autoscaled_service_its_three_pods(before, after, image):
    assert list(before["steady"]) == ["no-sidecar"]
    assert after.steady_images == [image] * 3
    assert after.found["steady"] == {}


def test_a_healthy_rollout_under_way_has_no_finding(after):
    assert after.under_way == {}


def test_each_fix_clears_its_finding(mended):
    assert mended == {name: {} for name in ("ranged", "tight", "steady", "misled")}


@pytest.fixture(scope="module")
def troubles(troubled):
    troubled.kubectl("wait", "job/ended", "--for=condition=Complete", "--timeout=200s")

    def once_all_are_named():
        found = audit(troubled)
        return all(found[name] for name in ("unready", "pending", "stuck")) and found

    return wait_for(once_all_are_named, lambda: f"two minutes to pass: {audit(troubled)}")


@pytest.mark.parametrize(
    ("name", "detail", "cause"),
    [
        ("unready", "has not been ready", "NOT_SERVING"),
        ("pending", "has had no node", "node affinity/selector"),
        ("stuck", "stuck in Init", "signal.pause"),
    ],
)
def test_a_broken_workload_is_named_with_a_command_that_shows_why(troubles, name, detail, cause):
    assert list(troubles[name]) == ["not-ready"]
    assert detail in troubles[name]["not-ready"]["detail"]
    arguments = shlex.split(troubles[name]["not-ready"]["fix"].partition(": kubectl ")[2])
    done = subprocess.run([program("kubectl"), *arguments], capture_output=True, text=True)
    assert cause in done.stdout, done.stderr


def test_a_job_that_has_ended_and_a_workload_that_is_scaled_to_zero_are_not_listed(troubles):
    assert sorted(troubles) == ["pending", "stuck", "unready"]
