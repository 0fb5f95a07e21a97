"""The cluster that KUBECONFIG names, reached only through kubectl and helm."""

import copy
import json
import socket
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import yaml

from tests.support import charts, processes
from tests.support.programs import program

APP, SIDECAR = "app", charts.NAME
"""The names of the two containers."""

RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "runAsGroup": 1000,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}

FIND_THE_SIDECAR = """
import pathlib
for process in pathlib.Path("/proc").glob("[0-9]*"):
    try:
        if (process / "cmdline").read_text().endswith("/grpc-health-sidecar\\0serve\\0"):
            print(process.name)
    except OSError:  # it has ended
        pass
"""


class KubectlError(AssertionError):
    pass


class Reply(NamedTuple):
    status: int
    text: str


def wait_for(condition, what, timeout=180):
    """Slower than the usual polling, and slower still where a look is costly, as one that runs
    kubectl is. Otherwise the tests would take the CPU that the pods are waiting for."""

    def look():
        began = time.monotonic()
        value = condition()
        if not value:
            time.sleep(min(3 * (time.monotonic() - began), 4))
        return value

    return processes.wait_for(look, what, timeout, pause=0.5)


def labelled(name, found):
    """A Pod or a workload, renamed, whose pods have the label app=NAME."""
    found = copy.deepcopy(found)
    found["metadata"]["name"] = name
    found["spec"].get("template", found)["metadata"]["labels"] = {"app": name}
    if "selector" in found["spec"]:
        found["spec"]["selector"] = {"matchLabels": {"app": name}}
    return found


def is_this_machine(address):
    with socket.socket() as sock:
        try:
            sock.bind((address, 0))
        except OSError:
            return False
    return True


def kubectl(*arguments, stdin=None):
    done = subprocess.run(
        [program("kubectl"), *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=240,
    )
    if done.returncode != 0:
        raise KubectlError(
            f"kubectl {arguments}: exit {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done.stdout


@dataclass(frozen=True)
class Namespace:
    name: str
    api: str
    """The URL of a `kubectl proxy`."""
    image: str

    def kubectl(self, *arguments, stdin=None):
        return kubectl("--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments, values=None):
        return charts.helm(program("helm"), "--namespace", self.name, *arguments, values=values)

    def apply(self, manifests, *arguments):
        """`manifests` is YAML text, or a list of objects."""
        text = manifests if isinstance(manifests, str) else yaml.safe_dump_all(manifests)
        return self.kubectl("apply", "--filename", "-", *arguments, stdin=text)

    def secret(self, name, files):
        """From a mapping of keys to paths."""
        sources = [f"--from-file={key}={path}" for key, path in files.items()]
        self.kubectl("create", "secret", "generic", name, *sources)

    def install(self, release, sidecar=None, chart=charts.DEMO, **values):
        """Install or upgrade, without waiting. `sidecar` holds the library's values."""
        self.helm("upgrade", "--install", release, chart, values=values | self._values(sidecar))

    def render(self, sidecar=None):
        """The demo chart's objects, for a release named shop."""
        return charts.render(program("helm"), charts.DEMO, self._values(sidecar))

    def _values(self, sidecar):
        repository, _, tag = self.image.rpartition(":")
        return {charts.NAME: {"image": {"repository": repository, "tag": tag}} | (sidecar or {})}

    def request(self, path, group="api/v1"):
        url = f"{self.api}/{group}/namespaces/{self.name}/{path}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(url, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.read().decode())

    def get(self, path, group="api/v1"):
        reply = self.request(path, group)
        assert reply.status == 200, reply
        return json.loads(reply.text)

    def pods(self, selector):
        """Those that are not being deleted."""
        found = [each["metadata"] for each in self.get(f"pods?labelSelector={selector}")["items"]]
        return [Pod(self, each["name"]) for each in found if "deletionTimestamp" not in each]

    def pod(self, release=None, selector=None):
        """The one pod of a release, or with a label, once it exists."""
        selector = selector or f"app.kubernetes.io/instance={release}"
        (pod,) = wait_for(
            lambda: len(pods := self.pods(selector)) == 1 and pods,
            lambda: f"one pod with {selector}:\n{self.kubectl('get', 'events')}",
        )
        return pod

    def rolled_out(self, name):
        """The one pod of a Deployment whose pods have the label app=NAME, once it is Ready."""
        self.kubectl("rollout", "status", f"deployment/{name}", "--timeout=200s")
        return self.pod(selector=f"app={name}").wait_ready()

    def update_secret(self, name, files, pod):
        """A change to the pod makes the kubelet refresh its volumes now, not in a minute or two."""
        patch = {"stringData": files}
        self.kubectl("patch", "secret", name, "--patch", json.dumps(patch))
        self.kubectl("annotate", "--overwrite", "pod", pod.name, f"changed={time.time()}")

    def ready_endpoints(self, service):
        """The names of the pods that the Service sends traffic to."""
        path = f"endpointslices?labelSelector=kubernetes.io/service-name={service}"
        return [
            endpoint["targetRef"]["name"]
            for each in self.get(path, "apis/discovery.k8s.io/v1")["items"]
            for endpoint in each["endpoints"] or []
            if endpoint["conditions"]["ready"]
        ]


@dataclass(frozen=True)
class Pod:
    namespace: Namespace
    name: str

    def get(self):
        return self.namespace.get(f"pods/{self.name}")

    def exists(self):
        return self.namespace.request(f"pods/{self.name}").status != 404

    def status(self, container):
        """Empty until the kubelet has seen the pod."""
        status = self.get()["status"]
        both = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return next((each for each in both if each["name"] == container), {})

    def restarts(self, container):
        return self.status(container)["restartCount"]

    def ready(self):
        conditions = self.get()["status"].get("conditions", [])
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    def seconds_to_ready(self, container):
        """From the start of this container, by the kubelet's clock."""
        (ready,) = (each for each in self.get()["status"]["conditions"] if each["type"] == "Ready")
        times = self.status(container)["state"]["running"]["startedAt"], ready["lastTransitionTime"]
        start, end = map(datetime.fromisoformat, times)
        return (end - start).total_seconds()

    def wait(self, condition, what):
        """A failure shows the pod's description and logs."""
        return wait_for(condition, lambda: f"{what}:\n{self.describe()}")

    def wait_ready(self):
        self.wait(self.ready, "the pod to be Ready")
        return self

    def ask(self, path, port=8099):
        """An HTTP GET to the pod, by way of the API server."""
        return self.namespace.request(f"pods/{self.name}:{port}/proxy{path}")

    def passes(self, probe):
        """How many requests for this probe the current sidecar has answered with a pass."""
        series = f'sidecar_probe_requests_total{{code="200",probe="{probe}"}} '
        scrape = self.wait(lambda: (got := self.ask("/metrics")).status == 200 and got, "a scrape")
        lines = scrape.text.splitlines()
        return sum(float(line.removeprefix(series)) for line in lines if line.startswith(series))

    def exec(self, container, *command):
        return self.namespace.kubectl("exec", self.name, "--container", container, "--", *command)

    def python(self, container, script, *arguments):
        """Both images have Python, and only one has a shell."""
        return self.exec(container, "/opt/sidecar/bin/python", "-c", script, *arguments)

    def read(self, container, path):
        return self.python(container, "import sys; print(open(sys.argv[1]).read(), end='')", path)

    def set_state(self, state, *flags, container=APP):
        """Of a `demo --app-only`."""
        self.exec(container, "grpc-health-sidecar", "demo", "--set", state, *flags)

    def sidecar_image(self):
        """None if the pod has no sidecar."""
        found = self.get()["spec"].get("initContainers", [])
        return next((each["image"] for each in found if each["name"] == SIDECAR), None)

    def signal_sidecar(self, signal):
        """Needs shareProcessNamespace: PID 1 ignores SIGKILL and SIGSTOP from its own namespace."""
        pid = int(self.python(SIDECAR, FIND_THE_SIDECAR))
        self.python(APP, f"import os, signal; os.kill({pid}, signal.SIG{signal})")

    def log(self, container=SIDECAR):
        """Not through kubectl, which takes too much CPU for a test to poll with it."""
        reply = self.namespace.request(f"pods/{self.name}/log?container={container}")
        assert reply.status == 200, reply
        return reply.text

    def events(self):
        found = self.namespace.get(f"events?fieldSelector=involvedObject.name={self.name}")
        return "\n".join(f"{each['reason']}: {each.get('message')}" for each in found["items"])

    def describe(self):
        text = self.namespace.kubectl("describe", "pod", self.name)
        try:
            return text + self.namespace.kubectl("logs", self.name, "--all-containers", "--prefix")
        except KubectlError as error:
            return f"{text}{error}"
