{{/* Variables for the sidecar's checks: one for each probe, so that none waits on what it did not ask before. */}}
{{- define "grpc-health-sidecar-policy.cel.checks" -}}
# How the options say to connect. They beat a probe's flags.
- name: optionsConnection
  expression: >-
    {{ toJson .rules.connection }}.transformMapEntry(_, name, name in variables.options,
      {name: !(name in variables.annotated && name in variables.fileSettings) ? string(variables.options[name])
        : variables.borrowed.filter(b, b.file.by == '' && b.file.setting == name).map(b, string(b.place + b.below))[0]})
# For each of `asking`, what its flags add. The tool verifies an address of every interface as it is written.
- name: flagsConnections
  expression: >-
    variables.asking.map(a, [
      dyn(['tls', 'tls-no-verify', 'spiffe'].transformMapEntry(_, name, name in a.flags, {name: 'true'})),
      dyn(['tls-server-name', 'user-agent'].transformMapEntry(_, name,
        name in a.flags && a.flags[name] != 'grpc_health_probe', {name: a.flags[name]})),
      dyn('tls' in a.flags && !('tls-no-verify' in a.flags) && !('tls-server-name' in a.flags)
        && a.flags.addr.matches(r'^(0\.0\.0\.0|\[::\]):') ? {'tls-server-name': a.flags.addr.find(r'^(0\.0\.0\.0|\[::\])')} : {}),
      dyn(variables.borrowed.transformMapEntry(_, b, b.file.by == a.site.label, {b.file.setting: b.place + b.below}))
    ].transformMapEntry(_, part, dyn(part)).transformMap(name, text, !(name in variables.options), text))
# What all probes share is a top-level setting, which a check in the annotation `checks` inherits.
- name: sharedFlags
  expression: >-
    size(variables.asking) > 0 && variables.flagsConnections.all(each, each == variables.flagsConnections[0])
      ? dyn(variables.flagsConnections[0]) : dyn({})
- name: connection
  expression: "[dyn(variables.optionsConnection), variables.sharedFlags].transformMapEntry(_, part, dyn(part))"

- name: probes
  expression: >-
    variables.asking.transformList(i, a, {
      'kind': a.site.kind, 'index': a.site.index, 'probe': a.site.probe, 'label': a.site.label,
      'name': dyn(variables.containers[a.site.index].name + '.' + a.site.kind),
      'spokeGrpc': dyn(a.site.label in variables.spokeGrpc),
      'target': dyn(variables.hasTarget ? variables.given.target : a.flags.addr),
      'own': dyn(size(variables.sharedFlags) > 0 ? dyn({}) : variables.flagsConnections[i]),
      'connection': dyn([dyn(variables.optionsConnection), dyn(variables.flagsConnections[i])].transformMapEntry(_, part, dyn(part))),
      'services': dyn(variables.given[?(a.site.kind + '-service')].or(variables.given.?service).or(a.flags.?service)
        .orValue('').findAll(r'[\w./-]+')),
      'timeout': dyn(variables.given.?timeout.orValue(string(
        [duration(string(a.site.probe.?timeoutSeconds.orValue(1) * 800) + 'ms'),
         !(a.site.label in variables.spokeGrpc) ? duration('1h')
           : duration(a.flags[?'connect-timeout'].orValue('1s')) + duration(a.flags[?'rpc-timeout'].orValue('1s'))].min())))})
# A pod with no probe to convert still answers a balancer. It needs checks only to stand beside further ones.
- name: forBalancer
  expression: >-
    size(variables.asking) > 0 || !('checks' in variables.given) ? [] : {{ toJson .rules.probes }}.map(kind, {
      'kind': dyn(kind), 'index': dyn(variables.inits), 'name': dyn(object.spec.containers[0].name + '.' + kind),
      'spokeGrpc': dyn(false), 'target': dyn(variables.given.target), 'own': dyn({}),
      'services': dyn(variables.given[?(kind + '-service')].or(variables.given.?service).orValue('').findAll(r'[\w./-]+')),
      'timeout': dyn(variables.given.?timeout.orValue('800ms'))})
- name: planned
  expression: >-
    (variables.probes + variables.forBalancer).map(p, p.transformMap(key, value,
      key == 'services' && size(value) == 0 ? dyn(['']) : value))
# The kinds of probe that the pod lacks. Every check joins them, since a balancer may ask one.
- name: unasked
  expression: >-
    {{ toJson .rules.probes }}.filter(kind, !variables.planned.exists(p, p.kind == kind))

# The rule is liveness_stays_strict, in sidecar/fleet/rules.py.
- name: strict
  expression: >-
    'liveness-require' in variables.given ? [] : variables.planned.filter(p, p.kind == 'liveness'
      && ('liveness-service' in variables.given && p.services != ['']
        || p.spokeGrpc && !variables.planned.exists(q,
          q.kind == 'readiness' && q.index == p.index && p.services.all(service, service in q.services)))
    ).map(p, p.name)
# For each of `planned`, the names of its checks.
- name: checkNames
  expression: >-
    variables.planned.map(p, p.services.transformList(i, service, p.name + (i == 0 ? '' : '.' + string(i + 1))))
# And the path that asks them. `route` may give /healthz another meaning, but not /livez.
- name: paths
  expression: >-
    variables.planned.transformList(i, p,
      (p.kind == 'liveness' && 'route' in variables.given ? '/livez' : {{ toJson .rules.paths }}[p.kind])
      + (variables.several ? '/' + variables.checkNames[i].join(',') : ''))

# Each check as a line of JSON. Only one of the top-level target inherits the top-level connection.
- name: checks
  expression: >-
    variables.planned.transformList(i, p, p.services.transformList(j, service,
      '{"name": "%s", "probes": "%s", "timeout": %s, "grpc": {"target": %s, "service": %s%s}%s}'.format([
        variables.checkNames[i][j],
        {{ toJson .rules.probes }}.filter(kind, kind == p.kind || kind in variables.unasked).join(','),
        strings.quote(p.timeout), strings.quote(p.target), strings.quote(service),
        [p.target == variables.planned[0].target ? p.own : p.connection].map(keys,
          {{ toJson .rules.connection }}.filter(name, name in keys).map(name,
            ', "%s": %s'.format([name, strings.quote(keys[name].replace('$$', '$'))])).join())[0],
        p.name in variables.strict ? ', "liveness-require": "serving"' : ''])
    ).join('\n')).join('\n')

# CEL cannot read YAML, so the annotation `checks` is continued in its own style: as a block, or in brackets.
# Every line of it is indented, so that none can be a key of the file.
- name: further
  expression: string(variables.given.?checks.orValue(''))
- name: furtherOpening
  expression: variables.further.find(r'^(\s*#.*\n)*\s*(-\s|\[)')
- name: config
  expression: >-
    variables.further == '' ? '{"checks": [\n' + variables.checks.replace('\n', ',\n') + '\n]}\n'
    : 'checks:' + (variables.furtherOpening.endsWith('[')
        ? '\n[' + variables.checks.replace('\n', ',\n') + ',\n' + variables.further.substring(size(variables.furtherOpening))
        : ('\n' + variables.checks).replace('\n', '\n' + variables.furtherOpening.find(r' *-\s$').find(' *-') + ' ')
          + '\n' + variables.further
      ).replace('\r\n', '\n').replace('\n', '\n  ')

# A liveness probe that is kept could only fail if it spoke plaintext to a port that speaks TLS.
- name: peers
  expression: >-
    size(variables.probes) > 0 ? variables.probes
      : [{'label': dyn('the annotation target'), 'target': dyn(variables.given.target), 'connection': dyn(variables.connection)}]
- name: security
  expression: >-
    variables.peers.map(p, {'label': p.label, 'target': p.target, 'connection': p.connection,
      'spiffe': dyn('spiffe' in p.connection ? p.connection.spiffe.lowerAscii() in variables.yes
        : 'spiffe-socket' in p.connection || 'spiffe-id' in p.connection),
      'tlsSettings': dyn(p.connection.exists(name, text,
        name.startsWith('tls-') && !(name == 'tls-no-verify' && text.lowerAscii() in variables.no)))})
- name: tlsPorts
  expression: >-
    variables.security.filter(p, p.target.matches(variables.loopback) && (p.spiffe || p.tlsSettings
      || p.target.startsWith('grpcs:') || p.connection.?tls.orValue('').lowerAscii() in variables.yes)
    ).map(p, p.target.find(r'\d+/?$').find(r'\d+'))
# The kept probes that become tcpSocket.
- name: hopeless
  expression: >-
    variables.calls.filter(c, !(c.site.kind in variables.kinds) && !('tls' in c.flags) && !('spiffe' in c.flags)
      && c.flags.addr.matches(variables.loopback) && c.flags.addr.find(r'\d+$') in variables.tlsPorts)
{{- end -}}
