{{- /* In both layouts this StatefulSet runs etcd, so that its first pod keeps its claim when the layout changes. */ -}}
{{- if eq .Values.mode "bundled" }}
{{- include "towline-hub.requireLayout" . }}
{{- $name := include "towline-hub.name" . }}
{{- $etcd := .Values.bundled.etcd }}
{{- $isHA := .Values.bundled.highAvailability | default false }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "towline-hub.metadata" (list . "control-plane" "-control-plane") | nindent 2 }}
spec:
  replicas: {{ $isHA | ternary 3 1 }}
  serviceName: {{ print $name "-apiserver" | quote }}
  # The default policy never replaces a pod that is not ready, so an upgrade could not mend a wrong setting.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list . "control-plane") | nindent 6 }}
  template:
    metadata:
      {{- include "towline-hub.bundledPodMetadata" (list . "control-plane") | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- if $isHA }}
      {{- include "towline-hub.spreadPod" (list . .Values.bundled "control-plane") | nindent 6 }}
      initContainers:
        - name: gate
          {{- include "towline-hub.image" (list . .Values.image) | nindent 10 }}
          {{- include "towline-hub.command" . | nindent 10 }}
          args: [etcd-gate, --data-dir=/var/lib/etcd/data, --tls-dir=/etc/towline/etcd, "--gate-listen=:2382"]
          {{- include "towline-hub.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml .Values.bundled.keeper.resources | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/etcd }
            - { name: etcd-peer, mountPath: /etc/towline/etcd, readOnly: true }
      containers:
        {{- include "towline-hub.etcdContainer" . | nindent 8 }}
      volumes:
        {{- include "towline-hub.secretVolumes" (list . "etcd-peer") | nindent 8 }}
      {{- else }}
      {{- include "towline-hub.pod" (list . .Values.bundled) | nindent 6 }}
      # As sidecars, each starts once the one before it answers, and they stop in reverse order.
      initContainers:
        {{- include "towline-hub.etcdContainer" . | nindent 8 }}
        {{- include "towline-hub.apiServerContainer" . | nindent 8 }}
      containers:
        {{- include "towline-hub.controllerManagerContainer" . | nindent 8 }}
      volumes:
        {{- include "towline-hub.secretVolumes" (list . "keys" "etcd" "etcd-client" "apiserver" "controller-manager") | nindent 8 }}
      {{- end }}
  {{- if not $etcd.persistence.enabled }}
        - name: data
          emptyDir: {}
  {{- else if $etcd.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: { claimName: {{ quote $etcd.persistence.existingClaim }} }
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $etcd.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote $etcd.persistence.size }} }
  {{- end }}
{{- end }}
