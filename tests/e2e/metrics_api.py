"""A stand-in for metrics-server, which tells the real autoscaler of a constant demand.

A pod serves the API, and repeats whatever it was last sent for each label selector. A thread here
keeps sending it the figures: each workload's demand, shared among its ready pods.
"""

import json
import threading
import urllib.request
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from tests.e2e.cluster import APP, SIDECAR, kubectl, labelled, wait_for
from tests.fleet.inject.manifests import pod
from tests.support.pki import Authority

GROUP, VERSION, PORT = "metrics.k8s.io", "v1beta1", 8443
SIDECAR_USE = "3m"

SERVER = f"""
import http.server, json, ssl, urllib.parse
pods = {{}}

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        pods.update(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply(200, {{}})

    def do_GET(self):
        url, api = urllib.parse.urlsplit(self.path), "{GROUP}/{VERSION}"
        if url.path == "/apis/" + api:
            kind = dict(name="pods", namespaced=True, kind="PodMetrics", verbs=["get"])
            self.reply(200, dict(kind="APIResourceList", groupVersion=api, resources=[kind]))
        elif url.path.endswith("/pods"):
            items = pods.get(dict(urllib.parse.parse_qsl(url.query)).get("labelSelector"), [])
            self.reply(200, dict(kind="PodMetricsList", apiVersion=api, items=items))
        else:
            self.reply(404, {{}})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

http.server.ThreadingHTTPServer.request_queue_size = 128  # the API server asks in bursts
server = http.server.ThreadingHTTPServer(("", {PORT}), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/tls/crt", "/tls/key")
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"""


@contextmanager
def constant_demand(namespace, demo, directory, millicores):
    """`millicores` is by the label `app` of each workload's pods."""
    address = _start_server(namespace, demo, directory)
    # An ExternalName, since the cluster may have no kube-proxy.
    namespace.kubectl("create", "service", "externalname", "metrics", f"--external-name={address}")
    service = {"namespace": namespace.name, "name": "metrics", "port": PORT}
    registration = {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": f"{VERSION}.{GROUP}"},
        "spec": {"group": GROUP, "version": VERSION, "service": service}
        | {"insecureSkipTLSVerify": True, "groupPriorityMinimum": 100, "versionPriority": 100},
    }
    # `create` fails if the cluster has a metrics-server, where `apply` would replace it.
    kubectl("create", "--filename=-", stdin=json.dumps(registration))
    done = threading.Event()

    def feed():
        while not done.wait(1):
            with suppress(OSError):  # a busy node can time one out, and the next will do
                _send(namespace, millicores)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        done.set()
        feeder.join()
        kubectl("delete", "apiservice", f"{VERSION}.{GROUP}")


def _start_server(namespace, demo, directory):
    cert, key = Authority(directory).issue()
    namespace.secret("metrics", {"crt": cert, "key": key})
    server = demo(
        APP,
        command=["/opt/sidecar/bin/python", "-c", SERVER],
        args=[],
        volumeMounts=[{"name": "tls", "mountPath": "/tls"}],
    )
    volumes = [{"name": "tls", "secret": {"secretName": "metrics"}}]
    found = pod(server, volumes=volumes, terminationGracePeriodSeconds=1)
    namespace.apply([labelled("metrics", found)])
    path = f"pods/https:metrics:{PORT}/proxy/apis/{GROUP}/{VERSION}"
    wait_for(lambda: namespace.request(path).status == 200, "the metrics API")
    return namespace.get("pods/metrics")["status"]["podIP"]


def _send(namespace, millicores):
    figures = {}
    for name, demand in millicores.items():
        pods = namespace.get(f"pods?labelSelector=app={name}")["items"]
        ready = [each for each in pods if _takes_traffic(each)]
        figures[f"app={name}"] = [_usage(each, demand / len(ready)) for each in ready]
    url = f"{namespace.api}/api/v1/namespaces/{namespace.name}/pods/https:metrics:{PORT}/proxy/"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(url, json.dumps(figures).encode(), timeout=60).close()


def _takes_traffic(found):
    conditions = {each["type"]: each["status"] for each in found["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in found["metadata"]


def _usage(found, millicores):
    use = {APP: f"{round(millicores)}m"}
    if found["spec"].get("initContainers"):
        use[SIDECAR] = SIDECAR_USE
    return {
        "metadata": {key: found["metadata"][key] for key in ("name", "namespace")},
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "window": "1s",
        "containers": [{"name": name, "usage": {"cpu": cpu}} for name, cpu in use.items()],
    }
