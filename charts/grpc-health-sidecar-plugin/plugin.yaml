# Makes `grpc-health-sidecar inject` a post-renderer for Helm 4: see docs/inject.md.
apiVersion: v1
type: postrenderer/v1
name: grpc-health-sidecar
version: 0.4.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: grpc-health-sidecar
      args: [inject]
