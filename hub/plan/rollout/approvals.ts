import { type HistoryEntry, isAtRest, NO_REVISION, type RolloutStatus } from "../../../kube/api/rollout.ts";
import { named } from "../model.ts";
import { type Advance, advance, withOutcome } from "./advance.ts";
import { type Facts, revisionsOf } from "./model.ts";
import { gatesOf } from "./stages.ts";

/**
 * A cluster in or behind a Manual stage gets only what was approved for that stage. The walk through the stages sees to
 * that on the way forward. This file checks every other move: an undo, a rollback, and a cluster that is new to the
 * workload. The history is the record. An entry without `approvals` ran before any Manual stage applied.
 */

/** Copies the approvals of the present revision into its entry, and marks the entries that have yet to earn one. */
function record(status: RolloutStatus, { controls, stages, clock }: Facts, isNew: boolean): RolloutStatus {
  const given = controls.revision === status.revision ? (controls.approved ?? []) : [];
  const manual = stages.flatMap(({ name, isManual }) => (isManual && given.includes(name) ? name : []));
  const at = new Date(clock.nowMs).toISOString();
  const history = status.history.map((entry) => {
    const isPresent = entry.revision === status.revision;
    if (!entry.approvals && entry.outcome === "Complete" && !(isPresent && isNew)) return entry;
    const had = entry.approvals ?? [];
    const added = isPresent ? manual.filter((name) => !had.some(({ stage }) => stage === name)) : [];
    const fresh = added.map((stage) => ({ stage, by: controls.approvedBy?.[stage], at }));
    return { ...entry, approvals: [...had, ...fresh] };
  });
  return { ...status, history };
}

function isCleared(entry: HistoryEntry | undefined, cluster: string, gate: string): boolean {
  if (!entry) return false;
  const { approvals, unchangedIn } = entry;
  return !approvals || approvals.some(({ stage }) => stage === gate) || Boolean(unchangedIn?.includes(cluster));
}

/** The history names no more clusters than this as unchanged, except in the revisions that are in use. */
const MAX_UNCHANGED = 5_000;

/** Forgets the oldest lists first. An undo to such a revision then leaves alone the clusters that it would change. */
function withinLimit(history: readonly HistoryEntry[], inUse: ReadonlySet<number>): HistoryEntry[] {
  const count = ({ unchangedIn }: HistoryEntry): number => unchangedIn?.length ?? 0;
  let excess = history.reduce((sum, entry) => sum + count(entry), 0) - MAX_UNCHANGED;
  return history.map((entry) => {
    if (excess <= 0 || inUse.has(entry.revision)) return entry;
    excess -= count(entry);
    return { ...entry, unchangedIn: undefined };
  });
}

/** `advance`, for a workload that a policy with a Manual stage governs. `canPlace` is false of what was only found. */
export function advanceGuarded(before: RolloutStatus, facts: Facts, canPlace: (revision: number) => boolean): Advance {
  const had = revisionsOf(before, facts.stages);
  const known = new Set(before.guard?.clusters.map(({ name }) => name) ?? had.keys());
  const moved = advance(record(before, facts, false), facts);
  let status = record(moved.status, facts, before.revision !== facts.revision);

  const revisions = revisionsOf(status, facts.stages);
  const [kept, unchanged] = [new Set<string>(), new Set<string>()];
  for (const [cluster, gate] of gatesOf(facts.stages)) {
    const mayStartOn = (entry: HistoryEntry): boolean =>
      entry.outcome === "Complete" && isCleared(entry, cluster, gate) && canPlace(entry.revision);
    const to = revisions.get(cluster) as number;
    const isKnown = known.has(cluster);
    const entry = status.history.find(({ revision }) => revision === to);
    // A revision that was only found gives a newcomer the latest, which nobody has approved.
    if (isCleared(entry, cluster, gate) && (isKnown || canPlace(to))) continue;
    const from = isKnown
      ? (had.get(cluster) as number)
      : (status.history.findLast(mayStartOn)?.revision ?? NO_REVISION);
    if (from === to) continue;
    if (facts.isSame(cluster, from, to)) unchanged.add(cluster);
    else if (to !== NO_REVISION) {
      kept.add(cluster);
      revisions.set(cluster, from);
    }
  }
  const noted = status.history.map((entry) => {
    const own = [...unchanged].filter((cluster) => revisions.get(cluster) === entry.revision);
    return own.length > 0 ? { ...entry, unchangedIn: [...(entry.unchangedIn ?? []), ...own] } : entry;
  });
  const inUse = new Set([status.revision, status.stableRevision, ...revisions.values()]);
  const history = withinLimit(noted, inUse);
  status = { ...status, history };
  if (kept.size === 0) return { ...moved, status };

  const others = new Map(status.clusters?.map((each) => [each.name, each]));
  for (const [name, revision] of revisions)
    others.set(name, kept.has(name) ? { name, revision } : { ...others.get(name), name, revision });
  status = { ...status, clusters: [...others.values()] };
  if (status.phase === "RolledBack") {
    const [told] = status.message.split(" It was never approved");
    return {
      status: { ...status, message: `${told} It was never approved for ${named([...kept])}, where nothing changes.` },
    };
  }
  // A rollout that had ended is open again, and asks for the approval that it passed over.
  const open = isAtRest(status)
    ? ({ ...status, phase: "Progressing", history: withOutcome(history, status.revision, "Running") } as const)
    : status;
  return advance(open, facts);
}
