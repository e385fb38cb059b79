import type { HistoryEntry, RolloutStatus } from "../../../kube/api/rollout.ts";

const MAX_HISTORY = 10;

export function withOutcome(
  history: readonly HistoryEntry[],
  revision: number,
  outcome: HistoryEntry["outcome"],
): HistoryEntry[] {
  return history.map((entry) => (entry.revision === revision ? { ...entry, outcome } : entry));
}

/** The latest entries, and any older one that a cluster is on or would go back to. */
export function trimHistory({ history, stableRevision, clusters = [] }: RolloutStatus): HistoryEntry[] {
  const inUse = new Set([stableRevision, ...clusters.map(({ revision }) => revision)]);
  return history.filter(({ revision }, at) => at >= history.length - MAX_HISTORY || inUse.has(revision));
}
