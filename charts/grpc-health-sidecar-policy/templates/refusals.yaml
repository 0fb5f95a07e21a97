{{- /*
Renders nothing. It stops Helm, before anything in the cluster has changed, on the mistakes that
neither the API server nor the preflight can name.
*/ -}}
{{- $s := dict -}}
{{- include "grpc-health-sidecar-policy.load" (list $ $s) -}}
{{- if $s.enabled -}}
  {{- include "grpc-health-sidecar-policy.refuseImage" $s.image -}}
  {{- if .Release.IsUpgrade }}{{ include "grpc-health-sidecar-policy.refuseLostRing" . }}{{ end -}}
  {{- if include "grpc-health-sidecar-policy.hasPreflight" . -}}
    {{- include "grpc-health-sidecar-policy.refuseOversizedRequests" . -}}
  {{- else if .Release.IsUpgrade -}}
    {{- include "grpc-health-sidecar-policy.refuseKeptImage" . -}}
  {{- end -}}
{{- end -}}
