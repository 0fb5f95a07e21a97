# docs/policy.md describes each of these.

# This release acts on namespaces whose label grpc-health-sidecar/inject has this value.
ring: enabled

# Runs the sidecar in a pod of its own before the policy changes. If that fails, nothing changes.
preflight: true

# auto: a liveness probe stays on the app, unless its pod asks for more.
# false: it asks the sidecar. true: it never does.
keepLiveness: auto

# The sidecar's CPU limit in a pod whose containers all have one.
cpuLimit: 100m

# The library chart's values, such as image, settings and resources. image.repository is required.
grpc-health-sidecar: {}
