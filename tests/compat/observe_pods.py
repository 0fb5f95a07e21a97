"""What the charts and `inject` make of stored values and manifests, as plain values."""

import json
import re
import tempfile

import yaml

from tests.compat import documented
from tests.compat.changes import POLICY_STEPS
from tests.support import charts
from tests.support.api_server import api_server
from tests.support.pods import config_of
from tests.support.processes import run_command, wait_for
from tests.support.programs import program

MONITORING = charts.LIBRARY.with_name(f"{charts.NAME}-monitoring")
OWN_TEXTS = [f"{charts.NAME}/{name}" for name in ("config", "original", "skipped-because")]
"""Annotations whose wording is the product's own affair."""


def manifests(stored):
    """The settings that the sidecar of each injected pod starts with."""
    found = {}
    for path in stored.glob("manifests/*"):
        document = yaml.safe_load(path.read_text())
        found[path.name] = documented.settings(
            config_of(document["spec"].get("template", document))
        )
        again = run_command("inject", "--image=example/sidecar:0.1.0", path)
        found[path.name]["stays"] = (again.returncode, again.stdout) == (0, path.read_text())
    return found


def injected(stored):
    """What becomes of Deployments that carry that release's record of their original."""
    text = (stored / "inject/injected.yaml").read_text()
    upgraded = _inject(text, "--upgrade", "--image=example/sidecar:next")
    return {
        "as stored": {
            name: documented.settings(config_of(pod)) for name, pod in _templates(text).items()
        },
        "stays": _inject(text, "--image=example/sidecar:next") == text,
        "removed": _inject(text, "--remove").splitlines(),
        "upgraded": {name: _pod(pod) for name, pod in _templates(upgraded).items()},
        "upgraded and removed": list(yaml.safe_load_all(_inject(upgraded, "--remove"))),
        "taken for edited": _taken_for_edited(text),
    }


def _taken_for_edited(text):
    """The Deployments in which `--upgrade` warns of edits, going by the record's checksum."""
    report = run_command("inject", "--upgrade", "--image=example/sidecar:next", input=text).stderr
    return sorted(set(re.findall(r"Deployment/([\w-]+): .*\bedits?\b", report)))


def _inject(text, *flags):
    done = run_command("inject", *flags, input=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _templates(text):
    return {each["metadata"]["name"]: each["spec"]["template"] for each in yaml.safe_load_all(text)}


def values(stored):
    """The demo's objects, less the timings of the sidecar's probes, which follow measurement."""
    found = {}
    for path in stored.glob("values/*"):
        text = path.read_text()
        objects = charts.render(program("helm"), charts.DEMO, charts.under_library(text))
        pod = charts.only(objects, "Deployment")["spec"]["template"]["spec"]
        own = charts.container(pod, yaml.safe_load(text).get("name", charts.NAME))
        if "sidecarProbes" not in text:
            for probe in own.keys() & {"startupProbe", "livenessProbe"}:
                own[probe] = own[probe]["httpGet"]
        found[path.name] = {
            each["kind"]: _by_name(each) for each in objects if each["kind"] != "Pod"
        }
    return found


def monitoring(stored):
    """The monitoring chart's objects, less the dashboard and the alerts' expressions."""
    found = {}
    for path in stored.glob("monitoring/*"):
        objects = charts.render(program("helm"), MONITORING, path.read_text())
        for each in objects:
            each["data"] = list(each.get("data", ()))
            for group in each.get("spec", {}).get("groups", ()):
                for rule in group["rules"]:
                    del rule["expr"]
        found[path.name] = {each["kind"]: _by_name(each) for each in objects}
    return found


def audited(stored):
    """The form of `audit`'s JSON, for pods that the release's policy admitted."""
    done = run_command("audit", "--format=json", stored / "policy/admitted.json")
    workloads = json.loads(done.stdout)["workloads"]
    findings = [finding for each in workloads for finding in each["findings"]]
    return {"workload": _types(workloads[0]), "finding": _types(findings[0])}


def _types(mapping):
    return {key: type(value).__name__ for key, value in mapping.items()}


def policy(stored):
    """What a real API server makes of the stored pods, after an upgrade to each file of values."""
    pods = list(yaml.safe_load_all((stored / "policy/pods.yaml").read_text()))
    found = {}
    with tempfile.TemporaryDirectory() as directory, api_server(directory) as server:
        namespace = server.namespace("shop")
        for path in sorted(stored.glob("policy/values/*")):
            ring = yaml.safe_load(path.read_text()).get("ring", "enabled")
            label = f"{charts.NAME}/inject={ring}"
            server.kubectl("label", "namespace", namespace, label, "--overwrite")
            upgrade = ("upgrade", "--install", "sidecar", charts.POLICY, "--values", path)
            server.helm(*upgrade, *POLICY_STEPS.get(f"{stored.name} > {path.name}", ()))
            _wait_for_image(server, namespace, pods[0], f"example/{path.stem}")
            found[path.name] = {
                pod["metadata"]["name"]: _pod(server.admit(namespace, pod)) for pod in pods
            }
    return found


def _wait_for_image(server, namespace, pod, repository):
    """A policy takes some seconds to act. Each file of values names a repository of its own."""
    wait_for(
        lambda: repository in json.dumps(server.admit(namespace, pod)),
        f"the policy to give {repository}",
        timeout=60,
        pause=0.2,
    )


def _pod(pod):
    """A pod, with the sidecar's settings in place of the ways that they reach it."""
    labels, settings = pod["metadata"].get("labels", {}), None
    if f"{charts.NAME}/present" in labels:
        settings = documented.settings(config_of(pod))
        own = charts.container(pod["spec"], charts.NAME)
        own["env"] = {each["name"]: each for each in own["env"] if "SIDECAR_" not in each["name"]}
    annotations = pod["metadata"].get("annotations") or {}
    return {
        "labels": labels,
        "annotations": {key: text for key, text in annotations.items() if key not in OWN_TEXTS},
        "spec": _by_name(pod["spec"]),
        "settings": settings,
    }


def _by_name(value):
    """Lists of named things become mappings, so that a release may add to them."""
    if isinstance(value, dict):
        return {key: _by_name(each) for key, each in value.items()}
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        names = [each.get("name", each.get("alert")) for each in value]
        if all(names):
            return {
                name: _by_name({k: v for k, v in each.items() if k != "annotations"})
                for name, each in zip(names, value, strict=True)
            }
    return value
