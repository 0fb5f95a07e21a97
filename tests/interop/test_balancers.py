"""The recipes for Traefik and Consul, as the docs give them, with the real programs."""

import json

import grpc

from tests.support.docs import code_blocks
from tests.support.processes import accepts, free_port, wait_for
from tests.support.programs import program
from tests.support.sidecar import fetch


def recipe(language, word, app, sidecar):
    """The documented text, with this test's addresses in place of the examples."""
    (text,) = [each for each in code_blocks("load-balancers.md", language) if word in each]
    text = text.replace("192.0.2.11", "127.0.0.1")
    assert "192.0.2." not in text
    return text.replace("50051", str(app.port)).replace("8099", str(sidecar.port))


class Traefik:
    def __init__(self, spawn, directory, routes):
        (path := directory / "routes.yaml").write_text(routes)
        self._port = free_port()
        self.process = spawn(
            program("traefik"),
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            "--log.level=WARN",
            f"--entrypoints.grpc.address=127.0.0.1:{self._port}",
            f"--providers.file.filename={path}",
            cwd=directory,
        )
        wait_for(lambda: accepts(self._port), lambda: self.process.log)

    def wait_for_calls_to_end_in(self, code):
        wait_for(lambda: self._call() is code, lambda: f"{code}:\n{self.process.log}", pause=0.1)

    def _call(self):
        options = [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"127.0.0.1:{self._port}", options) as channel:
            return channel.unary_unary("/test.Shop/Work").future(b"", timeout=20).code()


def test_traefik_sends_calls_only_while_the_app_is_serving(app, bridge, spawn, tmp_path):
    sidecar = bridge(app)
    traefik = Traefik(spawn, tmp_path, recipe("yaml", "h2c://", app, sidecar))
    traefik.wait_for_calls_to_end_in(grpc.StatusCode.OK)
    app.set(status="NOT_SERVING")  # which still answers the call, if Traefik sends it
    traefik.wait_for_calls_to_end_in(grpc.StatusCode.UNAVAILABLE)
    app.set()
    traefik.wait_for_calls_to_end_in(grpc.StatusCode.OK)
    assert "HTTP/2" not in sidecar.log


def test_without_the_scheme_traefik_fails_and_the_log_says_why_once(app, bridge, spawn, tmp_path):
    sidecar = bridge(app)
    routes = recipe("yaml", "h2c://", app, sidecar).replace("scheme: http", "")
    traefik = Traefik(spawn, tmp_path, routes)
    traefik.wait_for_calls_to_end_in(grpc.StatusCode.UNAVAILABLE)
    wait_for(lambda: traefik.process.log.count("Health check failed") >= 2)
    assert sidecar.log.count("in Traefik, scheme: http") == 1


def test_consul_lists_the_service_only_while_the_app_is_serving(app, bridge, spawn, tmp_path):
    sidecar = bridge(app)
    (service := tmp_path / "shop.hcl").write_text(recipe("hcl", "address", app, sidecar))
    ports = {each: free_port() for each in ("http", "server", "serf_lan")}
    off = dict.fromkeys(["dns", "grpc", "serf_wan"], -1)
    settings = {"ports": ports | off, "disable_update_check": True}
    (agent := tmp_path / "agent.json").write_text(json.dumps(settings))
    files = (f"-config-file={agent}", f"-config-file={service}")
    consul = spawn(program("consul"), "agent", "-dev", "-bind=127.0.0.1", "-node=one", *files)
    wait_for(lambda: accepts(ports["http"]), lambda: consul.log)

    def passing():
        reply = fetch(ports["http"], "/v1/health/service/shop?passing")
        return reply.status == 200 and [each["Service"]["Port"] for each in reply.json]

    wait_for(lambda: passing() == [app.port], lambda: consul.log, pause=0.1)
    app.set(status="NOT_SERVING")
    wait_for(lambda: passing() == [], lambda: consul.log, pause=0.1)
    assert "not_serving" in fetch(ports["http"], "/v1/agent/checks").json["service:shop"]["Output"]
    app.set()
    wait_for(lambda: passing() == [app.port], lambda: consul.log, pause=0.1)
