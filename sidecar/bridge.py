"""Wires checks, caches, probes and listeners into one running bridge."""

import asyncio
import logging
import resource
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial

from sidecar import __version__
from sidecar.checks.build import build_check
from sidecar.checks.channel import hold_core
from sidecar.checks.foresight import why_it_never_passes
from sidecar.checks.resources import Resources
from sidecar.checks.subprocesses import Children
from sidecar.core.cache import GRACE, Cache
from sidecar.core.history import History
from sidecar.core.policy import passes
from sidecar.core.probes import Probes
from sidecar.core.specs import CheckSpec, Config, Limits
from sidecar.core.vocabulary import Level, Observation, Probe, Verdict
from sidecar.credentials.store import Credentials
from sidecar.errors import SettingError
from sidecar.listener.gate import Gate
from sidecar.listener.sockets import bind
from sidecar.log.changes import ChangeLog
from sidecar.parsing.address import overlap
from sidecar.parsing.text import escape, quote
from sidecar.server.app import application
from sidecar.server.metrics import CheckStats, Metrics
from sidecar.server.protocol import protocols

log = logging.getLogger("sidecar")

_BASE_DESCRIPTORS = 40
_DESCRIPTORS_PER_CHECK = 4
_MIN_CONNECTIONS = 4
_CHECKS_LOGGED = 10


class Bridge:
    """A running bridge."""

    def __init__(self, probes: Probes, port: int, grpc_port: int | None) -> None:
        self._probes = probes
        self.port = port
        """The HTTP port; useful when `listen` asked for any free one."""
        self.grpc_port = grpc_port

    @property
    def draining(self) -> bool:
        return self._probes.draining

    def drain(self) -> None:
        """Fail readiness from now on. The other probes carry on."""
        if not self.draining:
            self._probes.draining = True
            log.info("draining: readiness fails from now on")

    def undrain(self) -> None:
        if self.draining:
            self._probes.draining = False
            log.info("no longer draining: readiness follows the app again")

    async def verdict(self, probe: Probe | str = Probe.READINESS) -> Verdict:
        """What the probe's route would answer now."""
        return await self._probes.verdict(self._probes.select(Probe(probe)))


@asynccontextmanager
async def run(
    config: Config,
    children: Children | None = None,
    prepare: Callable[[Bridge], None] | None = None,
) -> AsyncIterator[Bridge]:
    """Serve until the block ends. Raises SettingError, before listening, for a bad file or port.

    On a normal end it drains for `drain-delay` and finishes the replies under way. On an
    exception or a cancellation it closes at once. `prepare` runs before the log says that it is
    listening, since whoever reads that line takes the start to be over.
    """
    clock = asyncio.get_running_loop().time
    resources = Resources(children=children or Children())
    credentials = resources.credentials
    limits, lowered = _within_descriptor_limit(config)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(hold_core())
        stack.push_async_callback(credentials.close)
        history = History(time.time)
        caches: dict[str, Cache] = {}
        stats: dict[str, CheckStats] = {}
        for twins in _asking_the_same(config.checks):
            records = [_Record(spec, history, credentials) for spec in twins]
            cache = Cache(
                build_check(twins[0], resources),
                twins[0].timing,
                partial(_note_in_all, records),
                clock,
                resources.starvation,
            )
            for record in records:
                caches[record.name], stats[record.name] = cache, record.stats
                stack.callback(record.close)
            stack.push_async_callback(cache.close)
        tls = credentials.add_server(config.listen_tls) if config.listen_tls else None
        await credentials.load(wait_for_files=config.wait_for_files)
        probes = Probes(config.checks, caches, clock)
        metrics = Metrics(probes, caches, stats, credentials)
        stack.push_async_callback(metrics.close)

        app = application(probes, metrics, history, config.routes)
        new_protocol = await stack.enter_async_context(protocols(app, limits, history))
        sockets = bind("listen", config.listen)
        port = sockets[0].getsockname()[1]
        gate = Gate(sockets, new_protocol, limits, tls)
        stack.push_async_callback(gate.close)
        grpc_listener = grpc_port = None
        if config.grpc_listen is not None:
            from sidecar.server.grpc import GrpcListener  # only grpc-listen pays for it

            grpc_listener = GrpcListener(probes, metrics, limits)
            grpc_port = await grpc_listener.start(config.grpc_listen)
            stack.push_async_callback(grpc_listener.stop, None)

        gate.start()
        metrics.start()
        for spec in config.checks:
            if _is_asked(spec):
                caches[spec.name].start()
        bridge = Bridge(probes, port, grpc_port)
        if prepare is not None:
            prepare(bridge)
        _log_start(config, bridge)
        for warning in (*config.warnings, *lowered):
            log.warning("%s", warning)

        yield bridge

        probes.draining = True
        await asyncio.sleep(config.drain_delay)
        finishing = [gate.finish()]
        if grpc_listener is not None:
            longest = max(spec.timing.timeout for spec in config.checks)
            finishing.append(grpc_listener.stop(longest + GRACE))
        await asyncio.gather(*finishing)


async def rehearse(config: Config) -> None:
    """Raise the SettingError that `run` would, as far as that needs no binding and no contact.

    Also raise one for a check that `run` would start with, but that could never pass.
    """
    http, grpc = config.listen, config.grpc_listen
    if grpc is not None and grpc.port != 0 and overlap(http, grpc):  # `run` learns it by binding
        raise SettingError(
            f"grpc-listen: {quote(str(grpc))} is already taken by listen ({http}); choose another"
        )
    resources = Resources()
    for spec in config.checks:
        build_check(spec, resources)
        if why := why_it_never_passes(spec.kind, wait_for_files=config.wait_for_files):
            raise SettingError(f"check {quote(spec.name)} can never pass: {escape(why)}")
    if config.listen_tls:
        resources.credentials.add_server(config.listen_tls)
    await resources.credentials.load_files(wait_for_files=config.wait_for_files)


def describe(config: Config) -> str:
    """Where it listens, its checks, and what each probe requires."""
    where = str(config.listen)
    if config.listen_tls:
        where += " (https)"
    if config.grpc_listen:
        where += f" and in gRPC on {config.grpc_listen}"
    checks = [f"{spec.name} ({spec.kind})" for spec in config.checks[:_CHECKS_LOGGED]]
    if len(config.checks) > _CHECKS_LOGGED:
        checks.append(f"and {len(config.checks) - _CHECKS_LOGGED} more")
    requires = [f"{probe} requires {levels}" for probe, levels in _levels(config).items()]
    return f"{where}; checks: {', '.join(checks)}; {', '.join(requires)}"


def _asking_the_same(specs: Iterable[CheckSpec]) -> list[list[CheckSpec]]:
    """Groups of checks that differ only in their names and probes, and so can share each run."""
    groups: list[list[CheckSpec]] = []
    for spec in specs:
        for group in groups:
            if group[0].kind == spec.kind and group[0].timing == spec.timing:
                group.append(spec)
                break
        else:
            groups.append([spec])
    return groups


class _Record:
    """Everything that is kept of one named check's runs: its history, metrics and log."""

    def __init__(self, spec: CheckSpec, history: History, credentials: Credentials) -> None:
        self.name = spec.name
        self.stats = CheckStats(credentials.certificate_expiry(spec.kind))
        self._history = history
        level = spec.requires.get(Probe.LIVENESS, Level.NONE)
        self._log = ChangeLog(spec.name, partial(passes, Probe.LIVENESS, level))

    def note(self, seen: Observation, seconds: float) -> None:
        self._history.note(self.name, seen)
        self.stats.note(seen, seconds)
        self._log.note(seen, seconds)

    def close(self) -> None:
        self._log.close()


def _note_in_all(records: Iterable[_Record], seen: Observation, seconds: float) -> None:
    for record in records:
        record.note(seen, seconds)


def _is_asked(spec: CheckSpec) -> bool:
    return any(level is not Level.NONE for level in spec.requires.values())


def _within_descriptor_limit(config: Config) -> tuple[Limits, list[str]]:
    """Connections must never take the descriptors that checks need."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    spare = limit - _BASE_DESCRIPTORS - _DESCRIPTORS_PER_CHECK * len(config.checks)
    listeners = 2 if config.grpc_listen else 1
    room = max(_MIN_CONNECTIONS, spare // listeners)
    if limit == resource.RLIM_INFINITY or config.limits.max_connections <= room:
        return config.limits, []
    warning = f"max-connections is lowered to {room}, to fit the descriptor limit of {limit}"
    return replace(config.limits, max_connections=room), [warning]


def _log_start(config: Config, bridge: Bridge) -> None:
    bound = replace(config, listen=config.listen._replace(port=bridge.port))
    if config.grpc_listen and bridge.grpc_port:
        bound = replace(bound, grpc_listen=config.grpc_listen._replace(port=bridge.grpc_port))
    fields = {
        "version": __version__,
        "listen": str(bound.listen),
        "checks": [spec.name for spec in config.checks],
        "requires": _levels(config),
    }
    message = "grpc-health-sidecar %s listening on %s"
    log.info(message, __version__, describe(bound), extra={"fields": fields})


def _levels(config: Config) -> dict[str, str]:
    """For each probe, the levels that it requires of its checks, as in `serving/responding`."""
    levels = {}
    for probe in Probe:
        required = {spec.requires.get(probe) for spec in config.checks}
        strictest_first = [level for level in Level if level in required]
        levels[probe.value] = "/".join(strictest_first) or Level.NONE.value
    return levels
