"""The policy's pods on a real kubelet. The last test removes the policy.

What it makes of each kind of pod is in tests/interop/test_ways_in.py.
"""

import pytest

from sidecar.fleet import rules
from tests.e2e.cluster import APP, SIDECAR, labelled
from tests.e2e.policies import install_policy, wait_until_it_gives
from tests.fleet.inject.manifests import grpc, pod, workload
from tests.support.pki import Authority

PROBES = {
    "readinessProbe": grpc(50051, periodSeconds=2),
    "livenessProbe": grpc(50051, periodSeconds=2, failureThreshold=30),
}
BRIEF = {"terminationGracePeriodSeconds": 1}
METHOD_CHECK = """\
- name: model
  grpc:
    target: localhost:8001
    method: inference.GRPCInferenceService/ServerReady
    expect: {ready: true}
"""
MODEL_SERVER = """\
from concurrent.futures import ThreadPoolExecutor
import grpc

def server_ready(request, context):
    # SERVING and `ready: true` are the same bytes, and no bytes are `ready: false`.
    with grpc.insecure_channel("localhost:50051") as channel:
        reply = channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
    return reply if reply == bytes([8, 1]) else b""

methods = {"ServerReady": grpc.unary_unary_rpc_method_handler(server_ready)}
service = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", methods)
server = grpc.server(ThreadPoolExecutor(2), [service])
server.add_insecure_port("localhost:8001")
server.start()
server.wait_for_termination()
"""
"""A KServe server that is ready while the demo app is SERVING."""

WORKLOADS = ("plain", "mtls-exec", "mtls-annotated", "only-tcp", "no-probes", "method")
"""In each, liveness asks the sidecar too."""
CONVERTS_LIVENESS = {"keep-liveness": "false"}


@pytest.fixture(scope="module")
def namespace(new_namespace, demo, image):
    """Enforces "restricted", and is the only one in its ring."""
    namespace = new_namespace()
    install_policy(namespace, demo, image)
    yield namespace
    namespace.helm("uninstall", namespace.name, "--ignore-not-found")


def mtls_workload(demo, probes, **annotations):
    flags = ["--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key", "--tls-client-ca=/tls/ca.crt"]
    container = demo(APP, *flags, volumeMounts=[{"name": "tls", "mountPath": "/tls"}], **probes)
    volumes = [{"name": "tls", "secret": {"secretName": "tls"}}]
    return workload("Deployment", container, annotations=annotations, volumes=volumes, **BRIEF)


@pytest.fixture(scope="module")
def workloads(namespace, demo, tmp_path_factory):
    """Starts them all at once."""
    ca = Authority(tmp_path_factory.mktemp("pki"))
    cert, key = ca.issue()
    namespace.secret("tls", {"ca.crt": ca.cert, "tls.crt": cert, "tls.key": key})
    command = [
        *("grpc_health_probe", "-v", "-addr=localhost:50051", "-tls", "-tls-ca-cert=/tls/ca.crt"),
        *("-tls-client-cert=/tls/tls.crt", "-tls-client-key=/tls/tls.key"),
    ]
    timing = {"periodSeconds": 3, "timeoutSeconds": 10}
    lenient = timing | {"failureThreshold": 30}

    def probes(handler):
        return {"readinessProbe": handler | timing, "livenessProbe": handler | lenient}

    def plaintext(fields, **annotations):
        return workload("Deployment", demo(APP, **fields), annotations=annotations, **BRIEF)

    with_files = probes({"exec": {"command": command}})
    secrets = {"ca-secret": "tls", "client-certificate-secret": "tls"}
    model = demo("model", command=["/opt/sidecar/bin/python", "-c", MODEL_SERVER], args=[])
    found = {
        "plain": plaintext(PROBES, **CONVERTS_LIVENESS),
        "mtls-files": mtls_workload(demo, with_files),
        "mtls-exec": mtls_workload(demo, with_files, **secrets, **CONVERTS_LIVENESS),
        "mtls-annotated": mtls_workload(demo, PROBES, **secrets),
        "only-tcp": plaintext(
            probes({"tcpSocket": {"port": 50051}}), target=":50051", probes="readiness,liveness"
        ),
        "no-probes": plaintext({}, target=":50051", probes="startup,readiness,liveness"),
        "method": workload(
            "Deployment",
            demo(APP, **PROBES),
            model,
            annotations={"checks": METHOD_CHECK, **CONVERTS_LIVENESS},
            **BRIEF,
        ),
    }
    namespace.apply([labelled(name, each) for name, each in found.items()])


@pytest.fixture(scope="module")
def not_serving(namespace, workloads):
    """The pod of each, which was Ready through the sidecar, and whose app then said NOT_SERVING."""
    pods = {name: namespace.rolled_out(name) for name in WORKLOADS}
    for running in pods.values():
        assert running.passes("readiness") > 0
        running.set_state("not-serving")
    return pods


@pytest.mark.parametrize("name", WORKLOADS)
def test_it_is_unready_but_alive_while_not_serving(not_serving, name):
    running = not_serving[name]
    running.wait(lambda: not running.ready(), "the pod to be unready")
    failed = "model" if name == "method" else "app.readiness"
    assert f"[-]{failed} failed: not_serving" in running.ask("/readyz").text
    before = running.passes("liveness")
    running.wait(lambda: running.passes("liveness") > before, "liveness to pass")
    running.set_state("serving")
    assert (running.wait_ready().restarts(APP), running.restarts(SIDECAR)) == (0, 0)


@pytest.mark.usefixtures("workloads")
def test_a_pod_that_is_skipped_for_its_files_keeps_probes_that_work(namespace):
    """mtls-exec is the same pod, after the way out."""
    found = namespace.rolled_out("mtls-files").get()
    assert found["metadata"]["labels"][rules.SKIPPED_LABEL] == "files"
    assert "exec" in found["spec"]["containers"][0]["readinessProbe"]
    namespace.kubectl("delete", "deployment", "mtls-files", "--wait=false")


def test_a_debugging_copy_asks_what_its_original_does(namespace, demo, image):
    """The copy has no annotation or label, and each container's probe names its own check."""
    ports = ("--app-listen=:50061", "--control=localhost:50062")
    second = demo("billing", *ports, readinessProbe=grpc(50061, periodSeconds=2))
    original = pod(demo(APP, **PROBES), second, annotations=CONVERTS_LIVENESS, **BRIEF)
    namespace.apply([labelled("original", original)])
    keeping = ("--keep-liveness", "--keep-readiness", "--profile=restricted")
    namespace.kubectl(
        "debug", "original", "--copy-to=copy", f"--container={APP}", f"--image={image}", *keeping
    )
    namespace.kubectl("delete", "pod", "original", "--wait=false")
    namespace.kubectl("label", "pod", "copy", "app=copy")
    copy = namespace.pod(selector="app=copy").wait_ready()
    assert rules.PREFIX not in str(copy.get()["metadata"])
    assert "[+]app.liveness" in copy.ask("/healthz/app.liveness?verbose").text
    namespace.kubectl("delete", "pod", "copy", "--wait=false")


def test_a_mistake_inside_checks_shows_in_the_pod_s_status(namespace, demo):
    wrong = pod(demo(APP, **PROBES), annotations={"checks": "- grcp: {}"}, **BRIEF)
    namespace.apply([labelled("wrong", wrong)])
    running = namespace.pod(selector="app=wrong")
    running.wait(lambda: "grcp" in str(running.status(SIDECAR)), "the cause")
    namespace.kubectl("delete", "pod", "wrong", "--wait=false")


@pytest.mark.usefixtures("workloads")
def test_an_upgrade_moves_the_image_and_an_uninstall_leaves_no_trace(
    namespace, demo, image, next_image
):
    assert namespace.rolled_out("plain").sidecar_image() == image

    install_policy(namespace, demo, next_image)
    namespace.kubectl("rollout", "restart", "deployment/plain")
    assert namespace.rolled_out("plain").sidecar_image() == next_image

    namespace.helm("uninstall", namespace.name)
    wait_until_it_gives(namespace, demo, None)
    namespace.kubectl("rollout", "restart", "deployment/plain")
    restored = namespace.rolled_out("plain").get()
    assert "initContainers" not in restored["spec"]
    assert restored["spec"]["containers"][0]["readinessProbe"]["grpc"]["port"] == 50051
