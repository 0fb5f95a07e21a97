{{/* An entry for the pod's `initContainers`: the sidecar, if `native` is true. */}}
{{- define "grpc-health-sidecar.initContainer" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- if and $s.enabled $s.values.native }}{{ include "grpc-health-sidecar.internal.container" $s }}{{ end -}}
{{- end -}}

{{/* An entry for the pod's `containers`: the sidecar, if `native` is false. */}}
{{- define "grpc-health-sidecar.container" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- if and $s.enabled (not $s.values.native) }}{{ include "grpc-health-sidecar.internal.container" $s }}{{ end -}}
{{- end -}}

{{/* An entry for the pod's `labels`, by which `kubectl get pods -A -l` finds every sidecar. */}}
{{- define "grpc-health-sidecar.podLabels" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- if $s.enabled }}{{ $s.rules.presentLabel }}: "true"{{ end -}}
{{- end -}}

{{/* The sidecar's image, as REPOSITORY:TAG@DIGEST. */}}
{{- define "grpc-health-sidecar.image" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- include "grpc-health-sidecar.internal.image" $s.image -}}
{{- end -}}

{{/* The number of the sidecar's HTTP port, for a Service or a balancer's annotation. */}}
{{- define "grpc-health-sidecar.port" -}}
  {{- $s := dict -}}
  {{- include "grpc-health-sidecar.internal.load" (list . $s) -}}
  {{- $s.port -}}
{{- end -}}

{{- define "grpc-health-sidecar.internal.image" -}}
  {{- .repository -}}
  {{- with include "grpc-health-sidecar.internal.text" .tag }}:{{ . }}{{ end -}}
  {{- with .digest }}@{{ . }}{{ end -}}
{{- end -}}

{{/*
A mapping as YAML, less the keys set to "". That is how a default is dropped, since Helm 4 ignores a
null for it in the parent chart's own values.yaml.
*/}}
{{- define "grpc-health-sidecar.internal.pruned" -}}
  {{- $kept := dict -}}
  {{- range $key, $value := . -}}
    {{- if kindIs "map" $value -}}
      {{- $_ := set $kept $key (include "grpc-health-sidecar.internal.pruned" $value | fromYaml) -}}
    {{- else if include "grpc-health-sidecar.internal.text" $value -}}
      {{- $_ := set $kept $key $value -}}
    {{- end -}}
  {{- end -}}
  {{- toYaml $kept -}}
{{- end -}}

{{/* Takes the values. Those stored for 0.3.0 or earlier give the time as a startup probe's. */}}
{{- define "grpc-health-sidecar.internal.startSeconds" -}}
  {{- with .sidecarProbes.startup -}}
    {{- add (.initialDelaySeconds | default 0) (mul (.periodSeconds | default 1) (.failureThreshold | default 120)) -}}
  {{- else -}}
    {{- int64 (.startSeconds | default 300) -}}
  {{- end -}}
{{- end -}}

{{/*
The app must not start before the sidecar can answer for it. A postStart hook sees to that, since
the kubelet starts no later container until the hook ends. A startup probe would do so too, but
a mesh sends an HTTP probe through its proxy, which may be one of those later containers. A
sidecar's startup probe of any kind also meets a bug of Kubernetes 1.35.0 to 1.35.3, where the
app is not restarted after a crash: https://github.com/kubernetes/kubernetes/pull/137146
*/}}
{{- define "grpc-health-sidecar.internal.container" -}}
{{- $v := .values -}}
{{- if and $v.checks (not (hasKey .root (include "grpc-health-sidecar.internal.annotatedKey" .))) -}}
  {{- fail "grpc-health-sidecar: checks travel in an annotation; include \"grpc-health-sidecar.podAnnotations\" under the pod's metadata.annotations, above its spec" -}}
{{- end -}}
{{- $ping := include "grpc-health-sidecar.internal.httpGet" (list . "/ping") -}}
{{- $started := "ping" -}}
{{- if hasKey .settings "listen-tls-client-ca" -}}
  {{- /* Neither the kubelet nor the hook has a client certificate. */ -}}
  {{- $started = "listening" -}}
  {{- $ping = toYaml (dict "tcpSocket" (dict "port" .port)) -}}
{{- end -}}
{{- $mounts := list -}}
{{- range .mounts -}}
  {{- $mounts = append $mounts (dict "name" .name "mountPath" .path "readOnly" true) -}}
{{- end -}}
- name: {{ quote $v.name }}
  image: {{ include "grpc-health-sidecar.internal.image" .image | quote }}
  {{- with .image.pullPolicy }}
  imagePullPolicy: {{ . }}
  {{- end }}
  {{- if $v.native }}
  restartPolicy: Always
  {{- end }}
  env:
    {{- include "grpc-health-sidecar.internal.env" . | nindent 4 }}
  {{- with $v.extraEnvFrom }}
  envFrom:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  ports:
    - name: {{ .rules.portName }}
      containerPort: {{ .port }}
    {{- with .grpcPort }}
    - name: {{ $.rules.grpcPortName }}
      containerPort: {{ . }}
    {{- end }}
  livenessProbe:
    {{- $ping | nindent 4 }}
    {{- toYaml $v.sidecarProbes.liveness | nindent 4 }}
  lifecycle:
    postStart:
      exec:
        command: [grpc-health-sidecar, status, {{ $started }}, --wait={{ include "grpc-health-sidecar.internal.startSeconds" $v }}s]
    preStop:
      exec:
        command: [grpc-health-sidecar, drain]
  terminationMessagePolicy: FallbackToLogsOnError
  resources:
    {{- toYaml .resources | nindent 4 }}
  securityContext:
    {{- include "grpc-health-sidecar.internal.pruned" $v.securityContext | nindent 4 }}
  {{- with concat $mounts ($v.extraVolumeMounts | default list) }}
  volumeMounts:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}
