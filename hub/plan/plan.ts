import type { Binding } from "../../kube/api/binding.ts";
import { isReady } from "../../kube/api/cluster.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { chooseName } from "../../kube/api/names.ts";
import { DEFAULT_SCHEDULER, type PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { type ConditionDraft, condition } from "../../kube/conditions.ts";
import { keyOf, refOf } from "../../kube/objects.ts";
import { isAttached, ownerOf, targetsOf } from "../model/binding.ts";
import { customaryBindingName } from "../model/names.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { goesEverywhere, isReserved, type Template } from "../model/template.ts";
import { isUpToDate, reportedHealth } from "../model/work.ts";
import { dependencyAnnotation, inheritedTerms, requirersOf } from "./dependencies.ts";
import { type Copies, planPurge } from "./failover/purge.ts";
import { type BindingDraft, type Rendering, render } from "./render/render.ts";
import { applyReplicaPolicy } from "./replicas.ts";
import { planRollout, type RolloutPlan } from "./rollout/plan.ts";
import { chooseRolloutPolicy } from "./rollout/stages.ts";
import { awaitsActivation, type BindingPlan, planBinding } from "./schedule/place.ts";

/** Everything that should exist for one template. */
export interface Plan {
  readonly binding?: BindingDraft & Pick<BindingPlan, "annotations">;
  readonly conditions: readonly ConditionDraft[];
  readonly passedOver?: ReadonlyMap<string, string> | undefined;
  /** Undefined where the Works must stay as they are. */
  readonly renderings?: ReadonlyMap<string, Rendering>;
  readonly rollout?: RolloutPlan | undefined;
  /** Whether Works in other clusters should go. "Not scheduled yet" is not "scheduled nowhere". */
  readonly exhaustive?: boolean;
  /** The clusters with a rendering, and those where an old copy waits for its replacements. */
  readonly keep?: ReadonlySet<string>;
  /** Whether the readiness of clusters, or the status of Works, can change the plan. */
  readonly watchful?: boolean;
  /** When the passing of time alone can change it. */
  readonly recheckAtMs?: number | undefined;
}

const RELEASED = condition(
  "Scheduled",
  false,
  "NoPolicy",
  "No policy selects the template any more. Its copies stay as they are until one does, or until it is deleted.",
);
const REQUIRED = condition("Scheduled", true, "Required", "It goes wherever the workloads that need it go.");

/** What places the template in its own right: its policy, the last word of one that has gone, or a person. */
function ownPlan(
  hub: HubSnapshot,
  template: Template,
  policy: PropagationPolicy | undefined,
  current: Binding | undefined,
): BindingPlan | undefined {
  if (policy && !awaitsActivation(template, policy, current)) return planBinding(hub, template, policy, current);
  if (!current || isAttached(current)) return undefined;
  const kept = { spec: current.spec, annotations: {} };
  if (!ownerOf(current) && !isReserved(template)) return kept;
  // What a workload needs must stay up to date, whatever became of its own policy.
  const isNeeded = Boolean(current.spec.requiredBy?.length) || hub.usersOf(template.identity).length > 0;
  return { ...kept, scheduled: RELEASED, frozen: !isNeeded || isReserved(template) };
}

function overrideFailures(renderings: ReadonlyMap<string, Rendering>): ConditionDraft[] {
  const failed = [...renderings].flatMap(([cluster, each]) => ("blocked" in each ? `${cluster}: ${each.blocked}` : []));
  return failed.length > 0 ? [condition("OverridesApplied", false, "OverrideFailed", failed.join("; "))] : [];
}

function copiesOf(hub: HubSnapshot, identity: string, renderings: ReadonlyMap<string, Rendering>): Copies {
  const works = hub.worksOf(identity);
  return {
    exists: (cluster) => works.has(cluster) && !works.get(cluster)?.metadata.deletionTimestamp,
    isServing(name) {
      const [work, rendering] = [works.get(name), renderings.get(name)];
      if (!work || !rendering || "blocked" in rendering || !isUpToDate(work, rendering)) return false;
      return (
        reportedHealth(work) === "Healthy" &&
        hub.clusters().some((each) => each.metadata.name === name && isReady(each))
      );
    },
  };
}

/** Undefined where nothing asks for the template. `policy` is the one that `choosePolicy` gave. */
export function planTemplate(
  hub: HubSnapshot,
  template: Template,
  policy: PropagationPolicy | undefined,
  current: Binding | undefined,
): Plan | undefined {
  if (goesEverywhere(template)) {
    const targets = hub.clusters().flatMap(({ metadata: { name }, spec }) => (spec?.id ? { name } : []));
    const renderings = render(hub, template, undefined, targets);
    return { conditions: overrideFailures(renderings), renderings, exhaustive: true, keep: new Set(renderings.keys()) };
  }

  const own = ownPlan(hub, template, policy, current);
  const requirers = isReserved(template) ? [] : requirersOf(hub, template.identity, current?.spec.requiredBy);
  if (!own && requirers.length === 0) return undefined;
  const base: BindingPlan = own ?? {
    spec: {
      resource: { ...refOf(template), uid: template.metadata.uid },
      schedulerName: DEFAULT_SCHEDULER,
      ...inheritedTerms(hub, requirers, current?.spec),
    },
    annotations: {},
    scheduled: REQUIRED,
  };

  const { namespace } = template.metadata;
  const isTaken = (name: string): boolean => hub.binding(keyOf({ namespace, name })) !== undefined;
  const name = current?.metadata.name ?? chooseName(customaryBindingName(refOf(template)), template.identity, isTaken);
  const spec = { ...base.spec, requiredBy: requirers.length > 0 ? requirers : undefined };
  const binding = { namespace, name, spec, annotations: base.annotations };
  const scheduled = base.scheduled ? [base.scheduled] : [];
  const wasRequired = Boolean(spec.requiredBy ?? current?.spec.requiredBy);
  if (own?.frozen || (!spec.clusters && !wasRequired))
    return { binding, conditions: scheduled, passedOver: own?.passedOver, watchful: own?.failover?.watchful };

  const { targets, divided } = applyReplicaPolicy(hub, template, targetsOf(spec));
  const latest = render(hub, template, binding, targets);
  const { rollouts } = hub;
  const staging = rollouts && chooseRolloutPolicy(template, rollouts.policiesIn(namespace));
  const rollout = staging && planRollout({ hub, template, binding, targets, renderings: latest }, staging, rollouts);
  const renderings = rollout?.renderings ?? latest;
  const dependencies = dependencyAnnotation(spec, renderings, current);
  const works = hub.worksOf(template.identity);
  const purge =
    spec.gracefulEvictionTasks && planPurge(spec, copiesOf(hub, template.identity, renderings), hub.clock().nowMs);
  const tasks = purge?.tasks.length ? purge.tasks : undefined;
  const evicted = own?.failover?.held ?? purge?.evicted;
  const rechecks = [own?.failover?.recheckAtMs ?? [], purge?.recheckAtMs ?? [], rollout?.recheckAtMs ?? []].flat();
  return {
    binding: {
      ...binding,
      spec: { ...spec, gracefulEvictionTasks: tasks },
      annotations: { ...base.annotations, [Annotation.dependencies]: dependencies },
    },
    conditions: [scheduled, divided ?? [], evicted ?? [], rollout?.condition ?? [], overrideFailures(latest)].flat(),
    rollout,
    passedOver: own?.passedOver,
    renderings,
    keep: new Set([...renderings.keys(), ...(tasks ?? []).map(({ fromCluster }) => fromCluster)]),
    watchful: own?.failover?.watchful || tasks !== undefined || rollout?.isUnderWay,
    recheckAtMs: rechecks.length > 0 ? Math.min(...rechecks) : undefined,
    // A move to a cluster whose Work is held back would leave the workload running nowhere.
    exhaustive: [...renderings].every(([cluster, each]) => !("blocked" in each) || works.has(cluster)),
  };
}
