{{- include "towline-hub.require" . -}}
{{- $name := include "towline-hub.name" . -}}
{{- $isHost := eq .Values.mode "host" -}}
{{- $isBundled := eq .Values.mode "bundled" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "towline-hub.metadata" (list . "hub" "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list . "hub") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "towline-hub.labels" (list . "hub") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      automountServiceAccountToken: {{ $isHost }}
      # A replica that is stopping takes up to 100 s to hand its agents over to the others.
      terminationGracePeriodSeconds: 120
      {{- include "towline-hub.spreadPod" (list . .Values "hub") | nindent 6 }}
      containers:
        - name: hub
          {{- include "towline-hub.image" (list . .Values.image) | nindent 10 }}
          {{- include "towline-hub.command" . | nindent 10 }}
          args:
            - {{ print "--mode=" .Values.mode | quote }}
            - {{ print "--advertise-address=" (include "towline-hub.address" .) | quote }}
            {{- range prepend .Values.grpc.extraNames (include "towline-hub.serviceHost" .) }}
            - {{ print "--tls-san=" . | quote }}
            {{- end }}
            - {{ print "--image=" (include "towline-hub.image" (list . .Values.image) | fromYaml).image | quote }}
            {{- if $isBundled }}
            - {{ print "--etcd-quota=" (include "towline-hub.etcdQuotaBytes" .) | quote }}
            {{- end }}
            {{- with .Values.agentChart }}
            - {{ print "--agent-chart=" . | quote }}
            {{- end }}
            - {{ print "--agent-certificate-life=" .Values.agentCertificateLife | quote }}
            - {{ printf "--tenancy=%s" .Values.tenancy | quote }}
            - {{ printf "--withdrawal-limit=%d" (int .Values.withdrawalLimit) | quote }}
            - {{ printf "--service-imports=%s" .Values.serviceImports | quote }}
            - {{ print "--endpoint-grace=" .Values.endpointGrace | quote }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or (not $isHost) .Values.extraEnv }}
          env:
            {{- if not $isHost }}
            # Not a flag, so that `towline` finds it too under `kubectl exec`.
            - name: KUBECONFIG
              value: {{ print "/etc/towline/api/" ($isBundled | ternary "kubeconfig" .Values.external.kubeconfigKey) | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - { name: grpc, containerPort: 8443 }
            - { name: metrics, containerPort: 8080 }
          {{- include "towline-hub.probes" . | nindent 10 }}
          {{- include "towline-hub.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
      {{- if not $isHost }}
          volumeMounts:
            - { name: api, mountPath: /etc/towline/api, readOnly: true }
      volumes:
        - name: api
          secret:
            secretName: {{ $isBundled | ternary (print $name "-hub") .Values.external.kubeconfigSecret | quote }}
      {{- end }}
