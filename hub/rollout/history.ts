import type { HistoryEntry, RolloutStatus } from "../../kube/api/rollout.ts";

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

/** Where an undo goes: to the revision asked for, or else to the last good one before what runs. */
export function undoTarget(
  { history, phase, stableRevision }: RolloutStatus,
  asked: number | undefined,
): number | undefined {
  if (asked !== undefined) return history.find(({ revision }) => revision === asked)?.revision;
  if (phase !== "Complete" && phase !== "RolledBack") return stableRevision;
  return history.findLast(({ revision, outcome }) => revision < stableRevision && outcome === "Complete")?.revision;
}
