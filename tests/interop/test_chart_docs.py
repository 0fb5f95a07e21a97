"""The docs' examples and tables, held to the chart."""

import re

import pytest
import yaml

from sidecar.fleet.rules import CPU_REQUEST, CPU_REQUEST_WITHOUT_LIVENESS
from tests.support import chart_docs, charts
from tests.support.docs import code_blocks
from tests.support.processes import ROOT
from tests.support.programs import program

REFERENCE = (ROOT / "docs/chart.md").read_text()


@pytest.mark.parametrize("helm", ["helm", "helm3"])
@pytest.mark.parametrize("example", chart_docs.VALUES, ids=lambda each: each.heading)
def test_documented_values_lint_and_render(helm, example, tmp_path):
    chart = chart_docs.chart(tmp_path, example.variant)
    charts.helm(program(helm), "lint", "--strict", chart, values=example.text)
    # Lint passes over a template's own refusal.
    deployment = charts.only(charts.render(program(helm), chart, example.text), "Deployment")
    spec = deployment["spec"]["template"]["spec"]
    assert charts.container(spec, charts.NAME)["restartPolicy"] == "Always"
    assert all("readinessProbe" in each for each in spec["containers"])


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_both_charts_lint_and_the_demo_renders_as_cloned(helm):
    charts.helm(program(helm), "lint", "--strict", charts.LIBRARY, charts.DEMO)
    kinds = [each["kind"] for each in charts.render(program(helm), charts.DEMO)]
    assert sorted(kinds) == ["Deployment", "Pod", "Service"]


def test_the_plain_manifest_is_what_the_chart_renders(tmp_path):
    objects = charts.render(
        program("helm"), chart_docs.chart(tmp_path), chart_docs.text("values.yaml")
    )
    spec = charts.only(objects, "Deployment")["spec"]["template"]["spec"]
    assert spec == yaml.safe_load(chart_docs.text("pod.yaml"))["spec"]


def test_the_reference_names_every_fragment_value_and_alert():
    source = "".join(each.read_text() for each in (charts.LIBRARY / "templates").iterdir())
    fragments = re.findall(r'define "(grpc-health-sidecar\.\w+)"', source)
    assert sorted(re.findall(r"^\| `(grpc-health-sidecar\.\w+)`", REFERENCE, re.M)) == sorted(
        fragments
    )
    alerts = re.findall(r"^(\w+):\n  alert: (\w+)", source, re.M)
    assert re.findall(r"^\| `(GrpcHealth\w+)` \| `(\w+)`", REFERENCE, re.M) == [
        (name, key) for key, name in alerts
    ]
    assert [key for key in charts.DEFAULTS if f"`{key}`" not in REFERENCE] == []
    assert f"limit below {charts.memory_floor()}Mi" in REFERENCE
    assert f"`auto`: {CPU_REQUEST}," in REFERENCE
    assert f"or {CPU_REQUEST_WITHOUT_LIVENESS} if no liveness" in REFERENCE


class NoDuplicates(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        keys = [key.value for key, _ in node.value]
        assert len(keys) == len(set(keys)), keys
        return super().construct_mapping(node, deep)


@pytest.mark.parametrize("helm", ["helm", "helm3"])
@pytest.mark.parametrize("native", [True, False])
def test_the_recipe_for_helms_own_scaffold(helm, native, tmp_path):
    chart = tmp_path / "shop"
    charts.helm(program(helm), "create", chart)
    (chart / "charts" / charts.NAME).symlink_to(charts.LIBRARY)
    with (chart / "Chart.yaml").open("a") as file:
        file.write(chart_docs.text("Chart.yaml"))
    template = chart / "templates/deployment.yaml"
    for hunk in "".join(code_blocks("choosing.md", "diff")).split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("\n" + "".join(x[1:] for x in lines if x[0] != sign) for sign in "+-")
        assert template.read_text().count(old) == 1
        template.write_text(template.read_text().replace(old, new))

    checks = [{"grpc": {}, "probes": ["startup", "readiness", "liveness"]}]
    own = {"podAnnotations": {"a": "b"}, "volumes": [{"name": "data", "emptyDir": {}}]}
    for values, added in (({}, 0), (own | charts.under_library({"checks": checks}), 2)):
        values.setdefault(charts.NAME, {})["native"] = native
        text = charts.helm(program(helm), "template", "shop", chart, values=values)
        objects = filter(None, yaml.load_all(text, NoDuplicates))
        pod = charts.only(objects, "Deployment")["spec"]["template"]
        assert charts.container(pod["spec"], charts.NAME)
        assert charts.container(pod["spec"], "shop")["livenessProbe"]["httpGet"]["port"] == 8099
        assert pod["metadata"]["labels"][f"{charts.NAME}/present"] == "true"
        assert len(pod["metadata"]["annotations"] or ()) == added
        assert len(pod["spec"]["volumes"]) == 1 + added
