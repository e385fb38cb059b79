{{- if gt (int .Values.replicas) 1 }}
{{ include "towline-hub.disruptionBudget" (list . "hub" "") }}
{{- end }}
