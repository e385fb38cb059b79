{{- define "towline-hub.require" -}}
{{- if and (eq .Values.mode "external") (not .Values.external.kubeconfigSecret) -}}
{{- fail "missing value: external.kubeconfigSecret, the Secret with the kubeconfig of the external API server" -}}
{{- end -}}
{{- if and (eq .Values.mode "host") (ne .Release.Namespace "towline-system") -}}
{{- fail "in host mode the hub keeps its state beside itself: install it with --namespace towline-system" -}}
{{- end -}}
{{- end }}

{{- define "towline-hub.serviceHost" -}}
{{ include "towline-hub.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "towline-hub.address" -}}
{{ .Values.grpc.publicAddress | default (printf "%s:%d" (include "towline-hub.serviceHost" .) (int .Values.grpc.service.port)) }}
{{- end }}

{{/* A Service with one port. Takes (list $ component suffix settings portName targetPort). */}}
{{- define "towline-hub.service" -}}
{{- $settings := index . 3 -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "towline-hub.metadata" (slice . 0 3) | nindent 2 }}
  {{- with $settings.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ quote $settings.type }}
  {{- if and (eq $settings.type "LoadBalancer") $settings.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson $settings.loadBalancerSourceRanges }}
  {{- end }}
  selector:
    {{- include "towline-hub.selector" (slice . 0 2) | nindent 4 }}
  ports:
    - name: {{ index . 4 }}
      port: {{ int $settings.port }}
      targetPort: {{ index . 5 }}
      {{- if and (ne $settings.type "ClusterIP") $settings.nodePort }}
      nodePort: {{ int $settings.nodePort }}
      {{- end }}
{{- end }}

{{/* As towline-hub.pod, but without an affinity of the user's, replicas prefer different nodes. Takes (list $ settings component). */}}
{{- define "towline-hub.spreadPod" -}}
{{ include "towline-hub.pod" (initial .) }}
{{- if not (index . 1).affinity }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "towline-hub.selector" (list (first .) (last .)) | nindent 14 }}
{{- end }}
{{- end }}

{{/* Lets a drain take one of a component's pods at a time. Takes (list $ component suffix). */}}
{{- define "towline-hub.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "towline-hub.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (initial .) | nindent 6 }}
{{- end }}
