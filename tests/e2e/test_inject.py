"""What `inject` writes, on a real API server and kubelet."""

import json

import pytest
import yaml

from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.rules import TOKEN_DIRECTORY, amount
from tests.e2e.cluster import APP, SIDECAR, kubectl, labelled
from tests.fleet.inject.manifests import KINDS, grpc, pod, tool, workload
from tests.support.processes import run_command

ON_A_SOCKET = """
import concurrent.futures, grpc, os
from grpc_health.v1 import health, health_pb2_grpc
os.makedirs("/shared/sockets", exist_ok=True)
open("/shared/private", "w").close()
server = grpc.server(concurrent.futures.ThreadPoolExecutor())
health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
server.add_insecure_port("unix:/shared/sockets/app.sock")
server.start()
server.wait_for_termination()
"""
LIST = "import glob, sys; print(*sorted(glob.glob('*', root_dir=sys.argv[1])))"


@pytest.mark.parametrize("as_text", [yaml.safe_dump, json.dumps])
def test_the_api_server_accepts_every_kind(namespace, inject, demo, as_text):
    one = demo(APP, readinessProbe=grpc(), livenessProbe=tool("-addr=:8400"))
    two = demo("b", startupProbe=grpc(9000, "a"))
    items = [workload(kind, *apps) for kind in KINDS for apps in ([one], [one, two])]
    for number, item in enumerate(items):
        item["metadata"]["name"] = f"dry-{number}"
    text = inject(as_text({"apiVersion": "v1", "kind": "List", "items": items}))
    accepted = json.loads(namespace.apply(text, "--dry-run=server", "--output=json"))["items"]
    assert len(accepted) == len(items)
    assert all('"/ping"' in json.dumps(each["spec"]) for each in accepted)

    # What the API server fills in is not taken for an edit.
    checked = run_command("inject", "--check", input="\n".join(map(json.dumps, accepted)))
    assert (checked.returncode, checked.stderr) == (
        0,
        f"would change 0 of {len(items)} workloads\n",
    )


def test_pod_level_resources_keep_their_class_and_their_requests(namespace, inject, demo):
    whole, half = {"cpu": "1", "memory": "1Gi"}, {"cpu": "500m", "memory": "512Mi"}
    of_pods = [{"limits": whole}, {"requests": whole}, {"limits": {"memory": "1Gi"}}]
    pods = [
        pod(demo(APP, readinessProbe=grpc(), resources=of_app), resources=of_pod)
        for of_pod in of_pods
        for of_app in ({}, {"requests": half}, {"limits": whole})
    ]
    text = yaml.safe_dump_all(labelled(f"sized-{n}", each) for n, each in enumerate(pods))
    before, after = (
        json.loads(namespace.apply(each, "--dry-run=server", "--output=json"))["items"]
        for each in (text, inject(text))
    )
    for was, now in zip(before, after, strict=True):
        assert now["status"]["qosClass"] == was["status"]["qosClass"]
        for name, request in was["spec"]["resources"]["requests"].items():
            assert amount(now["spec"]["resources"]["requests"][name]) >= amount(request)


def test_kubectl_reads_everything_else_as_before(inject):
    """The anchor's value has to be written out again, so inject's reading of it is what counts."""
    before = """\
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
  - name: app
    readinessProbe: &probe
      grpc: {port: 0x20D0}
      values: [0644, 0o17, 089, 1_0, 1e3, .5, -0b11, y, N, Off, oFF, ~, 8:30, 2024-01-02, =, +]
      tagged: [!!str 1, !!int "2", !!binary aGk=, !other 3, "\\u2028", '<<']
      keys: {on: 1, 010: 2, a: 3, <<: [{a: 4, b: 5}, {b: 6}], c: 7, c: 8}
copy: *probe
"""

    def read(text):
        arguments = ["--local", "--filename=-", "--output=json", "a=b"]
        return json.loads(kubectl("label", *arguments, stdin=text))

    after = inject(before)
    assert "*probe" not in after
    assert read(after)["copy"] == read(before)["copy"]
    assert "$(POD_IP):8400" in after


def test_a_statefulset_whose_probe_is_not_in_its_image_becomes_ready(namespace, inject, demo):
    probe = tool("-addr=:8400", periodSeconds=2, timeoutSeconds=3)
    probes = {"readinessProbe": probe, "livenessProbe": probe | {"failureThreshold": 150}}
    stateful = workload(
        "StatefulSet",
        demo(APP, "--app-listen=:8400", **probes),
        initContainers=[demo("prepare", args=["--version"])],
        terminationGracePeriodSeconds=1,
    )
    # With the default policy, a StatefulSet never replaces a pod that was never Ready.
    stateful["spec"]["podManagementPolicy"] = "Parallel"
    namespace.apply([stateful])
    broken = namespace.pod(selector="app=shop")
    broken.wait(lambda: "/bin/grpc_health_probe" in broken.events(), "the probe to be missed")
    assert not broken.ready()

    namespace.apply(inject(stateful, f"--image={namespace.image}", "--no-keep-liveness"))
    namespace.kubectl("rollout", "status", "statefulset/shop", "--timeout=200s")
    fixed = namespace.pod(selector="app=shop").wait_ready()
    assert fixed.status("prepare")["state"]["terminated"]["exitCode"] == 0
    fixed.set_state("not-serving")
    fixed.wait(lambda: not fixed.ready(), "the pod to be unready")
    assert (fixed.restarts(APP), fixed.restarts(SIDECAR)) == (0, 0)


def test_two_containers_one_on_a_socket_and_one_behind_mtls(namespace, inject, demo, ca):
    (cert, key), (client_cert, client_key) = ca.issue(), ca.issue()
    of_client = {"ca.crt": ca.cert, "client.crt": client_cert, "client.key": client_key}
    namespace.secret("tls", of_client | {"tls.crt": cert, "tls.key": key})
    timing = {"periodSeconds": 2, "timeoutSeconds": 3}
    serves = (
        "--tls-cert=/opt/tls/tls.crt --tls-key=/opt/tls/tls.key --tls-client-ca=/opt/tls/ca.crt"
    )
    files = {"ca-cert": "ca.crt", "client-cert": "client.crt", "client-key": "client.key"}
    asks = [f"-tls-{flag}=/opt/tls/{file}" for flag, file in files.items()]
    secure = demo(
        APP,
        *serves.split(),
        env=[{"name": "PORT", "value": "50051"}],
        readinessProbe=tool("-addr=localhost:$(PORT)", "-tls", *asks, **timing),
        volumeMounts=[{"name": "tls", "mountPath": "/opt/tls"}],
    )
    local = demo(
        "local",
        command=["/opt/sidecar/bin/python"],
        args=["-c", ON_A_SOCKET],
        readinessProbe=tool("-addr=unix:///shared/sockets/app.sock", **timing),
        volumeMounts=[
            {"name": "shared", "mountPath": "/shared"},
            {"name": "shared", "mountPath": "/shared/sockets", "subPath": "sockets"},
        ],
    )
    volumes = [
        {"name": "tls", "secret": {"secretName": "tls"}},
        {"name": "shared", "emptyDir": {}},
    ]
    namespace.apply(
        inject(
            labelled("two", pod(secure, local, volumes=volumes, terminationGracePeriodSeconds=1))
        )
    )
    running = namespace.pod(selector="app=two").wait_ready()

    def listed(container, folder):
        return running.python(container, LIST, folder).split()

    assert listed(SIDECAR, "/opt/tls") == sorted(of_client)
    assert (listed(SIDECAR, "/shared"), listed("local", "/shared")) == (
        ["sockets"],
        ["private", "sockets"],
    )
    assert not listed(SIDECAR, TOKEN_DIRECTORY)
    assert "token" in listed(APP, TOKEN_DIRECTORY)

    renewed = dict(
        zip(("client.crt", "client.key"), (each.read_text() for each in ca.issue()), strict=True)
    )
    namespace.update_secret("tls", renewed, running)
    running.wait(
        lambda: running.read(SIDECAR, "/opt/tls/client.crt") == renewed["client.crt"],
        "the renewed certificate",
    )

    running.set_state("not-serving")
    running.wait(lambda: not running.status(APP)["ready"], "one container to be unready")
    assert running.status("local")["ready"]


def test_the_kubelet_expands_a_probes_variables_as_inject_assumes(namespace, demo, full_image):
    env = [
        {"name": "PLAIN", "value": "a"},
        {"name": "NESTED", "value": "$(PLAIN)"},
        {"name": "INDIRECT", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    said = "<$(PLAIN)|$(NESTED)|$(INDIRECT)|$(UNKNOWN)|$$(PLAIN)>"
    probe = {"exec": {"command": ["sh", "-c", 'echo "$0"; exit 1', said]}, "timeoutSeconds": 5}
    namespace.apply(
        [labelled("expands", pod(demo(APP, image=full_image, env=env, readinessProbe=probe)))]
    )
    running = namespace.pod(selector="app=expands")
    running.wait(lambda: "probe failed: <" in running.events(), "the probe's output")
    assert Variables(Field({"env": env})).expand_in_probe(said) in running.events()
