"""The release and the package as a user installs them: in a new place, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sidecar import __version__
from tests.support import charts
from tests.support.processes import ROOT, accepts, free_port, wait_for
from tests.support.programs import program
from tests.support.sidecar import fetch

LOCK = (ROOT / "requirements/runtime.txt").read_text().splitlines()
PINS = [line.split()[0] for line in LOCK if line[0].isalpha()]

pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def install(app, spawn, tmp_path):
    """Installs into a new environment, sees it bridge an app, and gives its version line."""

    def start(source):
        programs = tmp_path / "venv/bin"
        run(sys.executable, "-m", "venv", programs.parent)
        (tmp_path / "pins.txt").write_text("\n".join(PINS))
        run(programs / "pip", "install", "--quiet", "--constraint", tmp_path / "pins.txt", source)

        script = "import sidecar; print(*sidecar.__path__)"
        where = Path(run(programs / "python", "-c", script, cwd=tmp_path).strip())
        assert where.is_relative_to(tmp_path)
        assert (where / "py.typed").exists()
        port = free_port()
        flags = ("--target", app.address, "--listen", f"127.0.0.1:{port}", "--timeout=10s")
        sidecar = spawn(programs / charts.NAME, *flags, cwd=tmp_path)
        wait_for(lambda: accepts(port), lambda: sidecar.log)
        assert fetch(port, "/readyz").text == "ok"
        metrics = fetch(port, "/metrics").text
        assert sidecar.terminate() == 0
        return run(programs / charts.NAME, "--version", cwd=tmp_path), metrics

    return start


def test_an_install_from_git_knows_its_revision(install):
    revision = run("git", "rev-parse", "--short=12", "HEAD", cwd=ROOT).strip()
    version, metrics = install(f"git+{ROOT.as_uri()}")
    assert f"(revision {revision})" in version
    assert f'revision="{revision}"' in metrics


def test_the_release(install, tmp_path):
    dist = tmp_path / "dist"
    run("make", "release", f"DIST={dist}", "REVISION=abc123", cwd=ROOT)
    wheel = f"grpc_health_sidecar-{__version__}-py3-none-any.whl"
    library, policy = (f"{charts.NAME}{each}-{__version__}.tgz" for each in ("", "-policy"))
    sbom, sdist = (
        f"{charts.NAME}-{__version__}.cdx.json",
        f"grpc_health_sidecar-{__version__}.tar.gz",
    )
    every_chart = {path.parent.name for path in ROOT.glob("charts/*/Chart.yaml")}
    packages = [f"{name}-{__version__}.tgz" for name in every_chart - {"demo"}]
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=dist).splitlines()
    assert sorted(checked) == sorted(f"{each}: OK" for each in (wheel, sdist, sbom, *packages))

    # The wheel is built from the sdist, so this holds for both.
    version, metrics = install(dist / wheel)
    assert version == f"{charts.NAME} {__version__} (revision abc123)\n"
    assert 'revision="abc123"' in metrics

    listed = json.loads((dist / sbom).read_text())
    assert listed["metadata"]["component"]["version"] == __version__
    names = {f"{each['name']}=={each['version']}" for each in listed["components"]}
    assert {name.lower().replace("_", "-") for name in names} == set(PINS)
    assert str(ROOT) not in (dist / sbom).read_text()

    helm, image = program("helm"), f"{charts.NAME}:{__version__}"
    values = charts.under_library({"image": {"repository": f"shop/{charts.NAME}"}})
    assert image in str(charts.render(helm, dist / policy, values, *charts.HAS_POLICIES))
    template = 'kind: Text\nimage: {{ include "grpc-health-sidecar.image" . }}'
    shop = charts.consumer(tmp_path / "shop", template, library=dist / library)
    assert charts.render(helm, shop) == [{"kind": "Text", "image": image}]
