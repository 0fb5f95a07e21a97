# Ready only while the cluster has a leader; Consul's /v1/status/leader answers
# 200 either way, with the leader's address or with "".
#
# A restart does not elect a leader, so liveness asks only whether the agent answers at all.
# Startup does the same, because no member has a leader until enough of them have started.
checks:
  - name: agent
    http: {url: "http://localhost:8500/v1/status/leader"}
    probes: [liveness, startup]
    liveness-require: responding
    startup-require: responding
  - name: leader
    http:
      url: http://localhost:8500/v1/status/leader
      body-matches: '^\s*"[^"]+"'
    probes: [readiness]
