{{/* Fails with every required value that is missing, so that one attempt shows them all. */}}
{{- define "towline-agent.require" -}}
{{- $missing := list -}}
{{- if not .Values.hub.address }}{{ $missing = append $missing "hub.address" }}{{ end -}}
{{- if not .Values.hub.caFingerprint }}{{ $missing = append $missing "hub.caFingerprint" }}{{ end -}}
{{- if not .Values.cluster.name }}{{ $missing = append $missing "cluster.name" }}{{ end -}}
{{- if not (or .Values.token .Values.existingSecret) }}{{ $missing = append $missing "token (or existingSecret)" }}{{ end -}}
{{- if $missing -}}
{{- fail (printf "missing values: %s. `towline token create --cluster NAME` prints them" (join ", " $missing)) -}}
{{- end -}}
{{- if and .Values.token .Values.existingSecret -}}
{{- fail "set token or existingSecret, not both" -}}
{{- end -}}
{{- end }}
