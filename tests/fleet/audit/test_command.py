"""`audit` as a command: its input, its two outputs and its exit status."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest
import yaml

from sidecar.commands import audit as command
from sidecar.errors import SettingError
from sidecar.fleet.audit import documents
from sidecar.fleet.audit.findings import FindingCode
from sidecar.fleet.kubernetes.fields import replaced
from tests.fleet.audit.objects import (
    REFUSED,
    REQUESTS,
    autoscaler,
    deployment,
    limit_range,
    quota,
    scaled_object,
)
from tests.fleet.audit.pods import (
    BY_POLICY,
    START,
    at,
    covered,
    ended,
    in_istio,
    listed,
    owned,
    running,
    waiting,
)
from tests.fleet.inject.manifests import IMAGE, app, grpc, pod
from tests.support.docs import table
from tests.support.processes import imported_modules, run_command

OLD = {"image": "registry.example/team/grpc-health-sidecar:0.1.0"}
FLEET = listed(
    owned(covered(), "fine-1", owner="fine-1a"),
    owned(covered(sidecar=OLD), "shop-1"),
    owned(covered(sidecar=OLD), "shop-2"),
    owned(covered() | {"status": {}}, "shop-3"),
    owned(covered(sidecar=OLD) | {"status": {"phase": "Failed"}}, "shop-evicted"),
    owned(pod(app(readinessProbe=grpc())), "bare-1", owner="bare-1a"),
    owned(pod(app()), "web-1", owner="web-1a"),
    owned(pod(app(readinessProbe=grpc()), annotations={"inject": "false"}), "o", owner="out-1a"),
    owned(covered(running(9, ended(0, 8, 137, "OOMKilled"))), "zoo-1", owner="zoo-1a"),
    owned(covered(running(61, ended(0, 60, 137, "OOMKilled"))), "zoo-2", owner="zoo-1a"),
)


@pytest.fixture
def audit(tmp_path, capsys):
    """Gives the exit status and the output."""

    def run(content, *flags):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "pods"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return command.main([str(path), *flags]), capsys.readouterr().out

    return run


def test_json_has_a_row_for_each_workload_worst_first(audit):
    status, out = audit(FLEET, "--image", IMAGE, "--format=json")
    zoo, bare, shop, fine = json.loads(out)["workloads"]
    assert status == 1
    assert [each["workload"] for each in (zoo, bare)] == ["Deployment/zoo", "Deployment/bare"]
    assert fine == {
        "namespace": "shops",
        "workload": "Deployment/fine",
        "pods": 1,
        "wanted": None,
        "ready": 1,
        "images": [IMAGE],
        "findings": [],
    }
    assert (shop["pods"], shop["ready"], shop["images"]) == (3, 2, [IMAGE, OLD["image"]])
    (stale,) = shop["findings"]
    assert list(stale) == ["code", "pods", "detail", "fix"]
    assert (stale["code"], stale["pods"]) == ("stale-image", ["shop-1", "shop-2"])
    (killed,) = zoo["findings"]
    assert killed["pods"] == ["zoo-1", "zoo-2"]
    assert killed["detail"].endswith("Last at 2026-01-02T03:01:00Z.")


def test_text_fits_the_terminal_and_ends_with_totals(audit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "72")
    lines = audit(FLEET, "--image", IMAGE)[1].splitlines()
    assert max(map(len, lines)) <= 72
    assert lines[1].split() == ["shops", "Deployment/zoo", "2/2", "test"]
    assert "  stale-image in shop-1 and 1 more" in lines
    assert lines[-3:] == [
        "Pods: 9 read, 6 with the sidecar, 1 opted out.",
        "Workloads: 4 listed, 3 to fix.",
        "By finding: 1 sidecar-failing, 1 no-sidecar, 1 stale-image.",
    ]


def test_long_names_leave_the_other_columns_in_line(audit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names = {
        "default": "web",
        "payments": "checkout-service-canary",
        "observability": "opentelemetry-collector-gateway",
        "team-recommendations-production": "feature-store-online-serving-us-east1",
    }
    pods = [owned(covered(), "p", owner=f"{name}-1a", namespace=key) for key, name in names.items()]
    out = audit(listed(*pods))[1]
    heading, *lines = out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.index("1/1") for line in lines if "1/1" in line] == [heading.index("READY")] * 4
    assert all(f"Deployment/{name}" in out for name in names.values())


def test_a_note_or_an_empty_cluster_exits_0(audit):
    tls = {"env": [{"name": "SIDECAR_TLS", "value": "true"}]}
    status, out = audit(covered(sidecar=tls, labels=BY_POLICY))
    assert (status, "needs-sidecar (a note)" in out) == (0, True)
    assert "0 to fix" in out
    assert "Fix:" not in out
    assert audit(listed(), "--format=json") == (0, '{\n  "workloads": []\n}\n')


FORMS = {
    "YAML": yaml.safe_dump(FLEET),
    "YAML documents": yaml.safe_dump_all(FLEET["items"]) + "---\n",
    "jq .items[]": "\n".join(map(json.dumps, FLEET["items"])),
    "jq .items": json.dumps(FLEET["items"], indent=2),
    "saved by PowerShell": json.dumps(FLEET, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "files that PowerShell saved, joined": json.dumps(FLEET).encode("utf-16") * 2,
    "beside kinds that it does not need": listed(
        {"kind": "Service", "spec": {}},
        *FLEET["items"],
        {"apiVersion": "example.com/v1", "kind": "Pod", "items": [{"name": "a"}]},
    ),
    "a list of lists": [listed(each) for each in FLEET["items"]],
    "given twice": listed(*FLEET["items"] * 2),
    "the API's own, with its keys sorted": {
        "items": [{k: v for k, v in each.items() if k != "kind"} for each in FLEET["items"]],
        "kind": "PodList",
    },
    "the API's own": {
        "kind": "PodList",
        "items": [{k: v for k, v in each.items() if k != "kind"} for each in FLEET["items"]],
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_pods_gives_the_same_audit(audit, form):
    assert audit(FORMS[form], "--image", IMAGE) == audit(FLEET, "--image", IMAGE)


@pytest.mark.parametrize("size", [16, 17, 61])
@pytest.mark.parametrize("dump", [partial(json.dumps, ensure_ascii=False), yaml.safe_dump])
def test_it_makes_no_difference_where_a_read_ends(audit, monkeypatch, dump, size):
    numbers = {f"n{n}": -(1.5**n) * 1e20 for n in range(40)}
    fleet = FLEET | numbers | {"items": [*FLEET["items"], owned(covered(), "p", owner="🛒é-1a")]}
    expected = audit(fleet, "--image", IMAGE)
    monkeypatch.setattr(documents, "_CHUNK", size)
    assert audit(dump(fleet), "--image", IMAGE) == expected


def test_it_needs_no_great_address_space(tmp_path):
    (path := tmp_path / "pods.json").write_text(json.dumps(FLEET))
    limited = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh", sys.executable, "-m", "sidecar"]
    done = subprocess.run([*limited, "audit", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_saved_file_is_judged_as_of_when_it_was_saved(tmp_path):
    starting = covered() | {"status": {}}
    starting["metadata"]["creationTimestamp"] = at(0)
    (path := tmp_path / "pods.json").write_text(json.dumps(starting))
    for age, status in ((60, 0), (180, 1)):
        os.utime(path, (0, START.timestamp() + age))
        assert command.main([str(path)]) == status


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_labels_that_look_like_a_pod_are_labels(audit, dump):
    found = owned(covered(), "shop-1", labels={"kind": "Pod", "spec": "v2"})
    status, out = audit(dump(listed(found)))
    assert (status, "Pods: 1 read" in out) == (0, True)


MERGED = """
probed: &probed {name: app, readinessProbe: {grpc: {port: 7000}}}
plain: &plain {name: other, readinessProbe: null}
base: &base
  kind: Deployment
  spec: {template: {spec: {containers: [{<<: [*probed, *plain]}]}}}
<<: *base
kind: StatefulSet
metadata: {name: shop}
"""


def test_a_manifest_may_use_merge_keys(audit):
    status, out = audit(MERGED)
    assert (status, "StatefulSet/shop" in out, "no-sidecar" in out) == (1, True, True)


def with_probers(text):
    return pod(app("istio-proxy", env=[{"name": "ISTIO_KUBE_APP_PROBERS", "value": text}]))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
BAD = {
    "nothing": ("", "there is no input"),
    "a table": ("NAME  READY\nshop  1/1\n", "something other than Kubernetes objects"),
    "only services": (listed({"kind": "Service"}), 'does not read, such as "Service"'),
    "a quota": ({"kind": "ResourceQuota", "spec": {"hard": 3}}, "at spec.hard: hard must be a map"),
    "an error far in": ('{"items": [\n' + f"{json.dumps(covered())},\n" * 900 + "}", "line 902 "),
    "a control character": ("items: \x01", "control character"),
    "items that are not a list": (
        {"kind": "List", "items": 3},
        "something other than Kubernetes objects",
    ),
    "cut short": (json.dumps(FLEET)[:-200], "cut short"),
    "YAML, cut short": (yaml.safe_dump(FLEET).rpartition("kind: List")[0], "cut short"),
    "a merge of text": ("kind: Pod\n<<: text", "<< takes a mapping"),
    "YAML outputs, joined": (yaml.safe_dump(listed(covered())) + "items: []\nkind: List\n", "---"),
    "bad YAML": ("items:\n\t- a", "line 2"),
    "not text": (b"items: \xff\xfe\xfd", "UTF-8"),
    "deep JSON": ('{"a":' * 100_000, "nested too deeply"),
    "deep JSON in Istio's variable": (with_probers("[" * 100_000), "nested too deeply"),
    "no JSON in Istio's variable": (with_probers("{"), "PROBERS is not valid JSON"),
    "deep YAML": ("[" * 1000, "levels deep"),
    "aliases": (BOMB, "aliases expanded"),
    "no containers": (pod(), 'the Pod "shop", at spec.containers'),
    "a wrong type": (pod(app(), initContainers="x"), "initContainers must be a list"),
    "a wrong time": (covered({"state": {"running": {"startedAt": "noon"}}}), "is not a time"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_one_line(audit, case):
    content, words = BAD[case]
    with pytest.raises(SettingError, match=words) as raised:
        audit(content)
    assert str(raised.value).isprintable()


def paths(value, above=()):
    """Of everything inside it."""
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*above, step)
            yield from paths(value[step], (*above, step))


@pytest.mark.parametrize(
    "odd", [None, "x", 10**400, [[]], {}], ids=lambda each: type(each).__name__
)
def test_no_odd_value_anywhere_is_a_traceback(audit, odd):
    restarted = covered(running(999, ended(0, 995)), running(1001, ended(5, 1000, 0)))
    shop = deployment(REQUESTS, status={"conditions": [REFUSED]})
    others = [limit_range(min={"cpu": "1"}), quota({"cpu": "1"}), autoscaler(), scaled_object()]
    whole = listed(in_istio(owned(restarted, "shop-1")), shop, *others)
    outcomes = set()
    for path in paths(whole):
        try:
            outcomes.add(audit(replaced(whole, path, odd), "--image", IMAGE)[0])
        except SettingError:
            outcomes.add(2)
    assert {1, 2} <= outcomes


def test_input_past_the_limit_is_refused(audit, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 2**20)
    text = json.dumps(FLEET)
    assert audit(text.ljust(2**20))[0] == 1
    with pytest.raises(SettingError, match="larger than 1 MiB; audit a namespace at a time"):
        audit(text.ljust(2**20 + 1))


def test_an_image_from_an_unset_variable_is_refused(audit):
    with pytest.raises(SettingError, match="--image"):
        audit(FLEET, "--image", "")


@pytest.mark.parametrize("form", ["text", "json"])
def test_text_from_a_pod_stays_text(audit, form):
    evil = "x\x1b[2J\r\u202e\ud800\nforged"
    found = covered(waiting(evil, evil * 1000), sidecar={"image": evil})
    found = owned(found, evil, evil, evil, namespace=evil)
    found["status"]["conditions"] = [{"type": "Ready", "lastTransitionTime": at(-(10**8))}]
    lines = audit(found, "--image", IMAGE, "--format", form)[1].split("\n")
    assert all(line.isprintable() for line in lines)
    assert not any(line.strip().startswith("forged") for line in lines)
    assert len("".join(lines)) < 3000


def test_the_docs_list_every_finding_worst_first():
    cells = ", ".join(row[0] for row in table("audit.md", "Finding"))
    assert cells.replace("`", "").split(", ") == list(FindingCode)


def test_a_serving_sidecar_imports_none_of_it(serve):
    sidecar = serve(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert sidecar.statuses() == (503, 503, 503)
    imported = imported_modules(sidecar.log)
    assert "aiohttp" in imported  # or nothing was recorded
    assert [each for each in imported if ".audit" in each or ".inject" in each] == []


def test_the_installed_command_reads_a_pipe():
    good, bad = (run_command("audit", input=each) for each in (json.dumps(FLEET), "no pods"))
    assert (good.returncode, good.stderr, "no-sidecar" in good.stdout) == (1, "", True)
    assert (bad.returncode, bad.stdout, len(bad.stderr.splitlines())) == (2, "", 1)
