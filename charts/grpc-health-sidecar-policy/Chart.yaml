apiVersion: v2
name: grpc-health-sidecar-policy
description: An admission policy that gives grpc-health-sidecar to new pods in labelled namespaces
type: application
version: 0.4.0
appVersion: "0.4.0"
dependencies:
  # charts/ holds a link to it, so Helm has nothing to build. Flux drops links, and uses `repository`.
  - name: grpc-health-sidecar
    version: 0.4.0
    repository: file://../grpc-health-sidecar
