"""The policy's runbook, as docs/policy.md has it. The tests are its steps, and run in order."""

import json
import shlex

import pytest

from tests.e2e.cluster import APP, kubectl, labelled
from tests.e2e.policies import wait_until_it_gives
from tests.fleet.inject.manifests import grpc, workload
from tests.support import charts, documented
from tests.support.programs import program


class Operator:
    """Follows the runbook, with releases and rings that are named for the test's namespaces."""

    def __init__(self, staging, shop, demo, image, next_image):
        self.staging, self.shop, self._demo = staging, shop, demo
        repository, _, tag = image.rpartition(":")
        self._words = {
            **dict.fromkeys(["sidecar-canary", "canary", "staging"], staging.name),
            **dict.fromkeys(["sidecar", "enabled", "shop"], shop.name),
            "YOUR-REPOSITORY": repository,
            "TAG": tag,
            "NEXT-TAG": next_image.rpartition(":")[2],
        }

    def helm(self, *arguments, version="helm"):
        """The releases live in a namespace that enforces "restricted", and gets a ring itself."""
        return charts.helm(program(version), "--namespace", self.shop.name, *arguments)

    def follow(self, step, namespace, image):
        """And see that the namespace's next pod runs with that image."""
        for command in documented.runbook(step, self._words):
            name, *arguments = shlex.split(command.replace(" charts/", f" {charts.POLICY.parent}/"))
            if name == "helm":
                self.helm(*arguments)
                continue
            if "restart" in arguments:
                wait_until_it_gives(namespace, self._demo, image)
            kubectl(*arguments)
        assert namespace.rolled_out("app").sidecar_image() == image

    def upgrade_canary(self, *flags, version="helm"):
        command = ("upgrade", self.staging.name, charts.POLICY, "--reset-then-reuse-values")
        self.helm(*command, *flags, version=version)

    def policy(self):
        name = f"mutatingadmissionpolicy/{self.staging.name}"
        return kubectl("get", name, "--output=jsonpath={.metadata.generation}")


@pytest.fixture(scope="module")
def operator(new_namespace, demo, image, next_image):
    namespaces = new_namespace(), new_namespace()
    app = demo(APP, readinessProbe=grpc(50051, periodSeconds=1, timeoutSeconds=3))
    for each in namespaces:
        each.apply([labelled("app", workload("Deployment", app, terminationGracePeriodSeconds=1))])
    operator = Operator(*namespaces, demo, image, next_image)
    yield operator
    operator.helm("uninstall", "--ignore-not-found", *(each.name for each in namespaces))


def test_try_and_roll_out(operator, image):
    operator.follow("Try", operator.staging, image)
    operator.follow("Roll out", operator.shop, image)
    assert "preflight" not in operator.shop.kubectl("get", "pods")


def test_the_canary_gets_the_next_image_while_the_rest_keep_the_old(operator, image, next_image):
    operator.follow("Upgrade", operator.staging, next_image)
    operator.shop.kubectl("rollout", "restart", "deployment/app")
    assert operator.shop.rolled_out("app").sidecar_image() == image


def test_roll_back(operator, image):
    operator.follow("Roll back", operator.staging, image)


def test_what_fails_the_preflight_leaves_the_old_policy_working(operator, image):
    before = operator.policy()
    good_revision = json.loads(operator.helm("status", operator.staging.name, "-o=json"))["version"]
    value = f"--set={charts.NAME}"

    with pytest.raises(charts.HelmError, match="pre-upgrade hooks failed"):
        operator.upgrade_canary(f"{value}.image.tag=missing", "--timeout=5s")
    hook = operator.shop.kubectl("get", "pod", f"{operator.staging.name}-preflight", "-o=yaml")
    assert "sidecar:missing" in hook

    with pytest.raises(charts.HelmError, match="violates PodSecurity"):
        operator.upgrade_canary(f"{value}.securityContext.allowPrivilegeEscalation=true")

    for version in ("helm3", "helm"):
        with pytest.raises(charts.HelmError, match="SIDECAR_ROUTE"):
            operator.upgrade_canary(f"{value}.settings.route=nowhere", version=version)
    # The previous revision is one that failed.
    with pytest.raises(charts.HelmError, match="SIDECAR_ROUTE"):
        operator.helm("rollback", operator.staging.name)

    assert operator.policy() == before
    operator.staging.kubectl("rollout", "restart", "deployment/app")
    assert operator.staging.rolled_out("app").sidecar_image() == image

    # Helm leaves a refused rollback pending. The next test shows that upgrades work after this.
    operator.helm("rollback", operator.staging.name, good_revision)


def test_the_preflight_needs_no_secret_in_its_own_namespace(operator):
    secrets = ("ca", "clientCertificate", "token")
    operator.upgrade_canary(*(f"--set={charts.NAME}.secrets.{each}.name=apps" for each in secrets))
    assert "preflight" not in operator.shop.kubectl("get", "pods")


def test_remove(operator):
    operator.follow("Remove", operator.staging, None)
