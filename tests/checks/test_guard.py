"""The sidecar's own faults, on a virtual clock."""

import asyncio
import errno

import pytest

from sidecar.checks.guard import STARVED_PATIENCE, guarded
from sidecar.core.vocabulary import Observation, Reason
from sidecar.process.starvation import BY_LIMIT, Starvation
from sidecar.transport import faults
from tests.support.virtual_time import run

SERVING = Observation(Reason.SERVING, "")


class Kernel(Starvation):
    """Puts every stall down to `blame`."""

    def __init__(self, blame=None):
        super().__init__()
        self._blame = blame

    def waited_longer_than(self, seconds, since):
        return self._blame


def outcome(*attempts, kernel=None):
    """Each attempt stalls the loop, waits, and then gives or raises its result.

    A wait of None lasts until the attempt's timeout.
    """
    left = list(attempts)

    async def check(timeout):
        stall, wait, result = left.pop(0)
        asyncio.get_running_loop().stall(stall)
        await asyncio.sleep(timeout - stall if wait is None else wait)
        if isinstance(result, BaseException):
            raise result
        return result

    observation = run(guarded(check, 1.0, lambda: ["hunter2"], kernel or Kernel())())
    assert not left
    return observation


@pytest.mark.parametrize(
    "error",
    [ValueError("hunter2"), asyncio.CancelledError(), MemoryError(), OSError(errno.EMFILE, "")],
)
def test_any_surprise_is_internal(error):
    observation = outcome((0, 0, error))
    assert observation.reason == "internal"
    assert "hunter2" not in observation.cause


def test_a_check_that_ignores_its_deadline_is_ended():
    assert outcome((0, 3600, SERVING)).reason == "internal"


@pytest.mark.parametrize("missed", [faults.SLOW, faults.FROZEN])
def test_a_deadline_missed_while_stalled_is_tried_again_and_then_internal(missed):
    assert outcome((0.6, 0.4, missed), (0, 0, SERVING)) == SERVING
    assert outcome((0.6, 0.4, missed), (0, 1, missed)) == missed
    assert outcome((0.6, 0.4, missed), (0.6, 0.4, missed)).reason == "internal"


def test_a_small_stall_excuses_nothing():
    assert outcome((0.1, 0.9, faults.SLOW)) == faults.SLOW
    assert outcome((0.6, 0, faults.NOT_LISTENING)) == faults.NOT_LISTENING


def test_an_answer_that_lay_unread_is_asked_for_again():
    assert outcome((1.5, 0, SERVING), (0, 0, faults.NOT_LISTENING)) == faults.NOT_LISTENING


def starved():
    kernel = Kernel(BY_LIMIT)
    kernel.note(BY_LIMIT)
    return kernel


@pytest.mark.parametrize("missed", [faults.SLOW, faults.FROZEN])
def test_a_starved_sidecar_waits_long_enough_to_be_sure_of_a_frozen_app(missed):
    each = (0.9, None, missed)
    assert outcome(each, each, kernel=Kernel(BY_LIMIT)) == missed
    assert outcome(each, kernel=starved()) == missed


def test_starvation_that_takes_even_the_longer_wait_is_named_and_not_retried():
    assert outcome((STARVED_PATIENCE, None, faults.FROZEN), kernel=starved()) == BY_LIMIT


@pytest.mark.parametrize(("stall", "wait"), [(1.5, 0), (0, 1.5)])
def test_the_longer_wait_lets_no_late_answer_pass(stall, wait):
    assert outcome((stall, wait, SERVING), kernel=starved()) == BY_LIMIT


@pytest.mark.parametrize(("stall", "expected"), [(0.2, None), (0.3, BY_LIMIT)])
def test_it_is_starved_once_a_run_loses_a_quarter_of_its_timeout(stall, expected):
    kernel = Kernel(BY_LIMIT)
    assert outcome((stall + 0.05, 0, SERVING), kernel=kernel) == SERVING
    assert kernel.cause() == expected
