image: {repository: example/sidecar, tag: 0.3.0-minimal}
resources: {requests: {cpu: 100m, memory: 56Mi}}
sidecarProbes:
  startup: {periodSeconds: 2, failureThreshold: 60}
  liveness: {periodSeconds: 5, terminationGracePeriodSeconds: 4}
