"""What the checks of one sidecar share."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sidecar.checks.subprocesses import Children
from sidecar.checks.worker import Worker
from sidecar.core.starvation import Starvation
from sidecar.credentials.store import Credentials
from sidecar.process.cpu_waits import CpuWaits

if TYPE_CHECKING:
    from sidecar.checks.method.reflection import SchemaSource


@dataclass(frozen=True)
class Resources:
    credentials: Credentials = field(default_factory=Credentials)
    children: Children = field(default_factory=Children)
    starvation: Starvation = field(default_factory=Starvation)
    cpu_waits: CpuWaits = field(default_factory=CpuWaits)
    worker: Worker = field(default_factory=Worker)
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by a run for one iteration of the event loop, before it begins."""
    schema_sources: "dict[int, SchemaSource]" = field(default_factory=dict)
    """By the number that `ReadLimits` gives each."""
