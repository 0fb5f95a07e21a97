"""What a prober is told: routes, bodies, the gRPC health service and metrics."""
