# In your chart these go under `grpc-health-sidecar:`, or under the dependency's alias.
# docs/chart.md describes each of them.

# false makes every fragment that adds to a pod or a release render nothing.
enabled: true

# The fields of global.grpc-health-sidecar.image beat these.
image:
  repository: grpc-health-sidecar
  tag: "0.4.0"
  digest: ""
  pullPolicy: IfNotPresent

# The sidecar container's name.
name: grpc-health-sidecar

# true: an init container with restartPolicy Always (Kubernetes 1.29). false: an ordinary container.
native: true

# Any setting of `grpc-health-sidecar --help`, such as `target: $(POD_IP):9090`.
# Unless given, `timeout` is 80% of the shortest timeoutSeconds under `probes`,
# `wait-for-files` is on, and `watchdog` is 15s.
settings: {}

# The config file's `checks`. A change rolls the pods.
checks: []

# Secrets to mount. Naming one also sets the settings that point at its files.
secrets:
  ca: {name: "", key: ca.crt}
  clientCertificate: {name: "", certificateKey: tls.crt, privateKeyKey: tls.key}
  token: {name: "", key: token, header: authorization, scheme: Bearer}
  listenCertificate: {name: "", certificateKey: tls.crt, privateKeyKey: tls.key}

# Where the SPIFFE agent's socket is: name a CSI driver, or a directory of the node.
# Either one turns on mTLS with an SVID.
spiffe: {csiDriver: "", hostPath: "", socket: spire-agent.sock}

# The probes of the app's container.
probes:
  # http, or grpc to ask grpc-listen, which puts the reason for a failure in the pod's events.
  protocol: http
  # Only for a hostNetwork pod whose sidecar listens on loopback.
  host: ""
  # Five minutes to start.
  startup:
    periodSeconds: 2
    timeoutSeconds: 3
    failureThreshold: 150
  readiness:
    periodSeconds: 5
    timeoutSeconds: 3
    failureThreshold: 2
  # At least 50 s of failures, which outlasts a hang or a restart of the sidecar.
  liveness:
    # sidecar, app (the kubelet asks the app itself) or off.
    via: sidecar
    # For `via: app`: a grpc, tcpSocket, httpGet or exec handler of your own.
    handler: {}
    periodSeconds: 10
    timeoutSeconds: 3
    failureThreshold: 6

# For several app containers: the checks that each one's probes ask, and any probe timings of
# its own. For example `orders: {checks: [orders], probes: {startup: {failureThreshold: 300}}}`.
appContainers: {}

# How long the app keeps serving after readiness has begun to fail (Kubernetes 1.30).
preStopSleepSeconds: 0

# How long the sidecar may take to start. The containers after it wait until it answers.
startSeconds: 300

# The kubelet's probe of the sidecar. It asks /ping, which does not depend on the app.
sidecarProbes:
  liveness:
    # A mesh sends this probe through its proxy, which may start minutes after the sidecar.
    # The setting `watchdog` ends a hung sidecar from the start, and sooner than this probe.
    initialDelaySeconds: 600
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 3
    # A hung process ignores SIGTERM, and the pod's own grace period would use up the app's budget.
    terminationGracePeriodSeconds: 2

# No CPU limit: throttling slows the start and delays answers.
resources:
  requests:
    # auto: enough for a busy node, and less if liveness does not ask the sidecar.
    cpu: auto
    memory: 64Mi
  limits:
    memory: 128Mi

# Meets the Pod Security Standard "restricted".
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

extraEnv: []
extraEnvFrom: []
extraVolumeMounts: []
extraVolumes: []

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # More fields of the endpoint, such as tlsConfig or relabelings.
  endpoint: {}

alerts:
  enabled: false
  labels: {}
  # Labels added to every alert.
  ruleLabels: {}
  # The label matchers that pick this release's series. By default, those of the PodMonitor.
  selector: ""
  notServing: {enabled: true, severity: warning, for: 5m, maxAgeSeconds: 180}
  flapping: {enabled: true, severity: warning, window: 15m, changes: 6}
  internalErrors: {enabled: true, severity: warning, window: 10m}
  stalled: {enabled: true, severity: warning, for: 5m, lagSeconds: 0.5}
  down: {enabled: true, severity: warning, for: 5m}
  credentialsInvalid: {enabled: true, severity: warning, for: 5m}
  certificateExpiring: {enabled: true, severity: warning, withinHours: 168}
  restarting: {enabled: true, severity: warning, window: 30m, restarts: 3}
  # This one makes the PodMonitor add the label `workload` to every series, and `ready` to `up`.
  noReadyPod: {enabled: false, severity: critical, for: 3m}
