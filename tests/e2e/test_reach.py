"""Apps that the kubelet cannot probe itself, and probes that say why they failed."""

import re
import time

import pytest

from tests.e2e.cluster import APP, SIDECAR
from tests.support.pki import Authority

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module", autouse=True)
def releases(namespace, authority, tmp_path_factory):
    directory = tmp_path_factory.mktemp("secrets")
    for name in ("server", "client"):
        cert, key = authority.issue()
        namespace.secret(name, {"ca.crt": authority.cert, "tls.crt": cert, "tls.key": key})
    (directory / "token").write_text(f"{TOKEN}\n")
    namespace.secret("token", {"token": directory / "token"})

    flags = "--tls-cert /tls/tls.crt --tls-key /tls/tls.key --tls-client-ca /tls/ca.crt"
    app = {
        "args": ["--app-listen", "127.0.0.1:50051", *flags.split()],
        "volumeMounts": [{"name": "server", "mountPath": "/tls"}],
    }
    local = {
        "settings": {"target": "localhost:50051"},
        "extraVolumes": [{"name": "server", "secret": {"secretName": "server"}}],
    }
    trust = {"ca": {"name": "client"}}
    prove = {"clientCertificate": {"name": "client"}, "token": {"name": "token"}}
    in_grpc = {"probes": {"protocol": "grpc"}}
    namespace.install("mtls", local | {"secrets": trust | prove}, app=app)
    namespace.install("anonymous", local | in_grpc | {"secrets": trust}, app=app)
    namespace.install("grpc", in_grpc)
    namespace.install("https", {"secrets": {"listenCertificate": {"name": "server"}}})
    namespace.install("direct", {"probes": {"liveness": {"via": "app", "periodSeconds": 1}}})


def test_an_app_on_loopback_behind_mtls_becomes_ready(namespace):
    pod = namespace.pod("mtls").wait_ready()
    assert pod.read(SIDECAR, "/etc/grpc-health-sidecar/token/token") == f"{TOKEN}\n"
    assert TOKEN not in pod.describe() + namespace.helm("get", "all", "mtls")


def test_a_renewed_secret_is_followed_with_no_restart(namespace, authority):
    pod = namespace.pod("mtls").wait_ready()

    def days_left():
        expiry = re.search(r"^sidecar_client_cert\S+ (\S+)", pod.ask("/metrics").text, re.M)
        return round((float(expiry[1]) - time.time()) / 86400)

    assert days_left() == 10
    cert, key = authority.issue(days=(-1, 20))
    namespace.update_secret(
        "client", {"tls.crt": cert.read_text(), "tls.key": key.read_text()}, pod
    )
    pod.wait(lambda: days_left() == 20, "the new certificate")
    assert pod.ask("/readyz").status == 200
    assert pod.restarts(SIDECAR) == 0


def test_without_a_client_certificate_the_events_say_tls(namespace):
    pod = namespace.pod("anonymous")
    pod.wait(lambda: "grpc failed: tls" in pod.events(), "the reason in the events")
    assert not pod.ready()


def test_probes_through_grpc_listen_put_the_reason_in_the_events(namespace):
    pod = namespace.pod("grpc").wait_ready()
    pod.set_state("not-serving")
    reason = "grpc failed: not_serving (the app answered NOT_SERVING)"
    pod.wait(lambda: reason in pod.events() and not pod.ready(), "the reason in the events")
    pod.set_state("serving")
    assert pod.wait_ready().restarts(APP) == 0


def test_the_kubelet_probes_an_https_listener(namespace):
    pod = namespace.pod("https").wait_ready()
    assert pod.get()["spec"]["containers"][0]["readinessProbe"]["httpGet"]["scheme"] == "HTTPS"


def test_liveness_via_the_app_restarts_it_without_asking_the_sidecar(namespace):
    pod = namespace.pod("direct").wait_ready()
    pod.set_state("down")
    pod.wait(lambda: pod.restarts(APP) == 1, "the app's restart")
    assert pod.wait_ready().passes("liveness") == 0
