"""Every command and every kind of credential works in the image, the minimal one above all."""

import json
import os

import pytest
import yaml

from tests.e2e.cluster import APP, SIDECAR, labelled
from tests.fleet.inject import manifests
from tests.support.spiffe_agent import Agent

APP_ID, SIDECAR_ID = "spiffe://shop.test/app", "spiffe://shop.test/sidecar"
SOCKET = "unix:///sockets/agent"

# A SPIFFE agent that gives the reply in the Secret, and a model server that is ready.
PEERS = f"""
import concurrent.futures, grpc, pathlib, time
def fetch(request, context):
    yield pathlib.Path("/files/svid").read_bytes()
    while context.is_active():
        time.sleep(0.2)
server = grpc.server(concurrent.futures.ThreadPoolExecutor(10))
for service, method, handler in [
    ("SpiffeWorkloadAPI", "FetchX509SVID", grpc.unary_stream_rpc_method_handler(fetch)),
    ("inference.GRPCInferenceService", "ServerReady",
     grpc.unary_unary_rpc_method_handler(lambda *_: bytes([8, 1]))),
]:
    handlers = grpc.method_handlers_generic_handler(service, {{method: handler}})
    server.add_generic_rpc_handlers([handlers])
server.add_insecure_port("{SOCKET}")
server.start()
server.wait_for_termination()
"""

MUTUAL_TLS = {
    "tls-ca-cert": "/files/ca.crt",
    "tls-client-cert": "/files/tls.crt",
    "tls-client-key": "/files/tls.key",
}
MODEL = {"method": "inference.GRPCInferenceService/ServerReady", "expect": {"ready": True}}
CHECKS = {
    "mtls": {"grpc": MUTUAL_TLS},
    "spiffe": {"grpc": {"spiffe": True, "spiffe-id": APP_ID, "spiffe-socket": SOCKET}},
    "method": {"grpc": {"target": SOCKET, **MODEL}},
    "http": {"http": {"url": "http://localhost:50052/state", "body-matches": "^serving"}},
    # The pod's own name, which the C library finds in /etc/hosts.
    "resolved": {"tcp": {"address": "everything:50051"}},
    "command": {"exec": {"command": ["python", "-S", "-c", "pass"]}},
}


@pytest.fixture(scope="module")
def pod(namespace, demo, shared):
    directory, ca = shared.directory, shared.ca
    cert, key = ca.issue(names=["localhost", APP_ID])
    (directory / "svid").write_bytes(Agent(directory / "agent").give(ca, SIDECAR_ID).reply)
    checks = [{"name": name, "probes": "live,ready,startup", **CHECKS[name]} for name in CHECKS]
    (directory / "config").write_text(json.dumps({"timeout": "20s", "checks": checks}))
    without_sidecar = manifests.pod(manifests.app(readinessProbe=manifests.grpc()))
    (directory / "manifest").write_text(yaml.safe_dump(without_sidecar))
    (directory / "pods").write_text(json.dumps({"kind": "List", "items": []}))
    files = {name: directory / name for name in ("svid", "config", "manifest", "pods")}
    namespace.secret("files", files | {"ca.crt": ca.cert, "tls.crt": cert, "tls.key": key})

    volumes = [
        {"name": "files", "secret": {"secretName": "files"}},
        {"name": "sockets", "emptyDir": {}},
    ]
    mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
    tls = "--tls-cert=/files/tls.crt --tls-key=/files/tls.key --tls-client-ca=/files/ca.crt"
    ready = {"httpGet": {"path": "/readyz", "port": 8099}, "periodSeconds": 2, "timeoutSeconds": 30}
    containers = [
        demo("peers", command=["/opt/sidecar/bin/python"], args=["-c", PEERS], volumeMounts=mounts),
        demo(APP, *tls.split(), volumeMounts=mounts),
        demo(SIDECAR, args=["--config=/files/config"], volumeMounts=mounts, readinessProbe=ready),
    ]
    spec = manifests.pod(*containers, volumes=volumes, terminationGracePeriodSeconds=1)
    namespace.apply([labelled("everything", spec)])
    return namespace.pod(selector="app=everything").wait_ready()


def run(pod, line):
    return pod.exec(SIDECAR, "grpc-health-sidecar", *line.split())


@pytest.mark.parametrize("check", CHECKS)
def test_every_kind_of_check_passes(pod, check):
    assert pod.ask(f"/readyz/{check}?verbose").text.startswith(f"[+]{check} ok\n")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("status --timeout=30s", "[+]spiffe ok"),
        ("doctor", "200   readiness"),
        ("inject --image=example /files/manifest", "path: /readyz"),
        ("audit /files/pods", "Pods: 0 read"),
        ("serve --dry-run --config=/files/config", "would listen on :8099"),
    ],
)
def test_every_command_works(pod, line, says):
    assert says in run(pod, line)


def test_it_drains(pod):
    run(pod, "drain")
    pod.wait(lambda: "draining" in pod.ask("/readyz").text, "the draining")
    run(pod, "drain --undo")
    pod.wait(lambda: pod.ask("/readyz").status == 200, "the end of the draining")


@pytest.mark.parametrize(
    "flags",
    [["-tls", *(f"-{name}={path}" for name, path in MUTUAL_TLS.items())], ["-spiffe"]],
    ids=["mtls", "spiffe"],
)
def test_it_stands_in_for_grpc_health_probe(pod, flags):
    command = ["grpc_health_probe", "-addr=:50051", "-connect-timeout=20s", "-rpc-timeout=20s"]
    script = f"""if True:
        import os, sys
        os.environ["SPIFFE_ENDPOINT_SOCKET"] = "{SOCKET}"
        os.dup2(1, 2)  # it writes to standard error
        os.execvp(sys.argv[1], sys.argv[1:])
    """
    assert pod.python(SIDECAR, script, *command, *flags) == "status: SERVING\n"


FACTS = """
import importlib, json, os, pkgutil, re, shutil, ssl, sys, sidecar
for module in pkgutil.walk_packages(sidecar.__path__, "sidecar."):
    if module.name != "sidecar.__main__":
        importlib.import_module(module.name)
caches = [vars(each).get("__cached__") for each in list(sys.modules.values())]
print(json.dumps({
    "uncompiled": [path for path in caches if path and not os.path.exists(path)],
    "roots": len(ssl.create_default_context().get_ca_certs()),
    "programs": [name for name in ("sh", "dpkg", "apt", "pip") if shutil.which(name)],
    "packages": re.findall("^Package: (.*)", open("/var/lib/dpkg/status").read(), re.M),
    "system": open("/etc/os-release").read(),
}))
"""


@pytest.fixture(scope="module")
def facts(pod):
    return json.loads(pod.python(SIDECAR, FACTS))


def test_every_module_imports_compiled_and_the_systems_roots_are_there(facts):
    assert facts["uncompiled"] == []
    assert facts["roots"] > 100


@pytest.mark.skipif(not os.environ.get("E2E_MINIMAL_IMAGE"), reason="there is no minimal image")
def test_the_minimal_image_has_no_shell_and_tells_scanners_what_it_has(facts):
    assert facts["programs"] == []
    assert "ID=debian" in facts["system"]
    assert {"libc6", "libstdc++6", "ca-certificates"} < set(facts["packages"])
    assert any(name.startswith("libssl") for name in facts["packages"])
    assert not {"bash", "dpkg", "perl-base"} & set(facts["packages"])
