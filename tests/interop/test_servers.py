"""The installed command in front of gRPC servers that we did not write."""

import json
import signal
from pathlib import Path

from tests.support.examples import example
from tests.support.processes import free_port, wait_for
from tests.support.programs import program

DOWN, UP = (503, 503, 503), (200, 200, 200)


def test_temporal_through_start_health_and_shutdown(spawn, serve, serve_checks, tmp_path):
    port = free_port()
    frontend = "temporal.api.workflowservice.v1.WorkflowService"
    flags = ("--target", port, "--cache-ttl=0", "--timeout=10s")
    sidecar, misspelt = (serve(*flags, "--service", name) for name in (frontend, "Workflow"))
    assert sidecar.statuses() == DOWN

    command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    temporal = spawn(*command, "--port", port, env={"HOME": str(tmp_path)})
    wait_for(lambda: sidecar.statuses() == UP, lambda: temporal.log, timeout=90)
    assert (misspelt.statuses(), misspelt.reason()) == ((200, 503, 503), "service_unknown")

    def asking(method, **keys):
        return {"grpc": {"target": port, "method": f"{frontend}/{method}", **keys}}

    default, state = {"namespace": "default"}, "namespaceInfo.state"
    rows = {
        "serving": asking(
            "DescribeNamespace", request=default, expect={state: "NAMESPACE_STATE_REGISTERED"}
        ),
        "not_serving": asking("ListNamespaces", expect={"namespaces.namespace_info.name": "shop"}),
        "service_unknown": asking("DescribeNamespace", request={"namespace": "shop"}),
        "unimplemented": asking("GetSystemInf"),
    }
    by_reflection = serve_checks(rows)
    for reason in rows:
        by_reflection.wait_reason(reason, f"/readyz/{reason}")
    assert "'default'" in by_reflection.log
    assert f"did you mean {frontend}/GetSystemInfo?" in by_reflection.log

    # Its schema would not fit, if each of these checks counted by itself.
    described = {"request": default, "expect": {"namespaceInfo.name": "default"}}
    many = serve_checks(
        {
            f"c{n}": asking("DescribeNamespace", **described, **{"user-agent": f"c{n}"})
            for n in range(32)
        }
    )
    wait_for(lambda: many.get("/readyz").status == 200, lambda: many.log)

    temporal.signal(signal.SIGTERM)
    while temporal.running:  # probing all the while must not hold up its graceful stop
        sidecar.statuses()
    assert (sidecar.statuses(), sidecar.running) == (DOWN, True)


def test_grpc_js_through_start_health_and_shutdown(spawn, serve):
    port = free_port()
    flags = ("--target", port, "--cache-ttl=0", "--timeout=10s")
    sidecar, unnamed = serve(*flags, "--service", "shop.Orders"), serve(*flags)
    assert sidecar.statuses() == DOWN

    node = spawn(program("node"), Path(__file__).parent / "node/server.js", f"127.0.0.1:{port}")
    node.wait_log("listening")
    assert sidecar.statuses() == UP
    assert (unnamed.statuses(), unnamed.reason()) == ((200, 503, 503), "service_unknown")
    assert "Node servers do not register it" in unnamed.log

    node.signal(signal.SIGUSR2)
    sidecar.wait_reason("not_serving")
    assert sidecar.statuses() == (200, 503, 503)
    assert node.terminate() == 0
    assert sidecar.statuses() == DOWN


def test_grpc_js_by_reflection_which_gives_type_names_as_they_were_written(spawn, serve_checks):
    port = free_port()
    node = spawn(program("node"), Path(__file__).parent / "node/models.js", f"127.0.0.1:{port}")
    node.wait_log("listening")
    # The model that is asked about, what is expected, and the reason.
    rows = [
        ("resnet", {"state": "UP"}, "serving"),
        ("resnet", {"state": "DOWN"}, "not_serving"),
        ("resnet", {"versions": {"number": 1, "state": "AVAILABLE"}}, "serving"),
        ("resnet", {"versions": {"number": 2, "state": "AVAILABLE"}}, "not_serving"),
        ("resnet", {"versions.state": "UP"}, "unimplemented"),  # the other enum called State
        ("resnet", {"disk.level": "FULL"}, "serving"),
        ("resnet", {"disk.level": "FINE"}, "not_serving"),
        ("resnet", {"by_label.stable.state": "AVAILABLE", "queue_length": 3}, "serving"),
        ("resnet", {"details.degraded": True, "up_for": "5s", "is_leader": True}, "serving"),
        ("resnet", {"details.degraded": False}, "not_serving"),
        ("resnet", {"best": "AVAILABLE"}, "serving"),
        ("bert", {"best": "UNKNOWN"}, "not_serving"),
    ]
    keys = {"target": port, "method": "shop.models.Models/GetStatus"}
    sidecar = serve_checks(
        {
            f"c{n}": {"grpc": keys | {"request": {"model": {"name": name}}, "expect": expect}}
            for n, (name, expect, _) in enumerate(rows)
        }
    )
    checks = sidecar.get("/readyz?format=json").json["checks"]
    assert [each["reason"] for each in checks] == [reason for *_, reason in rows], sidecar.log


def test_the_consul_example_until_and_after_an_election(spawn, serve, config_file, tmp_path):
    ports = {each: free_port() for each in ("http", "server", "serf_lan")}
    off = dict.fromkeys(["dns", "grpc", "serf_wan"], -1)
    sidecar = serve(
        "--config",
        config_file(example("consul-leader.yaml", {"8500": ports["http"]})),
        "--cache-ttl=0",
        "--timeout=10s",
    )

    def agent(expect):
        settings = {"ports": ports | off, "disable_update_check": True, "bootstrap_expect": expect}
        (path := tmp_path / "consul.json").write_text(json.dumps(settings))
        flags = ("-server", "-bind=127.0.0.1", "-node=one", f"-data-dir={tmp_path / str(expect)}")
        return spawn(program("consul"), "agent", *flags, f"-config-file={path}")

    alone = agent(3)
    wait_for(lambda: sidecar.statuses() == (200, 503, 200), lambda: alone.log)
    alone.kill()
    assert sidecar.statuses() == DOWN
    leader = agent(1)
    wait_for(lambda: sidecar.statuses() == UP, lambda: leader.log, timeout=90)
