"""The chart's memory floor, and the sidecar's own warning below it."""

import pytest

from tests.e2e.cluster import SIDECAR
from tests.support import charts


@pytest.fixture(scope="module", autouse=True)
def releases(namespace):
    limits = {"memory": f"{charts.memory_floor()}Mi", "cpu": "100m"}
    namespace.install("floor", {"resources": {"limits": limits}})

    # The chart refuses such a limit, so it goes in after rendering.
    deployment = charts.only(namespace.render(), "Deployment")
    sidecar = charts.container(deployment["spec"]["template"]["spec"], SIDECAR)
    sidecar["resources"] = {"requests": {"cpu": "10m"}, "limits": {"memory": "52Mi"}}
    del sidecar["lifecycle"]["postStart"]  # its process might not fit beside the start
    namespace.apply([deployment])


def test_it_becomes_ready_and_can_drain_at_the_smallest_limits(namespace):
    pod = namespace.pod("floor").wait_ready()
    assert "too near the working set" not in pod.log()
    assert [pod.ask(path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    pod.exec(SIDECAR, "grpc-health-sidecar", "drain")
    pod.wait(lambda: "draining" in pod.ask("/readyz").text, "/readyz to say draining")
    assert pod.restarts(SIDECAR) == 0


def test_it_warns_of_a_limit_near_its_working_set(namespace):
    pod = namespace.pod("shop").wait_ready()
    assert "the memory limit of 52 MiB is too near the working set" in pod.log()
