"""What `audit` says of LimitRanges and quotas, against the API server's verdict. No pod runs."""

import json
import re

import pytest

from tests.e2e.cluster import APP, SIDECAR, KubectlError, kubectl
from tests.e2e.policies import under_policy, wait_until_it_gives
from tests.fleet.audit.objects import limit_range, quota
from tests.fleet.inject.manifests import grpc, pod, workload
from tests.support.processes import run_command

SMALL = {"requests": {"cpu": "100m", "memory": "100Mi"}, "limits": {"memory": "100Mi"}}
LIMITED = {"requests": SMALL["requests"], "limits": {"cpu": "200m", "memory": "100Mi"}}

# What the namespace has, the resources of the app and of an init container, and whether the pod
# is refused once it has the sidecar.
CASES = {
    "minimum": (limit_range(min={"cpu": "50m"}), SMALL, None, True),
    "maximum": (limit_range(max={"memory": "100Mi"}), SMALL, None, True),
    "ratio": (limit_range(maxLimitRequestRatio={"cpu": "3"}), LIMITED, None, True),
    "wide": (limit_range(min={"cpu": "10m"}, max={"cpu": "1", "memory": "1Gi"}), {}, None, False),
    "whole pod": (limit_range("Pod", max={"memory": "227Mi"}), SMALL, None, True),
    "whole pod, just": (limit_range("Pod", max={"memory": "228Mi"}), SMALL, None, False),
    "quota": (quota({"requests.cpu": "109m"}), SMALL, None, True),
    "quota, just": (quota({"requests.cpu": "110m"}), SMALL, None, False),
    "quota of limits": (quota({"limits.cpu": "299m"}), LIMITED, None, True),
    "larger init container": (quota({"cpu": "200m"}), SMALL, {"requests": {"cpu": "200m"}}, False),
    "other scope": (quota({"cpu": "100m"}, scopes=["Terminating"]), SMALL, None, False),
}


@pytest.fixture(scope="module")
def namespace(new_namespace, demo, image):
    """Under a policy of its own, whose ring the other namespaces join."""
    with under_policy(new_namespace(), demo, image) as namespace:
        yield namespace


@pytest.mark.parametrize("case", CASES)
def test_no_room_is_found_just_where_the_pod_is_refused(
    namespace, new_namespace, demo, image, case
):
    rule, resources, init, is_refused = CASES[case]
    shop = new_namespace()
    kubectl("label", "namespace", shop.name, f"{SIDECAR}/inject={namespace.name}")
    wait_until_it_gives(shop, demo, image)
    shop.apply([rule | {"metadata": {"name": "rule"}}])
    if rule["kind"] == "ResourceQuota":
        shop.kubectl("wait", "quota/rule", "--for=jsonpath={.status.used}")
    app = demo(APP, readinessProbe=grpc(50051), resources=resources)
    inits = [demo("init", resources=init)] if init else []

    def is_admitted(**annotations):
        try:
            shop.apply(
                [pod(app, initContainers=inits, annotations=annotations)], "--dry-run=server"
            )
        except KubectlError as error:
            assert "is forbidden" in str(error)  # noqa: PT017
            return False
        return True

    planned = workload("StatefulSet", app, initContainers=inits)
    planned["metadata"]["namespace"] = shop.name
    objects = shop.kubectl("get", "limitrange,quota", "--output=json") + json.dumps(planned)
    (row,) = json.loads(run_command("audit", "--format=json", input=objects).stdout)["workloads"]
    fixes = [each["fix"] for each in row["findings"] if each["code"] == "no-room"]

    assert is_admitted(inject="false")
    assert (not is_admitted(), bool(fixes)) == (is_refused, is_refused)
    if sizes := dict(re.findall(rf"{SIDECAR}/(\S+): (\w+)", " ".join(fixes))):
        assert is_admitted(**sizes)
