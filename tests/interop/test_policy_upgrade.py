"""A policy that an earlier release installed can be upgraded and rolled back."""

import pytest
import yaml

from tests.compat import V2, V3
from tests.fleet.inject.manifests import app, grpc, pod
from tests.support import charts
from tests.support.api_server import api_server
from tests.support.processes import wait_for

SAMPLE = pod(app(readinessProbe=grpc(), livenessProbe=grpc()))
IMAGE = f"--set={charts.NAME}.image"
STORED = {"0.2.0": V2, "0.3.0": V3}

pytestmark = [
    pytest.mark.parametrize("helm", ["helm", "helm3"]),
    pytest.mark.parametrize("version", STORED),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Not the shared one, since the recorded policies have the ring `enabled`."""
    with api_server(tmp_path_factory.mktemp("api-server")) as own:
        own.namespace("shop", {f"{charts.NAME}/inject": "enabled"})
        yield own


def chart_defaults(version):
    """Helm stores these with a release, and `--reuse-values` brings them back."""
    values = yaml.safe_load((V3 / "policy/chart-defaults.yaml").read_text())
    if version == "0.2.0":
        library = values[charts.NAME]
        del values["ring"], values["preflight"]
        del library["alerts"]["restarting"], library["alerts"]["noReadyPod"]
        library["image"]["tag"] = version
        library["resources"]["requests"]["cpu"] = "10m"
    return values


class EarlyRelease:
    """Installed from a chart that has the recorded objects and defaults."""

    def __init__(self, server, directory, version, helm):
        self._server, self._chart, self._version, self._helm = server, directory, version, helm

    def helm(self, command, *arguments):
        return self._server.helm(command, "sidecar", *arguments, version=self._helm)

    def install(self, repository, *flags, suffix=None):
        """`suffix` takes the place of the image's `:TAG`."""
        recorded = (STORED[self._version] / "policy/installed.yaml").read_text()
        tag = f":{self._version}"
        objects = recorded.replace(f"example/sidecar{tag}", repository + (suffix or tag))
        about = {"apiVersion": "v2", "name": charts.POLICY.name, "version": self._version}
        (self._chart / "templates").mkdir()
        (self._chart / "Chart.yaml").write_text(yaml.safe_dump(about))
        (self._chart / "values.yaml").write_text(yaml.safe_dump(chart_defaults(self._version)))
        (self._chart / "policy.yaml").write_text(objects)
        (self._chart / "templates/policy.yaml").write_text('{{ .Files.Get "policy.yaml" }}')
        self.helm("install", self._chart, *flags)

    def upgrade(self, *flags):
        return self.helm("upgrade", charts.POLICY, *flags)

    def wait_until_new_pods_get(self, image, liveness):
        """`liveness` is the handler of the app's liveness probe."""

        def arrived():
            spec = self._server.admit("shop", SAMPLE)["spec"]
            images = [each["image"] for each in spec.get("initContainers", [])]
            return images == [image] and liveness in spec["containers"][0]["livenessProbe"]

        wait_for(arrived, lambda: f"{image}, not {self._server.admit('shop', SAMPLE)}", 60)


@pytest.fixture
def release(server, tmp_path, version, helm):
    release = EarlyRelease(server, tmp_path, version, helm)
    yield release
    release.helm("uninstall")


def test_it_keeps_its_values_and_gets_the_new_defaults(release, version):
    release.install("example/sidecar", f"{IMAGE}.repository=example/sidecar")
    with pytest.raises(charts.HelmError, match="--reset-then-reuse-values"):
        release.upgrade(f"{IMAGE}.tag=next")
    release.upgrade("--reset-then-reuse-values")
    release.wait_until_new_pods_get(f"example/sidecar:{charts.VERSION}", "grpc")

    release.helm("rollback")
    release.wait_until_new_pods_get(f"example/sidecar:{version}", "httpGet")


def test_reuse_values_keeps_the_old_defaults_but_for_the_old_image(release, version):
    release.install("example/sidecar", f"{IMAGE}.repository=example/sidecar")
    with pytest.raises(charts.HelmError, match=f"version {version}, .*image.tag=TAG"):
        release.upgrade("--reuse-values")
    release.upgrade("--reuse-values", f"{IMAGE}.tag=next")
    release.wait_until_new_pods_get("example/sidecar:next", "httpGet")


def test_with_no_preflight_a_tag_of_unknown_version_must_change(release):
    given = (f"{IMAGE}.repository=example/sidecar", f"{IMAGE}.tag=stable")
    release.install("example/sidecar", *given, suffix=":stable")
    with pytest.raises(charts.HelmError, match="would keep the image example/sidecar:stable"):
        release.upgrade("--reuse-values")
    release.upgrade("--reuse-values", f"{IMAGE}.tag=stable-2")
    release.upgrade("--reuse-values")  # from then on, it may stay


def test_with_no_preflight_a_digest_must_change_and_not_only_its_tag(release, version):
    old, new = (f"sha256:{digit * 64}" for digit in "01")
    given = (f"{IMAGE}.repository=example/sidecar", f"{IMAGE}.digest={old}")
    release.install("example/sidecar", *given, suffix=f":{version}@{old}")
    with pytest.raises(charts.HelmError, match=f"would keep the image example/sidecar:next@{old}"):
        release.upgrade("--reuse-values", f"{IMAGE}.tag=next")
    release.upgrade("--reuse-values", f"{IMAGE}.digest={new}")


def test_one_with_no_repository_is_told_what_to_write(release):
    release.install(charts.NAME, f"--values={V3 / 'policy/no-repository.yaml'}")
    for flags in [[], ["--reuse-values"], ["--reset-then-reuse-values"]]:
        with pytest.raises(charts.HelmError, match=f"is required.* write library/{charts.NAME}"):
            release.upgrade(*flags)
    release.upgrade("--reset-then-reuse-values", f"{IMAGE}.repository=library/{charts.NAME}")
    release.wait_until_new_pods_get(f"library/{charts.NAME}:{charts.VERSION}", "grpc")
