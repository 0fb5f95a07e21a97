"""Whether a liveness probe is pointed at the sidecar, and how long it then waits for it.

A liveness probe decides when an app is restarted, so it stays as written unless the pod asks for
more. Once it asks the sidecar, it also fails while the sidecar restarts, and has to outlast that.

The rules for both are in `fleet/rules.py`, since the policy follows them too. This module gathers
what they need to know of a pod, and applies them.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem

from sidecar.core.vocabulary import Probe
from sidecar.fleet import rules
from sidecar.fleet.inject.options import AUTO, InjectOptions
from sidecar.fleet.inject.probes.translate import CONNECTION, TLS_SWITCHES, read_call
from sidecar.fleet.kubernetes.fields import Field, Note, UncertainError, replaced
from sidecar.fleet.kubernetes.pods import Site
from sidecar.settings import values

THRESHOLD = "failureThreshold"

_DEFAULT_PERIOD, _DEFAULT_THRESHOLD = 10, 3
_KEPT = (
    "the liveness probe stays as written, so NOT_SERVING still restarts the app; to have the"
    ' sidecar tell "not serving" from "down", use --no-keep-liveness, or annotate the pod with'
    f' {rules.PREFIX}keep-liveness: "false"'
)


def without_kept_liveness(
    grpc: Sequence[Site], listed: Sequence[Site], options: InjectOptions, notes: list[Note]
) -> list[Site]:
    """Those of the `grpc` probes that are to be converted. `listed` are those in `probes`."""
    keep = options.get("keep-liveness", AUTO)
    kept = [
        site
        for site in grpc
        if site.probe is Probe.LIVENESS
        and not rules.converts_liveness(
            None if keep == AUTO else keep,
            is_listed=site in listed,
            has_setting=any(name in options for name in rules.LIVENESS_SETTINGS),
            lacks_credentials=_lacks_credentials(site, options),
        )
    ]
    if kept and keep == AUTO:
        notes.append(Note(kept[0].field.path, _KEPT, common=True))
    return [site for site in grpc if site not in kept]


def _lacks_credentials(site: Site, options: InjectOptions) -> bool:
    """Whether the settings give the sidecar credentials that the probe as written has not."""
    if not (added := credentials({name: options[name] for name in CONNECTION if name in options})):
        return False
    try:
        return not added <= credentials(read_call(site).connection)
    except UncertainError:
        return False  # a script may have anything


def credentials(connection: Mapping[str, str]) -> set[str]:
    """What these settings show to an app: TLS, a client certificate, SPIFFE, and each header."""
    on = {
        name
        for name, text in connection.items()
        if name not in TLS_SWITCHES or values.boolean(text)
    }
    found = set()
    if "spiffe" in on or ("spiffe" not in connection and on & {"spiffe-socket", "spiffe-id"}):
        found |= {"TLS", "client certificate", "SPIFFE"}
    if "tls-client-cert" in on:
        found.add("client certificate")
    has_tls_scheme = connection.get("target", "").lower().lstrip("\"'").startswith("grpcs:")
    if has_tls_scheme or any(name.startswith("tls") for name in on):
        found.add("TLS")
    for name, read in (("rpc-header", values.headers), ("rpc-header-file", values.header_files)):
        found |= {f"header {each.name}" for each in read(connection.get(name, ""))}
    return found


def outlast_sidecar(spec: Field, asking: Sequence[Site], notes: list[Note]) -> Field:
    """The spec, in which each liveness probe of `asking` waits for a sidecar that restarts."""
    for site in asking:
        if site.probe is not Probe.LIVENESS:
            continue
        period = max(site.field["periodSeconds"].number(), 0) or _DEFAULT_PERIOD
        was = max(site.field[THRESHOLD].number(), 0) or _DEFAULT_THRESHOLD
        if (now := rules.liveness_failure_threshold(was, period)) == was:
            continue
        spec = _with_threshold(spec, site, now)
        text = (
            f"{site.label} now has a {THRESHOLD} of {now}, up from {was}, so that it waits"
            f" {rules.LIVENESS_SECONDS}s for a sidecar that restarts"
        )
        notes.append(Note(site.field.path, text))
    return spec


def _with_threshold(spec: Field, site: Site, threshold: int) -> Field:
    """The probe is looked up in `spec`, where it may have a newer handler than in `site`."""
    where = site.field.path[len(spec.path) :]
    probe = reduce(getitem, where, spec.value) | {THRESHOLD: threshold}
    return Field(replaced(spec.value, where, probe), spec.path)
