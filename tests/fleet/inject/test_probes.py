"""Which probes are translated, into what, and with which warnings."""

import pytest
import yaml

from tests.fleet.inject.manifests import (
    KINDS,
    NAME,
    Injected,
    app,
    grpc,
    pod,
    run,
    tool,
    workload,
)

SECRET = {"valueFrom": {"secretKeyRef": {"name": "shop", "key": "token"}}}
POD_IP = {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gets_one_native_sidecar_and_keeps_its_timings(kind):
    timing = {"initialDelaySeconds": 7, "timeoutSeconds": 5, "successThreshold": 2}
    result = Injected(workload(kind, app(readinessProbe=grpc(**timing))))
    assert result.spec["containers"] == [
        app(readinessProbe={"httpGet": {"path": "/readyz", "port": 8099}, **timing})
    ]
    assert result.spec["initContainers"] == [result.sidecar]
    assert result.sidecar["restartPolicy"] == "Always"
    assert result.settings == {"listen": ":8099", "target": "localhost:8400", "timeout": "4000ms"}
    assert f"{kind}/shop: readinessProbe of app now asks /readyz" in result.report


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-addr=:8400"], {}),
        (["--addr", "localhost:8400", "-v", "-gzip"], {}),
        (["-addr=0.0.0.0:8400"], {"target": "127.0.0.1:8400"}),
        (["-addr=[::1]:8400"], {"target": "[::1]:8400"}),
        (["-addr=unix-abstract:shop"], {"target": "unix-abstract:shop"}),
        (["-addr=:8400", "-service", "shop.Orders"], {"service": "shop.Orders"}),
        (["-addr=:8400", "-tls", "-tls-no-verify"], {"tls": "true", "tls-no-verify": "true"}),
        (["-addr=:8400", "-tls=false"], {}),
        (["-addr=[::]:8400", "-tls"], {"tls": "true", "tls-server-name": "[::]"}),
        (["-addr=:8400", "-user-agent=kubelet"], {"user-agent": "kubelet"}),
        (
            ["-addr=:8400", "-rpc-header=A: 1,2", "-rpc-header=b:$x"],
            {"rpc-header": "a: 1,2\nb: $$x"},
        ),
        (["-addr=:8400", "-rpc-timeout=50ms", "-connect-timeout=.1s"], {"timeout": "150ms"}),
    ],
)
def test_flags_become_settings(flags, expected):
    result = Injected(pod(app(readinessProbe=tool(*flags))))
    usual = {"listen": ":8099", "target": "localhost:8400", "timeout": "800ms"}
    assert result.settings == usual | expected


@pytest.mark.parametrize(
    "program", ["grpc_health_probe", "/ko-app/grpc-health-probe", "./grpc_health_probe-linux-amd64"]
)
def test_the_tool_goes_by_several_names(program):
    probe = {"exec": {"command": [program, "-addr=:8400"]}}
    assert Injected(pod(app(readinessProbe=probe))).path("readiness") == "/readyz"


@pytest.mark.parametrize(
    ("probe", "why"),
    [
        ({"exec": {"command": ["sh", "-c", "grpc_health_probe -addr=:$PORT"]}}, "shell"),
        ({"exec": {"command": ["timeout", "1", "grpc_health_probe", "-addr=:1"]}}, "shell"),
        ({"exec": {"command": ["/bin/grpc_health_probe.sh"]}}, "shell"),
        (tool("-addr=:8400", "-spiffe"), "-spiffe needs SPIFFE_ENDPOINT_SOCKET"),
        (tool("-addr=:8400", "-version"), "does not call the app"),
        (tool("-addr=:8400", "-tls", "true"), "ignores everything"),
        (tool("-addr=:8400", "-colour"), "would refuse its flags"),
        (tool("-addr=localhost"), "has no port"),
        (tool("-addr=:$(FROM_ENV_FROM)"), "does not expand"),
        (tool("-addr=:8400", "-service= a"), "spaces or quotes"),
        (tool("-addr=:8400", "-rpc-header=te: hunter22"), "cannot be set as a header"),
        (tool("-addr=:8400", "-rpc-header=a: hunter22\nb: c"), "line break"),
        (tool("-addr=:8400", "-rpc-header=a: $(hunter22)"), "does not expand"),
        (tool("-addr=:8400", "-rpc-header", "hunter22"), "would refuse its flags"),
        (tool("-addr=:8400", "-rpc-header=a:", "hunter22"), "ignores everything"),
        (tool("-addr=:8400", "-tls", "-tls-ca-cert=/app/ca.crt"), "is on no volume"),
        ({"grpc": {"port": 8400, "mode": "ALTS"}}, "neither Plaintext nor TLS"),
        ({"grpc": {"port": 8400, "tls": {}}}, "a field other than port, service and mode"),
        *(
            ({"exec": {"command": ["bash", "-c", script]}}, "shell")
            for script in (
                "grpc_health_probe -addr=:1 || true",
                "grpc_health_probe -addr=:1 || exit 0",
                "grpc_health_probe -addr=:1 || exit 256",
                "grpc_health_probe -addr=:1 || true || exit 1",
                "grpc_health_probe -addr=:1; exit 0",
                "grpc_health_probe -addr=:1\nexit 0",
                "grpc_health_probe -addr=:1 >/dev/null",
                "grpc_health_probe -addr=[::1]:1",
                'grpc_health_probe -addr=:1 -service="`id`"',
                "A=/grpc_health_probe -addr=:1",
                "grpc_health_probe -addr=:1 -service='a",
            )
        ),
    ],
)
def test_a_probe_that_is_not_certain_stays(probe, why):
    result = Injected(pod(app(livenessProbe=probe)))
    assert result.unchanged
    assert "livenessProbe of app stays as it is" in result.warnings
    assert why in result.warnings
    assert "hunter22" not in result.report


def test_other_probes_stay_beside_a_translated_one():
    others = {
        "livenessProbe": tool("-addr=:1", "-spiffe"),
        "startupProbe": {"tcpSocket": {"port": 1}},
    }
    result = Injected(pod(app(readinessProbe=grpc(), **others)))
    assert result.path("readiness") == "/readyz"
    assert others.items() <= result.containers["app"].items()


def test_variables_expand_as_in_the_kubelets_probes():
    env = [{"name": "PORT", "value": "1"}, {"name": "PORT", "value": "8400"}, POD_IP]
    result = Injected(pod(app(env=env, readinessProbe=tool("-addr=$(IP):$(PORT)"))))
    assert result.settings["target"] == "localhost:8400"
    assert '"IP" empty in a probe' in result.warnings

    nested = [*env, {"name": "ADDRESS", "value": ":$(PORT)"}]
    assert Injected(pod(app(env=nested, readinessProbe=tool("-addr=$(ADDRESS)")))).unchanged


def test_a_header_takes_its_variable_along():
    env = [{"name": "OTHER", **SECRET}, {"name": "TOKEN", **SECRET}]
    probe = tool("-addr=:8400", "-rpc-header=authorization: Bearer $(TOKEN)$")
    result = Injected(pod(app(env=env, readinessProbe=probe)))
    assert [each for each in result.sidecar["env"] if "valueFrom" in each] == [env[1]]
    assert result.sidecar["env"][0] == env[1]
    assert result.settings["rpc-header"] == "authorization: Bearer $(TOKEN)$$"
    assert "sends its real value" in result.warnings

    # A config file has no variables.
    mixed = Injected(pod(app(env=env, readinessProbe=probe), app("b", readinessProbe=grpc(1))))
    assert mixed.containers["app"]["readinessProbe"] == probe
    assert "TOKEN" not in str(mixed.sidecar)
    assert "its headers need variables" in mixed.warnings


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
    result = Injected(pod(app(**probes)))
    assert {k: v for k, v in result.settings.items() if "service" in k} == expected
    assert ("NOT_SERVING no longer restarts" in result.warnings) is not strict


def test_the_warnings_about_liveness_go_once_their_advice_is_taken():
    risky = Injected(pod(app(livenessProbe=grpc(periodSeconds=9), readinessProbe=grpc())))
    assert "before a hung sidecar has been replaced" in risky.warnings
    assert "no startupProbe" in risky.warnings

    probes = dict.fromkeys(["livenessProbe", "readinessProbe", "startupProbe"], grpc())
    assert not Injected(pod(app(**probes), annotations={"liveness-require": "serving"})).warnings


def test_the_common_warnings_are_said_once_at_the_end():
    probed = app(livenessProbe=grpc(periodSeconds=1), readinessProbe=grpc())
    fleet = [pod(probed) | {"metadata": {"name": f"p{n}", "namespace": "shop"}} for n in range(7)]
    *lines, count = run(yaml.safe_dump_all(fleet)).report
    assert [line for line in lines if "warning" in line] == lines[-3:]
    assert all("shop/Pod/p0, " in line and "p4 and 2 more: " in line for line in lines[-3:])
    assert count == "changed 7 of 7 workloads"


@pytest.mark.parametrize(
    "script",
    [
        "grpc_health_probe -addr=:8400 -service='a.B'\n",
        "grpc_health_probe -addr=:8400 -service=a.B || exit 1",
        "grpc_health_probe -addr=:8400 -service=a.B||false\n",
        'exec /bin/grpc_health_probe \\\n  -addr=:$(PORT) "-service=a.B"',
    ],
)
def test_a_shell_around_one_plain_command(script):
    probe = {"exec": {"command": ["/bin/sh", "-ec", script]}}
    result = Injected(pod(app(env=[{"name": "PORT", "value": "8400"}], readinessProbe=probe)))
    assert (result.settings["target"], result.settings["service"]) == ("localhost:8400", "a.B")


def test_a_timeout_flag_beyond_the_probes_own_is_warned_of():
    flags = ("-addr=:8400", "-rpc-timeout=10s")
    assert "allows 10s, but timeoutSeconds is 1" in (
        Injected(pod(app(readinessProbe=tool(*flags)))).warnings
    )
    assert not Injected(pod(app(readinessProbe=tool(*flags, timeoutSeconds=10)))).warnings


def test_an_argo_rollout_is_a_workload():
    rollout = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    result = Injected(workload("Deployment", app(readinessProbe=grpc())) | rollout)
    assert result.path("readiness") == "/readyz"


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


def test_an_app_that_may_listen_only_on_the_pods_address_is_warned_of():
    bound = app(env=[POD_IP], args=["--listen=$(IP):8400"], readinessProbe=grpc())
    assert "the sidecar asks localhost" in Injected(pod(bound)).warnings
    in_script = bound | {"args": ["serve --host=${IP}\nwait"]}
    assert "the sidecar asks localhost" in Injected(pod(in_script)).warnings
    assert not Injected(pod(bound | {"args": ["--gossip=$(IP):7946"]})).warnings


def test_each_probe_keeps_its_own_timeout():
    probes = {"readinessProbe": grpc(), "livenessProbe": grpc(timeoutSeconds=10)}
    result = Injected(pod(app(**probes)))
    assert result.settings["timeout"] == "800ms"
    assert "timeout" not in result.checks["app.readiness"]
    assert result.checks["app.liveness"]["timeout"] == "8000ms"


def test_the_sidecar_follows_init_containers_but_precedes_those_that_wait_for_it():
    proxy = app("proxy", restartPolicy="Always", startupProbe=grpc(1))
    plain = Injected(pod(app(readinessProbe=grpc()), initContainers=[app("one"), app("two")]))
    native = Injected(pod(app(), initContainers=[app("one"), proxy, app("two")]))
    assert list(plain.containers) == ["one", "two", NAME, "app"]
    assert list(native.containers) == ["one", NAME, "proxy", "two", "app"]
    assert native.path("startup", "proxy") == "/startupz"


def test_the_port_and_its_name_avoid_the_pods_own():
    other = app("b", args=["--metrics=:8101"], env=[{"name": "ADMIN", "value": "8102"}])
    ports = [{"name": "health-http", "containerPort": 8100}]
    result = Injected(pod(app(ports=ports, readinessProbe=grpc(8099)), other))
    assert result.sidecar["ports"] == [{"containerPort": 8103}]
    assert result.containers["app"]["readinessProbe"]["httpGet"]["port"] == 8103


@pytest.mark.parametrize("argument", ["-p8099", "ports:\n8099", "a\t8099", "0.0.0.0.8099", "8099x"])
def test_a_port_is_seen_in_any_spelling(argument):
    assert Injected(pod(app(args=[argument], readinessProbe=grpc()))).settings["listen"] == ":8100"


def test_pods_where_it_is_at_risk_or_cannot_run():
    probed = app(readinessProbe=grpc())
    assert "port 8099 of the node" in Injected(pod(probed, hostNetwork=True)).warnings
    for spec in ({"os": {"name": "windows"}}, {"nodeSelector": {"kubernetes.io/os": "windows"}}):
        result = Injected(pod(probed, **spec))
        assert result.unchanged
        assert "Windows" in result.warnings


def test_another_projects_kind_stays_with_a_warning():
    result = Injected(
        workload("StatefulSet", app(readinessProbe=grpc())) | {"apiVersion": "apps.example/v1"}
    )
    assert result.unchanged
    assert "does not know this kind" in result.warnings
