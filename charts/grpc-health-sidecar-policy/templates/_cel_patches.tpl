{{/*
The policy's mutations, as lists of patches. They are not variables, since only a mutation may name
the type JSONPatch. docs/security.md lists every field that they touch, and a test holds them to it.
*/}}

{{/*
A mutation that fails is left out, and the pod is admitted. So the first marks the pod as skipped for
an error, and the mark stays only if the second fails. A copy of a pod may carry an old mark, which goes.
*/}}
{{- define "grpc-health-sidecar-policy.patch.first" -}}
{{- $label := include "grpc-health-sidecar-policy.path" (list "labels" .rules.skippedLabel) -}}
{{- $because := include "grpc-health-sidecar-policy.path" (list "annotations" .rules.skippedBecause) -}}
variables.concerned ?
  ['labels', 'annotations'].filter(key, !(key in object.metadata))
    .map(key, JSONPatch{op: 'add', path: '/metadata/' + key, value: {}})
  + [JSONPatch{op: 'add', path: {{ $label }}, value: 'error'}]
  + (!variables.hasRoom ? [] : [JSONPatch{op: 'add', path: {{ $because }},
    value: 'The policy failed on this pod, which may be too large for it; use inject.'}])
: ('{{ .rules.skippedLabel }}' in object.metadata.?labels.orValue({})
    ? [JSONPatch{op: 'remove', path: {{ $label }}}] : [])
  + ('{{ .rules.skippedBecause }}' in variables.annotations
    ? [JSONPatch{op: 'remove', path: {{ $because }}}] : [])
{{- end -}}

{{/* It is one mutation, so that a pod gets all of it or none. */}}
{{- define "grpc-health-sidecar-policy.patch.second" -}}
{{- $label := include "grpc-health-sidecar-policy.path" (list "labels" .rules.skippedLabel) -}}
{{- $because := include "grpc-health-sidecar-policy.path" (list "annotations" .rules.skippedBecause) -}}
!variables.concerned ? []
: size(variables.skip) > 0 ?
  [JSONPatch{op: 'add', path: {{ $label }}, value: variables.skip[0]}]
  + (!variables.hasRoom ? [] : [JSONPatch{op: 'add',
    path: {{ $because }}, value: variables.skip[1]}])
: [JSONPatch{op: 'remove', path: {{ $label }}}]
  + (!variables.hasRoom ? [] : [JSONPatch{op: 'remove', path: {{ $because }}}])
  + ['initContainers', 'volumes'].filter(key, !(key in object.spec))
    .map(key, JSONPatch{op: 'add', path: '/spec/' + key, value: []})
  + [JSONPatch{op: 'add', path: {{ include "grpc-health-sidecar-policy.path" (list "labels" .rules.presentLabel) }}, value: 'true'},
    JSONPatch{op: 'add', path: {{ include "grpc-health-sidecar-policy.path" (list "labels" .rules.addedByLabel) }}, value: 'policy'}]
  {{- range list "sidecar" "probes" "sleep" }}

  {{- include (print "grpc-health-sidecar-policy.patch." .) $ | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "grpc-health-sidecar-policy.patch.sidecar" -}}
// The sidecar.
+ [JSONPatch{op: 'add', path: variables.sidecarPath, value: variables.container}]
+ ('native' in variables.switchedOff ? []
  : [JSONPatch{op: 'add', path: variables.sidecarPath + '/restartPolicy', value: 'Always'}])
+ variables.identity.transformList(id, number,
  JSONPatch{op: 'add', path: variables.sidecarPath + '/securityContext/' + id, value: number})
+ (variables.identity.?runAsUser.orValue(object.spec.?securityContext.runAsUser.orValue(1)) != 0 ? []
  : [JSONPatch{op: 'add', path: variables.sidecarPath + '/securityContext/runAsNonRoot', value: false}])
+ variables.volumes.map(volume, JSONPatch{op: 'add', path: '/spec/volumes/-', value: volume})
+ variables.refilled.filter(r, r in variables.requests)
  .map(r, JSONPatch{op: 'remove', path: '/spec/resources/requests/' + r})
{{- end -}}

{{/*
A probe keeps its timings and gets a new handler. Where several containers have probes, each asks only
its own check. `route` may give /healthz another meaning, but not /livez. The last rule is
liveness_failure_threshold, in sidecar/fleet/rules.py.
*/}}
{{- define "grpc-health-sidecar-policy.patch.probes" -}}
// The app's probes.
+ (variables.converted + variables.plaintextOnTls).map(p, JSONPatch{op: 'add', path: p.path,
  value: p.spec.transformMap(key, value, !(key in ['grpc', 'exec', 'tcpSocket', 'httpGet']), value)})
+ variables.plaintextOnTls.map(p, JSONPatch{op: 'add', path: p.path + '/tcpSocket', value: {'port': int(p.port)}})
+ variables.converted.map(p, JSONPatch{op: 'add', path: p.path + '/httpGet', value: {
  'port': dyn(variables.port),
  'path': dyn((p.kind == 'liveness' && 'route' in variables.given ? '/livez'
      : {{ toJson .rules.paths }}[p.kind])
    + (variables.severalApps ? '/%s.%s'.format([p.container, p.kind]) : ''))}})
+ variables.converted.filter(p, p.kind == 'liveness').map(p, JSONPatch{op: 'add',
  path: p.path + '/failureThreshold', value: [int(p.spec.?failureThreshold.orValue(3)),
    ({{ .rules.livenessSeconds }} - 1) / int(p.spec.?periodSeconds.orValue(10)) + 2].max()})
{{- end -}}

{{- define "grpc-health-sidecar-policy.patch.sleep" -}}
// The annotation pre-stop-sleep.
+ (variables.sleep == 0 || object.spec.containers.all(c, c.?lifecycle.preStop.hasValue()) ? []
  : object.spec.containers.transformList(i, c, !has(c.lifecycle),
      JSONPatch{op: 'add', path: '/spec/containers/%d/lifecycle'.format([i]), value: {}})
    + object.spec.containers.transformList(i, c, !c.?lifecycle.preStop.hasValue(), JSONPatch{op: 'add',
      path: '/spec/containers/%d/lifecycle/preStop'.format([i]), value: {'sleep': {'seconds': variables.sleep}}})
    + [JSONPatch{op: 'add', path: '/spec/terminationGracePeriodSeconds',
      value: object.spec.terminationGracePeriodSeconds + variables.sleep}])
{{- end -}}

{{/* (list "labels" KEY), or "annotations": the CEL for the path of that key. */}}
{{- define "grpc-health-sidecar-policy.path" -}}
'/metadata/{{ first . }}/{{ last . | replace "/" "~1" }}'
{{- end -}}
