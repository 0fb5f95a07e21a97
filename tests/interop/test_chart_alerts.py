"""The rendered PodMonitor and alert rules, the rules under `promtool test rules`."""

import re

import pytest
import yaml

from tests.support import charts
from tests.support.docs import table
from tests.support.programs import program
from tests.support.prometheus import assert_rules_pass

ON = {"podMonitor": {"enabled": True}, "alerts": {"enabled": True}}
JOB = "shops/shop-demo-grpc-health-sidecar"
DAY = 24 * 3600


def monitoring(helm, values):
    objects = charts.render(program(helm), charts.DEMO, {charts.NAME: values}, "--namespace=shops")
    return {each["kind"]: each for each in objects}


def rules(objects):
    (group,) = objects["PrometheusRule"]["spec"]["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


def status(reason, values):
    return {f'sidecar_check_status check="grpc",reason="{reason}"': values}


CHECKED = {'sidecar_check_last_timestamp_seconds check="grpc"': "0+60x30"}
NOT_SERVING = status("serving", "0x30") | status("not_serving", "1x30")
EXPIRY = 'sidecar_client_certificate_expiry_timestamp_seconds check="grpc"'
INTERNAL = 'sidecar_checks_total check="grpc",reason="internal"'
VALID = 'sidecar_credentials_valid setting="tls-client-key"'
LAG = "sidecar_event_loop_lag_seconds"
STARTED = "process_start_time_seconds"
A_SIDECAR = {'sidecar_build_info version="1"': "1 1 1 _ 1 stale 1 1"}

# A sample a minute, the minute to look at, and the one alert that fires then.
CASES = {
    "healthy": (
        CHECKED | status("serving", "1x30") | status("timeout", "0x30")
        | {"up": "1x30", LAG: "0.01x30", INTERNAL: "3x30", EXPIRY: f"{8 * DAY}x30"},
        20, None,
    ),
    "not serving": (CHECKED | NOT_SERVING | {"sidecar_draining": "0x30"}, 6, "NotServing"),
    "not serving, briefly": (CHECKED | NOT_SERVING, 4, None),
    "not serving, for changing reasons": (
        CHECKED | status("timeout", "1 0 1 0 1 0 1") | status("unreachable", "0 1 0 1 0 1 0"),
        6, "NotServing",
    ),
    "draining": (CHECKED | NOT_SERVING | {"sidecar_draining": "1x30"}, 20, None),
    "asked only at startup": (dict.fromkeys(CHECKED, "1x30") | NOT_SERVING, 6, None),
    "flapping": (status("serving", "1 0 1 0 1 0 1"), 6, "Flapping"),
    "one outage": (status("serving", "0 1 1 0 0 1 1"), 6, None),
    "internal": ({INTERNAL: "0 0 0 1x27"}, 5, "SidecarInternalErrors"),
    "internal, long ago": ({INTERNAL: "0 0 0 1x27"}, 20, None),
    "stalled": ({LAG: "2x30"}, 6, "SidecarStalled"),
    "stalled once": ({LAG: "0 0 0 0 0 2 2"}, 6, None),
    "down": ({"up": "0x30"}, 6, "SidecarDown"),
    "bad key": ({VALID: "1 0x29"}, 7, "SidecarCredentialsInvalid"),
    "key and certificate out of step": ({VALID: "1 0 1x28"}, 7, None),
    "restarted": ({"up": "1 1 1 1 1 0 0"}, 6, None),
    "restarting": (A_SIDECAR | {STARTED: "1 1 2 _ 3 stale 4 4"}, 7, "SidecarRestarting"),
    "the app is restarting": ({STARTED: "1 1 2 _ 3 stale 4 4"}, 7, None),
    "restarted twice": (A_SIDECAR | {STARTED: "1 1 2 2 3x26"}, 7, None),
    "expiring": ({EXPIRY: f"{6 * DAY}x30"}, 1, "ClientCertificateExpiring"),
    "expired": ({EXPIRY: "1x30"}, 20, "ClientCertificateExpiring"),
}  # fmt: skip


def promtool_test(name, defined, job):
    series, minute, fires = CASES[name]
    inputs = []
    for key, values in series.items():
        metric, _, labels = key.partition(" ")
        inputs.append({"series": f'{metric}{{job="{job}",pod="p",{labels}}}', "values": values})
    expected = {alert: [] for alert in defined}
    if fires and job == JOB:
        rule = defined[f"GrpcHealth{fires}"]
        labels = {"job": job, "pod": "p", "severity": "warning"}
        labels |= {} if fires.startswith("Sidecar") else {"check": "grpc"}
        labels |= {"reason": "serving"} if fires == "Flapping" else {}
        labels |= {"setting": "tls-client-key"} if VALID in series else {}
        summary = re.sub(r"{{ or .*? }}", "p", rule["annotations"]["summary"])
        summary = summary.replace("{{ $labels.setting }}", "tls-client-key")
        annotations = rule["annotations"] | {"summary": re.sub("{{.*?}}", "grpc", summary)}
        expected[rule["alert"]] = [{"exp_labels": labels, "exp_annotations": annotations}]
    return {
        "name": f"{name}, in {job}",
        "interval": "1m",
        "input_series": inputs,
        "alert_rule_test": [
            {"alertname": alert, "eval_time": f"{minute}m", "exp_alerts": alerts}
            for alert, alerts in expected.items()
        ],
    }


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_each_alert_fires_when_it_should_and_only_for_its_own_release(helm, tmp_path):
    objects = monitoring(helm, ON)
    defined = rules(objects)
    assert set(defined) == {f"GrpcHealth{fires}" for _, _, fires in CASES.values() if fires}
    tests = [promtool_test(name, defined, job) for name in CASES for job in (JOB, "another")]
    assert_rules_pass(yaml.safe_dump(objects["PrometheusRule"]["spec"]), tests, tmp_path)


def test_the_rules_use_only_metrics_that_the_sidecar_has():
    """Another test holds the documented metrics to a real scrape."""
    documented = {row[0].strip("`") for row in table("monitoring.md", "Metric")}
    expressions = " ".join(rule["expr"] for rule in rules(monitoring("helm", ON)).values())
    used = set(re.findall(r"sidecar_\w+", expressions))
    assert used
    assert used <= documented


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_the_pod_monitor_selects_the_pods_and_names_the_job(helm):
    monitor_values = {"enabled": True, "labels": {"tier": 1}, "endpoint": {"honorLabels": True}}
    objects = monitoring(helm, {"podMonitor": monitor_values})
    monitor, pod = objects["PodMonitor"], objects["Deployment"]["spec"]["template"]
    assert "PrometheusRule" not in objects
    assert "{namespace}/{name}".format(**monitor["metadata"]) == JOB
    assert monitor["metadata"]["labels"] == {"tier": "1"}
    assert monitor["spec"]["selector"] == objects["Deployment"]["spec"]["selector"]
    (port,) = charts.container(pod["spec"], charts.NAME)["ports"]
    assert monitor["spec"]["podMetricsEndpoints"] == [
        {"port": port["name"], "path": "/metrics", "interval": "30s", "honorLabels": True}
    ]


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_rules_can_be_tuned_and_turned_off(helm):
    alerts = {
        "enabled": True,
        "selector": '{job="mine"}',
        "ruleLabels": {"team": "shop"},
        "flapping": {"enabled": False},
        "down": {"severity": "critical", "for": "1m"},
    }
    defined = rules(monitoring(helm, {"alerts": alerts}))
    down = defined["GrpcHealthSidecarDown"]
    assert "GrpcHealthFlapping" not in defined
    assert (down["expr"], down["for"]) == ('up{job="mine"} == 0', "1m")
    assert down["labels"] == {"team": "shop", "severity": "critical"}


def test_no_ready_pod_brings_the_labels_that_it_needs_and_keeps_the_users():
    own = {"targetLabel": "team", "replacement": "shop"}
    values = {
        "podMonitor": {"enabled": True, "endpoint": {"relabelings": [own]}},
        "alerts": {"enabled": True, "noReadyPod": {"enabled": True}},
    }
    objects = monitoring("helm", values)
    (endpoint,) = objects["PodMonitor"]["spec"]["podMetricsEndpoints"]
    assert {each["targetLabel"] for each in endpoint["relabelings"][:-1]} == {"ready", "workload"}
    assert endpoint["relabelings"][-1] == own
    assert f'job="{JOB}", ready="false"' in rules(objects)["GrpcHealthNoReadyPod"]["expr"]
