{{/*
Variables for which of a pod's probes are to ask the sidecar.

The policy only judges whether a probe is simple enough, and makes no checks of it. It passes on the
probe's own words in the variable SIDECAR_CONFIG, and sidecar/settings/pod_probes.py parses them.
*/}}
{{- define "grpc-health-sidecar-policy.cel.probes" -}}
- name: inits
  expression: object.spec.?initContainers.orValue([])
- name: containers
  expression: variables.inits + object.spec.containers
- name: targetPort
  expression: variables.given.?target.orValue('').find('[0-9]+/?$').find('[0-9]+')
# The names of the containers that the annotation `probes` could mean. It needs exactly one.
- name: apps
  expression: |-
    object.spec.containers.filter(c, size(object.spec.containers) == 1 || c.?ports.orValue([]).exists(p,
      string(p.containerPort) == variables.targetPort && p.protocol == 'TCP')).map(c, c.name)

# Every place for a probe. Where there is none, it holds the timings that a new probe would get.
- name: places
  expression: |-
    {{- range $index, $kind := .rules.probes }}
    {{ if $index }}+ {{ end }}variables.containers.transformList(i, c,
      {'kind': dyn('{{ $kind }}'), 'index': dyn(i), 'container': c.name, 'probe': c.?{{ $kind }}Probe.orValue(
        {{ omit (get $.values.probes $kind) "via" "handler" | toJson }})})
    {{- end }}
# `flags` has only their names, less the switches that are off.
- name: probes
  expression: |-
    variables.places.map(p, {
      'kind': p.kind, 'container': p.container, 'spec': p.probe,
      'isInit': dyn(p.index < size(variables.inits)),
      'path': dyn('/spec/containers/%d/%sProbe'.format([p.index - size(variables.inits), p.kind])),
      'label': dyn(p.kind + 'Probe of ' + p.container),
      'listed': dyn(variables.given.?probes.orValue('').lowerAscii().contains(p.kind)
        && p.container in variables.apps),
      'words': p.probe.?exec.command.orValue([]),
      'flags': dyn(p.probe.?exec.command.orValue([])
        .filter(word, !word.matches('^--?(tls|tls-no-verify|spiffe)=[0fF]')).join(' ')
        .findAll(r'[\s"\x27]--?[a-z][a-z-]*').map(flag, flag.find('[a-z].*'))),
      'port': dyn(string(p.probe.?grpc.port.orValue(
        p.probe.?exec.command.orValue([]).join(' ').find(r'.*-addr[= ]\S*').find(r'\d+$'))))})
# Those that speak gRPC or look as if they do, and those that `probes` lists.
- name: candidates
  expression: |-
    variables.probes.filter(p, p.listed || has(p.spec.grpc)
      || p.words.exists(word, word.matches('{{ .rules.toolMention }}')))

# A command in which every word is known, with a word on each line. No value begins with "-", or
# needs escaping in JSON. The address is a port of this pod, unless the annotation `target` replaces it.
- name: simpleCommand
  expression: |-
    r'^([\w./-]*/)?{{ .rules.toolMention }}([-_]linux[-_]\w+)?(\n--?('
    + r'(tls|tls-no-verify|spiffe|gzip|v)(=(1|t|T|true|TRUE|True|0|f|F|false|FALSE|False))?'
    + r'|(connect|rpc)-timeout[=\n]([1-9]\d{0,5}(\.\d+)?(ms|s|m)|0\.[1-9]\d?s)'
    + r'|tls-(ca-cert|client-cert|client-key)[=\n][\w./][\w./@+-]*|tls-server-name[=\n]\w[\w.-]*'
    + r'|service[=\n](\w[\w./-]*)?|user-agent[=\n]\w([\w./-]| \w)*|addr[=\n]'
    + ('target' in variables.given ? r'[\w:$\[][\w.:/$()\[\]-]*'
      : r'(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])?:{{ .rules.port }}')
    + '))+$'
# The labels of the probes that the sidecar can read, less those that the tool itself would refuse.
- name: simple
  expression: |-
    variables.candidates.filter(p, has(p.spec.grpc)
      ? !has(p.spec.grpc.mode) && p.spec.grpc.?service.orValue('').matches(r'^[\w./-]*$')
      : p.words.map(word, word.replace('\n', '\r')).join('\n').matches(variables.simpleCommand)
        && 'addr' in p.flags && ('tls' in p.flags || !p.flags.exists(f, f.startsWith('tls-')))
        && ('tls-client-cert' in p.flags) == ('tls-client-key' in p.flags)
        && !('tls-no-verify' in p.flags && sets.intersects(p.flags, ['tls-ca-cert', 'tls-server-name']))
    ).map(p, p.label)

# The probes that will ask the sidecar. The rule is converts_liveness, in sidecar/fleet/rules.py.
- name: converted
  expression: |-
    variables.candidates.filter(p, p.kind != 'liveness' || 'keep-liveness' in variables.switchedOff
      || variables.given['keep-liveness'].lowerAscii() == 'auto' && (p.listed
        || {{ toJson .rules.livenessSettings }}.exists(name, name in variables.given)
        || variables.credentials.exists(flags, !sets.intersects(flags, p.flags))))
- name: severalApps
  expression: variables.converted.exists(p, p.container != variables.converted[0].container)
# A kept liveness probe that speaks plaintext to a TLS port could only fail. With `keep-liveness` true,
# it becomes tcpSocket.
- name: plaintextOnTls
  expression: |-
    variables.candidates.filter(p, variables.given['keep-liveness'].lowerAscii() != 'auto'
      && !p.isInit && p.label in variables.simple && !(p in variables.converted)
      && !sets.intersects(p.flags, ['tls', 'spiffe'])
      && ((variables.usesTls || variables.usesSpiffe) && p.port == variables.targetPort
        || variables.converted.exists(q,
          p.port == (variables.targetPort != '' ? variables.targetPort : q.port)
          && (variables.usesTls || variables.usesSpiffe || sets.intersects(q.flags, ['tls', 'spiffe'])))))

# The labels of the exec probes that run the tool and nothing else, even if they are not simple.
- name: toolAlone
  expression: |-
    variables.converted.filter(p, size(p.words) > 0 && p.words[0].matches('{{ .rules.toolMention }}')
      || size(p.words) == 3 && (p.words[0] + ' ' + p.words[1]).matches({{ toJson .rules.shell }})
        && p.words[2].matches(r'^\s*(exec )?\S*{{ .rules.toolMention }}')
        && p.words[2].replace('\\\n', '').trim().matches(
          {{ toJson .rules.oneCommand }})
    ).map(p, p.label)
# What each converted probe asked, as JSON. A listed probe that is not simple asks what the annotations
# say, but it still counts as a gRPC probe if it ran the tool alone.
- name: asked
  expression: |-
    variables.converted.map(p, '{"container": "%s", "probe": "%s", "timeout-seconds": %d%s}'.format([
      p.container, p.kind, p.spec.?timeoutSeconds.orValue(1),
      has(p.spec.grpc) ? ', "target": "$({{ .rules.podIpVariable }}):%s", "service": "%s"'
          .format([p.port, p.spec.grpc.?service.orValue('')])
        : p.label in variables.simple ? ', "command": ["%s"]'.format([p.words.join('", "').replace('$', '$$')])
        : p.label in variables.toolAlone ? ', "command": ["grpc_health_probe", "-addr=%s"]'
          .format([variables.given.target])
        : '']))
{{- end -}}
