"""Whatever happens to the sidecar here, the app's restart count stays at 0."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.cluster import APP, SIDECAR, KubectlError, labelled
from tests.fleet.inject.manifests import grpc, pod
from tests.support.pki import Authority

SHARED = {"shareProcessNamespace": True}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"))
    cert, key = authority.issue()
    return {"ca.crt": authority.cert, "tls.crt": cert, "tls.key": key}


@pytest.fixture(scope="module", autouse=True)
def releases(namespace, client, inject, demo):
    app = demo(
        APP,
        startupProbe=grpc(50051, periodSeconds=1, failureThreshold=120),
        readinessProbe=grpc(50051, periodSeconds=1),
        livenessProbe=grpc(50051, periodSeconds=1),
    )
    # The app's container may signal only a process of its own user.
    annotations = {"keep-liveness": "false", "run-as-user": "1000"}
    namespace.apply(inject(labelled("impatient", pod(app, annotations=annotations, **SHARED))))

    for name in ("server", "client"):
        namespace.secret(name, client)
    flags = "--tls-cert /tls/tls.crt --tls-key /tls/tls.key --tls-client-ca /tls/ca.crt"
    values = {
        "secrets": {"ca": {"name": "client"}, "clientCertificate": {"name": "client"}},
        "extraVolumes": [{"name": "server", "secret": {"secretName": "server"}}],
        "probes": {"liveness": {"periodSeconds": 5, "failureThreshold": 5}},
    }
    app = {"args": flags.split(), "volumeMounts": [{"name": "server", "mountPath": "/tls"}]}
    namespace.install("secret", values, app=app, podSpec=SHARED)
    namespace.install("doctors")


def test_a_hang_and_then_two_kills_with_a_converted_liveness_probe_of_one_second(namespace):
    """The hang comes soon after the start, and the kubelet waits longer before each restart."""
    running = namespace.pod(selector="app=impatient").wait_ready()
    for count, signal in enumerate(["STOP", "KILL", "KILL"], 1):
        running.wait(lambda: running.passes("liveness") > 0, "the app's liveness probe to pass")
        running.signal_sidecar(signal)
        running.wait(lambda count=count: running.restarts(SIDECAR) == count, "its restart")

    # Only a pass ends the kubelet's count of failures.
    running.wait(lambda: running.passes("liveness") > 0, "the app's liveness probe to pass again")
    running.wait_ready()
    assert "Container app failed" not in running.events()
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 3)


def test_a_broken_secret_and_then_a_kill(namespace, client):
    running = namespace.pod("secret").wait_ready()
    invalid = 'sidecar_credentials_valid{setting="tls-client-key"} 0'
    namespace.update_secret("client", {"tls.key": "not a key"}, running)
    running.wait(lambda: invalid in running.ask("/metrics").text, "the broken key to be noticed")
    assert running.ask("/readyz").status == 200

    running.signal_sidecar("KILL")
    running.wait(lambda: running.restarts(SIDECAR) == 1, "the sidecar's restart")
    running.wait(lambda: running.passes("liveness") > 5, "a whole liveness budget to pass")
    assert "internal" in running.ask("/readyz").text
    assert "client/tls.key" in running.log()
    assert not running.ready()

    namespace.update_secret("client", {"tls.key": client["tls.key"].read_text()}, running)
    running.wait_ready()
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 1)


def test_six_doctors_at_once(namespace):
    running = namespace.pod("doctors").wait_ready()

    def doctor(_):
        try:
            return running.exec(SIDECAR, "grpc-health-sidecar", "doctor")
        except KubectlError as error:
            return str(error)

    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(doctor, range(6)))
    assert [each for each in reports if "The probes would answer" not in each] == []
    before = running.passes("liveness")
    running.wait(lambda: running.passes("liveness") > before, "liveness to pass")
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 0)
