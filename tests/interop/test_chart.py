"""What the library chart's fragments render, and what they refuse, with both Helms."""

import pytest

from sidecar.fleet.rules import (
    CPU_REQUEST,
    CPU_REQUEST_WITHOUT_LIVENESS,
    LIVENESS_SECONDS,
    MEMORY_FLOOR,
    TOKEN_DIRECTORY,
)
from sidecar.parsing.duration import parse_duration
from tests.support import chart_docs, charts
from tests.support.pods import config_of
from tests.support.programs import program

DIGEST = "sha256:" + "ab" * 32
CHECK = "{name: a, grpc: {}, probes: [startup, readiness, liveness]}"
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


@pytest.fixture(params=["helm", "helm3"])
def helm(request):
    return program(request.param)


@pytest.fixture
def containers(helm):
    """The app and the sidecar, for these values."""

    def render(values="{}"):
        spec = charts.demo_pod(helm, values)["spec"]
        return charts.container(spec, "app"), charts.container(spec, charts.NAME)

    return render


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def start_command(sidecar):
    return " ".join(sidecar["lifecycle"]["postStart"]["exec"]["command"])


def test_a_hung_sidecar_is_replaced_before_the_app_s_liveness_probe_gives_up(containers):
    app, sidecar = containers()
    probe = app["livenessProbe"]
    assert (probe["failureThreshold"] - 1) * probe["periodSeconds"] >= LIVENESS_SECONDS
    longest_back_off_of_three_restarts, throttled_start = 20, 8
    noticed = parse_duration(variables(sidecar)["SIDECAR_WATCHDOG"])
    assert noticed + longest_back_off_of_three_restarts + throttled_start < LIVENESS_SECONDS


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        ("{}", 300),
        ("startSeconds: 600", 600),
        ("sidecarProbes: {startup: {failureThreshold: 400}}", 400),
        ("sidecarProbes: {startup: {initialDelaySeconds: 5, periodSeconds: 2}}", 245),
    ],
)
def test_a_hook_waits_for_the_start_even_where_stored_values_time_a_probe(
    containers, values, seconds
):
    _, sidecar = containers(values)
    assert start_command(sidecar) == f"grpc-health-sidecar status ping --wait={seconds}s"
    assert "startupProbe" not in sidecar


@pytest.mark.parametrize(
    ("values", "hidden"),
    [
        ("{}", True),
        (f"checks: [{CHECK}]", True),
        (f"settings: {{rpc-header-file: 'authorization: Bearer {TOKEN_DIRECTORY}/token'}}", False),
        ("settings: {tlsCaCert: /run/secrets/kubernetes.io/serviceaccount/ca.crt}", False),
        (
            f"checks: [{CHECK}, {{name: b, exec: {{command: [ls, {TOKEN_DIRECTORY}]}}}}]",
            False,
        ),
        (f"extraEnv: [{{name: ACCOUNT, value: {TOKEN_DIRECTORY}}}]", False),
        (f"extraVolumeMounts: [{{name: own, mountPath: {TOKEN_DIRECTORY}}}]", False),
        ("settings: {config: /own.yaml}", False),
    ],
)
def test_the_service_account_s_token_is_hidden_unless_the_values_may_name_it(values, hidden):
    spec = charts.demo_pod(program("helm"), values)["spec"]
    name = "grpc-health-sidecar-no-token"
    mount = {"name": name, "mountPath": TOKEN_DIRECTORY, "readOnly": True}
    assert (mount in charts.container(spec, charts.NAME).get("volumeMounts", [])) == hidden
    assert ({"name": name, "downwardAPI": {}} in (spec["volumes"] or [])) == hidden


def test_the_pod_s_address_is_defined_once_and_before_the_target(containers):
    own = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}
    usual = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    for values, expected in (({}, usual), ({"extraEnv": [own]}, own)):
        _, sidecar = containers(values)
        assert [each for each in sidecar["env"] if each["name"] == "POD_IP"] == [expected]
        assert sidecar["env"][0] == expected
        assert variables(sidecar)["SIDECAR_TARGET"] == "$(POD_IP):50051"


def test_disabled_it_adds_nothing(helm):
    values = f"""
        enabled: false
        checks: [{CHECK}]
        secrets: {{ca: {{name: a}}}}
        extraVolumes: [{{name: b}}]
        preStopSleepSeconds: 5
        podMonitor: {{enabled: true}}
        alerts: {{enabled: true}}
    """
    objects = charts.render(helm, charts.DEMO, charts.under_library(values))
    assert sorted(each["kind"] for each in objects) == ["Deployment", "Pod", "Service"]
    pod = charts.only(objects, "Deployment")["spec"]["template"]
    assert (pod["spec"]["initContainers"], pod["spec"]["volumes"]) == (None, None)
    (app,) = pod["spec"]["containers"]
    assert not app.keys() & {*PROBES, "lifecycle"}
    assert charts.NAME not in str(pod["metadata"])


@pytest.mark.parametrize(
    ("moved", "image"),
    [({"tag": "2"}, "a:2"), ({"repository": "b"}, f"b:1@{DIGEST}"), ({}, f"a:1@{DIGEST}")],
)
def test_the_global_image_beats_the_charts_own(helm, moved, image):
    values = {
        "global": {charts.NAME: {"image": moved}},
        charts.NAME: {"image": {"repository": "a", "tag": "1", "digest": DIGEST}},
    }
    pod = charts.only(charts.render(helm, charts.DEMO, values), "Deployment")["spec"]["template"]
    assert charts.container(pod["spec"], charts.NAME)["image"] == image
    assert pod["metadata"]["labels"][f"{charts.NAME}/present"] == "true"


def test_an_ordinary_sidecar_outlives_the_app_s_sleep(helm):
    spec = charts.demo_pod(helm, "{native: false, preStopSleepSeconds: 15}")["spec"]
    app, sidecar = spec["containers"]
    assert spec["initContainers"] is None
    assert "restartPolicy" not in sidecar
    assert app["lifecycle"] == {"preStop": {"sleep": {"seconds": 15}}}
    assert variables(sidecar)["SIDECAR_DRAIN_DELAY"] == "15s"


@pytest.mark.parametrize(
    ("values", "image"),
    [
        ("{repository: 'localhost:5000/a', tag: 20261225}", "localhost:5000/a:20261225"),
        (f"{{repository: a, tag: '1.10', digest: '{DIGEST}'}}", f"a:1.10@{DIGEST}"),
        (f"{{repository: a, tag: '', digest: '{DIGEST}'}}", f"a@{DIGEST}"),
    ],
)
def test_the_image(containers, values, image):
    assert containers(f"image: {values}")[1]["image"] == image


def test_every_probe_follows_the_listener(containers):
    app, sidecar = containers("{settings: {listen: 9000}, secrets: {listenCertificate: {name: a}}}")
    probes = [*(app[name] for name in PROBES), sidecar["livenessProbe"]]
    assert {(p["httpGet"]["port"], p["httpGet"]["scheme"]) for p in probes} == {(9000, "HTTPS")}
    assert sidecar["ports"] == [{"name": "health-http", "containerPort": 9000}]


def test_probes_in_grpc(containers):
    app, sidecar = containers("probes: {protocol: grpc}")
    assert [app[name]["grpc"] for name in PROBES] == [
        {"port": 8098, "service": service} for service in ("startup", "readiness", "liveness")
    ]
    assert variables(sidecar)["SIDECAR_GRPC_LISTEN"] == ":8098"


def test_with_client_certificates_no_probe_asks_in_https(containers):
    _, sidecar = containers("""
        probes: {protocol: grpc}
        secrets: {listenCertificate: {name: a}}
        settings: {listen-tls-client-ca: /ca}
    """)
    assert sidecar["livenessProbe"]["tcpSocket"] == {"port": 8099}
    assert " status listening " in start_command(sidecar)


@pytest.mark.parametrize(
    ("values", "timeout"),
    [
        ("probes: {readiness: {timeoutSeconds: 1}}", "800ms"),
        ("probes: {readiness: {timeoutSeconds: null}}", "800ms"),
        ("probes: {liveness: {via: app, timeoutSeconds: 1}}", "2400ms"),
    ],
)
def test_timeout_follows_the_probes_that_ask_the_sidecar(containers, values, timeout):
    assert variables(containers(values)[1])["SIDECAR_TIMEOUT"] == timeout


@pytest.mark.parametrize(
    ("liveness", "settings", "handler"),
    [
        ("via: off", "", None),
        ("via: 'off'", "", None),
        ("via: app", "target: 'grpc://localhost:9090'", {"tcpSocket": {"port": 9090}}),
        ("via: app", "livenessService: live", {"grpc": {"port": 50051, "service": "live"}}),
        ("via: app", "livenessService: live, tls: true", {"tcpSocket": {"port": 50051}}),
        ("via: app, handler: {exec: {command: [a]}}", "", {"exec": {"command": ["a"]}}),
        ("", "route: /healthz=readiness", {"httpGet": {"path": "/livez", "port": 8099}}),
    ],
)
def test_liveness(containers, liveness, settings, handler):
    app, _ = containers(f"{{probes: {{liveness: {{{liveness}}}}}, settings: {{{settings}}}}}")
    timing = {"periodSeconds": 10, "timeoutSeconds": 3, "failureThreshold": 6}
    assert app.get("livenessProbe") == (handler and handler | timing)


def test_big_numbers_stay_whole_and_defaults_can_be_dropped(containers):
    _, sidecar = containers("""
        securityContext: {runAsUser: 1000660000, runAsGroup: null}
        resources: {limits: {memory: 268435456}}
        extraEnv: [{name: A, value: yes}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}]
        extraEnvFrom: [{secretRef: {name: s}}]
    """)
    assert repr(sidecar["securityContext"]["runAsUser"]) == "1000660000"
    assert "runAsGroup" not in sidecar["securityContext"]
    assert repr(sidecar["resources"]["limits"]["memory"]) == "268435456"
    assert sidecar["env"][1:3] == [
        {"name": "A", "value": "true"},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]
    assert sidecar["envFrom"] == [{"secretRef": {"name": "s"}}]


@pytest.mark.parametrize("limit", [MEMORY_FLOOR, "84M", "0.5Gi", "1e9", "+1G", "1Ei", "null", "''"])
def test_memory_limits_that_are_allowed(containers, limit):
    _, sidecar = containers(f"resources: {{limits: {{memory: {limit}}}}}")
    assert ("memory" in sidecar["resources"]["limits"]) == (limit not in ("null", "''"))


@pytest.mark.parametrize(
    ("values", "cpu"),
    [
        ("{}", CPU_REQUEST),
        ("probes: {liveness: {via: app}}", CPU_REQUEST_WITHOUT_LIVENESS),
        ("probes: {liveness: {via: off}}", CPU_REQUEST_WITHOUT_LIVENESS),
        ("resources: {limits: {cpu: 2}}", CPU_REQUEST),
        ("resources: {limits: {cpu: 0.005}}", "0.005"),
        ("resources: {requests: {cpu: 7m}}", "7m"),
        ("resources: {requests: {cpu: null}}", None),
        ("resources: {requests: {cpu: ''}}", None),
    ],
)
def test_the_cpu_request(containers, values, cpu):
    assert containers(values)[1]["resources"]["requests"].get("cpu") == cpu


@pytest.mark.parametrize(
    ("via", "cpu"), [("sidecar", CPU_REQUEST), ("off", CPU_REQUEST_WITHOUT_LIVENESS)]
)
def test_one_container_s_liveness_is_enough_for_the_larger_cpu_request(tmp_path, via, cpu):
    values = {
        "settings": {"service": ["a", "b"]},
        "appContainers": {
            "orders": {"checks": ["a"], "probes": {"liveness": {"via": "off"}}},
            "billing": {"checks": ["b"], "probes": {"liveness": {"via": via}}},
        },
    }
    chart = chart_docs.chart(tmp_path, "two apps")
    objects = charts.render(program("helm"), chart, charts.under_library(values))
    spec = charts.only(objects, "Deployment")["spec"]["template"]["spec"]
    assert charts.container(spec, charts.NAME)["resources"]["requests"]["cpu"] == cpu


def test_a_parent_chart_s_own_values_can_drop_defaults(helm, tmp_path):
    chart = chart_docs.chart(tmp_path)
    values = "securityContext: {runAsUser: '', runAsGroup: 0, runAsNonRoot: false}"
    (chart / "values.yaml").write_text(charts.under_library(values))
    spec = charts.only(charts.render(helm, chart), "Deployment")["spec"]["template"]["spec"]
    expected = charts.DEFAULTS["securityContext"] | {"runAsGroup": 0, "runAsNonRoot": False}
    del expected["runAsUser"]
    assert charts.container(spec, charts.NAME)["securityContext"] == expected


def test_a_secret_s_own_keys_are_mounted_whole_and_read_only(helm):
    values = "secrets: {clientCertificate: {name: s, certificateKey: c.pem, privateKeyKey: k.pem}}"
    spec = charts.demo_pod(helm, values)["spec"]
    name, path = "grpc-health-sidecar-client", "/etc/grpc-health-sidecar/client"
    items = [{"key": "c.pem", "path": "tls.crt"}, {"key": "k.pem", "path": "tls.key"}]
    assert spec["volumes"][0] == {"name": name, "secret": {"secretName": "s", "items": items}}
    mounts = charts.container(spec, charts.NAME)["volumeMounts"]
    assert mounts[0] == {"name": name, "mountPath": path, "readOnly": True}


def two_apps(helm, directory, values):
    objects = charts.render(helm, chart_docs.chart(directory, "two apps"), values)
    return charts.only(objects, "Deployment")["spec"]["template"]["spec"]["containers"]


def paths(container):
    return [container[name]["httpGet"]["path"] for name in PROBES if name in container]


def test_each_container_asks_only_its_own_checks(helm, tmp_path):
    orders, billing = two_apps(helm, tmp_path, chart_docs.text("values.yaml", "two apps"))
    assert paths(orders) == ["/startupz/orders,cache", "/readyz/orders,cache", "/healthz/orders"]
    assert paths(billing) == ["/startupz/billing", "/readyz/billing", "/healthz/billing"]
    assert [each["startupProbe"]["failureThreshold"] for each in (orders, billing)] == [150, 300]


@pytest.mark.parametrize("method", ["shop.Shop/Ready", "/shop.Shop/Ready", "shop.Shop.Ready"])
def test_an_unnamed_method_check_has_the_name_that_the_sidecar_gives_it(tmp_path, method):
    values = {
        "checks": [{"grpc": {"method": method}, "probes": ["startup", "readiness", "liveness"]}],
        "appContainers": {"orders": {"checks": ["Ready"]}, "billing": {"checks": ["Ready"]}},
    }
    chart = chart_docs.chart(tmp_path, "two apps")
    objects = charts.render(program("helm"), chart, charts.under_library(values))
    pod = charts.only(objects, "Deployment")["spec"]["template"]
    (check,) = config_of(pod).checks
    assert paths(pod["spec"]["containers"][0])[1] == f"/readyz/{check.name}"


def test_containers_may_name_services_and_get_no_probe_that_they_do_not_join(helm, tmp_path):
    values = """
        settings: {service: [a.A, "b B?"], liveness-service: a.A}
        appContainers: {orders: {checks: [a.A]}, billing: {checks: ["b B?"]}}
    """
    orders, billing = two_apps(helm, tmp_path, charts.under_library(values))
    assert paths(orders) == ["/startupz/a.A", "/readyz/a.A", "/healthz/a.A"]
    assert paths(billing) == ["/startupz/b%20B%3F", "/readyz/b%20B%3F"]


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ("resource: {}", "resource"),
        ("settings: {cache-tll: 1s}", "cache-tll"),
        ("probes: {liveness: {periodSecond: 1}}", "periodSecond"),
        ("resources: {limits: {memroy: 1Gi}}", "memroy"),
        ("securityContext: {runAsUsr: 1}", "runAsUsr"),
        ("checks: [{name: a, http: {ulr: x}}]", "ulr"),
        ("alerts: {flaping: {}}", "flaping"),
        ("settings: {startup-require: responsive}", "responding"),
        ("image: {tag: 1.10}", "string"),
        ("checks: [{name: a, tcp: {send-hex: 0050}}]", "string"),
        ("resources: {limits: {memory: 63Mi}}", f"raise it to at least {MEMORY_FLOOR}"),
        ("resources: {limits: {memory: 64M}}", f"raise it to at least {MEMORY_FLOOR}"),
        ("resources: {limits: {memory: 128m}}", f"raise it to at least {MEMORY_FLOOR}"),
        ("resources: {limits: {memory: 128}}", f"raise it to at least {MEMORY_FLOOR}"),
        ("resources: {limits: {memory: 128MB}}", "write a quantity such as 128Mi"),
        ("resources: {requests: {memory: 1Gi}}", "is above its limit (128Mi)"),
        ("resources: {requests: {cpu: 10m}, limits: {cpu: 0.005}}", "requests.cpu (10m) is above"),
        ("resources: {requests: {cpu: lots}}", 'resources.requests.cpu is "lots"'),
        ("resources: {limits: {cpu: auto}}", 'resources.limits.cpu is "auto"'),
        ("spiffe: {csiDriver: a, hostPath: /b}", "keep one"),
        (f"checks: [{CHECK}, {{name: b, grpc: {{target: 8099}}}}]", "the app's own"),
        ("settings: {timeout: 3s}", "settings.timeout is 3s, but the kubelet gives up after 3s"),
        ("settings: {timeout: 5, refresh-interval: off}", "gives up after 3s"),
        ("settings: {timeout: 5, config: /own.yaml}", "gives up after 3s"),
        (f"checks: [{CHECK}, {{name: b, tcp: {{timeout: 4}}}}]", 'timeout of the check "b" is 4'),
        ("settings: {cache-ttl: soon}", "write a duration"),
        ("settings: {cache-ttl: 1s, cacheTtl: 2s}", "cache-ttl in two spellings"),
        ("settings: {listen: 99999}", "a port from 1 to 65535"),
        ("settings: {target: localhost}", "write :PORT or HOST:PORT"),
        ("settings: {listen: 'localhost:8099'}", "the kubelet asks the pod's address"),
        ("settings: {grpc-listen: 8099}", "both have the port 8099"),
        ("{settings: {grpc-listen: off}, probes: {protocol: grpc}}", "remove settings.grpc-listen"),
        ("settings: {listen-tls-client-ca: /ca}", "set probes.protocol to grpc"),
        ("{settings: {target: 'unix:/s'}, probes: {liveness: {via: app}}}", "needs a TCP port"),
        ("extraEnv: [{name: SIDECAR_LISTEN, value: ':1'}]", "give it as settings.listen only"),
        ("{settings: {tlsCaCert: /ca}, secrets: {ca: {name: a}}}", "secrets.ca sets tls-ca-cert"),
        ("checks: [{grpc: {}}]", "no check joins the liveness probe"),
        ("checks: [{name: a}]", "checks[0] needs exactly one of"),
        (f"checks: [{CHECK}, {{tcp: {{}}}}]", "checks[1] needs a name"),
        (f"checks: [{CHECK}, {CHECK}]", 'two checks have the name "a"'),
        (f"{{checks: [{CHECK}], settings: {{service: a}}}}", "checks replaces settings.service"),
        (f"{{checks: [{CHECK}], settings: {{config: /a}}}}", "settings.config names another"),
        ("appContainers: {app: {checks: [b]}}", "not a check; choose among grpc"),
        ("appContainers: {app: {checks: [grpc]}}", "say whose probes these are"),
        ("alerts: {enabled: true}", "set podMonitor.enabled, or give alerts.selector"),
    ],
)
def test_values_that_are_refused(values, says):
    with pytest.raises(charts.HelmError) as error:
        charts.demo_pod(program("helm"), values)
    assert says in str(error.value)


@pytest.mark.parametrize(
    ("include", "values", "says"),
    [
        ('probes" .Values', "{}", "pass the root context"),
        ('probes" (dict "root" $ "name" "a")', "{}", 'unknown option "name"'),
        ('probes" (dict "root" $ "container" "a")', "{}", 'list the checks of "a"'),
        ('initContainer" $', f"checks: [{CHECK}]", 'include "grpc-health-sidecar.podAnnotations"'),
        ('monitoring" $', "podMonitor: {enabled: true}", "needs the pods' labels"),
    ],
)
def test_includes_that_are_refused(helm, tmp_path, include, values, says):
    chart = charts.consumer(tmp_path, f'{{{{ include "grpc-health-sidecar.{include} }}}}')
    with pytest.raises(charts.HelmError) as error:
        charts.render(helm, chart, charts.under_library(values))
    assert says in str(error.value)


def test_a_single_alias_is_found_and_global_values_are_allowed(helm, tmp_path):
    chart = charts.consumer(
        tmp_path, 'port: {{ include "grpc-health-sidecar.port" . }}', ["health"]
    )
    values = "{global: {a: b}, health: {settings: {listen: 9000}}}"
    assert charts.render(helm, chart, values) == [{"port": 9000}]


def test_several_aliases_each_have_their_own_values(helm, tmp_path):
    template = """
        {{- range list "web" "worker" }}
        {{ . }}: {{ include "grpc-health-sidecar.port" (dict "root" $ "alias" .) }}
        {{- end }}
        {{- if .Values.vague }}{{ include "grpc-health-sidecar.port" . }}{{ end }}
    """
    chart = charts.consumer(tmp_path, template.replace("        ", ""), ["web", "worker"])
    assert charts.render(helm, chart, "web: {settings: {listen: 1}}") == [
        {"web": 1, "worker": 8099}
    ]
    with pytest.raises(charts.HelmError, match="say which dependency is meant"):
        charts.render(helm, chart, "vague: true")


def test_values_from_the_command_line(helm):
    flags = ("settings.listen=9000", "probes.startup.timeoutSeconds=2", "probes.liveness.via=off")
    objects = charts.render(helm, charts.DEMO, None, *(f"--set={charts.NAME}.{f}" for f in flags))
    spec = charts.only(objects, "Deployment")["spec"]["template"]["spec"]
    assert variables(charts.container(spec, charts.NAME)) == {
        "POD_IP": None,
        "SIDECAR_LISTEN": "9000",
        "SIDECAR_TARGET": "$(POD_IP):50051",
        "SIDECAR_TIMEOUT": "1600ms",
        "SIDECAR_WAIT_FOR_FILES": "true",
        "SIDECAR_WATCHDOG": "15s",
    }
    assert "livenessProbe" not in charts.container(spec, "app")
