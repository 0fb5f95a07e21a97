"""Changes a pod as a service mesh's injector would, on a cluster that has no mesh.

What matters to the sidecar is when the pod's traffic is redirected, when the proxy starts, and
whether the kubelet's probes are moved to the proxy's agent. ORDERS has the five ways in which Istio
and Linkerd arrange those. The redirect is real iptables, and the proxy is mesh_proxy.py.
"""

import copy
import json
import shutil
from pathlib import Path
from typing import NamedTuple

PYTHON = "/opt/sidecar/bin/python"
PROXY = "mesh-proxy"
PROXY_DELAY = 45
"""Longer than the sidecar's own liveness probe would take to give up, but for its initial delay."""

INBOUND_PORT, OUTBOUND_PORT, AGENT_PORT = 15006, 15001, 15020

RULES = [
    f"-A PREROUTING -p tcp ! --dport {AGENT_PORT} -j REDIRECT --to-ports {INBOUND_PORT}",
    # Both meshes leave alone what goes over lo, as a call to the pod's own address does. Nothing
    # listens on the outbound port, so any other call from the pod fails.
    "-A OUTPUT -o lo -j RETURN",
    f"-A OUTPUT -p tcp -j REDIRECT --to-ports {OUTBOUND_PORT}",
]
APPLY_RULES = """\
import subprocess, sys
for rule in sys.argv[1:]:
    subprocess.run(["/mesh/iptables", "-t", "nat", *rule.split()], check=True)
"""
WAIT_FOR_PROXY = f"""\
import socket, time
while socket.socket().connect_ex(("127.0.0.1", {AGENT_PORT})):
    time.sleep(0.5)
"""


class Order(NamedTuple):
    redirect: str
    """Its place among the init containers. A CNI plugin acts as if it were the first."""
    proxy: str
    """The `first` or `last` of the containers, or a `native` sidecar right after the redirect."""
    moves_probes: bool


ORDERS = {
    "istio": Order(redirect="last", proxy="last", moves_probes=True),
    "istio-native": Order(redirect="first", proxy="native", moves_probes=True),
    "linkerd": Order(redirect="last", proxy="first", moves_probes=False),
    "linkerd-cni": Order(redirect="first", proxy="first", moves_probes=False),
    "linkerd-native": Order(redirect="first", proxy="native", moves_probes=False),
}


class Mesh:
    """`folder` gets this machine's iptables and the proxy, so the node must be this machine."""

    def __init__(self, image, folder):
        self._image, self._folder = image, folder
        (extensions,) = Path("/usr/lib").glob("*-linux-gnu/xtables")
        shutil.copytree(extensions, folder / "xtables")
        for library in ("libmnl.so.0", "libnftnl.so.11", "libxtables.so.12"):
            shutil.copy(extensions.parent / library, folder)
        shutil.copy("/usr/sbin/xtables-nft-multi", folder / "iptables")
        shutil.copy(Path(__file__).with_name("mesh_proxy.py"), folder)

    def add_to(self, pod, order):
        pod = copy.deepcopy(pod)
        spec = pod["spec"]
        inits, apps = spec.setdefault("initContainers", []), spec["containers"]
        volume = {"name": "mesh", "hostPath": {"path": str(self._folder)}}
        spec["volumes"] = [*(spec.get("volumes") or []), volume]
        proxy = self._proxy(move_probes(inits + apps) if order.moves_probes else {})
        inits.insert(0 if order.redirect == "first" else len(inits), self._redirect())
        if order.proxy == "native":
            inits.insert(1, proxy | {"restartPolicy": "Always"})
        elif order.proxy == "first":
            hook = {"postStart": {"exec": {"command": [PYTHON, "-c", WAIT_FOR_PROXY]}}}
            apps.insert(0, proxy | {"lifecycle": hook})
        else:
            apps.append(proxy)
        return pod

    def _redirect(self):
        container = self._container("mesh-init", "-c", APPLY_RULES, *RULES)
        container["securityContext"]["capabilities"] = {"add": ["NET_ADMIN", "NET_RAW"]}
        container["env"] = [
            {"name": "LD_LIBRARY_PATH", "value": "/mesh"},
            {"name": "XTABLES_LIBDIR", "value": "/mesh/xtables"},
        ]
        return container

    def _proxy(self, probes):
        settings = {
            "delay": PROXY_DELAY,
            "inbound_port": INBOUND_PORT,
            "agent_port": AGENT_PORT,
            "probes": probes,
        }
        started = {"httpGet": {"port": AGENT_PORT}, "periodSeconds": 2, "failureThreshold": 300}
        container = self._container(PROXY, "/mesh/mesh_proxy.py", json.dumps(settings))
        return container | {"startupProbe": started}

    def _container(self, name, *arguments):
        return {
            "name": name,
            "image": self._image,
            "command": [PYTHON, *arguments],
            "volumeMounts": [{"name": "mesh", "mountPath": "/mesh"}],
            "securityContext": {"runAsUser": 0},
        }


def move_probes(containers):
    """Points every probe but an exec one at the agent. Returns their handlers, by the new path."""
    handlers = {}
    for container in containers:
        for kind in container.keys() & {"startupProbe", "readinessProbe", "livenessProbe"}:
            probe, path = container[kind], f"/app-health/{container['name']}/{kind}"
            for key in probe.keys() & {"httpGet", "tcpSocket", "grpc"}:
                handlers[path] = probe.pop(key)
                probe["httpGet"] = {"path": path, "port": AGENT_PORT}
    return handlers
