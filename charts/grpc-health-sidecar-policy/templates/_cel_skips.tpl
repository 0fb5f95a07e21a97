{{/*
Every reason to leave a pod without the sidecar. The first that applies is given, so each may assume
that those above it do not.

  name      of its variable in the policy, which holds a list of sentences
  code      the value of the label: one of SKIP_CODES in sidecar/fleet/rules.py
  when      a condition, or
  culprits  a list of text, each of which fills the %s in `because`
  because   the sentence for the annotation, which ends with the way out
*/}}
{{- define "grpc-health-sidecar-policy.reasons" -}}
{{- $prefix := .rules.prefix -}}
- name: staticPod
  code: static-pod
  when: "'kubernetes.io/config.mirror' in variables.annotations"
  because: The pod only mirrors a file on its node; use inject on that file.
- name: strictOwner
  code: operator
  culprits: |-
    object.metadata.?ownerReferences.orValue([])
      .filter(o, [o.apiVersion.split('/')[0], string(o.kind)] in {{ toJson .rules.strictOwners }}).map(o, o.kind)
  because: The pod's %s would replace it for having one more container; leave it as it is.
- name: windows
  code: windows
  when: object.spec.?os.name.or(object.spec.?nodeSelector['kubernetes.io/os']).orValue('linux') != 'linux'
  because: The sidecar runs only on Linux; leave the pod as it is.
- name: hostNetwork
  code: host-network
  when: object.spec.?hostNetwork.orValue(false)
  because: With hostNetwork, the sidecar needs a port that is free on the node; use inject.

- name: unknownAnnotation
  code: annotation
  culprits: |-
    variables.written.filter(a, a.form.name == '' || a in variables.filled
      && variables.filled.exists(b, b.form.name == a.form.name && b.key != a.key)).map(a, a.key)
  because: The annotation %s is unknown to the policy, or is given in two spellings; correct it from docs/policy-reference.md.
# Linux allows a variable 128 KiB, and each "$" is doubled.
- name: badValue
  code: annotation
  culprits: |-
    variables.filled.filter(a, !a.text.matches('^(' + a.form.pattern + ')$') || size(bytes(a.text)) > 60000
      || a.form.name.startsWith('run-as-') && a.text.matches(r'^\d+$') && int(a.text) > {{ .rules.maxId }}
      || a.form.name.endsWith('timeout') && !a.text.matches('[1-9]')
    ).map(a, a.key + '; ' + a.form.advice)
  because: The policy cannot take the value of the annotation %s.
# Such an image would refuse to start, and so would hold up the whole pod.
- name: oldImage
  code: annotation
  when: variables.annotated.?image.orValue('').matches(':{{ include "grpc-health-sidecar-policy.oldTags" . }}(@|$)')
  because: >-
    The annotation {{ $prefix }}image names a version that is too old for this policy;
    remove it, or name an image of {{ include "grpc-health-sidecar-policy.oldestImage" . }} or later.
{{- with .clashingSecrets }}
- name: secretAgainstValues
  code: annotation
  culprits: |-
    {{ toJson . }}.filter(name, name in variables.given)
  because: The policy's values already use the setting, volume or path that {{ $prefix }}%s needs; use inject.
{{- end }}
- name: fileInAnnotation
  code: files
  culprits: |-
    variables.annotated.filter(name, name in {{ toJson .rules.fileSettings }}
      || name == 'checks' && variables.given.checks.matches(
        r'(?i)(protoset|cert|client.?key|header.?file|spiffe.?socket)["\x27]? *:|unix:|{{ .rules.tokenMention }}'))
  because: >-
    The annotation {{ $prefix }}%s names a file or a socket, which the policy does not mount; use inject,
    or replace a TLS file with the annotation {{ $prefix }}ca-secret or {{ $prefix }}client-certificate-secret.
- name: probesWithoutApp
  code: annotation
  when: "'probes' in variables.given && (!('target' in variables.given) || size(variables.apps) != 1)"
  because: >-
    The annotation {{ $prefix }}probes needs the app's address; add {{ $prefix }}target,
    and if there are several containers, declare its port in the app's alone.

- name: probeForInject
  code: probe
  culprits: |-
    variables.converted.transformList(i, p, p.isInit || i >= {{ .rules.maxChecks }} || !(p.label in variables.simple)
      && (has(p.spec.grpc) || variables.severalApps || !p.listed && p.words.exists(w, w.contains('unix:'))), p.label)
  because: >-
    The policy cannot convert the %s, as with a socket, an init container,
    or an unusual probe among several containers; use inject, with any socket on a volume.
- name: unreadProbe
  code: probe
  culprits: variables.converted.filter(p, !p.listed && !(p.label in variables.simple)).map(p, p.label)
  because: >-
    The policy cannot be sure what the %s asks, as with a shell, a variable, another host or an unknown flag;
    say what to ask in the annotations {{ $prefix }}target and {{ $prefix }}probes, and in one for each other flag.
- name: flagThatWouldBeLost
  code: probe
  culprits: |-
    variables.converted.filter(p, !(p.label in variables.simple)).map(p, p.flags.filter(flag,
      flag.matches('^(service|tls.*|spiffe|alts|rpc-header|user-agent|(connect|rpc)-timeout)$')
      && !variables.options.exists(name, flag == 'service' ? name in ['service', p.kind + '-service']
        : flag.endsWith('-timeout') ? name == 'timeout' : name.startsWith(flag))
    ).map(flag, '-' + flag + ' in the ' + p.label)[?0].orValue('')).filter(text, text != '')
  because: The annotation {{ $prefix }}probes would lose the flag %s; give that setting in an annotation too.
- name: nothingToConvert
  code: no-probe
  when: size(variables.converted) == 0 && !('target' in variables.given)
  because: >-
    The pod has no gRPC startup or readiness probe, and any liveness probe stays as written;
    to get the sidecar, add the annotations {{ $prefix }}target and {{ $prefix }}probes.
# A probe's path names one check, so a list of services cannot be had either.
- name: oneSettingForSeveralApps
  code: annotation
  culprits: |-
    variables.given.filter(name, variables.severalApps && (name in ['target', 'checks']
      || name.endsWith('service') && variables.given[name].matches(r'[,\s]')))
  because: Several containers have gRPC probes, but {{ $prefix }}%s describes one app; remove it.
- name: neverEnds
  code: not-native
  when: "'native' in variables.switchedOff && object.spec.restartPolicy != 'Always'"
  because: As an ordinary container, the sidecar would keep the pod from ending; set the annotation {{ $prefix }}native to true.

# With no -tls-ca-cert, the tool trusts the roots in the app's image, which are files too.
- name: tlsFiles
  code: files
  culprits: |-
    variables.converted.filter(p, 'tls-client-cert' in p.flags && !('tls-client-cert' in variables.options)
      || 'tls' in p.flags && !('tls-ca-cert' in variables.options) && ('tls-ca-cert' in p.flags
        || !('tls-no-verify' in p.flags + variables.given.filter(name, !(name in variables.switchedOff))))
    ).map(p, p.label)
  because: >-
    The %s needs TLS files of the app's container; name Secrets that hold them in the annotations
    {{ $prefix }}ca-secret and {{ $prefix }}client-certificate-secret, or name files on a volume and use inject.
- name: checksForSeveralConnections
  code: annotation
  when: |-
    variables.given.?checks.orValue('').contains('grpc') && variables.converted.exists(p, variables.converted.exists(q,
      p.label in variables.simple && q.label in variables.simple
      && (p.port != q.port && !('target' in variables.given) || 'tls' in p.flags && !('tls' in q.flags) && !variables.usesTls)))
  because: The probes connect in different ways, so the policy cannot tell how a gRPC check in {{ $prefix }}checks should; use inject.
{{- if not .mayKnowAgent }}
- name: noAgent
  code: spiffe
  when: variables.usesSpiffe || variables.converted.exists(p, 'spiffe' in p.flags)
  because: The pod needs SPIFFE, but no agent is named; set grpc-health-sidecar.spiffe in the policy's values.
{{- end }}
- name: contradictoryTls
  code: annotation
  when: |-
    [variables.usesSpiffe || variables.converted.exists(p, 'spiffe' in p.flags),
      variables.usesTls || variables.converted.exists(p, 'tls' in p.flags),
      'tls' in variables.switchedOff].filter(mode, mode).size() > 1
  because: More than one of SPIFFE, TLS and plaintext is asked for; keep one, with the annotations {{ $prefix }}spiffe and {{ $prefix }}tls.

- name: portInUse
  code: port
  culprits: |-
    variables.ports.transformList(i, own, i > 0 && own.containerPort == variables.port
      || string(own.containerPort) in ['0', variables.targetPort] + variables.declaredPorts
        + variables.candidates.map(p, p.port), string(own.containerPort)
    ).map(port, port == '0' ? 'Every port from {{ first .rules.ports }} to {{ last .rules.ports }}' : 'The port ' + port)
  because: "%s is taken; choose another in the annotation {{ $prefix }}listen or {{ $prefix }}grpc-listen."
- name: volumeNameInUse
  code: volume
  culprits: object.spec.?volumes.orValue([]).map(v, v.name).filter(name, variables.volumes.exists(own, own.name == name))
  because: The sidecar needs the name of the volume %s; rename the volume.
- name: sizeThatDoesNotFit
  code: resources
  culprits: |-
    variables.annotatedSizes.filter(name, size(variables.podLevel) > 0 && variables.annotatedSizes[name] != 'none')
      .map(name, name + " may not fit the pod-level resources; remove it")
    + variables.limits.filter(r, [r == 'memory' ? '{{ .rules.memoryFloor }}' : '1m', variables.requests[?r].orValue('0')]
        .exists(least, quantity(variables.limits[r]).isLessThan(quantity(least))))
      .map(r, r + '-limit is below the request, or the least that works ({{ .rules.memoryFloor }} of memory, 1m of CPU); raise it')
  because: The annotation {{ $prefix }}%s.
# A pod that has a target or credentials depends on the sidecar, so it gets one whatever that costs.
- name: overAFifthOfTheCpu
  code: resources
  culprits: |-
    variables.requests.transformList(r, request, r == 'cpu' && variables.guaranteed
      && !('cpu-request' in variables.annotated || 'cpu-limit' in variables.annotated)
      && !('target' in variables.given) && size(variables.credentials) == 0
      && 4 * {{ include "grpc-health-sidecar-policy.thousandths" "request" }} > variables.taken.cpu, request)
  because: >-
    To keep the pod Guaranteed, the sidecar would take over a fifth of its CPU;
    to accept that, set the annotation {{ $prefix }}cpu-request to %s.
{{- end -}}

{{/* Variables for whether the policy has anything to say of a pod, and `skip`: [CODE, SENTENCE], or empty. */}}
{{- define "grpc-health-sidecar-policy.cel.skips" -}}
{{- $reasons := include "grpc-health-sidecar-policy.reasons" . | fromYamlArray -}}
# The library chart lets the sidecar have another name, but not another hook.
- name: concerned
  expression: |-
    !variables.written.exists(a, a.form.name == 'inject' && a.text.lowerAscii() in variables.falseWords)
    && !variables.containers.exists(c, c.name == {{ toJson .values.name }}
      || c.?lifecycle.preStop.exec.command.orValue([]) == ['grpc-health-sidecar', 'drain'])
    && (size(variables.written) > 0 || size(variables.candidates) > 0)
# For the sentence. The API server refuses a pod whose annotations pass 256 KiB.
- name: hasRoom
  expression: |-
    variables.annotations.transformList(key, text, key != '{{ .rules.skippedBecause }}',
      size(key) + size(bytes(text))).sum() < 255 * 1024
{{- range $reasons }}
  {{- if not (has .code $.rules.skipCodes) }}{{ fail (printf "%s is not one of SKIP_CODES" .code) }}{{ end }}
  {{- $because := wrap 100 .because | toJson | replace "\\n" " \"\n    + \"" }}
- name: {{ .name }}
  expression: |-
    {{- if .culprits }}
    ({{ .culprits | indent 4 | trim }}).map(each,
      ({{ $because | indent 2 | trim }}).format([each]))
    {{- else }}
    {{ .when | indent 4 | trim }}
      ? [{{ $because | indent 2 | trim }}] : []
    {{- end }}
{{- end }}
- name: skip
  expression: |-
    {{- range $reasons }}
    size(variables.{{ .name }}) > 0 ? ['{{ .code }}', variables.{{ .name }}.min()] :
    {{- end }}
    []
{{- end -}}
