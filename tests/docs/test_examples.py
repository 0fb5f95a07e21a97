"""Each example loads, and does what its comment says. etcd's is run in tests/interop."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.support.examples import example
from tests.support.peers import http_response
from tests.support.pki import publish_secret
from tests.support.processes import ROOT
from tests.support.settings import load


@pytest.fixture
def serve_example(serve, config_file):
    return lambda name, replacements: serve(
        "--config", config_file(example(name, replacements)), "--cache-ttl=0", "--timeout=10s"
    )


@pytest.fixture
def web(scripted):
    """Serves a dict of paths to bodies, which the test may change."""

    def start(bodies):
        def script(sock):
            sock.sendall(http_response(body=bodies[sock.recv(4096).split()[1].decode()]))

        return scripted(script)

    return start


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda p: p.name)
def test_it_loads_without_a_warning(path):
    config = load("--config", path)
    assert (bool(config.checks), config.warnings) == (True, ())


def test_mtls(serve_example, new_app, ca, tmp_path):
    app = new_app(tls=ca.server(mutual=True, names=["shop.default.svc"])).start()
    cert, key = ca.issue()
    publish_secret(tmp_path / "tls", {"ca.crt": ca.cert, "tls.crt": cert, "tls.key": key})
    sidecar = serve_example("mtls.yaml", {"50051": app.port, "/etc/sidecar": tmp_path})
    assert sidecar.statuses() == (200, 200, 200)


def test_token(serve_example, app, tmp_path):
    publish_secret(tmp_path / "token", {"token": b"abc\n"})
    app.set(token="Bearer abc")
    sidecar = serve_example("token.yaml", {"50051": app.port, "/etc/sidecar": tmp_path})
    assert sidecar.statuses() == (200, 200, 200)


def test_two_containers(serve_example, new_app):
    api, worker = new_app().start(), new_app().start()
    api.set("shop.Orders")
    sidecar = serve_example("two-containers.yaml", {"50051": api.port, "50052": worker.port})
    assert sidecar.statuses() == (200, 200, 200)
    worker.kill()
    paths = ("/healthz/api", "/readyz/api", "/healthz/worker", "/readyz")
    assert [sidecar.get(path).status for path in paths] == [200, 200, 503, 503]


def test_redpanda_cluster(serve_example, web):
    overview = "/v1/cluster/health_overview"
    bodies = {"/v1/status/ready": b'{"status":"ready"}', overview: b'{"is_healthy": false}'}
    sidecar = serve_example(
        "redpanda-cluster.yaml", {"9644": web(bodies).port, "ttl: 5s": "ttl: 0"}
    )
    assert sidecar.statuses() == (200, 503, 200)
    bodies[overview] = b'{"is_healthy": true}'
    assert sidecar.statuses() == (200, 200, 200)


def test_csi(serve_example, tmp_path):
    replies = {"now": b""}

    def probe(request, context):
        if replies["now"] is None:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the disk is gone")
        return replies["now"]

    methods = {"Probe": grpc.unary_unary_rpc_method_handler(probe)}
    handler = grpc.method_handlers_generic_handler("csi.v1.Identity", methods)
    plugin = grpc.server(ThreadPoolExecutor(2), handlers=[handler])
    plugin.add_insecure_port(f"unix://{tmp_path}/csi.sock")
    plugin.start()
    try:
        sidecar = serve_example("csi.yaml", {"///csi": f"//{tmp_path}"})
        unset, false, true = b"", b"\x0a\x00", b"\x0a\x02\x08\x01"
        for reply, statuses in (
            (unset, (200, 200, 200)),
            (false, (200, 503, 200)),
            (true, (200, 200, 200)),
            (None, (503, 503, 503)),
        ):
            replies["now"] = reply
            assert sidecar.statuses() == statuses
    finally:
        plugin.stop(None).wait()
