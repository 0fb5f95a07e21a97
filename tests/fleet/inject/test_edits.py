"""What `--upgrade` and `--remove` do with a manifest that has changed since it was injected."""

import json

import pytest
import yaml

from sidecar.fleet.rules import (
    CONFIG_ANNOTATION,
    CPU_REQUEST,
    CPU_REQUEST_WITHOUT_LIVENESS,
    RECORD_ANNOTATION,
)
from tests.fleet.inject.manifests import NAME, app, command, grpc, pod

GRACE = "terminationGracePeriodSeconds"
CA = f"{NAME}-ca"
SHOP = app(
    readinessProbe=grpc(),
    livenessProbe=grpc(timeoutSeconds=2),
    resources={"requests": {"cpu": "1"}},
)
ANNOTATIONS = {"target": ":8400", "probes": "startup", "liveness-require": "responding"}


class Manifest:
    """An injected pod that a test edits in place."""

    def __init__(self, *flags, container=SHOP):
        self.pod = pod(container, annotations=ANNOTATIONS)
        self.run("--image=a:1", *flags)

    def run(self, *flags, code=0):
        done = command(json.dumps(self.pod), *flags, code=code)
        self.pod = yaml.safe_load(done.stdout)
        self.spec, self.annotations = self.pod["spec"], self.pod["metadata"].get("annotations")
        self.app = self.spec["containers"][0]
        self.sidecar = self.spec.get("initContainers", [None])[0]
        self.warnings = [line for line in done.stderr.splitlines() if "warning" in line]
        return done.stderr

    def written_by(self, release):
        """0.1.0 kept no record, and 0.2.0 no checksum. Both asked for 10m by default."""
        record = json.loads(self.annotations.pop(RECORD_ANNOTATION))
        if "cpu-request" not in record.get("flags", {}):
            self.sidecar["resources"]["requests"]["cpu"] = "10m"
        if release == "0.2.0":
            del record["sum"]
            self.annotations[RECORD_ANNOTATION] = json.dumps(record)
        return self

    @property
    def cpu(self):
        return self.sidecar["resources"]["requests"]["cpu"]


EDITS = {
    f"volume {CA}": lambda m: m.spec["volumes"][0]["secret"].update(secretName="mine"),
    f"annotation {CONFIG_ANNOTATION}": lambda m: m.annotations.update({CONFIG_ANNOTATION: "{}"}),
    "readinessProbe of app": lambda m: m.app["readinessProbe"]["httpGet"].update(path="/startupz"),
    "startupProbe of app": lambda m: m.app["startupProbe"].update(failureThreshold=999),
    "env": lambda m: m.sidecar["env"].append({"name": "SIDECAR_CACHE_TTL", "value": "5s"}),
    "livenessProbe": lambda m: m.sidecar.pop("livenessProbe"),
    "resources": lambda m: m.sidecar["resources"].pop("limits"),
}


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize("part", EDITS)
def test_an_upgrade_names_each_edit_that_it_undoes(part, has_checksum):
    manifest = Manifest("--set=ca-secret=roots")
    if not has_checksum:
        manifest.written_by("0.2.0")
    EDITS[part](manifest)
    report = manifest.run("--upgrade", "--image=a:2")
    (warning,) = manifest.warnings
    assert f"undoes any edit to: {part};" in warning
    assert part in report.partition("upgraded the sidecar: image, ")[2]
    assert manifest.pod == Manifest("--set=ca-secret=roots", "--image=a:2").pod


def test_a_change_that_was_asked_for_is_named_but_is_no_lost_edit():
    manifest = Manifest("--set=ca-secret=roots")
    manifest.annotations[f"{NAME}/cache-ttl"] = "2s"
    manifest.app["readinessProbe"]["timeoutSeconds"] = 5
    manifest.sidecar["image"] = "a:2"
    report = manifest.run("--upgrade", "--set=ca-secret=other", "--set=pre-stop-sleep=5")
    parts = f"env, annotation {CONFIG_ANNOTATION}, volume {CA}, {GRACE}, preStop of app"
    assert f"upgraded the sidecar: {parts}\n" in report
    assert not manifest.warnings
    assert manifest.sidecar["image"] == "a:2"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([], [], CPU_REQUEST),
        (["--keep-liveness"], [], CPU_REQUEST_WITHOUT_LIVENESS),
        ([], ["--set=cpu-limit=15m"], "15m"),
        (["--set=cpu-request=11m"], [], "11m"),
        ([], ["--set=cpu-request=10m"], "10m"),
    ],
)
def test_an_upgrade_moves_only_the_old_default_request(release, first, second, expected):
    manifest = Manifest(*first).written_by(release)
    manifest.run("--upgrade", *second)
    assert manifest.cpu == expected
    assert not manifest.warnings


def test_a_request_that_was_chosen_stays_even_if_it_is_the_old_default():
    flagged = Manifest("--set=cpu-request=10m").written_by("0.2.0")
    annotated = Manifest().written_by("0.1.0")
    annotated.annotations[f"{NAME}/cpu-request"] = "10m"
    for manifest in (flagged, annotated):
        assert "is up to date" in manifest.run("--upgrade")
        assert manifest.cpu == "10m"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", None])
def test_a_request_that_was_set_by_hand_outlasts_upgrades(release):
    manifest = Manifest().written_by(release) if release else Manifest()
    manifest.sidecar["resources"]["requests"]["cpu"] = "300m"
    for image in ("a:2", "a:3"):
        manifest.run("--upgrade", f"--image={image}")
        assert (manifest.cpu, manifest.warnings) == ("300m", [])
    if release != "0.1.0":
        manifest.run("--upgrade", "--set=cpu-request=")
        assert manifest.cpu == CPU_REQUEST


def test_a_guaranteed_pod_that_was_resized_by_hand_keeps_its_class():
    manifest = Manifest(container=SHOP | {"resources": {"limits": {"cpu": 1, "memory": "1G"}}})
    sizes = {side: {"cpu": "60m", "memory": "200Mi"} for side in ("requests", "limits")}
    manifest.sidecar["resources"] = sizes
    manifest.run("--upgrade", "--image=a:2")
    assert (manifest.sidecar["resources"], manifest.warnings) == (sizes, [])


def test_a_request_goes_with_its_annotation():
    manifest = Manifest()
    manifest.annotations[f"{NAME}/cpu-request"] = "300m"
    manifest.run("--upgrade")
    del manifest.annotations[f"{NAME}/cpu-request"]
    manifest.run("--upgrade")
    assert manifest.cpu == CPU_REQUEST


@pytest.mark.parametrize("flags", [["--remove"], ["--upgrade"], ["--upgrade", "--set=ca-secret="]])
def test_a_volume_that_the_app_has_come_to_mount_stays(flags):
    manifest = Manifest("--set=ca-secret=roots")
    volume = manifest.spec["volumes"][0]
    manifest.app["volumeMounts"] = [{"name": CA, "mountPath": "/ca"}]
    report = manifest.run(*flags)
    assert manifest.spec["volumes"].count(volume) == 1
    if flags == ["--remove"]:
        assert manifest.spec["volumes"] == [volume]
        assert f"the volume {CA} stays" in report
        manifest.run("--image=a:1", "--set=ca-secret=roots")
        assert manifest.spec["volumes"].count(volume) == 1


def test_an_edited_grace_period_stays():
    manifest = Manifest("--set=pre-stop-sleep=10")
    manifest.spec[GRACE] = 90
    manifest.run("--upgrade", "--image=a:2")
    assert manifest.spec[GRACE] == 90

    manifest.spec[GRACE] = 120
    assert f"{GRACE} stays" in manifest.run("--remove")
    assert (manifest.spec[GRACE], manifest.app) == (120, SHOP)


@pytest.mark.parametrize("flag", ["--remove", "--upgrade"])
def test_an_edited_sleep_stays_with_its_time(flag):
    manifest = Manifest("--set=pre-stop-sleep=10")
    manifest.app["lifecycle"]["preStop"]["sleep"]["seconds"] = 15
    manifest.run(flag, "--image=a:2")
    assert manifest.app["lifecycle"] == {"preStop": {"sleep": {"seconds": 15}}}
    assert manifest.spec[GRACE] == 40


def test_with_no_record_the_new_annotations_are_said_not_to_apply():
    manifest = Manifest("--keep-liveness").written_by("0.1.0")
    manifest.annotations |= {f"{NAME}/probes": "liveness", f"{NAME}/pre-stop-sleep": "5"}
    report = manifest.run("--upgrade")
    assert "probes is not applied" in report
    assert "pre-stop-sleep is not applied" in report
