"""The policy's chart as a release on a real API server: a mistake leaves the old policy working."""

import json
import os
import re

import pytest
import yaml

from tests.fleet.inject.manifests import app, grpc, pod
from tests.interop.policy_values import INVALID, RIGHT, UNUSABLE
from tests.support import charts
from tests.support.api_server import RefusedError
from tests.support.processes import wait_for
from tests.support.programs import program

SAMPLE = pod(app(readinessProbe=grpc()))
IMAGE = f"--set={charts.NAME}.image"
FIELDS = yaml.safe_load((charts.POLICY / "pod-fields.yaml").read_text())


class Release:
    """With a ring and a namespace of its own name."""

    def __init__(self, server, name, helm):
        self._server, self.name, self._helm = server, name, helm
        server.namespace(name, {f"{charts.NAME}/inject": name})

    def upgrade(self, *flags, values=None):
        command = ("upgrade", "--install", self.name, charts.POLICY, f"--set=ring={self.name}")
        self._server.helm(*command, *flags, values=values, version=self._helm)

    def admitted(self):
        return self._server.admit(self.name, SAMPLE)["spec"]

    def wait_until_it_gives(self, image):
        def images():
            return [each["image"] for each in self.admitted().get("initContainers", [])]

        wait_for(lambda: images() == [image], lambda: f"{image}, not {images()}", 60)

    def stored(self):
        kinds = "mutatingadmissionpolicy,mutatingadmissionpolicybinding"
        return self._server.kubectl("get", kinds, self.name, "--output=jsonpath={.items[*].spec}")


@pytest.fixture
def release(bare_server):
    names = []

    def make(name, helm="helm"):
        names.append(f"{name}-{helm}")
        return Release(bare_server, names[-1], helm)

    yield make
    bare_server.helm("uninstall", "--ignore-not-found", *names)


def refusal(values):
    with pytest.raises(charts.HelmError) as error:
        charts.render(
            program("helm"), charts.POLICY, charts.under_library(values), *charts.HAS_POLICIES
        )
    return str(error.value)


@pytest.mark.parametrize(("values", "says"), INVALID)
def test_helm_refuses_what_the_api_server_would(bare_server, values, says):
    assert says in refusal(values)
    template = charts.demo_pod(program("helm"), values)
    with pytest.raises(RefusedError, match=r'"code": ?(400|422)'):
        bare_server.admit("plain", template | {"metadata": {"name": "a"}})


def test_the_api_server_takes_that_pod_when_it_has_no_slip(bare_server):
    template = charts.demo_pod(program("helm"), "{}")
    assert bare_server.admit("plain", template | {"metadata": {"name": "a"}})


@pytest.mark.parametrize(("values", "says"), UNUSABLE)
def test_helm_refuses_what_would_fail_later(values, says):
    assert says in refusal(values)


def test_right_values_reach_the_pod(release):
    right = release("right")
    right.upgrade(values=charts.under_library(RIGHT))
    right.wait_until_it_gives("Registry.example:5000/a_b/side--car:20261225")
    wanted = {each["name"] for each in yaml.safe_load(RIGHT)["extraVolumes"]}
    assert wanted < {each["name"] for each in right.admitted()["volumes"]}


def test_the_values_may_take_the_place_of_a_secret_that_they_do_not_name(bare_server, release):
    values = """
        image: {tag: one}
        extraVolumes: [{name: roots, configMap: {name: roots}}, {name: grpc-health-sidecar-token}]
        extraVolumeMounts: [{name: roots, mountPath: /etc/grpc-health-sidecar/ca}]
    """
    own = release("own")
    own.upgrade(values=charts.under_library(values))
    own.wait_until_it_gives("grpc-health-sidecar:one")

    def metadata(annotation):
        annotated = {"name": "a", "annotations": {f"{charts.NAME}/{annotation}": "a"}}
        return bare_server.admit(own.name, SAMPLE | {"metadata": annotated})["metadata"]

    assert f"{charts.NAME}/present" in metadata("client-certificate-secret")["labels"]
    for annotation in ("ca-secret", "token-secret"):
        assert annotation in metadata(annotation)["annotations"][f"{charts.NAME}/skipped-because"]


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_the_preflight_pod_is_valid_and_needs_nothing_of_its_namespace(bare_server, helm):
    values = charts.under_library(RIGHT)
    flags = (*charts.HAS_POLICIES, "--set=preflight=true", "--namespace=plain")
    hook = charts.only(charts.render(program(helm), charts.POLICY, values, *flags), "Pod")
    text = yaml.safe_dump(bare_server.admit("plain", hook)["spec"])
    references = re.findall(r"\b(?:secret|configMap)(?:KeyRef|Ref)?:", text)
    assert text.count("optional: true") == len(references) == 6
    assert "persistentVolumeClaim" not in text


@pytest.mark.parametrize("helm", ["helm", "helm3"])
@pytest.mark.parametrize(
    ("values", "says"),
    [
        ("spiffe: {hostPath: /run/spire}", "violates PodSecurity"),
        ("extraVolumes: [{name: a, iscsi: {targetPortal: a, iqn: b}}]", "iscsi.iqn: Invalid"),
    ],
    ids=["pod security", "legacy volume"],
)
def test_the_preflight_finds_what_the_chart_cannot(bare_server, helm, values, says):
    strict = f"strict-{os.urandom(4).hex()}"
    bare_server.namespace(strict, {"pod-security.kubernetes.io/enforce": "restricted"})
    install = ("install", strict, charts.POLICY, "--namespace", strict, "--set=preflight=true")
    with pytest.raises(charts.HelmError, match=says):
        bare_server.helm(*install, values=charts.under_library(values), version=helm)
    assert strict not in bare_server.kubectl("get", "mutatingadmissionpolicy")


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_a_slip_or_a_forgetful_upgrade_leaves_the_policy_as_it_was(release, helm):
    fleet, canary = release("fleet", helm), release("canary", helm)
    for each in (fleet, canary):
        each.upgrade(f"{IMAGE}.repository=example/sidecar", f"{IMAGE}.tag=one")
    before = canary.stored()

    slip = f"--set-string={charts.NAME}.securityContext.readOnlyRootFilesystem=true"
    for flags, says in [
        (["--reset-then-reuse-values", slip], "write true or false"),
        ([f"{IMAGE}.tag=two"], "fall back to the default image.repository"),
        (["--reset-then-reuse-values", f"--set=ring={fleet.name}"], f"which {fleet.name} has"),
    ]:
        with pytest.raises(charts.HelmError, match=says):
            canary.upgrade(*flags)
    assert canary.stored() == before
    canary.wait_until_it_gives("example/sidecar:one")

    canary.upgrade("--reset-then-reuse-values", f"{IMAGE}.tag=two")
    canary.wait_until_it_gives("example/sidecar:two")
    fleet.wait_until_it_gives("example/sidecar:one")


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_a_ring_that_has_namespaces_is_not_forgotten(bare_server, release, helm):
    canary = release("lone", helm)
    repository = f"{IMAGE}.repository=example/sidecar"
    canary.upgrade(repository)
    forgetful = ("upgrade", canary.name, charts.POLICY, repository, "--dry-run=server")
    with pytest.raises(charts.HelmError, match=f"new pods in {canary.name} would get no sidecar"):
        bare_server.helm(*forgetful, version=helm)

    bare_server.kubectl("label", "namespace", canary.name, f"{charts.NAME}/inject-")
    assert 'inject: "enabled"' in bare_server.helm(*forgetful, version=helm)


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_a_release_that_always_had_the_default_repository_can_be_upgraded(release, helm):
    local = release("local", helm)
    local.upgrade()
    local.upgrade("--dry-run=client")
    local.upgrade(f"{IMAGE}.tag=two")
    local.wait_until_it_gives("grpc-health-sidecar:two")


def differences(shape, schema, schemas, path):
    """Where a shape of pod-fields.yaml has a field or a type that the OpenAPI schema has not."""
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        schema = schemas[reference.rpartition("/")[2]]
    if isinstance(shape, list):
        yield from differences(shape[0], schema["items"], schemas, path)
    elif isinstance(shape, dict):
        for key, own in shape.items():
            if key == "$oneOf":
                continue
            field = schema.get("properties", {}).get(key.removesuffix("!"))
            if field := field or schema.get("additionalProperties"):
                yield from differences(own, field, schemas, f"{path}.{key}")
            else:
                yield f"{path}.{key}"
    elif shape == "quantity":
        if "oneOf" not in schema:
            yield path
    else:
        kind = FIELDS["forms"].get(shape, {"type": "string"})["type"]
        if schema["type"] != {"bool": "boolean", "number": "integer"}.get(kind, kind):
            yield path


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("timings", "Probe"),
        ("securityContext", "SecurityContext"),
        ("variable", "EnvVar"),
        ("variables", "EnvFromSource"),
        ("mount", "VolumeMount"),
        ("volume", "Volume"),
    ],
)
def test_every_field_that_is_let_through_would_decode(bare_server, shape, name):
    schemas = json.loads(bare_server.request("GET", "/openapi/v3/api/v1"))
    schemas = schemas["components"]["schemas"]
    schema = schemas[f"io.k8s.api.core.v1.{name}"]
    assert list(differences(FIELDS[shape], schema, schemas, shape)) == []
