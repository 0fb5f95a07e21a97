---
apiVersion: v1
kind: Pod
metadata:
  name: plain
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      startupProbe: {grpc: {port: 7000}, failureThreshold: 30}
      readinessProbe: {grpc: {port: 7000}, timeoutSeconds: 2}
      livenessProbe: {grpc: {port: 7000}, timeoutSeconds: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: short-liveness
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      livenessProbe:
        exec: {command: [/bin/grpc_health_probe, "-addr=:7000"]}
        periodSeconds: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: listed-probes
  annotations:
    grpc-health-sidecar/target: localhost:7000
    grpc-health-sidecar/probes: startup,readiness,liveness
    grpc-health-sidecar/ca-secret: shop-client
    grpc-health-sidecar/client-certificate-secret: shop-client
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      readinessProbe: {tcpSocket: {port: 7000}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sleeping
  annotations:
    grpc-health-sidecar/pre-stop-sleep: "10"
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      readinessProbe: {grpc: {port: 7000}}
  terminationGracePeriodSeconds: 45
---
apiVersion: v1
kind: Pod
metadata:
  name: lent-files
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      volumeMounts: [{name: pki, mountPath: /pki}]
      readinessProbe:
        exec:
          command: [/bin/grpc_health_probe, "-addr=:7000", -tls, -tls-ca-cert=/pki/ca.crt,
                    -tls-client-cert=/pki/tls.crt, -tls-client-key=/pki/tls.key]
  securityContext: {runAsUser: 1000}
  volumes:
    - name: pki
      secret: {secretName: pki, defaultMode: 256}
---
apiVersion: v1
kind: Pod
metadata:
  name: more-checks
  annotations:
    grpc-health-sidecar/checks: '[{name: cache, tcp: {address: "localhost:6379"}}]'
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      readinessProbe: {grpc: {port: 7000, service: shop.Orders}}
---
apiVersion: v1
kind: Pod
metadata:
  name: guaranteed
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        limits: {cpu: "1", memory: 1Gi}
      readinessProbe: {grpc: {port: 7000}}
      livenessProbe: {grpc: {port: 7000}}
---
apiVersion: v1
kind: Pod
metadata:
  name: shell
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: shop:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      readinessProbe:
        exec: {command: [sh, -c, "grpc_health_probe -addr=:7000 || exit 1"]}
