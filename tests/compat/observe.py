"""What the installed version makes of stored files and of requests, as plain values.

A function that takes `stored` reads its inputs from that release's folder.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import yaml
from prometheus_client.parser import text_string_to_metric_families

import sidecar
from tests.compat import V1, V2
from tests.compat.documented import settings
from tests.support.app import App
from tests.support.pki import Authority
from tests.support.processes import Process, run_command
from tests.support.settings import load
from tests.support.sidecar import Sidecar

URLS = [
    "/healthz",
    "/livez",
    "/readyz",
    "/startupz",
    "/",
    "/ping",
    "/ping/",
    "/healthz/?verbose",
    "/readyz/grpc",
    "/readyz/grpc,down",
    "/readyz?exclude=down",
    "/readyz?exclude=down,grpc",
    "/readyz?service=",
    "/?serviceName=down",
    "/readyz?format=json",
    "/readyz/nobody",
    "/nowhere",
    "//readyz",
    "/up",
    "/up/grpc",
    "http://elsewhere/healthz",
]
HEAD = "GET /ping HTTP/1.1\r\nHost: x\r\n"
REQUESTS = {
    **{url: f"GET {url} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n" for url in URLS},
    **{m: f"{m} /readyz HTTP/1.0\r\n\r\n" for m in ("HEAD", "OPTIONS", "POST")},
    "POST nowhere": "POST /nowhere HTTP/1.0\r\n\r\n",
    "OPTIONS *": "OPTIONS * HTTP/1.0\r\n\r\n",
    "accept": "GET /healthz HTTP/1.0\r\nAccept: application/json\r\n\r\n",
    "proxy": "PROXY UNKNOWN\r\nGET /ping HTTP/1.0\r\n\r\n",
    "keep-alive": f"{HEAD}\r\nGET /ping HTTP/1.0\r\n\r\n",
    "junk": "<junk>\r\n\r\n",
    "no host": "GET /ping HTTP/1.1\r\n\r\n",
    "long header": f"{HEAD}A: {'z' * 9000}\r\n\r\n",
    "large head": HEAD + f"A: {'z' * 4000}\r\n" * 5,
    "many headers": HEAD + "A: z\r\n" * 200 + "\r\n",
    "large body": f"{HEAD}Content-Length: 20000\r\n\r\n",
    "small body": f"{HEAD}Content-Length: 3\r\n\r\nzzz",
}


def configs(stored):
    return {path.name: settings(load("--config", path)) for path in stored.glob("configs/*")}


def variables():
    """Each top-level setting, as a variable and as a flag."""
    text = (V1 / "configs/every-setting.yaml").read_text()
    keys = yaml.load(text, yaml.BaseLoader)
    keys |= {"rpc-header": "X-A: b", "rpc-header-file": "X-B: /b", "route": "/health=readiness"}
    given = {
        re.sub("_|(?=[A-Z])", "-", key).lower(): value if isinstance(value, str) else str(value)
        for key, value in keys.items()
    }
    names = {f"SIDECAR_{key.upper().replace('-', '_')}": value for key, value in given.items()}
    with mock.patch.dict("os.environ", names):
        from_variables = settings(load())
    return [from_variables, settings(load(*(f"--{key}={value}" for key, value in given.items())))]


def flags():
    found = {}
    for command in ("serve", "demo", "doctor", "status", "drain", "probe", "inject", "audit"):
        usage = run_command(command, "--help").stdout
        found[command] = dict.fromkeys(re.findall(r"(?:^  |, )(--?[a-z][a-z-]*)", usage, re.M), 1)
    return found


def served():
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ca = Authority(directory)
        app = App(directory / "app.log", tls=ca.server(mutual=True))
        app.set("down", status="NOT_SERVING")
        stack.callback(app.start().kill)
        arguments = ["--target", app.address, '--service="",down', "--route=/up=liveness"]
        arguments += ["--timeout=20s", *ca.client_flags()]
        running = Sidecar(arguments, directory / "log")
        stack.callback(running.kill)
        running.wait_listening()
        replies = {name: _reply(running.exchange(r.encode())) for name, r in REQUESTS.items()}
        metrics = {
            family.name: {"type": family.type}
            | {f"{s.name}{sorted(s.labels.items())}": 1 for s in family.samples}
            for family in text_string_to_metric_families(running.get("/metrics").text)
        }
        build = " ".join(metrics.pop("sidecar_build_info"))
        metrics["sidecar_build_info"] = dict.fromkeys(re.findall(r"\('(\w+)'", build), 1)
        doctor = run_command("doctor", "--format=json", *arguments)
        return {
            "replies": replies,
            "metrics": metrics,
            "history": _shape(running.get("/history?format=json").json),
            "doctor": _shape(json.loads(doctor.stdout)),
        }


def _shape(value):
    """The keys of a JSON value, and the type of each value. A list's first item stands for all."""
    if isinstance(value, dict):
        return {key: _shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_shape(each) for each in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


def _reply(data):
    head, _, rest = data.decode().partition("\r\n\r\n")
    first, *lines = head.split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines)
    body = rest[: int(headers.pop("Content-Length"))]
    headers["Date"] = bool(headers["Date"])
    body = re.sub(r'(?<="age_seconds": )[\d.]+', "0", body)
    return {"status": int(first.split()[1]), "headers": headers, "body": body}


def api():
    output = subprocess.check_output([sys.executable, V1 / "program.py"], text=True)
    names = [*sidecar.__all__, *sidecar.Options.__annotations__, *sidecar.Reason]
    return {"output": output.splitlines(), "names": dict.fromkeys(names, 1)}


def methods(stored):
    """The reason that each method check gives, and what the probes answer. The app is 0.2.0's."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(V2 / "methods", directory, dirs_exist_ok=True)
        shutil.copy(stored / "methods/checks.yaml", directory)
        command = [sys.executable, "app.py"]
        app = Process(command, directory / "app.log", cwd=directory, stdout=subprocess.PIPE)
        stack.callback(app.kill)
        target = f"127.0.0.1:{int(app.popen.stdout.readline())}"
        arguments = ["--config=checks.yaml", "--target", target]
        running = Sidecar(arguments, directory / "log", cwd=directory)
        stack.callback(running.kill)
        running.wait_listening()
        found = {}
        for path in ("/healthz", "/readyz"):
            reply = running.get(f"{path}?format=json")
            reasons = {each["name"]: each["reason"] for each in reply.json["checks"]}
            found[path] = {"status": reply.status, "reasons": reasons}
        return found
