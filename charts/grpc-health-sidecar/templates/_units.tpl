{{/* A scalar as it was typed. Helm reads numbers as floats, and would print 1000000 as 1e+06. */}}
{{- define "grpc-health-sidecar.internal.text" -}}
  {{- if kindIs "float64" . -}}{{ toJson . }}{{- else if not (kindIs "invalid" .) -}}{{ . }}{{- end -}}
{{- end -}}

{{/* A list, or comma-separated text, as a JSON list of text. */}}
{{- define "grpc-health-sidecar.internal.items" -}}
  {{- $items := list -}}
  {{- range ternary . (list .) (kindIs "slice" .) -}}
    {{- range splitList "," (include "grpc-health-sidecar.internal.text" .) -}}
      {{- $items = append $items (trim .) -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $items -}}
{{- end -}}

{{/* Not empty if a setting is given, and is not one of the words for off. */}}
{{- define "grpc-health-sidecar.internal.on" -}}
  {{- if and . (not (regexMatch "^(?i:off|none|false|f|no|n|disabled|\\+?([0.]+ *[a-zµμ]* *)+)$" (toString . | trim))) -}}on{{- end -}}
{{- end -}}

{{/* (list NAME DURATION) in seconds, read as sidecar/parsing/duration.py reads it. */}}
{{- define "grpc-health-sidecar.internal.seconds" -}}
  {{- $text := include "grpc-health-sidecar.internal.text" (last .) | lower | replace " " "" | trimPrefix "+" -}}
  {{- $number := "([0-9]+\\.?[0-9]*|\\.[0-9]+)" -}}
  {{- if regexMatch (printf "^%s$" $number) $text -}}{{- $text = printf "%ss" $text -}}{{- end -}}
  {{- $units := dict "ns" 1e-9 "us" 1e-6 "µs" 1e-6 "μs" 1e-6 "ms" 1e-3 "msec" 1e-3 -}}
  {{- range list "s" "sec" "secs" "second" "seconds" }}{{ $_ := set $units . 1 }}{{ end -}}
  {{- range list "m" "min" "mins" "minute" "minutes" }}{{ $_ := set $units . 60 }}{{ end -}}
  {{- range list "h" "hour" "hours" }}{{ $_ := set $units . 3600 }}{{ end -}}
  {{- if not (regexMatch (printf "^(%s(%s))+$" $number (keys $units | join "|")) $text) -}}
    {{- fail (printf "grpc-health-sidecar: %s is %q; write a duration such as 250ms, 2s or 1m30s, or a number of seconds" (first .) (toString (last .))) -}}
  {{- end -}}
  {{- $seconds := 0.0 -}}
  {{- range regexFindAll "[0-9.]+[^0-9.]+" $text -1 -}}
    {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[^0-9.]+" .))) -}}
  {{- end -}}
  {{- if gt $seconds 31536000.0 -}}
    {{- fail (printf "grpc-health-sidecar: %s is %q, which is more than a year" (first .) (toString (last .))) -}}
  {{- end -}}
  {{- $seconds -}}
{{- end -}}

{{/* (list NAME QUANTITY) as a number of bytes or cores. */}}
{{- define "grpc-health-sidecar.internal.amount" -}}
  {{- $text := include "grpc-health-sidecar.internal.text" (last .) -}}
  {{- $rules := include "grpc-health-sidecar.internal.rules" . | fromJson -}}
  {{- if not (regexMatch $rules.quantity $text) -}}
    {{- fail (printf "grpc-health-sidecar: %s is %q; write a quantity such as 128Mi or 100m" (first .) $text) -}}
  {{- end -}}
  {{- $number := regexFind $rules.quantityNumber $text -}}
  {{- mulf $number (get $rules.quantityUnits (trimPrefix $number $text)) -}}
{{- end -}}

{{/* (list NAME ADDRESS): the address's port. */}}
{{- define "grpc-health-sidecar.internal.port" -}}
  {{- $text := include "grpc-health-sidecar.internal.text" (last .) | trim | trimSuffix "/" -}}
  {{- $port := regexFind "(^|:|/)[0-9]{1,5}$" $text | trimAll ":/" | atoi -}}
  {{- if or (lt $port 1) (gt $port 65535) -}}
    {{- fail (printf "grpc-health-sidecar: %s is %q; write :PORT or HOST:PORT, with a port from 1 to 65535" (first .) $text) -}}
  {{- end -}}
  {{- $port -}}
{{- end -}}

{{/*
(list NAME ADDRESS SCHEMES): "any" for the pod's address or all of them, "loopback", or the host as written.
SCHEMES is a pattern for what may come before the host.
*/}}
{{- define "grpc-health-sidecar.internal.host" -}}
  {{- $text := include "grpc-health-sidecar.internal.text" (index . 1) | trim -}}
  {{- $host := regexReplaceAll (printf "^(%s)|(^|:)[0-9]+/?$" (last .)) (lower $text) "" -}}
  {{- if regexMatch "^([0-9]+/?|\\*|0\\.0\\.0\\.0|\\[[0:]+\\]|\\$\\(pod_ip\\))?$" $host -}}any
  {{- else if regexMatch "^(localhost\\.?|127(\\.[0-9]+){3}|\\[[0:]+:0*1\\])$" $host -}}loopback
  {{- else if regexMatch "^([a-z0-9_.-]+|\\[[^]]*:[^]]*\\]|.*\\$\\(.*)$" $host -}}{{ $host }}
  {{- else -}}
    {{- fail (printf "grpc-health-sidecar: %s is %q; write :PORT or HOST:PORT, with an IPv6 address in brackets" (first .) $text) -}}
  {{- end -}}
{{- end -}}
