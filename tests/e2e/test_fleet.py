"""`inject` on what is already running, and under the rules that the pod met before."""

import json

import pytest

from tests.e2e.cluster import APP, SIDECAR, KubectlError, labelled
from tests.fleet.inject.manifests import grpc, pod, workload
from tests.support.processes import run_command

PROBES = {"readinessProbe": grpc(50051, periodSeconds=2)}
SIZES = {"cpu": "200m", "memory": "128Mi"}


def replace(namespace, name, inject, *flags):
    live = namespace.kubectl("get", "deployment", name, "--output=yaml")
    namespace.kubectl("replace", "--filename=-", stdin=inject(live, *flags))
    return namespace.rolled_out(name)


def test_a_live_deployment_is_injected_upgraded_and_restored(
    namespace, inject, demo, image, next_image
):
    """The API server fills in and respells fields, and none of that may count as an edit."""
    annotations = {"target": ":50051", "probes": "startup,liveness", "pre-stop-sleep": "1"}
    app = demo(APP, resources={"requests": {"cpu": "0.010"}}, **PROBES)
    namespace.apply(
        [workload("Deployment", app, annotations=annotations, terminationGracePeriodSeconds=1)]
    )
    assert namespace.rolled_out("shop").sidecar_image() is None

    def template():
        return namespace.get("deployments/shop", "apis/apps/v1")["spec"]["template"]

    def audit(wanted):
        live = namespace.kubectl("get", "deployments", "--output=yaml")
        done = run_command("inject", "--check", "--image", wanted, input=live)
        assert "undoes" not in done.stderr
        return done

    original = template()
    running = replace(namespace, "shop", inject, "--image", image)
    assert running.sidecar_image() == image
    assert namespace.pods("grpc-health-sidecar/present=true") == [running]
    assert (audit(image).returncode, audit(next_image).returncode) == (0, 1)
    assert audit(next_image).stdout.endswith("upgrade image\n")
    assert template()["spec"]["terminationGracePeriodSeconds"] == 2

    running = replace(namespace, "shop", inject, "--upgrade", "--image", next_image)
    assert running.sidecar_image() == next_image
    assert audit(next_image).returncode == 0

    assert replace(namespace, "shop", inject, "--remove").sidecar_image() is None
    assert template() == original


def test_pods_still_fit_a_quota_of_cpu_limits_and_keep_their_class(new_namespace, inject, demo):
    namespace = new_namespace()
    namespace.kubectl("create", "quota", "limits", "--hard=limits.cpu=4,limits.memory=4Gi")
    namespace.kubectl("wait", "quota/limits", "--for=jsonpath={.status.used}")
    with pytest.raises(KubectlError, match=r"must specify limits\.cpu"):
        namespace.apply([pod(demo(APP))], "--dry-run=server")

    burstable = pod(demo(APP, resources={"limits": SIZES, "requests": {"cpu": "10m"}}, **PROBES))
    accepted = namespace.apply(inject(burstable), "--dry-run=server", "--output=json")
    assert json.loads(accepted)["status"]["qosClass"] == "Burstable"

    guaranteed = pod(demo(APP, resources={"limits": SIZES}, **PROBES))
    namespace.apply(inject(labelled("guaranteed", guaranteed)))
    running = namespace.pod(selector="app=guaranteed").wait_ready()
    assert running.get()["status"]["qosClass"] == "Guaranteed"
    assert running.get()["spec"]["initContainers"][0]["resources"]["limits"]["cpu"] == "100m"
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 0)
