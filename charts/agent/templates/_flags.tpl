{{/* The flags of towline-agent, as a YAML list. */}}
{{- define "towline-agent.flags" -}}
- {{ print "--hub=" .Values.hub.address | quote }}
- {{ print "--ca-fingerprint=" .Values.hub.caFingerprint | quote }}
- {{ print "--cluster=" .Values.cluster.name | quote }}
- {{ print "--namespace=" .Release.Namespace | quote }}
- {{ print "--log-level=" .Values.logLevel | quote }}
- --token-file=/etc/towline/join/token
{{- range $key, $value := .Values.cluster.labels }}
- {{ printf "--cluster-labels=%s=%s" $key $value | quote }}
{{- end }}
{{- with .Values.cluster.provider }}
- {{ print "--cluster-provider=" . | quote }}
{{- end }}
{{- with .Values.cluster.region }}
- {{ print "--cluster-region=" . | quote }}
{{- end }}
{{- range .Values.cluster.zones }}
- {{ print "--cluster-zones=" . | quote }}
{{- end }}
{{- /* `--reuse-values` may bring no `link`. */}}
{{- $heartbeat := int (dig "link" "heartbeatSeconds" 2 .Values.AsMap) }}
{{- if ne $heartbeat 2 }}
- --heartbeat-seconds={{ $heartbeat }}
{{- end }}
{{- with int (dig "link" "timeoutSeconds" 0 .Values.AsMap) }}
{{- if lt . (max 3 (mul 2 $heartbeat)) }}
{{- fail "link.timeoutSeconds must be at least 3, and at least twice link.heartbeatSeconds" }}
{{- end }}
- --timeout-seconds={{ . }}
{{- end }}
{{- if not .Values.logs.enabled }}
- --no-logs
{{- end }}
{{- if not .Values.inspect.enabled }}
- --no-inspect
{{- end }}
{{- if not (dig "workloadMetrics" "enabled" true .Values.AsMap) }}
- --no-workload-metrics
{{- end }}
{{- if .Values.promote.enabled }}
- --allow-promote
{{- end }}
{{- if dig "serviceExports" "enabled" false .Values.AsMap }}
- --allow-service-exports
{{- end }}
{{- if dig "tenants" "requireServiceAccount" false .Values.AsMap }}
- --require-service-account
{{- end }}
{{- /* YAML reads a bare `off` as false, and `--reuse-values` may bring neither value. */}}
{{- if has .Values.proxy.mode (list "read" "full") }}
- {{ print "--proxy-mode=" .Values.proxy.mode | quote }}
{{- if hasKey .Values.proxy "prefix" }}
- {{ print "--proxy-prefix=" .Values.proxy.prefix | quote }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
