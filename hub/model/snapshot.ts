import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { OverridePolicy } from "../../kube/api/override-policy.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import type { Rollout, RolloutPolicy } from "../../kube/api/rollout.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import type { StoredRevision } from "./revision.ts";
import type { WorkEntry } from "./work.ts";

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
  readonly rollouts?: RolloutRecords;
  clock(): Clock;
  clusters(): readonly Cluster[];
  policies(namespace: string | undefined): readonly PropagationPolicy[];
  overrides(namespace: string | undefined): readonly OverridePolicy[];
  replicaPolicies(namespace: string | undefined): readonly ReplicaSchedulingPolicy[];
  rulesOf(type: { apiVersion: string; kind: string }): KindRules;
  binding(key: string): Binding | undefined;
  /** The bindings whose workloads depend on this object. */
  usersOf(identity: string): readonly Binding[];
  /** A template's Works, by cluster. */
  worksOf(identity: string): ReadonlyMap<string, WorkEntry>;
  /** The Works that name this binding, even if it has gone. */
  worksOfBinding(key: string): readonly WorkEntry[];
}
