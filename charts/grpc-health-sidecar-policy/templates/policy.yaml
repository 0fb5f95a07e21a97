{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if $s.enabled -}}
apiVersion: {{ include "grpc-health-sidecar-policy.apiVersion" . }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ quote .Release.Name }}
spec:
  # If a mutation's expression fails, the pod is admitted without that mutation.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  # Each part is in a _cel_*.tpl. A variable is computed only if it is used, and has a cost limit of its own.
  variables:
    {{- range list "annotations" "probes" "sizes" "container" "skips" }}
    {{- include (print "grpc-health-sidecar-policy.cel." .) $s | nindent 4 }}
    {{- end }}
  mutations:
    {{- range list "first" "second" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          {{- include (print "grpc-health-sidecar-policy.patch." .) $s | nindent 10 }}
    {{- end }}
{{- end }}
