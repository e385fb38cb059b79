{{/* Refuses the layouts in which etcd would lose its data or its majority. */}}
{{- define "towline-hub.requireLayout" -}}
{{- $persistence := .Values.bundled.etcd.persistence -}}
{{- if not .Values.bundled.highAvailability -}}
  {{- if lookup "v1" "ConfigMap" .Release.Namespace (print (include "towline-hub.name" .) "-etcd-members") -}}
    {{- fail "bundled.highAvailability cannot be switched off: one etcd member of three has no majority. Keep it true, or restore a backup into a new release" -}}
  {{- end -}}
{{- else if or (not $persistence.enabled) $persistence.existingClaim -}}
  {{- fail "bundled.highAvailability needs a claim for each etcd member: leave bundled.etcd.persistence.enabled true, and existingClaim empty" -}}
{{- end -}}
{{- end }}

{{/* The host name of each etcd member, with commas between. A member's Service is named as its pod is. */}}
{{- define "towline-hub.etcdHosts" -}}
{{- range until (.Values.bundled.highAvailability | default false | ternary 3 1) -}}
{{ if . }},{{ end }}{{ include "towline-hub.name" $ }}-control-plane-{{ . }}.{{ $.Release.Namespace }}.svc
{{- end -}}
{{- end }}

{{/* A quantity such as 8Gi or 5e9, in bytes. */}}
{{- define "towline-hub.bytes" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $number := regexFind "^[0-9.]+([eE][0-9]+)?" . -}}
{{- $bytes := mulf (float64 $number) (get $units (trimPrefix $number .) | default 0) | int64 -}}
{{- if le $bytes 0 }}{{ fail (printf "bundled.etcd: %q is no size. Write one such as 8Gi" .) }}{{ end -}}
{{ $bytes }}
{{- end }}

{{/* The rest of the volume is for the copy that a defragmentation makes, and for etcd's log. */}}
{{- define "towline-hub.etcdQuotaBytes" -}}
{{- $etcd := .Values.bundled.etcd -}}
{{- $bytes := 2147483648 -}}
{{- if $etcd.quota -}}
  {{- $bytes = include "towline-hub.bytes" $etcd.quota -}}
{{- else if and $etcd.persistence.enabled (not $etcd.persistence.existingClaim) -}}
  {{- $bytes = min 8589934592 (div (mul (include "towline-hub.bytes" $etcd.persistence.size) 2) 5) -}}
{{- end -}}
{{- /* etcd takes the last of two flags, so one among extraArgs is the quota. */ -}}
{{- range regexFindAll "-quota-backend-bytes[= ][1-9][0-9]*" (join " " $etcd.extraArgs) -1 -}}
  {{- $bytes = regexFind "[0-9]+$" . -}}
{{- end -}}
{{ $bytes }}
{{- end }}

{{/* Takes (list $ component). No version label, so that a new Towline alone does not restart an API server. */}}
{{- define "towline-hub.bundledPodMetadata" -}}
{{- $settings := (first .).Values.bundled -}}
labels:
  {{- include "towline-hub.selector" . | nindent 2 }}
  {{- if and $settings.highAvailability (eq (last .) "control-plane") }}
  towline.dev/etcd-peer: "true"
  {{- end }}
{{- with $settings.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes (list $ suffix...). */}}
{{- define "towline-hub.secretVolumes" -}}
{{- $name := include "towline-hub.name" (first .) -}}
{{- range rest . }}
- name: {{ . }}
  secret: { secretName: {{ printf "%s-%s" $name . | quote }} }
{{- end }}
{{- end }}
