{{/*
What the chart's hooks share.

The API server validates a pod after the policy has changed it, so `failurePolicy` is no help with a
bad value: every pod that the policy converts would be refused, or would never start. The hooks
therefore try the sidecar first. Helm runs them one after another, and changes the policy only if
all of them pass:

  1. validation.yaml          The API server accepts the sidecar's container and volumes.
  2. preflight-image.yaml     The image can be pulled, and is new enough.
  3. preflight-settings.yaml  The sidecar accepts the settings.
  4. preflight-native.yaml    The cluster admits and starts a native sidecar.

One pod could test the last three, but Helm could not then say which had failed. It prints no status
of a pod, and the logs of ordinary containers only.
*/}}

{{/* A hook's annotations. Takes its place in the order. */}}
{{- define "grpc-health-sidecar-policy.hook" -}}
# A revision that failed here stays in the history, where a rollback can reach it.
helm.sh/hook: pre-install,pre-upgrade,pre-rollback
helm.sh/hook-weight: {{ quote . }}
# A hook that failed stays until the next try, for `kubectl describe`.
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{/* Not empty if the preflight is on. `--reuse-values` on a release of 0.2.0 leaves it unset. Takes the root. */}}
{{- define "grpc-health-sidecar-policy.hasPreflight" -}}
  {{- if ne (toString .Values.preflight) "false" }}true{{ end -}}
{{- end -}}

{{/*
As plainPod, with each variable once. In a pod the last of a name wins, but Helm 4 applies hooks on the
server, which refuses a name that is repeated. Takes the root.
*/}}
{{- define "grpc-health-sidecar-policy.hookSidecar" -}}
  {{- $plain := include "grpc-health-sidecar-policy.plainPod" . | fromYaml -}}
  {{- $seen := dict -}}
  {{- $env := list -}}
  {{- range reverse $plain.container.env -}}
    {{- if not (hasKey $seen .name) }}{{ $env = prepend $env . }}{{ end -}}
    {{- $_ := set $seen .name true -}}
  {{- end -}}
  {{- $_ := set $plain.container "env" $env -}}
  {{- toYaml $plain -}}
{{- end -}}

{{/*
As hookSidecar, for the release's namespace. The Secrets, ConfigMaps and claims that the values name are
in the apps' namespaces, and need not be in this one. Takes the root.
*/}}
{{- define "grpc-health-sidecar-policy.preflightSidecar" -}}
  {{- $plain := include "grpc-health-sidecar-policy.hookSidecar" . | fromYaml -}}
  {{- $references := list -}}
  {{- range $plain.container.env -}}
    {{- $references = concat $references (list (.valueFrom).secretKeyRef (.valueFrom).configMapKeyRef) -}}
  {{- end -}}
  {{- range $plain.container.envFrom }}{{ $references = concat $references (list .secretRef .configMapRef) }}{{ end -}}
  {{- range $volume := $plain.volumes -}}
    {{- $references = concat $references (list .secret .configMap) -}}
    {{- range (.projected).sources -}}
      {{- $references = concat $references (list .secret .configMap) -}}
    {{- end -}}
    {{- if .persistentVolumeClaim -}}
      {{- $_ := set (unset $volume "persistentVolumeClaim") "emptyDir" dict -}}
    {{- end -}}
  {{- end -}}
  {{- range $references }}{{ if kindIs "map" . }}{{ $_ := set . "optional" true }}{{ end }}{{ end -}}
  {{- toYaml $plain -}}
{{- end -}}

{{/* A pod of the preflight. Takes a dict of root, name, weight, and the spec's containers and volumes. */}}
{{- define "grpc-health-sidecar-policy.preflightPod" -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-%s" .root.Release.Name .name | quote }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    # A mesh's proxy would keep the pod from ending.
    sidecar.istio.io/inject: "false"
  annotations:
    {{- include "grpc-health-sidecar-policy.hook" .weight | nindent 4 }}
    helm.sh/hook-output-log-policy: hook-failed
    linkerd.io/inject: disabled
    grpc-health-sidecar/inject: "false"
spec:
  restartPolicy: Never
  # The kubelet never gives up on an image by itself.
  activeDeadlineSeconds: 120
  # Helm 4 makes the next try's pod without waiting for this one to go.
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  nodeSelector:
    kubernetes.io/os: linux
  {{- toYaml .spec | nindent 2 }}
{{- end -}}
