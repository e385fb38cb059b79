{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "towline-hub.metadata" (list . "metrics" "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  # Metrics matter most while the pod is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "towline-hub.selector" (list . "hub") | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
{{- if eq .Values.mode "bundled" }}
{{- range list (list "control-plane" "-etcd-metrics" 2381) (list "etcd-keeper" "-keeper-metrics" 8080) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "towline-hub.metadata" (list $ "metrics" (index . 1)) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "towline-hub.selector" (list $ (first .)) | nindent 4 }}
  ports:
    - { name: metrics, port: {{ last . }} }
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "towline-hub.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.serviceMonitor.labels (include "towline-hub.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
{{- end }}
