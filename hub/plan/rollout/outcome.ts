import { NO_REVISION, type RolloutControls, type RolloutStatus, undoTarget } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { type Revision, unpack } from "../../model/revision.ts";
import type { Recheck } from "../model.ts";
import { dependenciesOf, type Rendering } from "../render/render.ts";
import { renderSource, type Subject } from "./renderer.ts";

/** What a rollout's state means for the rest of a plan: each cluster's Work, its dependencies, and a condition. */

export interface RolloutPlan {
  /** Each cluster's own revision. */
  readonly renderings: ReadonlyMap<string, Rendering>;
  readonly condition: ConditionDraft;
  /** To be stored before any Work is written. Undefined where the change cannot be recorded, and so is not made. */
  readonly record?: {
    readonly status: RolloutStatus;
    readonly drafts: readonly Revision[];
    readonly kinds?: RolloutControls["kinds"];
  };
  /** The dependencies of the revisions that a rollback or an undo would give a cluster. */
  readonly fallbackUses?: (cluster: string) => readonly string[];
  readonly recheck?: Recheck;
}

export const ROLLED_OUT = "RolledOut";

/** Whether the condition says only that a rollout is taking its course. */
export function isRoutine({ type, reason }: ConditionDraft): boolean {
  return type === ROLLED_OUT && ["Progressing", "Soaking", "AwaitingApproval", "Paused"].includes(reason);
}

export function conditionOf({ phase, message, expired, policyGone }: RolloutStatus): ConditionDraft {
  if (policyGone) return condition(ROLLED_OUT, false, "PolicyGone", message);
  const reason = phase === "Paused" && expired ? "ProgressDeadlineExceeded" : phase;
  return condition(ROLLED_OUT, phase === "Complete", reason, message);
}

type RenderingOf = (cluster: string, revision: number) => Rendering;

/** Renders each revision at most once. `known` holds those that have been rendered already. */
export function rendererOf(
  subject: Subject,
  revisions: readonly Revision[],
  known: Map<number, Subject["renderings"]>,
): RenderingOf {
  return (cluster, number) => {
    if (number === NO_REVISION) return { blocked: "it waits for its stage of the rollout" };
    if (!known.has(number))
      known.set(number, renderSource(subject, unpack(revisions.find((each) => each.number === number))));
    return known.get(number)?.get(cluster) as Rendering;
  };
}

export function fallbackOf(
  { binding }: Subject,
  status: RolloutStatus,
  renderingOf: RenderingOf,
): RolloutPlan["fallbackUses"] {
  if (!binding.spec.propagateDeps) return undefined;
  const revisions = [...new Set([status.stableRevision, undoTarget(status, undefined) ?? status.stableRevision])];
  return (cluster) => revisions.flatMap((number) => dependenciesOf(renderingOf(cluster, number)));
}
