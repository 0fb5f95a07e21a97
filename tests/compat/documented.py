"""A sidecar's settings under the names that docs/configuration.md and docs/checks.md give them.

This is the only module of the recordings that reads the package's own classes. When one of their
fields is renamed, rename it here, and every recording still holds.
"""

import sidecar

PROBES = ("startup", "readiness", "liveness")


def settings(config):
    tls = config.listen_tls
    return {
        "listen": str(config.listen),
        "grpc-listen": _text(config.grpc_listen),
        "listen-tls-cert": tls and tls.cert,
        "listen-tls-key": tls and tls.key,
        "listen-tls-client-ca": tls and tls.client_ca,
        "route": [route(each.path, each.probe, each.checks) for each in config.routes],
        "max-connections": config.limits.max_connections,
        "header-timeout": config.limits.header_timeout,
        "idle-timeout": config.limits.idle_timeout,
        "wait-for-files": config.wait_for_files,
        "drain-delay": config.drain_delay,
        "log-level": config.log_level,
        "log-format": config.log_format,
        "check names": " ".join(check.name for check in config.checks),
        "checks": {check.name: _check(check) for check in config.checks},
    }


def route(path, probe, checks):
    return f"{path}={probe}/{','.join(checks)}".removesuffix("/")


def header(name, value, path):
    return f"{name}: {value}" + (f"<{path}>" if path else "")


def statuses(codes):
    """As ranges, such as "200-299,418-418"."""
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    return ",".join(f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True))


def _check(check):
    return {
        "timeout": check.timing.timeout,
        "cache-ttl": check.timing.cache_ttl,
        "refresh-interval": check.timing.refresh_interval,
        # None stands for a probe that the check does not join.
        **{f"{probe}-require": _text(check.requires.get(probe)) for probe in PROBES},
        **_KINDS[check.kind.kind](check.kind),
    }


def _grpc(kind):
    found = _peer(kind.peer) | _request(kind) | {"service": kind.service, "method": None}
    if method := kind.method:
        found |= {"method": method.name, "protoset": method.protoset, "request": method.request}
        found |= {"expect": method.expect, "expect-not": method.expect_not}
    return found


def _http(kind):
    return {
        **_peer(kind.peer),
        **_request(kind),
        "path": kind.path,
        "status": statuses(kind.statuses),
        "body-matches": kind.body_matches and kind.body_matches.pattern,
    }


def _tcp(kind):
    return _peer(kind.peer) | {"send-hex": kind.send.hex(), "expect-hex": kind.expect.hex()}


def _exec(kind):
    return {"command": list(kind.command)}


_KINDS = {"grpc": _grpc, "http": _http, "tcp": _tcp, "exec": _exec}


def _peer(peer):
    found = {"target": str(peer.address), "tls": peer.tls is not None}
    if tls := peer.tls:
        found |= {
            "tls-server-name": peer.server_name,
            "tls-ca-cert": tls.ca_cert,
            "tls-client-cert": tls.client_cert,
            "tls-client-key": tls.client_key,
            "tls-no-verify": not tls.verify,
            "spiffe": tls.spiffe is not None,
        }
        if tls.spiffe:
            found |= {"spiffe-socket": _text(tls.spiffe.socket), "spiffe-id": tls.spiffe.app_id}
    return found


def _request(kind):
    return {
        "authority": kind.authority,
        "user-agent": kind.user_agent.replace(f"/{sidecar.__version__}", "/VERSION"),
        "headers": [header(each.name, each.value, each.path) for each in kind.headers],
    }


def _text(value):
    return None if value is None else str(value)
