"""Whether this container is starved of CPU, judged by how `doctor` itself fares in it."""

import time

from sidecar.process.cpu_waits import CpuWaits

_LEAST_MILLICORES = 40


class CpuShare:
    """Measures from now on."""

    def __init__(self) -> None:
        self._waits = CpuWaits()
        self._before = self._waits.read()
        self._worked = time.thread_time()

    def warnings(self) -> list[str]:
        worked = time.thread_time() - self._worked
        # With the least share that will do, this is how long that work would have waited.
        tolerable = worked * (1000 / _LEAST_MILLICORES - 1)
        waited = self._waits.since(self._before)
        if waited.at_least <= tolerable:
            return []
        cause = waited.cause
        return [f"{cause.detail} (doctor got under {_LEAST_MILLICORES}m here); {cause.hint}"]
