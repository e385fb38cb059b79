{{- if and (eq .Values.mode "bundled") .Values.bundled.highAvailability }}
{{- /* A controller manager exits when it cannot write its Lease. In an API server's pod, that would take a full etcd's API away. */}}
{{- $parts := list
  (list "apiserver" "towline-hub.apiServerContainer" (list . "keys" "etcd-client" "apiserver"))
  (list "controller-manager" "towline-hub.controllerManagerContainer" (list . "controller-manager")) }}
{{- range $parts }}
{{- $component := first . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "towline-hub.metadata" (list $ $component (print "-" $component)) | nindent 2 }}
spec:
  replicas: 2
  # Without a surge, an upgrade needs no third node where the replicas must be apart.
  strategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      {{- include "towline-hub.bundledPodMetadata" (list $ $component) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "towline-hub.spreadPod" (list $ $.Values.bundled $component) | nindent 6 }}
      containers:
        {{- include (index . 1) $ | nindent 8 }}
      volumes:
        {{- include "towline-hub.secretVolumes" (last .) | nindent 8 }}
---
{{ include "towline-hub.disruptionBudget" (list $ $component (print "-" $component)) }}
---
{{- end }}
{{ include "towline-hub.disruptionBudget" (list . "control-plane" "-control-plane") }}
---
# The keeper writes its data.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "towline-hub.metadata" (list . "control-plane" "-etcd-members") | nindent 2 }}
{{- end }}
