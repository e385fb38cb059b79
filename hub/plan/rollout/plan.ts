import { isReady } from "../../../kube/api/cluster.ts";
import { isAtRest, type RolloutPolicy } from "../../../kube/api/rollout.ts";
import { condition } from "../../../kube/meta/conditions.ts";
import { isSuspended } from "../../model/binding.ts";
import { storedCauses } from "../../model/causes.ts";
import { MAX_PACKED_BYTES } from "../../model/revision.ts";
import type { RolloutRecords } from "../../model/snapshot.ts";
import { healthOf, isUpToDate, type WorkEntry } from "../../model/work.ts";
import { CONFIG_SOAK_MS } from "../../timings.ts";
import { failsOnVariables } from "../render/failures.ts";
import { fitsWildcard } from "../wildcard.ts";
import { advance } from "./advance.ts";
import { dependencyWait, guardedKinds } from "./bundle.ts";
import { configFacts } from "./config.ts";
import { revisionsOf, type Standing } from "./model.ts";
import { conditionOf, fallbackOf, ROLLED_OUT, type RolloutPlan, rendererOf } from "./outcome.ts";
import { freeze, resumed } from "./policy-gone.ts";
import { isAlike, type Subject } from "./renderer.ts";
import { revise } from "./revise.ts";
import { chooseRolloutPolicy, stagesOf } from "./stages.ts";
import { inUse, pinNewcomers } from "./traits.ts";

/** rollout/ decides which revision each cluster gets, so that a change reaches the fleet stage by stage. */

/** Gives each cluster the revision that it is due. Undefined where every cluster simply gets the latest. */
export function stageRollout(subject: Subject): RolloutPlan | undefined {
  const { hub, template } = subject;
  const records = hub.rollouts;
  if (!records) return undefined;
  const policy = chooseRolloutPolicy(
    template,
    records.policiesIn(template.metadata.namespace),
    fitsWildcard(hub, template),
  );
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
  const stages = stagesOf(policy, names, fleet).map((stage) =>
    isOnlyConfig ? { ...stage, soakMs: Math.max(stage.soakMs, CONFIG_SOAK_MS) } : stage,
  );
  const { status, recheckAtMs } = advance(
    { ...resumed(before), policy: policy.metadata.name, clusterPolicy: !policy.metadata.namespace || undefined },
    {
      revision,
      images,
      stages,
      terms: policy.spec,
      controls: rollout?.spec ?? {},
      clock: hub.clock(),
      isSame: (cluster, a, b) =>
        isAlike(renderingOf(cluster, a), renderingOf(cluster, b)) && config.isSame(renderingOf(cluster, a), a, b),
      standing,
      whyAway: (cluster) => whyHeld(cluster, revision),
      causes: (clusters, number) => storedCauses(clusters.map((name) => workAt(name, number))),
    },
  );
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
