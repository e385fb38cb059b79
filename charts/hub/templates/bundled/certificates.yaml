{{- /*
The Secrets are made in the cluster and belong to no release. So rendering gives the same output every time,
and neither an upgrade nor an uninstall can lose the key that opens etcd's data.
*/ -}}
{{- define "towline-hub.certificatesJob" -}}
{{- $name := include "towline-hub.name" . -}}
{{- $settings := .Values.bundled -}}
template:
  metadata:
    labels:
      {{- include "towline-hub.labels" (list . "certificates") | nindent 6 }}
    {{- with $settings.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    restartPolicy: OnFailure
    serviceAccountName: {{ print $name "-certificates" | quote }}
    {{- include "towline-hub.pod" (list . $settings) | nindent 4 }}
    containers:
      - name: certificates
        {{- include "towline-hub.image" (list . .Values.image) | nindent 8 }}
        {{- include "towline-hub.command" . | nindent 8 }}
        args:
          - bundled-secrets
          - {{ print "--namespace=" .Release.Namespace | quote }}
          - {{ print "--prefix=" $name | quote }}
          - {{ printf "--api-server=%s-apiserver.%s.svc:%d" $name .Release.Namespace (int $settings.apiServer.service.port) | quote }}
          {{- range $settings.apiServer.extraNames }}
          - {{ print "--api-server-san=" . | quote }}
          {{- end }}
          {{- if $settings.highAvailability }}
          - --etcd-peer={{ include "towline-hub.etcdHosts" . }}
          {{- end }}
        {{- include "towline-hub.containerSecurity" list | nindent 8 }}
        resources:
          {{- toYaml $settings.certificates.resources | nindent 10 }}
{{- end }}

{{- if eq .Values.mode "bundled" }}
{{- $name := include "towline-hub.name" . }}
{{- $metadata := include "towline-hub.metadata" (list . "certificates" "-certificates") }}
{{- $job := include "towline-hub.certificatesJob" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      {{- range list "keys" "apiserver-ca" "etcd-ca" }}
      - {{ printf "%s-%s" $name . | quote }}
      {{- end }}
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      {{- range list "etcd" "etcd-peer" "etcd-client" "apiserver" "controller-manager" "hub" "admin" }}
      - {{ printf "%s-%s" $name . | quote }}
      {{- end }}
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ print $name "-certificates" | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ print $name "-certificates" | quote }}, namespace: {{ quote .Release.Namespace }} }
---
# A Job cannot be changed, so its name follows its content. It is no hook: the other pods wait for its Secrets.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "towline-hub.metadata" (list . "certificates" (print "-certificates-" (sha256sum $job | trunc 8))) | nindent 2 }}
spec:
  {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- $metadata | nindent 2 }}
spec:
  schedule: {{ quote .Values.bundled.certificates.schedule }}
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- $job | nindent 6 }}
{{- end }}
