"""Pods of every way in start in a service mesh, whose proxy comes up long after the sidecar."""

import json

import pytest
import yaml

from tests.e2e.cluster import APP, SIDECAR, is_this_machine, kubectl, labelled
from tests.e2e.mesh import ORDERS, Mesh
from tests.e2e.policies import install_policy
from tests.fleet.inject.manifests import grpc, pod
from tests.support import charts

WAYS_IN = ("chart", "inject", "policy")
BRIEF = {"terminationGracePeriodSeconds": 1}


@pytest.fixture(scope="module")
def mesh(api, image, tmp_path_factory):
    address = kubectl("get", "nodes", "--output=jsonpath={.items[0].status.addresses[0].address}")
    if not is_this_machine(address):
        pytest.skip("the pods mount this machine's iptables, so it must be the cluster's node")
    return Mesh(image, tmp_path_factory.mktemp("mesh"))


@pytest.fixture(scope="module")
def add_sidecar(new_namespace, demo, image, inject):
    """Gives a pod as `inject` or the policy leaves it. A mesh's webhook runs after both."""
    with_policy = new_namespace("privileged")
    install_policy(with_policy, demo, image)

    def add(way_in, plain):
        if way_in == "inject":
            return yaml.safe_load(inject(plain))
        flags = ("--dry-run=server", "--output=json", "--filename=-")
        admitted = json.loads(with_policy.kubectl("create", *flags, stdin=json.dumps(plain)))
        metadata = {"annotations": admitted["metadata"].get("annotations", {})}
        return plain | {"metadata": metadata, "spec": admitted["spec"]}

    yield add
    with_policy.helm("uninstall", with_policy.name)


@pytest.fixture(scope="module")
def namespace(mesh, new_namespace, add_sidecar, demo):
    """Starts all the pods at once."""
    namespace = new_namespace("privileged")

    def from_chart(values=None):
        template = charts.only(namespace.render(values), "Deployment")["spec"]["template"]
        return pod() | {"spec": template["spec"] | BRIEF}

    probe = grpc(50051, periodSeconds=3, timeoutSeconds=3)
    plain = pod(demo(APP, readinessProbe=probe), **BRIEF)
    converted = {
        "chart": from_chart(),
        "inject": add_sidecar("inject", plain),
        "policy": add_sidecar("policy", plain),
    }
    pods = {
        f"{way_in}-{name}": mesh.add_to(converted[way_in], order)
        for way_in in WAYS_IN
        for name, order in ORDERS.items()
    }
    # As `linkerd inject --manual` leaves a pod: its redirect comes before any added sidecar.
    meshed = mesh.add_to(plain, ORDERS["linkerd"])
    pods |= {f"{way_in}-meshed": add_sidecar(way_in, meshed) for way_in in ("inject", "policy")}
    misconfigured = from_chart({"settings": {"config": "/missing.yaml"}})
    pods["misconfigured"] = mesh.add_to(misconfigured, ORDERS["istio"])
    namespace.apply([labelled(name, each) for name, each in pods.items()])
    return namespace


def assert_starts_with_no_restart(namespace, name):
    running = namespace.pod(selector=f"app={name}").wait_ready()
    assert running.passes("readiness") > 0
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 0), running.describe()
    assert "failed liveness probe" not in running.events()


def test_a_bad_setting_is_named_in_kubectl_describe_and_keeps_the_app_from_starting(namespace):
    broken = namespace.pod(selector="app=misconfigured")

    def is_named():
        described = namespace.kubectl("describe", "pod", broken.name)
        return 'config: "/missing.yaml"' in described

    broken.wait(is_named, "the cause")
    assert broken.status(APP)["state"]["waiting"]["reason"] == "PodInitializing"


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("way_in", WAYS_IN)
def test_a_pod_starts_when_the_mesh_is_added_after_the_sidecar(namespace, way_in, order):
    assert_starts_with_no_restart(namespace, f"{way_in}-{order}")


@pytest.mark.parametrize("way_in", ["inject", "policy"])
def test_a_pod_starts_when_it_was_in_the_mesh_already(namespace, way_in):
    assert_starts_with_no_restart(namespace, f"{way_in}-meshed")
