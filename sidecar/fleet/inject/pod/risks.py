"""Warnings for a translated probe: where behaviour changes, or is at risk."""

from collections.abc import Iterator, Sequence

from sidecar.core.specs import CheckSpec, Config
from sidecar.core.vocabulary import Level, Probe
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.probes.dry_run import read_checks_annotation
from sidecar.fleet.inject.probes.translate import ProbeQuestion, shares_connection
from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.kubernetes.pods import find_sidecar
from sidecar.fleet.kubernetes.quantities import has_pod_level_resources, qos_class
from sidecar.fleet.rules import MEMORY_FLOOR, PREFIX
from sidecar.parsing.duration import format_duration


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
            "no roots are named, so TLS trusts those in the sidecar's image; if the app's"
            f" certificate is from a private CA, name that CA's Secret in {PREFIX}ca-secret"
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
    sidecar = find_sidecar(after) or Field({})
    if has_pod_level_resources(before) and not sidecar["resources"]["limits"]["memory"]:
        yield (
            "the pod-level resources have no room to set memory aside for the sidecar, so it shares"
            f" the app's; make the pod's memory request {MEMORY_FLOOR} more than its containers'"
        )
