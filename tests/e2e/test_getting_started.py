"""The second half of docs/getting-started.md, with the output that it shows."""

import os

import yaml

from tests.e2e.cluster import kubectl
from tests.support import documented, transcript
from tests.support.processes import ROOT


def test_a_pod_is_broken_and_mended(namespace, image, tmp_path):
    config = yaml.safe_load(kubectl("config", "view", "--minify", "--flatten"))
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (kubeconfig := tmp_path / "kubeconfig").touch(0o600)
    kubeconfig.write_text(yaml.safe_dump(config))

    repository, _, tag = image.rpartition(":")
    ours = f"{repository} --set-string grpc-health-sidecar.image.tag={tag}"
    page = documented.section("docs/getting-started.md", "In a pod")
    path = f"{ROOT / '.tools/bin'}:{os.environ['PATH']}"
    transcript.follow(
        transcript.steps(page.replace("YOUR-REPOSITORY", ours)),
        cwd=ROOT,
        env=os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": path},
    )
