{{/* Takes the root. Gives `container` and `volumes` as YAML: the library's sidecar, as any pod can have it. */}}
{{- define "grpc-health-sidecar-policy.libraryPod" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- $container := include "grpc-health-sidecar.internal.container" $s | fromYamlArray | first -}}
  {{- /* They mean nothing to the sidecar, and a pod whose `os` is linux is invalid with them. */ -}}
  {{- $_ := unset ($container.securityContext | default dict) "windowsOptions" -}}
  {{- $resources := dict -}}
  {{- range $side, $sizes := pick ($container.resources | default dict) "requests" "limits" -}}
    {{- $_ = set $resources $side (pick $sizes "cpu" "memory") -}}
  {{- end -}}
  {{- $_ = set $container "resources" $resources -}}
  {{- $volumes := include "grpc-health-sidecar.volumes" . | fromYamlArray -}}
  {{- toYaml (dict "container" $container "volumes" $volumes) -}}
{{- end -}}

{{/*
As libraryPod, in the form that the policy gives to a pod with one gRPC probe and no annotation.
The hooks try it. An image that is too old to read its SIDECAR_CONFIG refuses to start.
*/}}
{{- define "grpc-health-sidecar-policy.plainPod" -}}
  {{- $pod := include "grpc-health-sidecar-policy.libraryPod" . | fromYaml -}}
  {{- $config := toJson (dict "pod-probes" (list (dict "probe" "readiness" "target" "$(POD_IP):1"))) -}}
  {{- $_ := set $pod.container "env" (append $pod.container.env (dict "name" "SIDECAR_CONFIG" "value" $config)) -}}
  {{- if eq (toJson ($pod.container.securityContext).runAsUser) "0" -}}
    {{- $_ = set $pod.container.securityContext "runAsNonRoot" false -}}
  {{- end -}}
  {{- toYaml $pod -}}
{{- end -}}

{{/*
Takes (list ROOT STATE). Fills STATE as the library's `load` does, and adds:

  rules            what rules.json holds. `make generate` writes it, with tools/generate_rules.py
  defaults         what holds where no annotation says otherwise, as text by the annotation's name
  sizes            the values' requests and limits, as text by the annotation's name
  secrets          for each Secret that a pod may name: option, volume, mount and settings
  clashingSecrets  the options of those whose setting, volume or path the values use otherwise
  mayKnowAgent     whether the values may say where a SPIFFE agent is
  container        the library's container, less what an annotation can change
  volumes          those that every pod gets
*/}}
{{- define "grpc-health-sidecar-policy.load" -}}
  {{- $s := last . -}}
  {{- /* Secrets and the sleep are decided for each pod, so the library reads a copy without them. */ -}}
  {{- $root := omit (first .) "Values" -}}
  {{- $_ := set $root "Values" (deepCopy (first .).Values) -}}
  {{- $v := index $root.Values "grpc-health-sidecar" -}}
  {{- include "grpc-health-sidecar-policy.refuseUnfit" $v -}}

  {{- $_ = set $s "defaults" (dict "native" (toString $v.native) "keep-liveness" (toString $root.Values.keepLiveness)
      "pre-stop-sleep" (toString (int64 $v.preStopSleepSeconds))) -}}
  {{- $_ = set $v "preStopSleepSeconds" 0 -}}
  {{- include "grpc-health-sidecar-policy.takeSecrets" (list $v $s) -}}
  {{- include "grpc-health-sidecar.internal.load" (list $root $s) -}}
  {{- if $s.enabled -}}
    {{- $_ = set $s "rules" ($root.Files.Get "rules.json" | fromJson) -}}
    {{- include "grpc-health-sidecar-policy.loadContainer" $s -}}
    {{- include "grpc-health-sidecar-policy.loadSizes" $s -}}
    {{- include "grpc-health-sidecar-policy.loadClashingSecrets" $s -}}
  {{- end -}}
{{- end -}}

{{/* Takes (list VALUES STATE). Adds `secrets` to STATE, and moves their names from VALUES to `defaults`. */}}
{{- define "grpc-health-sidecar-policy.takeSecrets" -}}
  {{- $v := first . -}}
  {{- $s := last . -}}
  {{- $secrets := list -}}
  {{- range $option, $key := dict "ca-secret" "ca" "client-certificate-secret" "clientCertificate" "token-secret" "token" -}}
    {{- $secret := get $v.secrets $key -}}
    {{- with $secret.name }}{{ $_ := set $s.defaults $option . }}{{ end -}}
    {{- $_ := set $secret "name" "" -}}
    {{- /* The library is asked for the mount of this Secret alone, with CEL in place of its name. */ -}}
    {{- $name := dict "$cel" (printf "variables.given[?'%s'].orValue('')" $option) -}}
    {{- $one := dict "settings" dict "values" (dict "name" $v.name "secrets" (dict $key (merge (dict "name" $name) (omit $secret "name")))) -}}
    {{- include "grpc-health-sidecar.internal.loadMounts" $one -}}
    {{- $mount := first $one.mounts -}}
    {{- $secrets = append $secrets (dict "option" $option "settings" $one.settings
        "volume" (merge (dict "name" $mount.name) $mount.source)
        "mount" (dict "name" $mount.name "mountPath" $mount.path "readOnly" true)) -}}
  {{- end -}}
  {{- $_ := set $s "secrets" $secrets -}}
{{- end -}}

{{/* Adds `container` and `volumes` to STATE, and moves to `defaults` what an annotation can change. */}}
{{- define "grpc-health-sidecar-policy.loadContainer" -}}
  {{- $pod := include "grpc-health-sidecar-policy.libraryPod" .root | fromYaml -}}
  {{- $container := $pod.container -}}
  {{- $given := list -}}
  {{- range keys .values.settings }}{{ $given = append $given (kebabcase .) }}{{ end -}}
  {{- /* The settings are the last of the variables. */ -}}
  {{- $others := int (sub (len $container.env) (len .settings)) -}}
  {{- range slice $container.env $others -}}
    {{- $name := trimPrefix "SIDECAR_" .name | lower | replace "_" "-" -}}
    {{- /* The library's own choice of these two follows from probes that the policy does not write. */ -}}
    {{- if or (has $name $given) (not (has $name (list "listen" "timeout"))) }}{{ $_ := set $.defaults $name .value }}{{ end -}}
  {{- end -}}
  {{- $_ := set $container "env" (slice $container.env 0 $others) -}}
  {{- if .defaults.listen }}{{ $_ = set .defaults "listen" (printf ":%d" .port) }}{{ end -}}
  {{- $_ = set .defaults "image" $container.image -}}
  {{- $_ = set .defaults "image-pull-policy" ($container.imagePullPolicy | default "IfNotPresent") -}}
  {{- range $option, $key := dict "run-as-user" "runAsUser" "run-as-group" "runAsGroup" -}}
    {{- $_ = set $.defaults $option (include "grpc-health-sidecar.internal.text" (get $container.securityContext $key) | default "none") -}}
    {{- $_ = unset $container.securityContext $key -}}
  {{- end -}}
  {{- $_ = set . "container" $container -}}
  {{- $_ = set . "volumes" $pod.volumes -}}

  {{- $mayKnowAgent := or (hasKey .defaults "spiffe-socket") (not (empty .values.extraEnvFrom)) -}}
  {{- range .values.extraEnv }}{{ if eq .name "SPIFFE_ENDPOINT_SOCKET" }}{{ $mayKnowAgent = true }}{{ end }}{{ end -}}
  {{- $_ = set . "mayKnowAgent" $mayKnowAgent -}}
{{- end -}}

{{- define "grpc-health-sidecar-policy.loadSizes" -}}
  {{- $_ := set . "sizes" dict -}}
  {{- range $side := list "request" "limit" -}}
    {{- range $resource := list "cpu" "memory" -}}
      {{- $size := get (get ($.values.resources | default dict) (print $side "s") | default dict) $resource -}}
      {{- $_ = set $.sizes (print $resource "-" $side) (include "grpc-health-sidecar.internal.text" $size | default "none") -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Adds `clashingSecrets` to STATE. */}}
{{- define "grpc-health-sidecar-policy.loadClashingSecrets" -}}
  {{- $used := keys .defaults -}}
  {{- range .values.extraVolumes }}{{ $used = append $used .name }}{{ end -}}
  {{- range .values.extraVolumeMounts }}{{ $used = append $used .mountPath }}{{ end -}}
  {{- $_ := set . "clashingSecrets" list -}}
  {{- range $secret := .secrets -}}
    {{- range concat (keys .settings) (list .mount.name .mount.mountPath) -}}
      {{- if has . $used }}{{ $_ = set $ "clashingSecrets" (append $.clashingSecrets $secret.option | uniq) }}{{ end -}}
    {{- end -}}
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
