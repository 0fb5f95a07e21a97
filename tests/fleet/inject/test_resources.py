"""The sidecar makes no pod worse: its class, its quota, and the objects around it."""

import pytest
import yaml

from sidecar.fleet.chart_defaults import RESOURCES
from sidecar.fleet.rules import CPU_REQUEST, CPU_REQUEST_WITHOUT_LIVENESS
from tests.fleet.inject.manifests import Injected, app, grpc, pod, run

MEMORY = RESOURCES["requests"]["memory"]
FULL = {"cpu": "2", "memory": "1Gi"}
REQUESTS = {"cpu": CPU_REQUEST_WITHOUT_LIVENESS, "memory": MEMORY}
USUAL = {"requests": REQUESTS, "limits": {"memory": "128Mi"}}
LIMITED = {"cpu": "100m", "memory": "128Mi"}


def sized(resources, name="app"):
    return app(name, resources=resources, readinessProbe=grpc())


@pytest.mark.parametrize(
    ("resources", "annotations", "expected"),
    [
        ({}, {}, None),
        ({"requests": {"cpu": 0}}, {}, None),
        ({"requests": FULL}, {}, USUAL),
        ({"limits": FULL}, {}, {"requests": LIMITED, "limits": LIMITED}),
        (
            {"limits": FULL, "requests": {"cpu": "2000m", "memory": 2**30}},
            {"cpu-limit": "1"},
            dict.fromkeys(["requests", "limits"], LIMITED | {"cpu": "1"}),
        ),
        *(
            ({"limits": {"cpu": 1, "memory": memory}}, {}, {"requests": LIMITED, "limits": LIMITED})
            for memory in ("+1G", "1E9", "1e+9", "1Pi", "1000000000000m")
        ),
        (
            {"requests": FULL},
            {"cpu-limit": "5m"},
            {"requests": REQUESTS | {"cpu": "5m"}, "limits": LIMITED | {"cpu": "5m"}},
        ),
        ({"limits": FULL, "requests": {"cpu": 0.5}}, {}, USUAL | {"limits": LIMITED}),
        (
            {"limits": {"cpu": 1}},
            {"cpu-request": "1", "memory-limit": "none"},
            {"requests": {"cpu": "1", "memory": MEMORY}, "limits": {"cpu": "1"}},
        ),
    ],
)
def test_the_sidecars_resources_follow_the_pods(resources, annotations, expected):
    result = Injected(pod(sized(resources), annotations=annotations))
    assert result.sidecar.get("resources") == expected
    assert not result.warnings


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep-liveness": "false"}, CPU_REQUEST),
        ({}, CPU_REQUEST_WITHOUT_LIVENESS),
        ({"cpu-request": "10m"}, "10m"),
        ({"cpu-request": "none"}, None),
    ],
)
def test_it_asks_for_more_cpu_where_liveness_depends_on_it(options, expected):
    probed = sized({"requests": FULL}) | {"livenessProbe": grpc()}
    requests = Injected(pod(probed), **options).sidecar["resources"]["requests"]
    assert requests.get("cpu") == expected


def test_an_init_container_counts_towards_the_class():
    result = Injected(pod(sized({"limits": FULL}), initContainers=[app("prepare")]))
    assert result.sidecar["resources"] == USUAL


@pytest.mark.parametrize(
    ("resources", "option", "says"),
    [({"limits": FULL}, "cpu-request", "Guaranteed"), ({}, "cpu-limit", "BestEffort")],
)
def test_an_annotation_wins_and_is_warned_of(resources, option, says):
    result = Injected(pod(sized(resources), annotations={option: "50m"}))
    assert "50m" in str(result.sidecar["resources"])
    assert f"make this {says} pod Burstable" in result.warnings


CPU_ALONE = {"requests": {"cpu": CPU_REQUEST_WITHOUT_LIVENESS}}
HALF = {"cpu": "1", "memory": "512Mi"}


@pytest.mark.parametrize(
    ("of_pod", "of_app", "expected"),
    [
        ({}, {"requests": FULL}, USUAL),
        ({"limits": {}}, {"limits": FULL}, {"requests": LIMITED, "limits": LIMITED}),
        ({"requests": FULL, "limits": FULL}, {}, USUAL),
        ({"requests": FULL}, {"requests": HALF}, USUAL),
        ({"requests": FULL}, {"limits": FULL}, None),
        ({"requests": FULL}, {"requests": {"memory": "1000Mi"}}, CPU_ALONE),
        ({"limits": FULL}, {"requests": HALF}, USUAL),
        ({"limits": FULL}, {"limits": FULL}, None),
        # The pod requests its limit only for as long as no container requests anything.
        ({"limits": FULL}, {}, None),
        ({"limits": {"memory": "1Gi"}}, {}, CPU_ALONE),
        (
            {"requests": {"memory": "99Mi"}, "limits": {"memory": "99Mi"}},
            {},
            {"requests": REQUESTS},
        ),
    ],
)
def test_beside_pod_level_resources_it_gets_what_fits(of_pod, of_app, expected):
    result = Injected(pod(sized(of_app), resources=of_pod))
    assert result.sidecar.get("resources") == expected
    assert "make this" not in result.warnings


def other(kind, name="shop", metadata=None, **fields):
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
    } | fields


def warnings(*objects, **options):
    report = run(yaml.safe_dump_all(objects), **options).report
    return "\n".join(line for line in report if "warning" in line)


@pytest.mark.parametrize(
    ("rule", "rejected"),
    [
        ({"min": {"cpu": "500m"}}, "cpu"),
        ({"default": {"cpu": "5m"}}, "cpu"),
        ({"min": {"cpu": "10m", "memory": "32Mi"}, "max": FULL}, None),
        ({"max": {"memory": "100Mi"}}, "memory"),
        ({"maxLimitRequestRatio": {"memory": "1.5"}}, "memory"),
        ({"min": "nonsense"}, None),
    ],
)
def test_a_limit_range(rule, rejected):
    limits = other("LimitRange", spec={"limits": [{"type": "Container", **rule}]})
    said = warnings(pod(sized({"requests": FULL})), limits)
    assert f"set grpc-health-sidecar/{rejected}-request: " in said if rejected else not said


def test_a_limit_range_of_another_namespace_is_no_concern():
    rule = {"type": "Container", "min": {"cpu": "500m"}}
    limits = other("LimitRange", metadata={"namespace": "a"}, spec={"limits": [rule]})
    assert not warnings(limits, pod(sized({"requests": FULL})) | {"metadata": {"namespace": "b"}})


@pytest.mark.parametrize(
    ("command", "mount", "warned"),
    [
        (["sh", "/hooks/ready.sh"], {}, True),
        (["/hooks"], {"subPath": "ready.sh"}, True),
        (["sh", "/hooks/other.sh"], {}, False),
        (["sh", "/hooks/ready.sh"], {"name": "elsewhere"}, False),
    ],
)
def test_a_script_from_a_config_map(command, mount, warned):
    scripts = other(
        "ConfigMap", data={"ready.sh": "grpc_health_probe -addr=:1", "other.sh": "true"}
    )
    mounts = [{"name": "hooks", "mountPath": "/hooks"} | mount]
    probed = app(readinessProbe={"exec": {"command": command}}, volumeMounts=mounts)
    volumes = [{"name": "hooks", "configMap": {"name": "shop"}}]
    found = pod(probed, volumes=volumes)
    assert ("runs a script from" in warnings(found, scripts)) is warned
    custom = other("Gateway", spec={"template": found})
    assert ("does not know this kind" in warnings(custom, scripts)) is warned
