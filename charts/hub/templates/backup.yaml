{{- /* The pod reads the hub's API server with the hub's own credentials. It holds only public keys. */ -}}
{{- define "towline-hub.backupJob" -}}
{{- $name := include "towline-hub.name" . -}}
{{- $settings := .Values.backup -}}
{{- $isHost := eq .Values.mode "host" -}}
{{- $isBundled := eq .Values.mode "bundled" -}}
# One that hangs would keep all later ones from starting.
activeDeadlineSeconds: 3600
template:
  metadata:
    labels:
      {{- include "towline-hub.labels" (list . "backup") | nindent 6 }}
    {{- with $settings.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    restartPolicy: OnFailure
    serviceAccountName: {{ quote $name }}
    automountServiceAccountToken: {{ $isHost }}
    {{- include "towline-hub.pod" (list . (pick .Values "nodeSelector" "tolerations" "priorityClassName")) | nindent 4 }}
    containers:
      - name: backup
        {{- include "towline-hub.image" (list . .Values.image) | nindent 8 }}
        command: ["node", "/opt/towline/towline.js"]
        args:
          - backup
          - --dir=/backups
          - {{ printf "--keep=%d" (int $settings.keep) | quote }}
          {{- range $settings.recipients }}
          - {{ print "--recipient=" . | quote }}
          {{- end }}
          {{- if not $isHost }}
          - {{ print "--kubeconfig=/etc/towline/api/" ($isBundled | ternary "kubeconfig" .Values.external.kubeconfigKey) | quote }}
          {{- end }}
        {{- with .Values.extraEnv }}
        env:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "towline-hub.containerSecurity" list | nindent 8 }}
        resources:
          {{- toYaml $settings.resources | nindent 10 }}
        volumeMounts:
          - { name: backups, mountPath: /backups }
          {{- if not $isHost }}
          - { name: api, mountPath: /etc/towline/api, readOnly: true }
          {{- end }}
    volumes:
      - name: backups
        persistentVolumeClaim:
          claimName: {{ $settings.persistence.existingClaim | default (print $name "-backups") | quote }}
      {{- if not $isHost }}
      - name: api
        secret:
          secretName: {{ $isBundled | ternary (print $name "-hub") .Values.external.kubeconfigSecret | quote }}
      {{- end }}
{{- end }}

{{- if .Values.backup.enabled }}
{{- if not .Values.backup.recipients }}
{{- fail "missing value: backup.recipients, the public keys to encrypt for. `towline backup-key` makes one" }}
{{- end }}
{{- $job := include "towline-hub.backupJob" . }}
{{- with .Values.backup.persistence }}
{{- if not .existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "towline-hub.metadata" (list $ "backup" "-backups") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .size }}
{{- end }}
{{- end }}
---
# A first backup shows at once that the settings work. It also binds a claim that waits for its first pod, for which
# `helm --wait` would wait in vain. A Job cannot be changed, so its name follows its content.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "towline-hub.metadata" (list . "backup" (print "-backup-" (sha256sum $job | trunc 8))) | nindent 2 }}
spec:
  {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "towline-hub.metadata" (list . "backup" "-backup") | nindent 2 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- $job | nindent 6 }}
{{- end }}
