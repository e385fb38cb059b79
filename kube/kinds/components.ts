import { dig } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { type Amounts, maxAmounts, parseAmounts, podRequests } from "./requests.ts";
import type { Component, KindRules } from "./rules.ts";

/** What a workload's pods ask for, whichever of the questions its kind answers. */

/** Each sort of pod that it runs. Where a kind does not count them apart, each has the workload's count, or else 1. */
export function componentsOf(manifest: Manifest, rules: KindRules): Component[] {
  if (rules.components) return rules.components(manifest);
  const replicas = rules.replicas?.(manifest) ?? 1;
  const replicaRequirements = rules.requirements?.(manifest);
  if (replicaRequirements?.resourceRequest) return [{ name: "pods", replicas, replicaRequirements }];
  const podSpecs = rules.podSpecs?.(manifest) ?? [];
  if (podSpecs.length === 0 && rules.requirements) return [{ name: "pods", replicas }];
  return podSpecs.map((podSpec) => ({ name: podSpec.join("."), replicas, podSpec }));
}

export function requestsOfComponent(manifest: Manifest, { replicaRequirements, podSpec }: Component): Amounts {
  const stated = replicaRequirements?.resourceRequest;
  return stated || !podSpec ? parseAmounts(stated) : podRequests(dig(manifest, ...podSpec));
}

/** What one of the replicas that can be divided asks of its node. Of several sorts of pod, the most that any asks. */
export function replicaRequests(manifest: Manifest, rules: KindRules): Amounts {
  const stated = rules.requirements?.(manifest)?.resourceRequest;
  if (stated) return parseAmounts(stated);
  const components = componentsOf(manifest, rules).filter(({ replicas }) => replicas > 0 || !rules.components);
  return maxAmounts(components.map((each) => requestsOfComponent(manifest, each)));
}
