"""`status` against real sidecars: verdicts, finding the sidecar, HTTPS, and dead ones."""

import json
import re
import signal

import pytest
import yaml

from tests.support import peers
from tests.support.container import Container
from tests.support.docs import code_blocks
from tests.support.processes import COMMAND, free_port, imported_modules, run_command

ALWAYS_READY = ("--readiness-require", "none")


def status(sidecar, *arguments, **options):
    return run_command("status", "--listen", sidecar.port, *arguments, **options)


def test_it_prints_the_probes_lines_and_exits_0_or_1(app, bridge):
    sidecar = bridge(app, "--route", "/healthz=readiness")
    done = status(sidecar)
    assert (done.returncode, done.stdout) == (0, "[+]grpc ok\nreadyz check passed\n")
    app.set(status="NOT_SERVING")
    done = status(sidecar)
    assert (done.returncode, done.stderr) == (1, "")
    assert "[-]grpc failed: not_serving" in done.stdout
    exits = {"liveness": 0, "startup": 1, "ping": 0, "liveness/grpc": 0, "readiness/grpc": 1}
    assert {probe: status(sidecar, probe).returncode for probe in exits} == exits
    verdict = json.loads(status(sidecar, "--format", "json").stdout)
    assert (verdict["ok"], verdict["checks"][0]["reason"]) == (False, "not_serving")
    done = status(sidecar, "liveness/no such")
    assert done.returncode == 1
    assert "no such check" in done.stderr


def test_it_ignores_proxies_and_imports_only_the_standard_library(app, bridge, scripted):
    seen = []
    proxy = scripted(peers.http_reply(peers.http_response(503), seen))
    env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy"], f"http://{proxy.address}")
    done = status(bridge(app), env=env | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, seen) == (0, [])
    imported = imported_modules(done.stderr)
    assert "sidecar" in imported  # or nothing was recorded
    assert not imported & {"grpc", "aiohttp", "pydantic", "yaml", "asyncio", "ssl"}


def test_it_finds_a_sidecar_that_a_file_configured_for_https(spawn, ca, config_file):
    container, (cert, key) = Container(spawn), ca.issue(names=["elsewhere.test"])
    settings = f"listen: 127.0.0.7:9001\nlisten-tls-cert: {cert}\nlisten-tls-key: {key}\n"
    container.serve("--config", config_file(settings), *ALWAYS_READY)
    assert container.run("status").returncode == 0
    assert container.run("status", "--listen", "9001").returncode == 0
    assert container.run("status", env={"SIDECAR_LISTEN": ":9002"}).returncode == 1
    assert container.run("status", "--listen=9001", env={"SIDECAR_LISTEN": ":9002"}).returncode == 0

    container.serve("--listen", ":9002")
    done = container.run("status")
    assert done.returncode == 1
    assert "pick one with --listen" in done.stderr
    assert "unreachable" in container.run("status", env={"SIDECAR_LISTEN": ":9002"}).stdout


def test_a_python_without_memfd_create_is_found_and_loads_its_key(spawn, ca, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; vars(os).pop('memfd_create', None)")
    container, (cert, key) = Container(spawn), ca.issue()
    listener = ["--listen", ":9001", "--listen-tls-cert", cert, "--listen-tls-key", key]
    container.serve(*listener, env={"PYTHONPATH": str(tmp_path)})
    assert container.run("status", "ping").stdout == "ok\n"


def test_wait_outlasts_the_start_of_the_sidecar(spawn):
    container = Container(spawn)
    done = container.run("status", "--wait", "300ms")
    assert done.returncode == 1
    assert "no sidecar answers at :8099: nothing is listening" in done.stderr
    waiting = container.start("status", "--wait", "60s")
    container.serve("--listen", ":9003", *ALWAYS_READY)
    assert (waiting.wait(), waiting.log) == (0, "readyz check passed\n")


def test_wait_outlasts_a_failing_probe(app, bridge, spawn):
    app.set(status="NOT_SERVING")
    waiting = spawn(COMMAND, "status", "--listen", bridge(app).port, "--wait", "60s")
    app.wait_count(2)
    app.set()
    assert (waiting.wait(), waiting.log) == (0, "[+]grpc ok\nreadyz check passed\n")


def test_a_listener_that_wants_a_client_certificate(app, bridge, ca):
    cert, key = ca.issue()
    listener = ["--listen-tls-cert", cert, "--listen-tls-key", key]
    sidecar = bridge(app, *listener, "--listen-tls-client-ca", ca.cert)
    assert status(sidecar, "--client-cert", cert, "--client-key", key).returncode == 0
    done = status(sidecar, "--https")
    assert done.returncode == 1
    assert "--client-cert" in done.stderr
    assert status(sidecar, "listening").returncode == 0
    sidecar.terminate()
    assert status(sidecar, "listening").returncode == 1


def test_a_frozen_or_dead_sidecar_is_exit_1(app, bridge):
    sidecar = bridge(app)
    sidecar.freeze()
    done = status(sidecar, "--timeout", "200ms")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no reply within 200ms" in done.stderr
    sidecar.signal(signal.SIGKILL)
    sidecar.wait()
    done = status(sidecar)
    assert done.returncode == 1
    assert "nothing is listening" in done.stderr


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"", "no HTTP reply"),
        (b"SSH-2.0\r\n", "no HTTP reply"),
        (peers.http_response(302, b"\x1b[2Jmoved"), r"HTTP 302: \x1b[2Jmoved"),
    ],
)
def test_another_program_on_the_port_is_exit_1(scripted, reply, said):
    done = status(scripted(peers.http_reply(reply)))
    assert done.returncode == 1
    assert said in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["redy"], "the probes are liveness, readiness and startup"),
        (["--wait", "soon"], "write a duration"),
        (["--timeout", "0"], "more than zero"),
        (["--client-cert", "a"], "together"),
        (["--client-cert", "/no/a", "--client-key", "/no/b"], "No such file"),
    ],
)
def test_bad_arguments_are_one_line_and_exit_2(arguments, said):
    done = run_command("status", "--listen", free_port(), *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr


def compose_recipe():
    service = yaml.safe_load(*code_blocks("platforms.md", "yaml"))["services"]["app-health"]
    # Compose's DNS would give the app's address.
    env = {k: v.replace("app:", "localhost:") for k, v in service["environment"].items()}
    return env, service["healthcheck"]["test"][1:]


def ecs_recipe():
    sidecar = json.loads(*code_blocks("platforms.md", "json"))["containerDefinitions"][1]
    env = {each["name"]: each["value"] for each in sidecar["environment"]}
    return env, sidecar["healthCheck"]["command"][1:]


def systemd_recipe():
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", *code_blocks("platforms.md", "ini")))
    env = dict(each.split("=") for each in unit["Environment"].split())
    return env, unit["ExecStartPost"].split()


@pytest.mark.parametrize(
    ("recipe", "exits"),
    [(compose_recipe, [1, 1, 0]), (ecs_recipe, [1, 0, 0]), (systemd_recipe, [0, 0, 0])],
)
def test_a_platforms_health_command_as_the_app_comes_up(spawn, recipe, exits):
    container, (env, (program, *arguments)) = Container(spawn), recipe()
    assert program.endswith("grpc-health-sidecar")
    container.serve("--timeout=10s", "--cache-ttl=0", env=env)
    seen = [container.run(*arguments, env=env).returncode]
    container.start("demo", "--app-only", "--state", "not-serving").wait_log("the app is")
    seen.append(container.run(*arguments, env=env).returncode)
    assert container.run("demo", "--set", "serving").returncode == 0
    assert [*seen, container.run(*arguments, env=env).returncode] == exits
