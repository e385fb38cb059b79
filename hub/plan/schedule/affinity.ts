import type { Cluster, ClusterTraits } from "../../../kube/api/cluster.ts";
import type { ClusterAffinity, StaticWeights } from "../../../kube/api/placement.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { matchesLabels, meets } from "../../../kube/meta/selectors.ts";

export function fieldValues({ spec = {} }: ClusterTraits, key: "provider" | "region" | "zone"): readonly string[] {
  if (key === "zone") return spec.zones ?? [];
  return spec[key] ? [spec[key]] : [];
}

/** The check says why a cluster does not fit, or gives undefined where it does. An absent affinity fits every cluster. */
export function affinityCheck(affinity: ClusterAffinity = {}): (cluster: ClusterTraits) => string | undefined {
  const excluded = new Set(affinity.exclude);
  const named = new Set(affinity.clusterNames);
  return (cluster) => {
    const { name, labels } = cluster.metadata;
    if (excluded.has(name)) return "it is excluded";
    if (named.size > 0 && !named.has(name)) return "it is not in clusterNames";
    if (!matchesLabels(affinity.labelSelector, labels)) return "its labels do not match";
    const unmet = affinity.fieldSelector?.matchExpressions?.find(
      (each) => !meets(each, fieldValues(cluster, each.key)),
    );
    return unmet && `its ${unmet.key} does not match`;
  };
}

/** A warning where a placement names clusters that are not in the fleet, which is usually a typo. */
export function unknownClusters(
  { spec }: PropagationPolicy,
  isKnown: (cluster: string) => boolean,
): string | undefined {
  const { clusterAffinity, clusterAffinities = [], replicaScheduling } = spec.placement ?? {};
  const weighted =
    replicaScheduling?.weightPreference?.staticWeightList?.map(({ targetCluster }) => targetCluster) ?? [];
  const named = [clusterAffinity, ...clusterAffinities, ...weighted].flatMap((each) => [
    ...(each?.clusterNames ?? []),
    ...(each?.exclude ?? []),
  ]);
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
