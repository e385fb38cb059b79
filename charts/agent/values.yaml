# `towline token create` prints these two values, `cluster.name` and `token`.
hub:
  # Required. The hub's gRPC endpoint, as host:port.
  address: ""
  # Required. The fingerprint of the hub's CA: sha256: and 64 hex digits.
  caFingerprint: ""

cluster:
  # Required. The cluster's name in the fleet.
  name: ""
  # This and the next three values are what the Cluster starts with. Afterwards, edit it on the hub.
  labels: {}
  provider: ""
  region: ""
  zones: []

# The join token. Required, unless `existingSecret` is set.
token: ""
# Instead of `token`: a Secret in the release's namespace that holds it. It may go once the cluster has enrolled.
existingSecret: ""
# The key of the token in that Secret.
existingSecretKey: token

# What the agent asks of the hub. The Cluster's `spec.link` replaces both.
link:
  # How often an idle link is pinged, from 1 to 300.
  heartbeatSeconds: 2
  # After this long without a byte, the cluster is not Ready: from twice the heartbeat to 900. 0 means 2.5 heartbeats.
  timeoutSeconds: 0

# One leads, and the others stand by.
replicas: 1

proxy:
  # What the hub's users may send to this cluster's API server, as with `towline kubectl`: "off", read or full.
  # The agent impersonates each of them, so this cluster's RBAC decides the rest.
  mode: "off"
  # Comes before the names of those users and their groups here. If it is empty, they get the rights of local namesakes.
  prefix: "towline:"
  # The only users and groups that the agent's role lets it impersonate, with the prefix. Empty means any.
  impersonate: []
  # A proxy through which to reach the hub, as `http://[user:password@]host:port`, or with `https` or `socks5`.
  url: ""
  # Hosts, domains and IP ranges to reach directly, as in NO_PROXY. The cluster's own API server is always among them.
  noProxy: []

logs:
  # Whether `towline logs` may read the pods of workloads that the hub delivered.
  enabled: true

inspect:
  # Whether `towline get pods`, `get events`, `describe` and `top pods` may read what the hub delivered.
  enabled: true

workloadMetrics:
  # Whether the agent reads the metrics APIs for workloads that have a FederatedHPA.
  enabled: true

serviceExports:
  # Whether a ServiceExport that is made in this cluster counts. Whoever may write one can then take a share of the
  # calls to that Service from other clusters.
  enabled: false

promote:
  # Whether `towline promote` may read objects that the hub did not deliver, Secrets among them.
  enabled: false

tenants:
  # Whether to refuse a namespaced template or Bundle whose Tenant names no ServiceAccount, or that has no Tenant.
  requireServiceAccount: false
  # The ServiceAccounts that the agent may act as, by name, in any namespace. The default `rbac.rules` allow all.
  serviceAccounts: []

rbac:
  # With false, bind the release's ServiceAccount yourself. It needs its Secrets and the Lease towline-agent.
  create: true
  # What Works may hold. For each kind, the agent needs get, list, watch, create, patch and delete.
  # Its own needs (its Secrets and its Lease; reading namespaces, nodes, pods and CRDs) are granted besides.
  rules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: ["*"]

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
# More flags for towline-agent.
extraArgs: []
# More environment variables for towline-agent.
extraEnv: []

resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 512Mi }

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
