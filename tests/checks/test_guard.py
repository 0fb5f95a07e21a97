"""The sidecar's own faults, on a virtual clock."""

import asyncio
import errno

import pytest

from sidecar.checks.guard import Guard
from sidecar.core.starvation import BY_LIMIT, Starvation
from sidecar.core.vocabulary import Observation, Reason
from sidecar.process.cpu_waits import CpuWaits, Waited
from sidecar.transport import faults
from tests.support.virtual_time import run

SERVING = Observation(Reason.SERVING, "")
WRONG_ANSWER = Observation(Reason.NOT_SERVING, "")
"""A tcp check gives this only at its deadline, since the right answer might yet have come."""


class Kernel(CpuWaits):
    """Puts every stall down to a pause, or every one to a CPU limit."""

    def __init__(self, throttles=False, in_other_threads=0, threads=1):
        super().__init__()
        self._threads = threads
        self._throttles, self._in_other_threads = throttles, in_other_threads

    def since(self, before, stalled=None):
        seconds = stalled * self._throttles + self._in_other_threads
        return Waited(seconds, seconds * self._threads, BY_LIMIT)


def outcome(*attempts, kernel=None, starvation=None, **options):
    """Each attempt stalls the loop, waits, and then gives or raises its result.

    A wait of None lasts until the attempt's deadline. The check's timeout is 1 s.
    """
    left = list(attempts)

    async def check(timeout):
        stall, wait, result = left.pop(0)
        asyncio.get_running_loop().stall(stall)
        await asyncio.sleep(timeout - stall if wait is None else wait)
        if isinstance(result, BaseException):
            raise result
        return result

    parts = starvation or Starvation(), kernel or Kernel()
    observation = run(Guard(check, 1.0, lambda: ["hunter2"], *parts, **options)())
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


def when_starved(*attempts, threads=1, **options):
    starvation = Starvation()
    starvation.note(BY_LIMIT)
    kernel = Kernel(throttles=True, threads=threads)
    return outcome(*attempts, kernel=kernel, starvation=starvation, **options)


@pytest.mark.parametrize("failure", [faults.SLOW, faults.FROZEN, WRONG_ANSWER])
def test_a_starved_run_counts_if_the_app_had_its_whole_timeout(failure):
    assert when_starved((1.9, None, failure), threads=4) == failure
    # The second attempt gets more time, and counts though the sidecar lost most of it.
    assert when_starved((3, None, failure), (5, None, failure)) == failure


def test_starvation_that_begins_in_a_run_does_not_hide_a_frozen_app():
    each = (0.9, None, faults.FROZEN)
    assert outcome(each, each, kernel=Kernel(throttles=True)) == faults.FROZEN


def test_the_app_is_not_blamed_for_the_waits_of_another_thread():
    attempts = (0, None, faults.FROZEN), (0, 1.2, SERVING)
    assert outcome(*attempts, kernel=Kernel(in_other_threads=0.9)) == SERVING


def test_starvation_that_leaves_the_app_no_time_is_named():
    assert when_starved((3, None, faults.FROZEN), (7, None, faults.FROZEN)) == BY_LIMIT


def test_the_extra_time_is_for_the_sidecar_and_not_for_a_slow_app():
    assert when_starved((2, 0.5, SERVING)) == SERVING
    assert when_starved((1, 1.5, SERVING), threads=2) == SERVING
    assert when_starved((0.5, 2, SERVING)).reason == "timeout"


def test_a_command_may_use_the_extra_time_since_it_is_starved_too():
    assert when_starved((0, 10, SERVING), runs_a_command=True) == SERVING
    assert when_starved((0, None, faults.SLOW), runs_a_command=True) == faults.SLOW


def test_a_starved_sidecar_asks_again_for_an_answer_that_lay_through_a_pause():
    assert when_starved((60, 0, SERVING), (0, 0, faults.NOT_LISTENING)) == faults.NOT_LISTENING


@pytest.mark.parametrize(("stall", "expected"), [(0.2, None), (0.3, BY_LIMIT)])
def test_it_is_starved_once_a_run_loses_a_quarter_of_its_timeout(stall, expected):
    starvation, attempt = Starvation(), (stall + 0.05, 0, SERVING)
    assert outcome(attempt, kernel=Kernel(throttles=True), starvation=starvation) == SERVING
    assert starvation.cause() == expected
