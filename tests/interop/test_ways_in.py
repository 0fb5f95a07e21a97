"""One table of pods through the policy, `inject` and the library chart, on a real API server."""

import copy
import json
import re

import pytest
import yaml

from sidecar.core.vocabulary import Level
from sidecar.fleet import rules
from sidecar.fleet.rules import amount
from tests.fleet.inject.manifests import app, grpc, pod, run
from tests.interop import pod_table as table
from tests.interop.pod_table import AS_VALUES, CONVERTED, HOSTILE, SKIPPED, UNTOUCHED, annotated
from tests.support import charts, docs
from tests.support.api_server import api_server
from tests.support.pods import config_of, questions
from tests.support.processes import wait_for
from tests.support.programs import program

LOWER_REQUEST = rules.CPU_REQUEST_WITHOUT_LIVENESS
IMAGE = "example/sidecar:test"
REPOSITORY, _, TAG = IMAGE.partition(":")
OUR_IMAGE = {"image": {"repository": REPOSITORY, "tag": TAG}}

# Each is a release of the policy, with a ring and a namespace of the same name.
RELEASES = {
    "usual": charts.under_library(OUR_IMAGE),
    "converting": charts.under_library(OUR_IMAGE) | {"keepLiveness": False},
    "tuned": {
        "keepLiveness": True,
        "cpuLimit": "250m",
        charts.NAME: {
            **OUR_IMAGE,
            "name": "health",
            "native": False,
            "preStopSleepSeconds": 8,
            "settings": {"cacheTtl": "2s", "user-agent": HOSTILE, "listen": ":9100"},
            "secrets": {"ca": {"name": "fleet", "key": "roots.pem"}},
            "probes": {"startup": {"failureThreshold": 9}},
            "resources": {"requests": {"cpu": "30m"}},
            "securityContext": {"runAsUser": "", "runAsGroup": ""},
            "extraEnv": [{"name": "ODD", "value": HOSTILE}],
            "extraVolumes": [{"name": name, "emptyDir": {}} for name in ("more", "health-token")],
            "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
        },
    },
    "odd": charts.under_library(OUR_IMAGE | {"settings": {"startup-service": ["", "a"]}}),
    "spiffe": {
        "cpuLimit": "5m",
        charts.NAME: {**OUR_IMAGE, "spiffe": {"csiDriver": "csi.spiffe.io"}},
    },
}

LIBRARY_POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels:
    {{- include "grpc-health-sidecar.podLabels" . | nindent 4 }}
  annotations:
    {{- include "grpc-health-sidecar.podAnnotations" . | nindent 4 }}
spec:
  terminationGracePeriodSeconds: {{ add 30 (index .Values "grpc-health-sidecar").preStopSleepSeconds }}
  initContainers:
    {{- include "grpc-health-sidecar.initContainer" . | nindent 4 }}
  containers:
    - name: app
      image: shop:1
      resources: {requests: {cpu: 1}}
      {{- include "grpc-health-sidecar.probes" . | nindent 6 }}
      {{- include "grpc-health-sidecar.lifecycle" . | nindent 6 }}
    {{- include "grpc-health-sidecar.container" . | nindent 4 }}
  volumes:
    {{- include "grpc-health-sidecar.volumes" . | nindent 4 }}
"""  # noqa: E501


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its namespace `plain` has no policy."""
    with api_server(tmp_path_factory.mktemp("api-server")) as server:
        server.namespace("plain")
        for name, values in RELEASES.items():
            server.namespace(name, {f"{rules.PREFIX}inject": name})
            server.helm("install", name, charts.POLICY, values=values | {"ring": name})

        def all_act():
            sample = CONVERTED["three probes"]
            return all(labels(server.admit(name, sample)) for name in RELEASES)

        wait_for(all_act, "the policies", pause=0.2)
        yield server


def labels(found):
    return found["metadata"].get("labels", {})


def skip_of(found):
    """The code and the sentence."""
    annotations = found["metadata"].get("annotations", {})
    return labels(found).get(rules.SKIPPED_LABEL), annotations.get(rules.SKIPPED_BECAUSE_ANNOTATION)


def by_policy(server, written, release="usual"):
    found = server.admit(release, written)
    assert skip_of(found) == (None, None)
    assert labels(found) == {rules.PRESENT_LABEL: "true", rules.ADDED_BY_LABEL: "policy"}
    return found


def by_inject(server, written, **options):
    injected = run(yaml.safe_dump(written), image=IMAGE, **options).data
    return server.admit("plain", yaml.safe_load(injected))


def sidecar_of(found, name=charts.NAME):
    return charts.container(found["spec"], name)


def without_token(value):
    """The volume of the service account's token has a random name."""
    return json.loads(re.sub(r"kube-api-access-\w+", "token", json.dumps(value)))


def meaning(found):
    """What a pod with the sidecar does, less the names and paths that each way in chooses."""
    spec, config = without_token(found["spec"]), config_of(found)
    volumes = {each.pop("name"): each for each in spec.pop("volumes")}
    volumes.pop(f"{charts.NAME}-config", None)
    sidecar = charts.container(spec, charts.NAME)
    mounts = sorted(sidecar.pop("volumeMounts"), key=lambda each: -len(each["mountPath"]))
    mounts = [each for each in mounts if each["name"] in volumes]
    del sidecar["env"]
    for container in spec["containers"]:
        for kind in rules.PROBES:
            get = container.get(f"{kind}Probe", {}).get("httpGet", {})
            if get.get("port") == config.listen.port:
                get["path"] = get["path"].split("/")[1]

    def with_sources(value):
        """As text, in which a file is given by its volume and not by where that is mounted."""
        # Checks share the room for replies evenly, and only `inject` merges checks that ask alike.
        text = re.sub(r"ReadLimits\(.*?\)", "", repr(value))
        for mount in mounts:
            source = json.dumps([volumes[mount["name"]], mount.get("subPath")])
            text = text.replace(f"'{mount['mountPath']}", f"'{source}")
        return text

    return {
        "spec": spec,
        "labels": labels(found).keys() - {rules.ADDED_BY_LABEL},
        "mounted": sorted(json.dumps(volumes[each["name"]]) for each in mounts),
        "class": found["status"]["qosClass"],
        "questions": {probe: with_sources(asked) for probe, asked in questions(found).items()},
        "checks": {with_sources(each.kind) for each in config.checks},
        "listeners": (config.listen, config.grpc_listen, config.routes, config.drain_delay),
        "warnings": config.warnings,
    }


@pytest.mark.parametrize("name", CONVERTED)
@pytest.mark.parametrize(("release", "keep"), [("usual", "auto"), ("converting", "false")])
def test_the_policy_and_inject_convert_alike(server, name, release, keep):
    written = CONVERTED[name]
    injected = by_inject(server, written, **{"keep-liveness": keep})
    assert meaning(by_policy(server, written, release)) == meaning(injected)


def test_a_copy_without_annotations_or_labels_asks_the_same(server):
    """As `kubectl debug --copy-to` makes one."""
    for name in ("two containers", "a method check", "Secrets"):
        found = by_policy(server, CONVERTED[name], "converting")
        copied = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy"}}
        copied = server.admit("converting", copied | {"spec": found["spec"]})
        assert copied["spec"] == found["spec"]
        assert questions(copied) == questions(found) != {}


@pytest.mark.parametrize("name", AS_VALUES)
def test_the_library_chart_writes_the_same_pod(server, tmp_path, name):
    annotations, values = AS_VALUES[name]
    written = pod(
        app(resources={"requests": {"cpu": "1"}}), annotations=table.EVERY_PROBE | annotations
    )
    settings = {"target": table.EVERY_PROBE["target"], **values.get("settings", {})}
    values = charts.under_library(OUR_IMAGE | values | {"settings": settings})
    (rendered,) = charts.render(program("helm"), charts.consumer(tmp_path, LIBRARY_POD), values)

    by_library = meaning(server.admit("plain", rendered))
    assert meaning(by_policy(server, written)) == by_library
    assert meaning(by_inject(server, written)) == by_library


@pytest.mark.parametrize("name", SKIPPED)
def test_a_skipped_pod_says_why_and_is_otherwise_as_written(server, name):
    written, expected_code, names, *_ = SKIPPED[name]
    found, plain = server.admit("usual", written), server.admit("plain", written)
    code, sentence = skip_of(found)
    assert code == expected_code, sentence
    assert names in sentence
    assert labels(found).keys() == {rules.SKIPPED_LABEL}
    assert without_token(found["spec"]) == without_token(plain["spec"])


def mended(written, way_out):
    if "spec" in way_out:
        return way_out
    annotations = written["metadata"].get("annotations", {}) | {
        rules.PREFIX + name: text for name, text in way_out.items()
    }
    kept = {key: text for key, text in annotations.items() if text is not None}
    return written | {"metadata": {"name": "shop", "annotations": kept}}


@pytest.mark.parametrize("name", SKIPPED)
def test_each_way_out_of_a_skip_works(server, name):
    skip = SKIPPED[name]
    _, sentence = skip_of(server.admit("usual", skip.pod))
    converted = []
    if skip.way_out:
        converted.append(by_policy(server, mended(skip.pod, skip.way_out)))
    if "use inject" in sentence:
        converted.append(by_inject(server, skip.for_inject or skip.pod))
    if "set grpc-health-sidecar.spiffe" in sentence:
        converted.append(by_policy(server, skip.pod, "spiffe"))
    assert converted or sentence.endswith(" as it is."), sentence
    assert all(map(questions, converted))


def test_the_table_has_every_code():
    assert {each.code for each in SKIPPED.values()} == rules.SKIP_CODES.keys() - {"error"}


def marked(written):
    """As a copy of a pod that was skipped."""
    written = copy.deepcopy(written)
    written["metadata"]["labels"] = {rules.SKIPPED_LABEL: "old"}
    written["metadata"].setdefault("annotations", {})[rules.SKIPPED_BECAUSE_ANNOTATION] = "Old."
    return written


@pytest.mark.parametrize("name", UNTOUCHED)
@pytest.mark.parametrize("prepare", [copy.deepcopy, marked])
def test_a_pod_that_wants_nothing_has_no_mark(server, name, prepare):
    found = server.admit("usual", prepare(UNTOUCHED[name]))
    plain = server.admit("plain", UNTOUCHED[name])
    assert labels(found) == {}
    assert found["metadata"].get("annotations") == plain["metadata"].get("annotations")
    assert without_token(found["spec"]) == without_token(plain["spec"])


def test_a_copy_of_a_skipped_pod_is_judged_afresh(server):
    assert sidecar_of(by_policy(server, marked(CONVERTED["three probes"])))
    skipped = SKIPPED["hostNetwork"].pod
    assert skip_of(server.admit("usual", marked(skipped))) == skip_of(
        server.admit("usual", skipped)
    )


# The security page's table of fields.

MAY = {
    "Adds": lambda before, _: before is None,
    "Removes": lambda _, after: after is None,
    "Raises": lambda before, after: amount(str(before or 0)) < amount(str(after)),
    "Sets": lambda *_: True,
}


def fields_of(found, sidecar):
    """A pod as nested mappings, whose keys join to the security page's names of its fields."""

    def nested(value, key=None):
        if key in ("labels", "annotations"):
            return {f"[{name}]": text for name, text in value.items()}
        if key in ("containers", "initContainers", "volumes"):
            return {f"[{e['name'].replace(sidecar, 'SIDECAR')}]": nested(e) for e in value}
        if isinstance(value, dict):
            return {f".{name}": nested(each, name) for name, each in value.items()}
        return value

    by_the_server = ("uid", "creationTimestamp", "managedFields")
    metadata = {key: each for key, each in found["metadata"].items() if key not in by_the_server}
    return nested(without_token({"metadata": metadata, "spec": found["spec"]}))


def changed_fields(before, after, allowed, path=""):
    """The name of each that differs. It fails on a change that `allowed` lacks."""
    if before == after:
        return
    name = re.sub(r"^spec\.containers\[(?!SIDECAR\]).*?\]", "spec.containers[APP]", path[1:])
    name = re.sub(r"^spec\.volumes\[more\]", "spec.volumes[EXTRA]", name)
    for each in (name, re.sub(r"\w+Probe\b", "PROBE", name)):
        if each in allowed and MAY[allowed[each]](before, after):
            yield each
            return
    assert isinstance(before or after, dict), f"{path[1:]} was {before}, and is {after}"
    before, after = before or {}, after or {}
    for key in before | after:
        yield from changed_fields(before.get(key), after.get(key), allowed, path + key)


def test_the_policy_changes_just_the_fields_that_the_security_page_lists(server):
    allowed = {
        name: verb
        for names, verb, _ in docs.table("security.md", "Field")
        for name in re.findall("`(.*?)`", names)
    }
    seen = set()
    for written in [*CONVERTED.values(), *(each.pod for each in SKIPPED.values())]:
        plain = server.admit("plain", written)
        for release, sidecar in (
            ("usual", charts.NAME),
            ("tuned", "health"),
            ("spiffe", charts.NAME),
        ):
            found = server.admit(release, written)
            found["metadata"]["namespace"] = "plain"
            before, after = fields_of(plain, sidecar), fields_of(found, sidecar)
            seen.update(changed_fields(before, after, allowed))
            if rules.PRESENT_LABEL in labels(found):
                own = {each["name"] for each in without_token(plain["spec"]).get("volumes", ())}
                mounts = without_token(sidecar_of(found, sidecar))["volumeMounts"]
                assert not own & {each["name"] for each in mounts}
    assert seen == allowed.keys()


def test_the_reference_has_every_code_and_annotation():
    def first_column(heading):
        rows = docs.table("policy-reference.md", heading)
        return {name for row in rows for name in re.findall("`(.*?)`", row[0])}

    assert first_column("Code") == rules.SKIP_CODES.keys()
    assert first_column("Annotation") >= rules.ANNOTATIONS.keys()


# That the ways in agree does not show that they are right, so the rest have expected values.


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("three probes", Level.RESPONDING),
        ("one service", Level.RESPONDING),
        ("a list of services", Level.RESPONDING),
        ("only tcpSocket", Level.RESPONDING),
        ("no probes", Level.RESPONDING),
        ("liveness alone", Level.SERVING),
        ("two services", Level.SERVING),
        ("a service for readiness", Level.SERVING),
        ("a gRPC probe, listed", Level.SERVING),
        ("probes, and a service for liveness", Level.SERVING),
        ("settings", Level.CONNECTED),
    ],
)
def test_liveness_is_relaxed_only_where_readiness_hears_the_same(server, name, level):
    found = by_policy(server, CONVERTED[name], "converting")
    ((_, _, required),) = questions(found)["app", "livenessProbe"]
    assert required is level


@pytest.mark.parametrize(
    ("release", "name", "handler", "threshold"),
    [
        ("usual", "three probes", "grpc", 3),
        ("usual", "another target", "grpc", 3),
        ("usual", "a method check", "grpc", 3),
        ("usual", "TLS switched off", "grpc", 3),
        ("usual", "plaintext liveness beside TLS", "grpc", 3),
        ("usual", "mTLS, from Secrets", "exec", 3),
        ("usual", "a script kept for liveness", "exec", 3),
        ("converting", "auto, written out", "grpc", 3),
        # The pod asks.
        ("usual", "a level for liveness", "httpGet", 6),
        ("usual", "the empty service for liveness", "httpGet", 6),
        ("usual", "TLS that liveness lacks", "httpGet", 6),
        ("usual", "TLS in the target", "httpGet", 6),
        ("usual", "a certificate that liveness lacks", "httpGet", 6),
        ("usual", "a token that liveness lacks", "httpGet", 6),
        ("usual", "impatient liveness", "httpGet", 51),
        ("usual", "liveness every 7 s", "httpGet", 9),
        ("usual", "patient liveness", "httpGet", 4),
        # The values ask.
        ("converting", "three probes", "httpGet", 6),
        ("spiffe", "three probes", "httpGet", 6),
        # keep-liveness is true, and the kept probe must be able to pass.
        ("converting", "liveness kept", "grpc", 3),
        ("usual", "liveness kept on a plain port", "grpc", 3),
        ("usual", "TLS liveness kept", "exec", 3),
        ("usual", "plaintext liveness kept on TLS", "tcpSocket", 3),
        ("usual", "the plain tool kept on TLS", "tcpSocket", 3),
    ],
)
def test_what_becomes_of_liveness(server, release, name, handler, threshold):
    (container,) = by_policy(server, CONVERTED[name], release)["spec"]["containers"]
    probe = container["livenessProbe"]
    assert (handler in probe, probe["failureThreshold"]) == (True, threshold)


@pytest.mark.parametrize("address", ["192.0.2.7", "2001:db8::7"])
def test_a_grpc_probe_asks_the_pod_s_address_and_verifies_localhost(server, address):
    for check in config_of(by_policy(server, CONVERTED["Secrets"]), address).checks:
        peer = check.kind.peer
        assert (peer.address.host, peer.address.port, peer.server_name) == (
            address,
            8400,
            "localhost",
        )


@pytest.mark.parametrize("text", ["$(POD_IP)", "$$(POD_IP)", "$$$(SIDECAR_SERVICE)$", HOSTILE])
def test_an_annotation_s_text_stays_text(server, text):
    checks = json.dumps([{"name": "db", "tcp": {"address": ":1", "send": text}}])
    written = annotated(table.READY, service="a.B", user_agent=text, checks=checks)
    probe, extra = config_of(by_policy(server, written)).checks
    assert (probe.kind.user_agent, extra.kind.send) == (text, text.encode())


@pytest.mark.parametrize("text", ["$(POD_IP)", 'a", "target": "db:1', "a\\", "a\n-v"])
def test_a_probe_s_text_that_would_not_stay_text_is_not_passed_on(server, text):
    for probe in (
        grpc(8400, text),
        table.tool("-addr=:1", f"-service={text}"),
        table.tool("-addr=:1", "-user-agent", text),
    ):
        assert skip_of(server.admit("usual", pod(app(readinessProbe=probe))))[0] == "probe"


def test_the_sidecar_does_not_get_the_service_account_s_token(server):
    found = by_policy(server, CONVERTED["three probes"])
    volumes = {each["name"]: each for each in found["spec"]["volumes"]}
    (own,) = sidecar_of(found)["volumeMounts"]
    (of_app,) = found["spec"]["containers"][0]["volumeMounts"]
    assert "serviceAccountToken" not in json.dumps(volumes[own["name"]])
    assert "serviceAccountToken" in json.dumps(volumes[of_app["name"]])


@pytest.mark.parametrize(
    ("release", "name", "request_", "limit", "qos"),
    [
        ("usual", "three probes", None, None, "BestEffort"),
        ("converting", "requests alone", rules.CPU_REQUEST, None, "Burstable"),
        ("usual", "requests alone", LOWER_REQUEST, None, "Burstable"),
        # Kubernetes 1.34 gives this pod that class with or without the sidecar.
        ("usual", "empty pod-level resources", LOWER_REQUEST, None, "BestEffort"),
        ("usual", "a pod-level memory limit", LOWER_REQUEST, None, "Burstable"),
        ("usual", "pod-level requests with room", LOWER_REQUEST, None, "Burstable"),
        ("usual", "pod-level requests with none", None, None, "Burstable"),
        ("usual", "requests, without liveness", LOWER_REQUEST, None, "Burstable"),
        ("usual", "requests, and liveness kept", LOWER_REQUEST, None, "Burstable"),
        ("usual", "a low CPU limit", "5m", "5m", "Burstable"),
        ("usual", "sizes", "20m", None, "Burstable"),
        ("usual", "Guaranteed, without liveness", "100m", "100m", "Guaranteed"),
        ("usual", "Guaranteed, with a limit", "250m", "250m", "Guaranteed"),
        ("usual", "Guaranteed, with a large request", "300m", "300m", "Guaranteed"),
        ("spiffe", "CPU limits", "5m", "5m", "Burstable"),
        ("tuned", "CPU limits", "30m", "250m", "Burstable"),
        ("tuned", "Guaranteed, with a sign", "250m", "250m", "Guaranteed"),
    ],
)
def test_the_cpu_request(server, release, name, request_, limit, qos):
    found = by_policy(server, CONVERTED[name], release)
    resources = sidecar_of(found, "health" if release == "tuned" else charts.NAME)["resources"]
    cpu = [resources.get(side, {}).get("cpu") for side in ("requests", "limits")]
    assert (cpu, found["status"]["qosClass"]) == ([request_, limit], qos)


def test_pod_level_limits_alone_keep_their_class_and_leave_room_for_a_request(server):
    """Kubernetes has made them the pod's requests by then. `inject` comes before that."""
    found = by_policy(server, table.sharing({"limits": table.SIZES}))
    assert found["spec"]["resources"] == {"limits": table.SIZES, "requests": table.SIZES}
    assert found["status"]["qosClass"] == "Guaranteed"
    assert sidecar_of(found)["resources"]["requests"]["cpu"] == LOWER_REQUEST


def sleeps(found):
    """Those of the app's containers, and the pod's grace period."""
    apps = [each for each in found["spec"]["containers"] if each["image"] != IMAGE]
    hooks = [each.get("lifecycle", {}).get("preStop", {}) for each in apps]
    seconds = [hook.get("sleep", {}).get("seconds") for hook in hooks]
    return seconds, found["spec"]["terminationGracePeriodSeconds"]


@pytest.mark.parametrize(
    ("release", "name", "expected"),
    [
        ("usual", "three probes", ([None], 30)),
        ("usual", "a sleep", ([10], 40)),
        ("usual", "a sleep beside hooks", ([45, None, 45], 50)),
        ("usual", "a sleep that no container needs", ([3], 30)),
        ("tuned", "three probes", ([8], 38)),
        ("tuned", "a sleep", ([10], 40)),
        ("tuned", "no sleep", ([None], 30)),
    ],
)
def test_the_sleep_and_the_grace_period(server, release, name, expected):
    assert sleeps(by_policy(server, CONVERTED[name], release)) == expected


def test_the_values_reach_the_pod_and_annotations_beat_them(server):
    plain = by_policy(server, annotated(table.READY, target=":8400", probes="startup"), "tuned")
    own = by_policy(server, annotated(cache_ttl="7s", ca_secret="own", native="true"), "tuned")

    container, sidecar = plain["spec"]["containers"]
    assert container["readinessProbe"]["httpGet"]["port"] == 9100
    assert container["startupProbe"]["failureThreshold"] == 9
    assert not {"runAsUser", "runAsGroup"} & sidecar["securityContext"].keys()
    assert {"name": "ODD", "value": HOSTILE} in sidecar["env"]
    assert {"name": "SIDECAR_DRAIN_DELAY", "value": "8s"} in sidecar["env"]
    assert {"name": "more", "mountPath": "/more"} in sidecar["volumeMounts"]
    for found, ttl, secret in ((plain, "2s", "fleet"), (own, "7s", "own")):
        assert {"name": "SIDECAR_CACHE_TTL", "value": ttl} in sidecar_of(found, "health")["env"]
        volumes = {each["name"]: each for each in found["spec"]["volumes"]}
        assert volumes["health-ca"]["secret"]["secretName"] == secret
        assert volumes["health-ca"]["secret"]["items"] == [{"key": "roots.pem", "path": "ca.crt"}]
    assert own["spec"]["initContainers"] == [sidecar_of(own, "health")]
    assert "tcpSocket" in own["spec"]["containers"][0]["livenessProbe"]


@pytest.mark.parametrize("name", ["spiffe with no agent", "-spiffe with no agent"])
def test_spiffe_needs_only_an_agent_in_the_values(server, name):
    checks = config_of(by_policy(server, SKIPPED[name].pod, "spiffe")).checks
    assert all(each.kind.peer.tls.spiffe for each in checks)


def test_tls_flags_are_not_mixed_with_the_values_spiffe(server):
    written = CONVERTED["TLS, not verified"]
    code, sentence = skip_of(server.admit("spiffe", written))
    assert (code, "More than one" in sentence) == ("annotation", True)
    assert questions(by_policy(server, mended(written, {"spiffe": "false"}), "spiffe"))


def test_a_secret_does_not_take_the_place_of_a_volume_in_the_values(server):
    code, sentence = skip_of(server.admit("tuned", annotated(token_secret="token")))
    assert (code, "token-secret" in sentence) == ("annotation", True)


def test_a_list_of_services_in_the_values_may_hold_the_empty_one(server):
    asked = questions(by_policy(server, CONVERTED["three probes"], "odd"))["app", "startupProbe"]
    assert [kind.service for kind, _, _ in asked] == ["", "a"]


def large_pod(containers, variables):
    """Every container has three probes, with mTLS."""
    mtls = CONVERTED["mTLS, from Secrets"]
    (usual,) = mtls["spec"]["containers"]
    env = [
        {"name": f"V{n}", "value": f"http://shop-{n}.svc:8099/$(IP)/a"} for n in range(variables)
    ]
    fields = usual | {"startupProbe": grpc(9000), "env": [table.POD_IP, *env]}
    apps = [fields | {"name": f"app-{n}"} for n in range(containers)]
    return mtls | {"spec": mtls["spec"] | {"containers": apps}}


def test_a_large_pod_is_within_the_cost_limits(server):
    assert len(questions(by_policy(server, large_pod(20, 200), "converting"))) == 60


def test_a_pod_with_no_room_for_the_sentence_is_still_admitted(server):
    for written, code in ((CONVERTED["three probes"], None), (SKIPPED["Windows"].pod, "windows")):
        full = {"name": "shop", "annotations": {"a": "x" * (256 * 1024 - 1)}}
        assert skip_of(server.admit("usual", written | {"metadata": full})) == (code, None)


def test_a_pod_beyond_the_cost_limits_is_admitted_and_says_so(server):
    found = server.admit("usual", pod(app(args=["8099 " * 200_000], **table.ALL)))
    assert skip_of(found)[0] == "error"
    assert "grpc" in found["spec"]["containers"][0]["readinessProbe"]
