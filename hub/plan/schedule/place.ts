import type { Binding, BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { type bindingTerms, DEFAULT_SCHEDULER, type PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { retainOf } from "../../../kube/api/retain.ts";
import { memoryAnnotation, memoryOf, ownerOf } from "../../../kube/api/scheduling.ts";
import { replicaRequests } from "../../../kube/kinds/components.ts";
import { unlessFailing } from "../../../kube/kinds/failure.ts";
import { formatAmounts } from "../../../kube/kinds/requests.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, refOf } from "../../../kube/meta/objects.ts";
import { groupCheck } from "../../model/affinity.ts";
import { ownerAnnotations } from "../../model/binding.ts";
import { type Removal, removalOf } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { healthOf } from "../../model/work.ts";
import { workloadsAround } from "../failover/causes.ts";
import { type Relocation, relocate } from "../failover/relocate.ts";
import { stateReader } from "../failover/state.ts";
import { moveStuck } from "../failover/stuck.ts";
import { stuckFacts } from "../failover/unschedulable.ts";
import type { PlannedBinding, Recheck } from "../model.ts";
import { schedulePriorityOf } from "../priority.ts";
import { replicasInWork } from "../replicas.ts";
import { placeRefusal } from "../tenancy/bounds.ts";
import { entryRefusal, namedBy } from "../tenancy/confine.ts";
import { fitCheck, whyDropped } from "./dropped.ts";
import { FINISHED, keepFinished, runAnnotation, runOf } from "./finished.ts";
import { modeOf, type ScheduleInput, type Workload } from "./model.ts";
import { closedByPeers, groupsOf } from "./peers.ts";
import { keepingPresent } from "./shared-service.ts";
import { sizingOf } from "./sizing.ts";
import { findUndo } from "./undo.ts";

/**
 * schedule/ chooses a template's clusters and divides its replicas. `schedule.ts` answers that for one moment, as
 * filters and then a division. This file decides when to ask again, and what stays as it is.
 */

export interface PlaceInput {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly policy: PropagationPolicy;
  readonly current: Binding | undefined;
}

/** What a template's own policy asks for, before any workload's need of it is added. */
export interface OwnPlacement {
  readonly spec: BindingSpec;
  readonly annotations: PlannedBinding["annotations"];
  /** Empty where someone else schedules the binding. */
  readonly conditions: readonly ConditionDraft[];
  readonly passedOver?: ReadonlyMap<string, string>;
  /** Why it leaves each of the clusters that it had until now. */
  readonly dropped?: ReadonlyMap<string, Removal>;
  readonly recheck?: Recheck;
}

const SCHEDULED = condition("Scheduled", true, "Success", "The binding is scheduled.");

type Terms = Pick<BindingSpec, keyof typeof bindingTerms>;

function termsOf(source: Terms & { association?: boolean }): Terms {
  const { placement, conflictResolution, preserveResourcesOnDeletion, schedulerName, suspension, failover } = source;
  const propagateDeps = source.propagateDeps || source.association || undefined;
  return {
    placement,
    conflictResolution,
    preserveResourcesOnDeletion,
    propagateDeps,
    schedulerName,
    suspension,
    failover,
  };
}

/** Under a lazy policy, a binding keeps its terms until its template changes. */
function activeTerms(input: PlaceInput): Terms {
  const { hub, template, policy, current } = input;
  if (policy.kind === MULTI_CLUSTER_SERVICES.kind) return termsOf(keepingPresent(hub, policy, presentPlacement(input)));
  const isLazy = policy.spec.activationPreference === "Lazy";
  const activatedFor = current?.metadata.annotations?.[Annotation.activatedFor] ?? template.hash;
  return termsOf(isLazy && current && ownerOf(current) && activatedFor === template.hash ? current.spec : policy.spec);
}

/** Where the template is now. Its Works still know if its binding has been lost. */
function presentPlacement({ hub, template, current }: PlaceInput): TargetCluster[] | undefined {
  if (current) return current.spec.clusters;
  const works = [...hub.worksOf(template.identity)].filter(
    ([, work]) => !work.metadata.deletionTimestamp && !removalOf(work),
  );
  const targets = works.map(([name, work]) => ({
    name,
    replicas: replicasInWork(work, hub.interpreter.rulesOf(template)),
  }));
  return targets.length > 0 ? targets.sort((a, b) => compareText(a.name, b.name)) : undefined;
}

/** The first affinity group that holds all of these clusters, for a binding that has been lost with its record of it. */
function groupHolding(hub: HubSnapshot, { placement }: Terms, targets: readonly TargetCluster[]): string | undefined {
  const clusters = targets.flatMap(({ name }) => hub.cluster(name) ?? []);
  return placement?.clusterAffinities?.find((group) => !clusters.some(groupCheck(group)))?.affinityName;
}

/** The schedule after an edit has been undone, if that takes the workload back to a cluster that it is leaving. */
function goBack(
  { hub, template }: PlaceInput,
  spec: BindingSpec,
  relocateFrom: (start: Pick<ScheduleInput, "previous" | "previousAffinity">) => Relocation,
): Relocation | undefined {
  const undo = findUndo(hub, template, spec);
  if (!undo) return undefined;
  // After an edit of the policy, its groups are tried in their order.
  const previousAffinity = undo.wasPolicyEdited ? undefined : groupHolding(hub, spec, undo.returning);
  const relocation = relocateFrom({ previous: undo.previous, previousAffinity });
  const chosen = new Set(relocation.targets?.map(({ name }) => name));
  return undo.returning.some(({ name }) => chosen.has(name)) ? relocation : undefined;
}

/** A tenant reads this, so it names none of the others' clusters, unless the policy does. */
function whyNowhere({ hub, template }: PlaceInput, spec: BindingSpec, { problem, passedOver }: Relocation): string {
  if (passedOver.size === 0) return problem ?? "No cluster has joined.";
  const [tenancy, known] = [hub.tenancyOf(template.metadata.namespace), namedBy(spec)];
  const reasons = [...passedOver]
    .filter(([name]) => known.has(name) || !placeRefusal(hub, tenancy, name))
    .sort(([a], [b]) => compareText(a, b))
    .map(([name, why]) => `${name}: ${why}`);
  const summary = `${(problem ?? "No cluster fits").replace(/\.$/, "")}.`;
  return reasons.length > 0 ? `${summary} ${reasons.join("; ")}.` : summary;
}

type Needs = Pick<Workload, "replicas" | "requests" | "indivisible" | "maxParts">;

const NO_NEEDS: Needs = { replicas: undefined, requests: new Map() };
const UNREVISABLE = "its replicas cannot be divided, since no rule or script says how to set their number";

function podRequestsOf(input: PlaceInput): Needs {
  const { hub, template } = input;
  const rules = hub.interpreter.rulesOf(template);
  if (!rules.replicas) return NO_NEEDS;
  const manifest = manifestOf(template);
  const declared = rules.replicas(manifest);
  const usable = rules.usableReplicas?.(manifest);
  const isCapped = usable !== undefined && modeOf(activeTerms(input).placement ?? {}) !== "Duplicated";
  const replicas = declared && isCapped ? Math.min(declared, usable) : declared;
  const isFixed = replicas !== undefined && rules.origins?.replicas && !rules.reviseReplicas;
  return {
    replicas,
    requests: replicas === undefined ? new Map() : replicaRequests(manifest, rules),
    indivisible: isFixed ? UNREVISABLE : rules.indivisible?.(manifest),
    maxParts: usable,
  };
}

/** The binding with the policy's terms, and the clusters that it has had until now. */
export function unscheduled(
  input: PlaceInput,
  { replicas, requests } = unlessFailing(() => podRequestsOf(input)) ?? NO_NEEDS,
): OwnPlacement {
  const { hub, template, policy, current } = input;
  const terms = activeTerms(input);
  return {
    spec: {
      ...terms,
      schedulePriority: schedulePriorityOf(hub, policy, current),
      workloadAffinityGroups: groupsOf(template, terms.placement),
      resource: { ...refOf(template), uid: template.metadata.uid },
      replicas,
      replicaRequirements: requests.size > 0 ? { resourceRequest: formatAmounts(requests) } : undefined,
      clusters: presentPlacement(input),
      gracefulEvictionTasks: current?.spec.gracefulEvictionTasks,
      rescheduleTriggeredAt: current?.spec.rescheduleTriggeredAt,
    },
    annotations: {
      ...ownerAnnotations(policy.metadata),
      [Annotation.multiClusterServiceName]:
        policy.kind === MULTI_CLUSTER_SERVICES.kind ? policy.metadata.name : undefined,
      [Annotation.activatedFor]: policy.spec.activationPreference === "Lazy" ? template.hash : undefined,
      [Annotation.retain]: retainOf(policy),
      [Annotation.statusView]: policy.metadata.annotations?.[Annotation.statusView],
    },
    conditions: [],
  };
}

/** The binding that a policy asks for, scheduled, so that it is written once. */
export function placeByPolicy(input: PlaceInput): OwnPlacement {
  const { hub, template, policy, current } = input;
  const needs = podRequestsOf(input);
  const given = unscheduled(input, needs);
  const { spec } = given;
  if ((spec.schedulerName || DEFAULT_SCHEDULER) !== DEFAULT_SCHEDULER) return given;

  const { apiVersion, kind, metadata } = template;
  const tenancy = hub.tenancyOf(metadata.namespace);
  // To write a cluster into the binding is no way past a taint.
  const previous = spec.clusters?.filter(({ name }) => !entryRefusal(hub, template, name)) ?? [];
  const previousAffinity = current
    ? current.metadata.annotations?.[Annotation.affinity]
    : spec.clusters && groupHolding(hub, spec, previous);
  const placementChanged = current !== undefined && !jsonEqual(spec.placement, current.spec.placement);
  const hasRun = hub.interpreter.rulesOf(template).hasRun?.(template.status);
  const isDivided = modeOf((current?.spec ?? spec).placement ?? {}) !== "Duplicated";
  const runInput = { hub, template, current, previous, isDivided };
  const run = runOf(runInput);
  const finished = new Set(run?.finished);
  const works = spec.failover?.application && hub.worksOf(template.identity);
  const workload = { apiVersion, kind, uid: metadata.uid ?? "", sizing: sizingOf(hub, template), ...needs };
  const memory = memoryOf(current);
  const bounds = { tenancy, closedByPeers: closedByPeers(hub, template, spec) };
  const relocateFrom = (start: Pick<ScheduleInput, "previous" | "previousAffinity" | "full" | "afresh">): Relocation =>
    relocate(
      { workload, placement: spec.placement ?? {}, clusters: hub.clusters(), ...bounds, placementChanged, ...start },
      {
        spec,
        memory,
        stateOf: stateReader(hub, template, spec, memory),
        clock: hub.clock(),
        isUnhealthy: (cluster) =>
          !finished.has(cluster) && ["Unhealthy", "Progressing"].includes(healthOf(works?.get(cluster))),
        isInUse: (cluster) => workloadsAround(hub, template, cluster).length > 0,
      },
    );
  const { rescheduleTriggeredAt: askedAt } = spec;
  const isRebalancing = askedAt !== undefined && askedAt !== memory.rebalancedFor;
  const afresh = isRebalancing && current?.metadata.annotations?.[Annotation.divideAfresh] === askedAt;
  const stuck = stuckFacts(hub, template, policy, spec);
  // That a cluster was full says nothing about another placement, or about replicas of another size.
  const forgets = (): boolean =>
    placementChanged || isRebalancing || !jsonEqual(spec.replicaRequirements, current?.spec.replicaRequirements);
  const fresh =
    goBack(input, spec, relocateFrom) ??
    (stuck
      ? moveStuck({
          ...stuck,
          previous,
          memory: forgets() ? {} : memory,
          clock: hub.clock(),
          relocateFrom: (previous, full) => relocateFrom({ previous, previousAffinity, full, afresh }),
        })
      : relocateFrom({ previous, previousAffinity, afresh }));
  const ending = run && keepFinished(runInput, run, workload, fresh);
  const relocation = ending ? { ...ending, affinityName: (!hasRun && fresh.affinityName) || previousAffinity } : fresh;

  const { targets, affinityName, passedOver, tasks, evicted } = relocation;
  // Where nothing fits, the last placement stands, as far as the Tenants still allow it.
  const clusters = targets ?? (spec.clusters && previous.filter(({ name }) => !placeRefusal(hub, tenancy, name)));
  const kept = new Set((targets ?? previous).map(({ name }) => name));
  const change = { policy, before: current, after: spec, evicted, passedOver, fits: fitCheck(spec) };
  const scheduled = targets
    ? hasRun
      ? FINISHED
      : SCHEDULED
    : condition("Scheduled", false, "NoClusterFit", whyNowhere(input, { ...spec, clusters }, relocation));
  return {
    spec: {
      ...spec,
      clusters,
      gracefulEvictionTasks:
        tasks.length > 0 ? [...(spec.gracefulEvictionTasks ?? []), ...tasks] : spec.gracefulEvictionTasks,
    },
    annotations: {
      ...given.annotations,
      [Annotation.affinity]: targets ? affinityName : previousAffinity,
      [Annotation.failover]: memoryAnnotation(relocation.memory),
      [Annotation.run]: runAnnotation(ending?.run),
    },
    conditions: relocation.held ? [scheduled, relocation.held] : [scheduled],
    passedOver,
    dropped: new Map(
      previous
        .filter(({ name }) => !kept.has(name))
        .map(({ name }) => [name, whyDropped(change, name, hub.cluster(name))]),
    ),
    recheck: { atMs: relocation.recheckAtMs, onHealth: relocation.followsHealth },
  };
}
