"""With every default, a fault does to a converted pod what it does to the same pod without it.

Each fault meets three pods: one from `inject`, one from the policy, and a control that has no
sidecar. All of them run side by side.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.e2e.cluster import APP, RESTRICTED, SIDECAR, labelled
from tests.e2e.policies import install_policy
from tests.fleet.inject.manifests import grpc, pod
from tests.support.pki import Authority

WAYS = ("control", "inject", "policy")

PROBES = {
    "startupProbe": grpc(50051, periodSeconds=1, timeoutSeconds=3, failureThreshold=600),
    "readinessProbe": grpc(50051, periodSeconds=2, timeoutSeconds=3, failureThreshold=2),
    "livenessProbe": grpc(50051, periodSeconds=3, timeoutSeconds=3, failureThreshold=10),
}
SHORT_LIVENESS = {"livenessProbe": grpc(50051, periodSeconds=1, timeoutSeconds=10)}

TLS_PROBE = {
    "exec": {
        "command": [
            *("grpc_health_probe", "-addr=localhost:50051", "-tls", "-tls-ca-cert=/tls/ca.crt"),
            *("-connect-timeout=5s", "-rpc-timeout=5s"),
        ]
    },
    "timeoutSeconds": 10,
    "initialDelaySeconds": 10,
}
TLS = {
    "args": ["demo", "--app-only", "--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key"],
    "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    "readinessProbe": TLS_PROBE,
    "livenessProbe": TLS_PROBE,
}

ON_LOOPBACK = {"args": ["demo", "--app-only", "--app-listen=127.0.0.1:50051"]}
# Nothing in this pod's spec shows where the app listens.
BIND_OWN_NAME = """
import socket, sys
from sidecar.cli import main
address = socket.gethostbyname(socket.gethostname())
sys.exit(main(["demo", "--app-only", f"--app-listen={address}:50051"]))
"""
ON_OWN_ADDRESS = {"command": ["/opt/sidecar/bin/python", "-c", BIND_OWN_NAME], "args": []}


class Outcome(NamedTuple):
    ready_with_the_fault: bool
    """For a fault of the sidecar, once that is up again."""
    restarted: bool
    ready_in_the_end: bool


def happens(condition, *, expected):
    """What is expected may take long on a slow machine. What is not gets several probes' time."""
    give_up = time.monotonic() + (200 if expected else 15)
    while not condition():
        if time.monotonic() > give_up:
            return False
        time.sleep(0.5)
    return True


# Each of these brings a fault about, and gives whether the pod is Ready with it.


def expecting_ready(running):
    return happens(running.ready, expected=True)


def expecting_unready(running):
    return happens(running.ready, expected=False)


def app_becomes(state):
    def bring_about(running):
        running.wait_ready().set_state(state)
        happens(lambda: not running.ready(), expected=True)
        # A pod is also unready once its app is being restarted, but that is too late.
        return running.ready() or f"Container {APP} failed liveness probe" in running.events()

    return bring_about


def secret_is_renewed(running):
    """The app read its certificate when it started, and only a restart makes it read the new."""
    was_ready = expecting_unready(running)
    renewed = running.namespace.get("secrets/renewed")["data"]
    running.namespace.apply([secret("tls", data=renewed)])
    running.namespace.kubectl("annotate", "pod", running.name, "refresh=now")
    return was_ready


def sidecar_gets(*signals):
    def bring_about(running):
        running.wait_ready()
        for earlier, signal in enumerate(signals if running.sidecar_image() else ()):
            running.signal_sidecar(signal)
            running.wait(lambda n=earlier: running.restarts(SIDECAR) > n, "the sidecar's restart")
            running.wait(lambda: running.ask("/ping").status == 200, "the sidecar's answer")
        return expecting_ready(running)

    return bring_about


class Fault(NamedTuple):
    app: dict
    bring_about: Callable
    control: Outcome


UNHARMED = Outcome(ready_with_the_fault=True, restarted=False, ready_in_the_end=True)
HEALED = Outcome(ready_with_the_fault=False, restarted=True, ready_in_the_end=True)
NEVER_READY = Outcome(ready_with_the_fault=False, restarted=False, ready_in_the_end=False)

FAULTS = {
    "bound-to-loopback": Fault(PROBES | ON_LOOPBACK, expecting_unready, NEVER_READY),
    "bound-to-its-address": Fault(PROBES | ON_OWN_ADDRESS, expecting_ready, UNHARMED),
    "stuck-not-serving": Fault(PROBES, app_becomes("not-serving"), HEALED),
    "frozen": Fault(PROBES, app_becomes("frozen"), HEALED),
    "expired-certificate": Fault(TLS, secret_is_renewed, HEALED),
    "sidecar-hung": Fault(PROBES | SHORT_LIVENESS, sidecar_gets("STOP"), UNHARMED),
    "sidecar-killed": Fault(PROBES | SHORT_LIVENESS, sidecar_gets(*["KILL"] * 3), UNHARMED),
}


def secret(name, **fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, **fields}


def outcome(running, fault):
    running.wait(lambda: "running" in running.status(APP).get("state", {}), "the app's container")
    running.wait(lambda: "the app is serving" in running.log(APP), "the app")
    return Outcome(
        fault.bring_about(running),
        happens(lambda: running.restarts(APP) > 0, expected=fault.control.restarted),
        happens(running.ready, expected=fault.control.ready_in_the_end),
    )


@pytest.fixture(scope="module")
def pods(new_namespace, demo, image, inject, tmp_path_factory):
    """By fault and way."""
    authority = Authority(tmp_path_factory.mktemp("pki"))
    secrets = []
    for name, days in (("tls", (-2, -1)), ("renewed", (-1, 10))):
        cert, key = authority.issue(days=days)
        files = {"ca.crt": authority.cert, "tls.crt": cert, "tls.key": key}
        secrets.append(secret(name, stringData={name: files[name].read_text() for name in files}))

    def manifest(name):
        # As the sidecar's user and in its PID namespace, the app's container may signal it.
        app = demo(APP, **FAULTS[name].app) | {"securityContext": RESTRICTED | {"runAsUser": 65532}}
        spec = {"shareProcessNamespace": True, "terminationGracePeriodSeconds": 1}
        volumes = [{"name": "tls", "secret": {"secretName": "tls"}}]
        return labelled(name, pod(app, volumes=volumes, **spec))

    namespaces = {way: new_namespace() for way in WAYS}
    install_policy(namespaces["policy"], demo, image)
    for way, namespace in namespaces.items():
        namespace.apply(secrets)
        for name in FAULTS:
            namespace.apply(inject(manifest(name)) if way == "inject" else [manifest(name)])
    yield {
        (name, way): namespaces[way].pod(selector=f"app={name}") for name in FAULTS for way in WAYS
    }
    namespaces["policy"].helm("uninstall", namespaces["policy"].name)


@pytest.fixture(scope="module")
def outcomes(pods):
    with ThreadPoolExecutor(len(pods)) as pool:
        return {key: pool.submit(outcome, pods[key], FAULTS[key[0]]) for key in pods}


@pytest.mark.parametrize("way", WAYS[1:])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_converted_pod_fares_as_the_control_does(pods, outcomes, fault, way):
    control, converted = (outcomes[fault, each].result() for each in ("control", way))
    assert control == FAULTS[fault].control, pods[fault, "control"].describe()
    assert converted == control, pods[fault, way].describe()


def test_every_pod_was_converted_but_the_one_whose_files_the_policy_would_have_to_lend(pods):
    plain = {key for key, running in pods.items() if running.sidecar_image() is None}
    assert plain == {(fault, "control") for fault in FAULTS} | {("expired-certificate", "policy")}
