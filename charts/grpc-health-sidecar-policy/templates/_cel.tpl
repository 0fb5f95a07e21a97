{{/*
A value as a CEL literal, in which text stays text. (dict "$cel" SOURCE) stands for an expression.
The values of a literal must be of one type, so any that may differ are wrapped in dyn().
*/}}
{{- define "grpc-health-sidecar-policy.cel" -}}
  {{- if and (kindIs "map" .) (hasKey . "$cel") -}}
    {{- get . "$cel" -}}
  {{- else if or (kindIs "map" .) (kindIs "slice" .) -}}
    {{- $form := "%s" -}}
    {{- range . }}{{ if and (gt (len $) 1) (not (kindIs "string" .)) }}{{ $form = "dyn(%s)" }}{{ end }}{{ end -}}
    {{- $items := list -}}
    {{- range $key, $value := . -}}
      {{- $item := printf $form (include "grpc-health-sidecar-policy.cel" $value) -}}
      {{- $items = append $items (ternary (printf "%s: %s" (toJson $key) $item) $item (kindIs "map" $)) -}}
    {{- end -}}
    {{- $text := join ", " $items -}}
    {{- if gt (len $text) 100 }}{{ $text = join ",\n" $items | nindent 2 }}{{ end -}}
    {{- printf (ternary "{%s}" "[%s]" (kindIs "map" .)) $text -}}
  {{- else -}}
    {{- toJson . -}}
  {{- end -}}
{{- end -}}
