"""The text around the edits: comments, anchors, styles, encodings and JSON."""

import codecs
import json

import pytest
import yaml

from sidecar.fleet.yaml_edit.scalars import as_yaml, read_scalar
from tests.fleet.inject.manifests import NAME, app, grpc, pod, run, workload

HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: shop}\n"
PLAIN = (
    HEAD + "spec:\n  containers:\n  - name: app\n    readinessProbe:\n      grpc: {port: 8400}\n"
)
READY = {"httpGet": {"path": "/readyz", "port": 8099}}
LIVE = {"httpGet": {"path": "/healthz", "port": 8099}}
OTHER = "# é\nkind:   ConfigMap\napiVersion: v1\ndata: {a: 0644, b: yes,   c: '😀'}   \n\n"
VOLUMES = f"  volumes:\n    - name: {NAME}-no-token\n      downwardAPI: {{}}\n"


def text_of(*contents):
    return run(*contents, keep_liveness="false").data.decode()


def without_sidecar(text):
    start = text.index(f"    - name: {NAME}\n")
    return text[:start] + text[text.index("readOnly: true\n") + 15 :]


def test_comments_order_and_spelling_stay():
    before = """\
spec:
  # About the containers. 😀
  containers:
  -   name: app   # its name
      readinessProbe:
        periodSeconds: 010
        exec:  # one
          # two
          command:
          - grpc_health_probe
          - "-addr=:8400"  # three
          - >-  # four
            -user-agent=a #b

        failureThreshold: 0x3
      stdin: y
"""
    after = """\
spec:
  initContainers:
  # About the containers. 😀
  containers:
  -   name: app   # its name
      readinessProbe:
        periodSeconds: 010
        # one
        # two
        # three
        # four
        httpGet:
          path: /readyz
          port: 8099
        failureThreshold: 0x3
      stdin: y
"""
    assert without_sidecar(text_of(HEAD + before)).split("\n", 3)[3] == after + VOLUMES


def test_other_documents_come_out_byte_for_byte():
    first, last = f"%YAML 1.1\n---\n{OTHER}...\n--- # empty\n---\n", f"---\n\ufeff{OTHER}\t\n# end"
    assert text_of(first + PLAIN + last) == first + text_of(PLAIN) + last


@pytest.mark.parametrize("text", ["", "\n", "# nothing", "---\n---", OTHER, OTHER.strip(), "a: 1"])
def test_nothing_to_do_changes_nothing(text):
    assert text_of(text) == text


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_the_encoding_and_the_line_breaks_stay(mark, encoding, line_break):
    def saved(text):
        return mark + text.replace("\n", line_break).encode(encoding)

    text = f"{OTHER}---\n{PLAIN}"
    assert run(saved(text), keep_liveness="false").data == saved(text_of(text))


@pytest.mark.parametrize("empty", ["", " []", " null", " ~  # none", " !!seq []"])
def test_an_empty_list_of_init_containers_is_filled(empty):
    text = text_of(f"{PLAIN}  initContainers:{empty}\n  hostname: a\n")
    assert [each["name"] for each in yaml.safe_load(text)["spec"]["initContainers"]] == [NAME]
    assert text.count("initContainers:") == 1
    assert ("# none" in text) is ("#" in empty)


def test_an_anchor_in_a_probe_still_means_the_same_elsewhere():
    text = f"""{HEAD}spec:
  containers:
  - name: &name app
    readinessProbe: &probe
      grpc: &handler {{port: &port 8400}}
      periodSeconds: 5
    livenessProbe:
      <<: *probe
      periodSeconds: 9
    ports: [{{containerPort: *port, name: *name}}]
other: {{probe: *probe, handler: *handler, merged: {{<<: *probe, a: 1}}}}
"""
    after = text_of(text)
    found = yaml.safe_load(after)
    assert found["other"] == yaml.safe_load(text)["other"]
    assert found["spec"]["containers"][0] == {
        "name": "app",
        "readinessProbe": READY | {"periodSeconds": 5},
        "livenessProbe": LIVE | {"periodSeconds": 9, "failureThreshold": 7},
        "ports": [{"containerPort": 8400, "name": "app"}],
    }
    assert "<<: *probe\n" in after
    assert "name: *name" in after


def test_for_kubernetes_a_later_key_or_merge_wins():
    twice = PLAIN + "      grpc: {port: 1}\n"
    merged = PLAIN + "      <<: {grpc: {port: 1}}\n"
    for text in map(text_of, (twice, merged)):
        assert "$(POD_IP):1" in text
        assert yaml.safe_load(text)["spec"]["containers"][0]["readinessProbe"] == READY


def test_a_new_block_scalar_does_not_swallow_the_comment_after_it():
    found = pod(app(readinessProbe=grpc()), app("b", readinessProbe=grpc(1)))
    head = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n              # deep\n"
    text = text_of(head + yaml.safe_dump({"spec": found["spec"]}))
    assert "deep" not in str(yaml.safe_load(text))


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_json_stays_json_with_its_own_indentation(indent):
    found = pod(app(readinessProbe=grpc(), args=["😀", "\x7f\u2028"]), **{"k" * 2000: 1.5})
    text = text_of(json.dumps(found, indent=indent))
    assert text == json.dumps(json.loads(text), indent=indent)
    assert json.loads(text)["spec"]["containers"][0]["readinessProbe"] == READY


def test_json_objects_one_after_another():
    one = json.dumps(pod(app(readinessProbe=grpc())))
    assert text_of(f"{one}\n{one}{one}") == f"{text_of(one)}\n{text_of(one) * 2}"


def test_lists_within_lists_and_items_with_no_kind():
    deployment = workload("Deployment", app(readinessProbe=grpc()))
    bare = {key: deployment[key] for key in ("metadata", "spec")}
    typed = {"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [bare]}
    items = [yaml.safe_load(OTHER), deployment, typed]
    output = run(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    other, changed, inner = json.loads(output.data)["items"]
    assert other == items[0]
    assert inner["items"][0]["spec"] == changed["spec"] != deployment["spec"]
    assert output.report[-1] == "changed 2 of 2 workloads"


def test_several_files_make_one_stream():
    as_json = json.dumps(yaml.safe_load(PLAIN))
    text = text_of(as_json * 2, PLAIN.strip().encode("utf-16"), "", f"%YAML 1.1\n---\n{PLAIN}")
    assert text.startswith("---\n")
    assert list(yaml.safe_load_all(text)) == [yaml.safe_load(text_of(PLAIN))] * 4
    assert text_of(as_json, as_json) == f"{text_of(as_json)}\n" * 2


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("0644", 420), ("0o17", 15), ("0x1F", 31), ("1_000", 1000), ("1e3", 1000.0)],
        *[("y", True), ("Off", False), ("oFF", "oFF"), ("~", None), ("089", 89.0)],
        *[("8:30", "8:30"), ("2024-01-02", "2024-01-02"), ("=", "="), ("1.2.3", "1.2.3")],
    ],
)
def test_scalars_are_read_as_kubernetes_reads_them(text, value):
    found = read_scalar(text, None, plain=True)
    assert (found, type(found)) == (value, type(value))
    assert as_yaml(text) == f'"{text}"'
