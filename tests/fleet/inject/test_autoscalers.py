"""`inject` leaves a workload whose autoscaler the sidecar would mislead."""

import json
import re

import pytest
import yaml

from sidecar.fleet.inject.pod.actions import Action
from tests.fleet.audit.objects import (
    REQUESTS,
    autoscaler,
    deployment,
    limit_range,
    scaled_object,
    utilization,
)
from tests.fleet.inject.manifests import IMAGE, Injected, command, run

SMALL = {"requests": {"cpu": "20m", "memory": "32Mi"}}
MEMORY_VALUE = {"name": "memory", "target": {"type": "AverageValue", "averageValue": "100Mi"}}


def stream(*objects):
    return "".join(yaml.safe_dump(each, explicit_start=True) for each in objects)


def guaranteed(cpu):
    return {"limits": {"cpu": cpu, "memory": "1Gi"}}


@pytest.mark.parametrize(
    ("shop", "others", "words"),
    [
        (deployment(REQUESTS), [autoscaler()], None),
        (deployment(SMALL), [autoscaler()], "reads cpu at 57% where it read its target of 70%"),
        (deployment(SMALL), [autoscaler(utilization(20))], "so it runs more pods"),
        (deployment(SMALL), [autoscaler(utilization(resource="memory"))], "reads memory at 57%"),
        (deployment(SMALL), [autoscaler({"resource": MEMORY_VALUE})], "reads memory at 132Mi"),
        (deployment(SMALL), [autoscaler(metrics=None)], "its target of 80%"),
        (deployment(SMALL), [autoscaler(metrics=None, targetCPUUtilizationPercentage=90)], "90%"),
        (deployment(SMALL), [autoscaler({"type": "External", "external": {}})], None),
        (deployment(SMALL), [autoscaler(minReplicas=5)], None),
        (deployment(SMALL), [autoscaler(name="other")], None),
        (deployment(SMALL), [autoscaler() | {"metadata": {"namespace": "other"}}], None),
        (deployment(SMALL), [autoscaler(metrics="nonsense")], None),
        (deployment(SMALL), [scaled_object()], 'add containerName: "app"'),
        (deployment(SMALL), [scaled_object(containerName="app")], None),
        (deployment(SMALL, resources={"requests": {"cpu": "1"}}), [autoscaler()], None),
        (deployment(guaranteed("100m")), [autoscaler()], "reads cpu at 36%"),
        (deployment(guaranteed("1")), [autoscaler()], None),
        (deployment(guaranteed("1")), [autoscaler(utilization(85))], "only 91% when the app is"),
        (deployment({}), [autoscaler()], None),
        (deployment({}), [autoscaler(), limit_range(defaultRequest={"cpu": "1"})], "at 35%"),
    ],
)
def test_what_counts_as_misleading(shop, others, words):
    text = stream(shop, *others)
    output = run(text)
    if words is None:
        assert output.report[-1] == "changed 1 of 1 workload"
        assert "scale" not in "".join(output.report).lower()
    else:
        assert output.data == text.encode()
        warning, count = output.report
        assert (words in warning, count) == (True, "changed 0 of 1 workload")


def test_the_autoscaler_may_be_anywhere_and_other_workloads_still_get_the_sidecar():
    objects = [deployment(SMALL), deployment(SMALL, name="other"), autoscaler()]
    as_list = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    for files in ([stream(*objects[::-1])], map(stream, objects), [as_list]):
        output = run(*files)
        assert output.report[-1] == "changed 1 of 2 workloads"
        assert output.data.count(f"{IMAGE}".encode()) == 1
        assert any("Deployment/shop: stays as it is" in line for line in output.report)


def test_the_metric_that_it_gives_lets_the_sidecar_in():
    shop = deployment(SMALL)
    metric = json.loads(re.search("{.*}", run(stream(shop, autoscaler())).report[0])[0])
    assert run(stream(shop, autoscaler(metric))).report[-1] == "changed 1 of 1 workload"


@pytest.mark.parametrize(
    ("annotations", "options", "words"),
    [
        ({"cpu-request": "10m"}, {}, "reads cpu at 57%"),
        ({}, {"cpu-request": "10m"}, "reads cpu at 57%"),
        ({"cpu-request": "none"}, {}, "needs a cpu request on every container"),
    ],
)
def test_a_request_that_is_given_wins_with_a_warning(annotations, options, words):
    report = run(stream(deployment(SMALL, annotations=annotations), autoscaler()), **options).report
    assert (words in "".join(report), report[-1]) == (True, "changed 1 of 1 workload")


def test_a_request_of_another_resource_does_not_win():
    report = run(stream(deployment(SMALL), autoscaler()), memory_request="64Mi").report
    assert report[-1] == "changed 0 of 1 workload"


def test_check_expects_no_change_and_says_why():
    done = command(stream(deployment(SMALL), autoscaler()), "--check", "--format=json")
    (row,) = json.loads(done.stdout)["workloads"]
    assert (row["change"], "ContainerResource" in row["warnings"][0]) == ("", True)


def test_a_sidecar_that_is_there_is_upgraded_and_removed_all_the_same():
    text = stream(Injected(deployment(SMALL)).object, autoscaler())
    upgraded = run(text, action=Action.UPGRADE, image="next:1")
    assert b"next:1" in upgraded.data
    assert "ContainerResource" in "".join(upgraded.report)
    assert IMAGE.encode() not in run(text, action=Action.REMOVE).data


def test_an_upgrade_that_shrinks_the_request_warns_of_a_target_that_was_tuned_for_it():
    text = stream(Injected(deployment(REQUESTS), cpu_request="100m").object, autoscaler())
    report = run(text, action=Action.UPGRADE, cpu_request="10m").report
    assert re.search("after this upgrade, .* reads cpu at 127%", "".join(report))
