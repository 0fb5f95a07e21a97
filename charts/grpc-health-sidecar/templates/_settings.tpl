{{/* Adds to STATE: settings (the user's, and the defaults that follow from other values) and ports. */}}
{{- define "grpc-health-sidecar.internal.loadSettings" -}}
  {{- $v := .values -}}
  {{- $settings := dict -}}
  {{- range $key, $value := $v.settings -}}
    {{- if not (or (kindIs "invalid" $value) (has (toJson $value) (list "\"\"" "[]" "{}"))) -}}
      {{- if hasKey $settings (kebabcase $key) -}}
        {{- fail (printf "grpc-health-sidecar: settings has %s in two spellings; keep one" (kebabcase $key)) -}}
      {{- end -}}
      {{- $_ := set $settings (kebabcase $key) $value -}}
    {{- end -}}
  {{- end -}}

  {{- $timeouts := list -}}
  {{- range $name := keys ($v.appContainers | default (dict "" dict)) -}}
    {{- range $probe, $timing := include "grpc-health-sidecar.internal.timings" (list $ $name) | fromJson -}}
      {{- if eq (toString (dig "via" "sidecar" $timing)) "sidecar" -}}
        {{- $timeouts = append $timeouts ($timing.timeoutSeconds | default 1) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- $patience := first $timeouts | int64 -}}
  {{- range $timeouts }}{{ $patience = min $patience . }}{{ end -}}

  {{- $defaults := dict "listen" (printf ":%v" .rules.firstPort) "timeout" (printf "%dms" (mul $patience 800)) "wait-for-files" true "watchdog" .rules.watchdog -}}
  {{- if eq $v.probes.protocol "grpc" -}}
    {{- $_ := set $defaults "grpc-listen" (printf ":%v" .rules.grpcPort) -}}
  {{- end -}}
  {{- /* An ordinary container gets SIGTERM as soon as its hook ends, while the app still sleeps. */ -}}
  {{- if and (not $v.native) $v.preStopSleepSeconds -}}
    {{- $_ := set $defaults "drain-delay" (printf "%ds" (int64 $v.preStopSleepSeconds)) -}}
  {{- end -}}
  {{- range $key, $value := $defaults -}}
    {{- if not (hasKey $settings $key) }}{{ $_ := set $settings $key $value }}{{ end -}}
  {{- end -}}

  {{- $_ := set . "settings" $settings -}}
  {{- $_ = set . "patience" $patience -}}
  {{- $_ = set . "port" (include "grpc-health-sidecar.internal.port" (list "settings.listen" $settings.listen) | atoi) -}}
  {{- $_ = set . "grpcPort" 0 -}}
  {{- $grpcListen := get $settings "grpc-listen" -}}
  {{- if include "grpc-health-sidecar.internal.on" $grpcListen -}}
    {{- $_ = set . "grpcPort" (include "grpc-health-sidecar.internal.port" (list "settings.grpc-listen" $grpcListen) | atoi) -}}
  {{- end -}}
{{- end -}}

{{/* (list NAME VALUE): a setting as the text of its variable. */}}
{{- define "grpc-health-sidecar.internal.variable" -}}
  {{- $header := hasPrefix "rpc-header" (first .) -}}
  {{- $value := last . -}}
  {{- $parts := list -}}
  {{- range $entry := ternary $value (list $value) (kindIs "slice" $value) -}}
    {{- if kindIs "map" $entry -}}
      {{- range $key, $each := $entry -}}
        {{- $parts = append $parts (print $key (ternary ": " "=" $header) (include "grpc-health-sidecar.internal.text" $each)) -}}
      {{- end -}}
    {{- else -}}
      {{- $parts = append $parts (include "grpc-health-sidecar.internal.text" $entry) -}}
    {{- end -}}
  {{- end -}}
  {{- if $header -}}
    {{- join "\n" $parts -}}
  {{- else if has "" $parts -}}
    {{- /* The empty service counts only in quotes. */ -}}
    {{- toJson $parts -}}
  {{- else -}}
    {{- join "," $parts -}}
  {{- end -}}
{{- end -}}

{{/* The container's env. The pod's address and the user's come first, so that a setting may say $(NAME). */}}
{{- define "grpc-health-sidecar.internal.env" -}}
  {{- $podIp := dict "name" .rules.podIpVariable "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP")) -}}
  {{- $extra := list -}}
  {{- range .values.extraEnv -}}
    {{- $entry := deepCopy . -}}
    {{- if hasKey . "value" -}}
      {{- $_ := set $entry "value" (include "grpc-health-sidecar.internal.text" .value) -}}
    {{- end -}}
    {{- $extra = append $extra $entry -}}
    {{- if eq .name $.rules.podIpVariable }}{{ $podIp = dict }}{{ end -}}
  {{- end -}}
  {{- with $podIp }}{{ $extra = prepend $extra . }}{{ end -}}
  {{- $env := $extra -}}
  {{- range $key, $value := .settings -}}
    {{- $name := printf "SIDECAR_%s" ($key | upper | replace "-" "_") -}}
    {{- /* The kubelet would read any other $ as the start of a reference or an escape. */ -}}
    {{- $text := include "grpc-health-sidecar.internal.variable" (list $key $value) | replace "$" "$$" -}}
    {{- range $extra -}}
      {{- if eq (upper .name) $name -}}
        {{- fail (printf "grpc-health-sidecar: extraEnv has %s, which the chart also sets; give it as settings.%s only" .name $key) -}}
      {{- end -}}
      {{- $text = replace (printf "$$(%s)" .name) (printf "$(%s)" .name) $text -}}
    {{- end -}}
    {{- $env = append $env (dict "name" $name "value" $text) -}}
  {{- end -}}
  {{- toYaml $env -}}
{{- end -}}
