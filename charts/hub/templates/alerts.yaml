{{- if .Values.prometheusRule.enabled }}
{{- $unknown := .Values.prometheusRule.disabled }}
{{- $groups := list }}
{{- range (.Files.Get "monitoring/rules.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- $unknown = without $unknown .alert }}
    {{- if not (has .alert $.Values.prometheusRule.disabled) }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- $groups = append $groups (dict "name" .name "rules" $rules) }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "prometheusRule.disabled names no alert of this chart: %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "towline-hub.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.prometheusRule.labels (include "towline-hub.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
