ring: 2
preflight: false
keepLiveness: true
grpc-health-sidecar:
  image: {repository: example/keep-liveness, tag: next}
  resources: {requests: {cpu: 30m, memory: 70Mi}}
