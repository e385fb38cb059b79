import type { Cluster } from "../../../kube/api/cluster.ts";
import { isEnforced } from "../../../kube/api/enforce.ts";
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

export function hasManualStage({ spec }: RolloutPolicy): boolean {
  return spec.stages.some(({ approval }) => approval === "Manual");
}

/** An enforced Manual stage holds new workloads by default, or an editor could pass it under a new name. */
export function stagesFirstPlacement(policy: RolloutPolicy): boolean {
  const { firstPlacement } = policy.spec;
  return firstPlacement ? firstPlacement === "Staged" : isEnforced(policy) && hasManualStage(policy);
}

/** A policy with a Manual stage is never shadowed by one that an editor could write more easily. */
function tierOf(policy: RolloutPolicy): number {
  if (isEnforced(policy)) return hasManualStage(policy) ? 0 : 1;
  if (hasManualStage(policy)) return policy.metadata.namespace ? 3 : 2;
  return policy.metadata.namespace ? 4 : 5;
}

/** Those that select the template, the best first: by tier, then by how closely they name it, then by name. */
export function rankRolloutPolicies(
  template: KubeObject,
  policies: readonly RolloutPolicy[],
  isWild = false,
): RolloutPolicy[] {
  const closeness = ({ spec }: RolloutPolicy): number =>
    Math.max(0, ...spec.resourceSelectors.filter((selector) => selects(selector, template, isWild)).map(specificity));
  return policies
    .filter((policy) => closeness(policy) > 0)
    .sort(
      (a, b) => tierOf(a) - tierOf(b) || closeness(b) - closeness(a) || compareText(a.metadata.name, b.metadata.name),
    );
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

/** For each cluster in or behind a Manual stage, the nearest such stage. Its approval is the one that the cluster needs. */
export function gatesOf(stages: readonly Stage[]): Map<string, string> {
  const gates = new Map<string, string>();
  let gate: string | undefined;
  for (const { name, isManual, clusters } of stages) {
    if (isManual) gate = name;
    for (const cluster of clusters) if (gate) gates.set(cluster, gate);
  }
  return gates;
}

/** Makes a stage Manual if it would otherwise change a cluster for which another policy's stages ask for approval. */
export function withGatesOf(stages: readonly Stage[], others: readonly (readonly Stage[])[]): Stage[] {
  const gated = new Set(others.flatMap((each) => [...gatesOf(each).keys()]));
  const first = stages.find(({ isManual, clusters }) => isManual || clusters.some((each) => gated.has(each)));
  return stages.map((stage) => (stage === first ? { ...stage, isManual: true } : stage));
}
