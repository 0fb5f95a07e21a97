"""Helm on our charts, and on throwaway charts that consume the library."""

import subprocess
import textwrap

import yaml

from sidecar.fleet import rules
from tests.support.processes import ROOT

NAME = "grpc-health-sidecar"
LIBRARY = ROOT / "charts" / NAME
DEMO = ROOT / "charts/demo"
POLICY = ROOT / f"charts/{NAME}-policy"
HAS_POLICIES = ("--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
DEFAULTS = yaml.safe_load((LIBRARY / "values.yaml").read_text())
VERSION = yaml.safe_load((LIBRARY / "Chart.yaml").read_text())["version"]


class HelmError(AssertionError):
    pass


def helm(program, *arguments, values=None):
    """`values` is a mapping, or YAML as a person would type it."""
    if values is not None:
        arguments += ("--values", "-")
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=values if isinstance(values, str) else yaml.safe_dump(values),
        capture_output=True,
        text=True,
        timeout=300,
    )
    if done.returncode != 0:
        raise HelmError(done.stdout + done.stderr)
    return done.stdout


def render(program, chart, values=None, *arguments):
    """The objects of a release named shop."""
    text = helm(program, "template", "shop", chart, *arguments, values=values)
    return [each for each in yaml.safe_load_all(text) if each]


def under_library(values):
    """The library's values, a mapping or YAML, as the values of a chart that depends on it."""
    if isinstance(values, str):
        return f"{NAME}:\n{textwrap.indent(values, '  ')}"
    return {NAME: values}


def demo_pod(program, values):
    """The demo's pod template, for these values of the library."""
    return only(render(program, DEMO, under_library(values)), "Deployment")["spec"]["template"]


def consumer(directory, template, aliases=(None,), library=LIBRARY):
    """Make a chart of one template that depends on the library, once for each alias."""
    needs = [{"name": NAME, "version": VERSION} | ({"alias": a} if a else {}) for a in aliases]
    chart = {"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": needs}
    (directory / "charts").mkdir(parents=True)
    (directory / "charts" / library.name).symlink_to(library)
    (directory / "Chart.yaml").write_text(yaml.safe_dump(chart))
    (directory / "templates").mkdir()
    (directory / "templates/deployment.yaml").write_text(template)
    return directory


def only(objects, kind):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def container(pod_spec, name):
    both = (pod_spec.get("initContainers") or []) + pod_spec["containers"]
    (found,) = (each for each in both if each["name"] == name)
    return found


def memory_floor():
    """The smallest limit that the chart allows, in MiB."""
    return int(rules.amount(rules.MEMORY_FLOOR) / 2**20)
