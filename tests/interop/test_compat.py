import pytest

from tests.compat import V1, V2, V3, observe_pods
from tests.compat.compare import assert_holds


@pytest.mark.parametrize("stored", [V1, V2, V3], ids=lambda each: each.name)
def test_stored_chart_values_render_as_they_did(stored):
    assert_holds(stored, "values", observe_pods.values(stored))


def test_stored_values_of_the_monitoring_chart_render_as_they_did():
    assert_holds(V3, "monitoring", observe_pods.monitoring(V3))


@pytest.mark.parametrize("stored", [V2, V3], ids=lambda each: each.name)
def test_stored_values_of_the_policy_give_the_pods_that_they_did(stored):
    assert_holds(stored, "policy", observe_pods.policy(stored))
