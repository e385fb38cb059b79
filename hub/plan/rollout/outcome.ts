import { NO_REVISION, type RolloutControls, type RolloutStatus, undoTarget } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { type Revision, unpack } from "../../model/revision.ts";
import { named, type Recheck } from "../model.ts";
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

/** Quotas have their say after the stages, so a cluster whose turn has come may not get its revision yet. */
export function heldByQuota(plan: RolloutPlan | undefined, waiting: readonly string[] = []): RolloutPlan | undefined {
  if (!plan?.record || waiting.length === 0) return plan;
  const { status } = plan.record;
  const due = new Set(status.clusters?.flatMap(({ name, revision }) => (revision === status.revision ? name : [])));
  const running = status.stages?.find(({ state }) => state === "Running");
  const admitted = running?.clusters.filter((name) => due.has(name)) ?? [];
  const held = [...new Set(admitted).intersection(new Set(waiting))];
  if (held.length === 0) return plan;
  const updated = admitted.length - held.length;
  const stages = status.stages?.map((stage) => (stage === running ? { ...stage, updated } : stage));
  const message =
    status.phase === "Progressing"
      ? `Stage ${status.stage} waits for room in a quota for ${named(held)}.`
      : status.message;
  return { ...plan, record: { ...plan.record, status: { ...status, stages, message } } };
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
