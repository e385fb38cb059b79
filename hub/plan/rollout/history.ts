import type { HistoryEntry, RolloutStatus } from "../../../kube/api/rollout.ts";
import { isAtRest } from "./model.ts";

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
export function undoTarget(status: RolloutStatus, asked: number | undefined): number | undefined {
  const { history, stableRevision } = status;
  if (asked !== undefined) return history.find(({ revision }) => revision === asked)?.revision;
  if (!isAtRest(status)) return stableRevision;
  return history.findLast(({ revision, outcome }) => revision < stableRevision && outcome === "Complete")?.revision;
}
