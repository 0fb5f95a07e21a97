"""Who is restarted, and who is not, when the app fails or starts slowly."""

import pytest

from tests.e2e.cluster import APP, SIDECAR

QUICK = {"probes": {"liveness": {"periodSeconds": 2, "failureThreshold": 3}}}
"""Three failures take 11 s at the most."""

SLOW_START = 30


@pytest.fixture(scope="module", autouse=True)
def releases(namespace):
    namespace.install("slow", QUICK, app={"args": ["--start-delay", SLOW_START]})
    namespace.install("frozen", QUICK, app={"args": ["--state", "not-serving"]})
    standby = {"settings": {"startup-require": "responding"}}
    namespace.install("standby", standby, app={"args": ["--state", "not-serving"]})


def test_a_frozen_app_is_restarted_and_must_pass_startup_afresh(namespace):
    pod = namespace.pod("frozen")

    def start():
        """Each run of this app is NOT_SERVING until told otherwise."""
        pod.wait(lambda: "not_serving" in pod.ask("/startupz").text, "the app to answer")
        assert not pod.status(APP).get("started")
        pod.set_state("serving")
        pod.wait_ready()

    pod.wait(lambda: "running" in pod.status(APP).get("state", {}), "the app to run")
    start()
    pod.set_state("frozen")
    pod.wait(lambda: pod.restarts(APP) == 1, "the app's restart")
    assert "Container app failed liveness probe" in pod.events()
    start()
    assert pod.passes("startup") >= 2
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (1, 0)


def test_an_app_that_starts_slower_than_the_liveness_budget_is_not_killed(namespace):
    pod = namespace.pod("slow").wait_ready()
    assert pod.seconds_to_ready(APP) >= SLOW_START - 1
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (0, 0)


def test_a_standby_passes_startup_and_liveness_and_stays_unready(namespace):
    pod = namespace.pod("standby")
    pod.wait(lambda: pod.passes("liveness") > 0, "the kubelet's liveness probe to pass")
    assert pod.status(APP)["started"]
    assert not pod.ready()
    assert pod.restarts(APP) == 0
