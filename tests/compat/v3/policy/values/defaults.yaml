grpc-health-sidecar:
  image: {repository: example/defaults}
