import type { Cluster } from "../../../kube/api/cluster.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import { matchesLabels, meets } from "../../../kube/selectors.ts";

function fieldValues({ spec = {} }: Cluster, key: "provider" | "region" | "zone"): readonly string[] {
  if (key === "zone") return spec.zones ?? [];
  return spec[key] ? [spec[key]] : [];
}

/** Why the cluster does not fit the affinity, or undefined where it does. An absent affinity fits every cluster. */
export function affinityMismatch(cluster: Cluster, affinity: ClusterAffinity = {}): string | undefined {
  const { name, labels } = cluster.metadata;
  if (affinity.exclude?.includes(name)) return "it is excluded";
  if (affinity.clusterNames?.length && !affinity.clusterNames.includes(name)) return "it is not in clusterNames";
  if (!matchesLabels(affinity.labelSelector, labels)) return "its labels do not match";
  const unmet = affinity.fieldSelector?.matchExpressions?.find((each) => !meets(each, fieldValues(cluster, each.key)));
  return unmet && `its ${unmet.key} does not match`;
}
