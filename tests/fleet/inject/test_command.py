"""The command: its streams, its flags, and bad input."""

import re

import pytest
import yaml

from sidecar.errors import SettingError
from sidecar.fleet.inject.manifests.files import MAX_BYTES
from tests.fleet.inject.manifests import IMAGE, app, command, grpc, pod, run, tool
from tests.support.processes import run_command

GOOD = yaml.safe_dump(pod(app(readinessProbe=grpc(), livenessProbe=grpc())), sort_keys=False)
SECOND = f"# only a comment\n---\n{GOOD}---\n"
POD = "apiVersion: v1\nkind: Pod\nspec:\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


def test_standard_input_and_files_give_the_same(tmp_path):
    (tmp_path / "a.yaml").write_text(GOOD)
    piped = run_command("inject", "--image", IMAGE, input=GOOD, env={"SIDECAR_TIMEOUT": "bad"})
    named = run_command("inject", f"--image={IMAGE}", "a.yaml", "-", cwd=tmp_path, input=GOOD)
    assert (piped.returncode, piped.stdout) == (0, run(GOOD).data.decode())
    assert named.stdout == f"---\n{piped.stdout}" * 2
    assert "stdin:9: Pod/shop: readinessProbe of app now asks /readyz" in piped.stderr
    assert "a.yaml:9: " in named.stderr
    assert named.stderr.endswith("changed 2 of 2 workloads\n")


def test_flags():
    headers = ["--set", "rpc-header=a: hunter22", "--set=rpc-header=b: c=d"]
    done = command(GOOD, "--image", IMAGE, "--keep-liveness", *headers)
    spec = yaml.safe_load(done.stdout)["spec"]
    assert spec["containers"][0]["livenessProbe"] == grpc()
    assert {"name": "SIDECAR_RPC_HEADER", "value": "a: hunter22\nb: c=d"} in (
        spec["initContainers"][0]["env"]
    )
    assert "hunter22" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        (["--image="], GOOD, "name the sidecar's image with --image"),
        (["--keep-livness"], GOOD, "did you mean --keep-liveness?"),
        (["--set", "timeout"], GOOD, "NAME=VALUE"),
        (["--set", "target=:1"], GOOD, "every workload"),
        (["--set", "rpc-header: a: hunter22="], GOOD, "unknown name"),
        (["missing.yaml"], "", "no such file"),
        (["."], "", "is a directory"),
        ([], f"{GOOD}---\na: [", "document 2"),
        pytest.param([], "#" * MAX_BYTES + "\n", "larger than 16 MiB", id="large"),
    ],
)
def test_a_refusal_is_one_line_and_no_output(arguments, text, message):
    done = command(text, "--image", IMAGE, *arguments, code=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert message in done.stderr
    assert "hunter22" not in done.stderr


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a:\n\tb: hunter22\n", 2, "a tab is used to indent"),
        ("a: 1\nb: 'hunter22\n", 2, "never closed"),
        ("a: 1\nb: \x1b\n", 2, "control character"),
        ("a: 1\nb: *nowhere\n", 2, "no finished anchor"),
        ("a: &a [*a]\n", 1, "no finished anchor"),
        ("a: 1\n<<: 2\n", 2, "<< takes a mapping"),
        ("a: 1\nimage: {{ .Values.image }}\n", 2, "render it first"),
        ("```yaml\na: 1\n```\n", 1, "Markdown fence"),
        ("apiVersion:\xa0v1\nkind:\xa0Pod\n", 1, "no-break space"),
        ('// a note\n{"kind": "Pod"}\n', 1, "JSON has none"),
        ("Error from server\n", 1, "not a Kubernetes object"),
        (POD + "  containers: app\n", 4, "Pod: containers must be a list"),
        (POD + "  containers:\n  - name: a\n  - b\n", 6, "each item of containers must be"),
        (POD + "  containers:\n  - startupProbe:\n      grpc: {port: a}\n", 6, "a whole number"),
        (POD + "  containers:\n  - startupProbe:\n      grpc: {}\n", 6, "from 1 to 65535"),
        (POD + "  containers:\n  - startupProbe: {grpc: {}, exec: {}}\n", 5, "has several"),
        (POD + "  containers:\n  - startupProbe: {grpc: {port: 1}}\n", 5, "needs a name"),
        pytest.param(BOMB, 6, "with aliases expanded", id="bomb"),
        pytest.param("[" * 100, 1, "levels deep", id="deep"),
    ],
)
def test_bad_input_names_the_document_and_the_line(text, line, message):
    place = f"in.yaml:{SECOND.count(chr(10)) + line}: document 2: "
    with pytest.raises(SettingError, match=f"^{place}.*{re.escape(message)}") as raised:
        run(SECOND + text)
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"kind": "Pod",\n"spec": {"a" 1}}', "in.yaml:2: document 1: not valid JSON"),
        ('{"a": 1}\n{"a": // b\n 2}', "in.yaml:2: document 2: not valid JSON: remove this"),
        pytest.param('{"a":' * 100_000, "levels deep", id="deep"),
        ("a: &a 1\n---\nb: *a\n", "in.yaml:3: document 2: this alias"),
        (b"a: 1\nb: caf\xe9\n", "in.yaml: line 2 is not valid UTF-8"),
    ],
)
def test_bad_streams(content, message):
    with pytest.raises(SettingError, match=message):
        run(content)


def test_names_from_the_input_cannot_forge_a_line_of_the_report():
    found = pod(app(readinessProbe=tool("-a\nb\x1b[2J")))
    found["metadata"]["name"] = "c\nd"
    report = run(yaml.safe_dump(found)).report
    assert "Pod/c\\nd: readinessProbe of app stays" in report[0]
    assert all(map(str.isprintable, report))


def test_a_compose_file_is_called_one():
    text = "services:\n  shop:\n    healthcheck: {test: [CMD, grpc_health_probe]}\n"
    done = command(text, "--image", IMAGE)
    assert done.stdout == text
    assert "stdin:1: warning: this is a Compose file" in done.stderr
