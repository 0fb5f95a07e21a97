"""What `audit` makes of a workload, beside its pods and the rest of its namespace."""

import copy
import json
import os
import re

import pytest

from sidecar.commands import audit as command
from sidecar.fleet import rules
from tests.fleet.audit.objects import (
    REFUSED,
    REQUESTS,
    autoscaler,
    deployment,
    limit_range,
    quota,
    scaled_object,
    utilization,
)
from tests.fleet.audit.pods import BY_POLICY, NOW, START, at, covered, listed, owned
from tests.fleet.inject.manifests import NAME, Injected, pod_of

SIDECAR = {"resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}}
GUARANTEED = {"limits": REQUESTS["requests"]}


@pytest.fixture
def audit(tmp_path, capsys):
    """Gives the findings of one workload, by their codes."""

    def run(*objects, name="shop", flags=()):
        (path := tmp_path / "objects.json").write_text(json.dumps(listed(*objects)))
        os.utime(path, (0, START.timestamp() + NOW))
        command.main([str(path), "--format=json", *flags])
        rows = json.loads(capsys.readouterr().out)["workloads"]
        own = (row for row in rows if row["workload"].endswith(f"/{name}"))
        return {each["code"]: each for row in own for each in row["findings"]}

    return run


def pod_from(workload, number=0, *, sidecar=None, age=3000, ready=True, revision="a1"):
    """`sidecar` has more fields for one that the policy added."""
    found = covered(sidecar=sidecar, shop={"livenessProbe": None}, labels=BY_POLICY)
    (container,) = copy.deepcopy(pod_of(workload)["spec"]["containers"])
    if sidecar is None:
        found["spec"], found["metadata"]["labels"] = {"containers": [container]}, {}
    found["spec"]["containers"][0]["resources"] = container["resources"]
    found["metadata"]["creationTimestamp"] = at(NOW - age)
    found["status"]["conditions"] = [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": at(NOW - age)}
    ]
    name, kind = workload["metadata"]["name"], workload["kind"]
    if kind == "Deployment":
        return owned(found, f"{name}-{number}", owner=f"{name}-{revision}")
    return owned(found, f"{name}-{number}", kind, name, {"controller-revision-hash": revision})


def deleted(found, ago=0):
    return found | {"metadata": found["metadata"] | {"deletionTimestamp": at(NOW - ago)}}


def annotations_in(fix):
    return dict(re.findall(rf"{rules.PREFIX}([a-z-]+): (\w+)", fix))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"min": {"memory": "100Mi"}}, "request of 64Mi is under the minimum of 100Mi"),
        ({"min": {"cpu": "100m"}}, "cpu request of 10m is under the minimum of 100m"),
        ({"max": {"memory": "100Mi"}}, "memory limit of 128Mi is over the maximum of 100Mi"),
        ({"default": {"cpu": "5m"}}, "over the default cpu limit of 5m"),
        ({"maxLimitRequestRatio": {"memory": "1500m"}}, "more than 1.5 times"),
        ({"maxLimitRequestRatio": {"cpu": 3}}, "cpu has no limit"),
        ({"max": {"cpu": 1}, "maxLimitRequestRatio": {"cpu": 3}}, "more than 3 times"),
    ],
)
def test_a_limit_range_would_refuse_the_sidecar_until_it_has_the_advised_sizes(audit, rule, cause):
    resources = {"requests": {"cpu": "4m", "memory": "100Mi"}}
    shop = deployment(resources, annotations={"cpu-limit": "none"} if "default" in rule else {})
    found = audit(shop, limit_range(**rule))["no-room"]
    assert "would refuse" in found["detail"]
    assert cause in found["detail"]
    mended = deployment(resources, annotations=annotations_in(found["fix"]))
    assert "no-room" not in audit(mended, limit_range(**rule))


@pytest.mark.parametrize(
    ("limits", "fix"),
    [
        (limit_range(max={"memory": "32Mi"}), f"maximum of memory to {rules.MEMORY_FLOOR}"),
        (limit_range("Pod", max={"memory": "200Mi"}), "maximum of memory for a pod to 256Mi"),
        (limit_range("Pod", max={"memory": "100Mi"}), None),  # it refused the pod already
        (limit_range("Pod", max={"memory": "256Mi"}), None),
        (limit_range("PersistentVolumeClaim", max={"storage": "1"}), None),
        (limit_range(min={"cpu": 1}) | {"metadata": {"namespace": "other"}}, None),
    ],
)
def test_a_limit_range_that_no_annotation_satisfies(audit, limits, fix):
    found = audit(deployment(GUARANTEED), limits).get("no-room")
    assert fix in found["fix"] if fix else found is None


def two_replicas(kind="Deployment", name="shop", sidecar=None, **spec):
    found = deployment(REQUESTS, kind, name, {"replicas": 2}, {"replicas": 2} | spec)
    return [found, *(pod_from(found, n, sidecar=sidecar) for n in range(2))]


@pytest.mark.parametrize(
    ("objects", "used", "needed"),
    [
        (two_replicas("StatefulSet"), 256, 384),
        (two_replicas("StatefulSet")[:1], 256, 384),
        (two_replicas("StatefulSet")[1:], 256, 384),
        (two_replicas(), 256, 576),
        (two_replicas(strategy={"type": "Recreate"}), 256, 384),
        (two_replicas(strategy={"rollingUpdate": {"maxUnavailable": "50%"}}), 256, 384),
        (two_replicas("StatefulSet") + two_replicas(name="other"), 1000, 1256),
        (two_replicas(sidecar=SIDECAR), 384, 576),
    ],
    ids=["set", "no pods", "only pods", "spare pod", "recreate", "unavailable", "shared", "done"],
)
def test_a_quota_needs_room_for_every_sidecar_and_for_a_rollout(audit, objects, used, needed):
    def with_hard(hard):
        return audit(*objects, quota({"memory": f"{hard}Mi"}, {"memory": f"{used}Mi"}))

    assert f"raise its memory to {needed}Mi" in with_hard(needed - 1)["no-room"]["fix"]
    assert "no-room" not in with_hard(needed)


def test_a_complete_workload_is_not_blamed_for_a_quota_that_was_too_small_anyway(audit):
    full = quota({"memory": "1000Mi"}, {"memory": "1001Mi"})
    assert audit(*two_replicas(sidecar=SIDECAR), full) == {}


def priority(operator, *values):
    match = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [match]}}


@pytest.mark.parametrize(
    ("scope", "covers"),
    [
        ({"scopes": ["NotBestEffort", "NotTerminating"]}, True),
        ({"scopes": ["Terminating"]}, False),
        (priority("In", "high"), True),
        (priority("NotIn", "high"), False),
        (priority("Exists"), True),
        (priority("DoesNotExist"), False),
    ],
)
def test_a_quota_counts_only_the_pods_of_its_scope(audit, scope, covers):
    shop = deployment(REQUESTS, priorityClassName="high")
    assert ("no-room" in audit(shop, quota({"requests.cpu": "200m"}, **scope))) is covers


def test_a_quota_demands_a_limit_that_was_taken_from_the_sidecar(audit):
    limits = quota({"limits.cpu": "10"})
    fix = audit(deployment(GUARANTEED, annotations={"cpu-limit": "none"}), limits)["no-room"]["fix"]
    assert "no-room" not in audit(deployment(GUARANTEED, annotations=annotations_in(fix)), limits)


def test_a_limit_ranges_defaults_count_against_a_quota(audit):
    shop = Injected(deployment({}, "StatefulSet")).object
    found = audit(shop, limit_range(default={"cpu": "1"}), quota({"limits.cpu": "1500m"}))
    assert "limits.cpu to 2000m" in found["no-room"]["fix"]


def test_the_advised_metric_mends_an_autoscaler(audit):
    shop = deployment({"requests": {"cpu": "20m"}})
    found = audit(shop, autoscaler())["autoscaler"]
    assert "reads cpu at 57% where it read its target of 70%, so it runs fewer" in found["detail"]
    metric = json.loads(re.search("{.*}", found["fix"])[0])
    assert metric["containerResource"]["container"] == "app"
    assert "autoscaler" not in audit(shop, autoscaler(metric))


def test_kedas_own_autoscaler_is_mended_in_the_scaled_object(audit):
    shop, made = deployment({"requests": {"cpu": "20m"}}), autoscaler()
    owner = {"kind": "ScaledObject", "name": "shop", "controller": True}
    made["metadata"] |= {"name": "keda-hpa-shop", "ownerReferences": [owner]}
    for objects in ([made], [scaled_object()], [scaled_object(), made]):
        assert 'containerName: "app"' in audit(shop, *objects)["autoscaler"]["fix"]
    assert "autoscaler" not in audit(shop, scaled_object(containerName="app"))


def test_a_running_pod_shows_the_policys_size_and_a_meshs_proxy(audit):
    shop = deployment(REQUESTS)
    large = pod_from(shop, sidecar={"resources": {"requests": {"cpu": "100m"}}})
    assert "autoscaler" not in audit(shop, pod_from(shop, sidecar=SIDECAR), autoscaler())
    assert "With the sidecar" in audit(shop, large, autoscaler())["autoscaler"]["detail"]
    large["spec"]["containers"].append({"name": "proxy", "resources": {"requests": {"cpu": "1"}}})
    assert "autoscaler" not in audit(shop, large, autoscaler())


def test_a_template_that_has_the_sidecar_is_judged_as_it_is(audit):
    injected = Injected(deployment(REQUESTS), cpu_request="100m").object
    found = audit(injected, autoscaler(utilization()), limit_range(min={"memory": "100Mi"}))
    assert list(found) == ["no-room", "autoscaler"]
    assert found["no-room"]["fix"].endswith("and run `inject --upgrade`.")


def failed(type, message, ago=600):
    since = at(NOW - ago)
    return [{"type": type, "status": "False", "message": message, "lastTransitionTime": since}]


def short_of_one(kind="StatefulSet", **status):
    counts = {"replicas": 1, "readyReplicas": 1}
    if kind == "DaemonSet":
        counts = {"desiredNumberScheduled": 2, "currentNumberScheduled": 1, "numberReady": 1}
    return deployment(REQUESTS, kind, status=counts | status, spec={"replicas": 2})


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (short_of_one(), "has 1 of the 2 pods"),
        (short_of_one("DaemonSet"), "has 1 of the 2 pods"),
        (short_of_one("Deployment", conditions=[REFUSED]), 'says: "exceeded quota: pods"'),
        (short_of_one("Deployment", conditions=failed("Progressing", "late")), 'says: "late"'),
        (short_of_one("Deployment", conditions=failed("Available", "too few")), 'says: "too few"'),
        (
            short_of_one(
                "Deployment", replicas=2, conditions=[REFUSED | {"lastTransitionTime": at(0)}]
            ),
            "Its rollout cannot make a new pod",
        ),
    ],
)
def test_a_workload_that_is_missing_pods_is_not_told_to_restart(audit, workload, words):
    found = audit(workload, pod_from(workload))
    assert list(found) == ["missing-pods", "no-sidecar"]
    assert words in found["missing-pods"]["detail"]
    assert "restart" not in json.dumps(found)


def test_only_a_sound_workload_is_told_to_restart(audit):
    def fix(*objects):
        return audit(*objects, flags=["--image=next:1"])["stale-image"]["fix"]

    shop, first, second = two_replicas(sidecar=SIDECAR)
    assert fix(shop, first, second).endswith("Then restart the workload.")
    assert "restart" not in fix(shop, first, pod_from(shop, 1, sidecar=SIDECAR, ready=False))
    assert "restart" not in fix(shop, first, second, limit_range(min={"cpu": "50m"}))


SET = short_of_one()
PATIENT = SET | {"spec": SET["spec"] | {"minReadySeconds": 300}}
ROLLING = two_replicas()[0]
ENDED = {"conditions": [{"type": "Complete", "status": "True"}]}
HEALTHY = {
    "a set whose first pod is starting": [SET, pod_from(SET, sidecar=SIDECAR, age=60, ready=False)],
    "a set that waits for minReadySeconds": [PATIENT, pod_from(SET, sidecar=SIDECAR, age=200)],
    "a set that is replacing a pod": [
        short_of_one(replicas=2),
        pod_from(SET, sidecar=SIDECAR),
        deleted(pod_from(SET, 1, sidecar=SIDECAR)),
    ],
    "a set that was just scaled": [
        short_of_one(observedGeneration=0),
        pod_from(SET, sidecar=SIDECAR),
    ],
    "a set whose next pod came after the pods were listed": [
        short_of_one(replicas=2) | {"spec": SET["spec"] | {"replicas": 3}},
        pod_from(SET, sidecar=SIDECAR),
    ],
    "a Deployment that is being recreated": [
        short_of_one("Deployment", replicas=0),
        deleted(pod_from(ROLLING)),
    ],
    "a Deployment that was just scaled": [
        short_of_one("Deployment", conditions=failed("Available", "too few", ago=1)),
        pod_from(ROLLING, sidecar=SIDECAR),
    ],
    "a rollout that brings the sidecar, and just fits its quota": [
        ROLLING,
        pod_from(ROLLING, 0),
        deleted(pod_from(ROLLING, 1)),
        pod_from(ROLLING, 2, sidecar=SIDECAR, age=20, ready=False, revision="b2"),
        quota({"memory": "576Mi"}, {"memory": "448Mi"}),
    ],
    "a rollout whose next pod waits for the quota that an old one holds": [
        short_of_one("Deployment", conditions=[REFUSED]),
        deleted(pod_from(ROLLING, 0, sidecar=SIDECAR)),
        pod_from(ROLLING, 1, sidecar=SIDECAR, revision="b2"),
    ],
    "a long rollout whose spare pod a quota refuses": [
        short_of_one(
            "Deployment", replicas=2, conditions=[REFUSED | {"lastTransitionTime": at(0)}]
        ),
        pod_from(ROLLING, 0, sidecar=SIDECAR),
        pod_from(ROLLING, 1, sidecar=SIDECAR, age=20, ready=False, revision="b2"),
    ],
    "a Job that has ended": [
        deployment(REQUESTS, "Job", status=ENDED),
        limit_range(min={"cpu": 1}),
    ],
    "a workload that is scaled to zero": [
        deployment(GUARANTEED, status={"conditions": [REFUSED]}, spec={"replicas": 0}),
        autoscaler(),
        limit_range(min={"cpu": 1}),
    ],
    "a workload that has opted out": [
        deployment(GUARANTEED, status={"conditions": [REFUSED]}, annotations={"inject": "false"}),
        autoscaler(),
        limit_range(min={"cpu": 1}),
    ],
}


@pytest.mark.parametrize("case", HEALTHY)
def test_there_is_nothing_to_find(audit, case):
    assert audit(*HEALTHY[case]) == {}


def test_the_old_pods_of_a_rollout_that_has_stalled_count_again(audit):
    stuck = pod_from(ROLLING, 2, sidecar=SIDECAR, age=200, ready=False, revision="b2")
    found = audit(ROLLING, pod_from(ROLLING, 0), stuck)
    assert list(found) == ["not-ready", "no-sidecar"]
    assert found["not-ready"]["fix"].endswith(f"shop-2 -c {NAME} -- {NAME} doctor")


def test_a_rollout_that_a_quota_has_stopped_half_way_is_missing_pods(audit):
    shop = short_of_one("Deployment", conditions=[REFUSED])
    shop["spec"]["replicas"] = 3
    pods = [pod_from(shop, n, sidecar=SIDECAR, revision=f"a{n}") for n in range(2)]
    assert list(audit(shop, *pods)) == ["missing-pods"]


def test_a_pod_that_will_not_end_leaves_a_set_short(audit):
    pods = pod_from(SET, sidecar=SIDECAR), deleted(pod_from(SET, 1, sidecar=SIDECAR), ago=600)
    assert list(audit(short_of_one(replicas=2), *pods)) == ["missing-pods"]
