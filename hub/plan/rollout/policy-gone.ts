import { isAtRest, NO_REVISION, policyRefOf, type RolloutStatus } from "../../../kube/api/rollout.ts";
import { jsonEqual, parseJson } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { type Revision, unpack } from "../../model/revision.ts";
import { DELETED_ROLLOUT_MS } from "../../timings.ts";
import { withoutCount } from "../replicas.ts";
import { guardedKinds } from "./bundle.ts";
import { conditionOf, fallbackOf, type RolloutPlan, rendererOf } from "./outcome.ts";
import type { Subject } from "./renderer.ts";
import { inUse, pinNewcomers } from "./traits.ts";

/** Whether the template is still what a revision was made from, but for its replica count. */
function isUnedited({ hub, template }: Subject, revision: Revision | undefined): boolean {
  const source = unpack(revision);
  // Without the revision nobody can tell, and a person has to confirm.
  if (!source || !("manifestJson" in source)) return true;
  const rules = hub.interpreter.rulesOf(template);
  const [was, is] = [source, template].map(({ manifestJson }) => {
    const manifest = withoutCount(parseJson<Manifest>(manifestJson), rules);
    // A label is what takes a template out of a policy's reach.
    return { ...manifest, metadata: { ...manifest.metadata, labels: undefined } };
  });
  return jsonEqual(was, is);
}

/** With its policy gone, an unfinished rollout releases nothing: each cluster keeps its revision. */
export function freeze(
  subject: Subject,
  before: RolloutStatus | undefined,
  stored: readonly Revision[],
): RolloutPlan | undefined {
  if (!before || before.phase === "Complete") return undefined;
  const latest = stored.find(({ number }) => number === before.revision);
  if (!isUnedited(subject, latest)) return undefined;
  const message =
    `${policyRefOf(before, undefined).kind} ${before.policy} no longer selects the workload. ` +
    "Each cluster keeps its revision until the template changes, or someone runs towline confirm.";
  const status = { ...before, phase: isAtRest(before) ? before.phase : "Paused", message, policyGone: true } as const;
  const renderingOf = rendererOf(subject, stored, new Map());
  const on = new Map(before.clusters?.map(({ name, revision }) => [name, revision]));
  return {
    renderings: new Map(
      subject.targets.map(({ name }) => [name, renderingOf(name, on.get(name) ?? before.stableRevision)]),
    ),
    condition: conditionOf(status),
    record: {
      status: { ...status, waitingSince: undefined },
      drafts: pinNewcomers(subject, inUse(status, stored)),
      kinds: guardedKinds(subject, status, stored),
    },
    fallbackUses: fallbackOf(subject, status, renderingOf),
  };
}

/** The progress to go on from, once a policy is back. */
export function resumed(status: RolloutStatus): RolloutStatus {
  if (!status.policyGone) return status;
  const message = isAtRest(status)
    ? `Rolled back to revision ${status.stableRevision}.`
    : "Paused. The deadline passed.";
  return { ...status, message, policyGone: undefined };
}

/** What is kept of the rollout of a workload that has gone. Undefined where nothing is, or no longer. */
export function afterDeletion(status: RolloutStatus | undefined, nowMs: number): RolloutStatus | undefined {
  if (!status?.guard) return undefined;
  const { policy, clusterPolicy, revision, handled, guard, deletedAt = new Date(nowMs).toISOString() } = status;
  if (nowMs >= Date.parse(deletedAt) + DELETED_ROLLOUT_MS) return undefined;
  const message = "The workload has gone. If it is made again within a day, it goes through the stages.";
  const rest = { phase: "Complete", message, stableRevision: NO_REVISION, deletedAt } as const;
  return { policy, clusterPolicy, revision, handled, ...rest, guard: { ...guard, clusters: [] }, history: [] };
}
