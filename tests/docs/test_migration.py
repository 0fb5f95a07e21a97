"""Runs each example of docs/migrating.md, and asks where the old command beside it answered."""

import shlex
import shutil

import pytest

from sidecar.parsing.probe_arguments import FLAGS
from tests.support.docs import code_blocks
from tests.support.processes import ROOT, free_port, run_command, wait_for
from tests.support.sidecar import fetch

PAGE = "migrating.md"
AS_PROBE, AS_SIDECAR, PROXY, PROXY_BY_NAME, OTSIMO, EXECHEALTHZ = code_blocks(PAGE, "sh")


def commands(example, port=0, app=None):
    """The old command and the new one's arguments, moved to this test's own ports."""
    example = example.replace("8080", str(port)).replace("8099", str(port))
    example = example.replace("localhost:50051", app.address if app else "")
    old, (program, *new) = map(shlex.split, example.splitlines())
    assert program == "grpc-health-sidecar"
    return old, new


def values(command, flag):
    return [command[i + 1] for i, word in enumerate(command) if word == flag]


@pytest.mark.parametrize(("status", "code"), [("SERVING", 0), ("NOT_SERVING", 4)])
def test_the_probe_takes_the_old_command_line(app, status, code):
    old, new = commands(AS_PROBE, app=app)
    assert new == ["probe", *old[1:]]
    app.set("shop.Orders", status=status)
    assert run_command(*new, "-connect-timeout=20s").returncode == code


@pytest.mark.parametrize(
    ("example", "path"),
    [
        (AS_SIDECAR, "/readyz"),
        (PROXY, values(shlex.split(PROXY), "-http-listen-path")[0]),
        (PROXY_BY_NAME, "/?serviceName=shop.Orders"),
        (OTSIMO, "/health"),
    ],
    ids=["grpc_health_probe", "grpc_health_proxy", "grpc_health_proxy-by-name", "otsimo"],
)
def test_the_old_path_is_200_only_while_serving(example, path, new_app, serve, ca, tmp_path):
    shutil.copy(ca.cert, tmp_path / "ca.pem")
    app, port = new_app(tls=ca.server() if "ca.pem" in example else None).start(), free_port()
    _, new = commands(example, port, app)
    serve(*new, "--timeout=10s", "--cache-ttl=0", cwd=tmp_path)
    for status, code in (("SERVING", 200), ("NOT_SERVING", 503), ("SERVICE_UNKNOWN", 503)):
        app.set("shop.Orders", status=status)
        assert fetch(port, path).status == code
    assert fetch(port, "/livez").status == 200
    assert fetch(port, f"{path.partition('?')[0]}?serviceName=other").status == 404


def test_each_url_of_exechealthz_follows_its_own_command(serve, tmp_path):
    (tmp_path / "sidecar.yaml").write_text(*code_blocks(PAGE, "yaml"))
    (tmp_path / "data").mkdir()
    old, new = commands(EXECHEALTHZ, free_port())
    serve(*new, "--refresh-interval=50ms", cwd=tmp_path)
    (port,), paths = values(old, "--port"), [*values(old, "--url"), "/healthz"]

    def statuses():
        return [fetch(int(port), path).status for path in paths]

    wait_for(lambda: statuses() == [503, 200, 503])
    (tmp_path / "ready").touch()
    wait_for(lambda: statuses() == [200, 200, 200])
    (tmp_path / "data").rmdir()
    wait_for(lambda: statuses() == [200, 503, 503])


@pytest.mark.parametrize("page", [PAGE, "commands.md"])
def test_the_docs_cover_each_flag_of_grpc_health_probe(page):
    text = (ROOT / "docs" / page).read_text()
    assert [flag for flag in FLAGS if f"`-{flag}`" not in text] == []
