{{/* The first version of the sidecar that understands what this policy gives it. */}}
{{- define "grpc-health-sidecar-policy.oldestImage" }}0.4.0{{ end -}}

{{/* A pattern for the tags of the releases before that. */}}
{{- define "grpc-health-sidecar-policy.oldTags" }}v?0[.][1-3][.]0(-minimal)?{{ end -}}

{{/* Takes the version of an image that is older than that. */}}
{{- define "grpc-health-sidecar-policy.imageIsTooOld" -}}
  {{- $oldest := include "grpc-health-sidecar-policy.oldestImage" . -}}
  grpc-health-sidecar-policy: the image is of version {{ . }}, and this policy needs {{ $oldest }} or later. Push a newer image, and name it with --set-string grpc-health-sidecar.image.tag=TAG
{{- end -}}

{{/* Takes the image's values. The API server accepts any text as an image, so it cannot do this. */}}
{{- define "grpc-health-sidecar-policy.refuseImage" -}}
  {{- /* This is the library's default, which `--reuse-values` also brings back from older releases. */ -}}
  {{- if eq .repository "grpc-health-sidecar" -}}
    {{- fail "grpc-health-sidecar-policy: image.repository is required. Add --set grpc-health-sidecar.image.repository=REPOSITORY, or keep the release's own values with --reset-then-reuse-values. If your nodes hold the image under the bare name grpc-health-sidecar, write library/grpc-health-sidecar" -}}
  {{- end -}}

  {{- $host := `([a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]+)?` -}}
  {{- $word := `[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*` -}}
  {{- if not (regexMatch (printf "^(%s/)?%s(/%s)*$" $host $word $word) .repository) -}}
    {{- fail (printf "grpc-health-sidecar-policy: image.repository is %q; write HOST/PATH in small letters, with no scheme and no tag" .repository) -}}
  {{- end -}}

  {{- $tag := include "grpc-health-sidecar.internal.text" .tag -}}
  {{- if not (regexMatch `^(\w[-.\w]{0,127})?$` $tag) -}}
    {{- fail (printf "grpc-health-sidecar-policy: image.tag is %q; a tag has only letters, digits, dots, dashes and underscores" $tag) -}}
  {{- end -}}

  {{- /*
  The preflight asks the image itself for its version. But `--reuse-values` brings back an older
  release's tag together with its `preflight: false`, so a tag in the form of a release's counts too.
  */ -}}
  {{- if and (not .digest) (regexMatch (printf "^%s$" (include "grpc-health-sidecar-policy.oldTags" .)) $tag) -}}
    {{- fail (include "grpc-health-sidecar-policy.imageIsTooOld" ($tag | trimPrefix "v" | trimSuffix "-minimal")) -}}
  {{- end -}}
{{- end -}}

{{/*
Fails if an upgrade keeps the image of a policy from before oldestImage. A digest, or a tag of the user's
own, does not tell its version, so this stands in for the preflight where that is off. Takes the root.
*/}}
{{- define "grpc-health-sidecar-policy.refuseKeptImage" -}}
  {{- $api := include "grpc-health-sidecar-policy.apiVersion" . -}}
  {{- $installed := "" -}}
  {{- range ((lookup $api "MutatingAdmissionPolicy" "" .Release.Name).spec).variables -}}
    {{- $installed = print $installed .expression -}}
  {{- end -}}
  {{- $image := (include "grpc-health-sidecar-policy.libraryPod" . | fromYaml).container.image -}}
  {{- /* A digest decides the image, whatever the tag before it. */ -}}
  {{- $same := regexFind "@.*" $image | default (toJson $image) -}}
  {{- /* It is `pod-probes` that an older image cannot read. */ -}}
  {{- if and (contains $same $installed) (not (contains "pod-probes" $installed)) -}}
    {{- fail (printf "grpc-health-sidecar-policy: this upgrade would keep the image %s, and this policy needs %s or later. Name a newer tag or digest. If that image is already new enough, add --set preflight=true, which checks its version" $image (include "grpc-health-sidecar-policy.oldestImage" .)) -}}
  {{- end -}}
{{- end -}}
