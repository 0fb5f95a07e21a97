"""The mounts and the user that a probe's files and sockets need."""

import json

import pytest

from sidecar.errors import SettingError
from tests.fleet.inject.manifests import NAME, NO_TOKEN, Injected, app, command, grpc, pod, tool

SECRET = {"name": "tls", "secret": {"secretName": "tls"}}
EMPTY = {"name": "tls", "emptyDir": {}}
MOUNT = {"name": "tls", "mountPath": "/tls"}
READ_ONLY = MOUNT | {"readOnly": True}
WRITER = app("certificates", volumeMounts=[MOUNT])
USER = {"runAsUser": 1000, "runAsGroup": 2000}


def mtls(directory="/tls", port=8400):
    files = {"ca-cert": "ca.crt", "client-cert": "tls.crt", "client-key": "tls.key"}
    flags = [f"-tls-{flag}={directory}/{file}" for flag, file in files.items()]
    return tool(f"-addr=:{port}", "-tls", "-tls-server-name=shop", *flags)


def user_of(result):
    context = result.sidecar["securityContext"]
    return context["runAsUser"], context["runAsGroup"], context["runAsNonRoot"]


def keys(*names):
    return [{"key": name, "path": name} for name in names]


def test_only_the_keys_that_are_named_come_along():
    mounts = [{"name": "data", "mountPath": "/"}, MOUNT | {"mountPath": "/tls/"}]
    result = Injected(pod(app(readinessProbe=mtls(), volumeMounts=mounts), volumes=[SECRET]))
    (mount,) = result.mounts
    assert (mount["mountPath"], mount["readOnly"]) == ("/tls", True)
    items = keys("ca.crt", "tls.crt", "tls.key")
    assert result.volume(mount) == {
        "secret": {"secretName": "tls", "items": items, "optional": True}
    }
    assert result.settings["tls-client-key"] == "/tls/tls.key"
    assert result.settings["tls-server-name"] == "shop"
    assert user_of(result) == (65532, 65532, True)
    assert not result.warnings


def trusting(path, volume, mount=MOUNT, **spec):
    probe = tool("-addr=:8400", "-tls", f"-tls-ca-cert={path}")
    probed = app(readinessProbe=probe, volumeMounts=[mount])
    return Injected(pod(probed, volumes=[{"name": "tls", **volume}], **spec))


ROOTS = {"key": "roots", "path": "ca/ca.crt"}
LISTED = {"configMap": {"name": "a", "items": [ROOTS | {"mode": 0o400}, *keys("tls.key")]}}
ONLY_ROOTS = {"configMap": {"name": "a", "items": [ROOTS]}}
WHOLE = {"secret": {"name": "b"}}
ONE_KEY = {"secret": {"name": "b", "items": keys("ca.crt"), "optional": True}}
TOKEN = {"serviceAccountToken": {"path": "token"}}
BUNDLE = {"clusterTrustBundle": {"name": "c", "path": "ca.crt"}}


def projected(*sources):
    return {"projected": {"sources": list(sources)}}


@pytest.mark.parametrize(
    ("path", "volume", "sub_path", "expected"),
    [
        ("/tls/ca/ca.crt", LISTED, {}, ONLY_ROOTS),
        ("/tls/ca.crt", LISTED, {"subPath": "ca"}, ONLY_ROOTS),
        ("/tls", LISTED, {"subPath": "ca/ca.crt"}, ONLY_ROOTS),
        ("/tls/ca/ca.crt", projected(TOKEN, WHOLE, LISTED), {}, projected(ONLY_ROOTS)),
        ("/tls/ca.crt", projected(TOKEN, WHOLE, LISTED), {}, projected(ONE_KEY)),
        ("/tls/ca.crt", projected(WHOLE, BUNDLE), {}, projected(BUNDLE)),
    ],
)
def test_a_key_is_found_in_any_form_of_volume(path, volume, sub_path, expected):
    result = trusting(path, volume, MOUNT | sub_path)
    (mount,) = result.mounts
    assert mount == {"name": mount["name"], "mountPath": "/tls", "readOnly": True} | sub_path
    assert result.volume(mount) == expected
    assert result.settings["tls-ca-cert"] == path


@pytest.mark.parametrize(
    ("path", "volume", "why"),
    [
        ("/tls/ca.crt", LISTED, "has no key for"),
        ("/tls/ca.crt", projected(WHOLE, {"configMap": {"name": "a"}}), "several sources"),
        ("/tls/ca/ca.crt", {"csi": {"driver": "a"}}, "may miss a renewal"),
    ],
)
def test_a_file_that_cannot_be_lent_alone_leaves_the_probe(path, volume, why):
    result = trusting(path, volume)
    assert result.unchanged
    assert why in result.warnings


@pytest.mark.parametrize(("own", "sub_path"), [({}, "pki"), ({"subPath": "db"}, "db/pki")])
def test_of_a_root_apps_claim_it_gets_one_folder_and_is_not_root(own, sub_path):
    claim = {"persistentVolumeClaim": {"claimName": "data"}}
    result = trusting("/tls/pki/ca.crt", claim, MOUNT | own, securityContext={"runAsUser": 0})
    assert result.mounts == [
        MOUNT | {"mountPath": "/tls/pki", "subPath": sub_path, "readOnly": True}
    ]
    assert user_of(result) == (65532, 65532, True)


def test_files_in_several_folders_take_a_mount_for_each_outermost_one():
    flags = [
        "-tls-ca-cert=/tls/ca/a",
        "-tls-client-cert=/tls/me/b",
        "-tls-client-key=/tls/me/key/c",
    ]
    probe = tool("-addr=:8400", "-tls", *flags)
    probed = app(readinessProbe=probe, volumeMounts=[READ_ONLY], securityContext=USER)
    result = Injected(pod(probed, volumes=[EMPTY], initContainers=[WRITER]))
    assert [each["subPath"] for each in result.mounts] == ["ca", "me"]


@pytest.mark.parametrize(
    ("mount", "spec"),
    [
        (MOUNT, {}),
        (MOUNT, {"securityContext": USER}),
        (MOUNT, {"securityContext": USER, "initContainers": [WRITER]}),
        (READ_ONLY, {"initContainers": [WRITER | {"restartPolicy": "Always"}]}),
    ],
)
@pytest.mark.parametrize(
    "volume", [{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "a"}}]
)
def test_the_kubelet_never_makes_as_root_a_folder_that_another_user_may_make(volume, mount, spec):
    result = trusting("/tls/pki/ca.crt", volume, mount, **spec)
    assert result.unchanged
    assert "the kubelet would create that as root" in result.warnings


def test_nor_does_it_for_a_file_that_an_annotation_names():
    probed = app(readinessProbe=grpc(), volumeMounts=[MOUNT], securityContext=USER)
    result = Injected(pod(probed, volumes=[EMPTY], annotations={"tls-ca-cert": "/tls/pki/ca.crt"}))
    assert result.unchanged
    assert "the kubelet would create that as root" in result.warnings


def test_a_folder_that_the_app_mounts_by_itself_is_lent():
    own = MOUNT | {"mountPath": "/tls/pki", "subPath": "pki"}
    probed = app(readinessProbe=mtls("/tls/pki"), volumeMounts=[MOUNT, own], securityContext=USER)
    assert Injected(pod(probed, volumes=[EMPTY])).mounts == [own | {"readOnly": True}]


def test_a_file_at_the_top_brings_the_folders_along():
    flags = ["-tls-ca-cert=/tls/ca/a", "-tls-client-cert=/tls/b", "-tls-client-key=/tls/key/c"]
    probe = tool("-addr=:8400", "-tls", *flags)
    probed = app(readinessProbe=probe, volumeMounts=[MOUNT], securityContext=USER)
    assert Injected(pod(probed, volumes=[EMPTY])).mounts == [READ_ONLY]


@pytest.mark.parametrize("listing", [{}, {"target": ":8400", "probes": "readiness,liveness"}])
def test_it_is_root_only_if_an_annotation_says_so(listing):
    probed = app(readinessProbe=mtls(), volumeMounts=[MOUNT], securityContext={"runAsUser": 0})
    left = Injected(pod(probed, volumes=[EMPTY], annotations=listing))
    assert left.unchanged
    assert f'{NAME}/run-as-user: "0"' in left.warnings
    asked = Injected(pod(probed, volumes=[EMPTY], annotations=listing | {"run-as-user": "0"}))
    assert user_of(asked) == (0, 65532, False)


ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
SENDS_TOKEN = f"authorization: Bearer {ACCOUNT}/token"


@pytest.mark.parametrize(
    ("annotations", "has_token"),
    [
        ({}, False),
        ({"token-secret": "own"}, False),
        ({"rpc-header-file": SENDS_TOKEN}, True),
        ({"checks": f"- {{name: a, grpc: {{rpc-header-file: '{SENDS_TOKEN}'}}}}"}, True),
    ],
)
def test_the_service_accounts_token_is_kept_out_unless_it_is_named(annotations, has_token):
    result = Injected(pod(app(readinessProbe=grpc()), annotations=annotations))
    hiding = {"name": NO_TOKEN, "mountPath": ACCOUNT, "readOnly": True}
    assert (hiding in result.sidecar.get("volumeMounts", [])) is not has_token


@pytest.mark.parametrize("annotations", [{}, {"rpc-header-file": SENDS_TOKEN}])
def test_the_token_that_the_api_server_adds_to_a_pod_is_no_edit(annotations):
    live = Injected(pod(app(readinessProbe=grpc()), annotations=annotations))
    live.spec.setdefault("volumes", []).append({"name": "kube-api-access-a", **projected(TOKEN)})
    for each in live.containers.values():
        if ACCOUNT not in str(mounts := each.setdefault("volumeMounts", [])):
            mounts.append({"name": "kube-api-access-a", "mountPath": ACCOUNT})
    assert command(json.dumps(live.object), "--check").stderr == "would change 0 of 1 workload\n"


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
    assert [each["subPathExpr"] for each in result.mounts] == ["$(DIR)"]
    assert result.sidecar["env"][1:3] == [env[0], env[2]]


def test_two_volumes_at_one_path_are_kept_apart():
    one = app(readinessProbe=mtls(), volumeMounts=[MOUNT])
    two = app("b", readinessProbe=mtls(port=1), volumeMounts=[MOUNT | {"name": "b"}])
    result = Injected(pod(one, two, volumes=[SECRET, {"name": "b", "secret": {"secretName": "b"}}]))
    places = {
        result.volume(each)["secret"]["secretName"]: each["mountPath"]
        for each in result.mounts
        if "secret" in result.volume(each)
    }
    assert places["tls"] != places["b"]
    assert result.checks["app"]["grpc"]["tls-ca-cert"] == f"{places['tls']}/ca.crt"
    assert result.checks["b"]["grpc"]["tls-ca-cert"] == f"{places['b']}/ca.crt"


@pytest.mark.parametrize("directory", ["/opt", "/usr/local", "/etc", "/var/run"])
def test_a_mount_never_hides_the_sidecars_own_files(directory):
    probed = app(readinessProbe=mtls(directory), volumeMounts=[MOUNT | {"mountPath": directory}])
    result = Injected(pod(probed, volumes=[SECRET]))
    assert result.mounts[0]["mountPath"] == "/etc/grpc-health-sidecar/app-0"
    assert result.settings["tls-ca-cert"] == "/etc/grpc-health-sidecar/app-0/ca.crt"


def test_files_that_the_app_may_write_itself_are_waited_for():
    probed = app(readinessProbe=mtls(), volumeMounts=[MOUNT], securityContext=USER)
    assert Injected(pod(probed, volumes=[EMPTY])).path("readiness") == "/readyz"
    alone = Injected(pod(probed, volumes=[EMPTY]), wait_for_files="false")
    assert alone.unchanged
    assert "may not exist until the app has started" in alone.warnings

    result = Injected(pod(probed, volumes=[EMPTY], initContainers=[WRITER]), wait_for_files="no")
    assert user_of(result) == (1000, 2000, True)


def test_a_secret_that_only_root_may_read_needs_no_root():
    volumes = [{"name": "tls", "secret": {"secretName": "tls", "defaultMode": 0o400}}]
    probed = app(readinessProbe=mtls(), volumeMounts=[MOUNT])
    result = Injected(pod(probed, volumes=volumes, securityContext={"runAsUser": 0}))
    assert user_of(result) == (65532, 65532, True)
    assert "defaultMode" not in result.volume(result.mounts[0])["secret"]


def test_a_socket_needs_its_volume_and_the_apps_user():
    probed = app(readinessProbe=tool("-addr=unix:///tls/app.sock"), volumeMounts=[MOUNT])
    assert Injected(pod(probed, volumes=[EMPTY])).unchanged
    result = Injected(pod(probed, volumes=[EMPTY], annotations={"run-as-user": "7"}))
    assert result.settings["target"] == "unix:/tls/app.sock"
    assert result.mounts == [MOUNT | {"readOnly": True}]
    assert user_of(result) == (7, 65532, True)


def test_a_probe_that_stays_leaves_no_mount_behind():
    half = tool(*mtls()["exec"]["command"][1:], "-tls-client-key=/baked/tls.key")
    probed = app(startupProbe=half, readinessProbe=tool("-addr=:1"), volumeMounts=[MOUNT])
    assert not Injected(pod(probed, volumes=[SECRET])).mounts


def test_a_probe_that_trusts_the_apps_image_stays_until_the_roots_are_named():
    probed = app(readinessProbe=tool("-addr=[::]:8400", "-tls"), volumeMounts=[MOUNT])
    left = Injected(pod(probed, volumes=[SECRET]))
    assert left.unchanged
    assert f"{NAME}/ca-secret" in left.warnings
    by_secret = Injected(pod(probed, volumes=[SECRET], annotations={"ca-secret": "roots"}))
    assert by_secret.settings["tls-server-name"] == "[::]"
    assert not by_secret.warnings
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
    assert result.mounts == [mount]
    assert "selectors" in result.warnings
    assert "is on no volume" in Injected(pod(probed)).warnings
