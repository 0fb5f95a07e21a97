ring: canary
preflight: true
keepLiveness: false
grpc-health-sidecar:
  image: {repository: example/canary, tag: "0.3.0"}
  preStopSleepSeconds: 5
  probes: {readiness: {periodSeconds: 7}}
  settings: {log-format: json}
