"""The charts' defaults for the container. Written by `make generate`."""

from typing import Any

CPU_LIMIT = "100m"
START_COMMAND = ["grpc-health-sidecar", "status", "ping", "--wait=300s"]
RESOURCES: dict[str, Any] = {
    "requests": {"cpu": "auto", "memory": "64Mi"},
    "limits": {"memory": "128Mi"},
}
SECURITY_CONTEXT: dict[str, Any] = {
    "runAsNonRoot": True,
    "runAsUser": 65532,
    "runAsGroup": 65532,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
SIDECAR_PROBES: dict[str, Any] = {
    "liveness": {
        "initialDelaySeconds": 600,
        "periodSeconds": 10,
        "timeoutSeconds": 5,
        "failureThreshold": 3,
        "terminationGracePeriodSeconds": 2,
    }
}
SECRETS: dict[str, Any] = {
    "ca": {"name": "", "key": "ca.crt"},
    "clientCertificate": {"name": "", "certificateKey": "tls.crt", "privateKeyKey": "tls.key"},
    "token": {"name": "", "key": "token", "header": "authorization", "scheme": "Bearer"},
    "listenCertificate": {"name": "", "certificateKey": "tls.crt", "privateKeyKey": "tls.key"},
}
PROBES: dict[str, Any] = {
    "startup": {"periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 150},
    "readiness": {"periodSeconds": 5, "timeoutSeconds": 3, "failureThreshold": 2},
    "liveness": {"periodSeconds": 10, "timeoutSeconds": 3, "failureThreshold": 6},
}
