apiVersion: v2
name: grpc-health-sidecar-monitoring
description: Scraping, alerts and a Grafana dashboard for every grpc-health-sidecar in a cluster
type: application
version: 0.4.0
appVersion: "0.4.0"
dependencies:
  # A clone needs no build, since charts/ holds a link to it. Flux drops links, and reads this.
  - name: grpc-health-sidecar
    version: 0.4.0
    repository: file://../grpc-health-sidecar
