---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata:
      labels: {app: plain, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/config: |
          checks:
            - name: app.startup
              grpc:
                service: ""
              probes:
                - startup
            - name: app.readiness
              grpc:
                service: ""
              probes:
                - readiness
                - liveness
              timeout: "1600ms"
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"liveness\":{\"grpc\":{\"port\":7000}},\"readiness\":{\"grpc\":{\"port\":7000}},\"startup\":{\"grpc\":{\"port\":7000}}}},\"sum\":\"a4feedf2\",\"volumes\":[\"grpc-health-sidecar-config\"]}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_CONFIG
              value: /etc/grpc-health-sidecar/config/config.yaml
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: grpc-health-sidecar-config
              mountPath: /etc/grpc-health-sidecar/config
              readOnly: true
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          startupProbe: {"httpGet": {"path": "/startupz", "port": 8099}, failureThreshold: 30}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}, timeoutSeconds: 2}
          livenessProbe: {"httpGet": {"path": "/healthz", "port": 8099}, timeoutSeconds: 2}
      volumes:
        - name: grpc-health-sidecar-config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef:
                  fieldPath: "metadata.annotations['grpc-health-sidecar/config']"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: short-liveness}
spec:
  selector: {matchLabels: {app: short-liveness}}
  template:
    metadata:
      labels: {app: short-liveness, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"liveness\":{\"exec\":{\"command\":[\"/bin/grpc_health_probe\",\"-addr=:7000\"]}}}},\"sum\":\"9ccc70fa\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_LIVENESS_REQUIRE
              value: serving
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8099
            periodSeconds: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: listed-probes}
spec:
  selector: {matchLabels: {app: listed-probes}}
  template:
    metadata:
      labels: {app: listed-probes, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/target: localhost:7000
        grpc-health-sidecar/probes: startup,readiness,liveness
        grpc-health-sidecar/ca-secret: shop-client
        grpc-health-sidecar/client-certificate-secret: shop-client
        grpc-health-sidecar/config: |
          checks:
            - name: app.startup
              grpc:
                service: ""
              probes:
                - startup
                - liveness
              timeout: "2400ms"
            - name: app.readiness
              grpc:
                service: ""
              probes:
                - readiness
        grpc-health-sidecar/original: "{\"added\":{\"app\":[\"startup\",\"liveness\"]},\"probes\":{\"app\":{\"readiness\":{\"tcpSocket\":{\"port\":7000}}}},\"sum\":\"e1049116\",\"volumes\":[\"grpc-health-sidecar-ca\",\"grpc-health-sidecar-client\",\"grpc-health-sidecar-config\"]}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_CONFIG
              value: /etc/grpc-health-sidecar/config/config.yaml
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_TLS_CA_CERT
              value: /etc/grpc-health-sidecar/ca/ca.crt
            - name: SIDECAR_TLS_CLIENT_CERT
              value: /etc/grpc-health-sidecar/client/tls.crt
            - name: SIDECAR_TLS_CLIENT_KEY
              value: /etc/grpc-health-sidecar/client/tls.key
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: grpc-health-sidecar-ca
              mountPath: /etc/grpc-health-sidecar/ca
              readOnly: true
            - name: grpc-health-sidecar-client
              mountPath: /etc/grpc-health-sidecar/client
              readOnly: true
            - name: grpc-health-sidecar-config
              mountPath: /etc/grpc-health-sidecar/config
              readOnly: true
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
          startupProbe:
            httpGet:
              path: /startupz
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8099
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: 6
      volumes:
        - name: grpc-health-sidecar-ca
          secret:
            secretName: shop-client
            items:
              - key: ca.crt
                path: ca.crt
        - name: grpc-health-sidecar-client
          secret:
            secretName: shop-client
            items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
        - name: grpc-health-sidecar-config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef:
                  fieldPath: "metadata.annotations['grpc-health-sidecar/config']"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sleeping}
spec:
  selector: {matchLabels: {app: sleeping}}
  template:
    metadata:
      labels: {app: sleeping, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/pre-stop-sleep: "10"
        grpc-health-sidecar/original: "{\"grace\":45,\"probes\":{\"app\":{\"readiness\":{\"grpc\":{\"port\":7000}}}},\"sleeps\":{\"app\":10},\"sum\":\"bf13f1dc\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
          lifecycle:
            preStop:
              sleep:
                seconds: 10
      terminationGracePeriodSeconds: 55
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lent-files}
spec:
  selector: {matchLabels: {app: lent-files}}
  template:
    metadata:
      labels: {app: lent-files, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"readiness\":{\"exec\":{\"command\":[\"/bin/grpc_health_probe\",\"-addr=:7000\",\"-tls\",\"-tls-ca-cert=/pki/ca.crt\",\"-tls-client-cert=/pki/tls.crt\",\"-tls-client-key=/pki/tls.key\"]}}}},\"sum\":\"07ffc0cd\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_TLS
              value: "true"
            - name: SIDECAR_TLS_CA_CERT
              value: /pki/ca.crt
            - name: SIDECAR_TLS_CLIENT_CERT
              value: /pki/tls.crt
            - name: SIDECAR_TLS_CLIENT_KEY
              value: /pki/tls.key
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: pki
              mountPath: /pki
              readOnly: true
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts: [{name: pki, mountPath: /pki}]
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8099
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
      labels: {app: more-checks, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/checks: '[{name: cache, tcp: {address: "localhost:6379"}}]'
        grpc-health-sidecar/config: |
          checks:
            - name: app
              grpc:
                service: shop.Orders
              probes:
                - readiness
                - startup
                - liveness
            - name: cache
              tcp:
                address: localhost:6379
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"readiness\":{\"grpc\":{\"port\":7000,\"service\":\"shop.Orders\"}}}},\"sum\":\"8b4cfd4b\",\"volumes\":[\"grpc-health-sidecar-config\"]}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_CONFIG
              value: /etc/grpc-health-sidecar/config/config.yaml
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: grpc-health-sidecar-config
              mountPath: /etc/grpc-health-sidecar/config
              readOnly: true
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
      volumes:
        - name: grpc-health-sidecar-config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef:
                  fieldPath: "metadata.annotations['grpc-health-sidecar/config']"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guaranteed}
spec:
  selector: {matchLabels: {app: guaranteed}}
  template:
    metadata:
      labels: {app: guaranteed, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"liveness\":{\"grpc\":{\"port\":7000}},\"readiness\":{\"grpc\":{\"port\":7000}}}},\"sum\":\"ca185ce6\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              cpu: 100m
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            limits: {cpu: "1", memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
          livenessProbe: {"httpGet": {"path": "/healthz", "port": 8099}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell}
spec:
  selector: {matchLabels: {app: shell}}
  template:
    metadata:
      labels: {app: shell, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"readiness\":{\"exec\":{\"command\":[\"sh\",\"-c\",\"grpc_health_probe -addr=:7000 || exit 1\"]}}}},\"sum\":\"bf13f1dc\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8099
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lent-claim}
spec:
  selector: {matchLabels: {app: lent-claim}}
  template:
    metadata:
      labels: {app: lent-claim, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"readiness\":{\"exec\":{\"command\":[\"/bin/grpc_health_probe\",\"-addr=:7000\",\"-tls\",\"-tls-ca-cert=/data/pki/ca.crt\",\"-tls-client-cert=/data/pki/tls.crt\",\"-tls-client-key=/data/pki/tls.key\"]}}}},\"sum\":\"7ffc4e2f\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_TLS
              value: "true"
            - name: SIDECAR_TLS_CA_CERT
              value: /data/pki/ca.crt
            - name: SIDECAR_TLS_CLIENT_CERT
              value: /data/pki/tls.crt
            - name: SIDECAR_TLS_CLIENT_KEY
              value: /data/pki/tls.key
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: pki
              mountPath: /data
              readOnly: true
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts: [{name: pki, mountPath: /data}]
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8099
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
      labels: {app: edited, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"probes\":{\"app\":{\"liveness\":{\"grpc\":{\"port\":7000}},\"readiness\":{\"grpc\":{\"port\":7000}}}},\"sum\":\"7e1b4205\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 56Mi
            limits:
              memory: 200Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: false
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
          livenessProbe: {"httpGet": {"path": "/healthz", "port": 8099}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kept-liveness}
spec:
  selector: {matchLabels: {app: kept-liveness}}
  template:
    metadata:
      labels: {app: kept-liveness, "grpc-health-sidecar/present": "true"}
      annotations:
        grpc-health-sidecar/original: "{\"flags\":{\"cache-ttl\":\"2s\",\"keep-liveness\":\"true\"},\"probes\":{\"app\":{\"readiness\":{\"grpc\":{\"port\":7000}}}},\"sum\":\"ee2f921b\"}"
    spec:
      initContainers:
        - name: grpc-health-sidecar
          image: example/sidecar:0.3.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          env:
            - name: SIDECAR_CACHE_TTL
              value: "2s"
            - name: SIDECAR_LISTEN
              value: ":8099"
            - name: SIDECAR_TARGET
              value: localhost:7000
            - name: SIDECAR_TIMEOUT
              value: "800ms"
            - name: SIDECAR_WAIT_FOR_FILES
              value: "true"
          ports:
            - name: health-http
              containerPort: 8099
          startupProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /ping
              port: 8099
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
            terminationGracePeriodSeconds: 2
          lifecycle:
            preStop:
              exec:
                command:
                  - grpc-health-sidecar
                  - drain
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 25m
              memory: 56Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: app
          image: shop:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe: {"httpGet": {"path": "/readyz", "port": 8099}}
          livenessProbe: {grpc: {port: 7000}}
