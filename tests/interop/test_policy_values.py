"""The policy's chart as a release on a real API server: a mistake leaves the old policy working."""

import json
import re
import secrets
import subprocess
import sys

import pytest
import yaml

from tests.fleet.inject.manifests import app, grpc, pod
from tests.interop.policy_values import INVALID, RIGHT, UNUSABLE
from tests.support import charts
from tests.support.processes import wait_for
from tests.support.programs import program
from tools import generate_pod_keys

SAMPLE = pod(app(readinessProbe=grpc()))
IMAGE = f"--set={charts.NAME}.image"
REPOSITORY = "example/sidecar"
POLICIES = "/apis/admissionregistration.k8s.io/v1beta1"
BOTH_HELMS = pytest.mark.parametrize("helm", ["helm", "helm3"])


class Release:
    """With a ring and a namespace of its own name."""

    def __init__(self, server, name, helm):
        self._server, self.name, self._helm = server, name, helm
        server.namespace(name, {f"{charts.NAME}/inject": name})

    def helm(self, command, *arguments, values=None):
        return self._server.helm(command, self.name, *arguments, values=values, version=self._helm)

    def upgrade(self, *flags, values="{}"):
        """`values` is the library's, as YAML. They get a repository if they name none."""
        library = yaml.safe_load(values)
        library["image"] = {"repository": REPOSITORY} | library.get("image", {})
        given = charts.under_library(library) | {"ring": self.name}
        self.helm("upgrade", charts.POLICY, "--install", *flags, values=json.dumps(given))

    def admitted(self):
        return self._server.admit(self.name, SAMPLE)["spec"]

    def wait_until_it_gives(self, image):
        def images():
            return [each["image"] for each in self.admitted().get("initContainers", [])]

        wait_for(lambda: images() == [image], lambda: f"{image}, not {images()}", 60)

    def stored(self):
        return [
            json.loads(self._server.request("GET", f"{POLICIES}/{kind}/{self.name}"))["spec"]
            for kind in ("mutatingadmissionpolicies", "mutatingadmissionpolicybindings")
        ]


@pytest.fixture
def release(bare_server):
    names = []

    def make(name, helm="helm"):
        names.append(f"{name}-{helm}")
        return Release(bare_server, names[-1], helm)

    yield make
    bare_server.helm("uninstall", "--ignore-not-found", *names)


@pytest.fixture(scope="module", params=["helm", "helm3"])
def working(request, bare_server):
    """A release that the bad values are tried on, one after another."""
    # A worker may set this up again, and with no controller a namespace cannot be deleted.
    release = Release(bare_server, f"working-{secrets.token_hex(4)}", request.param)
    release.upgrade(f"{IMAGE}.tag=one")
    yield release
    release.helm("uninstall")


@pytest.mark.parametrize(("values", "says"), INVALID + UNUSABLE)
def test_a_bad_value_is_named_and_changes_nothing(working, values, says):
    before = working.stored()
    with pytest.raises(charts.HelmError, match=says):
        working.upgrade("--history-max=3", values=values)
    assert working.stored() == before


@BOTH_HELMS
def test_after_a_refusal_the_next_upgrade_and_a_rollback_work(release, helm):
    fleet = release("mended", helm)

    def slip():
        with pytest.raises(charts.HelmError, match="runAsUser: Invalid"):
            fleet.upgrade(values="securityContext: {runAsUser: -1}")

    slip()  # revision 1: even the first install
    fleet.upgrade(f"{IMAGE}.tag=two")
    slip()
    fleet.helm("rollback")
    fleet.wait_until_it_gives(f"{REPOSITORY}:two")
    slip()  # revision 5
    fleet.upgrade("--reset-then-reuse-values", f"{IMAGE}.tag=six")
    fleet.wait_until_it_gives(f"{REPOSITORY}:six")

    before = fleet.stored()
    with pytest.raises(charts.HelmError, match="runAsUser: Invalid"):
        fleet.helm("rollback", 5)
    assert fleet.stored() == before
    fleet.helm("rollback", 2)
    fleet.wait_until_it_gives(f"{REPOSITORY}:two")
    fleet.upgrade(f"{IMAGE}.tag=nine")


@BOTH_HELMS
def test_right_values_reach_the_pod(bare_server, release, helm):
    right = release("right", helm)
    right.upgrade(values=RIGHT)
    right.wait_until_it_gives("Registry.example:5000/a_b/side--car:20261225")
    wanted = {each["name"] for each in yaml.safe_load(RIGHT)["extraVolumes"]}
    assert wanted < {each["name"] for each in right.admitted()["volumes"]}
    assert right.name not in bare_server.kubectl("get", "podtemplates")


def test_the_schema_has_the_api_server_s_keys(bare_server):
    openapi = json.loads(bare_server.request("GET", "/openapi/v3/api/v1"))
    stale = generate_pod_keys.SCHEMA.read_text() != generate_pod_keys.schema(openapi)
    assert not stale, generate_pod_keys.__doc__


def test_the_values_may_take_the_place_of_a_secret_that_they_do_not_name(bare_server, release):
    values = """
        image: {tag: one}
        extraVolumes: [{name: roots, configMap: {name: roots}}, {name: grpc-health-sidecar-token}]
        extraVolumeMounts: [{name: roots, mountPath: /etc/grpc-health-sidecar/ca}]
    """
    own = release("own")
    own.upgrade(values=values)
    own.wait_until_it_gives(f"{REPOSITORY}:one")

    def metadata(annotation):
        annotated = {"name": "a", "annotations": {f"{charts.NAME}/{annotation}": "a"}}
        return bare_server.admit(own.name, SAMPLE | {"metadata": annotated})["metadata"]

    assert f"{charts.NAME}/present" in metadata("client-certificate-secret")["labels"]
    for annotation in ("ca-secret", "token-secret"):
        assert annotation in metadata(annotation)["annotations"][f"{charts.NAME}/skipped-because"]


def preflight_pods(values, helm="helm"):
    flags = (*charts.HAS_POLICIES, "--namespace=plain")
    objects = charts.render(program(helm), charts.POLICY, charts.under_library(values), *flags)
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == "Pod"}


@BOTH_HELMS
def test_the_preflight_s_pods_are_valid_and_need_nothing_of_their_namespace(bare_server, helm):
    pods = preflight_pods(RIGHT, helm)
    bare_server.admit("plain", pods.pop("shop-preflight-pull-image"))
    assert len(pods) == 2
    for hook in pods.values():
        text = yaml.safe_dump(bare_server.admit("plain", hook)["spec"])
        references = re.findall(r"\b(?:secret|configMap)(?:KeyRef|Ref)?:", text)
        assert text.count("optional: true") == len(references) == 6
        assert "persistentVolumeClaim" not in text


@pytest.mark.parametrize(
    ("version", "is_too_old"),
    [("0.2.0", True), ("0.3.1", True), ("0.4.0", False), ("0.10.0rc1", False), ("1.0.0", False)],
)
def test_the_preflight_asks_the_image_for_its_version(tmp_path, version, is_too_old):
    hook = preflight_pods(f"image: {{repository: {REPOSITORY}}}")["shop-preflight-pull-image"]
    _python, *arguments = hook["spec"]["containers"][0]["command"]
    (tmp_path / "sidecar.py").write_text(f"__version__ = {version!r}")
    done = subprocess.run(
        [sys.executable, "-S", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == is_too_old
    assert bool(re.search(f"version {version}, .*image.tag=TAG", done.stderr)) == is_too_old


def test_the_preflight_has_the_sidecar_that_pods_get(bare_server, release):
    values = f"""
        image: {{repository: {REPOSITORY}, tag: one}}
        securityContext: {{runAsUser: 0}}
        resources: {{requests: {{cpu: 30m, memory: 70Mi}}}}
        settings: {{cache-ttl: 2s}}
    """
    fleet = release("alike")
    fleet.upgrade(values=values)
    fleet.wait_until_it_gives(f"{REPOSITORY}:one")
    sized = pod(app(readinessProbe=grpc(), resources={"requests": {"cpu": "1"}}))
    (real,) = bare_server.admit(fleet.name, sized)["spec"]["initContainers"]
    hook = preflight_pods(values)["shop-preflight-native-sidecar"]
    (tried,) = bare_server.admit("plain", hook)["spec"]["initContainers"]

    # A pod's own probes decide the values of some variables.
    own, given = ({each["name"] for each in one.pop("env")} for one in (real, tried))
    assert own <= given
    assert tried == real | {"args": ["serve", "--wait-for-files"]}


@BOTH_HELMS
def test_a_forgetful_upgrade_leaves_the_policy_as_it_was(release, helm):
    fleet, canary = release("fleet", helm), release("canary", helm)
    for each in (fleet, canary):
        each.upgrade(f"{IMAGE}.tag=one")
    before = canary.stored()

    repository = f"{IMAGE}.repository={REPOSITORY}"
    for flags, says in [
        ([f"{IMAGE}.tag=two", f"--set=ring={canary.name}"], "image.repository is required"),
        ([repository], f"new pods in {canary.name} would get no sidecar"),
        (["--reset-then-reuse-values", f"--set=ring={fleet.name}"], f"which {fleet.name} has"),
    ]:
        with pytest.raises(charts.HelmError, match=says):
            canary.helm("upgrade", charts.POLICY, *flags)
    assert canary.stored() == before

    canary.helm("upgrade", charts.POLICY, repository, "--dry-run=client")
    canary.helm("upgrade", charts.POLICY, "--reset-then-reuse-values", f"{IMAGE}.tag=two")
    canary.wait_until_it_gives(f"{REPOSITORY}:two")
    fleet.wait_until_it_gives(f"{REPOSITORY}:one")


@BOTH_HELMS
def test_a_ring_that_has_no_namespace_can_be_left(bare_server, release, helm):
    canary = release("lone", helm)
    canary.upgrade()
    bare_server.kubectl("label", "namespace", canary.name, f"{charts.NAME}/inject-")
    flags = (f"{IMAGE}.repository={REPOSITORY}", "--dry-run=server")
    assert 'inject: "enabled"' in canary.helm("upgrade", charts.POLICY, *flags)
