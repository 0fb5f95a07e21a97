"""A rolling update of the policy's pods behind a real HAProxy, under steady calls."""

import re

import pytest

from tests.e2e.cluster import APP, is_this_machine, labelled, wait_for
from tests.e2e.policies import wait_until_it_gives
from tests.fleet.inject.manifests import grpc, workload
from tests.support import charts
from tests.support.docs import code_blocks
from tests.support.haproxy import HAProxy, Traffic

REPLICAS = 2
SLEEP = 12
CHECKS_TO_FALL = 4
"""A second apart. An app that does not sleep is therefore gone for seconds while HAProxy still
sends to it, a hundred times a second, so the failures do not depend on luck."""


def backend():
    """The documented one, with slots that the test fills in place of DNS."""
    recipe = code_blocks("load-balancers.md", "haproxy")[1]
    recipe = recipe[recipe.index("backend") :].replace("fall 2", f"fall {CHECKS_TO_FALL}")
    slots = f"server-template shop {2 * REPLICAS} 127.0.0.1:50051 disabled"
    return re.sub("server-template .* init-addr none", slots, recipe)


class Discovery:
    """Gives each ready pod a slot. It removes none, so only health checks take a pod out."""

    def __init__(self, namespace, haproxy):
        self._namespace, self._haproxy = namespace, haproxy
        self.addresses = []

    def refresh(self):
        """Returns how many pods exist, with those that are being deleted."""
        pods = self._namespace.get("pods?labelSelector=app=shop")["items"]
        for status in (each["status"] for each in pods):
            conditions = {each["type"]: each["status"] for each in status.get("conditions", [])}
            if conditions.get("Ready") == "True" and status["podIP"] not in self.addresses:
                if not is_this_machine(status["hostIP"]):
                    pytest.skip("HAProxy reaches pods only if the tests run on the cluster's node")
                self.addresses.append(status["podIP"])
                slot = f"set server shop/shop{len(self.addresses)}"
                self._haproxy.command(f"{slot} addr {status['podIP']}; {slot} state ready")
        return len(pods)

    def wait_until(self, slots):
        """Until that many slots were filled, and no old pod is left."""
        wait_for(
            lambda: self.refresh() == REPLICAS and len(self.addresses) == slots,
            lambda: f"{slots} pods:\n{self._namespace.kubectl('get', 'pods,events')}",
        )


@pytest.fixture
def namespace(new_namespace):
    namespace = new_namespace()
    yield namespace
    namespace.helm("uninstall", namespace.name, "--ignore-not-found")


@pytest.mark.parametrize("sleep", [SLEEP, 0])
def test_no_call_fails_only_if_the_app_sleeps(namespace, demo, image, spawn, tmp_path, sleep):
    ring = namespace.name
    namespace.kubectl("label", "namespace", ring, f"{charts.NAME}/inject={ring}")
    namespace.install(
        ring, {"preStopSleepSeconds": sleep}, charts.POLICY, ring=ring, preflight=False
    )
    wait_until_it_gives(namespace, demo, image)
    app = demo(APP, readinessProbe=grpc(50051, periodSeconds=1, timeoutSeconds=3))
    deployment = labelled("shop", workload("Deployment", app))
    strategy = {"rollingUpdate": {"maxSurge": REPLICAS, "maxUnavailable": 0}}
    deployment["spec"] |= {"replicas": REPLICAS, "minReadySeconds": 2, "strategy": strategy}
    namespace.apply([deployment])

    haproxy = HAProxy(spawn, tmp_path, backend())
    discovery = Discovery(namespace, haproxy)
    discovery.wait_until(REPLICAS)
    for number in range(1, REPLICAS + 1):
        haproxy.wait(number, "UP")

    with Traffic(haproxy.port, "/grpc.health.v1.Health/Check") as traffic:
        traffic.wait_more()
        assert traffic.outcomes["failed"] == 0
        namespace.kubectl("rollout", "restart", "deployment/shop")
        discovery.wait_until(2 * REPLICAS)
        traffic.wait_more()

    print(dict(traffic.outcomes))
    assert all(int(haproxy.server(n + 1)["hrsp_2xx"]) > 0 for n in range(2 * REPLICAS))
    if sleep:
        assert traffic.outcomes["failed"] == 0, traffic.outcomes
    else:
        assert traffic.outcomes["failed"] > 0, traffic.outcomes
