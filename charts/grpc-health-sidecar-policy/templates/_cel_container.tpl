{{/* Variables for the sidecar's container: its ports, resources, settings and volumes. */}}
{{- define "grpc-health-sidecar-policy.cel.container" -}}
{{- $cel := "grpc-health-sidecar-policy.cel" -}}
# Apps need not declare their ports, so any number that a container mentions counts.
- name: words
  expression: >-
    variables.containers.map(c, (c.?command.orValue([]) + c.?args.orValue([])
      + c.?env.orValue([]).map(e, e.?value.orValue(''))).join('\n')).join('\n')
- name: declaredPorts
  expression: >-
    variables.containers.map(c, c.?ports.orValue([]).map(p, ' ' + string(p.containerPort)).join()).join()
- name: probedPorts
  expression: >-
    variables.containers.map(c, [c.?startupProbe, c.?readinessProbe, c.?livenessProbe].map(p,
      ' ' + string(p.httpGet.port.or(p.tcpSocket.port).or(p.grpc.port).orValue(''))
      + p.exec.command.orValue([]).join(' ')).join()).join()
- name: mentioned
  expression: >-
    [variables.words, variables.declaredPorts, variables.probedPorts, variables.further,
     string(variables.given.?target.orValue('')), string(variables.given[?'grpc-listen'].orValue(''))].join(' ').findAll('{{ .rules.portMention }}')
- name: port
  expression: >-
    'listen' in variables.given ? int(variables.given.listen.find(r'\d+$'))
      : !('{{ first .rules.ports }}' in variables.mentioned) ? {{ first .rules.ports }}
      : ({{ toJson (rest .rules.ports) }}.filter(port, !(string(port) in variables.mentioned)) + [0])[0]
- name: listeners
  expression: >-
    [{'name': dyn('{{ .rules.portName }}'), 'containerPort': dyn(variables.port)}]
    + variables.given[?'grpc-listen'].orValue('').findAll(r'[1-9]\d*$').map(port,
      {'name': dyn('{{ .rules.grpcPortName }}'), 'containerPort': dyn(int(port))})
# A name that the pod already has could draw a Service's traffic to the sidecar.
- name: ports
  expression: >-
    variables.listeners.map(own, variables.containers.exists(c, c.?ports.orValue([]).exists(p, p.?name.orValue('') == own.name))
      ? {'containerPort': own.containerPort} : own)

# Resources follow the pod's, so that it keeps its QoS class and fits the same quotas. 'none' is no size.
- name: annotatedSizes
  expression: >-
    variables.annotated.transformMap(name, text, name.matches('^(cpu|memory)-'), text.lowerAscii() == 'none' ? 'none' : text)
- name: sized
  expression: >-
    !has(object.spec.resources) && (variables.annotatedSizes.exists(name, text, text != 'none')
      || variables.containers.exists(c, ['cpu', 'memory'].exists(r,
        c.?resources.requests[r].orValue('0') != '0' || c.?resources.limits[r].orValue('0') != '0')))
- name: guaranteed
  expression: >-
    variables.containers.all(c, ['cpu', 'memory'].all(r, c.?resources.limits[r].orValue('0') != '0'
      && quantity(c.resources.limits[r]) == quantity(c.?resources.requests[r].orValue(c.resources.limits[r]))))
- name: defaultSizes
  expression: >-
    {{ toJson .sizes }}.transformMap(name, size, !variables.sized ? 'none'
      : name == 'cpu-limit' && size == 'none' && variables.containers.all(c, c.?resources.limits.cpu.orValue('0') != '0')
        ? {{ include "grpc-health-sidecar.internal.text" .root.Values.cpuLimit | toJson }} : size)
- name: askedFor
  expression: >-
    ['cpu', 'memory'].transformMapEntry(_, r,
      {r: string(variables.annotatedSizes[?(r + '-request')].orValue(variables.defaultSizes[r + '-request']))})
# A limit that no annotation gives rises to the request.
- name: limits
  expression: >-
    variables.askedFor.transformMap(r, request, string(variables.annotatedSizes[?(r + '-limit')].orValue(
      !(request in ['none', 'auto']) && variables.defaultSizes[r + '-limit'] != 'none'
        && quantity(request).isGreaterThan(quantity(variables.defaultSizes[r + '-limit']))
      ? request : variables.defaultSizes[r + '-limit'])))
# A request that no annotation gives stays within the limit.
- name: requests
  expression: >-
    variables.askedFor.transformMap(r, request, request != 'auto' ? request
      : variables.asking.exists(a, a.site.kind == 'liveness') ? '{{ .rules.cpuRequest }}' : '{{ .rules.cpuRequestWithoutLiveness }}'
    ).transformMap(r, request,
      (r + '-request') in variables.annotatedSizes || variables.limits[r] == 'none' ? request
      : variables.guaranteed || request != 'none' && quantity(request).isGreaterThan(quantity(variables.limits[r]))
        ? variables.limits[r] : request)
- name: resources
  expression: >-
    {'requests': variables.requests.transformMap(_, size, size != 'none', size),
     'limits': variables.limits.transformMap(_, size, size != 'none', size)}

- name: mounted
  expression: >-
    variables.secrets + variables.mountable.filter(m, m.option == 'config' && size(variables.planned) > 0)
- name: volumes
  expression: {{ printf "%s + variables.mounted.map(m, m.volume)" (include $cel .volumes) | quote }}

# Of two parts that have a setting, the later wins, so the first two are defaults: an ordinary container
# gets SIGTERM as soon as its hook ends, while the app still sleeps; and further checks must answer
# in time for every probe. Where checks are planned, the services are in them.
- name: settingParts
  expression: >-
    [dyn(!variables.native && variables.sleep > 0 ? {'drain-delay': string(variables.sleep) + 's'} : {}),
     dyn(variables.further != '' && !('timeout' in variables.given)
       ? {'timeout': string(variables.planned.map(p, duration(string(p.timeout))).min())} : {}),
     dyn(variables.given.transformMap(name, text, size(variables.planned) == 0 || !name.endsWith('service'), text)),
     dyn(variables.connection),
     dyn({'listen': ':' + string(variables.port)}),
     dyn(size(variables.planned) > 0 ? {'target': string(variables.planned[0].target)} : {})]
    + variables.mounted.filter(m, m.option == 'config').map(m, m.settings)
- name: settings
  expression: >-
    variables.settingParts.transformMapEntry(i, part, dyn(part.transformMap(name, text,
      !variables.settingParts.exists(j, later, j > i && name in later), text)))
# An empty variable counts as unset, so the empty service has to be in a list.
- name: env
  expression: >-
    {{ toJson .rules.settings }}.filter(name, name in variables.settings).map(name,
      dyn({'name': 'SIDECAR_' + name.upperAscii().replace('-', '_'),
           'value': name.endsWith('-service') && variables.settings[name] == '' ? '[""]' : string(variables.settings[name])}))

{{- $container := deepCopy .container -}}
{{- range $key, $source := dict
    "image" "variables.given.image"
    "imagePullPolicy" (printf "%s[variables.given['image-pull-policy'].lowerAscii()]" (toJson .rules.pullPolicies))
    "resources" "variables.resources"
    "ports" "variables.ports"
    "env" (printf "%s + variables.env" (include $cel $container.env))
    "volumeMounts" (printf "%s + variables.mounted.map(m, m.mount) + variables.borrowedMounts" (include $cel ($container.volumeMounts | default list)))
-}}
  {{- $_ := set $container $key (dict "$cel" $source) -}}
{{- end -}}
{{- range list $container.livenessProbe -}}
  {{- $_ := set .httpGet "port" (dict "$cel" "variables.port") -}}
{{- end }}
- name: container
  expression: {{ include $cel $container | quote }}
- name: at
  expression: >-
    variables.native ? '/spec/initContainers/%d'.format([variables.inits]) : '/spec/containers/%d'.format([size(object.spec.containers)])
{{- end -}}
