"""A bare kube-apiserver and its etcd, on loopback. It admits and stores pods, and runs none."""

import base64
import http.client
import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.support import charts
from tests.support.pki import Authority
from tests.support.processes import Process, clean_environment, free_port, wait_for
from tests.support.programs import program


class RefusedError(AssertionError):
    """The API server's message."""


class ApiServer:
    def __init__(self, directory, port, ca, token):
        self.kubeconfig = directory / "kubeconfig"
        self._cache = directory / "cache"
        self._port, self._token = port, token
        self._context = ssl.create_default_context(cafile=ca)
        # The tests' certificates have no key identifiers, which Python 3.13 asks for.
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority-data": base64.b64encode(ca.read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(yaml.safe_dump(config))

    @property
    def env(self):
        """The variables that point kubectl and Helm here."""
        return {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self._cache)}

    def request(self, method, path, body=None):
        """The reply's text. Raises RefusedError."""
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._context, timeout=60
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        if reply.status >= 300:
            raise RefusedError(text)
        return text

    def namespace(self, name, labels=None):
        """Make one, with the account that pods need and that no controller is here to make."""
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        account = {"metadata": {"name": "default"}}
        self.request("POST", f"/api/v1/namespaces/{name}/serviceaccounts", account)
        return name

    def admit(self, namespace, pod):
        """The pod as it would be stored, in a dry run. Raises RefusedError."""
        path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All&fieldValidation=Strict"
        return json.loads(self.request("POST", path, pod))

    def kubectl(self, *arguments, input=None):
        """Its output. Raises RefusedError."""
        done = subprocess.run(
            [program("kubectl"), *map(str, arguments)],
            input=input,
            env=clean_environment(self.env),
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode != 0:
            raise RefusedError(done.stdout + done.stderr)
        return done.stdout

    def helm(self, *arguments, values=None, version="helm"):
        """Its output. `version` is helm or helm3. Raises HelmError.

        The policy's preflight needs a kubelet, so it is off unless an argument sets it.
        """
        if charts.POLICY in arguments and not any("preflight=" in str(a) for a in arguments):
            arguments += ("--set=preflight=false",)
        where = ("--kubeconfig", self.kubeconfig)
        return charts.helm(program(version), *where, *arguments, values=values)

    def is_ready(self):
        try:
            self.request("GET", "/readyz")
            self.request("GET", "/api/v1/namespaces/default")
        except (OSError, RefusedError):
            return False
        return True


@contextmanager
def api_server(directory):
    """An `ApiServer` that has MutatingAdmissionPolicy. It takes seconds to start, so share it."""
    directory = Path(directory)
    authority = Authority(directory)
    serving, signing = authority.issue(), authority.issue()
    token = secrets.token_hex()
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    port = free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd_command = [
        program("etcd"),
        f"--data-dir={directory / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    server_command = [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        # With no endpoints to publish, it needs no address but loopback.
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24",
        f"--tls-cert-file={serving.cert}",
        f"--tls-private-key-file={serving.key}",
        f"--token-auth-file={directory / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        f"--service-account-key-file={signing.cert}",
        f"--service-account-signing-key-file={signing.key}",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]
    with ExitStack() as stack:
        etcd = Process(etcd_command, directory / "etcd.log")
        stack.callback(etcd.kill)
        process = Process(server_command, directory / "kube-apiserver.log")
        stack.callback(process.kill)
        server = ApiServer(directory, port, authority.cert, token)

        def started():
            for each in (etcd, process):
                assert each.running, each.log[-3000:]
            return server.is_ready()

        wait_for(started, lambda: f"the API server:\n{process.log[-3000:]}", 100, pause=0.2)
        yield server
