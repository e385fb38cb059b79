{{- if eq .Values.mode "bundled" }}
{{- $name := include "towline-hub.name" . }}
{{- $isHA := .Values.bundled.highAvailability | default false }}
{{- $hosts := include "towline-hub.etcdHosts" . | splitList "," }}
{{- $metadata := include "towline-hub.metadata" (list . "etcd-keeper" "-etcd-keeper") }}
{{- range $index, $_ := $hosts }}
# A Service for each member gives it an address that outlives its pod.
apiVersion: v1
kind: Service
metadata:
  {{- include "towline-hub.metadata" (list $ "control-plane" (print "-control-plane-" $index)) | nindent 2 }}
spec:
  # Members become ready only by reaching each other.
  publishNotReadyAddresses: true
  selector:
    {{- include "towline-hub.selector" (list $ "control-plane") | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ print $name "-control-plane-" $index | quote }}
  ports:
    - { name: client, port: 2379 }
    {{- if $isHA }}
    - { name: peer, port: 2380 }
    - { name: gate, port: 2382 }
    {{- end }}
---
{{- end }}
{{- if $isHA }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ print $name "-etcd-members" | quote }}]
    verbs: [get, update]
  # To replace the one pod of the single layout, once.
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [{{ print $name "-control-plane-0" | quote }}]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ print $name "-etcd-keeper" | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ print $name "-etcd-keeper" | quote }}, namespace: {{ quote .Release.Namespace }} }
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  replicas: 1
  # Two keepers could defragment two members at once.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list . "etcd-keeper") | nindent 6 }}
  template:
    metadata:
      {{- include "towline-hub.bundledPodMetadata" (list . "etcd-keeper") | nindent 6 }}
    spec:
      automountServiceAccountToken: {{ $isHA }}
      {{- if $isHA }}
      serviceAccountName: {{ print $name "-etcd-keeper" | quote }}
      {{- end }}
      {{- include "towline-hub.pod" (list . .Values.bundled) | nindent 6 }}
      containers:
        - name: keeper
          {{- include "towline-hub.image" (list . .Values.image) | nindent 10 }}
          {{- include "towline-hub.command" . | nindent 10 }}
          args:
            - etcd-keeper
            {{- range $hosts }}
            - --member=https://{{ . }}:2379
            {{- end }}
            - --quota-bytes={{ include "towline-hub.etcdQuotaBytes" . }}
            - --tls-dir=/etc/towline/etcd-client
            - --certificates-dir=/etc/towline/certificates
            - --namespace={{ .Release.Namespace }}
            - --config-map={{ $name }}-etcd-members
            - --log-level={{ .Values.logLevel }}
          ports:
            - { name: metrics, containerPort: 8080 }
          {{- include "towline-hub.probes" . | nindent 10 }}
          {{- include "towline-hub.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml .Values.bundled.keeper.resources | nindent 12 }}
          volumeMounts:
            - { name: etcd-client, mountPath: /etc/towline/etcd-client, readOnly: true }
            - { name: certificates, mountPath: /etc/towline/certificates, readOnly: true }
      volumes:
        {{- include "towline-hub.secretVolumes" (list . "etcd-client") | nindent 8 }}
        # The certificates alone, without their keys.
        - name: certificates
          projected:
            sources:
              {{- range list "apiserver-ca" "etcd-ca" ($isHA | ternary "etcd-peer" "etcd") "etcd-client" "apiserver" "controller-manager" "hub" "admin" }}
              - secret:
                  name: {{ printf "%s-%s" $name . | quote }}
                  items: [{ key: tls.crt, path: {{ . }}.crt }]
              {{- end }}
{{- end }}
