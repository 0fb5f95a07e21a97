"""The policy's runbook, as docs/policy.md has it. The tests are its steps, and run in order."""

import json
import os
import subprocess

import pytest

from tests.e2e.cluster import APP, labelled, wait_for
from tests.e2e.policies import wait_until_it_gives
from tests.fleet.inject.manifests import grpc, workload
from tests.support import charts, documented
from tests.support.processes import COMMAND, ROOT
from tests.support.programs import program

KINDS = ("Deployment", "StatefulSet", "DaemonSet")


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
            "REVISION": 1,
        }

    def run(self, command, statuses=(0,)):
        """The releases live in a namespace that enforces "restricted", and gets a ring itself."""
        folders = [os.path.dirname(each) for each in (program("helm"), program("kubectl"), COMMAND)]
        path = os.pathsep.join([*folders, os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=ROOT,
            env=os.environ | {"PATH": path, "HELM_NAMESPACE": self.shop.name},
            capture_output=True,
            text=True,
            timeout=330,
        )
        assert done.returncode in statuses, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow(self, step, namespace, image):
        """And see that each workload of the namespace then runs with that image."""
        for command in documented.runbook(step, self._words):
            if command.startswith("sleep"):
                wait_until_it_gives(namespace, self._demo, image)
            else:
                self.run(command)
        assert running_images(namespace) == {image}

    def audit(self, step):
        """What it says of the workloads in the test's namespaces. Other tests have faulty ones."""
        (command,) = documented.runbook(step, self._words)
        found = json.loads(self.run(f"{command} --format json", statuses=(0, 1)))["workloads"]
        return [each for each in found if each["namespace"] in (self.staging.name, self.shop.name)]


def running_images(namespace):
    """The sidecar's image in each workload's pod, once they have all rolled out."""
    images = set()
    for name in namespace.kubectl("get", ",".join(KINDS), "--output=name").split():
        namespace.kubectl("rollout", "status", name, "--timeout=200s")
        pod = namespace.pod(selector=f"app={name.partition('/')[2]}")
        images.add(pod.wait_ready().sidecar_image())
    return images


@pytest.fixture(scope="module")
def operator(new_namespace, demo, image, next_image):
    staging, shop = new_namespace(), new_namespace()
    app = demo(APP, readinessProbe=grpc(50051, periodSeconds=1, timeoutSeconds=3))
    workloads = [
        labelled(kind.lower(), workload(kind, app, terminationGracePeriodSeconds=1))
        for kind in KINDS
    ]
    staging.apply(workloads)
    shop.apply(workloads[:1])
    yield Operator(staging, shop, demo, image, next_image)
    shop.helm("uninstall", "--ignore-not-found", staging.name, shop.name)


def test_audit_first(operator):
    assert running_images(operator.staging) | running_images(operator.shop) == {None}
    assert [each["images"] for each in operator.audit("Audit first")] == [[]] * 4


def test_try_and_roll_out(operator, image):
    operator.follow("Try", operator.staging, image)
    operator.follow("Roll out", operator.shop, image)
    wait_for(
        lambda: operator.shop.name not in operator.shop.kubectl("get", "pods,podtemplates"),
        "the hooks to go",
    )


def test_audit_again(operator, image):
    found = [(each["images"], each["findings"]) for each in operator.audit("Audit again")]
    assert found == [([image], [])] * 4


def test_only_the_canary_gets_the_next_image(operator, demo, image, next_image):
    operator.follow("Upgrade", operator.staging, next_image)
    wait_until_it_gives(operator.shop, demo, image)


def test_roll_back(operator, image):
    operator.follow("Roll back", operator.staging, image)


def test_the_preflight_needs_no_secret_in_its_own_namespace(operator):
    secrets = ("ca", "clientCertificate", "token")
    flags = [f"--set={charts.NAME}.secrets.{each}.name=apps" for each in secrets]
    flags += ["--reset-then-reuse-values", f"--set={charts.NAME}.settings.wait-for-files=false"]
    assert "STATUS: deployed" in operator.shop.helm(
        "upgrade", operator.staging.name, charts.POLICY, *flags
    )


def test_remove(operator):
    operator.follow("Remove", operator.staging, None)
