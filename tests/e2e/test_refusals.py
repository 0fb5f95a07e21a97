"""With every default, the policy's chart refuses what would keep pods from starting, and says why.

Each mistake has a release and a namespace of its own, and they are all tried side by side.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.cluster import APP, SIDECAR, KubectlError, kubectl, labelled, wait_for
from tests.e2e.policies import wait_until_it_gives
from tests.fleet.inject.manifests import grpc, pod
from tests.support import charts
from tests.support.programs import program

VALUE = f"--set={charts.NAME}"
NOT_NATIVE = f"{VALUE}.native=false"
MISTAKES = {
    # The timeout only cuts short the pod's own deadline of two minutes.
    "wrong tag": ([f"{VALUE}.image.tag=missing", "--timeout=20s"], "cannot-pull-image"),
    "cpu": ([f"{VALUE}.resources.requests.cpu=100"], "requests.cpu is 100, and the largest node"),
    "bad setting": ([f"{VALUE}.settings.route=nowhere"], "SIDECAR_ROUTE"),
    "pod security": (
        [f"{VALUE}.securityContext.allowPrivilegeEscalation=true"],
        "violates PodSecurity.*allowPrivilegeEscalation",
    ),
    "old webhook": ([], "native-sidecar.*init containers without restartPolicy=Always"),
}
HELMS = ("helm", "helm3")
DROP_RESTART_POLICY = """
    object.spec.?initContainers.orValue([]).transformList(index, each, has(each.restartPolicy),
      JSONPatch{op: 'remove', path: '/spec/initContainers/%d/restartPolicy'.format([index])})
"""
POLICY_KINDS = "mutatingadmissionpolicy,mutatingadmissionpolicybinding"


class Release:
    """In a namespace that enforces "restricted", which is also the only one in its ring."""

    def __init__(self, namespace, image):
        self.namespace, self.name = namespace, namespace.name
        repository, _, tag = image.rpartition(":")
        self._values = charts.under_library({"image": {"repository": repository, "tag": tag}})
        kubectl("label", "namespace", self.name, f"{charts.NAME}/inject={self.name}")

    def upgrade(self, *flags, helm="helm"):
        command = ("upgrade", "--install", self.name, charts.POLICY, "--namespace", self.name)
        charts.helm(program(helm), *command, f"--set=ring={self.name}", *flags, values=self._values)

    def refusal(self, flags, helm):
        try:
            self.upgrade(*flags, helm=helm)
        except charts.HelmError as error:
            return str(error)
        return "The upgrade was accepted."

    def stored(self):
        return kubectl("get", POLICY_KINDS, self.name, "--output=jsonpath={.items[*].spec}")


def add_old_webhook(namespace, demo):
    """A policy stands in for a webhook that was built before Kubernetes had native sidecars."""
    resource = kubectl("api-resources", "--api-group=admissionregistration.k8s.io")
    version = re.search(r"(\S+) +false +MutatingAdmissionPolicy$", resource, re.M)[1]
    # Policies run in the order of their names.
    common = {"apiVersion": version, "metadata": {"name": f"zz-{namespace.name}"}}
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    policy = {
        "reinvocationPolicy": "IfNeeded",
        "matchConstraints": {"resourceRules": [pods | {"operations": ["CREATE"]}]},
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": DROP_RESTART_POLICY}}],
    }
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}}
    binding = {
        "policyName": f"zz-{namespace.name}",
        "matchResources": {"namespaceSelector": selector},
    }
    namespace.apply(
        [
            common | {"kind": "MutatingAdmissionPolicy", "spec": policy},
            common | {"kind": "MutatingAdmissionPolicyBinding", "spec": binding},
        ]
    )
    native = demo("native", restartPolicy="Always", livenessProbe={"tcpSocket": {"port": 1}})
    sample = json.dumps(pod(demo(APP), initContainers=[native]))

    def refuses_native_sidecars():
        try:
            namespace.kubectl("create", "--dry-run=server", "--filename=-", stdin=sample)
        except KubectlError as error:
            return "without restartPolicy=Always" in str(error)
        return False

    wait_for(refuses_native_sidecars, "the webhook")


@pytest.fixture(scope="module")
def releases(new_namespace, image):
    found = {mistake: Release(new_namespace(), image) for mistake in MISTAKES}
    yield found
    names = [each.name for each in found.values()]
    kubectl("delete", POLICY_KINDS, *names, *(f"zz-{n}" for n in names), "--ignore-not-found")


@pytest.fixture(scope="module")
def attempts(releases, demo, image):
    """For each mistake: the policy before it, what each Helm said, and a pod made afterwards."""

    def attempt(mistake):
        release, (flags, _) = releases[mistake], MISTAKES[mistake]
        if mistake == "old webhook":
            add_old_webhook(release.namespace, demo)
            release.upgrade(NOT_NATIVE)  # the way out, which the preflight must pass
        else:
            release.upgrade("--set=preflight=false")
        before = release.stored()
        said = [release.refusal(flags, helm) for helm in HELMS]

        wait_until_it_gives(release.namespace, demo, image)
        app = demo(APP, readinessProbe=grpc(50051, periodSeconds=1, timeoutSeconds=3))
        release.namespace.apply([labelled("app", pod(app, terminationGracePeriodSeconds=1))])
        return before, said, release.namespace.pod(selector="app=app")

    with ThreadPoolExecutor(len(MISTAKES)) as pool:
        yield {mistake: pool.submit(attempt, mistake) for mistake in MISTAKES}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_it_is_refused_by_name_and_the_old_policy_still_works(releases, attempts, mistake):
    before, said, later_pod = attempts[mistake].result()
    for helm, output in zip(HELMS, said, strict=True):
        assert re.search(MISTAKES[mistake][1], output), f"{helm}: {output}"
    assert releases[mistake].stored() == before
    assert later_pod.wait_ready().passes("readiness") > 0
    assert later_pod.restarts(SIDECAR) == 0
