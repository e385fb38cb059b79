import { type Cluster, isReady, type Taint } from "../../../kube/api/cluster.ts";
import type { TaintPolicy } from "../../../kube/api/taint-policy.ts";
import { type ConditionDraft, condition, findCondition, timestamp } from "../../../kube/meta/conditions.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { affinityCheck } from "../../model/affinity.ts";
import { named } from "../model.ts";
import { isHealthTaint } from "./taints.ts";

/** What ClusterTaintPolicies do to the fleet's taints. A policy acts only when its conditions hold, and owns no taint. */

/** A cluster, with the taints that it should have so far. */
export interface Tainted {
  readonly cluster: Cluster;
  readonly taints: readonly Taint[];
}

export interface PolicyTaints {
  /** By cluster. */
  readonly taints: ReadonlyMap<string, readonly Taint[]>;
  /** Each policy's Ready condition, by its name. */
  readonly conditions: ReadonlyMap<string, ConditionDraft>;
}

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;
const evicts = ({ effect }: Taint): boolean => effect === "NoExecute";

function allHold({ status }: Cluster, matches: TaintPolicy["spec"]["addOnConditions"] = []): boolean {
  const holds = ({ conditionType, operator, statusValues }: (typeof matches)[number]): boolean => {
    const found = findCondition(status?.conditions, conditionType);
    return found !== undefined && statusValues.includes(found.status) === (operator === "In");
  };
  return matches.length > 0 && matches.every(holds);
}

/** A cluster that is not Ready gains no taint until the hub is sure that the fault is neither a blip nor its own. */
function isJudged({ cluster, taints }: Tainted): boolean {
  return isReady(cluster) || taints.some((taint) => isHealthTaint(taint) && evicts(taint));
}

/** Policies act from the oldest to the newest, each adding and then removing, so the last word stands. */
function changesTo(
  subject: Tainted,
  policies: readonly TaintPolicy[],
): { kept: Taint[]; added: { taint: Taint; policy: string }[] } {
  const { cluster, taints } = subject;
  const verdicts = new Map<string, { taint: Taint; policy: string } | "removed">();
  for (const { metadata, spec } of policies) {
    if (affinityCheck(spec.targetClusters)(cluster)) continue;
    const [adds, removes] = [allHold(cluster, spec.addOnConditions), allHold(cluster, spec.removeOnConditions)];
    for (const taint of spec.taints.filter((each) => !isHealthTaint(each))) {
      const id = taintId(taint);
      if (removes) verdicts.set(id, "removed");
      else if (adds && typeof verdicts.get(id) !== "object") verdicts.set(id, { taint, policy: metadata.name });
    }
  }
  const present = new Set(taints.map(taintId));
  const added = [...verdicts].flatMap(([id, verdict]) => (verdict === "removed" || present.has(id) ? [] : verdict));
  return {
    kept: taints.filter((taint) => verdicts.get(taintId(taint)) !== "removed"),
    added: isJudged(subject) ? added : [],
  };
}

function readiness({ spec }: TaintPolicy, withheldFrom: readonly string[]): ConditionDraft {
  if (withheldFrom.length > 0) {
    const message = `Its NoExecute taints are withheld from ${named(withheldFrom)}, since policies would then evict from more than half of the fleet. Narrow the policy, or use towline drain.`;
    return condition("Ready", false, "TooManyClusters", message);
  }
  const reserved = spec.taints.find(isHealthTaint);
  return reserved
    ? condition(
        "Ready",
        false,
        "ReservedKey",
        `The hub alone sets and removes ${reserved.key}. Other keys are acted on.`,
      )
    : condition("Ready", true, "InForce", "Its taints follow the clusters' conditions.");
}

/** No cluster newly gets a NoExecute taint while that would leave several, and more than half of the fleet, with one. */
export function applyTaintPolicies(
  fleet: readonly Tainted[],
  given: readonly TaintPolicy[],
  nowMs: number,
): PolicyTaints {
  const policies = given
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .sort(
      ({ metadata: a }, { metadata: b }) =>
        compareText(a.creationTimestamp ?? "", b.creationTimestamp ?? "") || compareText(a.name, b.name),
    );
  const changes = fleet.map((each) => ({ name: each.cluster.metadata.name, ...changesTo(each, policies) }));
  const evicting = new Set(
    policies.flatMap(({ spec }) => spec.taints.filter((each) => evicts(each) && !isHealthTaint(each)).map(taintId)),
  );
  const emptied = changes.filter(({ kept, added }) =>
    [...kept, ...added.map(({ taint }) => taint)].some((taint) => evicting.has(taintId(taint))),
  );
  const isTooMany = emptied.length > Math.max(fleet.length / 2, 1);

  const timeAdded = timestamp(new Date(nowMs));
  const taints = changes.map(({ name, kept, added }): [string, Taint[]] => [
    name,
    [...kept, ...added.flatMap(({ taint }) => (isTooMany && evicts(taint) ? [] : { ...taint, timeAdded }))],
  ]);
  const withheldFrom = (name: string): string[] =>
    (isTooMany ? emptied : [])
      .filter(({ added }) => added.some(({ taint, policy }) => policy === name && evicts(taint)))
      .map((each) => each.name)
      .sort();
  return {
    taints: new Map(taints),
    conditions: new Map(
      policies.map((each) => [each.metadata.name, readiness(each, withheldFrom(each.metadata.name))]),
    ),
  };
}
