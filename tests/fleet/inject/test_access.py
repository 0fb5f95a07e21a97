"""The mounts and the user that a probe's files and sockets need."""

import pytest

from sidecar.errors import SettingError
from tests.fleet.inject.manifests import Injected, app, grpc, pod, tool

SECRET = {"name": "tls", "secret": {"secretName": "tls"}}
EMPTY = {"name": "tls", "emptyDir": {}}
MOUNT = {"name": "tls", "mountPath": "/tls"}
USER = {"runAsUser": 1000, "runAsGroup": 2000}


def mtls(directory="/tls", port=8400):
    files = {"ca-cert": "ca.crt", "client-cert": "tls.crt", "client-key": "tls.key"}
    flags = [f"-tls-{flag}={directory}/{file}" for flag, file in files.items()]
    return tool(f"-addr=:{port}", "-tls", "-tls-server-name=shop", *flags)


def user_of(result):
    context = result.sidecar["securityContext"]
    return context["runAsUser"], context["runAsGroup"], context["runAsNonRoot"]


def test_only_the_mounts_that_are_needed_come_along_and_read_only():
    mounts = [{"name": "data", "mountPath": "/"}, MOUNT | {"mountPath": "/tls/"}]
    result = Injected(pod(app(readinessProbe=mtls(), volumeMounts=mounts), volumes=[SECRET]))
    assert result.sidecar["volumeMounts"] == [MOUNT | {"readOnly": True}]
    assert result.settings["tls-client-key"] == "/tls/tls.key"
    assert result.settings["tls-server-name"] == "shop"
    assert user_of(result) == (65532, 65532, True)
    assert not result.warnings


def test_a_path_is_under_a_mount_only_by_whole_names():
    for directory in ("/tls-other", "/tls/../etc"):
        probed = app(readinessProbe=mtls(directory), volumeMounts=[MOUNT])
        assert Injected(pod(probed, volumes=[SECRET])).unchanged


def test_a_relative_path_needs_a_working_directory():
    probed = app(readinessProbe=mtls("."), volumeMounts=[MOUNT])
    assert "is relative" in Injected(pod(probed, volumes=[SECRET])).warnings
    result = Injected(pod(probed | {"workingDir": "/tls"}, volumes=[SECRET]))
    assert result.settings["tls-ca-cert"] == "/tls/ca.crt"


def test_a_subpath_takes_its_variables_along():
    env = [
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "UNUSED", "value": "1"},
        {"name": "DIR", "value": "of-$(POD)"},
    ]
    mount = MOUNT | {"subPathExpr": "$(DIR)"}
    probed = app(env=env, readinessProbe=mtls(), volumeMounts=[mount])
    result = Injected(pod(probed, volumes=[SECRET]))
    assert result.sidecar["volumeMounts"] == [mount | {"readOnly": True}]
    assert result.sidecar["env"][:2] == [env[0], env[2]]


def test_two_volumes_at_one_path_are_kept_apart():
    one = app(readinessProbe=mtls(), volumeMounts=[MOUNT])
    two = app("b", readinessProbe=mtls(port=1), volumeMounts=[MOUNT | {"name": "b"}])
    result = Injected(pod(one, two, volumes=[SECRET, SECRET | {"name": "b"}]))
    places = {each["name"]: each["mountPath"] for each in result.sidecar["volumeMounts"]}
    assert places["tls"] != places["b"]
    assert result.checks["app"]["grpc"]["tls-ca-cert"] == f"{places['tls']}/ca.crt"
    assert result.checks["b"]["grpc"]["tls-ca-cert"] == f"{places['b']}/ca.crt"


@pytest.mark.parametrize("directory", ["/opt", "/usr/local", "/etc", "/var/run"])
def test_a_mount_never_hides_the_sidecars_own_files(directory):
    probed = app(readinessProbe=mtls(directory), volumeMounts=[MOUNT | {"mountPath": directory}])
    result = Injected(pod(probed, volumes=[SECRET]))
    assert result.sidecar["volumeMounts"][0]["mountPath"] == "/etc/grpc-health-sidecar/app-0"
    assert result.settings["tls-ca-cert"] == "/etc/grpc-health-sidecar/app-0/ca.crt"


def test_files_that_the_app_may_write_itself_are_waited_for():
    probed = app(readinessProbe=mtls(), volumeMounts=[MOUNT], securityContext=USER)
    assert Injected(pod(probed, volumes=[EMPTY])).path("readiness") == "/readyz"
    alone = Injected(pod(probed, volumes=[EMPTY]), wait_for_files="false")
    assert alone.unchanged
    assert "may not exist until the app has started" in alone.warnings

    writer = app("certificates", volumeMounts=[MOUNT])
    result = Injected(pod(probed, volumes=[EMPTY], initContainers=[writer]), wait_for_files="no")
    assert user_of(result) == (1000, 2000, True)


def test_a_private_key_needs_a_group_or_the_apps_user():
    volumes = [{"name": "tls", "secret": {"secretName": "tls", "defaultMode": 0o400}}]
    probed = app(readinessProbe=mtls(), volumeMounts=[MOUNT])
    assert "run-as-user" in Injected(pod(probed, volumes=volumes)).warnings
    grouped = Injected(pod(probed, volumes=volumes, securityContext={"fsGroup": 5}))
    assert user_of(grouped) == (65532, 65532, True)
    root = Injected(pod(probed, volumes=volumes, securityContext={"runAsUser": 0}))
    assert user_of(root) == (0, 65532, False)
    assert "runs as the app's user, 0" in root.warnings


def test_a_socket_needs_its_volume_and_the_apps_user():
    probed = app(readinessProbe=tool("-addr=unix:///tls/app.sock"), volumeMounts=[MOUNT])
    assert Injected(pod(probed, volumes=[EMPTY])).unchanged
    result = Injected(pod(probed, volumes=[EMPTY], annotations={"run-as-user": "7"}))
    assert result.settings["target"] == "unix:/tls/app.sock"
    assert result.sidecar["volumeMounts"] == [MOUNT | {"readOnly": True}]
    assert user_of(result) == (7, 65532, True)


def test_a_probe_that_stays_leaves_no_mount_behind():
    half = tool(*mtls()["exec"]["command"][1:], "-tls-client-key=/baked/tls.key")
    probed = app(livenessProbe=half, readinessProbe=tool("-addr=:1"), volumeMounts=[MOUNT])
    assert "volumeMounts" not in Injected(pod(probed, volumes=[SECRET])).sidecar


def test_roots_come_from_the_sidecars_image_unless_the_app_names_a_file():
    probed = app(readinessProbe=tool("-addr=:8400", "-tls"), volumeMounts=[MOUNT])
    assert "roots in the sidecar's image" in Injected(pod(probed, volumes=[SECRET])).warnings
    named = probed | {"env": [{"name": "SSL_CERT_FILE", "value": "/tls/ca.crt"}]}
    assert Injected(pod(named, volumes=[SECRET])).settings["tls-ca-cert"] == "/tls/ca.crt"


def test_the_listeners_own_certificate_is_not_waited_for():
    probed = app(readinessProbe=grpc(), volumeMounts=[MOUNT], securityContext=USER)
    files = dict.fromkeys(("listen-tls-cert", "listen-tls-key"), f"{MOUNT['mountPath']}/a")
    with pytest.raises(SettingError, match="may not exist until the app has started"):
        Injected(pod(probed, volumes=[EMPTY], annotations=files))


def test_spiffe_takes_the_agents_socket_along():
    env = [{"name": "SPIFFE_ENDPOINT_SOCKET", "value": "unix:///run/spire/agent.sock"}]
    mount = {"name": "spire", "mountPath": "/run/spire", "readOnly": True}
    probed = app(env=env, readinessProbe=tool("-addr=:8400", "-spiffe"))
    volumes = [{"name": "spire", "csi": {"driver": "csi.spiffe.io"}}]
    result = Injected(pod(probed | {"volumeMounts": [mount]}, volumes=volumes))
    assert result.settings["spiffe-socket"] == "unix:/run/spire/agent.sock"
    assert result.sidecar["volumeMounts"] == [mount]
    assert "selectors" in result.warnings
    assert "is on no volume" in Injected(pod(probed)).warnings
