{{/*
Takes the root. Gives `container` and `volumes` as YAML: the sidecar that the values make by
themselves, before a pod has added its own settings and sizes.
*/}}
{{- define "grpc-health-sidecar-policy.plainPod" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- $container := include "grpc-health-sidecar.internal.container" $s | fromYamlArray | first -}}
  {{- /* They mean nothing to the sidecar, and a pod whose `os` is linux is invalid with them. */ -}}
  {{- $_ := unset ($container.securityContext | default dict) "windowsOptions" -}}
  {{- $resources := dict -}}
  {{- range $side, $sizes := pick $container.resources "requests" "limits" -}}
    {{- $_ = set $resources $side (pick $sizes "cpu" "memory") -}}
  {{- end -}}
  {{- $_ = set $container "resources" $resources -}}
  {{- if eq (toJson $container.securityContext.runAsUser) "0" -}}
    {{- $_ = set $container.securityContext "runAsNonRoot" false -}}
  {{- end -}}
  {{- $volumes := include "grpc-health-sidecar.volumes" . | fromYamlArray -}}
  {{- toYaml (dict "container" $container "volumes" $volumes) -}}
{{- end -}}

{{/*
Takes (list ROOT STATE). Fills STATE as the library's `load` does, and adds:

  rules      what _names.tpl holds
  defaults   what holds where no annotation says otherwise, as text by the annotation's name
  sizes      the values' requests and limits, as text by the annotation's name
  mounted    for each Secret and for the config file: option, volume, mount and settings
  ownMounts  the name and path of each mount that needs no annotation, less extraVolumeMounts
  container  the library's container, less what an annotation can change
  volumes    those that every pod gets
*/}}
{{- define "grpc-health-sidecar-policy.load" -}}
  {{- $s := last . -}}
  {{- /* Secrets and the sleep are decided for each pod, so the library reads a copy without them. */ -}}
  {{- $root := omit (first .) "Values" -}}
  {{- $_ := set $root "Values" (deepCopy (first .).Values) -}}
  {{- $v := index $root.Values "grpc-health-sidecar" -}}
  {{- include "grpc-health-sidecar-policy.refuseUnfit" $v -}}

  {{- $defaults := dict "native" (toString $v.native) "keep-liveness" (toString $root.Values.keepLiveness)
      "pre-stop-sleep" (toString (int64 $v.preStopSleepSeconds)) -}}
  {{- $_ = set $v "preStopSleepSeconds" 0 -}}
  {{- $mounted := list -}}
  {{- /* The library is asked for one mount at a time. That of `checks`, the config file, has no Secret. */ -}}
  {{- range $option, $key := dict "ca-secret" "ca" "client-certificate-secret" "clientCertificate" "token-secret" "token" "config" "" -}}
    {{- $one := dict "settings" dict "values" (dict "name" $v.name "checks" (not $key) "secrets" dict) -}}
    {{- with $key -}}
      {{- $secret := get $v.secrets . -}}
      {{- with $secret.name }}{{ $_ := set $defaults $option . }}{{ end -}}
      {{- $name := dict "$cel" (printf "variables.given[?'%s'].orValue('')" $option) -}}
      {{- $_ := set $one.values.secrets . (merge (dict "name" $name) (omit $secret "name")) -}}
      {{- $_ = set $secret "name" "" -}}
    {{- end -}}
    {{- include "grpc-health-sidecar.internal.loadMounts" $one -}}
    {{- $mount := first $one.mounts -}}
    {{- $mounted = append $mounted (dict "option" $option "settings" $one.settings
        "volume" (merge (dict "name" $mount.name) $mount.source)
        "mount" (dict "name" $mount.name "mountPath" $mount.path "readOnly" true)) -}}
  {{- end -}}

  {{- include "grpc-health-sidecar.internal.load" (list $root $s) -}}
  {{- if $s.enabled -}}
    {{- $plain := include "grpc-health-sidecar-policy.plainPod" $root | fromYaml -}}
    {{- $container := $plain.container -}}
    {{- $given := list -}}
    {{- range keys $v.settings }}{{ $given = append $given (kebabcase .) }}{{ end -}}
    {{- $extra := int (sub (len $container.env) (len $s.settings)) -}}
    {{- range slice $container.env $extra -}}
      {{- $name := trimPrefix "SIDECAR_" .name | lower | replace "_" "-" -}}
      {{- /* The library's own choice of these two follows from probes that the policy does not write. */ -}}
      {{- if or (has $name $given) (not (has $name (list "listen" "timeout"))) }}{{ $_ := set $defaults $name .value }}{{ end -}}
    {{- end -}}
    {{- $_ = set $container "env" (slice $container.env 0 $extra) -}}
    {{- if $defaults.listen }}{{ $_ := set $defaults "listen" (printf ":%d" $s.port) }}{{ end -}}
    {{- $_ = set $defaults "image" $container.image -}}
    {{- $_ = set $defaults "image-pull-policy" ($container.imagePullPolicy | default "IfNotPresent") -}}
    {{- range $option, $key := dict "run-as-user" "runAsUser" "run-as-group" "runAsGroup" -}}
      {{- $_ = set $defaults $option (include "grpc-health-sidecar.internal.text" (get $container.securityContext $key) | default "none") -}}
      {{- $_ = unset $container.securityContext $key -}}
    {{- end -}}
    {{- $sizes := dict -}}
    {{- range $side := list "request" "limit" -}}
      {{- range $resource := list "cpu" "memory" -}}
        {{- $size := get (get ($v.resources | default dict) (print $side "s") | default dict) $resource -}}
        {{- $_ = set $sizes (print $resource "-" $side) (include "grpc-health-sidecar.internal.text" $size | default "none") -}}
      {{- end -}}
    {{- end -}}

    {{- $ownMounts := $s.mounts -}}
    {{- range $mounted -}}
      {{- if or (eq .option "config") (hasKey $defaults .option) -}}
        {{- $ownMounts = append $ownMounts (dict "name" .mount.name "path" .mount.mountPath) -}}
      {{- end -}}
    {{- end -}}

    {{- $_ = set $s "rules" (include "grpc-health-sidecar-policy.names" . | fromJson) -}}
    {{- $_ = set $s "defaults" $defaults -}}
    {{- $_ = set $s "sizes" $sizes -}}
    {{- $_ = set $s "mounted" $mounted -}}
    {{- $_ = set $s "ownMounts" $ownMounts -}}
    {{- $_ = set $s "container" $container -}}
    {{- $_ = set $s "volumes" $plain.volumes -}}
  {{- end -}}
{{- end -}}

{{/* Takes the library's values, and fails on those that describe one app. */}}
{{- define "grpc-health-sidecar-policy.refuseUnfit" -}}
  {{- $unfit := dict "checks" .checks "appContainers" .appContainers
      "probes.protocol" (ne .probes.protocol "http") "probes.host" .probes.host
      "probes.liveness.via" (ne (toString .probes.liveness.via) "sidecar")
      "secrets.listenCertificate" .secrets.listenCertificate.name "podMonitor" .podMonitor.enabled "alerts" .alerts.enabled -}}
  {{- range $key, $value := .settings -}}
    {{- $_ := set $unfit (print "settings." $key) (and $value (regexMatch "^(target|config|listen-tls-.*)$" (kebabcase $key))) -}}
  {{- end -}}
  {{- range $key, $isSet := $unfit -}}
    {{- if $isSet -}}
      {{- fail (printf "grpc-health-sidecar-policy: %s cannot apply to every pod; remove it, and see docs/policy.md for the values that can" $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
