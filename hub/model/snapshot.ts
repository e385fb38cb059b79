import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { Content } from "../../kube/api/content.ts";
import type { OverridePolicy } from "../../kube/api/override-policy.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import type { Rollout, RolloutPolicy } from "../../kube/api/rollout.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import type { BundleEntry } from "./bundle.ts";
import type { EstimateSource } from "./estimate.ts";
import type { Peer } from "./peers.ts";
import type { QuotaLedger } from "./quota.ts";
import type { StoredRevision } from "./revision.ts";
import type { Tenancy } from "./tenancy.ts";
import type { WorkEntry } from "./work.ts";

/** model/ holds the types that the hub's other folders share. A snapshot is all that a plan may know of the hub. */

export interface Clock {
  readonly nowMs: number;
  /** Before this, agents may still be finding a hub that has just started, and silence proves nothing. */
  readonly judgingFromMs: number;
  readonly leadingSinceMs?: number;
}

/** The rollout policies, and each workload's progress and revisions. */
export interface RolloutRecords {
  policiesIn(namespace: string | undefined): readonly RolloutPolicy[];
  rolloutOf(identity: string): Rollout | undefined;
  revisionsOf(identity: string): readonly StoredRevision[];
}

/** All that a plan may depend on. A list for a namespace includes the cluster-wide twins. */
export interface HubSnapshot {
  /** Absent where the plan is for the end state, when every rollout is through. */
  readonly rollouts?: RolloutRecords | undefined;
  /** Absent where no quota applies. */
  readonly ledger?: QuotaLedger | undefined;
  /** Absent where only the sums in the Clusters' status are known. */
  readonly estimates?: EstimateSource | undefined;
  /** `--service-imports=automatic`. */
  readonly automaticImports?: boolean | undefined;
  readonly interpreter: Interpreter;
  clock(): Clock;
  clusters(): readonly Cluster[];
  cluster(name: string): Cluster | undefined;
  policies(namespace: string | undefined): readonly PropagationPolicy[];
  /** For a policy that was seen being deleted: the newest resource version among the others at that moment. */
  policyGoneAfter(key: string): string | undefined;
  overrides(namespace: string | undefined): readonly OverridePolicy[];
  replicaPolicies(namespace: string | undefined): readonly ReplicaSchedulingPolicy[];
  /** What the Tenants allow this namespace. A cluster-scoped object has none, and no Tenant binds it. */
  tenancyOf(namespace: string | undefined): Tenancy;
  /** Whether the stock `edit` role can write this kind. */
  isEditable(type: { apiVersion: string; kind: string }): boolean;
  /** A Bundle's content, by the Bundle's identity. Undefined means not here yet, and never empty. */
  content(owner: string, hash: string): Content | undefined;
  /** Any Bundle or ClusterBundle, whether or not a policy selects it. */
  bundle(identity: string): BundleEntry | undefined;
  binding(key: string): Binding | undefined;
  /** A template's binding. */
  bindingOf(identity: string): Binding | undefined;
  /** The members of a group of `workloadAffinity`, by its `groupKey`. */
  peersIn(key: string): readonly Peer[];
  /** The value of a PriorityClass on the hub. */
  priorityOf(className: string): number | undefined;
  /** A template's Works, by cluster. */
  worksOf(identity: string): ReadonlyMap<string, WorkEntry>;
  /** The Works, in every cluster, whose objects use this one or may still use it. */
  worksUsing(identity: string): readonly WorkEntry[];
  /** The Works, in every cluster, whose objects lie in this Namespace or are of this custom kind. */
  worksInside(holder: string): readonly WorkEntry[];
  /** The Works of templates that run pods in this cluster: in one namespace, or else in any. */
  workloadsIn(cluster: string, namespace: string | undefined): readonly WorkEntry[];
}
