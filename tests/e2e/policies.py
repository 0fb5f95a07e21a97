"""A release of the policy that acts on one namespace alone, so that tests can run side by side."""

import json
from contextlib import contextmanager

from tests.e2e.cluster import APP, wait_for
from tests.fleet.inject.manifests import grpc, pod
from tests.support import charts


def install_policy(namespace, demo, image):
    """Install or upgrade it, with the namespace's name as its own and its ring's.

    The preflight is left out to save time: test_runbook.py and test_refusals.py run it.
    """
    label = f"{charts.NAME}/inject={namespace.name}"
    namespace.kubectl("label", "--overwrite", "namespace", namespace.name, label)
    repository, _, tag = image.rpartition(":")
    values = charts.under_library({"image": {"repository": repository, "tag": tag}})
    values |= {"ring": namespace.name, "preflight": False}
    namespace.helm("upgrade", "--install", namespace.name, charts.POLICY, values=values)
    wait_until_it_gives(namespace, demo, image)


@contextmanager
def under_policy(namespace, demo, image):
    """A policy belongs to the whole cluster, so it would outlive its namespace."""
    try:
        install_policy(namespace, demo, image)
        yield namespace
    finally:
        namespace.helm("uninstall", namespace.name, "--ignore-not-found")


def wait_until_it_gives(namespace, demo, image):
    """A policy takes some seconds to act. `image` is None for no sidecar."""
    sample = json.dumps(pod(demo(APP, readinessProbe=grpc(50051))))

    def given():
        flags = ("--dry-run=server", "--output=json", "--filename=-")
        spec = json.loads(namespace.kubectl("create", *flags, stdin=sample))["spec"]
        both = spec.get("initContainers", []) + spec["containers"]
        return next((each["image"] for each in both if each["name"] == charts.NAME), None)

    wait_for(lambda: given() == image, "the policy")
