{{- include "towline-agent.require" . -}}
{{- $name := include "towline-agent.name" . -}}
{{- $settings := print $name "-settings" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # A new pod stands by, and is ready once the hub accepts its settings. Only then does the old one hand back the Lease.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "towline-agent.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "towline-agent.labels" (list . "agent") | nindent 8 }}
      annotations:
        {{- $checksum := list .Values.token .Values.proxy.url | toJson | sha256sum | trunc 8 }}
        {{- merge (dict "towline.dev/settings" $checksum) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name | quote }}
      {{- include "towline-agent.pod" (list . .Values) | nindent 6 }}
      containers:
        - name: agent
          {{- include "towline-agent.image" (list . .Values.image) | nindent 10 }}
          {{- include "towline-agent.command" . | nindent 10 }}
          args:
            {{- include "towline-agent.flags" . | nindent 12 }}
          env:
            # For `towline-agent --check` under `kubectl exec`.
            - name: TOWLINE_CHECK_FLAGS
              value: {{ include "towline-agent.flags" . | fromYamlArray | toJson | quote }}
            {{- if .Values.proxy.url }}
            # The URL comes from a Secret because it may hold a password.
            - name: HTTPS_PROXY
              valueFrom:
                secretKeyRef: { name: {{ quote $settings }}, key: https_proxy }
            # The kubelet fills in the address of this cluster's API server.
            - name: NO_PROXY
              value: {{ prepend (.Values.proxy.noProxy | default list) "$(KUBERNETES_SERVICE_HOST)" | join "," | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
          {{- include "towline-agent.probes" . | nindent 10 }}
          {{- include "towline-agent.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - { name: join, mountPath: /etc/towline/join, readOnly: true }
      volumes:
        - name: join
          secret:
            secretName: {{ .Values.existingSecret | default $settings | quote }}
            # An enrolled agent needs no token.
            optional: true
            items:
              - key: {{ empty .Values.existingSecret | ternary "token" .Values.existingSecretKey | quote }}
                path: token
