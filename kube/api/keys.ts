/** Names, labels, annotations and finalizers. They are stored on users' objects, so none may ever change. */

export const Label = {
  managed: "karmada.io/managed",
  skipAutoPropagation: "namespace.karmada.io/skip-auto-propagation",
  retainReplicas: "resourcetemplate.karmada.io/retain-replicas",
  deletionProtected: "resourcetemplate.karmada.io/deletion-protected",
  fooNamespace: "foo.toolkit.firefly.io/namespace",
  fooName: "foo.toolkit.firefly.io/name",
  /** `suppressed` on a Work that only records something, and is never sent to its cluster. */
  instruction: "propagation.karmada.io/instruction",
  /** On a reported slice's Work: its Service, and the dot-joined set of those who keep it. */
  sliceNamespace: "endpointslice.karmada.io/namespace",
  sliceService: "endpointslice.karmada.io/name",
  sliceManagers: "endpointslice.karmada.io/managed-by",
  /** On a Secret that holds a revision: a hash of its workload's identity. */
  revisionOf: "towline.dev/revision-of",
  /** On a Secret that holds a Bundle's content: a hash of the Bundle's identity. */
  contentOf: "towline.dev/content-of",
  /** On a ConfigMap that records what a Tenant binds. */
  tenantRecord: "towline.dev/tenant-record",
  /** On execution namespaces and join tokens. */
  cluster: "towline.dev/cluster",
} as const;

export const Annotation = {
  workNamespace: "work.karmada.io/namespace",
  workName: "work.karmada.io/name",
  conflictResolution: "work.karmada.io/conflict-resolution",
  bindingNamespace: "resourcebinding.karmada.io/namespace",
  bindingName: "resourcebinding.karmada.io/name",
  clusterBindingName: "clusterresourcebinding.karmada.io/name",
  clusterPolicyName: "clusterpropagationpolicy.karmada.io/name",
  appliedOverrides: "policy.karmada.io/applied-overrides",
  appliedClusterOverrides: "policy.karmada.io/applied-cluster-overrides",
  policyNamespace: "propagationpolicy.karmada.io/namespace",
  policyName: "propagationpolicy.karmada.io/name",
  /** On a Service's binding: the MultiClusterService that stands in for its policy. */
  multiClusterServiceName: "multiclusterservice.karmada.io/name",
  /** On a provider's Work, and on a consumer's for a slice: the `namespace/name` of the MultiClusterService. */
  multiClusterService: "towline.dev/multi-cluster-service",
  /** On a Work: the identity of the template that it was rendered from. */
  template: "towline.dev/template",
  /** On a binding under a lazy policy: the hash of the template for which the policy's terms were last taken. */
  activatedFor: "towline.dev/activated-for",
  /** On a binding: the group of `clusterAffinities` that it is placed in. */
  affinity: "towline.dev/affinity",
  /** On a binding: the room that its template holds in its namespace's quotas, as JSON. */
  charge: "towline.dev/quota-charge",
  /** On a Work: the key of the FederatedResourceQuota that assigns its ResourceQuota. */
  quota: "towline.dev/quota",
  /** On a binding: the rules and scripts whose answers shaped its Works, as JSON. */
  judgedBy: "towline.dev/judged-by",
  /** On a binding: what failover has to remember, as JSON. */
  failover: "towline.dev/failover",
  /** On a binding: the `rescheduleTriggeredAt` at which replicas that are divided by capacity start from nothing. */
  divideAfresh: "towline.dev/divide-afresh",
  /** On a policy: for how long replicas may be unschedulable before they move, or `never`. */
  unschedulableSeconds: "towline.dev/unschedulable-seconds",
  /** On a Job's binding: where it has finished, and how it was divided then, as JSON. */
  run: "towline.dev/run",
  /** On a binding whose policy has gone: when that was noticed, and the newest version among the other policies. */
  policyGone: "towline.dev/policy-gone",
  /** On a binding: its policy's priority, and how closely that selects, and whether it is enforced. Absent means 0, by name. */
  policyRank: "towline.dev/policy-rank",
  /** On a binding: the node ports that the hub's API server assigned to its template. */
  allocated: "towline.dev/allocated",
  /** On a binding: whether its template's count of 1 was omitted, and the count that stands in for it. */
  omittedCount: "towline.dev/omitted-count",
  /** On a manifest: its template names no count, so one that is set through the member's scale subresource stays. */
  yieldsReplicas: "towline.dev/yields-replicas",
  /** On a binding: the UID in its ownerReference. It stays when `--cascade=orphan` takes the reference away. */
  templateUid: "towline.dev/template-uid",
  /** On a Work: its binding, as JSON, while that is being made again. */
  lastBinding: "towline.dev/last-binding",
  /** On a template, a policy, a Namespace or a Work: whether a withdrawal leaves the object in its member. */
  retain: "towline.dev/retain",
  /** `Applied`, on an object or its CRD: it never reports, and is healthy once it is applied. */
  health: "towline.dev/health",
  /** "true", on a webhook configuration, an APIService or a CRD: the hub itself is meant to call its Service. */
  forHub: "towline.dev/for-hub",
  /** On a template, or on a policy and its bindings: `Summed` or `Slowest`, for the counters in the template's status. */
  statusView: "towline.dev/status-view",
  /** On a manifest: its object may be deleted and made again when an immutable field changes. */
  replace: "towline.dev/replace",
  /** On a member's object: the entries that we declared in a list to which its controllers add. */
  declaredEntries: "towline.dev/declared-entries",
  /** On a Work that is to leave its cluster: why, and whether that is held or confirmed, as JSON. */
  removal: "towline.dev/removal",
  /** On a Work that is being withdrawn: why. Its agent keeps the objects that are to be retained. */
  retainedBecause: "towline.dev/retained-because",
  /** On a Work: the dependencies of earlier specs that may still run, or run again, as a JSON list of identities. */
  stillUses: "towline.dev/still-uses",
  /** On a dependency's Work: the users that stayed in the cluster when their own Works went, as JSON. */
  usersLeftBehind: "towline.dev/users-left-behind",
  /** On a template, a Bundle or an override policy: "true" has its cluster variables replaced. */
  substitute: "towline.dev/substitute",
  /** On a cluster-wide propagation, override or rollout policy: "true" puts it above every namespaced one. */
  enforce: "towline.dev/enforce",
  /** On a ConfigMap or Secret: "false" sends a change at once, although staged workloads bring it. */
  staged: "towline.dev/staged",
  /** On the Work of a ConfigMap or Secret that staged workloads bring: the version that it holds. */
  configVersion: "towline.dev/config-version",
  /** On that Work: the workload whose rollback, or want of approval, keeps a newer version from the cluster. */
  configHeldBy: "towline.dev/config-held-by",
  /** On a policy that `towline bundle apply` wrote: the name of its Bundle. */
  policyOfBundle: "towline.dev/policy-of-bundle",
  /** On a Cluster: `confirmed` or `keep`, as `towline unjoin` was told. */
  unjoin: "towline.dev/unjoin",
  /** On a Work, and on a CRD on the hub: the `namespace/name` of the Foo that made it. */
  foo: "towline.dev/foo",
  /** On a reported slice's Work: the slice's name, the hash that its agent gave, and its Service's ports. */
  sliceName: "towline.dev/slice",
  sliceHash: "towline.dev/slice-hash",
  servicePorts: "towline.dev/service-ports",
  /** On a hub replica's Lease: that replica, if it can read a Work whose endpoints are packed. */
  readsPackedEndpoints: "towline.dev/reads-packed-endpoints",
  /** On a hub replica's Lease: that replica and, after a space, where the others reach it. */
  replicaAddress: "towline.dev/replica-address",
  /** On a Work for a derived Service or an imported slice: the `namespace/name` of the ServiceImport. */
  serviceImport: "towline.dev/service-import",
  /** On the Work that records one cluster's export: the Service's key, and the conditions that it is to show, as JSON. */
  exportOf: "towline.dev/export-of",
  exportConditions: "towline.dev/export-conditions",
  /** On a ServiceImport that the hub makes, for the agent to fill it in: its exporters and IP families, comma-joined. */
  exporters: "towline.dev/exporters",
  ipFamilies: "towline.dev/ip-families",
  /** In a member, on a CRD that the agent installed: the hash of its spec. */
  installedSpec: "towline.dev/installed-spec",
  /** On a Secret that holds content, and on a hand-written Work that names some: the identity of its Bundle. */
  contentOwner: "towline.dev/content-owner",
  /** On that Secret: when it was last stored, and since when nothing has needed it. */
  storedAt: "towline.dev/stored-at",
  unusedSince: "towline.dev/unused-since",
  /** On a Work: it goes because its cluster is leaving. */
  unjoining: "towline.dev/unjoining",
  /** On a Cluster: the fingerprint of the CA that its agent moved to in the last rotation. */
  authority: "towline.dev/authority",
  /** On a Cluster or a Work that is being deleted: do not wait for the agent. */
  force: "towline.dev/force-removal",
  /** On a Work: a random id for each of the last specs that the hub gave it, oldest first. */
  lineage: "towline.dev/lineage",
  /** On a Work: the UID of the Cluster that the hub last wrote it for. */
  clusterUid: "towline.dev/cluster-uid",
  /** On a template's Work: the hash of the policy CRDs that it was last placed under, up to any `/`. */
  placedBy: "towline.dev/placed-by",
  /** On a Work: it leaves the hub, and its agent is told nothing. */
  abandoned: "towline.dev/abandoned",
  /** On a Work that is held back: the `status.heldVersion` that its agent may give up. */
  release: "towline.dev/release",
  /** On a Work that stands in for an orphan: the version of the orphan that its agent must remove. */
  prune: "towline.dev/prune",
  /** In a member, set by its admin: leave this object as it is. */
  pauseRepair: "towline.dev/pause-repair",
  /** In a member: the Work UID, Work generation and manifest hash that the object was last changed to. */
  revision: "towline.dev/revision",
  /** In a member: the fields that we set at first but leave to the member since. */
  retained: "towline.dev/retained",
  /** In a member, on a Namespace or CRD: we made it, so we may delete it. */
  created: "towline.dev/created",
} as const;

export const TaintKey = {
  cordon: "cluster.karmada.io/unschedulable",
  drain: "towline.dev/drain",
  notReady: "cluster.karmada.io/not-ready",
  unreachable: "cluster.karmada.io/unreachable",
} as const;

export const Finalizer = {
  work: "karmada.io/execution-controller",
  cluster: "karmada.io/cluster-controller",
  binding: "karmada.io/binding-controller",
  foo: "toolkit.firefly.io/foo-controller",
} as const;

export const HUB_NAMESPACE = "towline-system";
const EXECUTION_PREFIX = "karmada-es-";
const MAX_CLUSTER_NAME = 63 - EXECUTION_PREFIX.length;

export function executionNamespace(cluster: string): string {
  return EXECUTION_PREFIX + cluster;
}

export function clusterOfNamespace(namespace: string | undefined): string | undefined {
  return namespace?.startsWith(EXECUTION_PREFIX) ? namespace.slice(EXECUTION_PREFIX.length) : undefined;
}

/** Why a cluster cannot have this name, which becomes part of a namespace's. */
export function clusterNameProblem(name: string): string | undefined {
  if (name.length > MAX_CLUSTER_NAME) return `must be at most ${MAX_CLUSTER_NAME} characters long`;
  if (/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(name)) return undefined;
  return "must be lower-case letters, digits and '-', and start and end with a letter or digit";
}

/**
 * The `appliedMessage` of a cluster that has yet to report. Karmada's entry has no field for a reason, so this value
 * stands for one, and is stored: never reword it.
 */
export const AWAITING_AGENT = "waiting for the agent";
