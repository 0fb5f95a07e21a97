"""Values as people type them, through Helm and the kubelet's expansion, into the real settings."""

import pytest
import yaml
from pydantic.alias_generators import to_camel

from sidecar import settings
from sidecar.errors import SettingError
from sidecar.parsing.headers import Header
from sidecar.settings.declare import Given, form, spell
from sidecar.settings.model import Settings
from tests.support import charts
from tests.support.pods import POD_IP, config_of
from tests.support.processes import ROOT
from tests.support.programs import program

FROM_THE_CHART = {
    "target": "$(POD_IP):50051",
    "timeout": "2.4s",
    "wait_for_files": "true",
    "watchdog": "15s",
}


@pytest.fixture(params=["helm", "helm3"])
def loaded(request):
    """The `Config` that the sidecar of a pod with these values would run with."""
    return lambda values: config_of(charts.demo_pod(program(request.param), values))


@pytest.fixture(autouse=True)
def in_a_pod(monkeypatch):
    monkeypatch.setenv("POD_IP", POD_IP)


def from_flags(**flags):
    flags = FROM_THE_CHART | flags
    given = {name: Given(value, "test") for name, value in flags.items()}
    return settings.load(given)


@pytest.mark.parametrize("spelling", [spell, to_camel, str])
def test_every_setting_arrives(loaded, spelling):
    samples = {
        "DURATION": "1500ms", "LEVEL": "connected", "BOOL": "true", "FILE": "/a/file",
        "NAME": "a.name", "TEXT": "some text", "NAMES": "a,b", "HEADER": "x-name: /value",
        "PATH=PROBE": "/health=readiness", "N": "7", "FORMAT": "json",
    }  # fmt: skip
    flags = {name: samples.get(form(f).metavar) for name, f in Settings.model_fields.items()}
    flags |= {"target": ":1", "listen": ":2", "grpc_listen": ":3", "log_level": "debug"}
    for name in ("config", "spiffe", "spiffe_socket", "spiffe_id"):  # each excludes some others
        del flags[name]
    values = {spelling(name): value for name, value in flags.items()}
    assert loaded({"settings": values, "probes": {"protocol": "grpc"}}) == from_flags(**flags)


@pytest.mark.parametrize(
    ("typed", "flags"),
    [
        ("max-connections: 1000000", {"max_connections": "1000000"}),
        ("idle-timeout: 2592000", {"idle_timeout": "720h"}),
        ("target: 9090, listen: 8000", {"target": ":9090", "listen": ":8000"}),
        ("timeout: 0.5, cache-ttl: 0", {"timeout": "500ms", "cache_ttl": "0"}),
        ("timeout: 9s, refresh-interval: 10", {"timeout": "9s", "refresh_interval": "10s"}),
        ("refresh-interval: off, grpc-listen: off, tls: no", {}),
        ("tls: on", {"tls": "true"}),
        ("timeout: null, service: '', route: []", {}),
        ("service: [a.B, c.D]", {"service": "a.B,c.D"}),
        ("service: ['', a.B]", {"service": ["", "a.B"]}),
        ("service: a.B, liveness-service: ['']", {"service": "a.B", "liveness_service": [""]}),
        ("route: {/a: readiness, /b: startup}", {"route": "/a=readiness,/b=startup"}),
        ("rpc-header: {x-id: 12345678, x-b: 'a, b'}", {"rpc_header": "x-b: a, b\nx-id: 12345678"}),
        ("rpc-header: [x-a: b, 'x-a: c']", {"rpc_header": "x-a: b\nx-a: c"}),
        ("user-agent: '$$ $(SIDECAR_LISTEN) {{'", {"user_agent": "$$ $(SIDECAR_LISTEN) {{"}),
    ],
)
def test_settings_as_typed(loaded, typed, flags):
    assert loaded(f"settings: {{{typed}}}") == from_flags(**flags)


def test_a_setting_can_use_a_variable_of_extra_env(loaded):
    config = loaded(
        "{extraEnv: [{name: ID, value: 12345678}], settings: {rpc-header: 'x-id: $(ID)'}}"
    )
    assert config.checks[0].kind.headers == (Header("x-id", "12345678"),)


def test_the_pod_s_address_may_be_ipv6():
    pod = charts.demo_pod(program("helm"), "settings: {target: '$(POD_IP):9090'}")
    assert str(config_of(pod, pod_ip="fd00::1").checks[0].kind.peer.address) == "[fd00::1]:9090"


def test_secrets_set_the_settings_and_add_to_the_user_s_header_files(loaded):
    config = loaded("""
        settings: {rpc-header-file: {x-own: /own}}
        secrets: {ca: {name: a}, clientCertificate: {name: b}, token: {name: c}}
    """)
    at = "/etc/grpc-health-sidecar"
    assert config == from_flags(
        tls_ca_cert=f"{at}/ca/ca.crt",
        tls_client_cert=f"{at}/client/tls.crt",
        tls_client_key=f"{at}/client/tls.key",
        rpc_header_file=["x-own: /own", f"authorization: Bearer {at}/token/token"],
    )


def test_a_token_may_have_another_header_and_no_scheme(loaded):
    config = loaded("secrets: {token: {name: c, header: X-Api-Key, scheme: ''}}")
    path = "/etc/grpc-health-sidecar/token/token"
    assert config.checks[0].kind.headers == (Header("x-api-key", "", path),)


def test_checks_arrive_as_if_they_were_in_a_file(loaded, config_file):
    checks = r"""checks:
      - {grpc: null, probes: "liveness, readiness"}
      - {name: 12345678, grpc: {service: a.B, cacheTtl: 1000000, probes: [startup]}}
      - {name: web, http: {url: "http://localhost/", status: [200, 3xx], bodyMatches: "{{ \\$$ }}"}}
      - {name: hex, tcp: {address: 6379, send-hex: "0050", expect: "no"}, timeout: 0.5}
      - {name: run, exec: {command: [sleep, 1000000, "", "a: b\n---\n#"]}}
      - {name: last, tcp: {address: 6379, expect: "+PONG\r\n", send: "PING\n\n"}}
    """
    assert loaded(checks) == from_flags(config=config_file(checks))


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_each_example_config_works_as_values(loaded, path):
    keys = yaml.safe_load(path.read_text())
    keys.pop("listen", None)
    checks = keys.pop("checks", [])
    patient = {"timeoutSeconds": 30}
    probes = {"startup": patient, "readiness": patient, "liveness": patient}
    config = loaded({"settings": {"target": None} | keys, "checks": checks, "probes": probes})
    expected = from_flags(
        config=path,
        timeout=keys.get("timeout", "24s"),
        listen=":8099",
        target=keys.get("target", "localhost:50051"),
    )
    assert config == expected


@pytest.mark.parametrize("source", ["csiDriver: csi.spiffe.io", "hostPath: /run/spire"])
def test_the_spiffe_agents_socket(loaded, source):
    config = loaded(f"{{spiffe: {{{source}}}, settings: {{spiffe-id: 'spiffe://a/b'}}}}")
    socket = "unix:///etc/grpc-health-sidecar/spiffe/spire-agent.sock"
    assert config == from_flags(spiffe_socket=socket, spiffe_id="spiffe://a/b")


SPELLINGS = {
    "listen": (
        "9000 :9000 *:9000 0.0.0.0:9000 [::]:9000 http://:9000/ tcp://0.0.0.0:9000 10.0.0.1:9000"
        " localhost:9000 LOCALHOST:9000 localhost.:9000 http://localhost:9000 127.1.2.3:9000"
        " [::1]:9000 [0:0:0:0:0:0:0:1]:9000 :50051 50051 ::1:9000 https://:9000 :9000/a :0 :65536 a"
    ),
    "grpc_listen": "off None 9000 localhost:9000 :50051 127.0.0.1:50051 :8099",
    "target": (
        "9000 grpc://a:1 GRPCS://a:1/ dns:///a:1 dns:a:1 [::1]:1 unix:/a UNIX:/a unix-abstract:a"
        " :8099 LOCALHOST:8099 0.0.0.0:8099 a.test:8099 http://a:1 ::1:1 a a:1,b:2 /a.sock"
        " $(POD_IP):1 grpcs://$(POD_IP):1 [$(POD_IP)]:1 $(POD_IP):8099 $(POD_IP)"
    ),
    "timeout": "2999ms 3s 3 2.9 1m .04m 2secs 2s1000ms +1S 0 999us 1ms -1s 1d",
    "refresh_interval": "off Disabled 0 0s 0m0s 0.0 5 1h1us 10us never",
    "watchdog": "off 0 1m 15ms soon",
    "cache_ttl": "0 0s 9000h soon",
    "liveness_require": "Serving NONE responsive",
    "log_level": "Warn trace",
    "wait_for_files": "No 1 maybe",
}


@pytest.mark.parametrize(
    ("name", "text"), [(name, text) for name, texts in SPELLINGS.items() for text in texts.split()]
)
def test_the_chart_renders_exactly_what_the_sidecar_and_the_kubelet_can_use(name, text):
    given = {name: text} | ({"timeout": "5s"} if name == "refresh_interval" else {})
    try:
        config = from_flags(**given)
    except SettingError:
        config = None
    works = config is not None and (
        config.listen.port not in (0, config.grpc_listen and config.grpc_listen.port)
        and not (config.listen.host and config.listen.is_local)
        and (config.checks[0].timing.timeout < 3 or config.checks[0].timing.refresh_interval)
    )
    if works:
        assert config_of(charts.demo_pod(program("helm"), {"settings": given})) == config
    else:
        with pytest.raises(charts.HelmError, match=r"grpc-health-sidecar: (settings\.|listen)"):
            charts.demo_pod(program("helm"), {"settings": given})
