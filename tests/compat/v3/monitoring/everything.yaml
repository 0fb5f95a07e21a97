grpc-health-sidecar:
  podMonitor: {labels: {release: prometheus}, interval: 15s}
  alerts:
    labels: {release: prometheus}
    ruleLabels: {team: platform}
    flapping: {enabled: false}
dashboard:
  labels: {grafana_dashboard: "2"}
  annotations: {grafana_folder: gRPC}
