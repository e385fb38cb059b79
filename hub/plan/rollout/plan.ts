import { isReady } from "../../../kube/api/cluster.ts";
import type { RolloutPolicy, RolloutStatus } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, condition } from "../../../kube/conditions.ts";
import { jsonEqual, parseJson } from "../../../kube/json.ts";
import type { Manifest } from "../../../kube/objects.ts";
import { isSuspended } from "../../model/binding.ts";
import { MAX_PACKED_BYTES, type Revision, unpack } from "../../model/revision.ts";
import type { RolloutRecords } from "../../model/snapshot.ts";
import { healthOf, isUpToDate } from "../../model/work.ts";
import type { Recheck } from "../model.ts";
import type { Rendering } from "../render/render.ts";
import { setReplicas } from "../replicas.ts";
import { advance } from "./advance.ts";
import { undoTarget } from "./history.ts";
import { isAtRest, revisionsOf, type Standing } from "./model.ts";
import { isAlike, renderSource, type Subject } from "./renderer.ts";
import { revise } from "./revise.ts";
import { chooseRolloutPolicy, stagesOf } from "./stages.ts";

export interface RolloutPlan {
  /** Each cluster's own revision. */
  readonly renderings: ReadonlyMap<string, Rendering>;
  readonly condition: ConditionDraft;
  /** To be stored before any Work is written. Undefined where the change cannot be recorded, and so is not made. */
  readonly record?: { readonly status: RolloutStatus; readonly drafts: readonly Revision[] };
  /** The dependencies of the revisions that a rollback or an undo would give a cluster. */
  readonly fallbackUses?: (cluster: string) => readonly string[];
  readonly recheck?: Recheck;
}

export const ROLLED_OUT = "RolledOut";

/** Whether the condition says only that a rollout is taking its course. */
export function isRoutine({ type, reason }: ConditionDraft): boolean {
  return type === ROLLED_OUT && ["Progressing", "Soaking", "AwaitingApproval", "Paused"].includes(reason);
}

function conditionOf({ phase, message, expired, policyGone }: RolloutStatus): ConditionDraft {
  if (policyGone) return condition(ROLLED_OUT, false, "PolicyGone", message);
  const reason = phase === "Paused" && expired ? "ProgressDeadlineExceeded" : phase;
  return condition(ROLLED_OUT, phase === "Complete", reason, message);
}

type RenderingOf = (cluster: string, revision: number) => Rendering;

/** Renders each revision at most once. `known` holds those that have been rendered already. */
function rendererOf(
  subject: Subject,
  revisions: readonly Revision[],
  known: Map<number, Subject["renderings"]>,
): RenderingOf {
  return (cluster, number) => {
    if (!known.has(number))
      known.set(number, renderSource(subject, unpack(revisions.find((each) => each.number === number))));
    return known.get(number)?.get(cluster) as Rendering;
  };
}

function fallbackOf(
  { binding }: Subject,
  status: RolloutStatus,
  renderingOf: RenderingOf,
): RolloutPlan["fallbackUses"] {
  if (!binding.spec.propagateDeps) return undefined;
  const revisions = [...new Set([status.stableRevision, undoTarget(status, undefined) ?? status.stableRevision])];
  return (cluster) =>
    revisions
      .map((number) => renderingOf(cluster, number))
      .flatMap((each) => ("blocked" in each ? [] : each.dependencies));
}

/** Whether the template is still what a revision was made from, but for its replica count. */
function isUnedited({ hub, template }: Subject, revision: Revision | undefined): boolean {
  const source = unpack(revision);
  // Without the revision nobody can tell, and a person has to confirm.
  if (!source || !("manifestJson" in source)) return true;
  const { replicasPath } = hub.rulesOf(template);
  const [was, is] = [source, template].map(({ manifestJson }) => {
    const manifest = parseJson<Manifest>(manifestJson);
    if (replicasPath) setReplicas(manifest, replicasPath, 0);
    // A label is what takes a template out of a policy's reach.
    return { ...manifest, metadata: { ...manifest.metadata, labels: undefined } };
  });
  return jsonEqual(was, is);
}

/** With its policy gone, an unfinished rollout releases nothing: each cluster keeps its revision. */
function freeze(
  subject: Subject,
  before: RolloutStatus | undefined,
  stored: readonly Revision[],
): RolloutPlan | undefined {
  if (!before || before.phase === "Complete") return undefined;
  if (
    !isUnedited(
      subject,
      stored.find(({ number }) => number === before.revision),
    )
  )
    return undefined;
  const message =
    `RolloutPolicy ${before.policy} no longer selects the workload. ` +
    "Each cluster keeps its revision until the template changes, or someone runs towline confirm.";
  const status = { ...before, phase: isAtRest(before) ? before.phase : "Paused", message, policyGone: true } as const;
  const renderingOf = rendererOf(subject, stored, new Map());
  const on = new Map(before.clusters?.map(({ name, revision }) => [name, revision]));
  return {
    renderings: new Map(
      subject.targets.map(({ name }) => [name, renderingOf(name, on.get(name) ?? before.stableRevision)]),
    ),
    condition: conditionOf(status),
    record: { status: { ...status, waitingSince: undefined }, drafts: [] },
    fallbackUses: fallbackOf(subject, status, renderingOf),
  };
}

/** The progress to go on from, once a policy is back. */
function resumed(status: RolloutStatus): RolloutStatus {
  if (!status.policyGone) return status;
  const message = isAtRest(status)
    ? `Rolled back to revision ${status.stableRevision}.`
    : "Paused. The deadline passed.";
  return { ...status, message, policyGone: undefined };
}

/** Gives each cluster the revision that it is due. Undefined where every cluster simply gets the latest. */
export function stageRollout(subject: Subject): RolloutPlan | undefined {
  const {
    template,
    hub: { rollouts: records },
  } = subject;
  if (!records) return undefined;
  const policy = chooseRolloutPolicy(template, records.policiesIn(template.metadata.namespace));
  if (policy) return planRollout(subject, policy, records);
  return freeze(subject, records.rolloutOf(template.identity)?.status, records.revisionsOf(template.identity));
}

function planRollout(subject: Subject, policy: RolloutPolicy, records: RolloutRecords): RolloutPlan {
  const { hub, template, binding, targets } = subject;
  const rollout = records.rolloutOf(template.identity);
  const stored = records.revisionsOf(template.identity);
  const { status: before, revision, images, drafts } = revise(subject, rollout?.status, stored);
  if (drafts.some(({ packed }) => packed.length > MAX_PACKED_BYTES)) {
    const blocked = "the revision exceeds 1 MiB when compressed, so it cannot be kept for a rollout";
    const renderings = new Map(targets.map(({ name }) => [name, { blocked }]));
    return { renderings, condition: condition(ROLLED_OUT, false, "RevisionTooLarge", `Nothing changes: ${blocked}.`) };
  }

  const renderingOf = rendererOf(subject, [...drafts, ...stored], new Map([[revision, subject.renderings]]));
  const fleet = new Map(hub.clusters().map((each) => [each.metadata.name, each]));
  const works = hub.worksOf(template.identity);
  const standing = (name: string, number: number): Standing => {
    const [cluster, work, rendering] = [fleet.get(name), works.get(name), renderingOf(name, number)];
    if (!cluster || !isReady(cluster) || isSuspended(binding.spec, name)) return "away";
    const health = work && "spec" in rendering && isUpToDate(work, rendering) ? healthOf(work) : "Unknown";
    return health === "Healthy" ? "healthy" : health === "Unhealthy" ? "unhealthy" : "pending";
  };

  const stages = stagesOf(
    policy,
    targets.map(({ name }) => name),
    fleet,
  );
  const { status, recheckAtMs } = advance(
    { ...resumed(before), policy: policy.metadata.name },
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
    fallbackUses: fallbackOf(subject, status, renderingOf),
    recheck: { atMs: recheckAtMs, onHealth: !isAtRest(status) },
  };
}
