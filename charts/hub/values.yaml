# Which API server holds the fleet's objects. `bundled` is one that this chart runs, with no workload controllers.
# `external` is such a server of your own. `host` is this cluster's: it serves Works, but no templates or policies,
# and the release must be in towline-system.
mode: bundled

# Each replica serves agents, and one leads.
replicas: 1

grpc:
  # Where agents reach the hub, as host:port. It goes into the certificate and into what `towline token create` prints.
  # The default is the Service's name, which only this cluster can resolve.
  publicAddress: ""
  # More names and IP addresses for the certificate.
  extraNames: []
  service:
    # TLS must reach the hub unopened.
    type: ClusterIP
    port: 8443
    # 0 lets the cluster choose.
    nodePort: 0
    annotations: {}
    loadBalancerSourceRanges: []

# Where the agent's chart is published, such as oci://registry.example.com/charts/towline-agent.
# `towline token create` names it. Empty means the copy that comes with the command.
agentChart: ""
# How long an agent's certificate lasts. The agent renews it at half its life.
agentCertificateLife: 90d
# With `automatic`, a ServiceExport is all that a user writes, as in the Multi-Cluster Services API.
serviceImports: manual
# How long the endpoints of an unreachable cluster stay imported in the others.
endpointGrace: 5m
# How many copies one edit may withdraw from the members. More are held until `towline confirm`.
withdrawalLimit: 20

# With `required`, a namespace that is in no Tenant places nothing.
tenancy: optional

external:
  # A Secret in the release's namespace with a cluster-admin kubeconfig. Its other keys are mounted beside that file.
  # Required in `external` mode.
  kubeconfigSecret: ""
  # The key of the kubeconfig in that Secret.
  kubeconfigKey: kubeconfig

# etcd, an API server and a controller manager. Each image needs its program on PATH, and no shell.
# The Secret RELEASE-admin holds an admin `kubeconfig` for https://127.0.0.1:6443, where a port-forward puts it.
bundled:
  # With false, the pod RELEASE-control-plane-0 runs all three. With true, there are three etcd members, two API
  # servers and two controller managers, with disruption budgets. An upgrade to true keeps the data, and is one way.
  highAvailability: false
  etcd:
    image: { repository: registry.k8s.io/etcd, tag: 3.6.5-0, pullPolicy: IfNotPresent }
    extraArgs: []
    resources:
      requests: { cpu: 100m, memory: 128Mi }
      limits: { memory: 2Gi }
    # The size at which etcd refuses writes, such as 4Gi. Keep it under half the volume, as defragmenting makes a copy.
    # Empty means 40% of persistence.size, up to 8Gi; or 2Gi where the chart makes no claim.
    quota: ""
    # The claim outlives the release. A StatefulSet cannot change its claim, so choose these before installing.
    persistence:
      # With false, all data goes when the pod does. For trials only.
      enabled: true
      size: 8Gi
      # Empty means the cluster's default class.
      storageClass: ""
      # A claim of your own, in place of size and storageClass. Its volume must honour fsGroup or be writable by runAsUser.
      existingClaim: ""
  apiServer:
    image: { repository: registry.k8s.io/kube-apiserver, tag: v1.34.3, pullPolicy: IfNotPresent }
    extraArgs: []
    resources:
      requests: { cpu: 200m, memory: 512Mi }
      limits: { memory: 4Gi }
    # More names and IP addresses for its certificate, which always has localhost, 127.0.0.1 and the Service's name.
    extraNames: []
    # Service templates get addresses from this range. Nothing routes to them.
    # Empty means a range of each IP family.
    serviceClusterIPRange: ""
    # The Service RELEASE-apiserver.
    service:
      type: ClusterIP
      port: 6443
      nodePort: 0
      annotations: {}
      loadBalancerSourceRanges: []
  controllerManager:
    image: { repository: registry.k8s.io/kube-controller-manager, tag: v1.34.3, pullPolicy: IfNotPresent }
    extraArgs: []
    resources:
      requests: { cpu: 50m, memory: 128Mi }
      limits: { memory: 1Gi }
  # The pod RELEASE-etcd-keeper admits etcd's members, defragments them, and exports the control plane's metrics.
  keeper:
    resources:
      requests: { cpu: 10m, memory: 96Mi }
      limits: { memory: 256Mi }
  # A Job makes the keys and certificates that are missing. It runs again on this schedule, to renew certificates.
  certificates:
    schedule: "17 3 * * *"
    resources:
      requests: { cpu: 50m, memory: 96Mi }
      limits: { memory: 256Mi }
  # This and the next five values are for the control plane's pods and that Job's.
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

# Runs `towline backup` on a schedule, and once whenever these values or the image change.
# Its pod takes the hub's credentials, extraEnv, nodeSelector, tolerations and priorityClassName.
backup:
  enabled: false
  # The public keys to encrypt for, as `towline backup-key` prints them. Required.
  recipients: []
  schedule: "43 2 * * *"
  # How many backups to keep.
  keep: 14
  # The claim RELEASE-backups, which outlives the release. Choose storage that also outlives the cluster.
  persistence:
    size: 8Gi
    # Empty means the cluster's default class.
    storageClass: ""
    # A claim of your own, in place of size and storageClass. Its volume must honour fsGroup or be writable by runAsUser.
    existingClaim: ""
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}

# In a checkout, build the Dockerfile and push it where your nodes can pull it. A published chart names its own image.
image:
  repository: towline
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# A list of {name}.
imagePullSecrets: []

# The least level to log.
logLevel: info
# More flags for towline-hub.
extraArgs: []
# More environment variables for towline-hub.
extraEnv: []

resources:
  requests: { cpu: 100m, memory: 192Mi }
  limits: { memory: 1Gi }

# For every pod. It meets the restricted Pod Security profile.
# Where the cluster assigns ids, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

# This and the next five values are as in a pod.
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# A ServiceMonitor. Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Alert rules, from monitoring/rules.yaml. Needs the Prometheus Operator's CRDs.
prometheusRule:
  enabled: false
  labels: {}
  # Alerts to leave out, by name.
  disabled: []

# monitoring/dashboard.json, in a ConfigMap that Grafana's sidecar finds by its label.
grafanaDashboard:
  enabled: false
  # The default is the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
