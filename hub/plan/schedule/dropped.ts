import type { Binding, BindingSpec } from "../../../kube/api/binding.ts";
import { CLUSTERS, type Cluster } from "../../../kube/api/cluster.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { ownerOf } from "../../../kube/api/scheduling.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { describe, keyOf, type ObjectRef, refOf } from "../../../kube/meta/objects.ts";
import { groupCheck } from "../../model/affinity.ts";
import type { Removal } from "../../model/removal.ts";
import { spreadOf } from "./spread.ts";

/** One run of the scheduler, with what it started from. */
export interface Rescheduling {
  readonly policy: PropagationPolicy;
  readonly before: Binding | undefined;
  readonly after: BindingSpec;
  /** Why failover, a drain or a rebalance takes the workload out of each cluster. */
  readonly evicted: ReadonlyMap<string, string>;
  readonly passedOver: ReadonlyMap<string, string>;
  /** `fitCheck` of `after`. */
  readonly fits: (cluster: Cluster) => boolean;
}

export function clusterRef(name: string): ObjectRef {
  return { apiVersion: CLUSTERS.apiVersion, kind: CLUSTERS.kind, name };
}

/** Whether the placement could choose a cluster, going by its name, labels and location alone. */
export function fitCheck({ placement }: BindingSpec): (cluster: Cluster) => boolean {
  const groups = placement?.clusterAffinities?.length ? placement.clusterAffinities : [placement?.clusterAffinity];
  const mismatches = groups.map((group) => groupCheck(group));
  const spread = spreadOf(placement?.spreadConstraints);
  return (cluster) =>
    mismatches.some((mismatch) => !mismatch(cluster)) && spread.every(({ groupsOf }) => groupsOf(cluster).length > 0);
}

/** Finds what changed, so that the scheduler now leaves out a cluster that it had chosen. */
export function whyDropped(change: Rescheduling, name: string, cluster: Cluster | undefined): Removal {
  const { policy, before, after, evicted, passedOver, fits } = change;
  const eviction = evicted.get(name);
  if (eviction !== undefined) return { reason: "Evicted", message: eviction };

  const why = passedOver.get(name) ?? "it is not in the fleet";
  const ruledOut = !cluster || !fits(cluster) || undefined;
  const cause = refOf(policy);
  const byPolicy: Removal = {
    reason: "PolicyChanged",
    cause,
    ruledOut,
    message: `${describe(cause)} leaves ${name} out: ${why}`,
  };
  const isSamePolicy = before && ownerOf(before) === keyOf(policy.metadata);
  if (!isSamePolicy || !jsonEqual(before.spec.placement, after.placement)) return byPolicy;
  if (before.spec.replicas !== after.replicas && !ruledOut) {
    return { reason: "Scaled", message: `the workload was scaled, and ${name} has no share now` };
  }
  // An edit that at first fitted no cluster takes effect only now.
  if (findCondition(before.status?.conditions, "Scheduled")?.reason === "NoClusterFit") return byPolicy;
  return {
    reason: "ClusterChanged",
    cause: clusterRef(name),
    ruledOut,
    message: `${name} is no longer chosen: ${why}`,
  };
}
