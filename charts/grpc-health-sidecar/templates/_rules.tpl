{{/* Written by `make generate`. tools/generate_rules.py says from what. */}}
{{- define "grpc-health-sidecar.internal.rules" -}}
{
  "cpuRequest": "50m",
  "cpuRequestWithoutLiveness": "10m",
  "memoryFloor": "64Mi",
  "podIpVariable": "POD_IP",
  "watchdog": "15s",
  "tokenDirectory": "/var/run/secrets/kubernetes.io/serviceaccount",
  "tokenMention": "/run/secrets/kubernetes.io/serviceaccount",
  "noTokenVolume": "no-token",
  "quantity": "^(\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?$",
  "quantityNumber": "^\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?",
  "quantityUnits": {
    "": 1.0,
    "n": 1e-09,
    "u": 1e-06,
    "m": 0.001,
    "k": 1000.0,
    "M": 1000000.0,
    "G": 1000000000.0,
    "T": 1000000000000.0,
    "P": 1000000000000000.0,
    "E": 1e+18,
    "Ki": 1024.0,
    "Mi": 1048576.0,
    "Gi": 1073741824.0,
    "Ti": 1099511627776.0,
    "Pi": 1125899906842624.0,
    "Ei": 1.152921504606847e+18
  },
  "firstPort": 8099,
  "grpcPort": 8098,
  "portName": "health-http",
  "grpcPortName": "health-grpc",
  "emptyServiceCheck": "grpc",
  "methodCheck": "[^./]+$",
  "presentLabel": "grpc-health-sidecar/present"
}
{{- end -}}
