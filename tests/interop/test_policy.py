"""The policy's chart under Helm alone. test_policy_values.py has it on an API server."""

import shutil

import pytest

from sidecar.fleet import rules
from tests.support import charts
from tests.support.programs import program

GROUP = "admissionregistration.k8s.io"
LASTING = (f"--set={charts.NAME}.image.repository=example/sidecar", "--no-hooks")


def render(helm, values=None, versions=("v1",)):
    flags = [f"--api-versions={GROUP}/{each}/MutatingAdmissionPolicy" for each in versions]
    return charts.render(program(helm), charts.POLICY, values, *flags, *LASTING)


@pytest.mark.parametrize("helm", ["helm", "helm3"])
@pytest.mark.parametrize("versions", [["v1"], ["v1beta1"], ["v1", "v1beta1"]])
def test_it_takes_the_best_version_that_the_cluster_has_and_leaves_nothing_running(helm, versions):
    objects = render(helm, versions=versions)
    assert sorted((each["apiVersion"], each["kind"]) for each in objects) == [
        (f"{GROUP}/{versions[0]}", "MutatingAdmissionPolicy"),
        (f"{GROUP}/{versions[0]}", "MutatingAdmissionPolicyBinding"),
    ]
    assert charts.only(objects, "MutatingAdmissionPolicy")["spec"]["failurePolicy"] == "Ignore"


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_a_cluster_with_neither_is_named(helm):
    with pytest.raises(charts.HelmError, match="this cluster has no MutatingAdmissionPolicy"):
        render(helm, versions=["v1alpha1"])


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"settings": {"target": ":1"}}, "settings.target cannot apply"),
        ({"checks": [{"grpc": {}}]}, "checks cannot apply"),
        ({"probes": {"protocol": "grpc"}}, "probes.protocol cannot apply"),
        ({"resources": {"limits": {"memory": "60Mi"}}}, rules.MEMORY_FLOOR),
        ({"settings": {"cache-tll": "1s"}}, "cache-tll"),
    ],
)
def test_a_value_that_it_cannot_honour_is_refused(values, named):
    with pytest.raises(charts.HelmError, match=named):
        render("helm", charts.under_library(values))


def test_its_expressions_stay_short_enough_to_read():
    spec = charts.only(render("helm"), "MutatingAdmissionPolicy")["spec"]
    parts = spec["variables"] + [each["jsonPatch"] for each in spec["mutations"]]
    expressions = [each["expression"] for each in parts]
    assert len(spec["variables"]) <= 73
    assert sum(map(len, expressions)) < 35_000
    assert max(len(line) for each in expressions for line in each.splitlines()) <= 170


def test_it_can_be_switched_off():
    assert render("helm", charts.under_library({"enabled": False})) == []


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_its_dependency_is_found_where_links_are_dropped(helm, tmp_path, monkeypatch):
    """As Flux drops them."""
    for home in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{home}_HOME", str(tmp_path / home))
    chart = tmp_path / charts.POLICY.name
    shutil.copytree(charts.POLICY, chart, ignore=shutil.ignore_patterns("charts"))
    shutil.copytree(charts.LIBRARY, tmp_path / charts.NAME)
    charts.helm(program(helm), "dependency", "build", chart)
    assert charts.render(program(helm), chart, None, *charts.HAS_POLICIES, *LASTING) == render(helm)
