"""Small manifests for the tests of `inject`, and a handle on what it makes of them."""

import io
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import yaml

from sidecar import cli
from sidecar.fleet.inject.manifests.files import Input, inject
from sidecar.fleet.inject.options import read_default
from sidecar.fleet.inject.pod.actions import Action, InjectRequest
from sidecar.fleet.rules import WATCHDOG

IMAGE = "grpc-health-sidecar:test"
NAME = "grpc-health-sidecar"
NO_TOKEN = f"{NAME}-no-token"
ALWAYS = [
    {"name": "SIDECAR_WAIT_FOR_FILES", "value": "true"},
    {"name": "SIDECAR_WATCHDOG", "value": WATCHDOG},
]


def grpc(port=8400, service=None, **timing):
    return {"grpc": {"port": port} | ({"service": service} if service else {}), **timing}


def tool(*flags, **timing):
    return {"exec": {"command": ["/bin/grpc_health_probe", *flags]}, **timing}


def app(name="app", **fields):
    return {"name": name, "image": "shop:1", **fields}


def pod(*containers, annotations=None, **spec):
    metadata = {"name": "shop"}
    if annotations:
        metadata["annotations"] = {f"{NAME}/{key}": text for key, text in annotations.items()}
    spec = {"containers": list(containers), **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def workload(kind, *containers, **spec):
    """Complete enough for an API server."""
    template = pod(*containers, **spec)
    if kind == "Pod":
        return template
    labels = {"app": "shop"}
    metadata = {"labels": labels, "annotations": template["metadata"].get("annotations", {})}
    body = {"template": {"metadata": metadata, "spec": template["spec"]}}
    if kind.endswith("Job"):
        template["spec"]["restartPolicy"] = "Never"
    else:
        body["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    if kind == "CronJob":
        body = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": body}}
    version = "batch/v1" if "Job" in kind else "v1" if "Controller" in kind else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "shop"}, "spec": body}


KINDS = "Pod Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Job CronJob".split()  # noqa: SIM905


def pod_of(found):
    if found["kind"] == "CronJob":
        return found["spec"]["jobTemplate"]["spec"]["template"]
    return found["spec"].get("template", found)


def run(*contents, action=Action.ADD, **options):
    """Text or bytes through `inject`."""
    defaults = {}
    for name, text in {"image": IMAGE, **options}.items():
        defaults |= read_default(name, text, "--set")
    data = [each.encode() if isinstance(each, str) else each for each in contents]
    return inject([Input("in.yaml", each) for each in data], InjectRequest(defaults, action))


def command(text, *flags, code=0):
    """The whole command, in this process, with `text` as its standard input."""
    stdin, stdout = (io.TextIOWrapper(io.BytesIO(data)) for data in (text.encode(), b""))
    with (
        mock.patch("sys.stdin", stdin),
        mock.patch.dict("os.environ"),
        redirect_stdout(stdout),
        redirect_stderr(io.StringIO()) as stderr,
    ):
        status = cli.main(["inject", *flags])
    assert status == code, stderr.getvalue()
    return SimpleNamespace(stdout=stdout.buffer.getvalue().decode(), stderr=stderr.getvalue())


def converted(found, **options):
    """With liveness on the sidecar too."""
    return Injected(found, keep_liveness="false", **options)


def _containers(spec):
    return [*spec.get("initContainers", []), *spec["containers"]]


class Injected:
    """One object after `inject`. It also holds that an upgrade adds nothing, and removal undoes."""

    def __init__(self, found, **options):
        text = yaml.safe_dump(found, sort_keys=False)
        output = run(text, **options)
        assert run(output.data, **options).data == output.data
        if NAME not in {each["name"] for each in _containers(pod_of(found)["spec"])}:
            assert run(output.data, action=Action.UPGRADE, **options).data == output.data
            assert yaml.safe_load(run(output.data, action=Action.REMOVE).data) == found
        self.unchanged = output.data == text.encode()
        self.report = "\n".join(output.report)
        self.warnings = "\n".join(line for line in output.report if "warning" in line)
        self.object = yaml.safe_load(output.data)
        self.pod = pod_of(self.object)
        self.spec = self.pod["spec"]
        self.containers = {each["name"]: each for each in _containers(self.spec)}

    @property
    def sidecar(self):
        return self.containers[NAME]

    @property
    def settings(self):
        """But for those that every sidecar has."""
        return {
            each["name"].removeprefix("SIDECAR_").lower().replace("_", "-"): each["value"]
            for each in self.sidecar["env"]
            if each["name"].startswith("SIDECAR_") and each not in ALWAYS
        }

    @property
    def mounts(self):
        """The sidecar's, but for the one that keeps the token out."""
        return [each for each in self.sidecar.get("volumeMounts", []) if each["name"] != NO_TOKEN]

    def volume(self, mount):
        (found,) = (each for each in self.spec["volumes"] if each["name"] == mount["name"])
        return {key: value for key, value in found.items() if key != "name"}

    @property
    def file(self):
        return self.pod["metadata"]["annotations"][f"{NAME}/config"]

    @property
    def checks(self):
        return {each["name"]: each for each in yaml.safe_load(self.file)["checks"]}

    def path(self, probe, container="app"):
        return self.containers[container][f"{probe}Probe"]["httpGet"]["path"]
