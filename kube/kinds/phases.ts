import type { KindRules } from "./rules.ts";

/**
 * A Bundle is applied in this order, and deleted in the reverse. Accounts come before configuration, since Kubernetes
 * deletes a token Secret that has no ServiceAccount. Workloads come before the rest, so that an operator outlives the
 * resources whose finalizers it must remove.
 */
export const PHASES = ["definitions", "accounts", "configuration", "workloads", "rest", "admission"] as const;
export type Phase = (typeof PHASES)[number];

export function phaseOf(rules: KindRules): Phase {
  // A custom kind that runs pods needs its operator like any other, so it stays with the rest.
  const { phase, holdsOthers, hasPods, isConfig, holdsData } = rules.unlayered ?? rules;
  if (phase) return phase;
  if (holdsOthers) return "definitions";
  if (isConfig || holdsData) return "configuration";
  return hasPods ? "workloads" : "rest";
}
