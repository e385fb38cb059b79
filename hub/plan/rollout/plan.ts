import { isReady } from "../../../kube/api/cluster.ts";
import { isAtRest, NO_REVISION } from "../../../kube/api/rollout.ts";
import { condition } from "../../../kube/meta/conditions.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { isSuspended } from "../../model/binding.ts";
import { storedCauses } from "../../model/causes.ts";
import { MAX_PACKED_BYTES, unpack } from "../../model/revision.ts";
import type { RolloutRecords } from "../../model/snapshot.ts";
import { healthOf, isUpToDate, type WorkEntry } from "../../model/work.ts";
import { CONFIG_SOAK_MS } from "../../timings.ts";
import { failsOnVariables } from "../render/failures.ts";
import { advance } from "./advance.ts";
import { advanceGuarded } from "./approvals.ts";
import { dependencyWait, guardedKinds } from "./bundle.ts";
import { type Choice, choosePolicies } from "./choose.ts";
import { configFacts } from "./config.ts";
import { type Facts, revisionsOf, type Standing } from "./model.ts";
import { conditionOf, fallbackOf, ROLLED_OUT, type RolloutPlan, rendererOf } from "./outcome.ts";
import { freeze, resumed } from "./policy-gone.ts";
import { isAlike, type Subject } from "./renderer.ts";
import { revise } from "./revise.ts";
import { gatesOf, stagesFirstPlacement, stagesOf, withGatesOf } from "./stages.ts";
import { inUse, pinNewcomers } from "./traits.ts";

/** rollout/ decides which revision each cluster gets, so that a change reaches the fleet stage by stage. */

/** Gives each cluster the revision that it is due. Undefined where every cluster simply gets the latest. */
export function stageRollout(subject: Subject): RolloutPlan | undefined {
  const { hub, template } = subject;
  const records = hub.rollouts;
  if (!records) return undefined;
  const choice = choosePolicies(hub, template);
  if (choice) return planRollout(subject, choice, records);
  return freeze(subject, records.rolloutOf(template.identity)?.status, records.revisionsOf(template.identity));
}

function planRollout(subject: Subject, { policy, gating, labels }: Choice, records: RolloutRecords): RolloutPlan {
  const { hub, template, binding, targets } = subject;
  const rollout = records.rolloutOf(template.identity);
  const stored = records.revisionsOf(template.identity);
  const isGuarded = gating.length > 0;
  const stagesFirst = [policy, ...gating].some(stagesFirstPlacement);
  const {
    status: before,
    revision,
    images,
    drafts,
  } = revise(subject, rollout?.status, stored, { isGuarded, stagesFirst });
  if (drafts.some(({ packed }) => packed.length > MAX_PACKED_BYTES)) {
    const blocked = "the revision exceeds 1 MiB when compressed, so it cannot be kept for a rollout";
    const renderings = new Map(targets.map(({ name }) => [name, { blocked }]));
    return { renderings, condition: condition(ROLLED_OUT, false, "RevisionTooLarge", `Nothing changes: ${blocked}.`) };
  }

  const renderingOf = rendererOf(subject, [...drafts, ...stored], new Map([[revision, subject.renderings]]));
  const config = configFacts(subject, [...drafts, ...stored]);
  const fleet = new Map(hub.clusters().map((each) => [each.metadata.name, each]));
  const works = hub.worksOf(template.identity);
  const awaited = dependencyWait(subject);
  const whyHeld = (name: string, number: number): string | undefined => {
    const rendering = renderingOf(name, number);
    if (failsOnVariables(rendering)) return "its variables cannot be replaced";
    if ("blocked" in rendering) return "its copy cannot be rendered, and towline explain says why";
    return awaited(name) ?? config.whyHeld(name, rendering, before.stableRevision, number);
  };
  const workAt = (name: string, number: number): WorkEntry | undefined => {
    const [work, rendering] = [works.get(name), renderingOf(name, number)];
    return work && rendering && "spec" in rendering && isUpToDate(work, rendering) ? work : undefined;
  };
  const standing = (name: string, number: number): Standing => {
    const [cluster, rendering] = [fleet.get(name), renderingOf(name, number)];
    if (!cluster || !isReady(cluster) || isSuspended(binding.spec, name)) return "away";
    if (whyHeld(name, number)) return "away";
    if (!config.hasArrived(name, rendering, before.stableRevision, number)) return "pending";
    const health = healthOf(workAt(name, number));
    return health === "Healthy" ? "healthy" : health === "Unhealthy" ? "unhealthy" : "pending";
  };

  const names = targets.map(({ name }) => name);
  const isOnlyConfig = names.every((name) =>
    isAlike(renderingOf(name, before.stableRevision), renderingOf(name, revision)),
  );
  const others = gating.flatMap((each) => (each === policy ? [] : [stagesOf(each, names, fleet)]));
  const stages = withGatesOf(stagesOf(policy, names, fleet), others).map((stage) =>
    isOnlyConfig ? { ...stage, soakMs: Math.max(stage.soakMs, CONFIG_SOAK_MS) } : stage,
  );
  const gates = gatesOf(stages);
  const isSame = (cluster: string, a: number, b: number): boolean => {
    const [first, second] = [renderingOf(cluster, a), renderingOf(cluster, b)];
    // Two copies that cannot be rendered may differ once they can be.
    const isUnknown = first && "blocked" in first && (gates.has(cluster) || a === NO_REVISION);
    return a === b || (!isUnknown && isAlike(first, second) && config.isSame(first, a, b));
  };
  const start = {
    ...resumed(before),
    policy: policy.metadata.name,
    clusterPolicy: !policy.metadata.namespace || undefined,
  };
  const facts: Facts = {
    revision,
    images,
    stages,
    terms: policy.spec,
    controls: rollout?.spec ?? {},
    clock: hub.clock(),
    isSame,
    standing,
    whyAway: (cluster) => whyHeld(cluster, revision),
    causes: (clusters, number) => storedCauses(clusters.map((name) => workAt(name, number))),
  };
  const canPlace = (number: number): boolean =>
    "manifestJson" in (unpack([...drafts, ...stored].find((each) => each.number === number)) ?? {});
  const { status: progress, recheckAtMs } = isGuarded ? advanceGuarded(start, facts, canPlace) : advance(start, facts);
  const guard = {
    policies: gating.map(({ metadata }) => keyOf(metadata)).sort(),
    labels,
    stagesConfig: before.guard?.stagesConfig || binding.spec.propagateDeps || undefined,
    clusters: names.map((name) => ({ name, gate: gates.get(name) })),
  };
  const status = { ...progress, guard: isGuarded ? guard : undefined };
  const revisions = revisionsOf(status, stages);
  const kinds = guardedKinds(subject, status, [...drafts, ...stored]);
  const earlier = inUse(status, stored).filter(({ number }) => number !== revision);
  return {
    renderings: new Map(targets.map(({ name }) => [name, renderingOf(name, revisions.get(name) ?? revision)])),
    condition: conditionOf(status),
    record: { status, drafts: [...drafts, ...pinNewcomers(subject, earlier)], kinds },
    fallbackUses: fallbackOf(subject, status, renderingOf),
    recheck: { atMs: recheckAtMs, onHealth: !isAtRest(status) },
  };
}
