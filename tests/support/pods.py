"""What the sidecar of a rendered pod would run with."""

import re
import tempfile
from unittest import mock

from sidecar import settings
from sidecar.core.vocabulary import parse_probe
from tests.support import charts

POD_IP = "192.0.2.7"


def config_of(pod, pod_ip=POD_IP):
    """The `Config`, after the kubelet's expansion: $$ is $, and $(NAME) an earlier variable."""
    known = {}
    for each in charts.container(pod["spec"], charts.NAME)["env"]:
        if each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath") == "status.podIP":
            known[each["name"]] = pod_ip
            continue
        known[each["name"]] = re.sub(
            r"\$\$|\$\((\w+)\)", lambda m: known.get(m[1], m[0]) if m[1] else "$", each["value"]
        )
    with tempfile.NamedTemporaryFile("w") as file:
        if text := (pod["metadata"].get("annotations") or {}).get(f"{charts.NAME}/config"):
            print(text, file=file, flush=True)
            known["SIDECAR_CONFIG"] = file.name
        with mock.patch.dict("os.environ", known):
            return settings.load({})


def questions(pod):
    """For each probe that asks the sidecar: what is asked of whom, how long, and how strictly."""
    config, found = config_of(pod), {}
    for container in pod["spec"]["containers"]:
        for key in ("startupProbe", "readinessProbe", "livenessProbe"):
            get = container.get(key, {}).get("httpGet", {})
            if get.get("port") == config.listen.port and container["name"] != charts.NAME:
                route, _, names = get["path"][1:].partition("/")
                probe = parse_probe(route)
                found[container["name"], key] = [
                    (check.kind, check.timing, check.requires[probe])
                    for check in config.checks
                    if probe in check.requires and (not names or check.name in names.split(","))
                ]
    return found
