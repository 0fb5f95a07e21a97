"""Which probes are translated, into what, and with which warnings."""

import pytest

from tests.fleet.inject.manifests import (
    KINDS,
    NAME,
    Injected,
    app,
    converted,
    grpc,
    pod,
    tool,
    workload,
)
from tests.support.pods import config_of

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
    assert result.settings == {"listen": ":8099", "target": "$(POD_IP):8400", "timeout": "4000ms"}
    assert f"{kind}/shop: readinessProbe of app now asks /readyz" in result.report
    assert "$(POD_IP):8400" in result.report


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
    result = Injected(pod(app(readinessProbe=probe)))
    assert result.unchanged
    assert "readinessProbe of app stays as it is" in result.warnings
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
    assert result.sidecar["env"][1] == env[1]
    assert "OTHER" not in str(result.sidecar)
    assert result.settings["rpc-header"] == "authorization: Bearer $(TOKEN)$$"
    assert "sends its real value" in result.warnings

    # A config file has no variables.
    mixed = Injected(pod(app(env=env, readinessProbe=probe), app("b", readinessProbe=grpc(1))))
    assert mixed.containers["app"]["readinessProbe"] == probe
    assert "TOKEN" not in str(mixed.sidecar)
    assert "its headers need variables" in mixed.warnings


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


def addresses(result, pod_ip):
    peers = {check.name: check.kind.peer for check in config_of(result.pod, pod_ip).checks}
    return {name: (str(peer.address), peer.server_name) for name, peer in peers.items()}


@pytest.mark.parametrize(("pod_ip", "host"), [("192.0.2.7", "192.0.2.7"), ("fd00::7", "[fd00::7]")])
def test_a_grpc_probe_asks_the_pods_address_and_the_tool_its_own(pod_ip, host):
    alone = Injected(pod(app(readinessProbe=grpc())), ca_secret="roots")
    assert addresses(alone, pod_ip) == {"grpc": (f"{host}:8400", "localhost")}

    checks = "- {name: more, grpc: {service: b}}\n- {name: db, tcp: {address: '$(POD_IP):9'}}"
    mixed = app(startupProbe=grpc(), readinessProbe=tool("-addr=:8400"))
    found = addresses(Injected(pod(mixed, annotations={"checks": checks}), tls="true"), pod_ip)
    assert found.pop("db")[0] == f"{host}:9"
    assert found == {
        "app.startup": (f"{host}:8400", "localhost"),
        "app.readiness": ("localhost:8400", "localhost"),
        "more": (f"{host}:8400", "localhost"),
    }


def test_an_annotation_may_name_the_pods_address():
    annotations = {"target": "$(POD_IP):9", "probes": "readiness", "listen": "$(POD_IP):80"}
    ours = app(ports=[{"containerPort": 9}])
    result = Injected(pod(app("b"), ours, annotations=annotations, hostNetwork=True))
    assert result.containers["app"]["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": 80}
    assert addresses(result, "192.0.2.7")["grpc"][0] == "192.0.2.7:9"


@pytest.mark.parametrize(("entry", "is_converted"), [(POD_IP, True), (SECRET, False)])
def test_the_apps_own_pod_ip_does_not_replace_the_sidecars(entry, is_converted):
    probe = tool("-addr=:8400", "-rpc-header=a: $(POD_IP)")
    result = Injected(pod(app(env=[entry | {"name": "POD_IP"}], readinessProbe=probe)))
    assert result.unchanged is not is_converted
    assert result.unchanged or [each["name"] for each in result.sidecar["env"]].count("POD_IP") == 1


def test_each_probe_keeps_its_own_timeout():
    probes = {"readinessProbe": grpc(), "livenessProbe": grpc(timeoutSeconds=10)}
    result = converted(pod(app(**probes)))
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
