# etcd over gRPC alone, for a member with no HTTP port. Its health service says SERVING with no
# leader and with a full disk, but Status shows both. Any answer to Status passes liveness.
# With etcd's auth on, 3.6 answers Status only for a user (root, in its earlier releases): give a
# client certificate whose CN is one. This follows etcd's issue tracker, and was not run.
target: localhost:2379
tls-ca-cert: /etc/kubernetes/pki/etcd/ca.crt
tls-client-cert: /etc/kubernetes/pki/etcd/healthcheck-client.crt
tls-client-key: /etc/kubernetes/pki/etcd/healthcheck-client.key
checks:
  - name: leader
    grpc:
      method: etcdserverpb.Maintenance/Status
      expect: {errors: []}
      expect-not: {leader: 0}
    probes: [liveness, readiness, startup]
