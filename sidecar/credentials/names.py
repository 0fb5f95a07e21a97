"""Whether a verified certificate is for a server name, by the rules of Go's crypto/x509.

Probes written for Go tools rely on names that OpenSSL refuses: `*.a.test` taken literally, a
final dot, an underscore under a wildcard, and a certificate for `*.local`.
"""

from collections.abc import Mapping
from typing import Any

from sidecar.parsing.address import parse_ip


def is_for(certificate: Mapping[str, Any], name: str) -> bool:
    """`certificate` is as `getpeercert` gives it, and `name` is in lower case."""
    alternatives = certificate.get("subjectAltName", ())
    if (ip := parse_ip(name.partition("%")[0])) is not None:
        return any(kind == "IP Address" and parse_ip(value) == ip for kind, value in alternatives)
    patterns = host_names(certificate)
    name = name.removesuffix(".")
    _, dot, parent = name.partition(".")
    wanted = {name, f"*.{parent}"} if dot else {name}
    return any(each.isascii() and each.lower().removesuffix(".") in wanted for each in patterns)


def host_names(certificate: Mapping[str, Any]) -> list[str]:
    """Unlike Go, and like OpenSSL, the common name counts where there is no DNS name."""
    dns_names = [value for kind, value in certificate.get("subjectAltName", ()) if kind == "DNS"]
    return dns_names or [
        value for part in certificate["subject"] for key, value in part if key == "commonName"
    ]
