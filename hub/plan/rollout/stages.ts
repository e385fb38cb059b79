import type { Cluster } from "../../../kube/api/cluster.ts";
import type { RolloutPolicy } from "../../../kube/api/rollout.ts";
import { compareText, type KubeObject } from "../../../kube/meta/objects.ts";
import { affinityCheck } from "../../model/affinity.ts";
import { selects, specificity } from "../match.ts";

export interface Stage {
  readonly name: string;
  /** In the order in which they change. */
  readonly clusters: readonly string[];
  readonly maxConcurrent: number;
  readonly soakMs: number;
  readonly isManual: boolean;
}

/** No stage of a policy can have this name. */
const REST = "(rest)";

/** Of several: a namespaced one, then the one that names the template most closely, then the first by name. */
export function chooseRolloutPolicy(
  template: KubeObject,
  policies: readonly RolloutPolicy[],
  isWild = false,
): RolloutPolicy | undefined {
  const closeness = ({ spec }: RolloutPolicy): number =>
    Math.max(0, ...spec.resourceSelectors.filter((selector) => selects(selector, template, isWild)).map(specificity));
  const scope = ({ metadata }: RolloutPolicy): number => (metadata.namespace ? 0 : 1);
  return policies
    .filter((policy) => closeness(policy) > 0)
    .sort(
      (a, b) => scope(a) - scope(b) || closeness(b) - closeness(a) || compareText(a.metadata.name, b.metadata.name),
    )[0];
}

/** A share is rounded down, but never to nothing. */
function limitOf(maxConcurrent: number | string | undefined, clusters: number): number {
  if (typeof maxConcurrent !== "string") return maxConcurrent ?? clusters;
  return Math.max(1, Math.floor((Number.parseInt(maxConcurrent, 10) * clusters) / 100));
}

/** Sorts a workload's clusters into stages. */
export function stagesOf(
  { spec }: RolloutPolicy,
  targets: readonly string[],
  fleet: ReadonlyMap<string, Cluster>,
): Stage[] {
  let left = targets.toSorted(compareText);
  const stages = spec.stages.map(({ name, clusters: affinity, maxConcurrent, soakSeconds = 0, approval }): Stage => {
    const mismatch = affinityCheck(affinity);
    const { own = [], others = [] } = Object.groupBy(left, (target) => {
      const cluster = fleet.get(target);
      return cluster && !mismatch(cluster) ? "own" : "others";
    });
    left = others;
    const pace = { maxConcurrent: limitOf(maxConcurrent, own.length), soakMs: soakSeconds * 1000 };
    return { name, clusters: own, ...pace, isManual: approval === "Manual" };
  });
  const rest = { name: REST, clusters: left, maxConcurrent: left.length, soakMs: 0, isManual: false };
  return left.length > 0 ? [...stages, rest] : stages;
}
