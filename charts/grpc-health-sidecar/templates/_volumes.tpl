{{/* Entries for the pod's `volumes`. */}}
{{- define "grpc-health-sidecar.volumes" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- $volumes := list -}}
  {{- range $s.mounts -}}
    {{- $volumes = append $volumes (merge (dict "name" .name) .source) -}}
  {{- end -}}
  {{- with and $s.enabled (concat $volumes ($s.values.extraVolumes | default list)) }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{/* Adds to STATE: mounts, and the settings that point at their files. */}}
{{- define "grpc-health-sidecar.internal.loadMounts" -}}
  {{- $_ := set . "mounts" list -}}
  {{- $secrets := .values.secrets | default dict -}}
  {{- range $each := list
      (list "ca" "ca" (list "key" "ca.crt" "tls-ca-cert"))
      (list "clientCertificate" "client" (list "certificateKey" "tls.crt" "tls-client-cert") (list "privateKeyKey" "tls.key" "tls-client-key"))
      (list "listenCertificate" "listen" (list "certificateKey" "tls.crt" "listen-tls-cert") (list "privateKeyKey" "tls.key" "listen-tls-key"))
      (list "token" "token" (list "key" "token" "rpc-header-file"))
  -}}
    {{- $secret := get $secrets (first $each) | default dict -}}
    {{- if $secret.name -}}
      {{- $directory := printf "/etc/grpc-health-sidecar/%s" (index $each 1) -}}
      {{- $items := list -}}
      {{- range slice $each 2 -}}
        {{- $items = append $items (dict "key" (get $secret (first .)) "path" (index . 1)) -}}
        {{- $setting := last . -}}
        {{- $value := printf "%s/%s" $directory (index . 1) -}}
        {{- if eq $setting "rpc-header-file" -}}
          {{- $value = list (printf "%s:" $secret.header) $secret.scheme $value | compact | join " " -}}
          {{- with get $.settings $setting -}}
            {{- $value = list (include "grpc-health-sidecar.internal.variable" (list $setting .)) $value -}}
          {{- end -}}
        {{- else if hasKey $.settings $setting -}}
          {{- fail (printf "grpc-health-sidecar: secrets.%s sets %s, which is also under settings; keep one" (first $each) $setting) -}}
        {{- end -}}
        {{- $_ := set $.settings $setting $value -}}
      {{- end -}}
      {{- /* Whole directories, since the kubelet never updates a subPath mount. */ -}}
      {{- $source := dict "secret" (dict "secretName" $secret.name "items" $items) -}}
      {{- $_ := set $ "mounts" (append $.mounts (dict "name" (printf "%s-%s" $.values.name (index $each 1)) "path" $directory "source" $source)) -}}
    {{- end -}}
  {{- end -}}

  {{- $spiffe := .values.spiffe | default dict -}}
  {{- if or $spiffe.csiDriver $spiffe.hostPath -}}
    {{- if or (and $spiffe.csiDriver $spiffe.hostPath) (hasKey .settings "spiffe-socket") -}}
      {{- fail "grpc-health-sidecar: spiffe.csiDriver, spiffe.hostPath and settings.spiffe-socket each say where the agent is; keep one" -}}
    {{- end -}}
    {{- $directory := "/etc/grpc-health-sidecar/spiffe" -}}
    {{- $source := dict "csi" (dict "driver" $spiffe.csiDriver "readOnly" true) -}}
    {{- with $spiffe.hostPath }}{{ $source = dict "hostPath" (dict "path" . "type" "DirectoryOrCreate") }}{{ end -}}
    {{- $_ := set . "mounts" (append .mounts (dict "name" (printf "%s-spiffe" .values.name) "path" $directory "source" $source)) -}}
    {{- $_ = set .settings "spiffe-socket" (printf "unix://%s/%s" $directory $spiffe.socket) -}}
  {{- end -}}

  {{- if .values.checks -}}
    {{- if .settings.config -}}
      {{- fail "grpc-health-sidecar: checks makes the config file, and settings.config names another; keep one" -}}
    {{- end -}}
    {{- $directory := "/etc/grpc-health-sidecar/config" -}}
    {{- $field := dict "fieldPath" (printf "metadata.annotations['%s/config']" .values.name) -}}
    {{- $source := dict "downwardAPI" (dict "items" (list (dict "path" "config.yaml" "fieldRef" $field))) -}}
    {{- $_ := set . "mounts" (append .mounts (dict "name" (printf "%s-config" .values.name) "path" $directory "source" $source)) -}}
    {{- $_ = set .settings "config" (printf "%s/config.yaml" $directory) -}}
  {{- end -}}
{{- end -}}

{{/*
Adds to STATE's mounts an empty volume in the place of the service account's token. The token stays
if the values name its directory, or if the checks are in a file that the chart cannot read.
*/}}
{{- define "grpc-health-sidecar.internal.hideToken" -}}
  {{- $given := toJson (pick .values "settings" "checks" "extraEnv" "extraVolumeMounts") -}}
  {{- $ownFile := and .settings.config (not .values.checks) -}}
  {{- if not (or (contains .rules.tokenMention $given) $ownFile) -}}
    {{- $name := printf "%s-%s" .values.name .rules.noTokenVolume -}}
    {{- $_ := set . "mounts" (append .mounts (dict "name" $name "path" .rules.tokenDirectory "source" (dict "downwardAPI" dict))) -}}
  {{- end -}}
{{- end -}}
