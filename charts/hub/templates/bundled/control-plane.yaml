{{- if eq .Values.mode "bundled" }}
{{- $name := include "towline-hub.name" . }}
{{- $etcd := .Values.bundled.etcd }}
{{- $apiServer := .Values.bundled.apiServer }}
{{- $flags := .Files.Get "control-plane.json" | fromJson }}
{{- $manager := .Values.bundled.controllerManager }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "towline-hub.metadata" (list . "control-plane" "-control-plane") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ print $name "-apiserver" | quote }}
  # The default policy never replaces a pod that is not ready, so an upgrade could not mend a wrong setting.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "towline-hub.selector" (list . "control-plane") | nindent 6 }}
  template:
    metadata:
      # No version label, so that a new Towline alone does not restart the API server.
      labels:
        {{- include "towline-hub.selector" (list . "control-plane") | nindent 8 }}
      {{- with .Values.bundled.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "towline-hub.pod" (list . .Values.bundled) | nindent 6 }}
      # As sidecars, each starts once the one before it answers, and they stop in reverse order.
      initContainers:
        - name: etcd
          restartPolicy: Always
          {{- include "towline-hub.image" (list . $etcd.image) | nindent 10 }}
          command: [etcd]
          args:
            - --name=hub
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://127.0.0.1:2379
            - --advertise-client-urls=https://127.0.0.1:2379
            - --client-cert-auth=true
            - --trusted-ca-file=/etc/towline/etcd/ca.crt
            - --cert-file=/etc/towline/etcd/tls.crt
            - --key-file=/etc/towline/etcd/tls.key
            - --listen-peer-urls=https://127.0.0.1:2380
            - --initial-advertise-peer-urls=https://127.0.0.1:2380
            - --initial-cluster=hub=https://127.0.0.1:2380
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
          startupProbe:
            httpGet: { path: "/health?exclude=NOSPACE", port: 2381 }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          # Not /health, which fails on a full database. A restart does not cure that, and would hinder the cure.
          livenessProbe:
            httpGet: { path: /metrics, port: 2381 }
            timeoutSeconds: 15
            failureThreshold: 8
          {{- include "towline-hub.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml $etcd.resources | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/etcd }
            - { name: etcd, mountPath: /etc/towline/etcd, readOnly: true }
        - name: kube-apiserver
          restartPolicy: Always
          {{- include "towline-hub.image" (list . $apiServer.image) | nindent 10 }}
          command: [kube-apiserver]
          args:
            - --etcd-servers=https://127.0.0.1:2379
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
          {{- include "towline-hub.containerSecurity" (list "NET_BIND_SERVICE") | nindent 10 }}
          resources:
            {{- toYaml $apiServer.resources | nindent 12 }}
          volumeMounts:
            - { name: keys, mountPath: /etc/towline/keys, readOnly: true }
            - { name: etcd-client, mountPath: /etc/towline/etcd-client, readOnly: true }
            - { name: apiserver, mountPath: /etc/towline/apiserver, readOnly: true }
      containers:
        - name: kube-controller-manager
          {{- include "towline-hub.image" (list . $manager.image) | nindent 10 }}
          command: [kube-controller-manager]
          args:
            - --kubeconfig=/etc/towline/controller-manager/kubeconfig
            - --controllers={{ join "," $flags.controllers }}
            - --leader-elect=false
            - --secure-port=10257
            - --profiling=false
            {{- range $manager.extraArgs }}
            - {{ quote . }}
            {{- end }}
          livenessProbe:
            httpGet: { scheme: HTTPS, path: /healthz, port: 10257 }
            timeoutSeconds: 15
            failureThreshold: 8
          {{- include "towline-hub.containerSecurity" list | nindent 10 }}
          resources:
            {{- toYaml $manager.resources | nindent 12 }}
          volumeMounts:
            - { name: controller-manager, mountPath: /etc/towline/controller-manager, readOnly: true }
      volumes:
        {{- range list "keys" "etcd" "etcd-client" "apiserver" "controller-manager" }}
        - name: {{ . }}
          secret: { secretName: {{ printf "%s-%s" $name . | quote }} }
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
