"""The cache and the probes above it, on a virtual clock."""

import asyncio
from itertools import cycle, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.core.cache import Cache
from sidecar.core.probes import Probes
from sidecar.core.specs import CheckSpec, ExecSpec, Timing
from sidecar.core.starvation import BY_REQUEST, Starvation
from sidecar.core.vocabulary import Level, Observation, Probe, Reason
from tests.support.virtual_time import now, run

SERVING, INTERNAL = Reason.SERVING, Reason.INTERNAL
PROBE = {True: Probe.STARTUP, False: Probe.READINESS}
TICK = 1 / 64  # exact in binary, so that ties really tie


class Script:
    """A check that takes the given times and gives the given reasons, round and round."""

    def __init__(self, *steps):
        self._steps = cycle(steps)
        self.runs = []

    async def __call__(self):
        seconds, reason = next(self._steps)
        self.runs.append(this := {"start": now(), "end": None, "reason": reason})
        await asyncio.sleep(seconds)
        this["end"] = now()
        return Observation(reason, "")

    def cached(self, ttl=1.0, timeout=1.0, interval=None, starved=None):
        timing = Timing(timeout, ttl, interval)
        cache = Cache(self, timing, lambda *_: None, now, starved or Starvation(now))
        cache.start()
        return cache


def ticks(most):
    return st.integers(0, most).map(lambda count: count * TICK)


steps = st.lists(
    st.tuples(ticks(64), st.sampled_from([SERVING, Reason.UNREACHABLE, INTERNAL])), min_size=1
)
# When each caller comes, whether it asks about startup, and when it hangs up.
callers = st.lists(st.tuples(ticks(640), st.booleans(), st.none() | ticks(64)), max_size=40)


async def play(cache, callers):
    async def call(delay, startup, patience):
        await asyncio.sleep(delay)
        asked = now()
        try:
            async with asyncio.timeout(patience):
                return asked, startup, await cache.observe(PROBE[startup]), now()
        except TimeoutError:
            return None

    answers = await asyncio.gather(*(call(*each) for each in callers))
    await asyncio.sleep(2)
    await cache.close()
    return filter(None, answers)


@given(steps, callers, ticks(192))
def test_any_interleaving_keeps_the_promises(steps, callers, ttl):
    async def scenario():
        return await play(script.cached(ttl), callers)

    script = Script(*steps)
    for asked, startup, observation, answered in run(scenario()):
        allowed = min(ttl, 1) if startup else ttl
        assert observation.at >= asked or asked - observation.at < allowed, "a stale answer"
        assert observation.at >= asked or observation.reason is not INTERNAL, "internal was cached"
        assert answered - asked <= 1, "a reply took longer than the timeout"
    assert all(each["end"] is not None for each in script.runs), "a caller cancelled a Check"
    assert len(script.runs) <= len(callers), "an idle sidecar sent a Check"
    least_gap = min(ttl, 1) if any(startup for _, startup, _ in callers) else ttl
    for earlier, later in pairwise(script.runs):
        assert later["start"] - earlier["end"] >= (
            0 if earlier["reason"] is INTERNAL else least_gap
        )


@given(st.lists(ticks(64), min_size=1), callers, ticks(128), ticks(256).filter(bool))
def test_in_the_background_every_answer_is_immediate_and_recent(times, callers, ttl, interval):
    async def scenario():
        cache = script.cached(ttl, interval=interval)
        await asyncio.sleep(1 + TICK)
        return await play(cache, callers)

    script = Script(*((each, SERVING) for each in times))
    for asked, startup, observation, answered in run(scenario()):
        if startup:
            assert answered - asked < 1
        else:
            assert (answered, observation.reason) == (asked, SERVING)
        assert asked - observation.at <= interval + 1 + ttl
    for earlier, later in pairwise(script.runs):
        assert min(ttl, 1, interval) <= later["start"] - earlier["end"] <= interval


def test_startup_reuses_nothing_older_than_a_second():
    async def scenario():
        cache = Script((0, SERVING), (0, Reason.UNREACHABLE)).cached(ttl=60)
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(1.5)
        return [(await cache.observe(PROBE[each])).reason for each in (False, True, False)]

    assert run(scenario()) == ["serving", "unreachable", "unreachable"]


def test_a_slow_first_background_check_does_not_keep_the_prober_waiting():
    async def scenario():
        cache = Script((20, SERVING)).cached(timeout=30, interval=60)
        asked = now()
        early = await cache.observe(Probe.STARTUP)
        waited = now() - asked
        await asyncio.sleep(20)
        late = await cache.observe(Probe.STARTUP)
        await cache.close()
        return early.reason, waited < 1, late.reason

    assert run(scenario()) == (INTERNAL, True, SERVING)


def test_after_a_long_stall_a_background_answer_is_not_reused():
    async def scenario():
        cache = Script((0.1, SERVING), (0.1, Reason.UNREACHABLE)).cached(interval=5)
        await asyncio.sleep(1)
        asyncio.get_running_loop().stall(60)
        observation = await cache.observe(Probe.READINESS)
        await cache.close()
        return observation.reason

    assert run(scenario()) == "unreachable"


def test_callers_that_a_stall_outlasts_are_reported_once():
    async def scenario():
        seen = []
        cache = Cache(
            Script((2, SERVING)),
            Timing(1, 1),
            lambda each, _: seen.append(each),
            now,
            Starvation(now),
        )
        await asyncio.gather(*(cache.observe(Probe.READINESS) for _ in range(5)))
        await asyncio.sleep(2)
        return [each.reason for each in seen]

    assert run(scenario()) == [INTERNAL, SERVING]


def test_a_closed_cache_does_not_take_up_refreshing_again():
    async def scenario():
        cache = script.cached(interval=1)
        await asyncio.sleep(0.5)
        await cache.close()
        await asyncio.sleep(60)
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(60)

    script = Script((0, SERVING))
    run(scenario())
    assert len(script.runs) == 2


def test_a_surprise_is_reported_and_does_not_end_the_background_runs(caplog):
    async def check():
        runs.append(now())
        raise LookupError("surprise")

    async def scenario():
        cache = Cache(check, Timing(1, 1, 10), lambda *_: None, now, Starvation(now))
        cache.start()
        await asyncio.sleep(25)
        await cache.close()

    runs = []
    run(scenario())
    assert len(runs) == 3
    assert "surprise" in caplog.text


def probes_of(count, seconds):
    return over(*(Script((seconds, SERVING)).cached() for _ in range(count)))


def over(*listed, liveness=Level.SERVING):
    caches = {str(index): cache for index, cache in enumerate(listed)}
    requires = dict.fromkeys(Probe, Level.SERVING) | {Probe.LIVENESS: liveness}
    specs = [CheckSpec(name, ExecSpec(("x",)), Timing(1, 1), requires) for name in caches]
    return Probes(specs, caches, now)


def test_fifty_slow_checks_take_the_time_of_one():
    async def scenario():
        probes, asked = probes_of(50, 0.75), now()
        verdict = await probes.verdict(probes.select(Probe.READINESS))
        return len(verdict.results), now() - asked

    assert run(scenario()) == (50, pytest.approx(0.75))


def test_draining_that_begins_during_a_check_still_fails_that_reply():
    async def scenario():
        probes = probes_of(1, 0.5)
        asyncio.get_running_loop().call_later(0.1, setattr, probes, "draining", True)
        verdicts = await asyncio.gather(*(probes.verdict(probes.select(each)) for each in Probe))
        return [verdict.results[0].observation.reason for verdict in verdicts]

    assert run(scenario()) == ["serving", "draining", "serving"]


async def ask(probes, probe):
    return await probes.verdict(probes.select(probe))


async def seconds_to_start(probes, period):
    """As the kubelet asks. None if startup never passes."""
    began = now()
    while now() - began < 300:
        if (await ask(probes, Probe.STARTUP)).ok:
            return now() - began
        await asyncio.sleep(period)
    return None


class Mortal:
    """A check that takes some seconds, of an app that serves until it is told to die."""

    def __init__(self, seconds):
        self.reason, self._seconds = SERVING, seconds

    async def __call__(self):
        await asyncio.sleep(self._seconds)
        return Observation(self.reason, "")

    cached = Script.cached


@pytest.mark.parametrize("period", [1, 2, 10])
@pytest.mark.parametrize("interval", [1, 30])
@pytest.mark.parametrize("seconds", [[0.01], [3], [20], [0.01, 3, 20]], ids=str)
def test_in_the_background_startup_passes_for_an_app_but_not_its_successor(
    seconds, interval, period
):
    async def scenario():
        apps = [Mortal(each) for each in seconds]
        caches = [app.cached(timeout=30, interval=interval) for app in apps]
        probes = over(*caches)
        await asyncio.sleep(25)
        first = await seconds_to_start(probes, period)
        for app in apps:
            app.reason = Reason.UNREACHABLE
        await asyncio.sleep(5)
        successor = await seconds_to_start(probes, period)
        await asyncio.gather(*(cache.close() for cache in caches))
        return first, successor

    first, successor = run(scenario())
    assert first <= max(seconds) + period + 1
    assert successor is None


def test_a_startup_request_that_nobody_follows_up_is_forgotten():
    async def scenario():
        app = Mortal(3)
        probes = over(cache := app.cached(timeout=30, interval=30))
        unanswered = await ask(probes, Probe.STARTUP)
        await asyncio.sleep(3 + 33 * 3 + 5)
        app.reason = Reason.UNREACHABLE
        successor = await ask(probes, Probe.STARTUP)
        await cache.close()
        return unanswered.ok, successor.ok

    assert run(scenario()) == (False, False)


class Starved(Starvation):
    """For as long as `lasts` is true."""

    def __init__(self):
        super().__init__(now)
        self.lasts = True

    def cause(self):
        return BY_REQUEST if self.lasts else None


async def ask_at_once(probes, probe, times, period):
    answers = []
    for _ in range(times):
        asked = now()
        answers.append((await ask(probes, probe)).ok)
        assert now() == asked
        await asyncio.sleep(period)
    return answers


@pytest.mark.parametrize(
    ("probe", "level", "seen", "passes"),
    [
        (Probe.LIVENESS, Level.RESPONDING, Reason.UNREACHABLE, False),
        (Probe.LIVENESS, Level.RESPONDING, Reason.TIMEOUT, False),
        (Probe.LIVENESS, Level.RESPONDING, Reason.NOT_SERVING, True),
        (Probe.LIVENESS, Level.SERVING, Reason.NOT_SERVING, False),
        (Probe.LIVENESS, Level.SERVING, Reason.TLS, True),
        (Probe.READINESS, Level.NONE, Reason.NOT_SERVING, False),
        (Probe.READINESS, Level.NONE, Reason.UNREACHABLE, False),
    ],
)
def test_a_starved_sidecar_answers_at_once_and_one_run_behind(probe, level, seen, passes):
    async def scenario():
        # The sidecar's own fault in the third run must not hide what the second saw.
        script = Script((0, SERVING), (5, seen), (5, INTERNAL), (5, SERVING), (0, SERVING))
        probes = over(cache := script.cached(starved=Starved()), liveness=level)
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(10)
        answers = await ask_at_once(probes, probe, times=4, period=10)
        await cache.close()
        return answers

    assert run(scenario()) == [True, passes, passes, True]


def test_a_starved_sidecar_replies_before_it_begins_the_run():
    async def scenario():
        cache = script.cached(starved=Starved())
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(10)
        await cache.observe(Probe.READINESS)
        replied = now()
        await asyncio.sleep(1)
        await cache.close()
        return script.runs[1]["start"] - replied

    script = Script((0, SERVING))
    assert 0 < run(scenario()) < 0.1


def test_a_starved_sidecar_is_not_ready_on_a_run_over_30_seconds_old_and_says_why():
    async def scenario():
        script = Script((0, SERVING), *[(2, INTERNAL)] * 9)
        probes, verdicts = over(cache := script.cached(starved=Starved())), []
        for pause in (29, 3, 0):
            verdicts.append(await ask(probes, Probe.READINESS))
            await asyncio.sleep(pause)
        alive = await ask_at_once(probes, Probe.LIVENESS, times=1, period=0)
        await cache.close()
        return [each.ok for each in verdicts], verdicts[-1].results[0].observation.detail, alive

    assert run(scenario()) == ([True, True, False], BY_REQUEST.detail, [True])


@pytest.mark.parametrize(("then", "failures"), [((2, INTERNAL), 3), ((100, Reason.TIMEOUT), 10)])
def test_while_starved_one_failure_and_then_the_sidecars_faults_restart_nothing(then, failures):
    """A converted liveness probe gives up after 50 s. A run that is merely slow is no fault."""

    async def scenario():
        script = Script((0, Reason.UNREACHABLE), *[then] * 20)
        probes = over(cache := script.cached(starved=Starved()))
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(5)
        answers = await ask_at_once(probes, Probe.LIVENESS, times=10, period=10)
        await cache.close()
        return answers

    assert run(scenario()) == [False] * failures + [True] * (10 - failures)


def test_with_no_run_to_go_by_a_starved_sidecar_is_alive_but_not_ready():
    async def scenario():
        probes = over(cache := Script((5, SERVING)).cached(starved=Starved()))
        alive = await ask_at_once(probes, Probe.LIVENESS, times=1, period=0)
        ready = await ask(probes, Probe.READINESS)
        await cache.close()
        return alive, ready.ok

    assert run(scenario()) == ([True], False)


def test_a_rare_prober_finds_a_recent_run_and_the_extra_runs_end_with_the_starvation():
    async def scenario():
        probes = over(cache := script.cached(starved=(starved := Starved())))
        await cache.observe(Probe.READINESS)
        await asyncio.sleep(120)
        answers = await ask_at_once(probes, Probe.READINESS, times=3, period=120)
        starved.lasts, runs = False, len(script.runs)
        await asyncio.sleep(3600)
        return answers, len(script.runs) - runs

    script = Script((3, SERVING))
    answers, later_runs = run(scenario())
    assert answers == [True] * 3
    assert later_runs <= 1


def test_a_caller_stops_waiting_when_the_sidecar_turns_out_to_be_starved():
    async def scenario():
        starved = Starvation(now)
        probes = over(cache := Script((0, SERVING), (3, SERVING)).cached(starved=starved))
        await ask(probes, Probe.READINESS)
        await asyncio.sleep(10)
        asked = now()
        asyncio.get_running_loop().call_later(0.25, starved.note, BY_REQUEST)
        verdict = await ask(probes, Probe.READINESS)
        waited = now() - asked
        await cache.close()
        return verdict.ok, waited

    assert run(scenario()) == (True, 0.25)


@pytest.mark.parametrize("period", [1, 10])
def test_while_starved_startup_passes_for_an_app_but_not_its_successor(period):
    async def scenario():
        app = Mortal(3)
        probes = over(cache := app.cached(starved=Starved()))
        first = await seconds_to_start(probes, period)
        await asyncio.sleep(5)
        app.reason = Reason.UNREACHABLE
        successor = await seconds_to_start(probes, period)
        await cache.close()
        return first, successor

    first, successor = run(scenario())
    assert first <= 3 + period + 1
    assert successor is None
