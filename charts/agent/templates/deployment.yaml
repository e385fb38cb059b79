{{- include "towline-agent.require" . -}}
{{- $name := include "towline-agent.name" . -}}
{{- $settings := print $name "-settings" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # A new pod is ready as a standby, and takes the Lease when the old one hands it back.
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
            - {{ print "--hub=" .Values.hub.address | quote }}
            - {{ print "--ca-fingerprint=" .Values.hub.caFingerprint | quote }}
            - {{ print "--cluster=" .Values.cluster.name | quote }}
            - {{ print "--namespace=" .Release.Namespace | quote }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            - --token-file=/etc/towline/join/token
            {{- range $key, $value := .Values.cluster.labels }}
            - {{ printf "--cluster-labels=%s=%s" $key $value | quote }}
            {{- end }}
            {{- with .Values.cluster.provider }}
            - {{ print "--cluster-provider=" . | quote }}
            {{- end }}
            {{- with .Values.cluster.region }}
            - {{ print "--cluster-region=" . | quote }}
            {{- end }}
            {{- range .Values.cluster.zones }}
            - {{ print "--cluster-zones=" . | quote }}
            {{- end }}
            {{- if not .Values.logs.enabled }}
            - --no-logs
            {{- end }}
            {{- if not .Values.inspect.enabled }}
            - --no-inspect
            {{- end }}
            {{- if .Values.promote.enabled }}
            - --allow-promote
            {{- end }}
            {{- /* YAML reads a bare `off` as false, and `--reuse-values` may bring neither value. */}}
            {{- if has .Values.proxy.mode (list "read" "full") }}
            - {{ print "--proxy-mode=" .Values.proxy.mode | quote }}
            {{- if hasKey .Values.proxy "prefix" }}
            - {{ print "--proxy-prefix=" .Values.proxy.prefix | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or .Values.proxy.url .Values.extraEnv }}
          env:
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
