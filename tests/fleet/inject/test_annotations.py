"""Opting out, opting in, and settings by annotation."""

import re

import pytest

from sidecar.errors import SettingError
from sidecar.fleet.inject.options import OWN
from sidecar.fleet.rules import MEMORY_FLOOR
from tests.fleet.inject.manifests import NAME, Injected, app, converted, grpc, pod, tool, workload
from tests.support.processes import ROOT

PROBED = app(readinessProbe=grpc())


def test_opting_out_works_whatever_the_other_annotations_say():
    result = Injected(pod(PROBED, annotations={"inject": "false", "timeout": "soon"}))
    assert result.unchanged
    assert "is opted out" in result.report


def test_injection_can_be_off_unless_a_workload_asks_for_it():
    assert Injected(pod(PROBED), inject="false").unchanged
    assert not Injected(pod(PROBED, annotations={"inject": "true"}), inject="false").unchanged


def test_a_target_opts_in_and_adds_no_probe():
    http = app(readinessProbe={"httpGet": {"port": 80}, "timeoutSeconds": 9})
    result = Injected(pod(http, annotations={"target": ":9090", "service": "a,b"}))
    assert result.spec["containers"] == [http]
    expected = {"listen": ":8099", "service": "a,b", "target": ":9090", "timeout": "800ms"}
    assert result.settings == expected

    forgotten = Injected(pod(http, annotations={"inject": "true"}))
    assert forgotten.unchanged
    assert f"set {NAME}/target" in forgotten.warnings


def test_the_template_beats_the_workload_which_beats_the_flags():
    found = workload("Deployment", PROBED, annotations={"cache-ttl": "3s"})
    found["metadata"]["annotations"] = {f"{NAME}/cacheTtl": "2s", f"{NAME}/log_level": "debug"}
    result = Injected(found, cache_ttl="1s", log_level="error", log_format="json")
    expected = {"cache-ttl": "3s", "log-level": "debug", "log-format": "json"}
    assert expected.items() <= result.settings.items()


def test_services_by_annotation_beat_the_probes_own():
    probed = app(readinessProbe=grpc(1, "old"), startupProbe=grpc(1, "old"))
    result = Injected(pod(probed, annotations={"service": "a", "readiness-service": ""}))
    services = {name: text for name, text in result.settings.items() if "service" in name}
    assert services == {"service": "a", "readiness-service": '[""]'}


def test_an_annotation_replaces_a_certificate_that_is_baked_in():
    probe = tool("-addr=:8400", "-tls", "-tls-ca-cert=/app/ca.crt")
    mount = {"name": "ca", "mountPath": "/ca", "readOnly": True}
    result = Injected(
        pod(
            app(readinessProbe=probe, volumeMounts=[mount]),
            volumes=[{"name": "ca", "configMap": {"name": "ca"}}],
            annotations={"tls-ca-cert": "/ca/ca.crt", "rpc-header-file": "a: Bearer /ca/token"},
        )
    )
    assert result.settings["tls-ca-cert"] == "/ca/ca.crt"
    (lent,) = result.mounts
    assert [each["key"] for each in result.volume(lent)["configMap"]["items"]] == [
        "ca.crt",
        "token",
    ]


def test_the_probes_follow_the_listener():
    tls = {"listen-tls-cert": "/tls/tls.crt", "listen-tls-key": "/tls/tls.key"}
    result = converted(
        pod(
            app(livenessProbe=grpc(), volumeMounts=[{"name": "tls", "mountPath": "/tls"}]),
            volumes=[{"name": "tls", "secret": {"secretName": "tls"}}],
            hostNetwork=True,
            annotations={"listen": "localhost:9000", "route": "/healthz=readiness", **tls},
        )
    )
    where = {"port": 9000, "host": "127.0.0.1", "scheme": "HTTPS"}
    assert result.containers["app"]["livenessProbe"]["httpGet"] == {"path": "/livez", **where}
    assert result.sidecar["livenessProbe"]["httpGet"] == {"path": "/ping", **where}


def test_further_checks_keep_their_text_and_count_towards_the_first_container():
    checks = "- name: my cache\n  tcp: {address: ':6379', send-hex: 0010}\n"
    other = app("b", readinessProbe=grpc(1))
    result = Injected(pod(PROBED, other, annotations={"checks": checks}))
    assert result.checks["my cache"]["tcp"]["send-hex"] == "0010"
    assert result.path("readiness") == "/readyz/app,my%20cache"
    assert result.path("readiness", "b") == "/readyz/b"


@pytest.mark.parametrize(
    ("startup_port", "check", "warned"),
    [
        (2, "grpc: {method: a.B/C}", True),
        (2, "grpc:", True),
        (2, "grpc: {method: a.B/C, target: ':1'}", False),
        (2, "tcp: {address: ':3'}", False),
        (1, "grpc: {method: a.B/C}", False),
    ],
)
def test_a_further_check_with_no_target_to_inherit_is_warned_of(startup_port, check, warned):
    probed = app(readinessProbe=grpc(1), startupProbe=grpc(startup_port))
    result = Injected(pod(probed, annotations={"checks": f"- name: more\n  {check}"}))
    assert ("give it its own target" in result.warnings) is warned


def test_secrets_are_mounted_and_named_in_the_settings():
    names = {"ca-secret": "roots", "client-certificate-secret": "me", "token-secret": "token"}
    result = Injected(pod(PROBED, annotations=names))
    assert [result.volume(each)["secret"]["secretName"] for each in result.mounts] == [
        *names.values()
    ]
    assert result.settings["tls-client-key"] == "/etc/grpc-health-sidecar/client/tls.key"
    assert result.settings["rpc-header-file"] == (
        "authorization: Bearer /etc/grpc-health-sidecar/token/token"
    )
    assert not result.warnings


def test_the_user_and_group_can_be_left_to_the_cluster():
    none = {"run-as-user": "none", "run-as-group": "None"}
    context = Injected(pod(PROBED, annotations=none)).sidecar["securityContext"]
    assert [key for key in context if key.startswith("runAs")] == ["runAsNonRoot"]
    as_root = Injected(pod(PROBED, annotations=none, securityContext={"runAsUser": 0}))
    assert as_root.sidecar["securityContext"]["runAsNonRoot"] is False


def test_an_ordinary_container_in_place_of_a_native_sidecar():
    early = PROBED | {"name": "early", "restartPolicy": "Always"}
    result = Injected(pod(PROBED, initContainers=[early]), native="false")
    assert result.spec["containers"][1:] == [result.sidecar]
    assert "restartPolicy" not in result.sidecar
    assert result.spec["initContainers"] == [early]
    assert "the sidecar starts after this container" in result.warnings
    job = Injected(pod(PROBED, restartPolicy="Never"), native="false")
    assert job.unchanged
    assert "would never end" in job.warnings


def test_a_timeout_that_the_kubelet_does_not_wait_for_is_warned_of():
    assert "gives up after 1s" in Injected(pod(PROBED, annotations={"timeout": "2s"})).warnings
    background = {"timeout": "2s", "refresh-interval": "5s"}
    assert not Injected(pod(PROBED, annotations=background)).warnings


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ({"cache-tll": "1s"}, "did you mean cache-ttl?"),
        ({"cache-ttl": "soon"}, "write a duration"),
        ({"inject": False}, "put it in quotes"),
        ({"inject": "maybe"}, "write true or false"),
        ({"rpc-header": "Bearer hunter22"}, 'write "Name: value"'),
        ({"tls-client-cert": "/a"}, "needs tls-client-key too"),
        ({"tls-ca-cert": "/a"}, "is on no volume"),
        ({"listen": ":8400"}, "the app's own port"),
        ({"listen": ":80"}, "port 80 is not free"),
        ({"listen": ":0"}, "port 0 is not free"),
        ({"grpc-listen": ":9", "listen": ":9"}, "port 9 is not free"),
        ({"listen": "127.0.0.1:9"}, "the kubelet asks the pod's address"),
        ({"listen-tls-cert": "/a", "listen-tls-key": "/b", "listen-tls-client-ca": "/c"}, "lock"),
        ({"route": "/x=readiness/nope"}, "not a check of readiness"),
        ({"config": "/etc/mine.yaml"}, "writes the config file itself"),
        ({"checks": "name: a"}, "must be one list"),
        ({"checks": "- [a"}, "checks, in its line"),
        ({"checks": "- {name: a, tpc: {}}"}, "did you mean tcp?"),
        ({"checks": "- {name: app, tcp: {}}"}, "duplicate check name"),
        ({"memory-limit": "32Mi"}, f"{MEMORY_FLOOR} or more"),
        ({"memory-request": "1Gi", "memory-limit": "1G"}, "is above memory-limit"),
        ({"ca-secret": "a", "tls-ca-cert": "/a"}, "ca-secret sets tls-ca-cert"),
        ({"token-secret": "My Token"}, "write the name of a Secret"),
        ({"cpu-limit": "lots"}, "write a quantity"),
        ({"run-as-user": "root"}, "write a number"),
        ({"run-as-user": "2147483648"}, "up to 2147483647"),
        ({"probes": "readiness"}, "needs the app's address too"),
        ({"probes": "ready", "target": ":1"}, "list some of startup, readiness and liveness"),
        ({"pre-stop-sleep": "1.5s"}, "whole seconds"),
        ({"image": "a b"}, "write it like"),
    ],
)
def test_what_would_break_the_pod_is_refused(annotations, message):
    with pytest.raises(SettingError, match=r"^in\.yaml:[56]: document 1: Pod/shop: ") as raised:
        Injected(pod(PROBED | {"ports": [{"containerPort": 80}]}, annotations=annotations))
    assert message in str(raised.value)
    assert "hunter22" not in str(raised.value)


def test_the_policys_reason_for_skipping_a_pod_is_no_setting():
    assert not Injected(pod(PROBED, annotations={"skipped-because": "It has a socket."})).unchanged


def test_one_target_cannot_stand_for_two_containers():
    with pytest.raises(SettingError, match="several containers"):
        Injected(pod(PROBED, PROBED | {"name": "b"}, annotations={"target": ":1"}))


def test_the_manual_lists_every_annotation():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/inject.md").read_text(), re.MULTILINE)
    assert set(OWN) <= set(re.findall("`(.*?)`", " ".join(rows)))
