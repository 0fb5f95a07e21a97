"""When a liveness probe is converted, and what it means then."""

import pytest
import yaml

from tests.fleet.inject.manifests import Injected, app, command, converted, grpc, pod, run, tool

TLS = tool("-addr=:8400", "-tls", "-tls-no-verify")
TENANT = tool("-addr=:8400", "-rpc-header=X-Tenant: a")
KEPT = "the liveness probe stays as written"


@pytest.mark.parametrize(
    ("liveness", "annotations", "is_converted"),
    [
        (grpc(), {}, False),
        (grpc(), {"keep-liveness": "Auto", "target": ":8400", "service": "a"}, False),
        (grpc(), {"keep-liveness": "false"}, True),
        (grpc(), {"target": ":8400", "probes": "readiness"}, False),
        (grpc(), {"target": ":8400", "probes": "liveness"}, True),
        (grpc(), {"liveness-require": "responding"}, True),
        (grpc(), {"liveness-service": ""}, True),
        (grpc(), {"tls": "true"}, True),
        (grpc(), {"tls": "false", "tls-no-verify": "off", "spiffe": "no"}, False),
        (grpc(), {"target": "grpcs://localhost:8400"}, True),
        (grpc(), {"ca-secret": "roots"}, True),
        (grpc(), {"token-secret": "token"}, True),
        (TLS, {"tls": "true"}, False),
        (tool("-addr=:8400", "-tls"), {"ca-secret": "roots"}, False),
        (TLS, {"client-certificate-secret": "me"}, True),
        ({"grpc": {"port": 8400, "mode": "TLS"}}, {"tls-no-verify": "true"}, False),
        (grpc(), {"spiffe-socket": "tcp://127.0.0.1:9"}, True),
        (TENANT, {"rpc-header": "x-tenant: b"}, False),
        (TENANT, {"token-secret": "token"}, True),
        ({"exec": {"command": ["/bin/grpc_health_probe.sh"]}}, {"ca-secret": "roots"}, False),
    ],
)
def test_liveness_stays_as_written_unless_the_pod_asks(liveness, annotations, is_converted):
    probed = app(livenessProbe=liveness, readinessProbe=grpc())
    result = Injected(pod(probed, annotations=annotations))
    assert result.path("readiness") == "/readyz"
    if is_converted:
        assert result.path("liveness") == "/healthz"
    else:
        assert result.containers["app"]["livenessProbe"] == liveness
        assert "livenessProbe" not in result.warnings
    assert (KEPT in result.report) is not is_converted


def test_one_line_says_that_liveness_was_kept_and_its_advice_converts_it():
    probed = pod(app(livenessProbe=grpc()))
    text = yaml.safe_dump_all([probed, probed])
    done = command(text, "--image=a:1")
    assert done.stdout == text
    note, _ = done.stderr.splitlines()
    assert note.startswith(f"note: Pod/shop, Pod/shop: {KEPT}")
    assert "--no-keep-liveness" in note
    assert "changed 2 of 2" in command(text, "--image=a:1", "--no-keep-liveness").stderr


def test_a_pod_can_say_auto_against_the_flag():
    found = pod(app(livenessProbe=grpc()), annotations={"keep-liveness": "auto"})
    assert converted(found).unchanged


@pytest.mark.parametrize("handler", [grpc(), {"tcpSocket": {"port": 8400}}])
@pytest.mark.parametrize(
    ("timing", "threshold"),
    [
        ({}, 6),
        ({"periodSeconds": 0, "failureThreshold": None}, 6),
        ({"periodSeconds": 1, "failureThreshold": 1}, 51),
        ({"periodSeconds": 7}, 9),
        ({"periodSeconds": 600, "failureThreshold": 1}, 2),
        ({"periodSeconds": 25}, None),
        ({"failureThreshold": 30}, 30),
    ],
)
def test_a_converted_liveness_probe_waits_fifty_seconds(handler, timing, threshold):
    probed = app(livenessProbe=handler | timing, readinessProbe=grpc(**timing))
    result = Injected(pod(probed, annotations={"target": ":8400", "probes": "liveness"}))
    probes, given = result.containers["app"], timing.get("failureThreshold")
    assert probes["livenessProbe"].get("failureThreshold") == threshold
    assert probes["readinessProbe"].get("failureThreshold") == given
    assert (f"failureThreshold of {threshold}, up from" in result.report) is (threshold != given)


@pytest.mark.parametrize(
    ("liveness", "readiness", "expected", "strict"),
    [
        ("", "", {}, False),
        ("a", "a", {"service": "a"}, False),
        ("", "a", {"service": "a", "liveness-service": '[""]'}, True),
        ("live", "a", {"service": "a", "liveness-service": "live"}, True),
        ("live", "", {"liveness-service": "live"}, True),
    ],
)
def test_liveness_stays_strict_where_it_has_a_service_of_its_own(
    liveness, readiness, expected, strict
):
    probes = {"livenessProbe": grpc(1, liveness), "readinessProbe": grpc(1, readiness)}
    result = converted(pod(app(**probes)))
    assert {k: v for k, v in result.settings.items() if "service" in k} == expected
    assert ("NOT_SERVING no longer restarts" in result.warnings) is not strict


def test_the_warnings_about_liveness_go_once_their_advice_is_taken():
    risky = converted(pod(app(livenessProbe=grpc(periodSeconds=9), readinessProbe=grpc())))
    assert "NOT_SERVING no longer restarts" in risky.warnings
    assert "no startupProbe" in risky.warnings

    probes = dict.fromkeys(["livenessProbe", "readinessProbe", "startupProbe"], grpc())
    assert not converted(pod(app(**probes), annotations={"liveness-require": "serving"})).warnings


def test_the_common_warnings_are_said_once_at_the_end():
    probed = app(livenessProbe=grpc(periodSeconds=1), readinessProbe=grpc())
    fleet = [pod(probed) | {"metadata": {"name": f"p{n}", "namespace": "shop"}} for n in range(7)]
    *lines, count = run(yaml.safe_dump_all(fleet), keep_liveness="false").report
    assert [line for line in lines if "warning" in line] == lines[-2:]
    assert all("shop/Pod/p0, " in line and "p4 and 2 more: " in line for line in lines[-2:])
    assert count == "changed 7 of 7 workloads"


def test_keep_liveness():
    both = pod(app(livenessProbe=grpc(), readinessProbe=grpc()))
    result = Injected(both, keep_liveness="true")
    assert result.containers["app"]["livenessProbe"] == grpc()
    assert result.path("readiness") == "/readyz"
    assert not result.warnings
    assert Injected(pod(app(livenessProbe=grpc())), keep_liveness="true").unchanged


@pytest.mark.parametrize(
    ("liveness", "tls", "becomes_tcp"),
    [
        (grpc(), "true", True),
        (tool("-addr=:8400"), "true", True),
        (grpc(), "false", False),
        (grpc(9000), "true", False),
        ({"grpc": {"port": 8400, "mode": "TLS"}}, "true", False),
        (tool("-addr=:8400", "-tls", "-tls-no-verify"), "true", False),
        ({"exec": {"command": ["/bin/grpc_health_probe.sh"]}}, "true", False),
    ],
)
def test_a_kept_liveness_probe_does_not_speak_plaintext_to_a_tls_port(liveness, tls, becomes_tcp):
    probed = app(livenessProbe=liveness | {"periodSeconds": 7}, readinessProbe=grpc())
    result = Injected(pod(probed, annotations={"tls": tls}), keep_liveness="true")
    handler = {"tcpSocket": {"port": 8400}} if becomes_tcp else liveness
    assert result.containers["app"]["livenessProbe"] == handler | {"periodSeconds": 7}
    assert ("is now a tcpSocket probe" in result.warnings) is becomes_tcp
