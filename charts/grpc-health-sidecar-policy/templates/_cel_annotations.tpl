{{/* Variables for what is asked of the policy: a pod's annotations, over the chart's values. */}}
{{- define "grpc-health-sidecar-policy.cel.annotations" -}}
{{- $cel := "grpc-health-sidecar-policy.cel" -}}
- name: annotations
  expression: object.metadata.?annotations.orValue({})
- name: falseWords
  expression: {{ toJson .rules.falseWords | quote }}

# How each annotation's value is written. The key is what every spelling of its name has in common.
- name: forms
  expression: |-
    [
    {{- range .rules.forms }}
      [{{ toJson .names }}, {{ toJson .advice }},
        {{ toJson .pattern }}],
    {{- end }}
    ].transformMapEntry(_, form, form[0].split(' ').transformMapEntry(_, name,
      {name.replace('-', ''): {'name': name, 'advice': form[1], 'pattern': form[2]}}))

# Each annotation that a user wrote. A value loses the spaces and quotes around it, unless it is YAML.
- name: written
  expression: |-
    variables.annotations.transformList(key, text,
      key.startsWith('{{ .rules.prefix }}') && key != '{{ .rules.skippedBecause }}', {
      'key': dyn(key),
      'form': dyn(variables.forms[?key.split('/')[1].lowerAscii().findAll('[^_-]').join()]
        .orValue({'name': ''})),
      'text': dyn(key.matches('(?i)/checks$') && text.trim() != '' ? text
        : text.trim().matches('^("[^"]*"|\'[^\']*\')$')
        ? text.trim().substring(1, size(text.trim()) - 1).trim() : text.trim())})
# An empty one counts as absent, but the empty name is a service.
- name: filled
  expression: variables.written.filter(a, a.text != '' || a.form.name.endsWith('service'))
# The kubelet expands $(NAME) in a variable's value, so a "$" is doubled, as it already is in the
# values. The form of a target allows only $(POD_IP), which is meant to be expanded.
- name: annotated
  expression: |-
    variables.filled.transformMapEntry(_, a,
      {string(a.form.name): a.form.name == 'target' ? string(a.text) : a.text.replace('$', '$$')})
- name: given
  expression: |-
    [variables.annotated, {{ include $cel .defaults | indent 4 | trim }}.transformMap(name, text, !(name in variables.annotated), text)
    ].transformMapEntry(_, part, part)

# The Secrets to mount, and the settings that point at their files.
- name: secrets
  expression: |-
    {{ include $cel .secrets | indent 4 | trim }}.filter(secret, secret.option in variables.given)
- name: options
  expression: |-
    (variables.secrets.map(secret, secret.settings) + [dyn(variables.given)])
      .transformMapEntry(_, part, dyn(part))
- name: switchedOff
  expression: variables.given.filter(name, variables.given[name].lowerAscii() in variables.falseWords)

# How the options secure a call.
- name: usesSpiffe
  expression: |-
    variables.options.exists(name, name.startsWith('spiffe')) && !('spiffe' in variables.switchedOff)
- name: usesTls
  expression: |-
    variables.options.exists(name, name.startsWith('tls') && !(name in variables.switchedOff))
      || variables.given.?target.orValue('').startsWith('grpcs:')
# For each credential in the options, the flags of which a probe needs one to do as much by itself.
- name: credentials
  expression: |-
    (variables.usesSpiffe ? [['spiffe']] : [])
    + (variables.usesTls ? [['tls', 'spiffe']] : [])
    + ('tls-client-cert' in variables.options ? [['tls-client-cert', 'spiffe']] : [])
    + (variables.options.exists(name, name.startsWith('rpc-header')) ? [['rpc-header']] : [])
{{- end -}}
