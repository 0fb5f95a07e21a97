"""The test's handle on the installed `serve` command."""

import http.client
import json
import re
import socket
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import COMMAND, Process, free_port, wait_for

PROBES = ("/healthz", "/readyz", "/startupz")


class Response(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.text)


def fetch(port, path, method="GET", headers=None, body=None, host="127.0.0.1", context=None):
    """One request on a connection of its own. `context` makes it HTTPS."""
    if context is None:
        connection = http.client.HTTPConnection(host, port, timeout=30)
    else:
        connection = http.client.HTTPSConnection(host, port, timeout=30, context=context)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.read().decode(), response.headers)
    finally:
        connection.close()


def read_to_end(sock):
    data = b""
    while chunk := sock.recv(65536):
        data += chunk
    return data


def _may_name_a_target(arguments, env):
    flags = {str(each).partition("=")[0] for each in arguments}
    given = flags | set(env)
    return bool(given & {"--target", "--config", "SIDECAR_TARGET", "SIDECAR_CONFIG"})


class Sidecar(Process):
    """`serve` on a free loopback port, unless the arguments name a `--listen` of their own.

    If nothing could name a target, it gets one where nothing listens. The default, port 50051,
    may have a demo on it.
    """

    def __init__(self, arguments, log_path, env=None, prefix=(), **options):
        usual = ["--listen", "127.0.0.1:0"]
        if not _may_name_a_target(arguments, env or {}):
            usual += ["--target", f"localhost:{free_port()}"]
        command = [*prefix, COMMAND, "serve", *usual, *arguments]
        super().__init__(command, log_path, env, **options)

    def wait_listening(self):
        self.wait_log(" listening on ")
        self.port = int(re.search(r" listening on \S*:(\d+)", self.log)[1])
        in_grpc = re.search(r" in gRPC on \S*:(\d+)", self.log)
        self.grpc_port = in_grpc and int(in_grpc[1])
        return self

    def get(self, path, **options):
        return fetch(self.port, path, **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def exchange(self, data):
        """Send raw bytes, and read until the sidecar closes."""
        with self.connect() as sock:
            sock.sendall(data)
            return read_to_end(sock)

    def statuses(self, check=None):
        """Of liveness, readiness and startup: for every check, or for the one that is named."""
        paths = [f"{path}/{check}" for path in PROBES] if check else PROBES
        return tuple(self.get(path).status for path in paths)

    def log_of(self, check):
        """The lines of the log that are about this check."""
        return "\n".join(line for line in self.log.splitlines() if f" check {check} " in line)

    def check(self, path="/readyz"):
        """The first check of a probe, as its JSON body has it."""
        return self.get(f"{path}?format=json").json["checks"][0]

    def reason(self, path="/readyz"):
        return self.check(path)["reason"]

    def wait_reason(self, reason, path="/readyz"):
        self.status_once(path, reason=reason)

    def status_once(self, path, **wanted):
        """The status of the first reply whose first check has these fields.

        A further request could start another run, and a pause of the machine makes that `internal`.
        """

        def status():
            reply = self.get(f"{path}?format=json")
            return wanted.items() <= reply.json["checks"][0].items() and reply.status

        return wait_for(status, lambda: f"{wanted}:\n{self.log}")

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.get("/metrics").text):
            for sample in family.samples:
                if sample.name == name and sample.labels == labels:
                    return sample.value
        return None
