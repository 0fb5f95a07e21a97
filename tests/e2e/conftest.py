"""Fixtures for the cluster that KUBECONFIG names. It must have the images already."""

import os
import re
import secrets
from pathlib import Path

import pytest
import yaml

from tests.e2e.cluster import RESTRICTED, Namespace, kubectl, wait_for
from tests.fleet.inject.manifests import app
from tests.support.processes import Process, run_command
from tests.support.programs import program


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(600))


@pytest.fixture(scope="session")
def full_image():
    """As REPOSITORY:TAG. It has a shell."""
    return os.environ.get("E2E_IMAGE") or "localhost/grpc-health-sidecar:e2e"


@pytest.fixture(scope="session")
def image(full_image):
    """The minimal image, if the cluster has it. A test that needs a shell takes `full_image`."""
    return os.environ.get("E2E_MINIMAL_IMAGE") or full_image


@pytest.fixture(scope="session")
def next_image(image):
    """Another tag to upgrade to."""
    return f"{image}-next"


@pytest.fixture(scope="session")
def demo(image):
    """Makes a container of `demo --app-only` that meets "restricted".

    It has a request, because a BestEffort pod gets no CPU at all while other tests start pods.
    """

    def container(name, *flags, **fields):
        usual = {"image": image, "args": ["demo", "--app-only", *flags]}
        usual["resources"] = {"requests": {"cpu": "10m"}}
        return app(name, **usual | fields, securityContext=RESTRICTED)

    return container


@pytest.fixture(scope="session")
def inject(image):
    """Runs the command on an object or on text, which it must change."""

    def run(found, *flags):
        text = found if isinstance(found, str) else yaml.safe_dump(found)
        done = run_command("inject", *(flags or ["--image", image]), input=text)
        assert done.returncode == 0, done.stderr
        assert done.stdout != text, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The API server's URL, with credentials supplied by `kubectl proxy`."""
    if not os.environ.get("KUBECONFIG"):
        # The default context may well be production.
        pytest.exit("set KUBECONFIG to a cluster for tests; see CONTRIBUTING.md", 2)
    kubectl("get", "--raw", "/readyz")
    log = tmp_path_factory.mktemp("proxy") / "log"
    proxy = Process([program("kubectl"), "proxy", "--port=0"], log)
    try:
        address = wait_for(lambda: re.search(r"127\.0\.0\.1:\d+(?=\n)", proxy.log), "the proxy")
        yield f"http://{address[0]}"
    finally:
        proxy.kill()


@pytest.fixture(scope="module")
def new_namespace(request, api, image):
    """Makes a namespace that enforces a Pod Security level, and lasts as long as the module.

    Three modules run at once, and each keeps its pods to its end. If together they request more CPU
    than a node with two cores has, each can wait for ever for the others' room. So keep requests
    small: the three largest modules already request 500m to 800m each.
    """
    module = request.path.stem.removeprefix("test_").replace("_", "-")
    names = []

    def make(level="restricted"):
        name = f"e2e-{module}-{secrets.token_hex(4)}"
        kubectl("create", "namespace", name)
        names.append(name)
        kubectl("label", "namespace", name, f"pod-security.kubernetes.io/enforce={level}")
        namespace = Namespace(name, api, image)
        wait_for(lambda: namespace.request("serviceaccounts/default").status == 200, "its account")
        return namespace

    yield make
    for name in names:
        kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture(scope="module")
def namespace(new_namespace):
    """Enforces "restricted"."""
    return new_namespace()
