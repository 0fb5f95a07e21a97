"""Values of the library for the policy's chart: slips, and right ones that look like them."""


def _volume(source):
    return f"extraVolumes: [{{name: a, {source}}}]"


def _mounts(*fields):
    mounts = ", ".join(f"{{name: a, mountPath: /a, {each}}}" for each in fields)
    return f"{{extraVolumes: [{{name: a}}], extraVolumeMounts: [{mounts}]}}"


def _variable(source):
    return f"extraEnv: [{{name: A, valueFrom: {{{source}}}}}]"


def _claim(fields):
    spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
    return _volume(f"ephemeral: {{volumeClaimTemplate: {{spec: {spec}, {fields}}}}}")


_FILE = "{secret: {name: s, items: [{key: k, path: p}]}}"

INVALID = [
    ("securityContext: {readOnlyRootFilesystem: 'true'}", "readOnlyRootFilesystem"),
    ("securityContext: {runAsUser: -1}", "runAsUser: Invalid value: -1"),
    ("securityContext: {runAsGroup: 3000000000}", "runAsGroup: Invalid"),
    ("securityContext: {capabilities: {drop: ALL}}", "capabilities.drop"),
    ("securityContext: {seLinuxOptions: spc_t}", "seLinuxOptions"),
    ("securityContext: {seccompProfile: {type: Default}}", "seccompProfile.type: Unsupported"),
    ("securityContext: {seccompProfile: {type: Localhost}}", "localhostProfile: Required"),
    ("securityContext: {privileged: true}", "cannot set `allowPrivilegeEscalation`"),
    ("securityContext: {procMount: Unmasked}", "procMount: Invalid"),
    ("sidecarProbes: {liveness: {periodSeconds: 3000000000}}", "livenessProbe.periodSeconds"),
    ("extraEnv: [{name: A=B}]", 'name: Invalid value: "A=B"'),
    (
        "extraEnv: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]",
        "when `value` is not empty",
    ),
    (_variable(""), "must specify one of"),
    (_variable("secretKeyRef: {name: s}"), "secretKeyRef.key: Required"),
    (_variable("secretKeyRef: {name: My_Secret, key: k}"), "secretKeyRef.name: Invalid"),
    (_variable("fieldRef: {fieldPath: metadata.labels}"), "fieldPath: Unsupported"),
    (_variable("resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}"), "divisor: Invalid"),
    (_variable("resourceFieldRef: {resource: limits.memory, divisor: 1048576}"), "divisor: Inv"),
    (_variable("resourceFieldRef: {resource: limits.memory, divisor: '1e3'}"), "divisor: Inv"),
    (_variable("""fieldRef: {fieldPath: "metadata.labels['Example.com/a']"}"""), "Example.com/a"),
    (_variable("""fieldRef: {fieldPath: "metadata.annotations['a..b/c']"}"""), "a..b/c"),
    (_variable("fileKeyRef: {volumeName: a, path: p, key: k}"), "valueFrom"),
    ("extraEnvFrom: [{secretRef: {name: a}, configMapRef: {name: a}}]", "envFrom: Invalid"),
    ("extraVolumes: [{name: my_certs}]", 'name: Invalid value: "my_certs"'),
    ("extraVolumes: [{name: a}, {name: a}]", "volumes.*uplicate"),
    (_volume("secret: {name: x}"), "secret'.*'name' not allowed"),
    (_volume("secret: {secretName: 7}"), "secret.secretName"),
    (_volume("secret: {secretName: s, defaultMode: 644}"), "defaultMode: Invalid"),
    (_volume("secret: {secretName: s, optional: ''}"), "secret.optional"),
    (_volume("configMap: {name: c, items: [{key: k, path: ../k}]}"), "must not contain '..'"),
    (_volume("emptyDir: {sizeLimit: 1GB}"), "quantities must match"),
    (_volume("emptyDir: {}, hostPath: {path: /a}"), "more than 1 volume type"),
    (_volume("csi: {driver: d, volumeAttributes: {a: true}}"), "csi.volumeAttributes"),
    (_volume(f"projected: {{sources: [{_FILE}, {_FILE}]}}"), "conflicting duplicate paths"),
    (
        _volume("projected: {sources: [serviceAccountToken: {path: t, expirationSeconds: 60}]}"),
        "expirationSeconds: Invalid",
    ),
    (_volume("gcePersistentDisk: {pdName: a, partition: 256}"), "partition: Invalid"),
    (_volume("iscsi: {targetPortal: a, iqn: b}"), "iscsi.iqn: Invalid"),
    (_claim("metadata: {labels: {a: b c}}"), 'labels: Invalid value: "b c"'),
    ("extraVolumeMounts: [{name: a, mountPath: /a}]", 'name: Not found: "a"'),
    (_mounts("readonly: true"), "'readonly' not allowed"),
    (_mounts("", ""), 'mountPath.*"/a"'),
    (_mounts("subPath: /b"), "must be a relative path"),
    (_mounts("subPath: b, subPathExpr: c"), "mutually exclusive"),
    (_mounts("mountPropagation: Bidirectional"), "only to privileged containers"),
    (_mounts("mountPropagation: ''"), "mountPropagation: Unsupported"),
    (_mounts("recursiveReadOnly: ''"), "recursiveReadOnly: Unsupported"),
    (_mounts("recursiveReadOnly: Enabled"), "recursiveReadOnly: Forbidden"),
    ("spiffe: {csiDriver: 'csi spiffe'}", "csi.driver: Invalid"),
    ("spiffe: {hostPath: /run/../spire}", "hostPath.path: Invalid"),
    ("probes: {startup: {failureThreshold: 3000000000}}", "startupProbe.failureThreshold"),
    (
        "{secrets: {ca: {name: a}}, extraVolumes: [{name: grpc-health-sidecar-ca}]}",
        "volumes.*uplicate",
    ),
    ("extraVolumes: [{name: grpc-health-sidecar-no-token}]", "volumes.*uplicate"),
    (
        "{secrets: {ca: {name: a}}, extraVolumes: [name: a], "
        "extraVolumeMounts: [{name: a, mountPath: /etc/grpc-health-sidecar/ca}]}",
        'mountPath.*"/etc/grpc-health-sidecar/ca"',
    ),
]
"""The API server would refuse each converted pod. Each has a pattern for what Helm says."""

UNUSABLE = [
    ("image: {repository: 'example/sidecar:1'}", "no scheme and no tag"),
    ("image: {repository: 'https://example/sidecar'}", "no scheme and no tag"),
    ("image: {repository: example/Sidecar}", "in small letters"),
    ("image: {tag: 1.0+build}", "image.tag is"),
    ("image: {repository: grpc-health-sidecar}", "image.repository is required"),
    ("image: {tag: v0.3.0-minimal}", "of version 0.3.0, and this policy needs 0.4.0"),
]
"""The API server would accept these pods, and they would never start."""

RIGHT = """
image: {repository: "Registry.example:5000/a_b/side--car", tag: 20261225}
spiffe: {csiDriver: csi.spiffe.io}
secrets: {token: {name: token}}
resources: {requests: {example.com/device: 1}, claims: [{name: a}]}
securityContext:
  runAsUser: 1000660000
  runAsGroup: ""
  privileged: false
  procMount: Default
  capabilities: {add: [NET_BIND_SERVICE]}
  seLinuxOptions: {level: "s0:c1,c2"}
  seccompProfile: {type: Localhost, localhostProfile: profiles/a.json}
  appArmorProfile: {type: RuntimeDefault}
  windowsOptions: {runAsUserName: a}
extraEnv:
  - {name: a.b-c, value: 12345678}
  - {name: EMPTY}
  - {name: TWICE, value: a}
  - {name: TWICE, value: b}
  - {name: APP, value: "", valueFrom: {fieldRef: {fieldPath: "metadata.labels['example.com/app']"}}}
  - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
  - {name: KIB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
  - {name: MB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1000000}}}
  - name: NOTE
    valueFrom: {fieldRef: {apiVersion: "", fieldPath: "metadata.annotations['A-b.com/C..d']"}}
  - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1}}}
  - {name: KEY, valueFrom: {secretKeyRef: {name: a.b, key: .key, optional: false}}}
extraEnvFrom: [{prefix: MORE_, configMapRef: {name: more}}, {prefix: "", secretRef: {name: more}}]
extraVolumeMounts:
  - {name: bare, mountPath: /a, subPath: a..b, mountPropagation: HostToContainer}
  - {name: bare, mountPath: /b, subPath: "", readOnly: true, recursiveReadOnly: IfPossible}
extraVolumes:
  - {name: bare}
  - {name: blank, emptyDir: null}
  - {name: memory, emptyDir: {medium: Memory, sizeLimit: 1000000}}
  - {name: secret, secret: {secretName: s, defaultMode: 0440, items: [{key: k, path: a/b}]}}
  - {name: host, hostPath: {path: /run/a, type: ""}}
  - {name: claim, persistentVolumeClaim: {claimName: c, readOnly: true}}
  - {name: nfs, nfs: {server: files.example, path: /a}}
  - {name: csi, csi: {driver: a.example, volumeAttributes: {a.example/b: "true", c: ""}}}
  - {name: share, azureFile: {secretName: s, shareName: a}}
  - {name: disk, gcePersistentDisk: {pdName: a, readOnly: true}}
  - name: scratch
    ephemeral:
      volumeClaimTemplate:
        metadata: {labels: {a: B_c, d: ""}}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: a}
  - name: projected
    projected:
      sources:
        - serviceAccountToken: {path: token, audience: shop, expirationSeconds: 600}
        - configMap: {name: roots}
        - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
"""
