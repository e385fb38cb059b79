import type { Cluster } from "../../../kube/api/cluster.ts";
import type { ClusterAffinity, StaticWeights } from "../../../kube/api/placement.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { affinityCheck, tiersOf } from "../../model/affinity.ts";

/** A warning where a placement names clusters that are not in the fleet, which is usually a typo. */
export function unknownClusters(
  { spec }: PropagationPolicy,
  isKnown: (cluster: string) => boolean,
): string | undefined {
  const { clusterAffinity, clusterAffinities = [], replicaScheduling } = spec.placement ?? {};
  const weighted =
    replicaScheduling?.weightPreference?.staticWeightList?.map(({ targetCluster }) => targetCluster) ?? [];
  const named = [clusterAffinity, ...clusterAffinities.flatMap((group) => tiersOf(group)), ...weighted].flatMap(
    (each) => [...(each?.clusterNames ?? []), ...(each?.exclude ?? [])],
  );
  const unknown = [...new Set(named)].filter((name) => !isKnown(name));
  return unknown.length > 0 ? `No cluster has joined under the name ${unknown.join(", ")}.` : undefined;
}

const ANY = "";

/** Keys of which every cluster that fits has at least one. */
function indexKeys({ clusterNames, labelSelector }: ClusterAffinity): readonly string[] {
  if (clusterNames?.length) return clusterNames;
  const [label] = Object.entries(labelSelector?.matchLabels ?? {});
  return [label ? label.join("=") : ANY];
}

/**
 * Looks up the weight of the first entry that fits a cluster; 0 where none does. Entries are indexed by name and by
 * label, since a list is often as long as the fleet.
 */
export function weightLookup(list: StaticWeights): (cluster: Cluster) => number {
  const entries = list.flatMap(({ targetCluster, weight }, position) => {
    const mismatch = affinityCheck(targetCluster);
    return indexKeys(targetCluster).map((key) => ({ key, position, weight, mismatch }));
  });
  const index = Map.groupBy(entries, ({ key }) => key);
  return (cluster) => {
    const { name, labels = {} } = cluster.metadata;
    const keys = [ANY, name, ...Object.entries(labels).map((label) => label.join("="))];
    const fitting = keys.flatMap((key) => index.get(key)?.find(({ mismatch }) => !mismatch(cluster)) ?? []);
    return fitting.sort((a, b) => a.position - b.position)[0]?.weight ?? 0;
  };
}
