import type { ClusterTraits } from "../../../../kube/api/cluster.ts";
import type { OverridePolicy } from "../../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../../kube/api/placement.ts";
import { keyOf } from "../../../../kube/meta/objects.ts";
import { affinityCheck } from "../../../model/affinity.ts";
import type { Budget } from "../budget.ts";
import { substitutes } from "../variables.ts";
import { type OverrideRule, rulesIn } from "./select.ts";

/** Which of the selected policies' rules apply in which cluster. */
export interface Targeting {
  /** Equal for clusters that get the same rules. */
  readonly keyFor: (cluster: string) => string;
  /** In the order to apply them. */
  readonly rulesFor: (cluster: string) => OverrideRule[];
  /** Those of them that may hold cluster variables. */
  readonly substitutingFor: (cluster: string) => readonly OverrideRule[];
}

/** Finds the clusters that an affinity can fit by their names or by one label, so that not all need be tested. */
function shortlister(
  clusters: ReadonlyMap<string, ClusterTraits>,
  budget: Budget,
): (affinity: ClusterAffinity) => ClusterTraits[] {
  const all = [...clusters.values()];
  const byLabel = new Map<string, Map<string | undefined, ClusterTraits[]>>();
  function labelled(key: string, values: readonly string[]): ClusterTraits[] {
    if (!byLabel.has(key)) {
      budget.spend("check", all.length);
      byLabel.set(
        key,
        Map.groupBy(all, ({ metadata }) => metadata.labels?.[key]),
      );
    }
    return [...new Set(values)].flatMap((value) => byLabel.get(key)?.get(value) ?? []);
  }
  return ({ clusterNames = [], labelSelector = {} }) => {
    if (clusterNames.length > 0) return [...new Set(clusterNames)].flatMap((name) => clusters.get(name) ?? []);
    const lists = Object.entries(labelSelector.matchLabels ?? {}).map(([key, value]) => labelled(key, [value]));
    const among = labelSelector.matchExpressions?.find(({ operator }) => operator === "In");
    if (among) lists.push(labelled(among.key, among.values ?? []));
    return lists.reduce((shortest, list) => (list.length < shortest.length ? list : shortest), all);
  };
}

/** How many requirements an affinity has, and how many names and values it lists. */
function sizeOf(affinity: ClusterAffinity): { requirements: number; names: number } {
  const { clusterNames = [], exclude = [], labelSelector, fieldSelector } = affinity;
  const expressions = [...(labelSelector?.matchExpressions ?? []), ...(fieldSelector?.matchExpressions ?? [])];
  return {
    requirements: expressions.length + Object.keys(labelSelector?.matchLabels ?? {}).length,
    names: expressions.reduce((sum, { values = [] }) => sum + values.length, clusterNames.length + exclude.length),
  };
}

/** A cluster that is not among `clusters` gets no rule. */
export function targetRules(
  selected: readonly OverridePolicy[],
  clusters: ReadonlyMap<string, ClusterTraits>,
  budget: Budget,
): Targeting {
  const shortlist = shortlister(clusters, budget);
  const rules: OverrideRule[] = [];
  /** These two hold places in `rules`. */
  const everywhere: number[] = [];
  const targeted = new Map([...clusters.keys()].map((name): [string, number[]] => [name, []]));
  for (const each of selected) {
    const { metadata } = each;
    const policy = { namespace: metadata.namespace, name: metadata.name };
    const isAnnotated = substitutes(each);
    for (const [index, rule] of rulesIn(each).entries()) {
      const { targetCluster = {}, overriders, path } = rule;
      budget.spend("edit");
      if (!overriders) continue;
      const place =
        rules.push({ id: `${keyOf(policy)}#${index}`, policy, path, overriders, substitutes: isAnnotated }) - 1;
      const { requirements, names } = sizeOf(targetCluster);
      if (requirements + names === 0) {
        everywhere.push(place);
        continue;
      }
      budget.spend("value", 2 * requirements + names);
      const candidates = shortlist(targetCluster);
      budget.spend("check", candidates.length * (1 + requirements / 2));
      const mismatch = affinityCheck(targetCluster);
      for (const cluster of candidates) if (!mismatch(cluster)) targeted.get(cluster.metadata.name)?.push(place);
    }
  }
  const keyFor = (cluster: string): string => targeted.get(cluster)?.join() ?? "unknown";
  function rulesFor(cluster: string): OverrideRule[] {
    const own = targeted.get(cluster);
    const places = own ? [...everywhere, ...own] : [];
    budget.spend("value", places.length);
    return places.sort((a, b) => a - b).map((place) => rules[place] as OverrideRule);
  }
  const hasAnnotated = rules.some((rule) => rule.substitutes);
  const substituting = new Map<string, OverrideRule[]>();
  function substitutingFor(cluster: string): OverrideRule[] {
    if (!hasAnnotated) return [];
    const key = keyFor(cluster);
    const found = substituting.get(key) ?? rulesFor(cluster).filter((rule) => rule.substitutes);
    substituting.set(key, found);
    return found;
  }
  return { keyFor, rulesFor, substitutingFor };
}
