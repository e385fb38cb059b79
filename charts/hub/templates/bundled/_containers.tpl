{{/* The control plane's three programs, each as a list of one container. They share a pod, or have their own. */}}

{{- define "towline-hub.etcdContainer" -}}
{{- $etcd := .Values.bundled.etcd -}}
{{- $isHA := .Values.bundled.highAvailability | default false -}}
- name: etcd
  {{- include "towline-hub.image" (list . $etcd.image) | nindent 2 }}
  {{- if $isHA }}
  env:
    - name: POD_NAME
      valueFrom: { fieldRef: { fieldPath: metadata.name } }
  envFrom:
    - configMapRef: { name: {{ print (include "towline-hub.name" .) "-etcd-members" | quote }} }
  {{- else }}
  restartPolicy: Always
  {{- end }}
  command: [etcd]
  args:
    {{- if $isHA }}
    - --name=$(POD_NAME)
    - --advertise-client-urls=https://$(POD_NAME).{{ .Release.Namespace }}.svc:2379
    - --listen-peer-urls=https://0.0.0.0:2380
    - --initial-advertise-peer-urls=https://$(POD_NAME).{{ .Release.Namespace }}.svc:2380
    # Only an empty member reads this. Until the keeper has set the variable, such a member cannot start.
    - --initial-cluster=$(INITIAL_CLUSTER)
    # A peer dials from its pod's address, which no certificate can name. It must still show one from etcd's own CA.
    - --experimental-peer-skip-client-san-verification=true
    - --pre-vote=true
    {{- else }}
    - --name=hub
    - --advertise-client-urls=https://127.0.0.1:2379
    - --listen-peer-urls=https://127.0.0.1:2380
    - --initial-advertise-peer-urls=https://127.0.0.1:2380
    - --initial-cluster=hub=https://127.0.0.1:2380
    {{- end }}
    - --data-dir=/var/lib/etcd/data
    - --quota-backend-bytes={{ include "towline-hub.etcdQuotaBytes" . }}
    - --listen-client-urls=https://0.0.0.0:2379
    - --client-cert-auth=true
    - --trusted-ca-file=/etc/towline/etcd/ca.crt
    - --cert-file=/etc/towline/etcd/tls.crt
    - --key-file=/etc/towline/etcd/tls.key
    - --peer-client-cert-auth=true
    - --peer-trusted-ca-file=/etc/towline/etcd/ca.crt
    - --peer-cert-file=/etc/towline/etcd/tls.crt
    - --peer-key-file=/etc/towline/etcd/tls.key
    - --listen-metrics-urls=http://0.0.0.0:2381
    - --snapshot-count=10000
    - --logger=zap
    {{- range $etcd.extraArgs }}
    - {{ quote . }}
    {{- end }}
  # A member that waits for its peers is not healthy, and must go on waiting.
  startupProbe:
    httpGet: { path: {{ $isHA | ternary "/metrics" "/health?exclude=NOSPACE" | quote }}, port: 2381 }
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 150
  # Not /health, which fails on a full database. A restart does not cure that, and would hinder the cure.
  livenessProbe:
    httpGet: { path: /metrics, port: 2381 }
    timeoutSeconds: 15
    failureThreshold: 8
  {{- if $isHA }}
  readinessProbe:
    httpGet: { path: "/health?exclude=NOSPACE", port: 2381 }
    periodSeconds: 3
    timeoutSeconds: 5
  {{- end }}
  {{- include "towline-hub.containerSecurity" list | nindent 2 }}
  resources:
    {{- toYaml $etcd.resources | nindent 4 }}
  volumeMounts:
    - { name: data, mountPath: /var/lib/etcd }
    - { name: {{ $isHA | ternary "etcd-peer" "etcd" }}, mountPath: /etc/towline/etcd, readOnly: true }
{{- end }}

{{- define "towline-hub.apiServerContainer" -}}
{{- $name := include "towline-hub.name" . -}}
{{- $apiServer := .Values.bundled.apiServer -}}
{{- $isHA := .Values.bundled.highAvailability | default false -}}
{{- $flags := .Files.Get "control-plane.json" | fromJson -}}
- name: kube-apiserver
  {{- if not $isHA }}
  restartPolicy: Always
  {{- end }}
  {{- include "towline-hub.image" (list . $apiServer.image) | nindent 2 }}
  command: [kube-apiserver]
  args:
    {{- if $isHA }}
    - --etcd-servers=https://{{ include "towline-hub.etcdHosts" . | replace "," ":2379,https://" }}:2379
    # It goes on serving until its Service has stopped sending to it.
    - --shutdown-delay-duration=5s
    {{- else }}
    - --etcd-servers=https://127.0.0.1:2379
    {{- end }}
    - --etcd-cafile=/etc/towline/etcd-client/ca.crt
    - --etcd-certfile=/etc/towline/etcd-client/tls.crt
    - --etcd-keyfile=/etc/towline/etcd-client/tls.key
    - --encryption-provider-config=/etc/towline/keys/encryption.json
    - --secure-port=6443
    # No pod ever looks for this server through its "kubernetes" Service.
    - --advertise-address=127.0.0.1
    - --endpoint-reconciler-type=none
    - --tls-cert-file=/etc/towline/apiserver/tls.crt
    - --tls-private-key-file=/etc/towline/apiserver/tls.key
    - --client-ca-file=/etc/towline/apiserver/ca.crt
    - --authorization-mode=RBAC
    - --service-account-key-file=/etc/towline/keys/service-account.key
    - --service-account-signing-key-file=/etc/towline/keys/service-account.key
    - {{ printf "--service-account-issuer=https://%s-apiserver.%s.svc" $name .Release.Namespace | quote }}
    - {{ print "--service-cluster-ip-range=" ($apiServer.serviceClusterIPRange | default $flags.serviceClusterIPRange) | quote }}
    - --allow-privileged=true
    # These need controllers that do not run here, or take the hub's templates for one cluster's settings.
    - --disable-admission-plugins={{ join "," $flags.disabledAdmissionPlugins }}
    # Open watches would otherwise hold up a stop until the pod is killed, and etcd with it.
    - --shutdown-watch-termination-grace-period=2s
    - --profiling=false
    {{- range $apiServer.extraArgs }}
    - {{ quote . }}
    {{- end }}
  ports:
    - { name: https, containerPort: 6443 }
  startupProbe:
    httpGet: { scheme: HTTPS, path: /readyz, port: 6443 }
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 150
  livenessProbe:
    httpGet: { scheme: HTTPS, path: "/livez?exclude=etcd", port: 6443 }
    timeoutSeconds: 15
    failureThreshold: 8
  readinessProbe:
    httpGet: { scheme: HTTPS, path: /readyz, port: 6443 }
    periodSeconds: 3
    timeoutSeconds: 15
  # The upstream binary carries this file capability, and cannot be executed without it.
  {{- include "towline-hub.containerSecurity" (list "NET_BIND_SERVICE") | nindent 2 }}
  resources:
    {{- toYaml $apiServer.resources | nindent 4 }}
  volumeMounts:
    - { name: keys, mountPath: /etc/towline/keys, readOnly: true }
    - { name: etcd-client, mountPath: /etc/towline/etcd-client, readOnly: true }
    - { name: apiserver, mountPath: /etc/towline/apiserver, readOnly: true }
{{- end }}

{{- define "towline-hub.controllerManagerContainer" -}}
{{- $manager := .Values.bundled.controllerManager -}}
{{- $isHA := .Values.bundled.highAvailability | default false -}}
{{- $flags := .Files.Get "control-plane.json" | fromJson -}}
- name: kube-controller-manager
  {{- include "towline-hub.image" (list . $manager.image) | nindent 2 }}
  command: [kube-controller-manager]
  args:
    - --kubeconfig=/etc/towline/controller-manager/kubeconfig
    - --controllers={{ join "," $flags.controllers }}
    - --leader-elect={{ $isHA }}
    {{- if $isHA }}
    - {{ printf "--master=https://%s-apiserver.%s.svc:%d" (include "towline-hub.name" .) .Release.Namespace (int .Values.bundled.apiServer.service.port) | quote }}
    {{- end }}
    - --secure-port=10257
    - --profiling=false
    {{- range $manager.extraArgs }}
    - {{ quote . }}
    {{- end }}
  livenessProbe:
    httpGet: { scheme: HTTPS, path: /healthz, port: 10257 }
    timeoutSeconds: 15
    failureThreshold: 8
  {{- include "towline-hub.containerSecurity" list | nindent 2 }}
  resources:
    {{- toYaml $manager.resources | nindent 4 }}
  volumeMounts:
    - { name: controller-manager, mountPath: /etc/towline/controller-manager, readOnly: true }
{{- end }}
