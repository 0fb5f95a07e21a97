"""`checks` as values, and a pod with two apps."""

import pytest

from tests.e2e.cluster import SIDECAR
from tests.support import charts

TWO_APPS = """\
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/instance: {{ .Release.Name }}}
  annotations: {{- include "grpc-health-sidecar.podAnnotations" . | nindent 4 }}
spec:
  initContainers: {{- include "grpc-health-sidecar.initContainer" . | nindent 4 }}
  containers:
    {{- range $name, $port := dict "orders" 7001 "billing" 7002 }}
    - name: {{ $name }}
      image: {{ include "grpc-health-sidecar.image" $ }}
      args: [demo, --app-only, "--app-listen={{ $port }}", "--control={{ add $port 100 }}"]
      securityContext: {{ (index $.Values "grpc-health-sidecar").securityContext | toJson }}
      {{- include "grpc-health-sidecar.probes" (dict "root" $ "container" $name) | nindent 6 }}
    {{- end }}
  volumes: {{- include "grpc-health-sidecar.volumes" . | nindent 4 }}
"""
EVERY_PROBE = ["startup", "readiness", "liveness"]
APP_CHECK = {"name": "app", "grpc": {}, "probes": EVERY_PROBE}


@pytest.fixture(scope="module", autouse=True)
def releases(namespace, tmp_path_factory):
    namespace.install("rolling", {"checks": [APP_CHECK]})
    chart = charts.consumer(tmp_path_factory.mktemp("chart"), TWO_APPS)
    for protocol in ("http", "grpc"):
        values = {
            "checks": [
                {"name": "orders", "grpc": {"target": "$(POD_IP):7001"}, "probes": EVERY_PROBE},
                {"name": "orders' control?", "tcp": {"address": ":7101"}},
                {"name": "billing", "grpc": {"target": ":7002"}, "probes": EVERY_PROBE},
            ],
            "appContainers": {
                "orders": {"checks": ["orders", "orders' control?"]},
                "billing": {"checks": ["billing"]},
            },
            "probes": {
                "protocol": protocol,
                "liveness": {"periodSeconds": 2, "failureThreshold": 3},
            },
        }
        namespace.install(protocol, values, chart)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_only_the_container_that_failed_is_restarted(namespace, protocol):
    pod = namespace.pod(protocol).wait_ready()
    pod.set_state("down", "--control=7102", container="billing")
    pod.wait(lambda: pod.restarts("billing") == 1, "the restart of billing")
    pod.wait_ready()
    assert (pod.restarts("orders"), pod.restarts(SIDECAR)) == (0, 0)


def test_a_change_of_checks_rolls_the_pods_and_leaves_the_old_one_its_own(namespace):
    old = namespace.pod("rolling").wait_ready()

    def upgrade(exit_status):
        # Both images have Python. Only one has `true` and `false`.
        program = {"command": ["python", "-S", "-c", f"raise SystemExit({exit_status})"]}
        namespace.install("rolling", {"checks": [APP_CHECK, {"name": "new", "exec": program}]})

    upgrade(exit_status=1)
    selector = "app.kubernetes.io/instance=rolling"
    (stuck,) = old.wait(lambda: set(namespace.pods(selector)) - {old}, "a second pod")
    failed = "[-]new failed: not_serving"
    stuck.wait(lambda: failed in stuck.ask("/readyz").text, "the new check to fail")
    assert "new" not in old.read(SIDECAR, "/etc/grpc-health-sidecar/config/config.yaml")
    assert old.ready()

    upgrade(exit_status=0)
    namespace.kubectl("rollout", "status", "deployment/rolling", "--timeout=180s")
    assert "[+]app ok\n[+]new ok\n" in namespace.pod("rolling").ask("/readyz?verbose").text
