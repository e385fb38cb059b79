import type { ClusterTraits } from "../../kube/api/cluster.ts";
import type { AffinityGroup, ClusterAffinity } from "../../kube/api/placement.ts";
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

/** A cluster affinity, which may be a group of `clusterAffinities`. */
export type Tiered = ClusterAffinity & Pick<AffinityGroup, "overflowAffinities">;

/** The affinity itself, and then each of its overflows. */
export function tiersOf(affinity: Tiered = {}): ClusterAffinity[] {
  return [affinity, ...(affinity.overflowAffinities ?? [])];
}

/** Finds the first of `tiersOf` that a cluster fits, or -1. */
export function tierFinder(affinity: Tiered | undefined): (cluster: ClusterTraits) => number {
  const mismatches = tiersOf(affinity).map((tier) => affinityCheck(tier));
  return (cluster) => mismatches.findIndex((mismatch) => !mismatch(cluster));
}

/** `affinityCheck`, which also lets in the clusters of an overflow. */
export function groupCheck(affinity: Tiered | undefined): (cluster: ClusterTraits) => string | undefined {
  const mismatch = affinityCheck(affinity);
  if (!affinity?.overflowAffinities) return mismatch;
  const tierOf = tierFinder(affinity);
  return (cluster) => (tierOf(cluster) < 0 ? mismatch(cluster) : undefined);
}
