"""`--upgrade` on manifests that earlier releases wrote, some of them edited since."""

import json

import pytest
import yaml

from sidecar.fleet import rules
from sidecar.fleet.chart_defaults import RESOURCES, SIDECAR_PROBES, START_COMMAND
from tests.compat import V1, V2, V3
from tests.fleet.inject.manifests import NAME, NO_TOKEN, command, pod_of
from tests.support import charts
from tests.support.pods import config_of


def stored(release, file="injected"):
    found = yaml.safe_load_all((release / f"inject/{file}.yaml").read_text())
    return {each["metadata"]["name"]: each for each in found}


def first_release(name="one-app"):
    return yaml.safe_load((V1 / f"manifests/{name}.yaml").read_text())


def sidecar_of(found):
    return charts.container(pod_of(found)["spec"], NAME)


def liveness_of(found):
    return pod_of(found)["spec"]["containers"][0]["livenessProbe"]


def annotations_of(found):
    return pod_of(found)["metadata"].setdefault("annotations", {})


def without_record(found):
    annotations_of(found).pop(rules.RECORD_ANNOTATION)
    return found


def inject(found, *flags):
    done = command(json.dumps(found), *flags)
    return json.loads(done.stdout), done.stderr


def upgrade(found, *flags):
    return inject(found, "--upgrade", "--image=a:2", *flags)


EVERY = {
    **{f"v1 {name}": first_release(name) for name in ("one-app", "two-apps")},
    **{f"{v.name} {name}": found for v in (V2, V3) for name, found in stored(v).items()},
    **{f"{name}, no record": without_record(found) for name, found in stored(V3).items()},
}


@pytest.mark.parametrize("old", EVERY.values(), ids=EVERY)
def test_every_probe_still_asks_the_sidecar_which_has_todays_form(old):
    new, report = upgrade(old)
    sidecar = sidecar_of(new)
    assert "startupProbe" not in sidecar
    assert sidecar["lifecycle"]["postStart"] == {"exec": {"command": START_COMMAND}}
    assert SIDECAR_PROBES["liveness"].items() <= sidecar["livenessProbe"].items()
    assert NO_TOKEN in [each["name"] for each in sidecar["volumeMounts"]]
    assert config_of(pod_of(new)).watchdog
    apps = (
        [each for each in pod_of(found)["spec"]["containers"] if each["name"] != NAME]
        for found in (old, new)
    )
    for was, now in zip(*apps, strict=True):
        for key in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert ("httpGet" in was.get(key, {})) == ("httpGet" in now.get(key, {}))
        if "httpGet" in (probe := now.get("livenessProbe", {})):
            patience = (probe.get("failureThreshold", 3) - 1) * probe.get("periodSeconds", 10)
            assert patience >= rules.LIVENESS_SECONDS
    assert upgrade(new)[0] == new, report
    assert inject(new, "--remove")[0] in (inject(old, "--remove")[0], new)


@pytest.mark.parametrize("release", [V2, V3])
def test_liveness_stays_converted_until_that_is_taken_back(release):
    old, original = stored(release)["plain"], stored(release, "original")["plain"]
    new, report = upgrade(old)
    assert new == inject(original, "--image=a:2", "--no-keep-liveness")[0]
    assert "--set keep-liveness=auto" in report
    assert "undoes" not in report
    for found in (old, new):
        assert liveness_of(upgrade(found, "--set=keep-liveness=auto")[0]) == liveness_of(original)


def test_a_grpc_probe_moves_to_the_pods_address_only_if_the_record_shows_that_it_was_one():
    def host(found):
        new, report = upgrade(found)
        address = config_of(pod_of(new), "192.0.2.7").checks[0].kind.peer.address
        return address.host, "listens only on loopback" in report

    assert host(stored(V3)["plain"]) == ("192.0.2.7", True)
    assert host(stored(V3)["shell"]) == ("localhost", False)
    assert host(without_record(stored(V3)["plain"])) == ("localhost", False)


@pytest.mark.parametrize(
    ("old", "request_was", "flags", "expected"),
    [
        (first_release, "10m", [], rules.CPU_REQUEST),
        (first_release, "300m", [], "300m"),
        (first_release, "10m", ["--set=cpu-request=11m"], "11m"),
        (lambda: stored(V2)["plain"], "10m", [], rules.CPU_REQUEST),
        (lambda: stored(V2)["plain"], "10m", ["--set=cpu-limit=15m"], "15m"),
        (lambda: stored(V2)["plain"], "100m", [], "100m"),
        (lambda: stored(V3)["plain"], "100m", [], rules.CPU_REQUEST),
        (lambda: stored(V3)["plain"], "25m", [], "25m"),
        (lambda: stored(V3)["kept-liveness"], "25m", [], rules.CPU_REQUEST_WITHOUT_LIVENESS),
        (lambda: stored(V3)["kept-liveness"], "100m", [], "100m"),
        (lambda: without_record(stored(V3)["plain"]), "100m", [], rules.CPU_REQUEST),
    ],
)
def test_only_that_releases_default_requests_are_moved(old, request_was, flags, expected):
    found = old()
    requests = sidecar_of(found)["resources"]["requests"]
    requests["cpu"] = request_was
    sidecar_of(found)["resources"]["limits"]["memory"] = "200Mi"
    sizes = sidecar_of(upgrade(found, *flags)[0])["resources"]
    assert sizes["requests"] == {"cpu": expected, "memory": RESOURCES["requests"]["memory"]}
    assert sizes["limits"]["memory"] == "200Mi"


@pytest.mark.parametrize("old", [first_release(), stored(V2)["plain"]])
def test_an_annotation_keeps_an_old_default(old):
    annotations_of(old)[f"{NAME}/cpu-request"] = "10m"
    assert sidecar_of(upgrade(old)[0])["resources"]["requests"]["cpu"] == "10m"


def test_a_guaranteed_pod_with_no_record_keeps_its_sizes():
    old = without_record(stored(V3)["guaranteed"])
    assert sidecar_of(upgrade(old)[0])["resources"] == sidecar_of(old)["resources"]


@pytest.mark.parametrize("release", [V2, V3])
def test_an_edit_is_told_from_the_change_of_form(release):
    old = stored(release)["plain"]
    sidecar_of(old)["env"].append({"name": "SIDECAR_CACHE_TTL", "value": "5s"})
    assert "undoes any edit to: env;" in upgrade(old)[1]


def test_a_probe_that_would_no_longer_be_converted_is_not_given_back():
    old = stored(V3)["lent-claim"]
    pod_of(old)["spec"]["securityContext"]["runAsUser"] = 0
    new, report = upgrade(old)
    assert pod_of(new)["spec"]["containers"] == pod_of(old)["spec"]["containers"]
    assert sidecar_of(new)["image"] == "a:2"
    assert f'{NAME}/run-as-user: "0"' in report
    assert inject(new, "--remove")[0] == inject(old, "--remove")[0]

    annotations_of(new)[f"{NAME}/run-as-user"] = "0"
    assert sidecar_of(upgrade(new)[0])["volumeMounts"][-1]["subPath"] == "pki"


def test_a_folder_that_would_no_longer_be_lent_stays_mounted_as_it_was():
    old = stored(V3)["lent-claim"]
    new, report = upgrade(old)
    assert pod_of(new)["spec"]["containers"] == pod_of(old)["spec"]["containers"]
    assert sidecar_of(new)["volumeMounts"][0] == sidecar_of(old)["volumeMounts"][0]
    assert "the kubelet would create that as root" in report


def test_a_sidecar_that_only_a_balancer_asks_is_not_lost_for_a_file_that_is_now_withheld():
    original = stored(V3, "original")["lent-claim"]
    spec = pod_of(original)["spec"]
    del spec["containers"][0]["readinessProbe"]
    annotations_of(original)[f"{NAME}/target"] = "unix:/data/app.sock"
    old = inject(original, "--image=a:1")[0]
    record = json.loads(annotations_of(old)[rules.RECORD_ANNOTATION])
    del record["version"]  # as up to 0.3.0, which ran the sidecar of a root app as root
    annotations_of(old)[rules.RECORD_ANNOTATION] = json.dumps(record)
    pod_of(old)["spec"]["securityContext"]["runAsUser"] = 0
    new, report = upgrade(old)
    assert sidecar_of(new)["image"] == "a:2"
    assert f'{NAME}/run-as-user: "0"' in report


def test_a_config_file_that_only_gains_the_pods_address_is_no_edit():
    assert "undoes" not in upgrade(stored(V2)["two-apps"])[1]


def test_an_old_image_does_not_get_the_new_form():
    old = stored(V3)["plain"]
    new, report = inject(old, "--upgrade")
    assert new == old
    assert "give this release's image with --image" in report


@pytest.mark.parametrize("flags", [[], ["--image=a:2"]])
def test_nor_does_an_old_image_that_an_annotation_pins(flags):
    old = stored(V3)["plain"]
    image = annotations_of(old)[f"{NAME}/image"] = sidecar_of(old)["image"]
    new, report = inject(old, "--upgrade", *flags)
    assert new == old
    assert f"{NAME}/image" in report
    # A tag that has been moved to this release.
    assert "startupProbe" not in sidecar_of(inject(old, "--upgrade", f"--image={image}")[0])


def test_with_no_record_settings_move_only_where_the_probes_and_mounts_can_bear_it():
    old = first_release()
    kept, report = inject(old, "--remove")
    assert kept == old
    assert "has no record of its original" in report

    in_token_folder = f"--set=tls-ca-cert={rules.TOKEN_DIRECTORY}/ca.crt"
    new, report = upgrade(old, "--set=log-level=debug", "--set=listen=:9", in_token_folder)
    assert "listen is not applied: the probes would have to change" in report
    assert "tls-ca-cert is not applied: the sidecar has no mount" in report
    before, after = config_of(pod_of(old)), config_of(pod_of(new))
    assert (after.log_level, after.listen, after.checks) == ("debug", before.listen, before.checks)
    assert pod_of(new)["metadata"]["labels"][rules.PRESENT_LABEL] == "true"
