{{- /*
Pulls the image, and asks its version. See _hooks.tpl.

Of a pod that never started, Helm prints nothing but two names: the pod's, and that of the container
whose log it could not read. So this pod has no volume or variable that could hold it up, and its names
say what is left.
*/ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if and $s.enabled (include "grpc-health-sidecar-policy.hasPreflight" .) -}}
{{- $plain := include "grpc-health-sidecar-policy.plainPod" . | fromYaml -}}
{{- $container := pick $plain.container "image" "imagePullPolicy" "resources" "securityContext" -}}
{{- $_ := set $container "name" "cannot-pull-image--check-repository-and-tag" -}}
{{- $_ = set $container "command" (list "/opt/sidecar/bin/python" "-c" (.Files.Get "check_version.py")
    (include "grpc-health-sidecar-policy.oldestImage" .)
    (include "grpc-health-sidecar-policy.imageIsTooOld" "{version}")) -}}
{{- $spec := dict "containers" (list $container) -}}
{{ include "grpc-health-sidecar-policy.preflightPod" (dict "root" . "name" "preflight-pull-image" "weight" 2 "spec" $spec) }}
{{- end }}
