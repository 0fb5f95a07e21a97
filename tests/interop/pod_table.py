"""The table of pods that holds `inject`, the policy and the library chart to the same rules."""

from typing import NamedTuple

from sidecar.fleet.rules import MEMORY_FLOOR, TOKEN_DIRECTORY
from tests.fleet.inject.manifests import NAME, app, grpc, pod, tool

READY = {"readinessProbe": grpc()}
ALL = {"startupProbe": grpc(), "readinessProbe": grpc(), "livenessProbe": grpc()}
TWO_PORTS = {"readinessProbe": grpc(1), "livenessProbe": grpc(2)}
TCP = {"tcpSocket": {"port": 8400}, "periodSeconds": 7, "timeoutSeconds": 2}
SCRIPT = {"exec": {"command": ["sh", "-c", "test -e /up && grpc_health_probe -addr=:8400"]}}
SIZES = {"cpu": "500m", "memory": "128Mi"}
SMALL = {"cpu": "250m", "memory": "128Mi"}
POD_IP = {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
HOSTILE = "a\"b\\c '] + $(HOME) $$ {{ x }} %s, z"
EVERY_PROBE = {"target": ":8400", "probes": "startup,readiness,liveness"}

CA = "-tls-ca-cert=/pki/ca.crt"
MTLS = ("-addr=:8400", "-tls", CA, "-tls-client-cert=/pki/tls.crt", "-tls-client-key=/pki/tls.key")
SECRETS = {"ca_secret": "ca", "client_certificate_secret": "me"}
NO_VERIFY = tool("-addr=:8400", "-tls", "-tls-no-verify")

METHOD = """\
- name: stock
  grpc:
    method: shop.Shop/Ready
    expect: {ready: true}
"""


def annotated(fields=ALL, /, spec=None, **annotations):
    by_name = {name.replace("_", "-"): text for name, text in annotations.items()}
    return pod(app(**fields), annotations=by_name, **spec or {})


def running(*flags, **timing):
    return pod(app(readinessProbe=tool(*flags, **timing)))


def shell(script, **timing):
    return {"exec": {"command": ["/bin/sh", "-c", script]}, **timing}


def listed(probe, **annotations):
    """A pod whose only probe is this one for liveness, which `probes` names."""
    return annotated({"livenessProbe": probe}, target=":8400", probes="liveness", **annotations)


def secure(*flags, fields=None, **annotations):
    """A pod whose readiness and liveness probes have these flags, with a volume at /pki."""
    probe = tool(*flags or MTLS)
    mounts = [{"name": "pki", "mountPath": "/pki"}]
    usual = {"readinessProbe": probe, "livenessProbe": probe, "volumeMounts": mounts}
    volumes = {"volumes": [{"name": "pki", "secret": {"secretName": "pki"}}]}
    return annotated(usual | (fields or {}), volumes, **annotations)


def sharing(resources, requests=None, **spec):
    """A pod with pod-level resources."""
    return pod(app(resources={"requests": requests or {}}, **ALL), resources=resources, **spec)


def owned(api_version, kind):
    found = pod(app(readinessProbe=tool("-addr=:50051")))
    owner = {"apiVersion": api_version, "kind": kind, "name": "shop", "uid": "1"}
    found["metadata"]["ownerReferences"] = [owner]
    return found


def sized(resources, probes=ALL, **annotations):
    return annotated({"resources": resources, **probes}, **annotations)


CONVERTED = {
    # Probes.
    "three probes": pod(app(**ALL)),
    "readiness alone": pod(app(**READY)),
    "liveness alone": annotated({"livenessProbe": grpc()}, keep_liveness="false"),
    "liveness beside HTTP": annotated(
        {"livenessProbe": grpc(), "readinessProbe": {"httpGet": {"port": 80}}}, keep_liveness="no"
    ),
    "one service": pod(app(readinessProbe=grpc(1, "a.B"), livenessProbe=grpc(1, "a.B"))),
    "two services": pod(app(readinessProbe=grpc(1, "ready"), livenessProbe=grpc(1, "live"))),
    "a service for readiness": pod(app(**ALL | {"readinessProbe": grpc(8400, "shop.Engine")})),
    "two ports": pod(app(**TWO_PORTS)),
    "two timeouts": pod(app(readinessProbe=grpc(timeoutSeconds=5), livenessProbe=grpc())),
    "two containers": pod(app(**ALL), app("b", livenessProbe=grpc(9000, "b"))),
    "a container with no probe": pod(app("first"), app(**ALL), initContainers=[app("init")]),
    "a job": pod(app(**ALL), restartPolicy="Never"),
    "another owner's pod": owned("example.test/v1", "CatalogSource"),
    "bound to the pod's address": pod(app(env=[POD_IP], args=["--bind=$(IP):8400"], **ALL)),
    # The tool.
    "the tool": running("-addr=:8400"),
    "the tool, in words": running("--addr", "127.0.0.1:8400", "-service", "a.B"),
    "the tool, with an empty service": running("-service", "", "-addr", ":8400"),
    "the tool, on IPv6": running("-addr=[::1]:8400"),
    "the tool, on any address": running("-addr=0.0.0.0:8400"),
    "the tool's timeouts": running(
        "-addr=localhost:1", "-rpc-timeout=2s", "-connect-timeout", "250ms", timeoutSeconds=9
    ),
    "harmless flags": running("-v", "-addr=:8400", "--gzip=true", "-tls=false"),
    "a flag twice": running("-addr=:1", "-service=a", "-addr=:8400"),
    "a user agent": running("-addr=:8400", "-user-agent", "kube probe/1.0"),
    "a variable, and a target": annotated(
        {"readinessProbe": tool("-addr=:$(PORT)"), "env": [{"name": "PORT", "value": "8400"}]},
        target=":8400",
    ),
    # TLS.
    "TLS, not verified": running("-addr=:8400", "-tls", "-tls-no-verify"),
    "mTLS, from Secrets": secure(**SECRETS),
    "TLS, with a name": secure(
        "-addr=:8400", "-tls=1", CA, "-tls-server-name", "shop.svc", ca_secret="ca"
    ),
    "TLS, on any address": secure("-addr=0.0.0.0:7000", "-tls", CA, ca_secret="ca"),
    "TLS for one probe": pod(app(readinessProbe=NO_VERIFY, livenessProbe=grpc(9000))),
    "Secrets": annotated(ca_secret="ca", client_certificate_secret="me", token_secret="token"),
    "Secrets and two ports": annotated(TWO_PORTS, ca_secret="ca", token_secret="token"),
    # Liveness.
    "liveness kept": annotated(keep_liveness="true"),
    "liveness converted": annotated(keep_liveness="false"),
    "auto, written out": annotated(keep_liveness="Auto"),
    "a level for liveness": annotated(liveness_require="responding"),
    "the empty service for liveness": annotated(liveness_service=""),
    "TLS that liveness lacks": annotated(tls_no_verify="true"),
    "TLS in the target": annotated(target="grpcs://localhost:8400"),
    "TLS switched off": annotated(tls="false", tls_no_verify="no", spiffe="off"),
    "a certificate that liveness lacks": secure("-addr=:8400", "-tls", CA, **SECRETS),
    "a token that liveness lacks": annotated(token_secret="token"),
    "impatient liveness": annotated(
        READY | {"livenessProbe": grpc(periodSeconds=1, failureThreshold=2)}, keep_liveness="false"
    ),
    "liveness every 7 s": listed(TCP),
    "patient liveness": listed(grpc(periodSeconds=60, failureThreshold=4)),
    "plaintext liveness kept on TLS": annotated(keep_liveness="true", ca_secret="ca"),
    "the plain tool kept on TLS": annotated(
        {"readinessProbe": NO_VERIFY, "livenessProbe": tool("-addr=:8400", periodSeconds=7)},
        keep_liveness="yes",
    ),
    "plaintext liveness beside TLS": pod(app(readinessProbe=NO_VERIFY, livenessProbe=grpc())),
    "TLS liveness kept": secure(keep_liveness="true", **SECRETS),
    "liveness kept on a plain port": annotated(
        {"readinessProbe": NO_VERIFY, "livenessProbe": grpc(9000)}, keep_liveness="true"
    ),
    "a script kept for liveness": annotated(
        READY | {"livenessProbe": SCRIPT}, keep_liveness="auto"
    ),
    # Ports.
    "the port declared": pod(app(ports=[{"containerPort": 8099, "name": "health-http"}], **ALL)),
    "the port mentioned": pod(app(args=["--port=8099"], readinessProbe=grpc(8100))),
    "the port after a letter": pod(app(args=["-p8099", "a\n8100"], **ALL)),
    "a gRPC listener": annotated(grpc_listen=":8098", listen="9999"),
    # Resources.
    "Guaranteed": sized({"limits": SIZES}),
    "Guaranteed, without liveness": sized({"limits": SIZES}, READY),
    "Guaranteed, with a sign": sized({"limits": {"cpu": "+1", "memory": "+1G"}}),
    "Guaranteed, with a limit": sized({"limits": SIZES}, cpu_limit="0.25"),
    "Guaranteed, with a large request": sized({"limits": SIZES}, cpu_request="300m"),
    "Guaranteed, a fifth exactly": sized({"limits": SMALL | {"cpu": "0.4"}}),
    "Guaranteed and small, with TLS": sized({"limits": SMALL}, ca_secret="ca"),
    "Guaranteed and small, with a target": sized({"limits": SMALL}, target=":8400"),
    "CPU limits": sized({"limits": SIZES, "requests": {"cpu": "1m"}}),
    "requests alone": sized({"requests": SIZES}),
    "requests, without liveness": sized({"requests": SIZES}, READY),
    "requests, and liveness kept": sized({"requests": SIZES}, keep_liveness="true"),
    "a low CPU limit": sized({"requests": SIZES}, cpu_limit="5m"),
    "no CPU request": sized({"requests": SIZES}, cpu_request="None"),
    "sizes": annotated(memory_limit="+0.2G", cpu_request="20m"),
    "a request above the default limit": annotated(memory_request="1Gi"),
    "empty pod-level resources": sharing({}, SIZES),
    "a pod-level memory limit": sharing({"limits": {"memory": "1Gi"}}, SIZES),
    "a pod-level limit that is nearly used": sharing({"limits": {"memory": "150Mi"}}, SIZES),
    "a low pod-level limit": sharing({"limits": {"memory": "100Mi"}}, {"memory": "10Mi"}),
    "pod-level requests with room": sharing({"requests": {"cpu": "1", "memory": "1Gi"}}, SIZES),
    "pod-level requests with none": sharing({"requests": SIZES}, SIZES),
    "pod-level requests, and init containers": sharing(
        {"requests": {"cpu": "1005m", "memory": "320Mi"}},
        SIZES,
        initContainers=[
            app("proxy", restartPolicy="Always", resources={"requests": SIZES}),
            app("init", resources={"requests": SIZES}),
        ],
    ),
    # Annotations.
    "opted in": annotated({}, target="localhost:9000"),
    "opted in, with a service": annotated({}, target="9000", service="a.B"),
    "the pod's address as the target": annotated(target="$(POD_IP):9000"),
    "another target": annotated(target="127.0.0.1:9000"),
    "settings": annotated(cache_ttl="3s", timeout="500ms", liveness_require="connected"),
    "other spellings": pod(
        app(**ALL),
        annotations={"cacheTtl": "3s", "CA_SECRET": " 'ca' ", "imagePullPolicy": "never"},
    ),
    "other words for true and false": annotated(inject="Yes", native="OFF", tls="on"),
    "an empty annotation": annotated(cache_ttl="", image=" "),
    "services": annotated(service="a.B", liveness_service="live"),
    "a list of services": annotated(readiness_service="a.B, c.D", service="a.B"),
    "a service, and two containers": pod(
        app(**ALL), app("b", readinessProbe=grpc(9000)), annotations={"service": "a"}
    ),
    "not native": annotated(native="false", run_as_user="none", run_as_group="7", listen=":9999"),
    "the group root": annotated(run_as_group="0"),
    "the user root": annotated(run_as_user="0"),
    "the pod's user, who is root": annotated(
        spec={"securityContext": {"runAsUser": 0}}, run_as_user="none"
    ),
    "a route": annotated(route="/healthz=readiness"),
    "text that looks like code": annotated(user_agent=HOSTILE, rpc_header=f"x: {HOSTILE}"),
    "such text, and two ports": annotated(TWO_PORTS, user_agent=HOSTILE),
    # probes.
    "no probes": annotated({}, **EVERY_PROBE),
    "only tcpSocket": annotated({"readinessProbe": TCP, "livenessProbe": TCP}, **EVERY_PROBE),
    "some probes listed": annotated(
        {"livenessProbe": TCP}, target=":8400", probes="Readiness, startup", service="a.B"
    ),
    "a script, listed": annotated({"readinessProbe": SCRIPT}, target=":8400", probes="readiness"),
    "a shell's one command, listed": listed(
        shell("exec grpc_health_probe \\\n  -addr=':8400' || exit 1\n", timeoutSeconds=9)
    ),
    "a shell's service, given again": listed(
        shell("grpc_health_probe -addr=:8400 -service=a.B"), service="a.B"
    ),
    "a shell's TLS and timeout, given again": listed(
        shell(f"grpc_health_probe -addr=:8400 -tls {CA} -rpc-timeout=5s", timeoutSeconds=9),
        ca_secret="ca",
        timeout="6s",
    ),
    "a header, given again": listed(tool("-addr=:8400", "-rpc-header=a: b"), rpc_header="a: b"),
    "a script's service, given again": listed(
        shell("grpc_health_probe -addr=:$PORT -service=a.B", timeoutSeconds=9), service="a.B"
    ),
    "the tool under another program": listed(shell("timeout 5 grpc_health_probe -addr=:8400")),
    "probes as JSON": annotated({}, target=":8400", probes='["readiness", "liveness"]'),
    "a gRPC probe, listed": annotated({"livenessProbe": grpc(8400, "live")}, **EVERY_PROBE),
    "probes beside one with TLS": annotated(
        {"readinessProbe": NO_VERIFY, "livenessProbe": TCP}, **EVERY_PROBE
    ),
    "probes, and liveness kept": annotated({}, keep_liveness="true", **EVERY_PROBE),
    "probes, and a service for liveness": annotated({}, liveness_service="live", **EVERY_PROBE),
    "the container with the port": pod(
        app("logs"), app(ports=[{"containerPort": 8400}]), annotations=EVERY_PROBE
    ),
    "the same port for UDP": pod(
        app("logs", ports=[{"containerPort": 8400, "protocol": "UDP"}]),
        app(ports=[{"containerPort": 8400}]),
        annotations=EVERY_PROBE,
    ),
    # pre-stop-sleep.
    "a sleep": annotated(pre_stop_sleep="10"),
    "no sleep": annotated(pre_stop_sleep="0"),
    "a sleep, not native": annotated(pre_stop_sleep="10s", native="false"),
    "a sleep beside hooks": pod(
        app(lifecycle={"postStart": {"exec": {"command": ["a"]}}}, **ALL),
        app("b", lifecycle={"preStop": {"exec": {"command": ["b"]}}}),
        app("c"),
        annotations={"pre-stop-sleep": "45s"},
        terminationGracePeriodSeconds=5,
    ),
    "a sleep that no container needs": annotated(
        ALL | {"lifecycle": {"preStop": {"sleep": {"seconds": 3}}}}, pre_stop_sleep="10"
    ),
    # checks.
    "a method check": annotated(checks=METHOD),
    "checks, indented": annotated(checks="# why\r\n  - name: db\r\n    tcp: {address: ':5432'}"),
    "checks as JSON": annotated(checks=' [{"name": "db",\n"tcp": {"address": ":5432"}}] # end'),
    "no further checks": annotated(checks="[]"),
    "checks with a block of text": annotated(
        checks=f"- name: db\n  tcp:\n    address: ':1'\n    send: |\n      {HOSTILE}\n\n       b\n"
    ),
    "checks, and a timeout": annotated(checks=METHOD, timeout="0.5"),
    "checks that inherit TLS": annotated({"readinessProbe": NO_VERIFY}, checks=METHOD),
    "checks as a document": annotated(checks=f"---\n{METHOD}"),
    "a TCP check, and two ports": annotated(TWO_PORTS, checks="- {name: db, tcp: {address: ':3'}}"),
    "checks, and no probes": annotated({}, checks=METHOD, **EVERY_PROBE),
    "checks for a balancer": annotated({}, checks=METHOD, target=":8400"),
}


class Skip(NamedTuple):
    pod: dict
    code: str
    names: str
    """What the sentence must hold."""
    way_out: dict | None = None
    """The annotations that the sentence asks for, with None for one to remove; or the mended pod.

    Where the sentence says to use inject, the test does that too.
    """
    for_inject: dict | None = None
    """The pod for that, if the sentence sets a condition which `pod` does not meet."""


def _bad(name, text, good):
    written = pod(app(**ALL), annotations={name: text})
    return Skip(written, "annotation", f"value of the annotation {NAME}/{name};", {name: good})


def _unread(probe, **more):
    way_out = {"target": ":8400", "probes": "readiness", **more}
    return Skip(pod(app(readinessProbe=probe)), "probe", "readinessProbe of app", way_out)


def _lost(flag, probe, way_out, **annotations):
    names = f"{flag} in the livenessProbe of app"
    return Skip(listed(probe, **annotations), "probe", names, way_out)


def _mirror():
    found = pod(app(**ALL), nodeName="node", automountServiceAccountToken=False)
    found["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "hash"}
    return found


_CA_SECRET = {"ca-secret": "ca"}
_SECRETS = _CA_SECRET | {"client-certificate-secret": "me"}
_SOCKET = secure("-addr=unix:///pki/app.sock")

SKIPPED = {
    "a static pod": Skip(_mirror(), "static-pod", "inject"),
    "OLM's catalog": Skip(
        owned("operators.coreos.com/v1alpha1", "CatalogSource"), "operator", "CatalogSource"
    ),
    "Windows": Skip(pod(app(**ALL), os={"name": "windows"}), "windows", "Linux"),
    "hostNetwork": Skip(pod(app(**ALL), hostNetwork=True), "host-network", "inject"),
    "a misspelt annotation": Skip(
        annotated(cache_tll="1s"), "annotation", "cache-tll is unknown", annotated(cache_ttl="1s")
    ),
    "two spellings": Skip(
        annotated(cacheTtl="1s", cache_ttl="2s"), "annotation", "two spellings", {"cacheTtl": None}
    ),
    "a wrong size": _bad("memory-limit", "lots", "128Mi"),
    "a wrong duration": _bad("cache-ttl", "soon", "250ms"),
    "no time at all": _bad("timeout", "0s", "2s"),
    "a wrong switch": _bad("inject", "maybe", "true"),
    "a wrong Secret's name": _bad("ca-secret", HOSTILE, "ca"),
    "a service that looks like code": _bad("service", HOSTILE, "a,b"),
    "a service with a space": _bad("service", "a b", "a,b"),
    "too many services": _bad(
        "service", ",".join(map(str, range(65))), ",".join(map(str, range(64)))
    ),
    "a user out of range": _bad("run-as-user", "2147483648", "1000"),
    "a port out of range": _bad("listen", ":65536", ":65535"),
    "a wrong probe's name": _bad("probes", "readyness", None),
    "a wrong sleep": _bad("pre-stop-sleep", "1m", "10s"),
    "checks that are no list": _bad("checks", "listen: ':1'", METHOD),
    "checks too large for a variable": _bad("checks", METHOD + "#" * 60_000, METHOD),
    **{
        f"the old image {tag}": Skip(
            annotated(image=f"example/sidecar:{tag}"), "annotation", "too old", {"image": way_out}
        )
        for tag, way_out in {
            "0.1.0": None,
            "v0.2.0-minimal": "example/sidecar:0.4.0",
            f"0.3.0@sha256:{'0' * 64}": "example/sidecar:10.3.0",
        }.items()
    },
    "a socket as the target": Skip(
        secure("-addr=:1", target="unix:///pki/app.sock"), "annotation", "socket", {"target": ":1"}
    ),
    "TLS off and on": Skip(
        annotated(tls="false", ca_secret="ca"), "annotation", "More than one", {"tls": "true"}
    ),
    "probes with no target": Skip(
        annotated(probes="readiness"), "annotation", "/target", {"target": ":8400"}
    ),
    "probes with no one app": Skip(
        pod(app(), app("b"), annotations=EVERY_PROBE),
        "annotation",
        "several containers",
        CONVERTED["the container with the port"],
    ),
    **{
        f"{name} for two apps": Skip(
            pod(app(**ALL), app("b", **READY), annotations={name: text}),
            "annotation",
            f"/{name} describes one app",
            {name: None},
        )
        for name, text in {"target": ":1", "checks": METHOD, "service": "a,b"}.items()
    },
    "a gRPC check, and two ports": Skip(
        annotated({"startupProbe": grpc(1), "readinessProbe": grpc(2)}, checks=METHOD),
        "annotation",
        "different ways",
    ),
    "a gRPC check, and TLS for one probe": Skip(
        annotated({"startupProbe": grpc(), "readinessProbe": NO_VERIFY}, checks=METHOD),
        "annotation",
        "different ways",
    ),
    "an annotation and no probe": Skip(
        annotated({}, cache_ttl="1s"), "no-probe", "/target", EVERY_PROBE
    ),
    "only a liveness probe": Skip(
        pod(app(livenessProbe=grpc())), "no-probe", "/probes", EVERY_PROBE
    ),
    "only a probe that is kept": Skip(
        annotated({"livenessProbe": grpc()}, keep_liveness="true"),
        "no-probe",
        "/probes",
        EVERY_PROBE,
    ),
    "the tool with a variable": _unread(tool("-addr=:$(PORT)")),
    "the tool with no address": _unread(tool("-service=a"), service="a"),
    "the tool on another host": _unread(tool("-addr=db:1"), target="db:1"),
    "the tool on no port": _unread(tool("-addr=:70000")),
    "the tool with a header": _unread(
        tool("-addr=:1", "-rpc-header=a: b"), **{"rpc-header": "a: b"}
    ),
    "the tool with a stray word": _unread(tool("-addr=:1", "-tls", "true"), **_CA_SECRET),
    "the tool with two flags in a word": _unread(tool("-addr=:1\n-v")),
    "the tool with a file but no -tls": _unread(tool("-addr=:1", CA), **_CA_SECRET),
    "the tool with a key alone": _unread(
        tool("-addr=:1", "-tls", CA, "-tls-client-key=/a"), **_SECRETS
    ),
    "the tool in a shell": _unread(
        shell("grpc_health_probe -addr=127.0.0.1:7000 -service='a.B'\n"), service="a.B"
    ),
    "the tool, or exit 1": _unread(shell("grpc_health_probe -addr=:8400 || exit 1")),
    "the tool on a socket": Skip(_SOCKET, "probe", "socket"),
    "the tool on a socket of no volume": Skip(
        running("-addr=unix:///run/app.sock"), "probe", "on a volume", for_inject=_SOCKET
    ),
    "a shell's service, listed": _lost(
        "-service",
        shell("grpc_health_probe -addr=:8400 -service=a.B"),
        {"service": "a.B"},
        readiness_service="a.B",
    ),
    "a shell's TLS, listed": _lost("-tls", shell("grpc_health_probe -addr=:8400 -tls"), _CA_SECRET),
    "a shell's certificate, listed": _lost(
        "-tls-client-cert", shell(f"grpc_health_probe {' '.join(MTLS)}"), _SECRETS, ca_secret="ca"
    ),
    "a shell's timeout, listed": _lost(
        "-rpc-timeout", shell("grpc_health_probe -addr=:8400 -rpc-timeout 5s"), {"timeout": "5s"}
    ),
    "a script's service, listed": _lost(
        "-service", shell('grpc_health_probe -addr=:$PORT "--service=$NAME"'), {"service": "a"}
    ),
    "a header, listed": _lost(
        "-rpc-header", tool("-addr=:8400", "-rpc-header=a: b"), {"rpc-header": "a: b"}
    ),
    "an odd service, listed": Skip(listed(grpc(8400, "a:b")), "probe", "livenessProbe of app"),
    "one probe in doubt": Skip(
        pod(app(startupProbe=SCRIPT, **READY)),
        "probe",
        "startupProbe of app",
        {"target": ":8400", "probes": "startup"},
    ),
    "one container in doubt": Skip(
        pod(app(**READY), app("b", readinessProbe=shell("grpc_health_probe -addr=:1"))),
        "probe",
        "readinessProbe of b",
    ),
    "a native sidecar's probe": Skip(
        pod(app(**ALL), initContainers=[app("proxy", restartPolicy="Always", **READY)]),
        "probe",
        "readinessProbe of proxy",
    ),
    "mTLS files": Skip(secure(), "files", "readinessProbe of app", _SECRETS),
    "a client's files": Skip(secure(ca_secret="ca"), "files", "readinessProbe of app", _SECRETS),
    "a root's file": Skip(secure("-addr=:1", "-tls", CA), "files", "ca-secret", _CA_SECRET),
    "files in the image": Skip(running(*MTLS), "files", "on a volume", _SECRETS, secure()),
    "the image's roots": Skip(
        running("-addr=:1", "-tls"), "files", "ca-secret", _CA_SECRET, secure()
    ),
    "a file in an annotation": Skip(
        secure("-addr=:8400", tls_ca_cert="/pki/ca.crt"),
        "files",
        "/tls-ca-cert names a file",
        _CA_SECRET | {"tls-ca-cert": None},
    ),
    "a header's file": Skip(
        secure("-addr=:8400", rpc_header_file="a: /pki/token"), "files", "/rpc-header-file"
    ),
    "a file in checks": Skip(
        secure("-addr=:8400", checks=f"{METHOD}    protoset: /pki/shop.pb\n"), "files", "/checks"
    ),
    "the account's token in checks": Skip(
        annotated(checks=f"- {{name: t, exec: {{command: [cat, {TOKEN_DIRECTORY}/token]}}}}"),
        "files",
        "/checks",
    ),
    "spiffe with no agent": Skip(annotated(spiffe="true"), "spiffe", "no agent"),
    "a SPIFFE ID with no agent": Skip(annotated(spiffe_id="spiffe://a/b"), "spiffe", "no agent"),
    "-spiffe with no agent": Skip(running("-addr=:1", "-spiffe"), "spiffe", "no agent"),
    "not native, in a job": Skip(
        annotated(spec={"restartPolicy": "Never"}, native="false"),
        "not-native",
        "/native",
        {"native": "true"},
    ),
    "the app's own port": Skip(annotated(listen=":8400"), "port", "8400", {"listen": ":8401"}),
    "a declared port": Skip(
        annotated(ALL | {"ports": [{"containerPort": 90}]}, grpc_listen=":90"),
        "port",
        "90",
        {"grpc-listen": ":91"},
    ),
    "every port mentioned": Skip(
        pod(app(args=list(map(str, range(8099, 8115))), **ALL)),
        "port",
        "Every port",
        {"listen": ":9000"},
    ),
    "a volume of the same name": Skip(
        pod(app(**ALL), volumes=[{"name": f"{NAME}-no-token"}]),
        "volume",
        "-no-token",
        pod(app(**ALL), volumes=[{"name": "mine"}]),
    ),
    "a limit below the floor": Skip(
        annotated(memory_limit="20Mi"), "resources", "memory-limit", {"memory-limit": MEMORY_FLOOR}
    ),
    "a request above its limit": Skip(
        annotated(cpu_request="1", cpu_limit="500m"), "resources", "cpu-limit", {"cpu-limit": "1"}
    ),
    "sizes beside pod-level resources": Skip(
        annotated(spec={"resources": {"limits": SIZES}}, cpu_request="1"),
        "resources",
        "pod-level",
        {"cpu-request": None},
    ),
    "Guaranteed and small": Skip(
        sized({"limits": SMALL | {"cpu": "399m"}}),
        "resources",
        "cpu-request to 100m",
        {"cpu-request": "100m"},
    ),
}

UNTOUCHED = {
    "no gRPC probe": pod(app(readinessProbe=TCP)),
    "opted out": annotated(inject="false"),
    "opted out, whatever else": annotated(Inject="No", cache_tll="1s"),
    "a sidecar already": pod(app(**ALL), app("grpc-health-sidecar")),
    "the library's sidecar": pod(
        app(**ALL),
        app("h", lifecycle={"preStop": {"exec": {"command": ["grpc-health-sidecar", "drain"]}}}),
    ),
}

# The library chart writes an app's probes, as the annotation `probes` does. Each row has further
# annotations, and the values that mean the same.
AS_VALUES = {
    "the defaults": ({}, {}),
    "services": (
        {"service": "a.B", "liveness-service": "live"},
        {"settings": {"service": "a.B", "livenessService": "live"}},
    ),
    "Secrets": (
        {"ca-secret": "ca", "client-certificate-secret": "me", "token-secret": "t"},
        {
            "secrets": {
                "ca": {"name": "ca"},
                "clientCertificate": {"name": "me"},
                "token": {"name": "t"},
            }
        },
    ),
    "no liveness": ({"keep-liveness": "true"}, {"probes": {"liveness": {"via": "off"}}}),
    "a low CPU limit": ({"cpu-limit": "5m"}, {"resources": {"limits": {"cpu": "5m"}}}),
    "odd quantities": (
        {"cpu-request": "30000u", "memory-limit": "+1G"},
        {"resources": {"requests": {"cpu": "30000u"}, "limits": {"memory": "+1G"}}},
    ),
    "a sleep, not native": (
        {"pre-stop-sleep": "10", "native": "false"},
        {"preStopSleepSeconds": 10, "native": False},
    ),
    "a method check": (
        {"checks": "- grpc: {method: shop.Shop.Ready}"},
        {
            "checks": [
                {"grpc": {}, "probes": ["startup", "readiness", "liveness"]},
                {"grpc": {"method": "shop.Shop.Ready"}},
            ]
        },
    ),
}
