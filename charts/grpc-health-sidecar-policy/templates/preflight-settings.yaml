{{- /* Runs `serve --dry-run` in an ordinary container, whose log Helm prints. See _hooks.tpl. */ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if and $s.enabled (include "grpc-health-sidecar-policy.hasPreflight" .) -}}
{{- $sidecar := include "grpc-health-sidecar-policy.preflightSidecar" . | fromYaml -}}
{{- $container := omit $sidecar.container "restartPolicy" "startupProbe" "livenessProbe" "lifecycle" -}}
{{- $_ := set $container "args" (list "serve" "--dry-run" "--wait-for-files") -}}
{{- $spec := dict "containers" (list $container) "volumes" $sidecar.volumes -}}
{{ include "grpc-health-sidecar-policy.preflightPod" (dict "root" . "name" "preflight-settings" "weight" 3 "spec" $spec) }}
{{- end }}
