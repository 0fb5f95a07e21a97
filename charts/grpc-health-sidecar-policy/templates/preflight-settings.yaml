{{- /* Runs `serve --dry-run` in an ordinary container, whose log Helm prints. See _hooks.tpl. */ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if and $s.enabled (include "grpc-health-sidecar-policy.hasPreflight" .) -}}
{{- $sidecar := include "grpc-health-sidecar-policy.preflightSidecar" . | fromYaml -}}
{{- $container := omit $sidecar.container "restartPolicy" "startupProbe" "livenessProbe" "lifecycle" -}}
{{- $_ := set $container "command" (list "/opt/sidecar/bin/python" "-c" (.Files.Get "preflight.py")) -}}
{{- $_ = set $container "args" (list
    (include "grpc-health-sidecar-policy.oldestImage" .)
    (include "grpc-health-sidecar-policy.imageIsTooOld" "{version}")) -}}
{{- $spec := dict "containers" (list $container) "volumes" $sidecar.volumes -}}
{{ include "grpc-health-sidecar-policy.preflightPod" (dict "root" . "name" "preflight-settings" "weight" 2 "spec" $spec) }}
{{- end }}
