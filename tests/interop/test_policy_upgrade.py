"""A policy that 0.2.0 installed can be upgraded and rolled back, on a real API server."""

import pytest

from tests.compat import V2
from tests.fleet.inject.manifests import app, grpc, pod
from tests.support import charts
from tests.support.api_server import api_server
from tests.support.processes import wait_for

RESOURCES = {"requests": {"cpu": "1"}}  # in a BestEffort pod, the sidecar would request nothing
SAMPLE = pod(app(readinessProbe=grpc(), livenessProbe=grpc(), resources=RESOURCES))
IMAGE = f"--set={charts.NAME}.image"
UPGRADE = ("upgrade", "sidecar", charts.POLICY, f"{IMAGE}.tag=next")

pytestmark = pytest.mark.parametrize("helm", ["helm", "helm3"])


@pytest.fixture
def server(tmp_path):
    """Not the shared one, since every release of 0.2.0 takes the ring `enabled`."""
    with api_server(tmp_path) as own:
        own.namespace("shop", {f"{charts.NAME}/inject": "enabled"})
        yield own


def released_chart(directory, repository):
    """A chart that installs the recorded objects."""
    recorded = (V2 / "policy/installed.yaml").read_text()
    chart = directory / "released"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(
        f"apiVersion: v2\nname: {charts.POLICY.name}\nversion: 0.2.0\n"
    )
    (chart / "templates/policy.yaml").write_text(recorded.replace("example/sidecar", repository))
    return chart


def wait_until_new_pods_get(server, image, cpu):
    def sidecars():
        found = server.admit("shop", SAMPLE)["spec"].get("initContainers", [])
        return [(each["image"], each["resources"]["requests"]["cpu"]) for each in found]

    wait_for(lambda: sidecars() == [(image, cpu)], lambda: f"{image}, not {sidecars()}", 60)


def test_it_keeps_its_repository_and_gets_the_new_request(server, tmp_path, helm):
    chart = released_chart(tmp_path, "example/sidecar")
    server.helm("install", "sidecar", chart, f"{IMAGE}.repository=example/sidecar", version=helm)
    wait_until_new_pods_get(server, "example/sidecar:0.2.0", "10m")

    with pytest.raises(charts.HelmError, match="fall back to the default image"):
        server.helm(*UPGRADE, version=helm)
    server.helm(*UPGRADE, "--reset-then-reuse-values", version=helm)
    wait_until_new_pods_get(server, "example/sidecar:next", "100m")

    server.helm("rollback", "sidecar", version=helm)
    wait_until_new_pods_get(server, "example/sidecar:0.2.0", "10m")


def test_one_with_the_default_repository_is_not_taken_for_forgetful(server, tmp_path, helm):
    server.helm("install", "sidecar", released_chart(tmp_path, charts.NAME), version=helm)
    server.helm(*UPGRADE, version=helm)
    wait_until_new_pods_get(server, f"{charts.NAME}:next", "100m")
