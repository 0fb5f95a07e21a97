import pytest

from sidecar.fleet import rules
from tests.compat import V1, V2, V3, observe, observe_pods
from tests.compat.compare import assert_holds, differences


@pytest.mark.parametrize(
    ("stored", "look"),
    [
        (V1, observe.configs),
        (V1, observe_pods.manifests),
        (V2, observe.configs),
        (V2, observe.methods),
        (V2, observe_pods.injected),
        (V3, observe.configs),
        (V3, observe.methods),
        (V3, observe_pods.injected),
        (V3, observe_pods.audited),
    ],
    ids=lambda each: getattr(each, "name", None),
)
def test_what_was_stored_means_what_it_did(stored, look):
    assert_holds(stored, look.__name__, look(stored))


@pytest.mark.parametrize("look", [observe.flags, observe.served, observe.api])
def test_what_programs_rely_on_is_as_in_every_release(look):
    now = look()
    for stored in (V1, V2, V3):
        assert_holds(stored, look.__name__, now)


def test_every_setting_is_still_a_variable_and_a_flag():
    assert_holds(V1, "variables", observe.variables())


CPU = "spec > initContainers > grpc-health-sidecar > resources > requests > cpu"
EXPRESSION = "v2 > values > methods.yaml > PrometheusRule > spec > rules > Down > expr"


@pytest.mark.parametrize(
    ("place", "recorded", "now", "allowed"),
    [
        ("flags", {"a": 1}, {"a": 1, "b": 1}, True),
        ("flags", {"a": 1, "b": 1}, {"a": 1}, False),
        ("api", [1], [1, 2], False),
        (f"v2 > injected > upgraded > plain > {CPU}", "10m", rules.CPU_REQUEST, True),
        (f"v2 > injected > upgraded > plain > {CPU}", "10m", "11m", False),
        (f"v2 > injected > upgraded > own-request > {CPU}", "10m", rules.CPU_REQUEST, False),
        ("v2 > policy > defaults.yaml > containers > own > image", "a:0.2.0", "b:0.2.0", False),
        (f"v3 > values > own-sizes.yaml > {CPU.replace('cpu', 'memory')}", "56Mi", "64Mi", False),
        (EXPRESSION, 'up{job="shop"} == 0', 'min(up{job="shop"}) < 1', True),
        (EXPRESSION, 'up{job="shop"} == 0', "up == 0", False),
    ],
)
def test_only_additions_and_intended_changes_are_allowed(place, recorded, now, allowed):
    assert (list(differences(place, recorded, now)) == []) == allowed
