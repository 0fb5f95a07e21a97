resources: {requests: {cpu: auto}}
preStopSleepSeconds: 10
probes: {liveness: {via: "off"}}
