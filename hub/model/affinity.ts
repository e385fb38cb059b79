import type { ClusterTraits } from "../../kube/api/cluster.ts";
import type { ClusterAffinity } from "../../kube/api/placement.ts";
import { matchesLabels, meets } from "../../kube/meta/selectors.ts";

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
