"""Warnings for a translated probe: where behaviour changes, or is at risk."""

import re
from collections.abc import Iterator, Sequence

from sidecar.core.specs import CheckSpec, Config
from sidecar.core.vocabulary import Level, Probe
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.probes.dry_run import read_checks_annotation
from sidecar.fleet.inject.probes.translate import ProbeQuestion, shares_connection
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, strings
from sidecar.fleet.kubernetes.pods import Site
from sidecar.fleet.kubernetes.quantities import has_pod_level_resources, qos_class
from sidecar.fleet.rules import MEMORY_FLOOR, PREFIX
from sidecar.parsing.duration import format_duration

LIVENESS_BUDGET = 20
"""Seconds of failures that it takes to notice a hung sidecar, and to start another."""


def probe_risks(
    question: ProbeQuestion, asked: Sequence[CheckSpec], options: InjectOptions
) -> Iterator[str]:
    site = question.site
    yield from question.warnings
    for check in asked:
        if check.timing.timeout >= site.patience and check.timing.refresh_interval is None:
            yield (
                f"the timeout is {format_duration(check.timing.timeout)}, but the kubelet gives up"
                f" after {site.patience}s; lower it, or raise timeoutSeconds"
            )
    kind = asked[0].kind
    if (tls := kind.peer and kind.peer.tls) and tls.verify and not (tls.ca_cert or tls.spiffe):
        yield (
            "TLS now trusts the roots in the sidecar's image, not in the app's; for a private"
            f" CA, name its Secret in {PREFIX}ca-secret"
        )
    if site.field["grpc"] and "target" not in options and _may_bind_pod_address(site):
        yield (
            "the kubelet asked the pod's address, and the sidecar asks localhost; make sure that"
            " the app listens there too"
        )


def common_risks(
    question: ProbeQuestion, asked: Sequence[CheckSpec], options: InjectOptions
) -> Iterator[str]:
    """Those of most liveness probes, worded alike for all of them."""
    site = question.site
    if site.probe is not Probe.LIVENESS:
        return
    relaxed = question.spoke_grpc and asked[0].requires[site.probe] is not Level.SERVING
    if relaxed and "liveness-require" not in options:
        yield (
            "NOT_SERVING no longer restarts the app, as being down or silent does; if it should,"
            f" set {PREFIX}liveness-require to serving"
        )
    period = max(site.field["periodSeconds"].number(), 0) or 10
    failures = max(site.field["failureThreshold"].number(), 0) or 3
    # The first failure may come at the very moment that the sidecar goes.
    if (failures - 1) * period < LIVENESS_BUDGET:
        yield (
            "liveness may give up before a hung sidecar has been replaced; make (failureThreshold"
            f" - 1) * periodSeconds at least {LIVENESS_BUDGET}, or use --keep-liveness"
        )
    if not site.container["startupProbe"]:
        yield "there is no startupProbe, so a slow start counts against liveness; add one"


def checks_risks(questions: Sequence[ProbeQuestion], options: InjectOptions) -> Iterator[str]:
    """For the annotation `checks`, once it is known to be valid."""
    if "checks" not in options or shares_connection(questions):
        return
    checks = read_checks_annotation(options["checks"])
    if any("grpc" in each and "target" not in (each["grpc"] or {}) for each in checks):
        yield (
            f"the probes connect in different ways, so a gRPC check in {PREFIX}checks inherits"
            " from none of them; give it its own target, and any TLS settings and headers"
        )


def pod_risks(before: Field, after: Field, config: Config, user: int | None) -> Iterator[str]:
    """From the pod's spec without the sidecar and with it. `user` is borrowed from the app."""
    yield from config.warnings
    if before["hostNetwork"].value is True:
        yield (
            f"with hostNetwork the sidecar takes port {config.listen.port} of the node;"
            f" if another pod there may too, set {PREFIX}listen"
        )
    if user is not None:
        yield f"the sidecar runs as the app's user, {user}, to open its files or socket"
    if (was := qos_class(before)) != (now := qos_class(after)):
        yield f"the sidecar's requests and limits, as given, make this {was} pod {now}"
    if has_pod_level_resources(before):
        yield (
            f"the sidecar shares the pod-level resources; leave it {MEMORY_FLOOR} of memory there,"
            " and room for any request that it is given"
        )


def _may_bind_pod_address(site: Site) -> bool:
    container, port = site.container, site.field["grpc"]["port"].number()
    texts = strings([container[key].value for key in ("command", "args", "env")])
    # A variable as an address with that port, or at the end of a value such as --host=$(POD_IP).
    pattern = re.compile(rf"\$[({{]?(\w++)[)}}]?(?:\]?:{port}\b|$)", re.MULTILINE)
    used = {name for text in texts for name in pattern.findall(text)}
    return not used.isdisjoint(Variables(container).pod_addresses())
