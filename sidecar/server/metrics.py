"""Prometheus metrics. Every label value is fixed at start, so no request can add one.

Counting is plain arithmetic, and prometheus-client only formats the figures. The first scrape
imports it, so that neither the start, which the app waits for, nor a pod that is never scraped pays
for it. The library's own counters would need it from the start. Measured on Python 3.11, that takes
1.2 MiB and 15 ms of CPU, and its counters for 256 checks take 3.1 MiB and 65 ms more.
"""

import asyncio
import importlib
import platform
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from types import ModuleType
from typing import Any, NamedTuple

from sidecar import __revision__, __version__
from sidecar.core.cache import Cache
from sidecar.core.probes import Probes
from sidecar.core.vocabulary import CHECK_REASONS, Observation, Probe, Reason, Verdict
from sidecar.credentials.store import Credentials
from sidecar.process.single_flight import SingleFlightThread

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LAG_PERIOD = 3
"""Each sample wakes an idle sidecar. This still catches any stall that fails a pod's probe."""
_REST = 9
"""After a scrape the next waits this many times as long, so scrapes take a tenth of the loop."""
_LONGEST_REST = 1.0


class CheckStats:
    """What one check has observed so far."""

    def __init__(self, certificate_expiry: Callable[[], float | None]) -> None:
        self.certificate_expiry = certificate_expiry
        self.reason: Reason | None = None
        self.counts = dict.fromkeys(CHECK_REASONS, 0)
        self.buckets = [0] * (len(BUCKETS) + 1)
        self.seconds = 0.0
        self.last_time = 0.0

    def note(self, observation: Observation, seconds: float) -> None:
        self.reason = observation.reason
        self.counts[observation.reason] += 1
        self.buckets[bisect_left(BUCKETS, seconds)] += 1
        self.seconds += seconds
        self.last_time = time.time()


class _Family(NamedTuple):
    kind: str
    name: str
    meaning: str
    labels: list[str]
    rows: Sequence[tuple[Any, ...]]
    """The labels' values and then the number, or for a histogram its buckets and their sum."""


class Metrics:
    def __init__(
        self,
        probes: Probes,
        caches: Mapping[str, Cache],
        stats: Mapping[str, CheckStats],
        credentials: Credentials,
    ) -> None:
        self._credentials = credentials
        self._probes = probes
        self._caches = caches
        self._stats = stats
        self._requests = {(probe, ok): 0 for probe in Probe for ok in (True, False)}
        self._lags = deque([0.0], maxlen=60 // _LAG_PERIOD)
        self._timer: asyncio.TimerHandle | None = None
        self._import = SingleFlightThread(importlib.import_module)
        self._exposition: ModuleType | None = None
        self._scrape: asyncio.Task[bytes] | None = None
        """The rendering that has not taken its figures yet, and so can be joined."""
        self._scrapes: set[asyncio.Task[bytes]] = set()
        self._rested_at = 0.0

    def start(self) -> None:
        """Sample the event loop's lag, now and from now on."""
        loop = asyncio.get_running_loop()
        if self._timer is not None:
            self._lags.append(max(0.0, loop.time() - self._timer.when()))
        self._timer = loop.call_later(_LAG_PERIOD, self.start)

    async def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        for task in self._scrapes:
            task.cancel()
        await asyncio.gather(*self._scrapes, return_exceptions=True)

    def count(self, verdict: Verdict) -> None:
        self._requests[verdict.probe, verdict.ok] += 1

    async def scrape(self) -> bytes:
        """Figures taken after the call. All who ask meanwhile share them.

        Raises OSError if the sidecar is out of descriptors or threads at the first scrape.
        """
        if self._scrape is None:
            self._scrape = asyncio.create_task(self._render(list(self._scrapes)))
            self._scrapes.add(self._scrape)
            self._scrape.add_done_callback(self._scrapes.discard)
        return await asyncio.shield(self._scrape)

    async def _render(self, earlier: list["asyncio.Task[bytes]"]) -> bytes:
        clock = asyncio.get_running_loop().time
        await asyncio.gather(*earlier, return_exceptions=True)
        await asyncio.sleep(self._rested_at - clock())
        self._scrape = None
        await self._credentials.refresh()
        if self._exposition is None:
            self._exposition = await self._import("sidecar.server.exposition")
        began, parts = time.thread_time(), []
        for family in [*self._of_checks(), *self._of_the_sidecar()]:
            parts.append(self._exposition.of_family(*family))
            await asyncio.sleep(0)
        parts.append(self._exposition.of_process())
        self._rested_at = clock() + min(_REST * (time.thread_time() - began), _LONGEST_REST)
        return b"".join(parts)

    def _of_checks(self) -> Iterator[_Family]:
        status, runs, durations, last, hits, expiry = [], [], [], [], [], []
        bounds = [*map(str, BUCKETS), "+Inf"]
        for name, stats in self._stats.items():
            for reason, count in stats.counts.items():
                status.append(([name, reason], int(reason is stats.reason)))
                runs.append(([name, reason], count))
            buckets = list(zip(bounds, accumulate(stats.buckets), strict=True))
            durations.append(([name], buckets, stats.seconds))
            last.append(([name], stats.last_time))
            hits.append(([name], self._caches[name].hits))
            if (expires := stats.certificate_expiry()) is not None:
                expiry.append(([name], expires))

        by_check, by_reason = ["check"], ["check", "reason"]
        meaning = "1 for the current reason, 0 for the others."
        yield _Family("gauge", "sidecar_check_status", meaning, by_reason, status)
        yield _Family("counter", "sidecar_checks", "Runs of the check.", by_reason, runs)
        meaning = "How long checks took."
        yield _Family("histogram", "sidecar_check_duration_seconds", meaning, by_check, durations)
        meaning = "When the check last ended, or 0 if it has not run."
        yield _Family("gauge", "sidecar_check_last_timestamp_seconds", meaning, by_check, last)
        meaning = "Answers taken from the cache."
        yield _Family("counter", "sidecar_cache_hits", meaning, by_check, hits)
        name = "sidecar_client_certificate_expiry_timestamp_seconds"
        meaning = "When the client certificate chain that the check presents expires."
        yield _Family("gauge", name, meaning, by_check, expiry)

    def _of_the_sidecar(self) -> Iterator[_Family]:
        verdicts = [
            ([probe, "200" if ok else "503"], count)
            for (probe, ok), count in self._requests.items()
        ]
        meaning = "Verdicts given, in HTTP and gRPC."
        yield _Family("counter", "sidecar_probe_requests", meaning, ["probe", "code"], verdicts)

        draining = int(self._probes.draining)
        yield _Family("gauge", "sidecar_draining", "1 while draining.", [], [([], draining)])

        meaning = "The worst lateness of the event loop in the last minute."
        lag = max(self._lags)
        yield _Family("gauge", "sidecar_event_loop_lag_seconds", meaning, [], [([], lag)])

        valid = [([setting], int(ok)) for setting, ok in self._credentials.validity().items()]
        meaning = "0 while a file of the setting is unusable."
        yield _Family("gauge", "sidecar_credentials_valid", meaning, ["setting"], valid)

        labels = ["version", "revision", "python"]
        facts = [__version__, __revision__, platform.python_version()]
        yield _Family("gauge", "sidecar_build_info", "Always 1.", labels, [(facts, 1)])
