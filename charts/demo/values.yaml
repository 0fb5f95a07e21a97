replicas: 1

# The app is `demo --app-only`, from the sidecar's own image.
app:
  # More flags, such as [--start-delay, 90s].
  args: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 192Mi}
  volumeMounts: []

# More fields of the pod's spec, such as imagePullSecrets or shareProcessNamespace.
podSpec: {}

test:
  # Where `helm test` finds the sidecar. By default, the Service's name.
  host: ""

# The library's values: see docs/chart.md.
grpc-health-sidecar:
  settings:
    target: $(POD_IP):50051
