apiVersion: v2
name: grpc-health-sidecar
description: Fragments that add grpc-health-sidecar, and probes that use it, to your own chart
type: library
version: 0.4.0
appVersion: "0.4.0"
keywords: [grpc, health-check, probes, sidecar]
annotations:
  # How the fragments find this chart's values under any alias.
  grpc-health-sidecar/library: "true"
