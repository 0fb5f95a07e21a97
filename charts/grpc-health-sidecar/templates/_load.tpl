{{/*
Reads a fragment's argument: the root context, or a dict of "root" and options.
Takes (list ARGUMENT STATE), and fills the dict STATE with:

  root, options  as given
  rules          what the chart shares with inject and the policy: see _rules.tpl
  alias, values  the dependency's name in the parent chart, and its values
  enabled        whether the fragments add anything
  image          the chart's image, under the global one
  settings       every setting that the sidecar gets, by its name with dashes
  checks         a dict of name, probes, timeout, refresh-interval and target for each check
  patience       the shortest timeoutSeconds of the probes that ask the sidecar
  resources      the values', with a quantity in place of `auto`
  port, grpcPort the listeners' ports; grpcPort is 0 when off
  mounts         a dict of name, path and volume source for each of the sidecar's volumes

Templates named *.internal.* are not for other charts to call.
*/}}
{{- define "grpc-health-sidecar.internal.load" -}}
  {{- $argument := first . -}}
  {{- $s := last . -}}
  {{- $options := dict -}}
  {{- $root := $argument -}}
  {{- if and (kindIs "map" $argument) (hasKey $argument "root") -}}
    {{- $options = $argument -}}
    {{- $root = $argument.root -}}
  {{- end -}}
  {{- if not (and (kindIs "map" $root) (hasKey $root "Subcharts")) -}}
    {{- fail "grpc-health-sidecar: pass the root context to each fragment: $, or (dict \"root\" $ ...)" -}}
  {{- end -}}
  {{- range keys (omit $options "root" "alias" "container" "selector") -}}
    {{- fail (printf "grpc-health-sidecar: unknown option %q; the options are root, alias, container and selector" .) -}}
  {{- end -}}

  {{- $aliases := list -}}
  {{- range $alias, $chart := $root.Subcharts -}}
    {{- if index $chart.Chart.Annotations "grpc-health-sidecar/library" -}}
      {{- $aliases = append $aliases $alias -}}
    {{- end -}}
  {{- end -}}
  {{- $alias := $options.alias | default (ternary (first $aliases) "" (eq (len $aliases) 1)) -}}
  {{- if not (has $alias $aliases) -}}
    {{- fail (printf "grpc-health-sidecar: say which dependency is meant, with (dict \"root\" $ \"alias\" NAME); this chart has %v" $aliases) -}}
  {{- end -}}

  {{- $_ := set $s "root" $root -}}
  {{- $_ = set $s "options" $options -}}
  {{- $_ = set $s "rules" (include "grpc-health-sidecar.internal.rules" . | fromJson) -}}
  {{- $_ = set $s "alias" $alias -}}
  {{- $_ = set $s "values" (index $root.Values $alias) -}}
  {{- $_ = set $s "enabled" (ne (toString $s.values.enabled) "false") -}}
  {{- $global := dig "global" "grpc-health-sidecar" dict $s.values | default dict -}}
  {{- $image := deepCopy $s.values.image -}}
  {{- /* The chart's own digest would pin the image that the global tag is meant to move. */ -}}
  {{- if ($global.image).tag }}{{ $_ = unset $image "digest" }}{{ end -}}
  {{- range $key, $value := $global.image }}{{ $_ = set $image $key $value }}{{ end -}}
  {{- $_ = set $s "image" $image -}}
  {{- include "grpc-health-sidecar.internal.loadSettings" $s -}}
  {{- if $s.enabled -}}
    {{- include "grpc-health-sidecar.internal.loadMounts" $s -}}
    {{- include "grpc-health-sidecar.internal.hideToken" $s -}}
    {{- include "grpc-health-sidecar.internal.loadChecks" $s -}}
    {{- include "grpc-health-sidecar.internal.loadResources" $s -}}
    {{- include "grpc-health-sidecar.internal.validate" $s -}}
  {{- end -}}
{{- end -}}
