import { isReady } from "../../../kube/api/cluster.ts";
import type { RolloutPolicy, RolloutStatus } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, condition } from "../../../kube/conditions.ts";
import { isSuspended } from "../../model/binding.ts";
import { MAX_PACKED_BYTES, type Revision, unpack } from "../../model/revision.ts";
import type { RolloutRecords } from "../../model/snapshot.ts";
import { isUpToDate, reportedHealth } from "../../model/work.ts";
import type { Rendering } from "../render/render.ts";
import { advance } from "./advance.ts";
import { isAtRest, revisionsOf, type Standing } from "./model.ts";
import { isAlike, renderSource, type Subject } from "./renderer.ts";
import { revise } from "./revise.ts";
import { stagesOf } from "./stages.ts";

export interface RolloutPlan {
  /** Each cluster's own revision. */
  readonly renderings: ReadonlyMap<string, Rendering>;
  readonly condition: ConditionDraft;
  /** To be stored before any Work is written. Undefined where the change cannot be recorded, and so is not made. */
  readonly record?: { readonly status: RolloutStatus; readonly drafts: readonly Revision[] };
  readonly isUnderWay?: boolean;
  readonly recheckAtMs?: number | undefined;
}

export const ROLLED_OUT = "RolledOut";

/** Whether the condition says only that a rollout is taking its course. */
export function isRoutine({ type, reason }: ConditionDraft): boolean {
  return type === ROLLED_OUT && ["Progressing", "Soaking", "AwaitingApproval", "Paused"].includes(reason);
}

function conditionOf({ phase, message, expired }: RolloutStatus): ConditionDraft {
  const reason = phase === "Paused" && expired ? "ProgressDeadlineExceeded" : phase;
  return condition(ROLLED_OUT, phase === "Complete", reason, message);
}

export function planRollout(subject: Subject, policy: RolloutPolicy, records: RolloutRecords): RolloutPlan {
  const { hub, template, binding, targets } = subject;
  const rollout = records.rolloutOf(template.identity);
  const stored = records.revisionsOf(template.identity);
  const { status: before, revision, images, drafts } = revise(subject, rollout?.status, stored);
  if (drafts.some(({ packed }) => packed.length > MAX_PACKED_BYTES)) {
    const blocked = "the revision exceeds 1 MiB when compressed, so it cannot be kept for a rollout";
    const renderings = new Map(targets.map(({ name }) => [name, { blocked }]));
    return { renderings, condition: condition(ROLLED_OUT, false, "RevisionTooLarge", `Nothing changes: ${blocked}.`) };
  }

  const rendered = new Map([[revision, subject.renderings]]);
  const renderingOf = (cluster: string, number: number): Rendering => {
    if (!rendered.has(number)) {
      rendered.set(
        number,
        renderSource(subject, unpack([...drafts, ...stored].find((each) => each.number === number))),
      );
    }
    return rendered.get(number)?.get(cluster) as Rendering;
  };
  const fleet = new Map(hub.clusters().map((each) => [each.metadata.name, each]));
  const works = hub.worksOf(template.identity);
  const standing = (name: string, number: number): Standing => {
    const [cluster, work, rendering] = [fleet.get(name), works.get(name), renderingOf(name, number)];
    if (!cluster || !isReady(cluster) || isSuspended(binding.spec, name)) return "away";
    const health = work && "spec" in rendering && isUpToDate(work, rendering) ? reportedHealth(work) : "Unknown";
    return health === "Healthy" ? "healthy" : health === "Unhealthy" ? "unhealthy" : "pending";
  };

  const stages = stagesOf(
    policy,
    targets.map(({ name }) => name),
    fleet,
  );
  const { status, recheckAtMs } = advance(
    { ...before, policy: policy.metadata.name },
    {
      revision,
      images,
      stages,
      terms: policy.spec,
      controls: rollout?.spec ?? {},
      clock: hub.clock(),
      isSame: (cluster, a, b) => isAlike(renderingOf(cluster, a), renderingOf(cluster, b)),
      standing,
    },
  );
  const revisions = revisionsOf(status, stages);
  return {
    renderings: new Map(targets.map(({ name }) => [name, renderingOf(name, revisions.get(name) ?? revision)])),
    condition: conditionOf(status),
    record: { status, drafts },
    isUnderWay: !isAtRest(status),
    recheckAtMs,
  };
}
