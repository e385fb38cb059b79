{{- $name := include "towline-agent.name" . -}}
{{- $clusterName := include "towline-agent.clusterName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "") | nindent 2 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "") | nindent 2 }}
rules:
  # Its credentials and its store.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  # Its election. A name cannot narrow `create`.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [towline-agent]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "towline-agent.metadata" (list . "agent" "") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $clusterName }}
  labels:
    {{- include "towline-agent.labels" (list . "agent") | nindent 4 }}
rules:
  # The cluster's identity, and whether a Namespace that a Work holds exists already.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Its capacity.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # How many more replicas fit.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  # Why a workload's pods do not run, and which pods are a Deployment's.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  # When the kinds that it serves change.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  {{- if .Values.logs.enabled }}
  # Pods' logs, and what stands between a pod and its Deployment or CronJob.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  {{- end }}
  {{- if .Values.inspect.enabled }}
  # The events and usage of delivered workloads, and the owners that lead from a pod or an event to one of them.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  {{- end }}
  {{- if dig "workloadMetrics" "enabled" true .Values.AsMap }}
  # The load of workloads that have a FederatedHPA, and which pods are theirs.
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  {{- end }}
  {{- if dig "serviceExports" "enabled" false .Values.AsMap }}
  # ServiceExports that are made in this cluster, and what they export.
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [get, list, watch]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- end }}
  {{- if has .Values.proxy.mode (list "read" "full") }}
  # To act as the hub's users.
  - apiGroups: [""]
    resources: [users, groups]
    verbs: [impersonate]
    {{- with .Values.proxy.impersonate }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- end }}
  {{- with dig "tenants" "serviceAccounts" list .Values.AsMap }}
  # To act as the accounts that Tenants name.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
    resourceNames: {{ toJson . }}
  {{- end }}
  {{- with .Values.rbac.rules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $clusterName }}
  labels:
    {{- include "towline-agent.labels" (list . "agent") | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $clusterName }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
