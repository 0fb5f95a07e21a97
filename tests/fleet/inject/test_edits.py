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


@pytest.mark.parametrize("part", EDITS)
def test_an_upgrade_names_each_edit_that_it_undoes(part):
    manifest = Manifest("--set=ca-secret=roots")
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


def test_a_request_that_was_set_by_hand_outlasts_upgrades():
    manifest = Manifest()
    manifest.sidecar["resources"]["requests"]["cpu"] = "100m"
    for image in ("a:2", "a:3"):
        manifest.run("--upgrade", f"--image={image}")
        assert (manifest.cpu, manifest.warnings) == ("100m", [])
    manifest.run("--upgrade", "--set=cpu-request=")
    assert manifest.cpu == CPU_REQUEST


@pytest.mark.parametrize(
    ("edit", "upgraded", "removed"),
    [
        ({"failureThreshold": 20}, 20, 20),
        ({"failureThreshold": 2}, 6, 2),
        ({"periodSeconds": 5}, 11, None),
    ],
)
def test_an_edited_liveness_probe_keeps_its_edit_and_its_fifty_seconds(edit, upgraded, removed):
    manifest = Manifest()
    manifest.app["livenessProbe"] |= edit
    report = manifest.run("--upgrade")
    assert manifest.app["livenessProbe"]["failureThreshold"] == upgraded
    assert ("failureThreshold of app" in report) is (upgraded != removed)
    manifest.run("--remove")
    assert manifest.app["livenessProbe"].get("failureThreshold") == removed


def test_liveness_goes_back_to_the_app_with_the_annotation_that_asked_for_it():
    manifest = Manifest()
    del manifest.annotations[f"{NAME}/liveness-require"]
    manifest.run("--upgrade")
    assert manifest.app["livenessProbe"] == SHOP["livenessProbe"]
    assert manifest.cpu == CPU_REQUEST_WITHOUT_LIVENESS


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
    manifest = Manifest("--keep-liveness")
    del manifest.annotations[RECORD_ANNOTATION]
    manifest.annotations |= {f"{NAME}/probes": "liveness", f"{NAME}/pre-stop-sleep": "5"}
    report = manifest.run("--upgrade")
    assert "probes is not applied" in report
    assert "pre-stop-sleep is not applied" in report
