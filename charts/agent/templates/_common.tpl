{{/* Starts every object's name. It is short enough for any suffix that we add, and valid for a Service. */}}
{{- define "towline-agent.name" -}}
{{- if regexMatch "^[a-z][-a-z0-9]{0,35}$" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
towline-{{ .Release.Name | sha256sum | trunc 10 }}
{{- end -}}
{{- end }}

{{/* Starts the name of a cluster-scoped object, which releases in other namespaces must not share. */}}
{{- define "towline-agent.clusterName" -}}
{{ include "towline-agent.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{/* Takes (list $ component). Selectors are immutable, so these may never change. */}}
{{- define "towline-agent.selector" -}}
app.kubernetes.io/name: towline-agent
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "towline-agent.labels" -}}
{{ include "towline-agent.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service | quote }}
{{- end }}

{{/* The name, namespace and labels of an object. Takes (list $ component suffix). */}}
{{- define "towline-agent.metadata" -}}
name: {{ print (include "towline-agent.name" (first .)) (last .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "towline-agent.labels" (initial .) | nindent 2 }}
{{- end }}

{{/* Takes (list $ image). */}}
{{- define "towline-agent.image" -}}
{{- $image := last . -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default (first .).Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy | quote }}
{{- end }}

{{- define "towline-agent.command" -}}
command: ["node", "--max-semi-space-size=4", "--initial-old-space-size=16", "--heap-growing-percent=20", "--liftoff-only", "--v8-pool-size=1", "--no-turbofan", "--no-maglev", "/opt/towline/towline-agent.js"]
{{- end }}

{{/* What every pod has in common. Takes (list $ settings), where the settings say how it is scheduled. */}}
{{- define "towline-agent.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get (last $) $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the list of capabilities to keep. */}}
{{- define "towline-agent.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: ["ALL"]
    {{- with . }}
    add: {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "towline-agent.probes" -}}
startupProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 3
  timeoutSeconds: 5
{{- end }}
