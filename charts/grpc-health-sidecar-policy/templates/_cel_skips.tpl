{{/*
Every reason to leave a pod without the sidecar. The first that applies is given, so each may assume
that those above it do not.

  name      of its variable in the policy
  code      the value of the label: one of SKIP_CODES in sidecar/fleet/rules.py
  when      a condition, or
  culprits  a list of text, of which the first in the alphabet fills the %s in `because`
  because   the sentence for the annotation, which ends with the way out
*/}}
{{- define "grpc-health-sidecar-policy.reasons" -}}
{{- $mayKnowAgent := .values.extraEnvFrom -}}
{{- range .values.extraEnv }}{{ if eq .name "SPIFFE_ENDPOINT_SOCKET" }}{{ $mayKnowAgent = true }}{{ end }}{{ end -}}
{{- $extraNames := list -}}
{{- range .values.extraVolumes }}{{ $extraNames = append $extraNames .name }}{{ end -}}
{{- $extraPaths := list -}}
{{- range .values.extraVolumeMounts }}{{ $extraPaths = append $extraPaths .mountPath }}{{ end -}}
- name: staticPod
  code: static-pod
  when: "'kubernetes.io/config.mirror' in variables.annotations"
  because: The pod only mirrors a file on its node; run inject on that file.
- name: windows
  code: windows
  when: object.spec.?os.name.or(object.spec.?nodeSelector['kubernetes.io/os']).orValue('linux') != 'linux'
  because: The sidecar runs only on Linux; set the annotation {{ .rules.prefix }}inject to false.
- name: hostNetwork
  code: host-network
  when: object.spec.?hostNetwork.orValue(false)
  because: With hostNetwork, the sidecar needs a port that is free on the node; use inject.

- name: unknownAnnotation
  code: annotation
  culprits: variables.written.filter(a, a.name == '').map(a, a.key)
  because: The annotation %s is unknown; correct it from the list in docs/inject.md.
- name: annotationForInject
  code: annotation
  culprits: variables.filled.filter(a, !(a.name in variables.forms)).map(a, a.key)
  because: The policy does not read the annotation %s; remove it, or use inject.
- name: twoSpellings
  code: annotation
  culprits: variables.filled.filter(a, variables.filled.exists(b, b.name == a.name && b.key != a.key)).map(a, a.key)
  because: The annotation %s is given in two spellings; keep one.
- name: badValue
  code: annotation
  culprits: >-
    variables.filled.filter(a, !a.text.matches(variables.forms[a.name].pattern)
      || a.name.startsWith('run-as-') && a.text.matches(r'^\d+$') && int(a.text) > {{ .rules.maxId }}
      || a.name.endsWith('timeout') && !a.text.matches('[1-9]')
      || a.name == 'checks' && !a.raw.matches(r'^(\s*#.*\n)*\s*(-\s|\[)')
    ).map(a, a.key + ' has a bad value; ' + variables.forms[a.name].advice)
  because: The annotation %s.
- name: secretAndFile
  code: annotation
  culprits: variables.secrets.filter(m, m.settings.exists(name, name in variables.given)).map(m, m.option)
  because: "%s names a file that a setting names too; keep one."
- name: secretAndExtraVolume
  code: annotation
  culprits: >-
    variables.secrets.filter(m, m.volume.name in {{ toJson $extraNames }} || m.mount.mountPath in {{ toJson $extraPaths }})
      .map(m, m.option)
  because: The annotation {{ .rules.prefix }}%s needs the name or the path of a volume in the policy's values; remove it, or use inject.
- name: probesWithoutTarget
  code: annotation
  when: size(variables.listed) > 0 && !variables.hasTarget
  because: The annotation {{ .rules.prefix }}probes needs the app's address; add {{ .rules.prefix }}target.
- name: probesWithoutApp
  code: annotation
  when: size(variables.listed) > 0 && size(variables.apps) != 1
  because: The annotation {{ .rules.prefix }}probes could mean several containers; declare the target's port in the app's alone.

- name: probeOfInitContainer
  code: probe
  culprits: variables.found.filter(f, f.kind in variables.kinds && f.index < variables.inits).map(f, f.label)
  because: The %s, an init container, runs before the sidecar starts; use inject.
- name: unreadProbe
  code: probe
  culprits: variables.unread.map(f, f.label)
  because: >-
    The policy cannot be sure what the %s asks, as with a shell, a variable, a socket, another host or an unknown flag;
    use inject, or say what to ask in the annotations {{ .rules.prefix }}target and {{ .rules.prefix }}probes.
- name: flagThatWouldBeLost
  code: probe
  culprits: variables.lostFlags.filter(l, size(l.flags) > 0).map(l, '-' + l.flags[0] + ' in the ' + l.site.label)
  because: The annotation {{ .rules.prefix }}probes would lose the flag %s; give that setting in an annotation too, or use inject.
- name: nothingToConvert
  code: no-probe
  when: size(variables.asking) == 0 && !variables.hasTarget
  because: The pod has no gRPC probe that may be converted; add the annotations {{ .rules.prefix }}target and {{ .rules.prefix }}probes.
- name: oneAnnotationForSeveralApps
  code: annotation
  culprits: "['target', 'checks'].filter(name, variables.several && name in variables.given)"
  because: The annotation {{ .rules.prefix }}%s describes one app, but several containers have gRPC probes; remove it, or use inject.
- name: neverEnds
  code: not-native
  when: "!variables.native && object.spec.restartPolicy != 'Always'"
  because: As an ordinary container, the sidecar would keep the pod from ending; set the annotation {{ .rules.prefix }}native to true.
# The kubelet asks the pod's address, and the sidecar asks localhost.
- name: boundToPodAddress
  code: pod-address
  culprits: >-
    variables.hasTarget ? [] : variables.converted.map(c, c.site).filter(f, has(f.probe.grpc)
      && variables.containers[f.index].?env.orValue([]).exists(e,
        e.?valueFrom.fieldRef.fieldPath.orValue('').startsWith('status.podIP') && e.name.matches(r'^[\w.-]+$')
        && variables.references.matches(r'(?m)\$[({]?%s[)}]?(\]?:%d\b|$)'.format([e.name, f.probe.grpc.port])))
    ).map(f, f.label)
  because: >-
    The %s asks an app that may listen only on the pod's address;
    if it listens on localhost too, say so in the annotation {{ .rules.prefix }}target.

- name: fileOnNoVolume
  code: files
  culprits: variables.covered.filter(c, size(c.mounts) == 0).map(c, c.file.label)
  because: The file of %s is not at a full path on one of the container's volumes; mount it from one.
- name: mountThatCannotBeCopied
  code: files
  culprits: >-
    variables.borrowed.filter(b, has(b.mount.subPathExpr) || b.mount.?mountPropagation.orValue('None') != 'None')
      .map(b, b.file.label)
  because: The file of %s is on a mount with subPathExpr or mountPropagation; use inject.
- name: fileThatMayBeLate
  code: files
  culprits: >-
    variables.judged.filter(j, size(j.sources) == 0
      && !(variables.given[?'wait-for-files'].orValue('').lowerAscii() in variables.yes)).map(j, j.file.label)
  because: The file of %s may not exist when the sidecar starts; set the annotation {{ .rules.prefix }}wait-for-files to true.
- name: fileOfUnknownUser
  code: files
  culprits: variables.private.filter(j, !('runAsUser' in j.user) || j.user != variables.private[0].user).map(j, j.file.label)
  because: The file of %s may be open only to the app's user; give that number in the annotation {{ .rules.prefix }}run-as-user.
- name: rootsInTheImage
  code: files
  culprits: >-
    variables.converted.filter(c, 'tls' in c.flags && !('tls-no-verify' in c.flags || 'tls-ca-cert' in c.flags
      || 'tls-ca-cert' in variables.options || variables.given[?'tls-no-verify'].orValue('').lowerAscii() in variables.yes))
      .map(c, c.site.label)
  because: The %s trusts the roots in the app's image; name them with -tls-ca-cert, or in the annotation {{ .rules.prefix }}ca-secret.
- name: fileInChecks
  code: files
  when: >-
    variables.further.matches(r'(?i)(protoset|cert|client.?key|header.?file|spiffe.?socket)["\x27]? *:|unix:')
  because: The annotation {{ .rules.prefix }}checks names a file or a socket, which the policy cannot mount; use inject.
- name: checksForSeveralConnections
  code: annotation
  when: >-
    variables.further.contains('grpc') && variables.probes.exists(p,
      p.target != variables.probes[0].target || p.connection != variables.probes[0].connection)
  because: The probes connect in different ways, so the policy cannot tell how a gRPC check in {{ .rules.prefix }}checks should; use inject.

- name: noAgent
  code: spiffe
  culprits: >-
    variables.security.filter(p, p.spiffe && !('spiffe-socket' in p.connection) && {{ empty $mayKnowAgent }}).map(p, p.label)
  because: SPIFFE is asked for with %s, but no agent is named; set grpc-health-sidecar.spiffe in the policy's values, or use inject.
- name: contradictoryTls
  code: annotation
  culprits: >-
    variables.security.filter(p, p.spiffe && p.tlsSettings
      || p.connection.?tls.orValue('').lowerAscii() in variables.no && (p.spiffe || p.tlsSettings || p.target.startsWith('grpcs:'))
      || ('tls-client-cert' in p.connection) != ('tls-client-key' in p.connection)).map(p, p.label)
  because: >-
    The TLS settings for %s contradict each other; do not mix spiffe or "tls: false" with tls-* settings,
    and give a client's certificate with its key.
- name: oddServiceInValues
  code: probe
  culprits: >-
    variables.given.filter(name, size(variables.planned) > 0 && name.endsWith('service')
      && !variables.given[name].matches(variables.forms[name].pattern))
  because: The policy cannot make checks of the %s in its values; give plain names in the annotation of that name.
- name: tooManyChecks
  code: probe
  when: variables.planned.map(p, size(p.services)).sum() > {{ .rules.maxChecks }}
  because: The pod's probes need more than {{ .rules.maxChecks }} checks; use inject, which merges them.
- name: noRoomForConfig
  code: annotation
  when: size(variables.planned) > 0 && size(bytes(variables.config)) > variables.room
  because: The pod's annotations leave no room for the sidecar's checks; shorten them.

- name: noFreePort
  code: port
  when: variables.port == 0
  because: The pod mentions every port from {{ first .rules.ports }} to {{ last .rules.ports }}; choose one in the annotation {{ .rules.prefix }}listen.
- name: portInUse
  code: port
  culprits: >-
    variables.listeners.transformList(i, own, i > 0 && own.containerPort == variables.port
      || (variables.declaredPorts + ' ').contains(' %d '.format([own.containerPort]))
      || variables.peers.exists(p, p.target.find(r'\d+/?$').find(r'\d+') == string(own.containerPort)),
      string(own.containerPort))
  because: The port %s is taken; choose another in the annotation {{ .rules.prefix }}listen or {{ .rules.prefix }}grpc-listen.
- name: volumeNameInUse
  code: volume
  culprits: object.spec.?volumes.orValue([]).map(v, v.name).filter(name, variables.volumes.exists(own, own.name == name))
  because: The sidecar needs the name of the volume %s; rename the volume.
- name: sizesBesidePodResources
  code: resources
  culprits: variables.annotatedSizes.filter(name, has(object.spec.resources) && variables.annotatedSizes[name] != 'none')
  because: The sidecar shares the pod-level resources; remove the annotation {{ .rules.prefix }}%s.
- name: limitTooLow
  code: resources
  culprits: >-
    variables.resources.limits.filter(r,
      quantity(variables.limits[r]).isLessThan(quantity(r == 'memory' ? '{{ .rules.memoryFloor }}' : '1m'))
      || quantity(variables.limits[r]).isLessThan(quantity(variables.resources.requests[?r].orValue('0'))))
  because: The annotation {{ .rules.prefix }}%s-limit is below the request, or the least that works ({{ .rules.memoryFloor }} of memory, 1m of CPU); raise it.
{{- end -}}

{{/* Variables for whether the policy has anything to say of a pod, and `skip`: [CODE, SENTENCE], or empty. */}}
{{- define "grpc-health-sidecar-policy.cel.skips" -}}
{{- $reasons := include "grpc-health-sidecar-policy.reasons" . | fromYamlArray -}}
- name: optedOut
  expression: variables.written.exists(a, a.name == 'inject' && a.text.lowerAscii() in variables.no)
# The library chart lets the sidecar have another name, but not another hook.
- name: hasSidecar
  expression: >-
    variables.containers.exists(c, c.name == {{ toJson .values.name }}
      || c.?lifecycle.preStop.exec.command.orValue([]) == ['grpc-health-sidecar', 'drain'])
- name: concerned
  expression: "!variables.optedOut && !variables.hasSidecar && (size(variables.written) > 0 || size(variables.found) > 0)"
# The API server refuses a pod whose annotations pass 256 KiB. 1 KiB is kept for the keys, and a sentence.
- name: room
  expression: >-
    255 * 1024 - variables.annotations.transformList(key, text,
      key != '{{ .rules.skippedBecause }}', size(key) + size(bytes(text))).sum()
- name: references
  expression: variables.words.findAll(r'\$.*').join('\n')
{{- range $reasons }}
  {{- if not (has .code $.rules.skipCodes) }}{{ fail (printf "%s is not one of SKIP_CODES" .code) }}{{ end }}
- name: {{ .name }}
  expression: {{ .culprits | default .when | quote }}
{{- end }}
- name: skip
  expression: >-
    {{- range $reasons }}
    {{- if .culprits }}
    size(variables.{{ .name }}) > 0 ? ['{{ .code }}', {{ toJson .because }}.format([variables.{{ .name }}.map(each, string(each)).min()])] :
    {{- else }}
    variables.{{ .name }} ? ['{{ .code }}', {{ toJson .because }}] :
    {{- end }}
    {{- end }}
    []
{{- end -}}
