# The defaults that Helm stores with a release of 0.3.0's chart, and that --reuse-values brings back.
cpuLimit: 100m
grpc-health-sidecar:
  alerts:
    certificateExpiring:
      enabled: true
      severity: warning
      withinHours: 168
    credentialsInvalid:
      enabled: true
      for: 5m
      severity: warning
    down:
      enabled: true
      for: 5m
      severity: warning
    enabled: false
    flapping:
      changes: 6
      enabled: true
      severity: warning
      window: 15m
    internalErrors:
      enabled: true
      severity: warning
      window: 10m
    labels: {}
    noReadyPod:
      enabled: false
      for: 3m
      severity: critical
    notServing:
      enabled: true
      for: 5m
      maxAgeSeconds: 180
      severity: warning
    restarting:
      enabled: true
      restarts: 3
      severity: warning
      window: 30m
    ruleLabels: {}
    selector: ''
    stalled:
      enabled: true
      for: 5m
      lagSeconds: 0.5
      severity: warning
  appContainers: {}
  checks: []
  enabled: true
  extraEnv: []
  extraEnvFrom: []
  extraVolumeMounts: []
  extraVolumes: []
  global: {}
  image:
    digest: ''
    pullPolicy: IfNotPresent
    repository: grpc-health-sidecar
    tag: 0.3.0
  name: grpc-health-sidecar
  native: true
  podMonitor:
    enabled: false
    endpoint: {}
    interval: 30s
    labels: {}
  preStopSleepSeconds: 0
  probes:
    host: ''
    liveness:
      failureThreshold: 6
      handler: {}
      periodSeconds: 10
      timeoutSeconds: 3
      via: sidecar
    protocol: http
    readiness:
      failureThreshold: 2
      periodSeconds: 5
      timeoutSeconds: 3
    startup:
      failureThreshold: 150
      periodSeconds: 2
      timeoutSeconds: 3
  resources:
    limits:
      memory: 128Mi
    requests:
      cpu: auto
      memory: 56Mi
  secrets:
    ca:
      key: ca.crt
      name: ''
    clientCertificate:
      certificateKey: tls.crt
      name: ''
      privateKeyKey: tls.key
    listenCertificate:
      certificateKey: tls.crt
      name: ''
      privateKeyKey: tls.key
    token:
      header: authorization
      key: token
      name: ''
      scheme: Bearer
  securityContext:
    allowPrivilegeEscalation: false
    capabilities:
      drop:
      - ALL
    readOnlyRootFilesystem: true
    runAsGroup: 65532
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile:
      type: RuntimeDefault
  settings: {}
  sidecarProbes:
    liveness:
      failureThreshold: 3
      periodSeconds: 2
      terminationGracePeriodSeconds: 2
      timeoutSeconds: 2
    startup:
      failureThreshold: 120
      periodSeconds: 1
      timeoutSeconds: 3
  spiffe:
    csiDriver: ''
    hostPath: ''
    socket: spire-agent.sock
keepLiveness: false
preflight: false
ring: enabled
