apiVersion: v2
name: demo
description: A gRPC app that can be broken on request, probed through grpc-health-sidecar
type: application
version: 0.4.0
appVersion: "0.4.0"
dependencies:
  # charts/ holds a link to it, so there is nothing to fetch or build.
  - name: grpc-health-sidecar
    version: 0.4.0
