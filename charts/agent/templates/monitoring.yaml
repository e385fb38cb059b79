{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "towline-agent.metadata" (list . "metrics" "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  # Metrics matter most while the pod is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "towline-agent.selector" (list . "agent") | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "towline-agent.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.serviceMonitor.labels (include "towline-agent.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "towline-agent.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
{{- end }}
