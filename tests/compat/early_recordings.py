"""Reads the recordings of 0.1.0 and 0.2.0 into the form that later ones have.

Those two hold settings as dumps of the classes that the package had then. The field names below
belong to the recordings, so they stay as they are when the package's change.
"""

import ast

from tests.compat import documented


def translate(value):
    """A recording, with each dump of settings in the form that `documented.settings` gives."""
    if isinstance(value, list):
        return [translate(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "limits" in value and "listen_tls" in value:
        return _settings(value)
    # What `--upgrade` writes into its record is its own affair, as long as `--remove` reads it.
    return {k: translate(v) for k, v in value.items() if k != "grpc-health-sidecar/original"}


def _settings(dump):
    tls = dump["listen_tls"] or {}
    same = ("wait_for_files", "drain_delay", "log_level", "log_format", "stays")
    return {
        "listen": _address(dump["listen"]),
        "grpc-listen": _address(dump["grpc_listen"]),
        **_dashed({f"listen_tls_{key}": tls.get(key) for key in ("cert", "key", "client_ca")}),
        "route": [documented.route(**each) for each in dump["routes"]],
        **_dashed(dump["limits"]),
        **_dashed({key: dump[key] for key in same if key in dump}),
        "check names": " ".join(check["name"] for check in dump["checks"]),
        "checks": {check["name"]: _check(check) for check in dump["checks"]},
    }


def _check(dump):
    kind = dump["kind"]
    found = _dashed(dump["timing"])
    found |= {f"{probe}-require": dump["requires"].get(probe) for probe in documented.PROBES}
    found |= {key: kind[key] for key in ("service", "path", "authority", "command") if key in kind}
    if "peer" in kind:
        found |= _peer(kind["peer"])
    if "headers" in kind:
        found["user-agent"] = kind["user_agent"]
        found["headers"] = [documented.header(**each) for each in kind["headers"]]
    if method := kind.get("method"):
        found |= _dashed(method)
        found["method"] = found.pop("name")
    if "statuses" in kind:
        found["status"] = documented.statuses(set(map(int, kind["statuses"].split())))
        pattern = kind["body_matches"]
        found["body-matches"] = pattern and ast.literal_eval(pattern.removeprefix("re.compile"))
    if "send" in kind:
        found |= {f"{key}-hex": ast.literal_eval(kind[key]).hex() for key in ("send", "expect")}
    return found


def _peer(dump):
    found = {"target": _address(dump["address"]), "tls": dump["tls"] is not None}
    if tls := dump["tls"]:
        found |= {
            "tls-server-name": dump["server_name"],
            "tls-ca-cert": tls["ca_cert"],
            "tls-client-cert": tls["client_cert"],
            "tls-client-key": tls["client_key"],
            "tls-no-verify": not tls["verify"],
            "spiffe": tls.get("spiffe") is not None,
        }
        if spiffe := tls.get("spiffe"):
            found |= {"spiffe-socket": _address(spiffe["socket"]), "spiffe-id": spiffe["app_id"]}
    return found


def _address(dump):
    match dump:
        case None:
            return None
        case [path, bool(abstract)]:
            return f"unix-abstract:{path}" if abstract else f"unix:{path}"
        case [host, port]:
            return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _dashed(mapping):
    return {key.replace("_", "-"): value for key, value in mapping.items()}
