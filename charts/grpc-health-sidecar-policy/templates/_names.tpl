{{/* Written by `make generate`. tools/generate_rules.py says from what. */}}
{{- define "grpc-health-sidecar-policy.names" -}}
{
  "prefix": "grpc-health-sidecar/",
  "presentLabel": "grpc-health-sidecar/present",
  "skippedLabel": "grpc-health-sidecar/skipped",
  "skippedBecause": "grpc-health-sidecar/skipped-because",
  "skipCodes": [
    "host-network",
    "windows",
    "static-pod",
    "annotation",
    "no-probe",
    "probe",
    "files",
    "spiffe",
    "pod-address",
    "not-native",
    "port",
    "volume",
    "resources",
    "error"
  ],
  "settings": [
    "authority",
    "cache-ttl",
    "config",
    "drain-delay",
    "grpc-listen",
    "header-timeout",
    "idle-timeout",
    "listen",
    "listen-tls-cert",
    "listen-tls-client-ca",
    "listen-tls-key",
    "liveness-require",
    "liveness-service",
    "log-format",
    "log-level",
    "max-connections",
    "readiness-require",
    "readiness-service",
    "refresh-interval",
    "route",
    "rpc-header",
    "rpc-header-file",
    "service",
    "spiffe",
    "spiffe-id",
    "spiffe-socket",
    "startup-require",
    "startup-service",
    "target",
    "timeout",
    "tls",
    "tls-ca-cert",
    "tls-client-cert",
    "tls-client-key",
    "tls-no-verify",
    "tls-server-name",
    "user-agent",
    "wait-for-files",
    "watchdog"
  ],
  "connection": [
    "authority",
    "rpc-header",
    "rpc-header-file",
    "spiffe",
    "spiffe-id",
    "spiffe-socket",
    "tls",
    "tls-ca-cert",
    "tls-client-cert",
    "tls-client-key",
    "tls-no-verify",
    "tls-server-name",
    "user-agent"
  ],
  "byFolded": {
    "authority": "authority",
    "casecret": "ca-secret",
    "cachettl": "cache-ttl",
    "checks": "checks",
    "clientcertificatesecret": "client-certificate-secret",
    "config": "config",
    "cpulimit": "cpu-limit",
    "cpurequest": "cpu-request",
    "draindelay": "drain-delay",
    "grpclisten": "grpc-listen",
    "headertimeout": "header-timeout",
    "idletimeout": "idle-timeout",
    "image": "image",
    "imagepullpolicy": "image-pull-policy",
    "inject": "inject",
    "keepliveness": "keep-liveness",
    "listen": "listen",
    "listentlscert": "listen-tls-cert",
    "listentlsclientca": "listen-tls-client-ca",
    "listentlskey": "listen-tls-key",
    "livenessrequire": "liveness-require",
    "livenessservice": "liveness-service",
    "logformat": "log-format",
    "loglevel": "log-level",
    "maxconnections": "max-connections",
    "memorylimit": "memory-limit",
    "memoryrequest": "memory-request",
    "native": "native",
    "prestopsleep": "pre-stop-sleep",
    "probes": "probes",
    "readinessrequire": "readiness-require",
    "readinessservice": "readiness-service",
    "refreshinterval": "refresh-interval",
    "route": "route",
    "rpcheader": "rpc-header",
    "rpcheaderfile": "rpc-header-file",
    "runasgroup": "run-as-group",
    "runasuser": "run-as-user",
    "service": "service",
    "spiffe": "spiffe",
    "spiffeid": "spiffe-id",
    "spiffesocket": "spiffe-socket",
    "startuprequire": "startup-require",
    "startupservice": "startup-service",
    "target": "target",
    "timeout": "timeout",
    "tls": "tls",
    "tlscacert": "tls-ca-cert",
    "tlsclientcert": "tls-client-cert",
    "tlsclientkey": "tls-client-key",
    "tlsnoverify": "tls-no-verify",
    "tlsservername": "tls-server-name",
    "tokensecret": "token-secret",
    "useragent": "user-agent",
    "waitforfiles": "wait-for-files",
    "watchdog": "watchdog"
  },
  "forms": {
    "authority": {"pattern": "^([ -~]+)$", "advice": "write one line of ASCII"},
    "ca-secret": {
      "pattern": "^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$",
      "advice": "write the name of a Secret in the pod's namespace"
    },
    "cache-ttl": {
      "pattern": "^(\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s"
    },
    "checks": {"pattern": "^((?s:.*))$", "advice": "write a YAML list of checks"},
    "client-certificate-secret": {
      "pattern": "^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$",
      "advice": "write the name of a Secret in the pod's namespace"
    },
    "cpu-limit": {
      "pattern": "^((\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$",
      "advice": "write a quantity such as 100m or 128Mi, or none"
    },
    "cpu-request": {
      "pattern": "^((\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$",
      "advice": "write a quantity such as 100m or 128Mi, or none"
    },
    "drain-delay": {
      "pattern": "^(\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s"
    },
    "grpc-listen": {
      "pattern": "^((?i:off|none|false|no|disabled)|([\\w.*/:\\[\\]-]*:)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))$",
      "advice": "write :PORT"
    },
    "header-timeout": {
      "pattern": "^(\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s"
    },
    "idle-timeout": {
      "pattern": "^(\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s"
    },
    "image": {
      "pattern": "^([\\w\\[][\\w.:/@\\[\\]-]*)$",
      "advice": "write it like REGISTRY/grpc-health-sidecar:TAG"
    },
    "image-pull-policy": {
      "pattern": "^((?i:Always|IfNotPresent|Never))$",
      "advice": "write Always, IfNotPresent or Never"
    },
    "inject": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "keep-liveness": {
      "pattern": "^((?i:auto)|(?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write auto, true or false"
    },
    "listen": {
      "pattern": "^(((\\*|0\\.0\\.0\\.0|\\[::\\])?:)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))$",
      "advice": "write :PORT"
    },
    "liveness-require": {
      "pattern": "^((?i:serving|responding|connected|none))$",
      "advice": "write one of serving, responding, connected, none"
    },
    "liveness-service": {
      "pattern": "^(([\\w./-]+(\\s*[,\\n]\\s*[\\w./-]+)*,?)?|\\[\"\"\\])$",
      "advice": "write names, with commas between them"
    },
    "log-format": {"pattern": "^((?i:text|json))$", "advice": "write text or json"},
    "log-level": {
      "pattern": "^((?i:debug|info|warn|warning|error))$",
      "advice": "write debug, info, warning or error"
    },
    "max-connections": {
      "pattern": "^(0*[1-9][0-9]{0,8})$",
      "advice": "write a whole number, 1 or more"
    },
    "memory-limit": {
      "pattern": "^((\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$",
      "advice": "write a quantity such as 100m or 128Mi, or none"
    },
    "memory-request": {
      "pattern": "^((\\+?(?:[0-9]{1,20}(?:\\.[0-9]{0,20})?|\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$",
      "advice": "write a quantity such as 100m or 128Mi, or none"
    },
    "native": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "pre-stop-sleep": {
      "pattern": "^([0-9]{1,4}s?)$",
      "advice": "write whole seconds, such as 10 or 10s"
    },
    "probes": {
      "pattern": "^(\\[?\\s*[\"']?(?i:startup|readiness|liveness)[\"']?([\\s,]+[\"']?(?i:startup|readiness|liveness)[\"']?)*[\\s,]*\\]?)$",
      "advice": "list some of startup, readiness and liveness"
    },
    "readiness-require": {
      "pattern": "^((?i:serving|responding|connected|none))$",
      "advice": "write one of serving, responding, connected, none"
    },
    "readiness-service": {
      "pattern": "^(([\\w./-]+(\\s*[,\\n]\\s*[\\w./-]+)*,?)?|\\[\"\"\\])$",
      "advice": "write names, with commas between them"
    },
    "refresh-interval": {
      "pattern": "^((?i:off|none|false|no|disabled)|\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s, or off"
    },
    "route": {
      "pattern": "^(\\[?([\\s,]*[\"']?[\\w./~:@+-]+ *= *[\\w./-]+[\"']?)+[\\s,]*\\]?)$",
      "advice": "write PATH=PROBE"
    },
    "rpc-header": {
      "pattern": "^(\\s*[\"']?[\\w.-]+ *:[^\\x00-\\x1f]*\\r?(\\n\\s*[\"']?[\\w.-]+ *:[^\\x00-\\x1f]*\\r?)*)$",
      "advice": "write Name: value"
    },
    "run-as-group": {
      "pattern": "^([0-9]{1,10}|(?i:none))$",
      "advice": "write a number, such as 1000, or none"
    },
    "run-as-user": {
      "pattern": "^([0-9]{1,10}|(?i:none))$",
      "advice": "write a number, such as 1000, or none"
    },
    "service": {
      "pattern": "^(([\\w./-]+(\\s*[,\\n]\\s*[\\w./-]+)*,?)?|\\[\"\"\\])$",
      "advice": "write names, with commas between them"
    },
    "spiffe": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "spiffe-id": {
      "pattern": "^((?i:spiffe)://[\\w.-]+(/[\\w.-]+)+)$",
      "advice": "write it like spiffe://example.org/ns/shop/sa/app"
    },
    "startup-require": {
      "pattern": "^((?i:serving|responding|connected|none))$",
      "advice": "write one of serving, responding, connected, none"
    },
    "startup-service": {
      "pattern": "^(([\\w./-]+(\\s*[,\\n]\\s*[\\w./-]+)*,?)?|\\[\"\"\\])$",
      "advice": "write names, with commas between them"
    },
    "target": {
      "pattern": "^((grpcs?://|dns:///)?(([\\w.-]*|\\[[0-9a-fA-F:]+\\]|\\$\\(POD_IP\\)):)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])/?)$",
      "advice": "write HOST:PORT, or use inject for a socket"
    },
    "timeout": {
      "pattern": "^(\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s"
    },
    "tls": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "tls-ca-cert": {"pattern": "^(/[\\w./@+-]+)$", "advice": "write a path that begins with /"},
    "tls-client-cert": {"pattern": "^(/[\\w./@+-]+)$", "advice": "write a path that begins with /"},
    "tls-client-key": {"pattern": "^(/[\\w./@+-]+)$", "advice": "write a path that begins with /"},
    "tls-no-verify": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "tls-server-name": {"pattern": "^([ -~]+)$", "advice": "write one line of ASCII"},
    "token-secret": {
      "pattern": "^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$",
      "advice": "write the name of a Secret in the pod's namespace"
    },
    "user-agent": {"pattern": "^([ -~]+)$", "advice": "write one line of ASCII"},
    "wait-for-files": {
      "pattern": "^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$",
      "advice": "write true or false"
    },
    "watchdog": {
      "pattern": "^((?i:off|none|false|no|disabled)|\\+?(([0-9]+\\.?[0-9]*|\\.[0-9]+)|(([0-9]+\\.?[0-9]*|\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$",
      "advice": "write a duration such as 250ms or 2s, or off"
    }
  },
  "yes": ["true", "t", "yes", "y", "on", "1", "enabled"],
  "no": ["false", "f", "no", "n", "off", "0", "disabled"],
  "pullPolicies": {"always": "Always", "ifnotpresent": "IfNotPresent", "never": "Never"},
  "maxId": "2147483647",
  "maxChecks": 256,
  "probes": ["startup", "readiness", "liveness"],
  "toolMention": "grpc[-_]health[-_]probe",
  "shell": "^(?:[\\w./]*/)?(?:ba|da|a)?sh -[eux]*c[eux]*$",
  "oneCommand": "^(?:exec )?([\\w./-]+ [\\w@%+=:,./ \\t-]*(?:(?:'[^']*'|\"[^\"$`\\\\]*\")[\\w@%+=:,./ \\t-]*)*)(?:\\|\\|\\s*(?:exit[ \\t]+[1-9][0-9]?|false)[ \\t]*;?)?$",
  "paths": {"liveness": "/healthz", "readiness": "/readyz", "startup": "/startupz"},
  "ports": [
    8099,
    8100,
    8101,
    8102,
    8103,
    8104,
    8105,
    8106,
    8107,
    8108,
    8109,
    8110,
    8111,
    8112,
    8113,
    8114
  ],
  "portMention": "[0-9]+",
  "portName": "health-http",
  "grpcPortName": "health-grpc",
  "cpuRequest": "50m",
  "cpuRequestWithoutLiveness": "10m",
  "memoryFloor": "64Mi"
}
{{- end -}}
