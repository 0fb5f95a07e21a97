"""One troubled fleet, as `audit` and a real Prometheus see it."""

import json
import re
import time

import pytest
import yaml

from tests.e2e.cluster import APP, SIDECAR, labelled, wait_for
from tests.e2e.policies import under_policy
from tests.e2e.prometheus import Prometheus
from tests.fleet.audit.pods import in_istio
from tests.fleet.inject.manifests import grpc, pod, tool, workload
from tests.support.pki import Authority
from tests.support.processes import run_command
from tests.support.prometheus import DASHBOARD, filled_in

BRIEF = {"terminationGracePeriodSeconds": 1}
CONVERTED = {"keep-liveness": "false"}
# The app's container may signal only a process of its own user.
KILLABLE = {
    "annotations": {"run-as-user": "1000", **CONVERTED},
    "shareProcessNamespace": True,
    **BRIEF,
}
STARTUP = grpc(50051, periodSeconds=1, timeoutSeconds=5, failureThreshold=600)
READINESS = grpc(50051, periodSeconds=2, timeoutSeconds=5)

# The chart's own times are minutes.
ALERTS = {"noReadyPod": {"for": "2s"}, "notServing": {"for": "10s"}, "restarting": {"restarts": 1}}


def impatient(injected, failures):
    """`inject` gives liveness 50 s, which is long for a test to wait."""
    found = yaml.safe_load(injected)
    found["spec"]["containers"][0]["livenessProbe"]["failureThreshold"] = failures
    return [found]


def audit(pods, image):
    """The details of each workload's findings, by their codes."""
    done = run_command("audit", "--image", image, "--format=json", input=json.dumps(pods))
    assert done.returncode == 1, done.stderr
    return {
        # Whether two minutes have passed depends on the machine. test_audit.py waits for them.
        row["workload"]: {
            each["code"]: each["detail"] for each in row["findings"] if each["code"] != "not-ready"
        }
        for row in json.loads(done.stdout)["workloads"]
    }


@pytest.fixture(scope="module")
def namespace(new_namespace, demo, image):
    """Under a policy of its own."""
    with under_policy(new_namespace(), demo, image) as namespace:
        yield namespace


@pytest.fixture(scope="module")
def fleet(namespace, demo, inject, next_image, tmp_path_factory):
    # By the policy: three replicas that are not serving, and a workload that it skips.
    patient = grpc(50051, periodSeconds=2, timeoutSeconds=5, failureThreshold=600)
    idle = demo(APP, "--state=not-serving", readinessProbe=READINESS, livenessProbe=patient)
    unready = labelled("unready", workload("Deployment", idle, annotations=CONVERTED, **BRIEF))
    unready["spec"]["replicas"] = 3
    plain = demo(APP, readinessProbe=READINESS)
    skipped = workload("Deployment", plain, annotations={"colour": "red"}, **BRIEF)
    namespace.apply([unready, labelled("skipped", skipped)])

    # Only the first of these two needs the policy to pass its probe.
    annotations = {"rpc-header": "tenant: shop", "cpu-request": "5m"}
    header = demo(APP, readinessProbe=READINESS, livenessProbe=patient)
    own_tls = demo(APP, readinessProbe=tool("-addr=:50051", "-tls", "-tls-no-verify"))
    namespace.apply([labelled("header", pod(header, annotations=annotations, **BRIEF))])
    namespace.apply([labelled("own-tls", pod(own_tls, **BRIEF))])

    # Every way in refuses a bad setting, so it is put in by an edit.
    sound = inject(labelled("typo", workload("Deployment", plain, **BRIEF)))
    typo = yaml.safe_load(sound)
    (sidecar,) = typo["spec"]["template"]["spec"]["initContainers"]
    sidecar["env"].append({"name": "SIDECAR_CACHE_TTL", "value": "soon"})
    namespace.apply([typo])

    # By inject: an app that one kill of the sidecar restarts, and one that will freeze.
    hasty = grpc(50051, periodSeconds=1, timeoutSeconds=10)
    killed = pod(demo(APP, startupProbe=STARTUP, livenessProbe=hasty), **KILLABLE)
    namespace.apply(impatient(inject(labelled("killed", killed)), 1))
    liveness = grpc(50051, periodSeconds=2, timeoutSeconds=4)
    app = demo(APP, "--state=not-serving", startupProbe=STARTUP, livenessProbe=liveness)
    frozen = inject(labelled("frozen", pod(app, **KILLABLE)), "--image", next_image)
    namespace.apply(impatient(frozen, 2))

    # By the library chart, with a client certificate.
    authority = Authority(tmp_path_factory.mktemp("pki"))
    cert, key = authority.issue()
    namespace.secret("tls", {"ca.crt": authority.cert, "tls.crt": cert, "tls.key": key})
    values = {
        "name": "health",
        "secrets": {"ca": {"name": "tls"}, "clientCertificate": {"name": "tls"}},
        "extraVolumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
    }
    app = {
        "args": ["--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key"],
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    }
    namespace.install("secure", values, app=app, podSpec=BRIEF)
    return namespace


@pytest.fixture(scope="module")
def prometheus(fleet, tmp_path_factory):
    started = Prometheus(fleet, tmp_path_factory.mktemp("prometheus"), ALERTS)
    try:
        yield started.wait_ready()
    finally:
        started.kill()


@pytest.fixture(scope="module")
def restarts(fleet, prometheus):
    """Kills a sidecar in two pods. One app is restarted for it; the other, later, for freezing."""
    killed, frozen = fleet.pod(selector="app=killed"), fleet.pod(selector="app=frozen")
    # This app has not passed its startup probe yet, so the kill costs it nothing.
    frozen.wait(lambda: "not_serving" in frozen.ask("/startupz").text, "the app to answer")
    frozen.signal_sidecar("KILL")
    frozen.wait(lambda: frozen.restarts(SIDECAR) == 1, "the sidecar's restart")
    frozen.set_state("serving")

    killed.wait(lambda: killed.passes("liveness") > 0, "liveness to begin")
    killed.wait(lambda: prometheus.query('process_start_time_seconds{pod="killed"}'), "a scrape")
    # A sidecar can be back between two probes, so first let a probe get stuck waiting for it.
    killed.signal_sidecar("STOP")
    time.sleep(3)
    killed.signal_sidecar("KILL")
    killed.wait(lambda: killed.restarts(APP) > 0, "the app's restart")

    frozen.wait(lambda: frozen.passes("liveness") > 5, "the kill to be a liveness budget ago")
    frozen.set_state("frozen")
    frozen.wait(lambda: frozen.restarts(APP) > 0, "the app's restart")


@pytest.fixture(scope="module")
def pods(fleet, restarts):
    typo = fleet.pod(selector="app=typo")
    typo.wait(lambda: typo.status(SIDECAR).get("restartCount"), "the sidecar to fail")
    return json.loads(fleet.kubectl("get", "pods", "--output=json"))["items"]


@pytest.fixture(scope="module")
def audited(pods, image):
    return audit(pods, image)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Deployment/skipped", {"skipped": "colour"}),
        ("Deployment/typo", {"sidecar-failing": "cache-ttl.*soon"}),
        ("Pod/killed", {"restarted-for-sidecar": "sidecar was killed", "short-liveness": "0 s"}),
        # No more than that, though its sidecar was killed and its app restarted.
        ("Pod/frozen", {"short-liveness": "2 s", "stale-image": "-next"}),
        ("Pod/header", {"low-cpu": "5m", "needs-sidecar": "header"}),
        ("Pod/own-tls", {}),
        ("Deployment/secure", {}),
        ("Deployment/unready", {}),
    ],
)
def test_audit_names_the_cause(audited, name, expected):
    assert list(audited[name]) == list(expected)
    assert all(re.search(words, audited[name][code]) for code, words in expected.items())


def test_audit_finds_the_same_once_istio_has_rewritten_the_probes(pods, audited, image):
    assert audit([in_istio(each) for each in pods], image) == audited


def test_prometheus_finds_every_way_in_and_names_workloads_as_audit_does(prometheus, audited):
    def scraped():
        found = prometheus.query("count by (workload) (sidecar_build_info)")
        return {labels["workload"]: pods for labels, pods in found}

    expected = {"Deployment/unready": 3, "Pod/killed": 1, "Pod/frozen": 1, "Deployment/secure": 1}
    expected |= {"Pod/header": 1, "Pod/own-tls": 1}
    wait_for(lambda: scraped() == expected, lambda: f"{expected}, not {scraped()}")
    targets = {labels["workload"] for labels, _ in prometheus.query("up")}
    assert targets == set(audited) - {"Deployment/skipped"}


def test_three_unready_replicas_give_one_alert_with_the_reason(prometheus):
    def alerts():
        """But for those about the sidecar itself, which a busy node can cause."""
        firing = prometheus.firing("Deployment/unready")
        return [each for each in firing if "Sidecar" not in each["labels"]["alertname"]]

    # By now GrpcHealthNotServing would have fired too, if it did not give way.
    long_enough = 'sidecar_check_status{workload="Deployment/unready", reason="not_serving"}'
    wait_for(lambda: len(prometheus.query(f"{long_enough} offset 25s == 1")) == 6, "six checks")
    wait_for(
        lambda: [each["annotations"]["reason"] for each in alerts()] == ["not_serving"], alerts
    )
    (alert,) = alerts()
    assert alert["labels"]["alertname"] == "GrpcHealthNoReadyPod"
    assert alert["annotations"]["summary"].endswith(" is ready: not_serving.")


def test_a_sidecar_that_restarts_or_never_starts_is_an_alert(prometheus, restarts):
    def reasons(name):
        firing = prometheus.firing(name)
        return {each["labels"]["alertname"]: each["annotations"].get("reason") for each in firing}

    wait_for(lambda: "GrpcHealthSidecarRestarting" in reasons("Pod/killed"), "the restart's alert")
    wait_for(lambda: reasons("Deployment/typo").get("GrpcHealthNoReadyPod") == "sidecar_down", "it")


PANELS = [each for each in DASHBOARD["panels"] if each["type"] != "row"]


@pytest.mark.parametrize("panel", PANELS, ids=lambda each: each["title"])
def test_every_query_of_the_dashboard_returns_data(prometheus, panel):
    (target,) = panel["targets"]
    found = wait_for(lambda: prometheus.query(filled_in(target["expr"])), panel["title"])
    in_legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
    in_links = set(re.findall(r"__field\.labels\.(\w+)", json.dumps(panel)))
    assert all(in_legend | in_links <= set(labels) for labels, _ in found)


def test_every_variable_of_the_dashboard_has_values(prometheus):
    _, *variables = DASHBOARD["templating"]["list"]
    for variable in variables:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": filled_in(series)})


def test_the_dashboards_ready_share_is_the_kubelets(prometheus, fleet):
    fleet.pod("secure").wait_ready()
    (expr,) = (each["targets"][0]["expr"] for each in PANELS if each["title"] == "Ready share")

    def shares():
        return {labels["workload"]: share for labels, share in prometheus.query(filled_in(expr))}

    wait_for(lambda: shares().get("Deployment/secure") == 1, shares)
    assert (shares()["Deployment/unready"], shares()["Deployment/typo"]) == (0, 0)
