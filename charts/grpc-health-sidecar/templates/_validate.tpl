{{/* Refuses values that the API server would accept, but that would break the pod. */}}
{{- define "grpc-health-sidecar.internal.validate" -}}
  {{- include "grpc-health-sidecar.internal.validateResources" . -}}
  {{- include "grpc-health-sidecar.internal.validateSettings" . -}}
  {{- include "grpc-health-sidecar.internal.validateListeners" . -}}
  {{- include "grpc-health-sidecar.internal.validateChecks" . -}}
{{- end -}}

{{- define "grpc-health-sidecar.internal.validateSettings" -}}
  {{- range $key, $value := pick .settings "timeout" "cache-ttl" "refresh-interval" "header-timeout" "idle-timeout" "drain-delay" "watchdog" -}}
    {{- if or (not (has $key (list "refresh-interval" "watchdog"))) (include "grpc-health-sidecar.internal.on" $value) -}}
      {{- $seconds := include "grpc-health-sidecar.internal.seconds" (list (printf "settings.%s" $key) $value) | float64 -}}
      {{- if and (eq $key "watchdog") (lt $seconds 1.0) -}}
        {{- fail (printf "grpc-health-sidecar: settings.watchdog is %v; it must be at least 1s, or off" $value) -}}
      {{- else if and (lt $seconds 0.001) (not (has $key (list "cache-ttl" "drain-delay"))) -}}
        {{- fail (printf "grpc-health-sidecar: settings.%s is %v; it must be at least 1ms" $key $value) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- $flag := list "true" "t" "yes" "y" "on" "1" "enabled" "false" "f" "no" "n" "off" "0" "disabled" -}}
  {{- $level := list "serving" "responding" "connected" "none" -}}
  {{- range $key, $words := dict
      "tls" $flag "tls-no-verify" $flag "spiffe" $flag "wait-for-files" $flag
      "liveness-require" $level "readiness-require" $level "startup-require" $level
      "log-level" (list "debug" "info" "warn" "warning" "error") "log-format" (list "text" "json")
  -}}
    {{- with include "grpc-health-sidecar.internal.text" (get $.settings $key) -}}
      {{- if not (or (has (trim . | lower) $words) (contains "$(" .)) -}}
        {{- fail (printf "grpc-health-sidecar: settings.%s is %q; write one of %s" $key . (join ", " $words)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- define "grpc-health-sidecar.internal.validateListeners" -}}
  {{- $probes := .values.probes -}}
  {{- $hosts := dict -}}
  {{- $ports := dict "listen" .port "grpc-listen" .grpcPort -}}
  {{- range $key, $port := $ports -}}
    {{- if $port -}}
      {{- $_ := set $hosts $key (include "grpc-health-sidecar.internal.host" (list (print "settings." $key) (get $.settings $key) "(http|tcp|grpc)://")) -}}
    {{- end -}}
  {{- end -}}
  {{- range .checks -}}
    {{- $target := include "grpc-health-sidecar.internal.text" .target | trim -}}
    {{- /* Any variable but the pod's address may hold the port too. */ -}}
    {{- $hasVariable := contains "$(" (replace (printf "$(%s)" $.rules.podIpVariable) "" $target) -}}
    {{- if not (or $hasVariable (regexMatch "^$|^(?i:unix(-abstract)?:)" $target)) -}}
      {{- $what := ternary "settings.target" (printf "the target of the check %q" .name) (empty $.values.checks) -}}
      {{- $port := include "grpc-health-sidecar.internal.port" (list $what $target) | atoi -}}
      {{- $host := include "grpc-health-sidecar.internal.host" (list $what $target "grpcs?://|dns:(///)?") -}}
      {{- range $key, $own := $hosts -}}
        {{- if and (eq $port (get $ports $key)) (has $host (list "any" "loopback")) (has $own (list "any" "loopback")) -}}
          {{- fail (printf "grpc-health-sidecar: settings.%s has the port %d, which is the app's own; choose another" $key $port) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- if and (eq $hosts.listen "loopback") (not $probes.host) -}}
    {{- fail (printf "grpc-health-sidecar: settings.listen is on loopback, but the kubelet asks the pod's address; write \":%d\", or in a hostNetwork pod set probes.host" .port) -}}
  {{- end -}}
  {{- if eq .port .grpcPort -}}
    {{- fail (printf "grpc-health-sidecar: listen and grpc-listen both have the port %d; change one under settings" .port) -}}
  {{- end -}}
  {{- if eq $probes.protocol "grpc" -}}
    {{- if or (not .grpcPort) (eq (get $hosts "grpc-listen") "loopback") -}}
      {{- fail "grpc-health-sidecar: probes.protocol is grpc, so the kubelet must reach grpc-listen on the pod's address; remove settings.grpc-listen, or write \":PORT\"" -}}
    {{- end -}}
  {{- else if hasKey .settings "listen-tls-client-ca" -}}
    {{- fail "grpc-health-sidecar: settings.listen-tls-client-ca locks out the kubelet, which has no client certificate; set probes.protocol to grpc" -}}
  {{- end -}}
{{- end -}}

{{- define "grpc-health-sidecar.internal.validateChecks" -}}
  {{- $names := list -}}
  {{- $joined := list -}}
  {{- range .checks -}}
    {{- if has .name $names -}}
      {{- fail (printf "grpc-health-sidecar: two checks have the name %q; rename one" .name) -}}
    {{- end -}}
    {{- $names = append $names .name -}}
    {{- $joined = concat $joined .probes -}}
  {{- end -}}

  {{- range .checks | default (list .settings) -}}
    {{- $what := ternary (printf "the timeout of the check %q" (toString .name)) "settings.timeout" (not (empty $.values.checks)) -}}
    {{- $seconds := include "grpc-health-sidecar.internal.seconds" (list $what .timeout) | float64 -}}
    {{- /* With refresh-interval a probe does not wait for the check. */ -}}
    {{- if and (ge $seconds (float64 $.patience)) (not (include "grpc-health-sidecar.internal.on" (get . "refresh-interval"))) -}}
      {{- fail (printf "grpc-health-sidecar: %s is %v, but the kubelet gives up after %ds; lower it, raise timeoutSeconds of each probe under probes, or set refresh-interval" $what .timeout $.patience) -}}
    {{- end -}}
  {{- end -}}

  {{- if .values.checks -}}
    {{- range keys (pick .settings "service" "startup-service" "readiness-service" "liveness-service") -}}
      {{- fail (printf "grpc-health-sidecar: checks replaces settings.%s; name the service in a check, and remove the setting" .) -}}
    {{- end -}}
    {{- range $probe := list "startup" "readiness" "liveness" -}}
      {{- if not (or (has $probe $joined) (eq (get $.settings (printf "%s-require" $probe) | toString | lower) "none")) -}}
        {{- fail (printf "grpc-health-sidecar: no check joins the %s probe; add %s to a check's probes, or set settings.%s-require to none" $probe $probe $probe) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- range $container, $own := .values.appContainers -}}
    {{- if not $names -}}
      {{- fail "grpc-health-sidecar: appContainers cannot see the checks in settings.config; list them under checks instead" -}}
    {{- end -}}
    {{- range $own.checks -}}
      {{- if not (has (include "grpc-health-sidecar.internal.text" .) $names) -}}
        {{- fail (printf "grpc-health-sidecar: appContainers.%s.checks has %q, which is not a check; choose among %s" $container (toString .) (join ", " $names)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
