"""What `inject` writes, given to a real sidecar in front of real apps."""

import pytest

from tests.fleet.inject.manifests import Injected, converted, grpc, pod, tool
from tests.fleet.inject.manifests import app as container
from tests.support.processes import run_command


def start(serve, result, config_file):
    """As the kubelet would, but for where the config file is, and with loopback as POD_IP."""
    env = {each["name"]: each.get("value", "127.0.0.1") for each in result.sidecar["env"]}
    env = {name: text.replace("$$", "$") for name, text in env.items()}
    if "SIDECAR_CONFIG" in env:
        env["SIDECAR_CONFIG"] = str(config_file(result.file))
    return serve("--cache-ttl", "0", env=env)


def test_each_containers_probes_ask_only_that_container(serve, new_app, config_file):
    orders, stock = new_app(), new_app()
    orders.set("live")
    stock.set("a,b", token="Bearer $1")
    slow = {"timeoutSeconds": 20}
    asks_stock = tool(
        f"-addr={stock.address}",
        "-service=a,b",
        "-rpc-timeout=20s",
        "-rpc-header=Authorization: Bearer $1",
        **slow,
    )
    asks_orders = {
        "readinessProbe": grpc(orders.port, **slow),
        "livenessProbe": grpc(orders.port, "live", **slow),
    }
    result = converted(
        pod(
            container("orders", **asks_orders),
            container("stock", readinessProbe=asks_stock, livenessProbe=asks_stock),
        )
    )
    orders.start(), stock.start()
    sidecar = start(serve, result, config_file)

    def statuses(name):
        return [sidecar.get(result.path(each, name)).status for each in ("liveness", "readiness")]

    assert (statuses("orders"), statuses("stock")) == ([200, 200], [200, 200])
    orders.set("live", status="NOT_SERVING")
    stock.set("a,b", status="NOT_SERVING")
    assert (statuses("orders"), statuses("stock")) == ([503, 200], [200, 503])
    orders.set("live")
    stock.kill()
    assert (statuses("orders"), statuses("stock")) == ([200, 200], [503, 503])


def test_each_probe_asks_its_own_service(serve, app, config_file):
    app.set("*")
    services = {"startupProbe": "", "readinessProbe": "shop.Orders", "livenessProbe": "live"}
    probes = {key: grpc(app.port, name, timeoutSeconds=20) for key, name in services.items()}
    result = converted(pod(container(**probes)))
    assert "config" not in result.settings
    sidecar = start(serve, result, config_file)
    for probe in services:
        assert sidecar.get(result.path(probe.removesuffix("Probe"))).status == 200
    assert [call["service"] for call in app.calls] == list(services.values())


@pytest.mark.parametrize("own", [[], ["readinessProbe"]])
@pytest.mark.parametrize("others", [[], [container("b", readinessProbe=grpc(1))]])
def test_liveness_hears_not_serving_where_no_readiness_probe_does(
    serve, app, config_file, own, others
):
    probes = {key: grpc(app.port, "shop.Engine", timeoutSeconds=20) for key in own}
    probed = container(livenessProbe=grpc(app.port, timeoutSeconds=20), **probes)
    result = converted(pod(probed, *others))
    sidecar = start(serve, result, config_file)
    assert sidecar.get(result.path("liveness")).status == 200
    app.set("", status="NOT_SERVING")
    assert sidecar.get(result.path("liveness")).status == 503
    assert "NOT_SERVING" not in result.warnings


def test_a_tcp_liveness_probe_does_not_begin_to_hear_not_serving(serve, app, config_file):
    tcp = {"tcpSocket": {"port": app.port}, "timeoutSeconds": 20}
    annotations = {"target": app.address, "probes": "liveness"}
    result = Injected(pod(container(livenessProbe=tcp), annotations=annotations))
    sidecar = start(serve, result, config_file)
    app.set("", status="NOT_SERVING")
    assert sidecar.get(result.path("liveness")).status == 200
    app.kill()
    assert sidecar.get(result.path("liveness")).status == 503


def test_the_name_that_the_tool_verified_carries_over(serve, new_app, ca, config_file):
    app = new_app(tls=ca.server(names=["0.0.0.0"])).start()
    flags = [f"-addr=0.0.0.0:{app.port}", "-tls", f"-tls-ca-cert={ca.cert}", "-rpc-timeout=15s"]
    mount = {"name": "pki", "mountPath": str(ca.cert.parent)}
    probed = container(readinessProbe=tool(*flags, timeoutSeconds=20), volumeMounts=[mount])
    result = Injected(pod(probed, volumes=[{"name": "pki", "secret": {}}]))
    assert start(serve, result, config_file).get("/readyz").status == 200
    assert run_command("probe", *flags, "-connect-timeout=15s").returncode == 0


def test_the_kubelets_tls_mode_verifies_nothing(serve, new_app, ca, config_file):
    app = new_app(tls=ca.server(names=["elsewhere"], days=(-9, -1))).start()
    probe = {"grpc": {"port": app.port, "mode": "TLS"}, "timeoutSeconds": 20}
    result = Injected(pod(container(readinessProbe=probe)))
    assert start(serve, result, config_file).get("/readyz").status == 200
