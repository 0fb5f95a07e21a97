{{/*
`helm upgrade` with any --set forgets the values that were given before. This fails where a release
would then take another's ring, or leave its own namespaces with no policy. Takes the root.
*/}}
{{- define "grpc-health-sidecar-policy.refuseLostRing" -}}
  {{- $api := include "grpc-health-sidecar-policy.apiVersion" . -}}
  {{- $advice := "Give the release's values again, or add --reset-then-reuse-values" -}}
  {{- $ring := include "grpc-health-sidecar-policy.ring" . -}}
  {{- $own := lookup $api "MutatingAdmissionPolicyBinding" "" .Release.Name -}}
  {{- $oldRing := include "grpc-health-sidecar-policy.ringOf" $own -}}
  {{- if and $oldRing (ne $oldRing $ring) -}}
    {{- range (lookup $api "MutatingAdmissionPolicyBinding" "" "").items -}}
      {{- if eq (include "grpc-health-sidecar-policy.ringOf" .) $ring -}}
        {{- fail (printf "grpc-health-sidecar-policy: this upgrade would move the release to the ring %q, which %s has. %s" $ring .metadata.name $advice) -}}
      {{- end -}}
    {{- end -}}
    {{- /* Any ring but the default was asked for. */ -}}
    {{- if eq $ring "enabled" -}}
      {{- range (lookup "v1" "Namespace" "" "").items -}}
        {{- if eq (dig "metadata" "labels" "grpc-health-sidecar/inject" "" .) $oldRing -}}
          {{- fail (printf "grpc-health-sidecar-policy: this upgrade would fall back to the default ring, and new pods in %s would get no sidecar. %s. To leave the ring %q, relabel its namespaces first" .metadata.name $advice $oldRing) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
