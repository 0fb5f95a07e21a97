"""What every gRPC channel of the sidecar needs, whether it leads to an app or a SPIFFE agent."""

EVERY_CHANNEL = (
    # Otherwise a new channel inherits an open twin's reconnect backoff, of up to two minutes:
    # https://github.com/grpc/grpc/issues/21240
    ("grpc.use_local_subchannel_pool", 1),
    # http_proxy and its kin would capture even loopback calls.
    ("grpc.enable_http_proxy", 0),
    # They spin if a GOAWAY comes with the handshake. Whoever opens a channel retries instead.
    ("grpc.enable_retries", 0),
)
