"""The table of pods that holds `inject`, the policy and the library chart to the same rules."""

from typing import NamedTuple

from tests.fleet.inject.manifests import app, grpc, pod, tool

READY = {"readinessProbe": grpc()}
ALL = {"startupProbe": grpc(), "readinessProbe": grpc(), "livenessProbe": grpc()}
TWO_PORTS = {"readinessProbe": grpc(1), "livenessProbe": grpc(2)}
TCP = {"tcpSocket": {"port": 8400}, "periodSeconds": 7, "timeoutSeconds": 2}
SCRIPT = {"exec": {"command": ["sh", "-c", "test -e /up && grpc_health_probe -addr=:8400"]}}
SIZES = {"cpu": "500m", "memory": "128Mi"}
POD_IP = {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
HOSTILE = "a\"b\\c '] + $(HOME) $$ {{ x }} %s, z"
EVERY_PROBE = {"target": ":8400", "probes": "startup,readiness,liveness"}

CA = "-tls-ca-cert=/pki/ca.crt"
MTLS = ("-addr=:8400", "-tls", CA, "-tls-client-cert=/pki/tls.crt", "-tls-client-key=/pki/tls.key")
SECRET = {"secret": {"secretName": "pki"}}
PRIVATE = {"secret": {"secretName": "pki", "defaultMode": 0o400}}
USER = {"runAsUser": 1234, "runAsGroup": 5678}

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


def secure(*flags, volume=SECRET, mount=None, fields=None, spec=None, **annotations):
    """A pod whose readiness and liveness probes have these flags, with a volume at /pki."""
    probe = tool(*flags or MTLS)
    mounts = [{"name": "pki", "mountPath": "/pki"} | (mount or {})]
    usual = {"readinessProbe": probe, "livenessProbe": probe, "volumeMounts": mounts}
    volumes = {"volumes": [{"name": "pki", **volume}]}
    return annotated(usual | (fields or {}), volumes | (spec or {}), **annotations)


def sized(resources, probes=ALL, **annotations):
    return annotated({"resources": resources, **probes}, **annotations)


CONVERTED = {
    # Probes.
    "three probes": pod(app(**ALL)),
    "readiness alone": pod(app(**READY)),
    "liveness alone": pod(app(livenessProbe=grpc())),
    "liveness beside HTTP": pod(
        app(livenessProbe=grpc(), readinessProbe={"httpGet": {"port": 80}})
    ),
    "one service": pod(app(readinessProbe=grpc(1, "a.B"), livenessProbe=grpc(1, "a.B"))),
    "two services": pod(app(readinessProbe=grpc(1, "ready"), livenessProbe=grpc(1, "live"))),
    "a service for readiness": pod(app(**ALL | {"readinessProbe": grpc(8400, "shop.Engine")})),
    "two ports": pod(app(**TWO_PORTS)),
    "two timeouts": pod(app(readinessProbe=grpc(timeoutSeconds=5), livenessProbe=grpc())),
    "two containers": pod(app(**ALL), app("b", livenessProbe=grpc(9000, "b"))),
    "a container with no probe": pod(app("first"), app(**ALL), initContainers=[app("init")]),
    "a job": pod(app(**ALL), restartPolicy="Never"),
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
    "mTLS": secure(),
    "TLS, with a name": secure("-addr=:8400", "-tls=1", CA, "-tls-server-name", "shop.svc"),
    "TLS, on any address": secure("-addr=0.0.0.0:7000", "-tls", CA),
    "TLS for one probe": secure(fields={"livenessProbe": grpc(9000)}),
    "a file as a subPath": secure(
        "-addr=:8400", "-tls", CA, mount={"mountPath": "/pki/ca.crt", "subPath": "roots.pem"}
    ),
    "a mount within a mount": secure(
        fields={
            "volumeMounts": [
                {"name": "pki", "mountPath": "/pki/"},
                {"name": "roots", "mountPath": "/pki/ca.crt", "subPath": "all.pem"},
                {"name": "roots", "mountPath": "/pk"},
            ]
        },
        spec={
            "volumes": [{"name": "pki", **SECRET}, {"name": "roots", "configMap": {"name": "r"}}]
        },
    ),
    "a mount where the sidecar's program is": secure(
        "-addr=:8400", "-tls", "-tls-ca-cert=/usr/ca.crt", mount={"mountPath": "/usr"}
    ),
    "the service account's roots": running(
        "-addr=:8400", "-tls", "-tls-ca-cert=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
    ),
    "private files, and a group": secure(volume=PRIVATE, spec={"securityContext": {"fsGroup": 9}}),
    "private files of the app's user": secure(volume=PRIVATE, fields={"securityContext": USER}),
    "private files of root": secure(volume=PRIVATE, spec={"securityContext": {"runAsUser": 0}}),
    "private files, and a user": secure(volume=PRIVATE, run_as_user="7"),
    "files from a CSI driver": secure(
        volume={"csi": {"driver": "csi.example.com"}}, spec={"securityContext": USER}
    ),
    "a Secret over a flag": secure(ca_secret="ca"),
    "a file in an annotation": secure("-addr=:8400", tls_ca_cert="/pki/ca.crt"),
    "Secrets": annotated(ca_secret="ca", client_certificate_secret="me", token_secret="token"),
    "Secrets and two ports": annotated(TWO_PORTS, ca_secret="ca", token_secret="token"),
    # keep-liveness.
    "liveness kept": annotated(keep_liveness="true"),
    "plaintext liveness kept on TLS": annotated(keep_liveness="true", ca_secret="ca"),
    "the plain tool kept on TLS": secure(
        fields={"livenessProbe": tool("-addr=:8400", periodSeconds=7)}, keep_liveness="yes"
    ),
    "TLS liveness kept": secure(keep_liveness="true"),
    "liveness kept on a plain port": secure(
        fields={"livenessProbe": grpc(9000)}, keep_liveness="true"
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
    "CPU limits": sized({"limits": SIZES, "requests": {"cpu": "1m"}}),
    "requests alone": sized({"requests": SIZES}),
    "requests, without liveness": sized({"requests": SIZES}, READY),
    "requests, and liveness kept": sized({"requests": SIZES}, keep_liveness="true"),
    "a low CPU limit": sized({"requests": SIZES}, cpu_limit="5m"),
    "no CPU request": sized({"requests": SIZES}, cpu_request="None"),
    "sizes": annotated(memory_limit="+0.2G", cpu_request="20m"),
    "a request above the default limit": annotated(memory_request="1Gi"),
    "pod-level resources": pod(app(**ALL), resources={"limits": SIZES}),
    # Annotations.
    "opted in": annotated({}, target="localhost:9000"),
    "opted in, with a service": annotated({}, target="9000", service="a.B"),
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
    "a list of services, and two containers": pod(
        app(**ALL), app("b", readinessProbe=grpc(9000)), annotations={"service": "a,b"}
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
    "probes beside one with TLS": secure(fields={"livenessProbe": TCP}, **EVERY_PROBE),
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
    "checks that inherit TLS": secure(checks=METHOD),
    "a TCP check, and two ports": annotated(TWO_PORTS, checks="- {name: db, tcp: {address: ':3'}}"),
    "checks, and no probes": annotated({}, checks=METHOD, **EVERY_PROBE),
    "checks for a balancer": annotated({}, checks=METHOD, target=":8400"),
}


class Skip(NamedTuple):
    pod: dict
    code: str
    names: str
    """What the sentence must hold."""


def _bad(name, text):
    return Skip(pod(app(**ALL), annotations={name: text}), "annotation", f"/{name} has a bad value")


def _unread(*flags):
    return Skip(running(*flags), "probe", "readinessProbe of app")


def _shell(script):
    return Skip(pod(app(readinessProbe=shell(script))), "probe", "readinessProbe of app")


def _lost(flag, probe, **annotations):
    return Skip(listed(probe, **annotations), "probe", f"{flag} in the livenessProbe of app")


def _mirror():
    found = pod(app(**ALL), nodeName="node", automountServiceAccountToken=False)
    found["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "hash"}
    return found


SKIPPED = {
    "a static pod": Skip(_mirror(), "static-pod", "inject"),
    "Windows": Skip(pod(app(**ALL), os={"name": "windows"}), "windows", "Linux"),
    "hostNetwork": Skip(pod(app(**ALL), hostNetwork=True), "host-network", "inject"),
    "a misspelt annotation": Skip(annotated(cache_tll="1s"), "annotation", "cache-tll is unknown"),
    "an annotation for inject": Skip(
        annotated(rpc_header_file="a: /b"), "annotation", "rpc-header-file; remove it"
    ),
    "two spellings": Skip(annotated(cacheTtl="1s", cache_ttl="2s"), "annotation", "two spellings"),
    "a wrong size": _bad("memory-limit", "lots"),
    "a wrong duration": _bad("cache-ttl", "soon"),
    "no time at all": _bad("timeout", "0s"),
    "a wrong switch": _bad("inject", "maybe"),
    "a wrong Secret's name": _bad("ca-secret", HOSTILE),
    "a service that looks like code": _bad("service", HOSTILE),
    "a service with a space": _bad("service", "a b"),
    "a user out of range": _bad("run-as-user", "2147483648"),
    "a port out of range": _bad("listen", ":65536"),
    "a socket as the target": _bad("target", "unix:///run/app.sock"),
    "a wrong probe's name": _bad("probes", "readyness"),
    "a wrong sleep": _bad("pre-stop-sleep", "1m"),
    "checks that are no list": _bad("checks", "listen: ':1'"),
    "a Secret and its file": Skip(
        secure(ca_secret="ca", tls_ca_cert="/pki/ca.crt"), "annotation", "ca-secret"
    ),
    "TLS off and on": Skip(annotated(tls="false", ca_secret="ca"), "annotation", "contradict"),
    "probes with no target": Skip(annotated(probes="readiness"), "annotation", "/target"),
    "probes with no one app": Skip(
        pod(app(), app("b"), annotations=EVERY_PROBE), "annotation", "several containers"
    ),
    "a target for two apps": Skip(
        pod(app(**ALL), app("b", **READY), annotations={"target": ":1"}), "annotation", "/target"
    ),
    "checks for two apps": Skip(
        pod(app(**ALL), app("b", **READY), annotations={"checks": METHOD}), "annotation", "/checks"
    ),
    "a gRPC check, and two ports": Skip(
        annotated(TWO_PORTS, checks=METHOD), "annotation", "different ways"
    ),
    "a gRPC check, and TLS for one probe": Skip(
        secure(fields={"livenessProbe": grpc()}, checks=METHOD), "annotation", "different ways"
    ),
    "checks too large to copy": Skip(
        annotated(checks=METHOD + "#" * 135_000), "annotation", "no room"
    ),
    "an annotation and no probe": Skip(annotated({}, cache_ttl="1s"), "no-probe", "/target"),
    "only a probe that is kept": Skip(
        annotated({"livenessProbe": grpc()}, keep_liveness="true"), "no-probe", "/probes"
    ),
    "the tool with a variable": _unread("-addr=:$(PORT)"),
    "the tool with no address": _unread("-service=a"),
    "the tool on a socket": _unread("-addr=unix:///a"),
    "the tool on another host": _unread("-addr=db:1"),
    "the tool on no port": _unread("-addr=:70000"),
    "the tool with a header": _unread("-addr=:1", "-rpc-header=a: b"),
    "the tool with a stray word": _unread("-addr=:1", "-tls", "true"),
    "the tool with two flags in a word": _unread("-addr=:1\n-v"),
    "the tool with a file but no -tls": _unread("-addr=:1", CA),
    "the tool with a key alone": _unread("-addr=:1", "-tls", CA, "-tls-client-key=/a"),
    "the tool in a shell": _shell("grpc_health_probe -addr=127.0.0.1:7000 -service='a.B'\n"),
    "the tool, or exit 1": _shell("grpc_health_probe -addr=:8400 || exit 1"),
    "a shell's service, listed": _lost(
        "-service", shell("grpc_health_probe -addr=:8400 -service=a.B"), readiness_service="a.B"
    ),
    "a shell's TLS, listed": _lost("-tls", shell("grpc_health_probe -addr=:8400 -tls")),
    "a shell's certificate, listed": _lost(
        "-tls-client-cert", shell(f"grpc_health_probe {' '.join(MTLS)}"), ca_secret="ca"
    ),
    "a shell's timeout, listed": _lost(
        "-rpc-timeout", shell("grpc_health_probe -addr=:8400 -rpc-timeout 5s")
    ),
    "a script's service, listed": _lost(
        "-service", shell('grpc_health_probe -addr=:$PORT "--service=$NAME"')
    ),
    "a header, listed": _lost("-rpc-header", tool("-addr=:8400", "-rpc-header=a: b")),
    "an odd service, listed": Skip(listed(grpc(8400, "a:b")), "probe", "livenessProbe of app"),
    "one probe in doubt": Skip(
        pod(app(livenessProbe=SCRIPT, **READY)), "probe", "livenessProbe of app"
    ),
    "a native sidecar's probe": Skip(
        pod(app(**ALL), initContainers=[app("proxy", restartPolicy="Always", **READY)]),
        "probe",
        "readinessProbe of proxy",
    ),
    "too many checks": Skip(
        annotated(service=",".join(map(str, range(100)))), "probe", "more than 256 checks"
    ),
    "files in the image": Skip(running(*MTLS), "files", "-tls-ca-cert in readinessProbe of app"),
    "the image's roots": Skip(running("-addr=:1", "-tls"), "files", "ca-secret"),
    "a relative path": Skip(secure("-addr=:1", "-tls", "-tls-ca-cert=ca"), "files", "full path"),
    "a path that leaves its volume": Skip(
        secure("-addr=:1", "-tls", "-tls-ca-cert=/pki/../ca"), "files", "full path"
    ),
    "an annotation's file in the image": Skip(
        annotated(tls_ca_cert="/ca.crt"), "files", "the annotation tls-ca-cert"
    ),
    "private files of an unknown user": Skip(secure(volume=PRIVATE), "files", "run-as-user"),
    "one private file of a projection": Skip(
        secure(
            volume={
                "projected": {
                    "sources": [
                        {"secret": {"name": "a", "items": [{"key": "k", "path": "k", "mode": 256}]}}
                    ]
                }
            }
        ),
        "files",
        "run-as-user",
    ),
    "a key on the node": Skip(
        secure(volume={"hostPath": {"path": "/pki"}}), "files", "-tls-client-key"
    ),
    "files that may be late": Skip(
        secure(volume={"emptyDir": {}}, wait_for_files="false"), "files", "wait-for-files"
    ),
    "a mount with a variable": Skip(secure(mount={"subPathExpr": "$(A)"}), "files", "subPathExpr"),
    "a file in checks": Skip(
        annotated(checks=f"{METHOD}    protoset: /shop.pb\n"), "files", "/checks"
    ),
    "spiffe with no agent": Skip(annotated(spiffe="true"), "spiffe", "no agent"),
    "a SPIFFE ID with no agent": Skip(annotated(spiffe_id="spiffe://a/b"), "spiffe", "no agent"),
    "-spiffe with no agent": Skip(running("-addr=:1", "-spiffe"), "spiffe", "readinessProbe"),
    "bound to the pod's address": Skip(
        pod(app(env=[POD_IP], args=["--bind=$(IP):8400"], **ALL)), "pod-address", "/target"
    ),
    "the pod's address advertised": Skip(
        pod(app(env=[POD_IP], args=["--advertise=$(IP):8400"], **READY)), "pod-address", "/target"
    ),
    "not native, in a job": Skip(
        annotated(spec={"restartPolicy": "Never"}, native="false"), "not-native", "/native"
    ),
    "the app's own port": Skip(annotated(listen=":8400"), "port", "8400"),
    "a declared port": Skip(
        annotated(ALL | {"ports": [{"containerPort": 90}]}, grpc_listen=":90"), "port", "90"
    ),
    "every port mentioned": Skip(
        pod(app(args=list(map(str, range(8099, 8115))), **ALL)), "port", "/listen"
    ),
    "a volume of the same name": Skip(
        pod(app(**ALL), volumes=[{"name": "grpc-health-sidecar-config"}]), "volume", "-config"
    ),
    "a limit below the floor": Skip(annotated(memory_limit="20Mi"), "resources", "memory-limit"),
    "a request above its limit": Skip(
        annotated(cpu_request="1", cpu_limit="500m"), "resources", "cpu-limit"
    ),
    "sizes beside pod-level resources": Skip(
        annotated(spec={"resources": {"limits": SIZES}}, cpu_request="1"), "resources", "pod-level"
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
