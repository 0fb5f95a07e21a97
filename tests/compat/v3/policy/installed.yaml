# What 0.3.0's chart installs as the release sidecar, with the image.repository example/sidecar.
---
# Source: grpc-health-sidecar-policy/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: "sidecar"
spec:
  # If a mutation's expression fails, the pod is admitted without that mutation.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  # Each part is in a _cel_*.tpl. A variable is computed only if it is used, and has a cost limit of its own.
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: byFolded
      expression: "{\"authority\":\"authority\",\"cachettl\":\"cache-ttl\",\"casecret\":\"ca-secret\",\"checks\":\"checks\",\"clientcertificatesecret\":\"client-certificate-secret\",\"config\":\"config\",\"cpulimit\":\"cpu-limit\",\"cpurequest\":\"cpu-request\",\"draindelay\":\"drain-delay\",\"grpclisten\":\"grpc-listen\",\"headertimeout\":\"header-timeout\",\"idletimeout\":\"idle-timeout\",\"image\":\"image\",\"imagepullpolicy\":\"image-pull-policy\",\"inject\":\"inject\",\"keepliveness\":\"keep-liveness\",\"listen\":\"listen\",\"listentlscert\":\"listen-tls-cert\",\"listentlsclientca\":\"listen-tls-client-ca\",\"listentlskey\":\"listen-tls-key\",\"livenessrequire\":\"liveness-require\",\"livenessservice\":\"liveness-service\",\"logformat\":\"log-format\",\"loglevel\":\"log-level\",\"maxconnections\":\"max-connections\",\"memorylimit\":\"memory-limit\",\"memoryrequest\":\"memory-request\",\"native\":\"native\",\"prestopsleep\":\"pre-stop-sleep\",\"probes\":\"probes\",\"readinessrequire\":\"readiness-require\",\"readinessservice\":\"readiness-service\",\"refreshinterval\":\"refresh-interval\",\"route\":\"route\",\"rpcheader\":\"rpc-header\",\"rpcheaderfile\":\"rpc-header-file\",\"runasgroup\":\"run-as-group\",\"runasuser\":\"run-as-user\",\"service\":\"service\",\"spiffe\":\"spiffe\",\"spiffeid\":\"spiffe-id\",\"spiffesocket\":\"spiffe-socket\",\"startuprequire\":\"startup-require\",\"startupservice\":\"startup-service\",\"target\":\"target\",\"timeout\":\"timeout\",\"tls\":\"tls\",\"tlscacert\":\"tls-ca-cert\",\"tlsclientcert\":\"tls-client-cert\",\"tlsclientkey\":\"tls-client-key\",\"tlsnoverify\":\"tls-no-verify\",\"tlsservername\":\"tls-server-name\",\"tokensecret\":\"token-secret\",\"useragent\":\"user-agent\",\"waitforfiles\":\"wait-for-files\"}"
    - name: forms
      expression: "{\"authority\":{\"advice\":\"write one line of ASCII\",\"pattern\":\"^([ -~]+)$\"},\"ca-secret\":{\"advice\":\"write the name of a Secret in the pod's namespace\",\"pattern\":\"^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$\"},\"cache-ttl\":{\"advice\":\"write a duration such as 250ms or 2s\",\"pattern\":\"^(\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"checks\":{\"advice\":\"write a YAML list of checks\",\"pattern\":\"^((?s:.*))$\"},\"client-certificate-secret\":{\"advice\":\"write the name of a Secret in the pod's namespace\",\"pattern\":\"^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$\"},\"cpu-limit\":{\"advice\":\"write a quantity such as 100m or 128Mi, or none\",\"pattern\":\"^((\\\\+?(?:[0-9]{1,20}(?:\\\\.[0-9]{0,20})?|\\\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$\"},\"cpu-request\":{\"advice\":\"write a quantity such as 100m or 128Mi, or none\",\"pattern\":\"^((\\\\+?(?:[0-9]{1,20}(?:\\\\.[0-9]{0,20})?|\\\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$\"},\"drain-delay\":{\"advice\":\"write a duration such as 250ms or 2s\",\"pattern\":\"^(\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"grpc-listen\":{\"advice\":\"write :PORT\",\"pattern\":\"^((?i:off|none|false|no|disabled)|([\\\\w.*/:\\\\[\\\\]-]*:)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))$\"},\"header-timeout\":{\"advice\":\"write a duration such as 250ms or 2s\",\"pattern\":\"^(\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"idle-timeout\":{\"advice\":\"write a duration such as 250ms or 2s\",\"pattern\":\"^(\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"image\":{\"advice\":\"write it like REGISTRY/grpc-health-sidecar:TAG\",\"pattern\":\"^([\\\\w\\\\[][\\\\w.:/@\\\\[\\\\]-]*)$\"},\"image-pull-policy\":{\"advice\":\"write Always, IfNotPresent or Never\",\"pattern\":\"^((?i:Always|IfNotPresent|Never))$\"},\"inject\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"keep-liveness\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"listen\":{\"advice\":\"write :PORT\",\"pattern\":\"^(((\\\\*|0\\\\.0\\\\.0\\\\.0|\\\\[::\\\\])?:)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))$\"},\"liveness-require\":{\"advice\":\"write one of serving, responding, connected, none\",\"pattern\":\"^((?i:serving|responding|connected|none))$\"},\"liveness-service\":{\"advice\":\"write names, with commas between them\",\"pattern\":\"^(([\\\\w./-]+(\\\\s*[,\\\\n]\\\\s*[\\\\w./-]+)*,?)?|\\\\[\\\"\\\"\\\\])$\"},\"log-format\":{\"advice\":\"write text or json\",\"pattern\":\"^((?i:text|json))$\"},\"log-level\":{\"advice\":\"write debug, info, warning or error\",\"pattern\":\"^((?i:debug|info|warn|warning|error))$\"},\"max-connections\":{\"advice\":\"write a whole number, 1 or more\",\"pattern\":\"^(0*[1-9][0-9]{0,8})$\"},\"memory-limit\":{\"advice\":\"write a quantity such as 100m or 128Mi, or none\",\"pattern\":\"^((\\\\+?(?:[0-9]{1,20}(?:\\\\.[0-9]{0,20})?|\\\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$\"},\"memory-request\":{\"advice\":\"write a quantity such as 100m or 128Mi, or none\",\"pattern\":\"^((\\\\+?(?:[0-9]{1,20}(?:\\\\.[0-9]{0,20})?|\\\\.[0-9]{1,20}))([eE][-+]?[0-9]{1,2}|n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?|(?i:none))$\"},\"native\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"pre-stop-sleep\":{\"advice\":\"write whole seconds, such as 10 or 10s\",\"pattern\":\"^([0-9]{1,4}s?)$\"},\"probes\":{\"advice\":\"list some of startup, readiness and liveness\",\"pattern\":\"^(\\\\[?\\\\s*[\\\"']?(?i:startup|readiness|liveness)[\\\"']?([\\\\s,]+[\\\"']?(?i:startup|readiness|liveness)[\\\"']?)*[\\\\s,]*\\\\]?)$\"},\"readiness-require\":{\"advice\":\"write one of serving, responding, connected, none\",\"pattern\":\"^((?i:serving|responding|connected|none))$\"},\"readiness-service\":{\"advice\":\"write names, with commas between them\",\"pattern\":\"^(([\\\\w./-]+(\\\\s*[,\\\\n]\\\\s*[\\\\w./-]+)*,?)?|\\\\[\\\"\\\"\\\\])$\"},\"refresh-interval\":{\"advice\":\"write a duration such as 250ms or 2s, or off\",\"pattern\":\"^((?i:off|none|false|no|disabled)|\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"route\":{\"advice\":\"write PATH=PROBE\",\"pattern\":\"^(\\\\[?([\\\\s,]*[\\\"']?[\\\\w./~:@+-]+ *= *[\\\\w./-]+[\\\"']?)+[\\\\s,]*\\\\]?)$\"},\"rpc-header\":{\"advice\":\"write Name: value\",\"pattern\":\"^(\\\\s*[\\\"']?[\\\\w.-]+ *:[^\\\\x00-\\\\x1f]*\\\\r?(\\\\n\\\\s*[\\\"']?[\\\\w.-]+ *:[^\\\\x00-\\\\x1f]*\\\\r?)*)$\"},\"run-as-group\":{\"advice\":\"write a number, such as 1000, or none\",\"pattern\":\"^([0-9]{1,10}|(?i:none))$\"},\"run-as-user\":{\"advice\":\"write a number, such as 1000, or none\",\"pattern\":\"^([0-9]{1,10}|(?i:none))$\"},\"service\":{\"advice\":\"write names, with commas between them\",\"pattern\":\"^(([\\\\w./-]+(\\\\s*[,\\\\n]\\\\s*[\\\\w./-]+)*,?)?|\\\\[\\\"\\\"\\\\])$\"},\"spiffe\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"spiffe-id\":{\"advice\":\"write it like spiffe://example.org/ns/shop/sa/app\",\"pattern\":\"^((?i:spiffe)://[\\\\w.-]+(/[\\\\w.-]+)+)$\"},\"startup-require\":{\"advice\":\"write one of serving, responding, connected, none\",\"pattern\":\"^((?i:serving|responding|connected|none))$\"},\"startup-service\":{\"advice\":\"write names, with commas between them\",\"pattern\":\"^(([\\\\w./-]+(\\\\s*[,\\\\n]\\\\s*[\\\\w./-]+)*,?)?|\\\\[\\\"\\\"\\\\])$\"},\"target\":{\"advice\":\"write HOST:PORT, or use inject for a socket\",\"pattern\":\"^((grpcs?://|dns:///)?(([\\\\w.-]*|\\\\[[0-9a-fA-F:]+\\\\]):)?([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])/?)$\"},\"timeout\":{\"advice\":\"write a duration such as 250ms or 2s\",\"pattern\":\"^(\\\\+?(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+)|(([0-9]+\\\\.?[0-9]*|\\\\.[0-9]+) *(?i:[nuµμm]?s|msec|secs?|seconds?|m|mins?|minutes?|h|hours?) *)+))$\"},\"tls\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"tls-ca-cert\":{\"advice\":\"write a path that begins with /\",\"pattern\":\"^(/[\\\\w./@+-]+)$\"},\"tls-client-cert\":{\"advice\":\"write a path that begins with /\",\"pattern\":\"^(/[\\\\w./@+-]+)$\"},\"tls-client-key\":{\"advice\":\"write a path that begins with /\",\"pattern\":\"^(/[\\\\w./@+-]+)$\"},\"tls-no-verify\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"},\"tls-server-name\":{\"advice\":\"write one line of ASCII\",\"pattern\":\"^([ -~]+)$\"},\"token-secret\":{\"advice\":\"write the name of a Secret in the pod's namespace\",\"pattern\":\"^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$\"},\"user-agent\":{\"advice\":\"write one line of ASCII\",\"pattern\":\"^([ -~]+)$\"},\"wait-for-files\":{\"advice\":\"write true or false\",\"pattern\":\"^((?i:true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled))$\"}}"
    - name: "yes"
      expression: "[\"true\",\"t\",\"yes\",\"y\",\"on\",\"1\",\"enabled\"]"
    - name: "no"
      expression: "[\"false\",\"f\",\"no\",\"n\",\"off\",\"0\",\"disabled\"]"
    
    # Each annotation that a user wrote, in any spelling. `name` is empty for one that is unknown.
    - name: written
      expression: >-
        variables.annotations.transformList(key, text,
          key.startsWith('grpc-health-sidecar/') && key != 'grpc-health-sidecar/skipped-because',
          {'key': string(key), 'raw': string(text),
           'name': variables.byFolded[?key.split('/')[1].lowerAscii().replace('-', '').replace('_', '')].orValue(''),
           'text': text.trim().matches('^("[^"]*"|\'[^\']*\')$')
             ? text.trim().substring(1, size(text.trim()) - 1).trim() : text.trim()})
    # An empty one counts as absent, but the empty name is a service.
    - name: filled
      expression: variables.written.filter(a, a.text != '' || a.name.endsWith('service'))
    # By name. A "$" is doubled for the kubelet, as it already is in the values.
    - name: annotated
      expression: >-
        variables.filled.transformMapEntry(_, a, {a.name: a.name == 'checks' ? a.raw : a.text.replace('$', '$$')})
    - name: given
      expression: >-
        [dyn({"image":"example/sidecar:0.3.0","image-pull-policy":"IfNotPresent","keep-liveness":"false","native":"true","pre-stop-sleep":"0","run-as-group":"65532","run-as-user":"65532","wait-for-files":"true"}.transformMap(name, text, !(name in variables.annotated), text)),
         dyn(variables.annotated)].transformMapEntry(_, part, dyn(part))
    
    # The Secrets to mount, and the settings that point at their files.
    - name: mountable
      expression: "[dyn({\"mount\": dyn({\"mountPath\": dyn(\"/etc/grpc-health-sidecar/ca\"), \"name\": dyn(\"grpc-health-sidecar-ca\"), \"readOnly\": dyn(true)}), \"option\": dyn(\"ca-secret\"), \"settings\": dyn({\"tls-ca-cert\": dyn(\"/etc/grpc-health-sidecar/ca/ca.crt\")}), \"volume\": dyn({\"name\": dyn(\"grpc-health-sidecar-ca\"), \"secret\": dyn({\"items\": dyn([dyn({\"key\": dyn(\"ca.crt\"), \"path\": dyn(\"ca.crt\")})]), \"secretName\": dyn(variables.given[?'ca-secret'].orValue(''))})})}), dyn({\"mount\": dyn({\"mountPath\": dyn(\"/etc/grpc-health-sidecar/client\"), \"name\": dyn(\"grpc-health-sidecar-client\"), \"readOnly\": dyn(true)}), \"option\": dyn(\"client-certificate-secret\"), \"settings\": dyn({\"tls-client-cert\": dyn(\"/etc/grpc-health-sidecar/client/tls.crt\"), \"tls-client-key\": dyn(\"/etc/grpc-health-sidecar/client/tls.key\")}), \"volume\": dyn({\"name\": dyn(\"grpc-health-sidecar-client\"), \"secret\": dyn({\"items\": dyn([dyn({\"key\": dyn(\"tls.crt\"), \"path\": dyn(\"tls.crt\")}), dyn({\"key\": dyn(\"tls.key\"), \"path\": dyn(\"tls.key\")})]), \"secretName\": dyn(variables.given[?'client-certificate-secret'].orValue(''))})})}), dyn({\"mount\": dyn({\"mountPath\": dyn(\"/etc/grpc-health-sidecar/config\"), \"name\": dyn(\"grpc-health-sidecar-config\"), \"readOnly\": dyn(true)}), \"option\": dyn(\"config\"), \"settings\": dyn({\"config\": dyn(\"/etc/grpc-health-sidecar/config/config.yaml\")}), \"volume\": dyn({\"downwardAPI\": dyn({\"items\": dyn([dyn({\"fieldRef\": dyn({\"fieldPath\": dyn(\"metadata.annotations['grpc-health-sidecar/config']\")}), \"path\": dyn(\"config.yaml\")})])}), \"name\": dyn(\"grpc-health-sidecar-config\")})}), dyn({\"mount\": dyn({\"mountPath\": dyn(\"/etc/grpc-health-sidecar/token\"), \"name\": dyn(\"grpc-health-sidecar-token\"), \"readOnly\": dyn(true)}), \"option\": dyn(\"token-secret\"), \"settings\": dyn({\"rpc-header-file\": dyn(\"authorization: Bearer /etc/grpc-health-sidecar/token/token\")}), \"volume\": dyn({\"name\": dyn(\"grpc-health-sidecar-token\"), \"secret\": dyn({\"items\": dyn([dyn({\"key\": dyn(\"token\"), \"path\": dyn(\"token\")})]), \"secretName\": dyn(variables.given[?'token-secret'].orValue(''))})})})]"
    - name: secrets
      expression: variables.mountable.filter(m, m.option in variables.given)
    - name: options
      expression: >-
        (variables.secrets.map(m, m.settings) + [dyn(variables.given)]).transformMapEntry(_, part, dyn(part))
    
    - name: native
      expression: variables.given.native.lowerAscii() in variables.yes
    - name: keepsLiveness
      expression: variables.given['keep-liveness'].lowerAscii() in variables.yes
    - name: listed
      expression: >-
        ["startup","readiness","liveness"].filter(kind, variables.given.?probes.orValue('').lowerAscii().contains(kind))
    - name: sleep
      expression: int(variables.given['pre-stop-sleep'].find('[0-9]+'))
    - name: hasTarget
      expression: "'target' in variables.given"
    - name: targetPort
      expression: int(variables.given.target.find('[0-9]+/?$').find('[0-9]+'))
    - name: inits
      expression: size(object.spec.?initContainers.orValue([]))
    - name: containers
      expression: object.spec.?initContainers.orValue([]) + object.spec.containers
    - name: places
      expression: >-
        variables.containers.transformList(i, c, i < variables.inits
          ? '/spec/initContainers/%d'.format([i]) : '/spec/containers/%d'.format([i - variables.inits]))
    
    # The probes that speak gRPC, or look as if they do. `index` is into `containers`.
    - name: found
      expression: >-
        variables.containers.transformList(i, c,
          c.?startupProbe.grpc.hasValue()
            || c.?startupProbe.exec.command.orValue([]).exists(word, word.matches('grpc[-_]health[-_]probe')),
          {'kind': dyn('startup'), 'index': dyn(i), 'probe': dyn(c.startupProbe),
           'label': dyn('startupProbe of ' + c.name),
           'line': dyn(c.startupProbe.?exec.command.orValue([]).map(word, word.replace('\n', '\r')).join('\n'))})
        + variables.containers.transformList(i, c,
          c.?readinessProbe.grpc.hasValue()
            || c.?readinessProbe.exec.command.orValue([]).exists(word, word.matches('grpc[-_]health[-_]probe')),
          {'kind': dyn('readiness'), 'index': dyn(i), 'probe': dyn(c.readinessProbe),
           'label': dyn('readinessProbe of ' + c.name),
           'line': dyn(c.readinessProbe.?exec.command.orValue([]).map(word, word.replace('\n', '\r')).join('\n'))})
        + variables.containers.transformList(i, c,
          c.?livenessProbe.grpc.hasValue()
            || c.?livenessProbe.exec.command.orValue([]).exists(word, word.matches('grpc[-_]health[-_]probe')),
          {'kind': dyn('liveness'), 'index': dyn(i), 'probe': dyn(c.livenessProbe),
           'label': dyn('livenessProbe of ' + c.name),
           'line': dyn(c.livenessProbe.?exec.command.orValue([]).map(word, word.replace('\n', '\r')).join('\n'))})
    
    # Those whose every word is known. `line` has a word on each line, and no value here begins with "-".
    - name: grammar
      expression: >-
        r'^([\w./-]*/)?grpc[-_]health[-_]probe([-_]linux[-_]\w+)?(\n--?('
        + r'(tls|tls-no-verify|spiffe|gzip|v)(=(1|t|T|true|TRUE|True|0|f|F|false|FALSE|False))?'
        + r'|addr[=\n][^-\s]\S*|service[=\n](\w[\w./-]*)?'
        + r'|(connect|rpc)-timeout[=\n]([1-9]\d{0,5}(\.\d+)?(ms|s|m)|0\.[1-9]\d?s)'
        + r'|tls-(ca-cert|client-cert|client-key)[=\n][\w./][\w./@+-]*'
        + r'|tls-server-name[=\n]\w[\w.-]*|user-agent[=\n]\w([\w./ -]*\w)?))+$'
    - name: tokenized
      expression: >-
        variables.found.filter(f, has(f.probe.grpc)
          ? !has(f.probe.grpc.mode) && f.probe.grpc.?service.orValue('').matches(r'^[\w./-]*$')
          : f.line.matches(variables.grammar)
        ).map(f, {'site': dyn(f), 'flags': dyn(has(f.probe.grpc)
          ? [['addr', ':' + string(f.probe.grpc.port)], ['service', string(f.probe.grpc.?service.orValue(''))], ['rpc-timeout', '1h']]
          : f.line.findAll(r'\n-.*(\n[^-\n].*)?').map(flag,
              [flag.find('[a-z][a-z-]*'), flag.substring(size(flag.find(r'^\n[a-z-]+[=\n]?')))]))})
    # The flags by name. The last of a name wins, and a switch that is off is absent.
    - name: parsed
      expression: >-
        variables.tokenized.map(t, {'site': t.site, 'flags': dyn(t.flags.transformMapEntry(i, flag,
          !t.flags.exists(j, later, j > i && later[0] == flag[0])
            && !(flag[0] in ['tls', 'tls-no-verify', 'spiffe'] && flag[1].lowerAscii() in variables.no),
          {flag[0]: flag[1]}))})
    - name: loopback
      expression: >-
        r'^(grpcs?://|dns:///)?((localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])?:)?[1-9]\d{0,4}/?$'
    # `parsed`, less those that the tool itself would refuse, or that ask something other than a port of this pod.
    - name: calls
      expression: >-
        variables.parsed.filter(c, 'addr' in c.flags
          && (variables.hasTarget || c.flags.addr.matches(variables.loopback) && c.flags.addr.matches(r'^[^/]*:\d+$')
            && int(c.flags.addr.find(r'\d+$')) < 65536)
          && ('tls' in c.flags ? !('spiffe' in c.flags) : !c.flags.exists(name, name.startsWith('tls-')))
          && ('tls-client-cert' in c.flags) == ('tls-client-key' in c.flags)
          && !('tls-no-verify' in c.flags && ('tls-ca-cert' in c.flags || 'tls-server-name' in c.flags)))
    - name: understood
      expression: variables.calls.map(c, c.site.label)
    
    # The containers that the annotation `probes` could mean. It needs exactly one.
    - name: apps
      expression: >-
        object.spec.containers.transformList(i, c,
          size(object.spec.containers) == 1 || c.?ports.orValue([]).exists(p,
            p.containerPort == variables.targetPort && p.?protocol.orValue('TCP') == 'TCP'),
          i + variables.inits)
    # The kinds of probe that may be changed.
    - name: kinds
      expression: >-
        ["startup","readiness","liveness"].filter(kind, kind != 'liveness' || !variables.keepsLiveness)
    - name: converted
      expression: variables.calls.filter(c, c.site.kind in variables.kinds)
    
    # The other probes that `probes` lists. They connect as the app's first gRPC probe does.
    - name: timings
      expression: "{\"liveness\": dyn({\"failureThreshold\": dyn(6), \"periodSeconds\": dyn(10), \"timeoutSeconds\": dyn(3)}), \"readiness\": dyn({\"failureThreshold\": dyn(2), \"periodSeconds\": dyn(5), \"timeoutSeconds\": dyn(3)}), \"startup\": dyn({\"failureThreshold\": dyn(150), \"periodSeconds\": dyn(2), \"timeoutSeconds\": dyn(3)})}"
    - name: replaced
      expression: >-
        variables.listed.filter(kind, kind in variables.kinds
          && !variables.converted.exists(c, c.site.kind == kind && c.site.index == variables.apps[0])
        ).map(kind, {
          'site': dyn({
            'kind': dyn(kind), 'index': dyn(variables.apps[0]),
            'label': dyn(kind + 'Probe of ' + variables.containers[variables.apps[0]].name),
            'probe': variables.containers[variables.apps[0]][?(kind + 'Probe')].orValue(variables.timings[kind])}),
          'flags': dyn((variables.converted.filter(c, c.site.index == variables.apps[0]).map(c, c.flags) + [dyn({})])[0]
            .transformMap(name, text, name != 'service' && !name.endsWith('-timeout'), text))})
    # Every probe that will ask the sidecar, and the gRPC probes that should but cannot.
    - name: asking
      expression: variables.converted + variables.replaced
    - name: unread
      expression: >-
        variables.found.filter(f, f.kind in variables.kinds && !(f.label in variables.understood)
          && (has(f.probe.grpc) || !variables.replaced.exists(r, r.site.label == f.label)))
    
    # The flags in a replaced probe for which the sidecar has no setting. The address is `target`.
    - name: lostFlags
      expression: >-
        variables.replaced.map(r, {'site': r.site, 'flags': dyn(
          variables.found.filter(f, f.label == r.site.label).map(f, f.line).join()
            .findAll(r'[\s"\x27]--?(service|tls[a-z-]*|spiffe|alts|rpc-header|user-agent|(connect|rpc)-timeout)\b')
            .map(word, word.find('[a-z][a-z-]*'))
            .filter(flag, !(flag in r.flags) && !variables.options.exists(name,
              flag == 'service' ? name in ['service', r.site.kind + '-service']
                : flag.endsWith('-timeout') ? name == 'timeout' : name.startsWith(flag))))})
    # The probes that surely made one gRPC call and did nothing else, even if their flags were not read.
    - name: spokeGrpc
      expression: >-
        variables.found.filter(f, has(f.probe.grpc) || f.probe.exec.command[0].matches('grpc[-_]health[-_]probe')
          || size(f.probe.exec.command) == 3
            && (f.probe.exec.command[0] + ' ' + f.probe.exec.command[1]).matches("^(?:[\\w./]*/)?(?:ba|da|a)?sh -[eux]*c[eux]*$")
            && f.probe.exec.command[2].replace('\\\n', '').trim().matches("^(?:exec )?([\\w./-]+ [\\w@%+=:,./ \\t-]*(?:(?:'[^']*'|\"[^\"$`\\\\]*\")[\\w@%+=:,./ \\t-]*)*)(?:\\|\\|\\s*(?:exit[ \\t]+[1-9][0-9]?|false)[ \\t]*;?)?$")
            && f.probe.exec.command[2].matches(r'^\s*(exec )?\S*grpc[-_]health[-_]probe')
        ).map(f, f.label)
    # Whether the probes are those of more than one container.
    - name: several
      expression: variables.asking.exists(a, a.site.index != variables.asking[0].site.index)
    
    # The app containers that get a preStop sleep.
    - name: sleepers
      expression: >-
        object.spec.containers.transformList(i, c, variables.sleep > 0 && !c.?lifecycle.preStop.hasValue(), i)
    # Each file that a probe or an annotation names. An annotation's is sought in the probed container.
    - name: fileSettings
      expression: "['tls-ca-cert', 'tls-client-cert', 'tls-client-key']"
    - name: mainIndex
      expression: "size(variables.asking) > 0 ? int(variables.asking[0].site.index) : variables.inits"
    - name: named
      expression: >-
        variables.asking.filter(a, 'tls-ca-cert' in a.flags && !('tls-ca-cert' in variables.options)).map(a,
          {'setting': dyn('tls-ca-cert'), 'path': a.flags['tls-ca-cert'], 'index': a.site.index,
           'by': a.site.label, 'label': dyn('-tls-ca-cert in ' + a.site.label)}) +
        variables.asking.filter(a, 'tls-client-cert' in a.flags && !('tls-client-cert' in variables.options)).map(a,
          {'setting': dyn('tls-client-cert'), 'path': a.flags['tls-client-cert'], 'index': a.site.index,
           'by': a.site.label, 'label': dyn('-tls-client-cert in ' + a.site.label)}) +
        variables.asking.filter(a, 'tls-client-key' in a.flags && !('tls-client-key' in variables.options)).map(a,
          {'setting': dyn('tls-client-key'), 'path': a.flags['tls-client-key'], 'index': a.site.index,
           'by': a.site.label, 'label': dyn('-tls-client-key in ' + a.site.label)}) +
        variables.fileSettings.filter(name, name in variables.annotated).map(name,
          {'setting': dyn(name), 'path': dyn(variables.annotated[name]), 'index': dyn(variables.mainIndex),
           'by': dyn(''), 'label': dyn('the annotation ' + name)})
    
    # The mounts that hold each, with the length of the path at which they stand.
    - name: covered
      expression: >-
        variables.named.map(file, {'file': dyn(file), 'mounts': dyn(
          variables.containers[file.index].?volumeMounts.orValue([]).transformList(i, m,
            !file.path.matches(r'^[^/]|/\.{0,2}(/|$)') && (file.path + '/').startsWith(m.mountPath.find('.*[^/]') + '/'),
            {'mount': dyn(m), 'number': dyn(i), 'depth': dyn(size(m.mountPath.find('.*[^/]')))}))})
    # The deepest one counts. It gets a place of its own in the sidecar, where it can hide nothing.
    - name: borrowed
      expression: >-
        variables.covered.filter(c, size(c.mounts) > 0).map(c,
          c.mounts.filter(m, c.mounts.all(other, other.depth <= m.depth)).map(m, {
            'file': c.file, 'mount': m.mount, 'below': dyn(c.file.path.substring(m.depth)),
            'place': dyn('/etc/grpc-health-sidecar/app-%d-%d'.format([c.file.index, m.number])),
            'volume': dyn((object.spec.?volumes.orValue([]).filter(v, v.name == m.mount.name) + [{}])[0])})[0])
    - name: borrowedMounts
      expression: >-
        variables.borrowed.transformList(i, b, !variables.borrowed.exists(j, other, j < i && other.place == b.place),
          dyn({'name': b.mount.name, 'mountPath': b.place, 'readOnly': dyn(true), 'subPath': b.mount.?subPath.orValue('')}))
    
    # `sources` is empty unless the kubelet writes the volume, and only then are its files' modes known.
    - name: judged
      expression: >-
        variables.borrowed.map(b, {'file': b.file,
          'sources': dyn(['secret', 'configMap', 'downwardAPI', 'projected'].filter(kind, kind in b.volume).map(kind, b.volume[kind])),
          'user': dyn(['runAsUser', 'runAsGroup'].transformMapEntry(_, id,
            variables.containers[b.file.index].?securityContext[id].or(object.spec.?securityContext[id]).hasValue(),
            {id: variables.containers[b.file.index].?securityContext[id].or(object.spec.?securityContext[id]).value()}))})
    # The files that may be open only to the app's user, whom the sidecar then becomes.
    # `mode % 8 < 4` means that others may not read.
    - name: private
      expression: >-
        'run-as-user' in variables.annotated ? [] : variables.judged.filter(j, size(j.sources) == 0
          ? j.file.setting == 'tls-client-key' || 'runAsUser' in j.user
          : !object.spec.?securityContext.fsGroup.hasValue() && j.sources.exists(source,
              source.?defaultMode.orValue(4) % 8 < 4
              || ([source] + source.?sources.orValue([]).map(part, part.?secret.or(part.?configMap).or(part.?downwardAPI).orValue({})))
                .exists(part, part.?items.orValue([]).exists(item, item.?mode.orValue(4) % 8 < 4))))
    - name: identity
      expression: >-
        {'runAsUser': 'run-as-user', 'runAsGroup': 'run-as-group'}.transformMap(id, option,
          !(option in variables.annotated) && size(variables.private) > 0 && id in variables.private[0].user
            ? string(variables.private[0].user[id]) : string(variables.given[option]).lowerAscii()
        ).transformMap(id, text, text != 'none', int(text))
    - name: runsAsRoot
      expression: variables.identity.?runAsUser.orValue(object.spec.?securityContext.runAsUser.orValue(1)) == 0
    # How the options say to connect. They beat a probe's flags.
    - name: optionsConnection
      expression: >-
        ["authority","rpc-header","rpc-header-file","spiffe","spiffe-id","spiffe-socket","tls","tls-ca-cert","tls-client-cert","tls-client-key","tls-no-verify","tls-server-name","user-agent"].transformMapEntry(_, name, name in variables.options,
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
        size(variables.asking) > 0 || !('checks' in variables.given) ? [] : ["startup","readiness","liveness"].map(kind, {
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
        ["startup","readiness","liveness"].filter(kind, !variables.planned.exists(p, p.kind == kind))
    
    # The rule is liveness_stays_strict, in sidecar/commands/inject/rules.py.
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
          (p.kind == 'liveness' && 'route' in variables.given ? '/livez' : {"liveness":"/healthz","readiness":"/readyz","startup":"/startupz"}[p.kind])
          + (variables.several ? '/' + variables.checkNames[i].join(',') : ''))
    
    # Each check as a line of JSON. Only one of the top-level target inherits the top-level connection.
    - name: checks
      expression: >-
        variables.planned.transformList(i, p, p.services.transformList(j, service,
          '{"name": "%s", "probes": "%s", "timeout": %s, "grpc": {"target": %s, "service": %s%s}%s}'.format([
            variables.checkNames[i][j],
            ["startup","readiness","liveness"].filter(kind, kind == p.kind || kind in variables.unasked).join(','),
            strings.quote(p.timeout), strings.quote(p.target), strings.quote(service),
            [p.target == variables.planned[0].target ? p.own : p.connection].map(keys,
              ["authority","rpc-header","rpc-header-file","spiffe","spiffe-id","spiffe-socket","tls","tls-ca-cert","tls-client-cert","tls-client-key","tls-no-verify","tls-server-name","user-agent"].filter(name, name in keys).map(name,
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
         string(variables.given.?target.orValue('')), string(variables.given[?'grpc-listen'].orValue(''))].join(' ').findAll('[0-9]+')
    - name: port
      expression: >-
        'listen' in variables.given ? int(variables.given.listen.find(r'\d+$'))
          : !('8099' in variables.mentioned) ? 8099
          : ([8100,8101,8102,8103,8104,8105,8106,8107,8108,8109,8110,8111,8112,8113,8114].filter(port, !(string(port) in variables.mentioned)) + [0])[0]
    - name: listeners
      expression: >-
        [{'name': dyn('health-http'), 'containerPort': dyn(variables.port)}]
        + variables.given[?'grpc-listen'].orValue('').findAll(r'[1-9]\d*$').map(port,
          {'name': dyn('health-grpc'), 'containerPort': dyn(int(port))})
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
        {"cpu-limit":"none","cpu-request":"auto","memory-limit":"128Mi","memory-request":"56Mi"}.transformMap(name, size, !variables.sized ? 'none'
          : name == 'cpu-limit' && size == 'none' && variables.containers.all(c, c.?resources.limits.cpu.orValue('0') != '0')
            ? "100m" : size)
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
          : variables.asking.exists(a, a.site.kind == 'liveness') ? '100m' : '25m'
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
      expression: "[] + variables.mounted.map(m, m.volume)"
    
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
        ["authority","cache-ttl","config","drain-delay","grpc-listen","header-timeout","idle-timeout","listen","listen-tls-cert","listen-tls-client-ca","listen-tls-key","liveness-require","liveness-service","log-format","log-level","max-connections","readiness-require","readiness-service","refresh-interval","route","rpc-header","rpc-header-file","service","spiffe","spiffe-id","spiffe-socket","startup-require","startup-service","target","timeout","tls","tls-ca-cert","tls-client-cert","tls-client-key","tls-no-verify","tls-server-name","user-agent","wait-for-files"].filter(name, name in variables.settings).map(name,
          dyn({'name': 'SIDECAR_' + name.upperAscii().replace('-', '_'),
               'value': name.endsWith('-service') && variables.settings[name] == '' ? '[""]' : string(variables.settings[name])}))
    - name: container
      expression: "{\"env\": dyn([] + variables.env), \"image\": dyn(variables.given.image), \"imagePullPolicy\": dyn({\"always\":\"Always\",\"ifnotpresent\":\"IfNotPresent\",\"never\":\"Never\"}[variables.given['image-pull-policy'].lowerAscii()]), \"lifecycle\": dyn({\"preStop\": dyn({\"exec\": dyn({\"command\": dyn([dyn(\"grpc-health-sidecar\"), dyn(\"drain\")])})})}), \"livenessProbe\": dyn({\"failureThreshold\": dyn(3), \"httpGet\": dyn({\"path\": dyn(\"/ping\"), \"port\": dyn(variables.port)}), \"periodSeconds\": dyn(2), \"terminationGracePeriodSeconds\": dyn(2), \"timeoutSeconds\": dyn(2)}), \"name\": dyn(\"grpc-health-sidecar\"), \"ports\": dyn(variables.ports), \"resources\": dyn(variables.resources), \"securityContext\": dyn({\"allowPrivilegeEscalation\": dyn(false), \"capabilities\": dyn({\"drop\": dyn([dyn(\"ALL\")])}), \"readOnlyRootFilesystem\": dyn(true), \"runAsNonRoot\": dyn(true), \"seccompProfile\": dyn({\"type\": dyn(\"RuntimeDefault\")})}), \"startupProbe\": dyn({\"failureThreshold\": dyn(120), \"httpGet\": dyn({\"path\": dyn(\"/ping\"), \"port\": dyn(variables.port)}), \"periodSeconds\": dyn(1), \"timeoutSeconds\": dyn(3)}), \"terminationMessagePolicy\": dyn(\"FallbackToLogsOnError\"), \"volumeMounts\": dyn([] + variables.mounted.map(m, m.mount) + variables.borrowedMounts)}"
    - name: at
      expression: >-
        variables.native ? '/spec/initContainers/%d'.format([variables.inits]) : '/spec/containers/%d'.format([size(object.spec.containers)])
    - name: optedOut
      expression: variables.written.exists(a, a.name == 'inject' && a.text.lowerAscii() in variables.no)
    # The library chart lets the sidecar have another name, but not another hook.
    - name: hasSidecar
      expression: >-
        variables.containers.exists(c, c.name == "grpc-health-sidecar"
          || c.?lifecycle.preStop.exec.command.orValue([]) == ['grpc-health-sidecar', 'drain'])
    - name: concerned
      expression: "!variables.optedOut && !variables.hasSidecar && (size(variables.written) > 0 || size(variables.found) > 0)"
    # The API server refuses a pod whose annotations pass 256 KiB. 1 KiB is kept for the keys, and a sentence.
    - name: room
      expression: >-
        255 * 1024 - variables.annotations.transformList(key, text,
          key != 'grpc-health-sidecar/skipped-because', size(key) + size(bytes(text))).sum()
    - name: references
      expression: variables.words.findAll(r'\$.*').join('\n')
    - name: staticPod
      expression: "'kubernetes.io/config.mirror' in variables.annotations"
    - name: windows
      expression: "object.spec.?os.name.or(object.spec.?nodeSelector['kubernetes.io/os']).orValue('linux') != 'linux'"
    - name: hostNetwork
      expression: "object.spec.?hostNetwork.orValue(false)"
    - name: unknownAnnotation
      expression: "variables.written.filter(a, a.name == '').map(a, a.key)"
    - name: annotationForInject
      expression: "variables.filled.filter(a, !(a.name in variables.forms)).map(a, a.key)"
    - name: twoSpellings
      expression: "variables.filled.filter(a, variables.filled.exists(b, b.name == a.name && b.key != a.key)).map(a, a.key)"
    - name: badValue
      expression: "variables.filled.filter(a, !a.text.matches(variables.forms[a.name].pattern)\n  || a.name.startsWith('run-as-') && a.text.matches(r'^\\d+$') && int(a.text) > 2147483647\n  || a.name.endsWith('timeout') && !a.text.matches('[1-9]')\n  || a.name == 'checks' && !a.raw.matches(r'^(\\s*#.*\\n)*\\s*(-\\s|\\[)')\n).map(a, a.key + ' has a bad value; ' + variables.forms[a.name].advice)"
    - name: secretAndFile
      expression: "variables.secrets.filter(m, m.settings.exists(name, name in variables.given)).map(m, m.option)"
    - name: secretAndExtraVolume
      expression: "variables.secrets.filter(m, m.volume.name in [] || m.mount.mountPath in [])\n  .map(m, m.option)"
    - name: probesWithoutTarget
      expression: "size(variables.listed) > 0 && !variables.hasTarget"
    - name: probesWithoutApp
      expression: "size(variables.listed) > 0 && size(variables.apps) != 1"
    - name: probeOfInitContainer
      expression: "variables.found.filter(f, f.kind in variables.kinds && f.index < variables.inits).map(f, f.label)"
    - name: unreadProbe
      expression: "variables.unread.map(f, f.label)"
    - name: flagThatWouldBeLost
      expression: "variables.lostFlags.filter(l, size(l.flags) > 0).map(l, '-' + l.flags[0] + ' in the ' + l.site.label)"
    - name: nothingToConvert
      expression: "size(variables.asking) == 0 && !variables.hasTarget"
    - name: oneAnnotationForSeveralApps
      expression: "['target', 'checks'].filter(name, variables.several && name in variables.given)"
    - name: neverEnds
      expression: "!variables.native && object.spec.restartPolicy != 'Always'"
    - name: boundToPodAddress
      expression: "variables.hasTarget ? [] : variables.converted.map(c, c.site).filter(f, has(f.probe.grpc)\n  && variables.containers[f.index].?env.orValue([]).exists(e,\n    e.?valueFrom.fieldRef.fieldPath.orValue('').startsWith('status.podIP') && e.name.matches(r'^[\\w.-]+$')\n    && variables.references.matches(r'(?m)\\$[({]?%s[)}]?(\\]?:%d\\b|$)'.format([e.name, f.probe.grpc.port])))\n).map(f, f.label)"
    - name: fileOnNoVolume
      expression: "variables.covered.filter(c, size(c.mounts) == 0).map(c, c.file.label)"
    - name: mountThatCannotBeCopied
      expression: "variables.borrowed.filter(b, has(b.mount.subPathExpr) || b.mount.?mountPropagation.orValue('None') != 'None')\n  .map(b, b.file.label)"
    - name: fileThatMayBeLate
      expression: "variables.judged.filter(j, size(j.sources) == 0\n  && !(variables.given[?'wait-for-files'].orValue('').lowerAscii() in variables.yes)).map(j, j.file.label)"
    - name: fileOfUnknownUser
      expression: "variables.private.filter(j, !('runAsUser' in j.user) || j.user != variables.private[0].user).map(j, j.file.label)"
    - name: rootsInTheImage
      expression: "variables.converted.filter(c, 'tls' in c.flags && !('tls-no-verify' in c.flags || 'tls-ca-cert' in c.flags\n  || 'tls-ca-cert' in variables.options || variables.given[?'tls-no-verify'].orValue('').lowerAscii() in variables.yes))\n  .map(c, c.site.label)"
    - name: fileInChecks
      expression: "variables.further.matches(r'(?i)(protoset|cert|client.?key|header.?file|spiffe.?socket)[\"\\x27]? *:|unix:')"
    - name: checksForSeveralConnections
      expression: "variables.further.contains('grpc') && variables.probes.exists(p,\n  p.target != variables.probes[0].target || p.connection != variables.probes[0].connection)"
    - name: noAgent
      expression: "variables.security.filter(p, p.spiffe && !('spiffe-socket' in p.connection) && true).map(p, p.label)"
    - name: contradictoryTls
      expression: "variables.security.filter(p, p.spiffe && p.tlsSettings\n  || p.connection.?tls.orValue('').lowerAscii() in variables.no && (p.spiffe || p.tlsSettings || p.target.startsWith('grpcs:'))\n  || ('tls-client-cert' in p.connection) != ('tls-client-key' in p.connection)).map(p, p.label)"
    - name: oddServiceInValues
      expression: "variables.given.filter(name, size(variables.planned) > 0 && name.endsWith('service')\n  && !variables.given[name].matches(variables.forms[name].pattern))"
    - name: tooManyChecks
      expression: "variables.planned.map(p, size(p.services)).sum() > 256"
    - name: noRoomForConfig
      expression: "size(variables.planned) > 0 && size(bytes(variables.config)) > variables.room"
    - name: noFreePort
      expression: "variables.port == 0"
    - name: portInUse
      expression: "variables.listeners.transformList(i, own, i > 0 && own.containerPort == variables.port\n  || (variables.declaredPorts + ' ').contains(' %d '.format([own.containerPort]))\n  || variables.peers.exists(p, p.target.find(r'\\d+/?$').find(r'\\d+') == string(own.containerPort)),\n  string(own.containerPort))"
    - name: volumeNameInUse
      expression: "object.spec.?volumes.orValue([]).map(v, v.name).filter(name, variables.volumes.exists(own, own.name == name))"
    - name: sizesBesidePodResources
      expression: "variables.annotatedSizes.filter(name, has(object.spec.resources) && variables.annotatedSizes[name] != 'none')"
    - name: limitTooLow
      expression: "variables.resources.limits.filter(r,\n  quantity(variables.limits[r]).isLessThan(quantity(r == 'memory' ? '80Mi' : '1m'))\n  || quantity(variables.limits[r]).isLessThan(quantity(variables.resources.requests[?r].orValue('0'))))"
    - name: skip
      expression: >-
        variables.staticPod ? ['static-pod', "The pod only mirrors a file on its node; run inject on that file."] :
        variables.windows ? ['windows', "The sidecar runs only on Linux; set the annotation grpc-health-sidecar/inject to false."] :
        variables.hostNetwork ? ['host-network', "With hostNetwork, the sidecar needs a port that is free on the node; use inject."] :
        size(variables.unknownAnnotation) > 0 ? ['annotation', "The annotation %s is unknown; correct it from the list in docs/inject.md.".format([variables.unknownAnnotation.map(each, string(each)).min()])] :
        size(variables.annotationForInject) > 0 ? ['annotation', "The policy does not read the annotation %s; remove it, or use inject.".format([variables.annotationForInject.map(each, string(each)).min()])] :
        size(variables.twoSpellings) > 0 ? ['annotation', "The annotation %s is given in two spellings; keep one.".format([variables.twoSpellings.map(each, string(each)).min()])] :
        size(variables.badValue) > 0 ? ['annotation', "The annotation %s.".format([variables.badValue.map(each, string(each)).min()])] :
        size(variables.secretAndFile) > 0 ? ['annotation', "%s names a file that a setting names too; keep one.".format([variables.secretAndFile.map(each, string(each)).min()])] :
        size(variables.secretAndExtraVolume) > 0 ? ['annotation', "The annotation grpc-health-sidecar/%s needs the name or the path of a volume in the policy's values; remove it, or use inject.".format([variables.secretAndExtraVolume.map(each, string(each)).min()])] :
        variables.probesWithoutTarget ? ['annotation', "The annotation grpc-health-sidecar/probes needs the app's address; add grpc-health-sidecar/target."] :
        variables.probesWithoutApp ? ['annotation', "The annotation grpc-health-sidecar/probes could mean several containers; declare the target's port in the app's alone."] :
        size(variables.probeOfInitContainer) > 0 ? ['probe', "The %s, an init container, runs before the sidecar starts; use inject.".format([variables.probeOfInitContainer.map(each, string(each)).min()])] :
        size(variables.unreadProbe) > 0 ? ['probe', "The policy cannot be sure what the %s asks, as with a shell, a variable, a socket, another host or an unknown flag; use inject, or say what to ask in the annotations grpc-health-sidecar/target and grpc-health-sidecar/probes.".format([variables.unreadProbe.map(each, string(each)).min()])] :
        size(variables.flagThatWouldBeLost) > 0 ? ['probe', "The annotation grpc-health-sidecar/probes would lose the flag %s; give that setting in an annotation too, or use inject.".format([variables.flagThatWouldBeLost.map(each, string(each)).min()])] :
        variables.nothingToConvert ? ['no-probe', "The pod has no gRPC probe that may be converted; add the annotations grpc-health-sidecar/target and grpc-health-sidecar/probes."] :
        size(variables.oneAnnotationForSeveralApps) > 0 ? ['annotation', "The annotation grpc-health-sidecar/%s describes one app, but several containers have gRPC probes; remove it, or use inject.".format([variables.oneAnnotationForSeveralApps.map(each, string(each)).min()])] :
        variables.neverEnds ? ['not-native', "As an ordinary container, the sidecar would keep the pod from ending; set the annotation grpc-health-sidecar/native to true."] :
        size(variables.boundToPodAddress) > 0 ? ['pod-address', "The %s asks an app that may listen only on the pod's address; if it listens on localhost too, say so in the annotation grpc-health-sidecar/target.".format([variables.boundToPodAddress.map(each, string(each)).min()])] :
        size(variables.fileOnNoVolume) > 0 ? ['files', "The file of %s is not at a full path on one of the container's volumes; mount it from one.".format([variables.fileOnNoVolume.map(each, string(each)).min()])] :
        size(variables.mountThatCannotBeCopied) > 0 ? ['files', "The file of %s is on a mount with subPathExpr or mountPropagation; use inject.".format([variables.mountThatCannotBeCopied.map(each, string(each)).min()])] :
        size(variables.fileThatMayBeLate) > 0 ? ['files', "The file of %s may not exist when the sidecar starts; set the annotation grpc-health-sidecar/wait-for-files to true.".format([variables.fileThatMayBeLate.map(each, string(each)).min()])] :
        size(variables.fileOfUnknownUser) > 0 ? ['files', "The file of %s may be open only to the app's user; give that number in the annotation grpc-health-sidecar/run-as-user.".format([variables.fileOfUnknownUser.map(each, string(each)).min()])] :
        size(variables.rootsInTheImage) > 0 ? ['files', "The %s trusts the roots in the app's image; name them with -tls-ca-cert, or in the annotation grpc-health-sidecar/ca-secret.".format([variables.rootsInTheImage.map(each, string(each)).min()])] :
        variables.fileInChecks ? ['files', "The annotation grpc-health-sidecar/checks names a file or a socket, which the policy cannot mount; use inject."] :
        variables.checksForSeveralConnections ? ['annotation', "The probes connect in different ways, so the policy cannot tell how a gRPC check in grpc-health-sidecar/checks should; use inject."] :
        size(variables.noAgent) > 0 ? ['spiffe', "SPIFFE is asked for with %s, but no agent is named; set grpc-health-sidecar.spiffe in the policy's values, or use inject.".format([variables.noAgent.map(each, string(each)).min()])] :
        size(variables.contradictoryTls) > 0 ? ['annotation', "The TLS settings for %s contradict each other; do not mix spiffe or \"tls: false\" with tls-* settings, and give a client's certificate with its key.".format([variables.contradictoryTls.map(each, string(each)).min()])] :
        size(variables.oddServiceInValues) > 0 ? ['probe', "The policy cannot make checks of the %s in its values; give plain names in the annotation of that name.".format([variables.oddServiceInValues.map(each, string(each)).min()])] :
        variables.tooManyChecks ? ['probe', "The pod's probes need more than 256 checks; use inject, which merges them."] :
        variables.noRoomForConfig ? ['annotation', "The pod's annotations leave no room for the sidecar's checks; shorten them."] :
        variables.noFreePort ? ['port', "The pod mentions every port from 8099 to 8114; choose one in the annotation grpc-health-sidecar/listen."] :
        size(variables.portInUse) > 0 ? ['port', "The port %s is taken; choose another in the annotation grpc-health-sidecar/listen or grpc-health-sidecar/grpc-listen.".format([variables.portInUse.map(each, string(each)).min()])] :
        size(variables.volumeNameInUse) > 0 ? ['volume', "The sidecar needs the name of the volume %s; rename the volume.".format([variables.volumeNameInUse.map(each, string(each)).min()])] :
        size(variables.sizesBesidePodResources) > 0 ? ['resources', "The sidecar shares the pod-level resources; remove the annotation grpc-health-sidecar/%s.".format([variables.sizesBesidePodResources.map(each, string(each)).min()])] :
        size(variables.limitTooLow) > 0 ? ['resources', "The annotation grpc-health-sidecar/%s-limit is below the request, or the least that works (80Mi of memory, 1m of CPU); raise it.".format([variables.limitTooLow.map(each, string(each)).min()])] :
        []
  mutations:
    # This mark stays only if the second mutation fails, so that even then the pod is not skipped in silence.
    # A copy of a pod may carry an old mark, which goes.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.concerned ?
            (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}])
            + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
            + [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped'), value: 'error'}]
            + (variables.room < 0 ? [] : [JSONPatch{op: 'add',
                path: '/metadata/annotations/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped-because'), value: 'The policy failed on this pod, which may be too large for it; use inject.'}])
          :
            ('grpc-health-sidecar/skipped' in object.metadata.?labels.orValue({})
              ? [JSONPatch{op: 'remove', path: '/metadata/labels/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped')}] : [])
            + ('grpc-health-sidecar/skipped-because' in object.metadata.?annotations.orValue({})
              ? [JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped-because')}] : [])
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.concerned ? [] : size(variables.skip) > 0 ?
            (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}])
            + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
            + [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped'), value: variables.skip[0]}]
            + (variables.room < 0 ? [] : [JSONPatch{op: 'add',
                path: '/metadata/annotations/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped-because'), value: variables.skip[1]}])
          :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
            + (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
            + (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}])
            + [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('grpc-health-sidecar/present'), value: 'true'},
               JSONPatch{op: 'add', path: variables.at, value: variables.container}]
            + (variables.native ? [JSONPatch{op: 'add', path: variables.at + '/restartPolicy', value: 'Always'}] : [])
            + variables.identity.transformList(id, number, JSONPatch{op: 'add', path: variables.at + '/securityContext/' + id, value: number})
            + (variables.runsAsRoot ? [JSONPatch{op: 'add', path: variables.at + '/securityContext/runAsNonRoot', value: false}] : [])
            + variables.volumes.map(volume, JSONPatch{op: 'add', path: '/spec/volumes/-', value: volume})
            + (size(variables.planned) == 0 ? [] : [JSONPatch{op: 'add',
                path: '/metadata/annotations/grpc-health-sidecar~1config', value: variables.config}]) +
            variables.probes.map(p, (p.kind + 'Probe') in variables.containers[p.index]
              ? JSONPatch{op: 'remove', path: '%s/%sProbe/%s'.format([variables.places[p.index], p.kind,
                  ['grpc', 'exec', 'tcpSocket', 'httpGet'].filter(handler, handler in p.probe)[0]])}
              : JSONPatch{op: 'add', path: '%s/%sProbe'.format([variables.places[p.index], p.kind]), value: p.probe})
            + variables.probes.transformList(i, p, JSONPatch{op: 'add',
                path: '%s/%sProbe/httpGet'.format([variables.places[p.index], p.kind]),
                value: {'port': dyn(variables.port), 'path': dyn(variables.paths[i])}})
            + variables.hopeless.map(c, JSONPatch{op: 'remove',
                path: variables.places[c.site.index] + '/livenessProbe/' + (has(c.site.probe.grpc) ? 'grpc' : 'exec')})
            + variables.hopeless.map(c, JSONPatch{op: 'add',
                path: variables.places[c.site.index] + '/livenessProbe/tcpSocket', value: {'port': int(c.flags.addr.find(r'\d+$'))}}) +
            variables.sleepers.filter(i, !has(object.spec.containers[i].lifecycle)).map(i,
              JSONPatch{op: 'add', path: '/spec/containers/%d/lifecycle'.format([i]), value: {}})
            + variables.sleepers.map(i, JSONPatch{op: 'add',
                path: '/spec/containers/%d/lifecycle/preStop'.format([i]), value: {'sleep': {'seconds': variables.sleep}}})
            + (size(variables.sleepers) == 0 ? [] : [JSONPatch{op: 'add', path: '/spec/terminationGracePeriodSeconds',
                value: object.spec.?terminationGracePeriodSeconds.orValue(30) + variables.sleep}]) +
            ('grpc-health-sidecar/skipped' in object.metadata.?labels.orValue({})
              ? [JSONPatch{op: 'remove', path: '/metadata/labels/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped')}] : [])
            + ('grpc-health-sidecar/skipped-because' in object.metadata.?annotations.orValue({})
              ? [JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey('grpc-health-sidecar/skipped-because')}] : [])

---
# Source: grpc-health-sidecar-policy/templates/binding.yaml
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: "sidecar"
spec:
  policyName: "sidecar"
  matchResources:
    namespaceSelector:
      matchLabels:
        grpc-health-sidecar/inject: "enabled"
