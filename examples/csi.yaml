# A plugin for the Container Storage Interface, on the socket that it shares with its other sidecars.
# Its Probe method tells of three states. An error means that the plugin is unhealthy and may need a
# restart. "ready: false" means that it is still starting. Any other reply means that it is ready.
target: unix:///csi/csi.sock
checks:
  - name: healthy
    grpc: {method: csi.v1.Identity/Probe}
    probes: [liveness, startup]
    liveness-require: serving
  - name: ready
    grpc:
      method: csi.v1.Identity/Probe
      # Not "expect: {ready: true}", since a plugin that is ready may leave the field unset.
      expect-not: {ready: false}
    probes: [readiness]
