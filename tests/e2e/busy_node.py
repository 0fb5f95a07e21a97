"""Pods whose apps take all the CPU of a node, and what the kubelet's probes make of them."""

import re
import urllib.request
from collections import Counter
from decimal import Decimal

from prometheus_client.parser import text_string_to_metric_families

from sidecar.fleet.rules import amount
from tests.e2e.cluster import APP, kubectl, labelled, wait_for
from tests.fleet.inject.manifests import grpc, pod

# Every pod has load of its own, or its sidecar could use the share that its app requests. The load
# is niced, so that the app itself still answers at once. It ends by itself.
_APP_WITH_LOAD = """\
(until [ -e /tmp/go ]; do sleep 0.5; done
 for each in $(seq "$(nproc)"); do nice -n 19 timeout 600 sh -c 'while :; do :; done' & done) &
echo $$$$ >/tmp/pid
exec grpc-health-sidecar demo --app-only "$@"
"""
_TLS = "--tls-cert /pki/tls.crt --tls-key /pki/tls.key --tls-client-ca /pki/ca.crt"
_FOR_SIDECARS = Decimal("0.3")

PERIOD = 5
"""Of each readiness probe, as in the library chart."""
SECRET = "pki"
USER = 1000
"""The app's. It may signal only a sidecar that runs as the same."""


class Node:
    """The cluster's only one."""

    def __init__(self):
        (self.name,) = kubectl("get", "nodes", "--output=jsonpath={..metadata.name}").split()

    def wait_until_empty(self):
        """Of all but the cluster's own pods."""
        others = "--field-selector=metadata.namespace!=kube-system,status.phase=Running"
        names = "--output=jsonpath={..metadata.namespace}"

        def test_pods():
            return re.findall(r"e2e-\w+", kubectl("get", "pods", "--all-namespaces", others, names))

        wait_for(lambda: not test_pods(), lambda: f"the pods of {test_pods()} to go")

    def cpu_for_each_of(self, apps):
        """Requests that fill the node, so that a sidecar's request is all that it gets."""
        described = kubectl("describe", "node", self.name)
        total = kubectl("get", "node", self.name, "--output=jsonpath={.status.allocatable.cpu}")
        taken = re.search(r"Allocated resources:.*?cpu +(\S+)", described, re.DOTALL)[1]
        return f"{int((amount(total) - amount(taken) - _FOR_SIDECARS) * 1000 / apps)}m"

    def probe_results(self, running, probe):
        """The kubelet's own count of each result of the app's probe, such as "successful"."""
        url = f"{running.namespace.api}/api/v1/nodes/{self.name}/proxy/metrics/probes"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=60) as response:  # kubectl would take seconds to start
            text = response.read().decode()
        wanted = {
            "namespace": running.namespace.name,
            "pod": running.name,
            "container": APP,
            "probe_type": probe,
        }
        return Counter(
            {
                sample.labels["result"]: int(sample.value)
                for family in text_string_to_metric_families(text)
                for sample in family.samples
                if sample.name == "prober_probe_total" and wanted.items() <= sample.labels.items()
            }
        )


def busy_pod(name, demo, image, resources, *, mtls=False, liveness=False):
    """Each of its probes has Kubernetes' default `timeoutSeconds`, which is 1."""
    probes = {
        "startupProbe": grpc(50051, periodSeconds=2, failureThreshold=90),
        "readinessProbe": grpc(50051, periodSeconds=PERIOD),
    }
    if liveness:
        probes["livenessProbe"] = grpc(50051)
    app = demo(
        APP,
        image=image,
        command=["sh", "-c", _APP_WITH_LOAD, APP],
        args=_TLS.split() if mtls else [],
        resources=resources,
        volumeMounts=[{"name": "pki", "mountPath": "/pki"}],
        **probes,
    )
    annotations = {"run-as-user": str(USER)}
    if mtls:
        annotations |= {"ca-secret": SECRET, "client-certificate-secret": SECRET}
    manifest = pod(
        app,
        annotations=annotations,
        volumes=[{"name": "pki", "secret": {"secretName": SECRET}}],
        shareProcessNamespace=True,
        terminationGracePeriodSeconds=1,
    )
    return labelled(name, manifest)


def ticks(running):
    """The node's idle time and its whole time, so far."""
    first_line = running.exec(APP, "head", "-n1", "/proc/stat")
    user, nice, system, idle, waiting, *rest = map(int, first_line.split()[1:9])
    return idle + waiting, user + nice + system + idle + waiting + sum(rest)


def kill_sidecar(running):
    """From the app's container, so that it costs the sidecar's container no CPU."""
    found = running.exec(APP, "sh", "-c", "grep -slz '^serve$' /proc/[0-9]*/cmdline || true")
    (pid,) = re.findall(r"\d+", found)
    running.exec(APP, "sh", "-c", f"kill -KILL {pid}")


def freeze_app(running):
    running.exec(APP, "sh", "-c", 'kill -STOP "$(cat /tmp/pid)"')


def stop_serving(running):
    """Not with `demo --set`, which would go on for seconds after the app had changed."""
    request = r"PUT /state/not-serving HTTP/1.0\r\n\r\n"
    script = f"exec 3<>/dev/tcp/127.0.0.1/50052 && printf '{request}' >&3 && cat <&3"
    assert "200 OK" in running.exec(APP, "bash", "-c", script)
