"""What the admission policy hands to the sidecar. tests/interop holds it to `inject`."""

import json
import os
from unittest import mock

import pytest

from sidecar import settings
from sidecar.core.vocabulary import Level, Probe
from sidecar.errors import SettingError

READY = {"container": "a", "probe": "readiness", "timeout-seconds": 5, "target": ":7000"}
LIVE = {"container": "a", "probe": "liveness", "command": ["tool", "-addr=:7001", "-service=x"]}
DATABASE = "- name: db\n  tcp: {address: ':5432'}\n"


def load(*probes, **variables):
    if probes:
        variables["config"] = json.dumps({"pod-probes": probes})
    given = {f"SIDECAR_{name.upper()}": text for name, text in variables.items()}
    with mock.patch.dict(os.environ, given):
        config = settings.load({})
    assert config.warnings == ()
    return {check.name: check for check in config.checks}


def test_each_probe_asks_what_it_did_before():
    checks = load(READY, LIVE)
    assert {
        name: (each.kind.peer.address.port, each.kind.service, each.timing.timeout, each.requires)
        for name, each in checks.items()
    } == {
        "a.readiness": (
            7000,
            "",
            4,
            dict.fromkeys([Probe.READINESS, Probe.STARTUP], Level.SERVING),
        ),
        "a.liveness": (
            7001,
            "x",
            0.8,
            dict.fromkeys([Probe.LIVENESS, Probe.STARTUP], Level.SERVING),
        ),
    }


def test_a_setting_beats_what_a_probe_says():
    (check,) = load(LIVE, target=":9", service="y", timeout="3s").values()
    assert (check.kind.peer.address.port, check.kind.service, check.timing.timeout) == (9, "y", 3)


@pytest.mark.parametrize(("target", "inherits"), [("localhost:7000", True), ("db:7000", False)])
def test_a_check_of_the_same_port_on_loopback_inherits_tls(target, inherits):
    extra = f"- {{name: more, grpc: {{target: '{target}'}}}}"
    with mock.patch.dict(os.environ, POD_IP="192.0.2.7"):
        checks = load(READY | {"target": "192.0.2.7:7000"}, tls="true", extra_checks=extra)
    assert bool(checks["more"].kind.peer.tls) is inherits


def test_extra_checks_answer_in_time_for_every_probe():
    assert load(READY, LIVE, extra_checks=DATABASE)["db"].timing.timeout == 0.8


@pytest.mark.parametrize(
    ("text", "names"),
    [(DATABASE, ["a.B", "db"]), (f"---\n{DATABASE}", ["a.B", "db"]), ("# none", ["a.B"])],
)
def test_extra_checks_add_to_those_of_the_services(text, names):
    assert list(load(service="a.B", extra_checks=text)) == names


@pytest.mark.parametrize(
    ("probe", "extra", "message"),
    [
        (READY, f"{DATABASE}- grcp: {{}}", 'SIDECAR_EXTRA_CHECKS:3: unknown key "grcp"'),
        (READY, "- {name: a.readiness, grpc: {}}", 'duplicate check name "a.readiness"'),
        (LIVE | {"command": ["tool", "-tls"]}, "", "-addr not specified"),
        (READY | {"target": "a b"}, "", "from the readiness probe of a"),
    ],
)
def test_a_mistake_is_named(probe, extra, message):
    with pytest.raises(SettingError, match=message):
        load(probe, extra_checks=extra)
