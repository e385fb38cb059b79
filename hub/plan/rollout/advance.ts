import { type CauseGroup, describeGroup } from "../../../kube/api/causes.ts";
import { type HistoryEntry, isAtRest, type RolloutStatus, undoTarget } from "../../../kube/api/rollout.ts";
import { type Facts, revisionsOf } from "./model.ts";
import { Walk } from "./walk.ts";

export interface Advance {
  readonly status: RolloutStatus;
  readonly recheckAtMs?: number | undefined;
}

type Lasting = Pick<RolloutStatus, "policy" | "clusterPolicy" | "revision" | "stableRevision" | "handled" | "history">;

function lasting({ policy, clusterPolicy, revision, stableRevision, handled, history }: Lasting): Lasting {
  return { policy, clusterPolicy, revision, stableRevision, handled, history };
}

export function complete(status: Lasting): RolloutStatus {
  const { revision, history } = status;
  return {
    ...lasting(status),
    phase: "Complete",
    message: `Revision ${revision} is rolled out.`,
    stableRevision: revision,
    history: withCauses(withOutcome(history, revision, "Complete"), revision, undefined),
  };
}

/** Notes in the history why the revision that is on its way, or else the one that runs, fails where it is. */
function noteCauses(status: RolloutStatus, facts: Facts): RolloutStatus {
  const revision = isAtRest(status) ? status.stableRevision : status.revision;
  const clusters = [...revisionsOf(status, facts.stages)].flatMap(([name, on]) => (on === revision ? name : []));
  return { ...status, history: withCauses(status.history, revision, facts.causes?.(clusters, revision)) };
}

function rollBack(status: RolloutStatus, to: number, why: string): RolloutStatus {
  if (to === status.revision) return complete(status);
  const left = isAtRest(status) ? status.stableRevision : status.revision;
  return {
    ...lasting(status),
    phase: "RolledBack",
    message: `Rolled back to revision ${to}, while the template is at revision ${status.revision}. ${why}`,
    stableRevision: to,
    history: left === to ? status.history : withOutcome(status.history, left, "RolledBack"),
  };
}

/** Starts from the first stage. Each cluster stays on the revision that it has until its turn. */
function begin(status: RolloutStatus, facts: Facts): RolloutStatus {
  const { revision, images, stages, clock } = facts;
  const earlier = isAtRest(status) ? status.history : withOutcome(status.history, status.revision, "Superseded");
  const entry = { revision, images, startedAt: new Date(clock.nowMs).toISOString(), outcome: "Running" } as const;
  return {
    ...lasting(status),
    phase: "Progressing",
    message: "",
    revision,
    clusters: Array.from(revisionsOf(status, stages), ([name, on]) => ({ name, revision: on })),
    history: [...earlier.filter((each) => each.revision !== revision), entry],
  };
}

function obey(status: RolloutStatus, facts: Facts): RolloutStatus {
  const { request } = facts.controls;
  if (!request || request.id === status.handled) return status;
  const handled = { ...status, handled: request.id };
  if (request.action === "Retry") {
    if (status.phase === "RolledBack") return begin(handled, facts);
    const present = revisionsOf(status, facts.stages);
    return { ...handled, expired: undefined, clusters: status.clusters?.filter(({ name }) => present.has(name)) };
  }
  const to = undoTarget(status, request.toRevision);
  // An undo is no way round the stages of the rollout under way.
  return to === undefined || (to === status.revision && !isAtRest(status))
    ? handled
    : rollBack(noteCauses(handled, facts), to, "An undo was asked for.");
}

function proceed(status: RolloutStatus, facts: Facts): Advance {
  const walk = new Walk(status, revisionsOf(status, facts.stages), facts);
  const halt = walk.run();
  if (!halt) return { status: complete(status) };
  const { deadlineMs, soakEndsMs, awaited, ...told } = halt;
  const next = noteCauses({ ...lasting(status), ...walk.progress, ...told, expired: status.expired }, facts);
  if (deadlineMs === undefined || facts.clock.nowMs < deadlineMs)
    return { status: next, recheckAtMs: deadlineMs ?? soakEndsMs };

  const [cause] = next.history.find(({ revision }) => revision === next.revision)?.causes ?? [];
  const waited = `The deadline passed. Stage ${told.stage} was waiting for ${awaited}.`;
  const why = cause ? `${waited} In ${describeGroup(cause)}.` : waited;
  if (facts.terms.onFailure !== "Rollback") {
    return {
      status: {
        ...next,
        phase: "Paused",
        message: `Paused. ${why}`,
        blockedBy: undefined,
        waitingSince: undefined,
        expired: true,
      },
    };
  }
  return { status: { ...rollBack(next, status.stableRevision, why), stage: told.stage, expired: true } };
}

/**
 * The stage planner: the next state of a rollout. No cluster gets a revision that changes it before every earlier
 * stage has passed on that revision.
 */
export function advance(before: RolloutStatus, given: Facts): Advance {
  const { paused, revision } = given.controls;
  const facts = revision === given.revision ? given : { ...given, controls: { paused } };
  const current = obey(before.revision === facts.revision ? before : begin(before, facts), facts);
  const { status, recheckAtMs } = isAtRest(current)
    ? { status: current, recheckAtMs: undefined }
    : proceed(current, facts);
  return { status: { ...status, history: trimHistory(status) }, recheckAtMs };
}

const MAX_HISTORY = 10;

export function withOutcome(
  history: readonly HistoryEntry[],
  revision: number,
  outcome: HistoryEntry["outcome"],
): HistoryEntry[] {
  return history.map((entry) => (entry.revision === revision ? { ...entry, outcome } : entry));
}

function withCauses(
  history: readonly HistoryEntry[],
  revision: number,
  causes: CauseGroup[] | undefined,
): HistoryEntry[] {
  return history.map((entry) => (entry.revision === revision ? { ...entry, causes } : entry));
}

/** The latest entries, and any older one that a cluster is on or would go back to. */
function trimHistory({ history, stableRevision, clusters = [] }: RolloutStatus): HistoryEntry[] {
  const inUse = new Set([stableRevision, ...clusters.map(({ revision }) => revision)]);
  return history.filter(({ revision }, at) => at >= history.length - MAX_HISTORY || inUse.has(revision));
}
