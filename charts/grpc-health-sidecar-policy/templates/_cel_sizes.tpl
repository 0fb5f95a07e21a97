{{/*
Variables for the sidecar's requests and limits. They restate sidecar/fleet/sizes.py, which says why.
A size is named as its annotation is, such as cpu-request, and 'none' stands for no size.
*/}}
{{- define "grpc-health-sidecar-policy.cel.sizes" -}}
{{- $request := include "grpc-health-sidecar-policy.thousandths" "c.?resources.requests[r].orValue('0')" -}}
- name: annotatedSizes
  expression: |-
    variables.annotated.transformMap(name, text, name.matches('^(cpu|memory)-'),
      text.lowerAscii() == 'none' ? 'none' : text)
- name: usualSizes
  expression: |-
    {{ toJson .sizes }}
      .transformMap(name, size, size != 'auto' ? size
        : variables.converted.exists(p, p.kind == 'liveness') ? '{{ .rules.cpuRequest }}' : '{{ .rules.cpuRequestWithoutLiveness }}')
# The pod-level sizes, in thousandths of a core or of a byte.
- name: podLevel
  expression: |-
    variables.usualSizes.transformMap(name, _,
      object.spec.?resources[name.split('-')[1] + 's'][name.split('-')[0]].orValue('')
    ).transformMap(name, size, size != '', {{ include "grpc-health-sidecar-policy.thousandths" "size" }})
- name: guaranteed
  expression: |-
    size(variables.podLevel) == 0 && variables.containers.all(c, ['cpu', 'memory'].all(r,
      c.?resources.limits[r].orValue('0') != '0'
      && quantity(c.resources.limits[r]) == quantity(c.resources.requests[r])))
# What the containers request together, in thousandths; and the same with the sidecar.
- name: taken
  expression: |-
    ['cpu', 'memory'].transformMapEntry(_, r, {r:
      variables.inits.filter(c, has(c.restartPolicy))
        .map(c, {{ $request }}).sum()
      + (variables.inits.filter(c, !has(c.restartPolicy))
        .map(c, {{ $request }})
        + [object.spec.containers
          .map(c, {{ $request }}).sum()]).max()})
- name: needed
  expression: |-
    variables.taken.transformMap(r, taken, taken
      + {{ include "grpc-health-sidecar-policy.thousandths" "variables.usualSizes[r + '-request'].replace('none', '0')" }})

# Kubernetes has already filled in a pod-level request that was left out beside a pod-level limit: it
# is the containers' total. The policy removes such a request, and Kubernetes fills in the new total.
- name: refilled
  expression: |-
    ['cpu', 'memory'].filter(r, size(variables.podLevel) > 0 && has(object.spec.resources.limits)
      && variables.podLevel[?(r + '-request')].orValue(-1) == variables.taken[r]
      && variables.needed[r] > variables.taken[r] && variables.taken[r] > 0
      && variables.needed[r] < variables.podLevel[?(r + '-limit')].orValue(variables.needed[r] + 1))
- name: defaultSizes
  expression: |-
    size(variables.podLevel) > 0 ? variables.usualSizes.transformMap(name, size,
      name != 'cpu-limit' && size != 'none' && [name.split('-')[0]].all(r,
        !(r + '-request' in variables.annotatedSizes) && variables.needed[r] > variables.taken[r]
        && (r in variables.refilled
          || variables.needed[r] <= variables.podLevel[?(r + '-request')].orValue(variables.needed[r]))
        && !(name == 'memory-limit' && name in variables.podLevel
          && {{ include "grpc-health-sidecar-policy.thousandths" "size" }} > variables.podLevel[name])
      ) ? size : 'none')
    : variables.annotatedSizes.all(name, size, size == 'none') && variables.containers.all(c,
        ['cpu', 'memory'].all(r,
          c.?resources.requests[r].orValue('0') == '0' && c.?resources.limits[r].orValue('0') == '0'))
      ? variables.usualSizes.transformMap(name, size, 'none')
    : variables.usualSizes.transformMap(name, size, name == 'cpu-limit' && size == 'none'
        && variables.containers.all(c, c.?resources.limits.cpu.orValue('0') != '0')
      ? {{ include "grpc-health-sidecar.internal.text" .root.Values.cpuLimit | toJson }} : size)

# A limit that no annotation gives rises to an annotated request.
- name: limits
  expression: |-
    ['cpu', 'memory'].transformMapEntry(_, r, {r: variables.annotatedSizes[?(r + '-limit')].orValue(
      [variables.annotatedSizes[?(r + '-request')].orValue('none')].filter(request,
        request != 'none' && variables.defaultSizes[r + '-limit'] != 'none'
        && quantity(request).isGreaterThan(quantity(variables.defaultSizes[r + '-limit']))
      )[?0].orValue(variables.defaultSizes[r + '-limit']))}
    ).transformMap(r, size, size != 'none', size)
# A request that no annotation gives stays within the limit, and equals it in a Guaranteed pod.
- name: requests
  expression: |-
    ['cpu', 'memory'].transformMapEntry(_, r, {r: variables.annotatedSizes[?(r + '-request')].orValue(
      r in variables.limits && (variables.guaranteed || variables.defaultSizes[r + '-request'] != 'none'
        && quantity(variables.defaultSizes[r + '-request']).isGreaterThan(quantity(variables.limits[r])))
      ? variables.limits[r] : variables.defaultSizes[r + '-request'])}
    ).transformMap(r, size, size != 'none', size)
{{- end -}}

{{/* Takes the CEL for a quantity's text. CEL cannot sum quantities, but it can whole numbers. */}}
{{- define "grpc-health-sidecar-policy.thousandths" -}}
int(quantity({{ . }}).asApproximateFloat() * 1e3 + 0.5)
{{- end -}}
