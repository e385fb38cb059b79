{{- $name := include "towline-hub.name" . -}}
{{- $clusterName := include "towline-hub.clusterName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "towline-hub.metadata" (list . "hub" "") | nindent 2 }}
{{- if eq .Values.mode "host" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "towline-hub.metadata" (list . "hub" "") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  # To let every user read hub-info.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [towline-hub-info]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "towline-hub.metadata" (list . "hub" "") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $clusterName }}
  labels:
    {{- include "towline-hub.labels" (list . "hub") | nindent 4 }}
rules:
  - apiGroups: [cluster.karmada.io, work.karmada.io, toolkit.firefly.io, multicluster.x-k8s.io, towline.dev]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, patch]
  # Execution namespaces.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To know the gRPC API's callers: the API server's client CAs, which lie in kube-system, and its reviews.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The stock roles. Without `escalate`, the hub can put nothing in them that it does not hold itself.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [towline-viewer, towline-editor, towline-proxy]
    verbs: [list, watch, create, patch]
  # To refuse the deletion of a Cluster, Work or Foo that is labelled deletion-protected.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [deletion-protection.towline.dev]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $clusterName }}
  labels:
    {{- include "towline-hub.labels" (list . "hub") | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $clusterName }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
