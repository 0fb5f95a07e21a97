{{- /*
The API server validates a PodTemplate as it does a pod, and nothing runs it. Helm 3 only warns of an
unknown key in a hook, so values.schema.json refuses those. See _hooks.tpl.
*/ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if $s.enabled -}}
{{- $plain := include "grpc-health-sidecar-policy.hookSidecar" . | fromYaml -}}
apiVersion: v1
kind: PodTemplate
metadata:
  name: {{ printf "%s-validation" .Release.Name | quote }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    {{- include "grpc-health-sidecar-policy.hook" 1 | nindent 4 }}
template:
  spec:
    {{- if $s.values.native }}
    initContainers:
      {{- toYaml (list $plain.container) | nindent 6 }}
    {{- end }}
    containers:
      {{- if not $s.values.native }}
      {{- toYaml (list $plain.container) | nindent 6 }}
      {{- end }}
      # This stands for an app that gets its probes' timings from the values.
      - name: app-with-added-probes
        image: app
        # So that Pod Security has nothing to warn of here.
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        {{- include "grpc-health-sidecar.probes" . | nindent 8 }}
    volumes: {{ toJson $plain.volumes }}
{{- end }}
