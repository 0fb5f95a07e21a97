podMonitor: {enabled: true}
alerts:
  enabled: true
  restarting: {severity: critical, window: 1h, restarts: 2}
  noReadyPod: {enabled: true, for: 1m}
