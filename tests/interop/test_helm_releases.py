"""Whatever the docs say to do to a Helm release, the next upgrade and rollback still work."""

import os
import subprocess

import pytest
import yaml

from tests.fleet.inject.manifests import app, grpc, tool, workload
from tests.support import charts, documented
from tests.support.processes import COMMAND, ROOT, clean_environment
from tests.support.programs import program

ADVICE = documented.section("docs/inject.md", "Helm")
COMMANDS = documented.commands(ADVICE)
LIVE = "kubectl get deploy shop -o yaml | grpc-health-sidecar inject {} | kubectl replace -f -"


def the_command(*words, without="\n"):
    (found,) = (c for c in COMMANDS if all(word in c for word in words) and without not in c)
    return found


PLUGIN = the_command("plugin install")
POST_RENDER = {
    "helm3": the_command("helm upgrade", "args inject"),
    "helm": the_command("helm upgrade", without="args inject"),
}
PREVIEW = the_command("helm template")
WAY_BACK = the_command("--remove")


class Shell:
    """A user's, in which `helm` is one version and the namespace is the test's own."""

    def __init__(self, server, directory, helm, namespace):
        self.helm, self.namespace = helm, server.namespace(namespace)
        self._chart = directory / "shop"
        (programs := directory / "bin").mkdir()
        (programs / "helm").symlink_to(program(helm))
        (programs / "kubectl").symlink_to(program("kubectl"))
        (programs / charts.NAME).symlink_to(COMMAND)
        config = yaml.safe_load(server.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = namespace
        (kubeconfig := directory / "kubeconfig").touch(0o600)
        kubeconfig.write_text(yaml.safe_dump(config))
        homes = {f"HELM_{each}_HOME": str(directory / each) for each in ("CACHE", "CONFIG", "DATA")}
        own = {"KUBECONFIG": str(kubeconfig), "PATH": f"{programs}:{os.environ['PATH']}"}
        self._env = clean_environment(server.env | homes | own)

    def run(self, command, image="sidecar:1"):
        line = documented.filled_in(command, {"CHART": self._chart, "IMAGE": image})
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=ROOT,
            env=self._env,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode != 0:
            raise charts.HelmError(f"{line}\n{done.stderr}")
        return done.stdout

    def install_shop(self):
        container = app(
            image="shop:{{ .Values.tag | default 1 }}",
            readinessProbe=grpc(),
            livenessProbe=tool("-addr=:50051"),
        )
        deployment = workload("Deployment", container)
        deployment["metadata"] = {"name": "shop"}
        (self._chart / "templates").mkdir(parents=True)
        (self._chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        (self._chart / "templates/shop.yaml").write_text(yaml.safe_dump(deployment, width=200))
        self.run("helm install shop CHART")
        if self.helm == "helm":
            self.run(PLUGIN)

    def images(self):
        return self.run("kubectl get deploy shop -o jsonpath='{.spec.template..image}'").split()

    def assert_it_still_deploys(self, upgrade, sidecars):
        self.run(f"{upgrade} --set tag=9", image="sidecar:9")
        assert sorted(self.images()) == ["shop:9", *sidecars]
        self.run("helm rollback shop 1")
        assert self.images() == ["shop:1"]


@pytest.fixture(params=["helm", "helm3"])
def shell(request, bare_server, tmp_path):
    namespace = f"release-{os.urandom(4).hex()}"
    return Shell(bare_server, tmp_path, request.param, namespace)


def test_these_are_all_the_commands_that_use_inject_on_a_release():
    tested = {PLUGIN, *POST_RENDER.values(), PREVIEW, WAY_BACK}
    assert set(COMMANDS) == tested
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for command in documented.commands(page.read_text()):
            if "post-renderer" in command or ("helm " in command and " inject " in command):
                assert command in tested, page


def test_the_post_renderer(shell):
    shell.install_shop()
    shell.run(PREVIEW)
    shell.run(POST_RENDER[shell.helm])
    shell.run(POST_RENDER[shell.helm], image="sidecar:2")
    assert "sidecar:2" in shell.images()
    shell.run("helm rollback shop")
    assert "sidecar:1" in shell.images()
    shell.assert_it_still_deploys("helm upgrade shop CHART", [])


def test_the_way_back_from_injecting_the_live_object(shell):
    shell.install_shop()
    shell.run(LIVE.format("--image IMAGE"))
    with pytest.raises(charts.HelmError, match="more than 1 handler type"):
        shell.run("helm upgrade shop CHART --set tag=2")

    shell.run(WAY_BACK)
    upgrade = POST_RENDER[shell.helm]
    if shell.helm == "helm":
        assert "`--server-side=false`" in ADVICE
        shell.run(f"{upgrade} --server-side=false")
    shell.assert_it_still_deploys(upgrade, ["sidecar:9"])


def test_the_way_back_from_upgrading_the_live_object(shell):
    shell.install_shop()
    upgrade = POST_RENDER[shell.helm]
    shell.run(upgrade)
    shell.run(LIVE.format("--upgrade --image IMAGE"), image="sidecar:2")
    if shell.helm == "helm":
        with pytest.raises(charts.HelmError, match="conflict"):
            shell.run(upgrade, image="sidecar:3")
        assert "`--force-conflicts`" in ADVICE
        shell.run(f"{upgrade} --force-conflicts", image="sidecar:3")
    shell.assert_it_still_deploys(upgrade, ["sidecar:9"])


def test_the_policy_s_runbook(shell):
    """Less the preflight and the restarts, which need a kubelet: tests/e2e has those."""
    canary, fleet = f"{shell.namespace}-canary", f"{shell.namespace}-fleet"
    words = {"sidecar-canary": canary, "canary": canary, "sidecar": fleet, "enabled": fleet}
    words |= {
        "YOUR-REPOSITORY": "example/sidecar",
        "TAG": "1.10",
        "NEXT-TAG": "1.20",
        "REVISION": 1,
    }

    def follow(step):
        for command in documented.runbook(step, words):
            if command.startswith("helm"):
                shell.run(command + " --set preflight=false" * ("helm upgrade" in command))

    def stored(release):
        return shell.run(f"kubectl get mutatingadmissionpolicy {release} -o json")

    for step in ("Try", "Roll out", "Upgrade"):
        follow(step)
    assert "example/sidecar:1.20" in stored(canary)
    assert "example/sidecar:1.10" in stored(fleet)
    follow("Roll back")
    assert "example/sidecar:1.10" in stored(canary)
    follow("Remove")
    with pytest.raises(charts.HelmError, match="NotFound"):
        stored(canary)
    shell.run(f"helm uninstall {fleet}")
