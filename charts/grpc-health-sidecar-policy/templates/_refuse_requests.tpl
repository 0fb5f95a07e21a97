{{/*
Fails if the sidecar requests more than any node has. The preflight's pod would be Pending, and Helm
would say only that it had waited too long. Takes the root.
*/}}
{{- define "grpc-health-sidecar-policy.refuseOversizedRequests" -}}
  {{- $amount := "grpc-health-sidecar.internal.amount" -}}
  {{- $sizes := (include "grpc-health-sidecar-policy.plainPod" . | fromYaml).container.resources -}}
  {{- $nodes := (lookup "v1" "Node" "" "").items -}}
  {{- range $resource := list "cpu" "memory" -}}
    {{- $request := dig "requests" $resource 0 $sizes -}}
    {{- $wanted := include $amount (list $resource $request) | float64 -}}
    {{- $most := 0.0 -}}
    {{- $mostAsWritten := "" -}}
    {{- range $nodes -}}
      {{- $written := dig "status" "allocatable" $resource "0" . -}}
      {{- $allocatable := include $amount (list $resource $written) | float64 -}}
      {{- if gt $allocatable $most }}{{ $most = $allocatable }}{{ $mostAsWritten = $written }}{{ end -}}
    {{- end -}}
    {{- if and $most (gt $wanted $most) -}}
      {{- fail (printf "grpc-health-sidecar-policy: resources.requests.%s is %v, and the largest node has %s, so no pod with the sidecar could be scheduled. Check its unit, as in 100m of cpu or 64Mi of memory" $resource $request $mostAsWritten) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
