{{- if eq .Values.mode "bundled" }}
{{ include "towline-hub.service" (list . "control-plane" "-apiserver" .Values.bundled.apiServer.service "https" 6443) }}
{{- end }}
