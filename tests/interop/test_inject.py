"""`inject` under real Helm 3, Helm 4 and kustomize, and beside the library chart."""

import os
import subprocess

import pytest
import yaml

from sidecar.fleet.chart_defaults import PROBES
from sidecar.fleet.inject.pod.actions import Action
from sidecar.fleet.rules import TOKEN_DIRECTORY
from tests.fleet.inject.manifests import (
    IMAGE,
    NAME,
    Injected,
    app,
    converted,
    grpc,
    run,
    tool,
    workload,
)
from tests.support import charts
from tests.support.processes import COMMAND, ROOT, clean_environment
from tests.support.programs import program

PLUGIN = ROOT / "charts/grpc-health-sidecar-plugin"
OBJECTS = [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": {"a": "yes"}},
    workload(
        "Deployment",
        app(readinessProbe=tool("-addr=:8400"), livenessProbe=grpc()),
        app("other", readinessProbe=grpc(9000, "a")),
    ),
]
TEXT = yaml.safe_dump_all(OBJECTS)


@pytest.fixture
def call(tmp_path):
    """Runs a program with our command on its PATH, and Helm's state in the test's directory."""
    env = {f"HELM_{each}_HOME": str(tmp_path / each) for each in ("CACHE", "CONFIG", "DATA")}
    env["HELM_PLUGINS"] = str(tmp_path / "DATA/plugins")
    env["PATH"] = os.pathsep.join([os.path.dirname(COMMAND), os.environ["PATH"]])

    def start(name, *arguments):
        command = [program(name), *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 100}
        return subprocess.run(command, env=clean_environment(env), cwd=tmp_path, **options)

    return start


def objects_of(done):
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]


def expected(**options):
    found = list(yaml.safe_load_all(run(TEXT, **options).data))
    assert found != OBJECTS
    return found


@pytest.mark.parametrize("helm", ["helm3", "helm"])
def test_as_a_post_renderer(helm, call, tmp_path):
    (tmp_path / "shop/templates").mkdir(parents=True)
    (tmp_path / "shop/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (tmp_path / "shop/templates/all.yaml").write_text(TEXT)
    template = [helm, "template", "shop", "./shop", "--post-renderer", NAME]
    if helm == "helm3":
        template += ["--post-renderer-args", "inject"]
    else:
        assert call(helm, "plugin", "install", PLUGIN).returncode == 0
    image = f"--post-renderer-args=--image={IMAGE}"
    assert objects_of(call(*template, image)) == expected()
    convert = "--post-renderer-args=--no-keep-liveness"
    assert objects_of(call(*template, image, convert)) == expected(keep_liveness="false")
    refused = call(*template)
    assert (refused.returncode, refused.stdout) == (1, "")


def test_as_a_kustomize_function_with_the_manuals_files(call, tmp_path):
    manual = (ROOT / "docs/inject.md").read_text()
    for name in ("kustomization.yaml", "sidecar.yaml"):
        text = manual.partition(f"```yaml\n# {name}\n")[2].partition("```")[0]
        (tmp_path / name).write_text(text.replace("IMAGE", IMAGE))
    (tmp_path / "app.yaml").write_text(TEXT)
    build = ["kustomize", "build", "--enable-alpha-plugins", "--enable-exec"]
    done = call(*build)
    assert objects_of(done) == expected(log_format="json")
    assert "Deployment/shop: added the sidecar" in done.stderr

    with (tmp_path / "sidecar.yaml").open("a") as config:
        config.write("  cache-ttl: soon\n")
    refused = call(*build)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "write a duration" in refused.stderr


def from_the_chart(**values):
    repository, _, tag = IMAGE.partition(":")
    values["image"] = {"repository": repository, "tag": tag}
    objects = charts.render(program("helm"), charts.DEMO, {NAME: values})
    return charts.only(objects, "Deployment")["spec"]["template"]["spec"]


def with_grpc_probes(name="app", port=50051):
    probes = {f"{each}Probe": PROBES[each] for each in PROBES}
    probes = {key: grpc(port, **timing) for key, timing in probes.items()}
    return app(name, resources={"requests": {"cpu": 1}}, **probes)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"listen": ":9000", "grpc-listen": ":9001", "service": "a,b", "rpc-header": "a: $(B)"},
        {"rpc-header-file": f"authorization: Bearer {TOKEN_DIRECTORY}/token", "watchdog": "off"},
    ],
)
def test_the_container_equals_the_library_charts(settings):
    ours = converted(workload("Deployment", with_grpc_probes(), annotations=settings))
    theirs = from_the_chart(settings={"target": "$(POD_IP):50051", **settings})
    assert ours.sidecar == charts.container(theirs, NAME)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert ours.containers["app"][probe] == charts.container(theirs, "app")[probe]


@pytest.mark.parametrize("native", [True, False])
def test_so_do_added_probes_and_the_sleep(native):
    annotations = {"target": "$(POD_IP):50051", "probes": ",".join(PROBES), "pre-stop-sleep": "7"}
    bare = workload("Deployment", app(resources={"requests": {"cpu": 1}}), annotations=annotations)
    ours = Injected(bare, native=str(native))
    theirs = from_the_chart(native=native, preStopSleepSeconds=7)
    assert ours.sidecar == charts.container(theirs, NAME)
    for key in ("startupProbe", "readinessProbe", "livenessProbe", "lifecycle"):
        assert ours.containers["app"][key] == charts.container(theirs, "app")[key]


def test_so_does_the_way_to_a_config_file():
    ours = converted(workload("Deployment", with_grpc_probes(), with_grpc_probes("other")))
    checks = list(ours.checks.values())
    theirs = from_the_chart(settings={"target": "$(POD_IP):50051"}, checks=checks)
    assert ours.sidecar == charts.container(theirs, NAME)
    assert ours.spec["volumes"] == theirs["volumes"]


def test_so_do_the_secrets():
    names = {
        "ca": "ca-secret",
        "clientCertificate": "client-certificate-secret",
        "token": "token-secret",
    }
    ours = converted(
        workload("Deployment", with_grpc_probes()), **dict.fromkeys(names.values(), "a")
    )
    theirs = from_the_chart(secrets={key: {"name": "a"} for key in names})
    assert ours.sidecar == charts.container(theirs, NAME)
    assert ours.spec["volumes"] == theirs["volumes"]


@pytest.mark.parametrize(
    "values", [{}, {"name": "health", "native": False, "probes": {"protocol": "grpc"}}]
)
def test_a_chart_that_has_the_sidecar_can_only_be_upgraded(values):
    text = charts.helm(program("helm"), "template", "shop", charts.DEMO, values={NAME: values})
    for action in (Action.ADD, Action.REMOVE):
        assert run(text, action=action).data.decode() == text
    upgraded = yaml.safe_load_all(run(text, action=Action.UPGRADE, log_level="debug").data)
    spec = charts.only(filter(None, upgraded), "Deployment")["spec"]["template"]["spec"]
    sidecar = charts.container(spec, values.get("name", NAME))
    assert sidecar["image"] == IMAGE
    assert {"name": "SIDECAR_LOG_LEVEL", "value": "debug"} in sidecar["env"]
