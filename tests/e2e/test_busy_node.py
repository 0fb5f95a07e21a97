"""On a node with no idle CPU, a sidecar with the default request makes no pod worse.

These tests need the node to themselves. They share one period of load, in which each pod goes
through its own story side by side with the others. `-s` shows the figures.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pytest

from sidecar.fleet import rules
from tests.e2e import busy_node
from tests.e2e.busy_node import PERIOD, SECRET, Node, busy_pod
from tests.e2e.cluster import APP, SIDECAR, wait_for
from tests.support import charts
from tests.support.pki import Authority

LOADED_SECONDS = 180
SETTLING_SECONDS = 30
"""A fault comes this long into the load, when the sidecar has been starved for some probes."""


class Steady(NamedTuple):
    passed: int
    failed: int
    stayed_ready: bool


def stay_healthy(node, running):
    def ready_condition():
        return [each for each in running.get()["status"]["conditions"] if each["type"] == "Ready"]

    condition, before = ready_condition(), node.probe_results(running, "Readiness")
    running.exec(APP, "touch", "/tmp/go")
    time.sleep(LOADED_SECONDS)
    results = node.probe_results(running, "Readiness") - before
    passed = results["successful"]
    return Steady(passed, results.total() - passed, ready_condition() == condition)


def be_scraped(node, running):
    """The status and the seconds of each scrape."""
    running.exec(APP, "touch", "/tmp/go")
    scrapes = []
    for _ in range(4):
        time.sleep(SETTLING_SECONDS)
        began = time.monotonic()
        scrapes.append((running.ask("/metrics").status, round(time.monotonic() - began, 1)))
    return scrapes


def fall_ill(fault, node, running):
    """How many readiness probes still pass between the fault and the pod's becoming unready."""
    running.exec(APP, "touch", "/tmp/go")
    time.sleep(SETTLING_SECONDS)
    assert running.ready(), running.describe()
    fault(running)
    before = node.probe_results(running, "Readiness")
    running.wait(lambda: not running.ready(), "the pod to be unready")
    return (node.probe_results(running, "Readiness") - before)["successful"]


def kill_and_wait(running):
    """The seconds until the sidecar answers again."""
    restarts = running.restarts(SIDECAR)
    busy_node.kill_sidecar(running)
    killed_at = time.monotonic()
    running.wait(lambda: running.ask("/ping").status != 200, "the sidecar to be gone")
    wait_for(lambda: running.ask("/ping").status == 200, running.describe, timeout=330)
    seconds = round(time.monotonic() - killed_at)
    running.wait(lambda: running.restarts(SIDECAR) == restarts + 1, "the kubelet to count it")
    return seconds


def lose_the_sidecar_once(node, running):
    running.exec(APP, "touch", "/tmp/go")
    time.sleep(PERIOD)
    seconds = kill_and_wait(running)
    running.wait_ready()
    return seconds


def lose_the_sidecar_twice(node, running):
    """The second outage is the longer, since the kubelet then waits 10 s before the restart."""

    def passes():
        return node.probe_results(running, "Liveness")["successful"]

    running.exec(APP, "touch", "/tmp/go")
    time.sleep(PERIOD)
    outages = []
    for _ in range(2):
        outages.append(kill_and_wait(running))
        # Only a pass ends the kubelet's count of failures.
        before = passes()
        running.wait(lambda before=before: passes() > before, "liveness to pass again")
    running.wait_ready()
    return outages


class Case(NamedTuple):
    story: object
    sidecar: bool = True
    mtls: bool = True
    liveness: bool = False
    guaranteed: bool = False


CONTROL = {"sidecar": False, "mtls": False}  # the kubelet's own gRPC probe has no TLS
CASES = {
    "control": Case(stay_healthy, **CONTROL),
    "plaintext": Case(stay_healthy, mtls=False),
    "mtls": Case(stay_healthy),
    "guaranteed": Case(stay_healthy, liveness=True, guaranteed=True),
    "scraped": Case(be_scraped),
    "not-serving": Case(partial(fall_ill, busy_node.stop_serving)),
    "not-serving-control": Case(partial(fall_ill, busy_node.stop_serving), **CONTROL),
    "frozen": Case(partial(fall_ill, busy_node.freeze_app)),
    "frozen-control": Case(partial(fall_ill, busy_node.freeze_app), **CONTROL),
    "killed-once": Case(lose_the_sidecar_once),
    "killed-twice": Case(lose_the_sidecar_twice, liveness=True),
}


@pytest.fixture(scope="module")
def namespace(new_namespace, tmp_path_factory):
    """On an empty node, which it leaves empty."""
    Node().wait_until_empty()
    made = new_namespace()
    authority = Authority(tmp_path_factory.mktemp("pki"))
    cert, key = authority.issue()
    made.secret(SECRET, {"ca.crt": authority.cert, "tls.crt": cert, "tls.key": key})
    yield made
    made.kubectl("delete", "pods", "--all")


@pytest.fixture(scope="module")
def pods(namespace, demo, inject, full_image):
    """All are Ready, and their requests fill the node."""
    sizes = {"cpu": Node().cpu_for_each_of(len(CASES)), "memory": "128Mi"}
    for name, case in CASES.items():
        resources = {"limits" if case.guaranteed else "requests": sizes}
        manifest = busy_pod(
            name, demo, full_image, resources, mtls=case.mtls, liveness=case.liveness
        )
        namespace.apply(inject(manifest) if case.sidecar else [manifest])
    return {name: namespace.pod(selector=f"app={name}").wait_ready() for name in CASES}


@pytest.fixture(scope="module")
def outcomes(pods, namespace, demo, inject, full_image):
    """Each story's finished future, so that one that went wrong fails only its own test."""
    node = Node()
    requests = {"requests": {"cpu": "50m"}}
    newcomer = inject(busy_pod("newcomer", demo, full_image, requests, mtls=True))

    def start_a_pod():
        began = time.monotonic()
        namespace.apply(newcomer)
        namespace.pod(selector="app=newcomer").wait_ready()
        return round(time.monotonic() - began)

    with ThreadPoolExecutor(len(CASES) + 1) as pool:
        futures = {name: pool.submit(case.story, node, pods[name]) for name, case in CASES.items()}
        time.sleep(SETTLING_SECONDS / 2)
        idle_before, all_before = busy_node.ticks(pods["control"])
        futures["newcomer"] = pool.submit(start_a_pod)
    idle_after, all_after = busy_node.ticks(pods["control"])

    idle = (idle_after - idle_before) / (all_after - all_before)
    print(f"\nidle: {idle:.1%}")
    for name, future in futures.items():
        print(f"{name}: {future.exception() or future.result()}")
    assert idle < 0.03, "the load was not real"
    return futures


def cpu_request(running):
    return charts.container(running.get()["spec"], SIDECAR)["resources"]["requests"]["cpu"]


def test_the_pods_have_the_default_requests(pods):
    for name in ("plaintext", "mtls", "not-serving", "frozen", "killed-once"):
        assert cpu_request(pods[name]) == rules.CPU_REQUEST_WITHOUT_LIVENESS
    assert cpu_request(pods["killed-twice"]) == rules.CPU_REQUEST
    assert pods["guaranteed"].get()["status"]["qosClass"] == "Guaranteed"


@pytest.mark.parametrize("name", ["control", "plaintext", "mtls", "guaranteed"])
def test_a_healthy_pod_stays_ready_and_fails_at_most_one_probe(pods, outcomes, name):
    passed, failed, stayed_ready = outcomes[name].result()
    assert stayed_ready, pods[name].describe()
    assert failed <= 1, pods[name].describe()
    assert passed >= LOADED_SECONDS / PERIOD - 2
    assert pods[name].restarts(APP) == 0


def test_a_starved_sidecar_can_be_scraped(pods, outcomes):
    # The first scrape imports a library, which at this request can outlast `header-timeout`.
    _, *later = outcomes["scraped"].result()
    assert [status for status, _ in later] == [200] * 3
    assert pods["scraped"].ready()
    assert pods["scraped"].restarts(SIDECAR) == 0


@pytest.mark.parametrize("name", ["not-serving", "frozen"])
def test_a_sick_pod_is_unready_at_most_two_probes_later_than_the_control(pods, outcomes, name):
    control = outcomes[f"{name}-control"].result()
    assert outcomes[name].result() <= control + 2, pods[name].describe()


def test_with_liveness_through_the_sidecar_two_kills_in_a_row_restart_no_app(pods, outcomes):
    outcomes["killed-twice"].result()
    running = pods["killed-twice"]
    assert "Container app failed" not in running.events()
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 2)


def test_at_the_smallest_request_a_killed_sidecar_comes_back_at_the_first_try(pods, outcomes):
    outcomes["killed-once"].result()
    assert (pods["killed-once"].restarts(APP), pods["killed-once"].restarts(SIDECAR)) == (0, 1)


def test_a_new_pod_starts_with_no_restart(namespace, outcomes):
    outcomes["newcomer"].result()
    running = namespace.pod(selector="app=newcomer")
    assert (running.restarts(APP), running.restarts(SIDECAR)) == (0, 0)
