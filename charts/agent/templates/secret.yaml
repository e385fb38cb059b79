{{- if or .Values.token .Values.proxy.url }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "-settings") | nindent 2 }}
data:
  {{- with .Values.token }}
  token: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.proxy.url }}
  https_proxy: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
