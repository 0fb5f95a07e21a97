# For nodes that were given the image under its default name.
ring: enabled
grpc-health-sidecar:
  settings: {cache-ttl: 2s}
