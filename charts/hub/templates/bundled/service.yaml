{{- if eq .Values.mode "bundled" }}
{{ include "towline-hub.service" (list . (.Values.bundled.highAvailability | default false | ternary "apiserver" "control-plane") "-apiserver" .Values.bundled.apiServer.service "https" 6443) }}
{{- end }}
