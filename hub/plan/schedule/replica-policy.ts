import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import type { ReplicaSchedulingPolicy } from "../../../kube/api/replica-scheduling-policy.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { weightLookup } from "./affinity.ts";

/**
 * Each target's part of the policy's `totalReplicas`: the floor of its share, and the remainder one each by descending
 * weight, then by name. A target without a weight gets 0. Undefined where no target has a weight.
 */
export function divideByPolicy(
  policy: ReplicaSchedulingPolicy,
  targets: readonly TargetCluster[],
  clusters: readonly Cluster[],
): Map<string, number> | undefined {
  const { totalReplicas, preferences } = policy.spec;
  const known = new Map(clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const weightOf = weightLookup(preferences.staticWeightList ?? []);
  const parties = targets
    .map(({ name }) => {
      const cluster = known.get(name);
      return { name, weight: cluster ? weightOf(cluster) : 0 };
    })
    .sort((a, b) => b.weight - a.weight || compareText(a.name, b.name));
  const weightSum = parties.reduce((sum, { weight }) => sum + BigInt(weight), 0n);
  if (weightSum === 0n) return undefined;

  const floor = (weight: number): number => Number((BigInt(totalReplicas) * BigInt(weight)) / weightSum);
  // Less than the number of weighted targets, so it never reaches the others.
  const remainder = parties.reduce((left, { weight }) => left - floor(weight), totalReplicas);
  return new Map(parties.map(({ name, weight }, place) => [name, floor(weight) + Number(place < remainder)]));
}
