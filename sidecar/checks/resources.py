"""What the checks of one sidecar share."""

from dataclasses import dataclass, field

from sidecar.checks.subprocesses import Children
from sidecar.core.starvation import Starvation
from sidecar.credentials.store import Credentials
from sidecar.process.cpu_waits import CpuWaits
from sidecar.process.heap import Turn


@dataclass(frozen=True)
class Resources:
    credentials: Credentials = field(default_factory=Credentials)
    children: Children = field(default_factory=Children)
    starvation: Starvation = field(default_factory=Starvation)
    cpu_waits: CpuWaits = field(default_factory=CpuWaits)
    turn_to_read: Turn = field(default_factory=Turn)
    """Held by the check that is reading or searching a large answer, which takes about 10 MiB."""
