"""Sharpens a check's general hints with what the doctor has found out. Pure."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from sidecar.checks import grpc_outcomes
from sidecar.commands.doctor import sniff
from sidecar.commands.doctor.findings import Finding, Outcome, failed, listing, of_observation
from sidecar.core.specs import GrpcSpec, HttpSpec, KindSpec
from sidecar.core.vocabulary import Fault, Observation
from sidecar.credentials.certificate import Certificate
from sidecar.parsing.address import parse_ip, parse_server_name
from sidecar.parsing.duration import format_duration
from sidecar.parsing.text import escape, quote, suggest

HANGS_UP = failed(
    "the app accepts a connection and closes it, in TLS and in plaintext",
    "it may be going down or at its connection limit, or a proxy in front of it has no backend",
)


def describe(certificate: Certificate | None) -> tuple[str, ...]:
    if certificate is None:
        return ()
    common_names = [f"{name} (its common name)" for name in _usable_common_names(certificate)]
    names = listing([escape(name) for name in (*certificate.names, *common_names)])
    return (
        f"the certificate is for {names or 'no name (it has no SAN)'}",
        f"it is valid from {_date(certificate.not_before)} to {_date(certificate.not_after)}",
    )


def of_tls(
    fault: Observation, server_name: str, theirs: Certificate | None, ours_ends: float | None
) -> Finding:
    """`ours_ends` is when the sidecar's client certificate expires, in Unix time."""
    finding, now = of_observation(fault).noting(*describe(theirs)), datetime.now(UTC)
    if fault.is_a(Fault.WRONG_NAME) and theirs is not None:
        names = [*_usable_common_names(theirs), *theirs.names]
        if not names:
            return finding._replace(fix="reissue it with a subjectAltName, or set tls-no-verify")
        exact_names = [each for each in names if "*" not in each]
        name = exact_names[0] if exact_names else names[0].replace("*", "any")
        return finding._replace(
            detail=f"the app's certificate is not for {server_name}",
            fix=f"set tls-server-name to {escape(name)}",
        )
    if fault.is_a(Fault.EXPIRED) and theirs is not None:
        if theirs.not_after < now:
            return finding._replace(fix="renew it, and make the app load the new one")
        return finding._replace(
            detail="a CA certificate above the app's has expired",
            fix="renew it, in tls-ca-cert or in the chain that the app sends",
        )
    if fault.is_a(Fault.CERTIFICATE_REFUSED) and ours_ends is not None:
        if (ends := datetime.fromtimestamp(ours_ends, UTC)) < now:
            return finding._replace(fix=f"renew tls-client-cert: it expired on {_date(ends)}")
        return finding._replace(
            fix="use a tls-client-cert that is signed by a CA that the app trusts, for clientAuth"
        )
    return finding


def _usable_common_names(certificate: Certificate) -> list[str]:
    """Those that tls-server-name can match: not prose such as "Shop Ltd", nor an IP address."""
    usable = []
    for name in certificate.common_names:
        with suppress(ValueError):
            if name.isascii() and parse_ip(parse_server_name(name)) is None:
                usable.append(name)
    return usable


def unusable(problems: Iterable[str]) -> Finding:
    return failed(
        "a certificate, key or token cannot be used",
        "mend the file, its Secret or the SPIFFE agent; the sidecar needs no restart",
        *problems,
        "a sidecar that once had good ones may still use those, but only until it restarts",
    )


def wants_tls(kind: KindSpec, theirs: Certificate | None) -> Finding:
    switch = "write https:// in the url" if isinstance(kind, HttpSpec) else "set tls"
    fix = f"{switch}, and for a private CA also tls-ca-cert"
    return failed("the app speaks TLS, and the sidecar asked in plaintext", fix, *describe(theirs))


def wants_plaintext(kind: KindSpec, greeting: bytes) -> Finding:
    """`greeting` is the app's reply to HTTP/2 in plaintext, for a gRPC check."""
    if isinstance(kind, GrpcSpec) and not sniff.is_http2(greeting):
        return not_http2(greeting)
    scheme = "http://" if isinstance(kind, HttpSpec) else "no grpcs://"
    fix = f"remove the tls settings, and write {scheme} in {kind.address_setting}"
    return failed("the app speaks plaintext, and the sidecar asked in TLS", fix)


def not_http2(greeting: bytes) -> Finding:
    if not greeting:
        return HANGS_UP
    if sniff.refuses_http2(greeting):
        return of_observation(grpc_outcomes.HTTP2_REFUSED)
    began = f"its reply begins {quote(greeting.decode('latin-1').splitlines()[0], 60)}"
    if sniff.is_http1(greeting):
        fix = f"{grpc_outcomes.HTTP1.hint}, or use an http check for this one"
        return failed(grpc_outcomes.HTTP1.detail, fix, began)
    return failed("the target speaks neither gRPC nor HTTP", grpc_outcomes.HTTP1.hint, began)


def unknown_service(seen: Observation, service: str, known: Mapping[str, str] | None) -> Finding:
    """`known` maps the app's services to their statuses, and is None if it will not list them."""
    finding = of_observation(seen)
    if service:
        finding = finding._replace(
            detail=f"the app does not know the service {quote(service)}",
            fix="set service to a name that the app registers with its health server;"
            " names are case-sensitive and usually include the package",
        )
    if known is None:
        return finding.noting("the app does not list its services (Health/List)")
    if not known:
        return finding._replace(fix="the app lists no service; make it set a status for one")
    names = [f"{quote(name)} ({status})" for name, status in sorted(known.items())]
    nearest = escape(suggest(service, known)[:200]) if service else ""
    fix = f"set service to one of those{nearest}"
    return finding.noting(f"it knows {listing(names)}")._replace(fix=fix)


def denied(seen: Observation, spec: GrpcSpec) -> Finding:
    finding = of_observation(seen)
    if spec.headers:
        return finding.noting(f"headers sent: {listing([each.name for each in spec.headers])}")
    fix = 'it wants a token: set rpc-header-file to "authorization: Bearer /PATH", or rpc-header'
    if seen.is_a(Fault.UNAUTHENTICATED):
        finding = finding._replace(fix=fix)
    return finding.noting("no header was sent")


def hanging(waited: float) -> Finding:
    return failed(
        f"the app speaks HTTP/2, but the call gave no answer in {format_duration(waited)}",
        "its handler is blocked or all its workers are busy; if it is only slow, raise timeout",
    )


def too_slow(finding: Finding, seconds: float, timeout: float) -> Finding:
    """For a check that was answered, but only after `seconds`."""
    took, limit = format_duration(round(seconds, 3)), format_duration(timeout)
    enough = format_duration(int(seconds * 3) + 1)
    fix = f"raise timeout to {enough} and the prober's above that, or also set refresh-interval"
    if seconds > timeout:
        return failed(f"the answer takes {took}, but timeout is {limit}", fix)
    slow = f"it took {took}, more than half of timeout ({limit})"
    if finding.outcome is Outcome.FAILED:
        return finding.noting(slow)
    return Finding(Outcome.WARNING, f"{finding.detail}, but {slow}", fix)


def _date(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M UTC")
