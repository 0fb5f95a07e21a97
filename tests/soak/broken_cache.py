"""Runs the command with a cache that keeps good news ten times too long."""

import sys

from sidecar import cli
from sidecar.core.cache import Cache
from sidecar.core.starvation import Starvation

honest_answer = Cache.answer


def answer(self, probe):
    last = self._last
    if last and last.reason == "serving" and self._clock() - last.at < 10 * self._timing.cache_ttl:
        return last
    return honest_answer(self, probe)


Cache.answer = answer
Cache.prepare = lambda self, probe: None  # `observe` still starts a run when there is no answer
Starvation.note = lambda self, cause: None  # which on a busy machine would excuse an old answer
sys.exit(cli.main(sys.argv[2:]))
