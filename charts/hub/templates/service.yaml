{{- /* A port named "grpc" would make a service mesh expect plain HTTP/2. */ -}}
{{ include "towline-hub.service" (list . "hub" "" .Values.grpc.service "tls-grpc" 8443) }}
