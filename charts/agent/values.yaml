# The first four values are required. `towline token create` prints them.
hub:
  # The hub's gRPC endpoint, as host:port.
  address: ""
  # sha256: and 64 hex digits.
  caFingerprint: ""

cluster:
  name: ""
  # What the Cluster starts with when it enrols. Afterwards, edit the Cluster on the hub.
  labels: {}
  provider: ""
  region: ""
  zones: []

token: ""
# Instead of `token`: a Secret in the release's namespace that holds it. It may go once the cluster has enrolled.
existingSecret: ""
existingSecretKey: token

# One leads, and the others stand by.
replicas: 1

# An HTTP proxy through which to CONNECT to the hub.
proxy:
  # http://[user:password@]host:port
  url: ""
  # Hosts, domain suffixes and IPv4 ranges to reach directly.
  noProxy: []

logs:
  # Whether `towline logs` may read the pods of workloads that the hub delivered.
  enabled: true

promote:
  # Whether `towline promote` may read objects that the hub did not deliver, Secrets among them.
  enabled: false

rbac:
  # With false, bind the release's ServiceAccount yourself.
  create: true
  # What Works may hold. For each kind, the agent needs get, list, watch, create, patch and delete.
  # Its own needs (its Secrets and its Lease; reading namespaces, nodes, pods and CRDs) are granted besides.
  rules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: ["*"]

# No image is published: build the Dockerfile and push it where your nodes can pull it.
image:
  repository: towline
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

logLevel: info
# More flags and environment variables for towline-agent.
extraArgs: []
extraEnv: []

resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 512Mi }

# For every pod. Where the cluster assigns ids, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
