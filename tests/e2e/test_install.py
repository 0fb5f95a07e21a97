"""The demo chart with its defaults, as a native and as an ordinary sidecar."""

import dataclasses

import pytest

from sidecar.fleet.rules import TOKEN_DIRECTORY
from tests.e2e.cluster import APP, SIDECAR, kubectl, labelled
from tests.fleet.inject import manifests
from tests.support import charts

RELEASES = {"native": {}, "ordinary": {"native": False}}
WITH_AN_ACCOUNT = {
    "no-token": {},
    "token": {"settings": {"rpc-header-file": f"authorization: Bearer {TOKEN_DIRECTORY}/token"}},
}


@pytest.fixture(scope="module")
def namespace(new_namespace, full_image):
    return dataclasses.replace(new_namespace(), image=full_image)


@pytest.fixture(scope="module", autouse=True)
def releases(namespace):
    for release, values in RELEASES.items():
        namespace.install(release, values)
    for name, values in WITH_AN_ACCOUNT.items():
        spec = charts.only(namespace.render(values), "Deployment")["spec"]["template"]["spec"]
        del spec["automountServiceAccountToken"]
        namespace.apply([labelled(name, manifests.pod() | {"spec": spec})])


@pytest.mark.parametrize(
    ("release", "where"), [("native", "initContainers"), ("ordinary", "containers")]
)
def test_it_becomes_ready_under_restricted_and_passes_helm_test(namespace, release, where):
    pod = namespace.pod(release).wait_ready()
    assert SIDECAR in [each["name"] for each in pod.get()["spec"][where]]
    assert "memory limit" not in pod.log()
    if not kubectl("get", "services", "--all-namespaces", "--selector", "k8s-app=kube-dns"):
        # With no DNS, the Service's name leads nowhere.
        namespace.install(release, RELEASES[release], test={"host": pod.get()["status"]["podIP"]})
    assert "[+]grpc ok" in namespace.helm("test", release, "--logs")


@pytest.mark.parametrize(("name", "has_it"), [("no-token", False), ("token", True)])
def test_the_sidecar_has_the_account_s_token_only_if_a_setting_names_it(namespace, name, has_it):
    pod = namespace.pod(selector=f"app={name}").wait_ready()
    assert "token" in pod.exec(APP, "ls", TOKEN_DIRECTORY).split()
    assert ("token" in pod.exec(SIDECAR, "ls", TOKEN_DIRECTORY).split()) == has_it


def test_not_serving_leaves_the_endpoints_and_returns_with_no_restart(namespace):
    pod = namespace.pod("native").wait_ready()
    pod.wait(lambda: namespace.ready_endpoints("native") == [pod.name], "the endpoint")

    pod.set_state("not-serving")
    pod.wait(lambda: namespace.ready_endpoints("native") == [], "the endpoint to go")
    before = pod.passes("liveness")
    pod.wait(lambda: pod.passes("liveness") > before, "the kubelet's liveness probe to pass")

    pod.set_state("serving")
    pod.wait(lambda: namespace.ready_endpoints("native") == [pod.name], "the endpoint to return")
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (0, 0)


def test_the_image_answers_its_healthcheck_and_stands_in_for_grpc_health_probe(namespace):
    pod = namespace.pod("ordinary").wait_ready()
    assert "[+]grpc ok" in pod.exec(SIDECAR, "grpc-health-sidecar", "status")
    probe = "grpc_health_probe -addr=:50051 -connect-timeout=20s -rpc-timeout=20s 2>&1"
    assert pod.exec(SIDECAR, "sh", "-c", probe) == "status: SERVING\n"


def test_the_image_is_compiled_and_has_no_build_tools(namespace):
    script = """if True:
        import importlib.util, os, shutil, sys
        import sidecar.commands.serve.command, sidecar.bridge
        modules = [vars(each) for each in list(sys.modules.values())]
        print([m["__name__"] for m in modules if m.get("__cached__")
               and not os.path.exists(m["__cached__"])])
        print([name for name in ("pip", "hatchling") if importlib.util.find_spec(name)])
        print([name for name in ("pip", "pip3", "gcc") if shutil.which(name)])
        print([path for path in ("/src", "/opt/build") if os.path.exists(path)])
    """
    pod = namespace.pod("ordinary").wait_ready()
    assert pod.python(SIDECAR, script).split() == ["[]"] * 4


def test_the_image_has_a_numeric_user_of_its_own(namespace):
    """The kubelet checks runAsNonRoot against the image only where no user is given."""
    objects = namespace.render({"securityContext": {"runAsUser": None, "runAsGroup": None}})
    deployment = charts.only(objects, "Deployment")
    sidecar = charts.container(deployment["spec"]["template"]["spec"], SIDECAR)
    assert "runAsUser" not in sidecar["securityContext"]
    namespace.apply([deployment])
    assert namespace.pod("shop").wait_ready().exec(SIDECAR, "id", "-u") == "65532\n"
