{{- /*
Starts the sidecar as pods get it. The pod's own container runs only once the sidecar has started, and
then has nothing left to prove. An ordinary sidecar would keep its pod from ending. See _hooks.tpl.
*/ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if and $s.enabled $s.values.native (include "grpc-health-sidecar-policy.hasPreflight" .) -}}
{{- $sidecar := include "grpc-health-sidecar-policy.preflightSidecar" . | fromYaml -}}
{{- $_ := set $sidecar.container "args" (list "serve" "--wait-for-files") -}}
{{- $app := pick $sidecar.container "image" "imagePullPolicy" "resources" "securityContext" -}}
{{- $app = merge (dict "name" "after-the-sidecar" "args" (list "--version")) $app -}}
{{- $spec := dict "initContainers" (list $sidecar.container) "containers" (list $app) "volumes" $sidecar.volumes -}}
{{ include "grpc-health-sidecar-policy.preflightPod" (dict "root" . "name" "preflight-native-sidecar" "weight" 4 "spec" $spec) }}
{{- end }}
