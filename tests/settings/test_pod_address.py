"""$(POD_IP), both as it is written and as the kubelet expands it."""

import json

import pytest

from sidecar import settings
from sidecar.errors import SettingError
from sidecar.parsing.address import TcpAddress
from sidecar.settings.declare import Given


@pytest.fixture(params=["192.0.2.7", "fd00::1", "fd00::1:5005"])
def pod_ip(request, monkeypatch):
    monkeypatch.setenv("POD_IP", request.param)
    return request.param


@pytest.fixture(params=["written", "expanded"])
def load(request, pod_ip):
    def run(**values):
        if request.param == "expanded":
            values = {key: text.replace("$(POD_IP)", pod_ip) for key, text in values.items()}
        return settings.load({key: Given(text, "test") for key, text in values.items()})

    return run


@pytest.mark.parametrize("form", ["{}", "[{}]", "grpc://{}", "dns:///{}"])
def test_it_is_the_target_s_host(load, pod_ip, form):
    (check,) = load(target=form.format("$(POD_IP)") + ":50051").checks
    assert check.kind.peer.address == TcpAddress(pod_ip, 50051)
    assert check.kind.authority == str(check.kind.peer.address)


def test_it_is_the_listener_s_host(load, pod_ip):
    assert load(listen="$(POD_IP):9000").listen == TcpAddress(pod_ip, 9000)


def test_with_tls_the_name_is_localhost_unless_another_is_given(load, pod_ip):
    def name(**values):
        return load(tls="true", **values).checks[0].kind.peer.server_name

    assert name(target="$(POD_IP):50051") == "localhost"
    assert name(target="$(POD_IP):50051", tls_server_name="$(POD_IP)") == pod_ip
    assert name(target="192.0.2.70:50051") == "192.0.2.70"


def test_it_is_the_host_of_every_kind_of_check_in_a_file(pod_ip, config_file):
    checks = [
        {"grpc": {"target": "$(POD_IP):1"}, "probes": ["startup", "readiness", "liveness"]},
        {"name": "tcp", "tcp": {"address": "$(POD_IP):2"}},
        {"name": "http", "http": {"url": "http://$(POD_IP):3/a?b=c"}},
        {"name": "no-port", "http": {"url": "https://$(POD_IP)/"}},
    ]
    config = settings.load({"config": Given(config_file(json.dumps({"checks": checks})), "test")})
    addresses = [check.kind.peer.address for check in config.checks]
    assert addresses == [TcpAddress(pod_ip, port) for port in (1, 2, 3, 443)]


@pytest.mark.parametrize(
    ("target", "says"), [("$(POD_IP)", "it has no port"), ("$(POD_IP):8099", "the app's own port")]
)
def test_mistakes(load, target, says):
    with pytest.raises(SettingError, match=says):
        load(target=target)


@pytest.mark.parametrize(
    ("value", "says"), [("", "is not set"), ("a.test", "is not an IP address")]
)
def test_outside_a_pod_the_error_says_what_to_do(monkeypatch, value, says):
    monkeypatch.setenv("POD_IP", value)
    with pytest.raises(SettingError, match=f"POD_IP {says}.*status.podIP.*localhost"):
        settings.load({"target": Given("$(POD_IP):50051", "test")})
