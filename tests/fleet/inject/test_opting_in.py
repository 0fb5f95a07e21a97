"""The annotations `probes` and `pre-stop-sleep`, for apps that have no probe to convert."""

import re

import pytest

from sidecar.errors import SettingError
from sidecar.fleet.chart_defaults import PROBES
from tests.fleet.inject.manifests import NAME, Injected, app, grpc, pod, tool

TCP = {"tcpSocket": {"port": 8400}}
GRACE = "terminationGracePeriodSeconds"
HOOK = {"preStop": {"exec": {"command": ["/bin/leave"]}}}


def asks(path):
    return {"httpGet": {"path": path, "port": 8099}}


def listing(probes, *containers, **more):
    return Injected(pod(*containers, annotations={"target": ":8400", "probes": probes, **more}))


def runs(*command):
    return {"exec": {"command": list(command)}}


@pytest.mark.parametrize("handler", [TCP, {"httpGet": {"port": 80}}, runs("true"), grpc(), {}])
def test_a_listed_probe_keeps_its_timings_whatever_its_handler(handler):
    result = listing(
        "readiness", app(readinessProbe=handler | {"periodSeconds": 7}, livenessProbe=TCP)
    )
    assert result.spec["containers"] == [
        app(readinessProbe=asks("/readyz") | {"periodSeconds": 7}, livenessProbe=TCP)
    ]
    assert not result.warnings


@pytest.mark.parametrize(
    "spelling",
    ["startup,readiness,liveness", "Liveness, readiness startup", "[startup,\nreadiness,liveness]"],
)
def test_an_absent_probe_gets_the_library_charts_timings(spelling):
    result = listing(spelling, app())
    paths = {"startup": "/startupz", "readiness": "/readyz", "liveness": "/healthz"}
    expected = {f"{probe}Probe": asks(path) | PROBES[probe] for probe, path in paths.items()}
    assert result.spec["containers"] == [app(**expected)]
    assert result.settings == {"listen": ":8099", "target": ":8400", "timeout": "2400ms"}
    assert not result.warnings


def test_an_added_probe_connects_as_the_apps_own_does():
    secure = tool("-addr=:8400", "-tls", "-tls-no-verify", "-service=a", timeoutSeconds=9)
    result = listing("liveness", app(readinessProbe=secure))
    assert result.settings["tls-no-verify"] == "true"
    services = [each["grpc"] for each in result.checks.values()]
    assert services == [{"service": "a"}, {"service": ""}]
    assert "liveness-require" not in result.file


def test_a_listed_probe_that_is_not_understood_is_replaced_with_a_warning():
    result = listing("readiness", app(readinessProbe=runs("/bin/grpc_health_probe.sh")))
    assert result.path("readiness") == "/readyz"
    assert "asks what the annotations say" in result.warnings


def test_keep_liveness_beats_the_list():
    result = listing("readiness,liveness", app(), **{"keep-liveness": "true"})
    assert "livenessProbe" not in result.containers["app"]


def test_the_app_is_the_container_that_declares_the_targets_port():
    udp = app("log", ports=[{"containerPort": 8400, "protocol": "UDP"}])
    result = listing("readiness", udp, app(ports=[{"containerPort": 8400}]))
    assert (result.containers["log"], result.path("readiness")) == (udp, "/readyz")
    with pytest.raises(SettingError, match="declare containerPort 8400 on that one"):
        listing("readiness", udp, app())


def test_a_kind_that_is_not_known_does_not_opt_in_silently():
    result = Injected(pod(app(), annotations={"target": ":8400"}) | {"kind": "pod"})
    assert result.unchanged
    assert "does not know this kind" in result.warnings


def test_as_a_flag_it_applies_only_where_there_is_a_target():
    assert Injected(pod(app()), probes="readiness").unchanged
    opted_in = pod(app(), annotations={"target": ":8400"})
    assert Injected(opted_in, probes="readiness").path("readiness") == "/readyz"


@pytest.mark.parametrize(
    "probe",
    [
        runs("jobsctl", "api", "grpc-health-check", "-p", "24021"),
        runs("grpcurl", "-plaintext", "localhost:24021", "grpc.health.v1.Health/Check"),
        runs("sh", "-c", "grpcurl -plaintext 127.0.0.1:24021 grpc.health.v1.Health.Check | grep S"),
        runs("/app", "healthcheck", "--grpc"),
    ],
)
def test_the_warning_about_another_client_gives_annotations_that_convert_it(probe):
    probed = app(readinessProbe=probe, livenessProbe=probe, ports=[{"containerPort": 24021}])
    assert f"{NAME}/probes: readiness, and" in Injected(pod(probed)).warnings
    left = Injected(pod(probed), keep_liveness="false")
    assert left.unchanged
    assert left.warnings.count("a gRPC health client") == 2
    advised = dict(re.findall(rf"{NAME}/(\w+): (\S*\w)", left.warnings))
    assert advised == {"target": "localhost:24021", "probes": "readiness,liveness"}
    converted = Injected(pod(probed, annotations=advised))
    assert (converted.path("readiness"), converted.path("liveness")) == ("/readyz", "/healthz")
    assert "stays as it is" not in converted.warnings


@pytest.mark.parametrize("probe", [runs("curl", "http://grpc/health"), runs(NAME, "status")])
def test_other_commands_are_not_taken_for_a_client(probe):
    assert not Injected(pod(app(readinessProbe=probe))).warnings


@pytest.mark.parametrize(("grace", "expected"), [({}, 40), ({GRACE: 0}, 10), ({GRACE: 60}, 70)])
def test_each_app_with_no_hook_sleeps_and_the_grace_period_grows_once(grace, expected):
    apps = [app(readinessProbe=grpc()), app("b"), app("c", lifecycle=HOOK)]
    asked = {"pre-stop-sleep": "10s"}
    result = Injected(pod(*apps, annotations=asked, initContainers=[app("init")], **grace))
    sleep = {"preStop": {"sleep": {"seconds": 10}}}
    assert [each["lifecycle"] for each in result.spec["containers"]] == [sleep, sleep, HOOK]
    assert result.containers["init"] == app("init")
    assert result.spec[GRACE] == expected
    assert "container c keeps its own preStop hook" in result.report


@pytest.mark.parametrize(("seconds", "fields"), [("0", {}), ("10", {"lifecycle": HOOK})])
def test_with_no_sleep_the_grace_period_stays(seconds, fields):
    found = pod(app(readinessProbe=grpc(), **fields), annotations={"pre-stop-sleep": seconds})
    assert GRACE not in Injected(found, pre_stop_sleep="5").spec


def test_an_ordinary_container_outlasts_the_sleep():
    result = Injected(pod(app(readinessProbe=grpc())), pre_stop_sleep="10", native="false")
    assert result.settings["drain-delay"] == "10s"
    assert "sleep" not in result.sidecar["lifecycle"]["preStop"]
