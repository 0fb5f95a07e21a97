---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata:
      labels: {app: plain}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          startupProbe: {grpc: {port: 7000}, failureThreshold: 30}
          readinessProbe: {grpc: {port: 7000}, timeoutSeconds: 2}
          livenessProbe: {grpc: {port: 7000}, timeoutSeconds: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: short-liveness}
spec:
  selector: {matchLabels: {app: short-liveness}}
  template:
    metadata:
      labels: {app: short-liveness}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          livenessProbe:
            exec: {command: [/bin/grpc_health_probe, "-addr=:7000"]}
            periodSeconds: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: listed-probes}
spec:
  selector: {matchLabels: {app: listed-probes}}
  template:
    metadata:
      labels: {app: listed-probes}
      annotations:
        grpc-health-sidecar/target: localhost:7000
        grpc-health-sidecar/probes: startup,readiness,liveness
        grpc-health-sidecar/ca-secret: shop-client
        grpc-health-sidecar/client-certificate-secret: shop-client
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {tcpSocket: {port: 7000}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sleeping}
spec:
  selector: {matchLabels: {app: sleeping}}
  template:
    metadata:
      labels: {app: sleeping}
      annotations:
        grpc-health-sidecar/pre-stop-sleep: "10"
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {grpc: {port: 7000}}
      terminationGracePeriodSeconds: 45
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lent-files}
spec:
  selector: {matchLabels: {app: lent-files}}
  template:
    metadata:
      labels: {app: lent-files}
    spec:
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
apiVersion: apps/v1
kind: Deployment
metadata: {name: more-checks}
spec:
  selector: {matchLabels: {app: more-checks}}
  template:
    metadata:
      labels: {app: more-checks}
      annotations:
        grpc-health-sidecar/checks: '[{name: cache, tcp: {address: "localhost:6379"}}]'
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {grpc: {port: 7000, service: shop.Orders}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guaranteed}
spec:
  selector: {matchLabels: {app: guaranteed}}
  template:
    metadata:
      labels: {app: guaranteed}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            limits: {cpu: "1", memory: 1Gi}
          readinessProbe: {grpc: {port: 7000}}
          livenessProbe: {grpc: {port: 7000}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell}
spec:
  selector: {matchLabels: {app: shell}}
  template:
    metadata:
      labels: {app: shell}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe:
            exec: {command: [sh, -c, "grpc_health_probe -addr=:7000 || exit 1"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lent-claim}
spec:
  selector: {matchLabels: {app: lent-claim}}
  template:
    metadata:
      labels: {app: lent-claim}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts: [{name: pki, mountPath: /data}]
          readinessProbe:
            exec:
              command: [/bin/grpc_health_probe, "-addr=:7000", -tls, -tls-ca-cert=/data/pki/ca.crt,
                        -tls-client-cert=/data/pki/tls.crt, -tls-client-key=/data/pki/tls.key]
      securityContext: {runAsUser: 1000}
      volumes:
        - name: pki
          persistentVolumeClaim: {claimName: data}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edited}
spec:
  selector: {matchLabels: {app: edited}}
  template:
    metadata:
      labels: {app: edited}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {grpc: {port: 7000}}
          livenessProbe: {grpc: {port: 7000}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kept-liveness}
spec:
  selector: {matchLabels: {app: kept-liveness}}
  template:
    metadata:
      labels: {app: kept-liveness}
    spec:
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {grpc: {port: 7000}}
          livenessProbe: {grpc: {port: 7000}}
