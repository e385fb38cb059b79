// What each command makes of a WorkloadRollout's spec. One that has nothing to act on throws, and says why.

import { isAtRest, type RolloutControls, type RolloutStatus, undoTarget } from "../../../kube/api/rollout.ts";

export type Controls = Omit<RolloutControls, "resource">;

export interface Steering {
  /** The controls to change. Undefined clears one. */
  readonly change: Controls;
  /** What to tell the user, after the workload's name. */
  readonly done: string;
}

export type Steer = (status: RolloutStatus, controls: Controls) => Steering;

/** The controls that count for the present revision. */
export function currentControls(spec: Controls, { revision }: RolloutStatus): Controls {
  const { paused, approved, approvedBy, skipped, request } = spec;
  return spec.revision === revision
    ? { paused, revision, approved, approvedBy, skipped, request }
    : { paused, revision };
}

export function hasOpenRequest(spec: Controls, status: RolloutStatus): boolean {
  const { request } = currentControls(spec, status);
  return request !== undefined && request.id !== status.handled;
}

/** A merge patch that leaves exactly these controls. */
export function patchFor({ paused, revision, approved, approvedBy, skipped, request }: Controls): object {
  return {
    revision,
    paused: paused ?? null,
    approved: approved ?? null,
    approvedBy: (approved && approvedBy) ?? null,
    skipped: skipped ?? null,
    request: request ? { ...request, toRevision: request.toRevision ?? null } : null,
  };
}

const union = (had: readonly string[] = [], more: readonly string[]): string[] => [...new Set([...had, ...more])];

function requireUnderWay(status: RolloutStatus, verb: string): void {
  if (isAtRest(status)) throw new Error(`nothing to ${verb}: the rollout is ${status.phase}`);
}

export const approve =
  (asked: string | undefined, user: string): Steer =>
  (status, { approved, approvedBy }) => {
    requireUnderWay(status, "approve");
    const { phase, revision, stages = [] } = status;
    const name = asked ?? (phase === "AwaitingApproval" ? status.stage : undefined);
    if (name === undefined) {
      throw new Error(`nothing to approve: the rollout is ${phase}; --stage approves a stage ahead of its turn`);
    }
    const stage = stages.find((each) => each.name === name);
    if (!stage) throw new Error(`no stage "${name}": there are ${stages.map((each) => each.name).join(", ")}`);
    if (stage.state !== "Waiting") throw new Error(`nothing to approve: stage ${name} has started already`);
    // The first to approve a stage stays on record.
    const change = {
      approved: union(approved, [name]),
      approvedBy: approved?.includes(name) ? approvedBy : { ...approvedBy, [name]: user },
    };
    return { change, done: `stage ${name} approved for revision ${revision}` };
  };

export const skip =
  (asked: readonly string[] | undefined): Steer =>
  (status, { skipped }) => {
    requireUnderWay(status, "skip");
    const names = asked ?? status.blockedBy ?? [];
    if (names.length === 0) throw new Error("nothing to skip: no cluster blocks the rollout; --cluster names one");
    const unknown = names.find((name) => !status.clusters?.some((each) => each.name === name));
    if (unknown !== undefined) throw new Error(`the rollout has no cluster "${unknown}"`);
    const done = `${names.join(", ")} skipped for revision ${status.revision}`;
    return { change: { skipped: union(skipped, names) }, done };
  };

export const pauseRollout: Steer = (_status, { paused }) => ({
  change: { paused: true },
  done: paused ? "already paused" : "paused",
});

export const resume =
  (id: string): Steer =>
  ({ phase, expired, revision }, { paused }) => {
    const retry = { paused: undefined, request: { id, action: "Retry" } } as const;
    if (phase === "RolledBack") {
      return { change: { ...retry, approved: undefined }, done: `revision ${revision} started again` };
    }
    if (expired) return { change: retry, done: "resumed, with a new deadline" };
    return { change: { paused: undefined }, done: paused ? "resumed" : "not paused" };
  };

export const undo =
  (id: string, asked: number | undefined): Steer =>
  (status) => {
    const to = undoTarget(status, asked);
    if (to === undefined) {
      if (asked === undefined) throw new Error("nothing to undo: the history has no earlier good revision");
      const kept = status.history.map(({ revision }) => revision).join(", ");
      throw new Error(`no revision ${asked}: the history has ${kept}`);
    }
    if (isAtRest(status) && to === status.stableRevision) {
      throw new Error(`nothing to undo: every cluster is on revision ${to}`);
    }
    // An undo takes no stages, so this would put an untried change everywhere at once.
    if (!isAtRest(status) && to === status.revision) {
      throw new Error(`cannot go back to revision ${to}: it is being rolled out`);
    }
    const { approvals, outcome } = status.history.find(({ revision }) => revision === to) ?? {};
    const isGated = status.guard?.clusters.some(({ gate }) => gate);
    if (isGated && approvals?.length === 0 && outcome !== "Complete" && to !== status.stableRevision) {
      throw new Error(`cannot go back to revision ${to}: it was never approved; apply it again, or resume the rollout`);
    }
    return { change: { request: { id, action: "Undo", toRevision: to } }, done: `rolled back to revision ${to}` };
  };
