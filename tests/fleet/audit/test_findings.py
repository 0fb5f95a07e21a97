"""What `audit` makes of one pod."""

import pytest
import yaml

from sidecar.fleet import rules
from tests.fleet.audit.pods import (
    ASKS,
    BY_INJECT,
    BY_POLICY,
    NOW,
    at,
    covered,
    ended,
    examined,
    findings,
    owned,
    running,
    waiting,
)
from tests.fleet.inject.manifests import IMAGE, KINDS, NAME, Injected, app, grpc, pod, pod_of, tool
from tests.support.processes import ROOT

BACK_OFF = "CrashLoopBackOff"
BAD_SETTING = ended(0, 1, 2, message='a line before\ncache-ttl: "soon" is not valid\n')
STOPPED = running(1001, ended(5, 1000, 0, "Completed"))
"""An app that ended at second 1000, on SIGTERM. Its probe allows three failures, 10 s apart."""

# The sidecar's status, the app's, and the words of the finding.
RESTARTS = {
    "the sidecar never ended": (running(), STOPPED, None),
    "a frozen app, after an earlier kill": (running(931, ended(0, 930)), STOPPED, None),
    "a frozen app, before a kill": (running(1101, ended(0, 1100)), STOPPED, None),
    "a frozen app, killed with the sidecar just gone": (
        running(996, ended(0, 995)), running(1001, ended(5, 1000)), None),
    "a sidecar that was slow to listen again": (running(974, ended(0, 971)), STOPPED, "was"),
    "a sidecar that is still away": (waiting(BACK_OFF, after=ended(0, 975)), STOPPED, "was"),
    "a sidecar that never ran": (waiting("ImagePullBackOff"), STOPPED, "was"),
    "an app that ignores SIGTERM": (
        running(969, ended(0, 945)), running(1001, ended(5, 1000)), "was"),
    "an app that may have been slow to stop": (running(955, ended(0, 950)), STOPPED, "may have"),
    "a sidecar that may have hung": (running(1003, ended(0, 1002)), STOPPED, "may have"),
    "later kills hide the earlier": (running(1070, ended(1020, 1021), 4), STOPPED, "may have"),
    "kills that began 95 s afterwards": (running(1150, ended(1130, 1131), 4), STOPPED, None),
    "two kills afterwards": (waiting(BACK_OFF, after=ended(1096, 1099), restarts=1), STOPPED, None),
    "a hang that its watchdog ended": (running(1009, ended(0, 1008, 14)), STOPPED, "may have"),
    "a hang that began afterwards": (running(1021, ended(0, 1020, 14)), STOPPED, None),
    "earlier kills, all long before": (running(1101, ended(500, 1100), 4), STOPPED, None),
    "an app that may have crashed": (
        running(999, ended(0, 971)), running(1001, ended(5, 1000, 1)), "may have"),
    "an app out of memory": (
        running(999, ended(0, 940)), running(1001, ended(5, 1000, 137, "OOMKilled")), None),
    "a node that was restarted": (
        running(1001, ended(0, 1000, 255, "Unknown")),
        running(1005, ended(5, 1000, 255, "Unknown")), None),
    "an app that began while the sidecar was starting again": (
        running(975, ended(0, 971)), running(1001, ended(978, 1000, 0)), "may have"),
    "a sidecar that runs again, but has never answered": (
        running(901, ended(0, 900), started=False), STOPPED, "was"),
    "an app that ended before three probes could fail": (
        waiting(BACK_OFF, after=ended(0, 940)), running(1001, ended(997, 1000, 0)), None),
    "an app that crashes at its start": (
        waiting(BACK_OFF, after=ended(0, 940)), running(1001, ended(999, 1000, 1)), None),
}  # fmt: skip


@pytest.mark.parametrize("case", RESTARTS)
def test_a_restart_is_blamed_on_the_sidecar_only_as_far_as_the_status_shows(case):
    sidecar, shop, words = RESTARTS[case]
    found = findings(covered(sidecar, shop)).get("restarted-for-sidecar")
    if words is None:
        assert found is None
    else:
        assert found.detail.startswith(f'The container "app" {words} ')


@pytest.mark.parametrize("liveness", [None, grpc(), {"tcpSocket": {"port": 8400}}])
def test_an_app_whose_liveness_does_not_ask_the_sidecar_is_never_its_victim(liveness):
    shop = {"livenessProbe": liveness, "resources": {"requests": {"cpu": "1"}}}
    assert findings(covered(running(974, ended(0, 971)), STOPPED, shop=shop)) == {}


def test_an_app_with_a_startup_probe_that_began_after_the_sidecar_was_back_is_not_its_victim():
    statuses = running(975, ended(0, 971)), running(1001, ended(978, 1000, 0))
    assert findings(covered(*statuses, shop={"startupProbe": ASKS})) == {}


def test_a_longer_budget_outlasts_the_same_kill():
    shop = {"livenessProbe": ASKS | {"failureThreshold": 6}}
    found = findings(covered(running(974, ended(0, 971)), STOPPED, shop=shop))
    assert "may have" in found["restarted-for-sidecar"].detail


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (
            waiting(BACK_OFF, after=BAD_SETTING),
            r'exited with 2: "cache-ttl: \"soon\" is not valid"',
        ),
        ({"state": BAD_SETTING}, "soon"),
        (waiting("PostStartHookError", "exited with 137", after=BAD_SETTING), "soon"),
        (waiting("PostStartHookError", "no such command"), "no such command"),
        (waiting(BACK_OFF, after=ended(0, 80, 14, message="File")), "is down: it hung"),
        (running(2, BAD_SETTING, started=False), "soon"),
        (waiting("ImagePullBackOff", "no such tag"), "ImagePullBackOff: no such tag"),
        (waiting("CreateContainerConfigError", "secret not found"), "secret not found"),
        (running(9, ended(0, 8, 137, "OOMKilled")), "killed for memory"),
        (waiting(BACK_OFF, after=ended(0, 8, message="serving")), "is down: it was killed."),
        (running(400, ended(270, 390), restarts=3, started=False), "is down: it was killed."),
    ],
)
def test_a_failing_sidecar_is_reported_with_its_cause(status, words):
    assert words in findings(covered(status))["sidecar-failing"].detail


@pytest.mark.parametrize(
    "status",
    [waiting("PodInitializing"), running(2, BAD_SETTING), running(9, ended(0, 8), started=False)],
)
def test_a_sidecar_that_is_starting_or_has_recovered_is_not_failing(status):
    assert findings(covered(status)) == {}


@pytest.mark.parametrize(("since", "codes"), [(0, ["sidecar-failing"]), (3590, [])])
def test_a_pod_that_has_long_had_no_sandbox_may_lack_a_secret(since, codes):
    found = covered(waiting("PodInitializing"), sidecar={"volumeMounts": [{"name": "ca"}]})
    found["spec"]["volumes"] = [
        {"name": name, "secret": {"secretName": f"shop-{name}"}} for name in ("ca", "db")
    ]
    found["status"]["conditions"] = [
        {"type": "PodReadyToStartContainers", "status": "False", "lastTransitionTime": at(since)}
    ]
    assert list(findings(found)) == codes
    assert all(each.detail.endswith(': "shop-ca".') for each in findings(found).values())


@pytest.mark.parametrize(
    ("found", "codes"),
    [
        (pod(app(readinessProbe=grpc())), ["no-sidecar"]),
        (pod(app(startupProbe=tool("-addr=:1"))), ["no-sidecar"]),
        (pod(app(), annotations={"target": ":1"}), ["no-sidecar"]),
        (pod(app(livenessProbe=grpc())), []),
        (pod(app(livenessProbe=grpc()), annotations={"keep-liveness": "false"}), ["no-sidecar"]),
        (pod(app(livenessProbe=grpc()), annotations={"ca-secret": "ca"}), ["no-sidecar"]),
        (pod(app(livenessProbe=tool("-tls")), annotations={"ca-secret": "ca"}), []),
        (pod(app(readinessProbe=ASKS)), []),
        (pod(app(readinessProbe=grpc()), annotations={"inject": "false"}), []),
        (pod(app(readinessProbe=grpc()), annotations={"Inject": " 'No' "}), []),
    ],
)
def test_a_pod_without_the_sidecar(found, codes):
    assert list(findings(found)) == codes


@pytest.mark.parametrize("labels", [{}, {rules.SKIPPED_LABEL: "operator"}])
def test_the_sidecar_is_not_advised_for_a_pod_whose_operator_would_replace_it(labels):
    found = pod(app(readinessProbe=tool("-addr=:1")))
    owner = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "CatalogSource", "name": "c"}
    found["metadata"] |= {"labels": labels, "ownerReferences": [owner]}
    assert findings(found) == {}


def unready(since, *conditions, status=None):
    found = owned(covered(status), "shop-1")
    found["metadata"]["creationTimestamp"] = at(since)
    found["status"]["conditions"] = [
        {"type": each, "status": "False", "lastTransitionTime": at(since), "message": "no CPU"}
        for each in conditions
    ]
    return found


DOCTOR = f"kubectl -n shops exec shop-1 -c {NAME} -- {NAME} doctor"
DESCRIBE = "kubectl -n shops describe pod shop-1"


@pytest.mark.parametrize(
    ("conditions", "status", "words", "command"),
    [
        (["Ready"], running(), "has not been ready", DOCTOR),
        (["Ready", "Initialized"], running(started=False), "stuck in Init", DOCTOR),
        (["Ready", "Initialized"], waiting("PodInitializing"), "stuck in Init", DESCRIBE),
        (["PodScheduled"], {"state": {}}, 'no node for over two minutes: "no CPU"', DESCRIBE),
    ],
)
def test_a_pod_is_not_ready_after_two_minutes(conditions, status, words, command):
    assert findings(unready(NOW - 120, *conditions, status=status)) == {}
    (found,) = findings(unready(NOW - 121, *conditions, status=status)).values()
    assert (found.code, words in found.detail, found.command) == ("not-ready", True, command)


def test_a_pod_that_a_queue_holds_back_is_no_problem():
    found = unready(0, "PodScheduled", status={"state": {}})
    found["spec"]["schedulingGates"] = [{"name": "example.com/queue"}]
    assert findings(found) == {}


@pytest.mark.parametrize(
    ("timing", "threshold"),
    [({}, None), ({"failureThreshold": 2}, 6), ({"periodSeconds": 1, "failureThreshold": 20}, 51)],
)
def test_short_liveness(timing, threshold):
    found = findings(covered(shop={"livenessProbe": ASKS | timing}))
    if threshold is None:
        assert found == {}
    else:
        assert f"failureThreshold to {threshold}." in found["short-liveness"].fix
    assert findings(covered(shop={"livenessProbe": grpc(**timing)})) == {}


@pytest.mark.parametrize(
    ("because", "words"),
    [("Its probe is a script.", "is a script"), ("", rules.SKIP_CODES["probe"])],
)
def test_a_skip_quotes_the_policy(because, words):
    found = pod(app(readinessProbe=grpc()), annotations={"skipped-because": because})
    found["metadata"]["labels"] = {rules.SKIPPED_LABEL: "probe"}
    (only,) = examined(found).findings
    assert only.code == "skipped"
    assert words in only.detail


@pytest.mark.parametrize(
    ("own", "apps", "low"),
    [
        ({"requests": {"cpu": "10m"}}, {"requests": {"cpu": "1"}}, True),
        ({}, {"limits": {"cpu": "1"}}, True),
        ({"requests": {"cpu": rules.CPU_REQUEST}}, {"requests": {"cpu": "1"}}, False),
        ({"limits": {"cpu": 1}}, {"requests": {"cpu": "1"}}, False),
        ({}, {}, False),
    ],
)
def test_low_cpu(own, apps, low):
    found = covered(sidecar={"resources": own}, shop={"resources": apps})
    assert ("low-cpu" in findings(found)) is low


@pytest.mark.parametrize(("pod_request", "lacks_room"), [("1", True), ("2", False)])
def test_low_cpu_beside_pod_level_resources_says_what_the_pod_must_request(pod_request, lacks_room):
    found = covered(shop={"resources": {"requests": {"cpu": "1"}}})
    found["spec"]["resources"] = {"requests": {"cpu": pod_request}}
    needed = 1000 + int(rules.amount(rules.CPU_REQUEST) * 1000)
    assert (f"pod-level CPU request is {needed}m" in examined(found).findings[0].fix) is lacks_room


@pytest.mark.parametrize("resources", [{}, {"requests": {"cpu": "1", "memory": "1Gi"}}])
def test_what_inject_writes_has_no_finding(resources):
    found = pod(app(livenessProbe=grpc(periodSeconds=1), resources=resources))
    written = Injected(found, keep_liveness="false").object
    assert findings(written, IMAGE) == {}
    assert "inject --upgrade --image" in findings(written, "next:1")["stale-image"].fix


@pytest.mark.parametrize(
    ("image", "wanted", "stale"),
    [
        ("r/s:1", "r/s:2", True),
        ("r/s:1", "other/s:1", True),
        ("r/s:1@sha256:a", "r/s:1", False),
        ("r/s@sha256:a", "r/s:1@sha256:a", False),
        ("r/s:1@sha256:a", "r/s:1@sha256:b", True),
        ("r/s:1", None, False),
    ],
)
def test_a_stale_image_under_any_container_name(image, wanted, stale):
    found = covered(sidecar={"name": "health", "image": image})
    assert ("stale-image" in findings(found, wanted)) is stale


@pytest.mark.parametrize(
    ("labels", "annotations", "words"),
    [
        (BY_POLICY, {}, "grpc-health-sidecar.image in the policy's values"),
        (BY_POLICY, {"image": "pinned:1"}, "annotation grpc-health-sidecar/image"),
        ({}, BY_INJECT | {"image": "pinned:1"}, "/image, and run `inject --upgrade`"),
        ({}, {}, "the chart or the policy that adds"),
    ],
)
def test_a_fix_is_for_the_way_that_the_sidecar_came(labels, annotations, words):
    found = covered(annotations=annotations, labels=labels)
    assert words in findings(found, "next:1")["stale-image"].fix


@pytest.mark.parametrize(
    ("labels", "annotations", "variable", "value", "needs"),
    [
        (BY_POLICY, {}, "SIDECAR_TLS_CA_CERT", "/etc/grpc-health-sidecar/ca/ca.crt", True),
        (BY_POLICY, {}, "SIDECAR_RPC_HEADER_FILE", "authorization: /token", True),
        (BY_POLICY, {}, "SIDECAR_TARGET", "grpcs://localhost:1", True),
        (BY_POLICY, {}, "SIDECAR_TLS", "false", False),
        (BY_POLICY, {}, "SIDECAR_CACHE_TTL", "1s", False),
        ({}, BY_INJECT | {"tls": "true"}, "SIDECAR_TLS", "true", False),
        # The policy of 0.3.0, and the library chart.
        ({}, {"ca-secret": "ca"}, "SIDECAR_TLS", "true", True),
        ({}, {}, "SIDECAR_TLS", "true", False),
    ],
)
def test_needs_sidecar(labels, annotations, variable, value, needs):
    sidecar = {"env": [{"name": variable, "value": value}]}
    found = covered(sidecar=sidecar, annotations=annotations, labels=labels)
    assert ("needs-sidecar" in findings(found)) is needs


@pytest.mark.parametrize(
    ("kind", "owner", "labels", "workload"),
    [
        ("ReplicaSet", "my-shop-5d8f", {"pod-template-hash": "5d8f"}, "Deployment/my-shop"),
        ("ReplicaSet", "shop-5d8f", {"rollouts-pod-template-hash": "5d8f"}, "Rollout/shop"),
        ("ReplicaSet", "my-shop", {}, "ReplicaSet/my-shop"),
        ("StatefulSet", "db", {}, "StatefulSet/db"),
        ("Job", "report-29450000", {}, "CronJob/report"),
        ("Job", "report-1", {}, "Job/report-1"),
        ("Node", "node-1", {}, "Pod/p"),
    ],
)
def test_a_pod_belongs_to_what_people_deploy(kind, owner, labels, workload):
    assert str(examined(owned(covered(), "p", kind, owner, labels)).workload) == f"shops/{workload}"


@pytest.mark.parametrize(
    ("policy", "code", "is_ending"),
    [("Never", 1, True), ("OnFailure", 0, True), ("OnFailure", 1, False), ("Always", 0, False)],
)
def test_a_job_that_is_done_is_ending_while_its_sidecar_stops(policy, code, is_ending):
    done = {"state": ended(0, 60, code)}
    found = covered(done, done)
    found["spec"]["restartPolicy"] = policy
    assert examined(found).is_ending is is_ending


@pytest.mark.parametrize("files", ["v1/manifests/*.yaml", "v2/inject/injected.yaml"])
def test_the_sidecars_that_earlier_releases_injected_are_found(files):
    paths = sorted((ROOT / "tests/compat").glob(files))
    objects = [each for path in paths for each in yaml.safe_load_all(path.read_text())]
    templates = [pod_of(each) for each in objects if each and each["kind"] in KINDS]
    assert templates
    assert all("stale-image" in findings(each, "next:1") for each in templates)
