{{/* Variables for the sidecar's container: its ports, settings, user and volumes. */}}
{{- define "grpc-health-sidecar-policy.cel.container" -}}
{{- $cel := "grpc-health-sidecar-policy.cel" -}}
- name: declaredPorts
  expression: |-
    variables.containers.map(c, c.?ports.orValue([]).map(p, string(p.containerPort)).join(' '))
      .join(' ').split(' ')
# Apps need not declare their ports, so any number that a container mentions counts.
- name: mentioned
  expression: |-
    (variables.containers.map(c, (c.?command.orValue([]) + c.?args.orValue([])
        + c.?env.orValue([]).map(e, e.?value.orValue(''))).join(' '))
      + variables.probes.map(p, p.words.join(' ') + ' '
        + string(p.spec.?httpGet.port.or(p.spec.?tcpSocket.port).orValue(p.port)))
      + ['target', 'checks', 'grpc-listen'].map(name, variables.given[?name].orValue(''))
      + variables.declaredPorts
    ).join(' ').findAll('{{ .rules.portMention }}')
# 0 if none is free.
- name: port
  expression: |-
    'listen' in variables.given ? int(variables.given.listen.find(r'\d+$'))
      : !('{{ first .rules.ports }}' in variables.mentioned) ? {{ first .rules.ports }}
      : {{ toJson (rest .rules.ports) }}
        .filter(port, !(string(port) in variables.mentioned))[?0].orValue(0)
# A name that the pod already has could draw a Service's traffic to the sidecar, so it is left out.
- name: ports
  expression: |-
    ([['{{ .rules.portName }}', string(variables.port)]]
      + variables.given[?'grpc-listen'].orValue('').findAll(r'[1-9]\d*$').map(port, ['{{ .rules.grpcPortName }}', port])
    ).map(own, {'containerPort': dyn(int(own[1])), 'name': dyn(
      variables.containers.exists(c, c.?ports.orValue([]).exists(p, p.?name.orValue('') == own[0]))
        ? '' : own[0])})

- name: sleep
  expression: int(variables.given['pre-stop-sleep'].find('[0-9]+'))
# An ordinary container gets SIGTERM as soon as its hook ends, while the app still sleeps. So it has
# a drain-delay, unless one is given. An empty variable counts as unset, so the empty service is a list.
- name: env
  expression: |-
    ({{ join " " .rules.settings | wrap 90 | replace "\n" " '\n      + '" | squote }}).split(' ').transformList(_, name, name in variables.options,
      dyn({'name': 'SIDECAR_' + name.upperAscii().replace('-', '_'),
        'value': variables.options[name] == '' && name.endsWith('service') ? '[""]' : string(variables.options[name])}))
    + [{'name': 'SIDECAR_LISTEN', 'value': ':%d'.format([variables.port])},
      {'name': 'SIDECAR_DRAIN_DELAY', 'value': variables.given[?'drain-delay'].orValue(
        'native' in variables.switchedOff && variables.sleep > 0 ? '%ds'.format([variables.sleep]) : '')},
      {'name': 'SIDECAR_CONFIG', 'value': size(variables.asked) == 0 ? ''
        : '{"pod-probes": [%s]}'.format([variables.asked.join(', ')])},
      {'name': 'SIDECAR_EXTRA_CHECKS', 'value': variables.given.?checks.orValue('')}
    ].filter(each, each.value != '')
- name: identity
  expression: |-
    {'runAsUser': variables.given['run-as-user'], 'runAsGroup': variables.given['run-as-group']}
      .transformMap(id, text, text.lowerAscii() != 'none', int(text))

{{- $container := omit (deepCopy .container) "restartPolicy" -}}
{{- range $key, $source := dict
    "image" "variables.given.image"
    "imagePullPolicy" (printf "%s[\n  variables.given['image-pull-policy'].lowerAscii()]" (toJson .rules.pullPolicies))
    "resources" "{'requests': variables.requests, 'limits': variables.limits}"
    "ports" "variables.ports"
    "env" (printf "dyn(%s) + variables.env" (include $cel $container.env))
    "volumeMounts" (printf "variables.secrets.map(secret, secret.mount) + %s" (include $cel ($container.volumeMounts | default list)))
-}}
  {{- $_ := set $container $key (dict "$cel" $source) -}}
{{- end -}}
{{- range compact (list $container.startupProbe $container.livenessProbe) -}}
  {{- $_ := set .httpGet "port" (dict "$cel" "variables.port") -}}
{{- end }}
- name: container
  expression: |-
    {{- include $cel $container | nindent 4 }}
- name: sidecarPath
  expression: |-
    'native' in variables.switchedOff ? '/spec/containers/%d'.format([size(object.spec.containers)])
      : '/spec/initContainers/%d'.format([size(variables.inits)])
- name: volumes
  expression: |-
    variables.secrets.map(secret, secret.volume) + {{ include $cel .volumes | indent 4 | trim }}
{{- end -}}
