import type { Binding, BindingSpec, EvictionTask, TargetCluster } from "../../kube/api/binding.ts";
import { isReady } from "../../kube/api/cluster.ts";
import { retainOf } from "../../kube/api/retain.ts";
import { MAX_WITHDRAWAL_TASKS, WITHDRAWAL } from "../../kube/api/scheduling.ts";
import { manifestIn } from "../../kube/api/work.ts";
import { type ConditionDraft, condition, timestamp } from "../../kube/meta/conditions.ts";
import { compareText, describe } from "../../kube/meta/objects.ts";
import { bindingRef, targetsOf } from "../model/binding.ts";
import { type Departure, isHeld, isMove, isOrder, type Removal, removalOf } from "../model/removal.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { goesEverywhere, type Template } from "../model/template.ts";
import type { TenantRefusal } from "../model/tenancy.ts";
import { clusterOf, healthOf, healthOfTally, isApplied, isReported, specOf, type WorkEntry } from "../model/work.ts";
import { retainFor, retainOnLeaving } from "./annotate.ts";
import { untilUnused, usersByCluster } from "./dependencies.ts";
import { DRAINED, isDrained, workloadsAround } from "./failover/causes.ts";
import { asksForOneAtATime } from "./failover/one-at-a-time.ts";
import { type Copy, planPurge, untilPurged } from "./failover/purge.ts";
import type { Plan, Recheck } from "./model.ts";
import type { Placed } from "./placement.ts";
import type { Rendering } from "./render/render.ts";
import { replicasInWork } from "./replicas.ts";
import { clusterRef } from "./schedule/dropped.ts";
import { placeRefusal, tenantRemoval, workRefusal } from "./tenancy/bounds.ts";

/** Which of a template's Works must leave, why, and what each waits for. The gate has the last word. */

export interface WithdrawInput {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly placed: Pick<Placed, "binding" | "dropped">;
  readonly current: Binding | undefined;
  /** The Works that it is to have, by cluster. */
  readonly works: ReadonlyMap<string, Rendering>;
  /** Where it was moving to, if it has no binding to say so. */
  readonly replacements?: TargetCluster[] | undefined;
}

export interface Withdrawals {
  readonly departures: Departure[];
  /** For the binding: the old copies that wait for their replacements. */
  readonly tasks: EvictionTask[] | undefined;
  readonly conditions: ConditionDraft[];
  readonly recheck: Recheck;
}

export const WITHDRAWAL_HELD = "WithdrawalHeld";

const UNUSED: Removal = { reason: "Unused", message: "no workload there needs it any more" };
const UNJOINED: Removal = { reason: "Unjoined", message: "it is being unjoined" };

/** The Works of a cluster that is leaving the fleet are the unjoin's to remove. */
function isUnjoining(hub: HubSnapshot, cluster: string): boolean {
  return hub.cluster(cluster)?.metadata.deletionTimestamp !== undefined;
}

function copiesOf({ hub, template, works: drafts }: WithdrawInput): (cluster: string) => Copy {
  const works = hub.worksOf(template.identity);
  const rules = hub.interpreter.rulesOf(template);
  const idle = new Map<string, boolean>();
  const isIdle = (work: WorkEntry): boolean => {
    if (!idle.has(work.specHash)) idle.set(work.specHash, replicasInWork(work, rules) === 0);
    return idle.get(work.specHash) === true;
  };
  return (name) => {
    const [work, draft, cluster] = [works.get(name), drafts.get(name), hub.cluster(name)];
    const isCurrent = work && (!draft || ("specHash" in draft && draft.specHash === work.specHash));
    const isServing = isCurrent && isReady(cluster) && isApplied(work);
    const { tally, manifestStatuses: statuses = [] } = work?.status ?? {};
    const looksWell = tally
      ? healthOfTally(tally) === "Healthy"
      : statuses.length > 0 && statuses.every(({ health }) => health === "Healthy");
    return {
      created: work?.metadata.deletionTimestamp ? undefined : work?.metadata.creationTimestamp,
      serves: isServing ? (healthOf(work) === "Healthy" ? "healthy" : "applied") : undefined,
      isBroken: work !== undefined && isReported(work) && !looksWell,
      isIdle: Boolean(isCurrent && rules.replicas && isIdle(work)),
      isUnjoining: !cluster || isUnjoining(hub, name),
    };
  };
}

/** For a Work outside the placement, where the scheduler has given no reason. */
function unexplained({ hub, template, placed: { binding }, current }: WithdrawInput, cluster: string): Removal {
  if (goesEverywhere(hub.interpreter, template)) {
    return { reason: "ClusterChanged", cause: clusterRef(cluster), message: `${cluster} is not enrolled` };
  }
  if (!binding?.spec.clusters || current?.spec.requiredBy) return UNUSED;
  const cause = bindingRef(binding);
  return { reason: "BindingChanged", cause, message: `${describe(cause)} no longer names ${cluster}` };
}

/** Whether a copy that a Tenant refuses is only a dependency whose last user has gone. That is routine, and not counted. */
function followsUsers(
  { placed, current }: WithdrawInput,
  work: WorkEntry,
  own: Removal,
  refusal: TenantRefusal,
): boolean {
  if (own.reason !== "Unused" || !(current || removalOf(work))) return false;
  const wasPlaced = current?.spec.clusters?.some(({ name }) => name === clusterOf(work));
  return !wasPlaced && (refusal.reason !== "KindNotAllowed" || !placed.binding);
}

/** A policy that asks for one copy at a time gets that, unless the new one is known to be unable to start. */
function purgesDirectly({ hub, template, works }: WithdrawInput, spec: BindingSpec): boolean {
  if (!asksForOneAtATime(spec)) return false;
  const existing = hub.worksOf(template.identity);
  return works.entries().every(([cluster, draft]) => {
    const work = existing.get(cluster);
    if ("blocked" in draft || work?.metadata.deletionTimestamp) return false;
    return (work !== undefined && isApplied(work)) || !draft.spec.suspendDispatching;
  });
}

/** Says that some of these Works wait for `towline confirm`. */
export function heldConditions(works: Iterable<WorkEntry>): ConditionDraft[] {
  const held = [...works].filter(isHeld).sort((a, b) => compareText(clusterOf(a), clusterOf(b)));
  if (!held[0]) return [];
  const message = `It stays in ${held.map(clusterOf).join(", ")} until someone runs towline confirm, or undoes the change. ${removalOf(held[0])?.message}.`;
  return [condition(WITHDRAWAL_HELD, true, "AwaitingConfirmation", message)];
}

/** Makes each departure wait, also, for whatever still uses the object in that cluster. They are of one template. */
function afterUsers(hub: HubSnapshot, departures: readonly Departure[]): Departure[] {
  const users = new Map<boolean, Map<string, WorkEntry[]>>();
  return departures.map((departure) => {
    const { work, removal, waitsUntil, preserve } = departure;
    if (waitsUntil || preserve) return departure;
    const isOrdered = isOrder(removal);
    if (!users.has(isOrdered)) users.set(isOrdered, usersByCluster(hub, work, isOrdered));
    const untilFree = untilUnused(users.get(isOrdered)?.get(clusterOf(work)));
    // The users that it waits for no longer bring it, so what their policies once said may not hold any more.
    const isOutdated = untilFree && removal.reason === "Unused" && !departure.retain && retainOf(work) === "false";
    return { ...departure, waitsUntil: untilFree, ...(isOutdated && { retain: "default" }) };
  });
}

/** The copy's own Work has the message, and Gracefully is the default. */
function brief({ message: _, purgeMode, ...task }: EvictionTask): EvictionTask {
  return purgeMode === "Gracefully" ? task : { ...task, purgeMode };
}

/** Failover's tasks are its only record, so all are listed, the later ones in brief. The others can be made again. */
function listed(tasks: readonly EvictionTask[]): EvictionTask[] | undefined {
  let room = MAX_WITHDRAWAL_TASKS;
  const kept = tasks.filter(({ producer }) => producer !== WITHDRAWAL || room-- > 0);
  return kept.length > 0 ? kept.map((task, at) => (at < MAX_WITHDRAWAL_TASKS ? task : brief(task))) : undefined;
}

/** Every Work of the template outside `works` leaves. */
export function planWithdrawals(
  input: WithdrawInput,
  mayLeave: (work: WorkEntry) => boolean = () => true,
): Withdrawals {
  const { hub, template, placed, current, works } = input;
  const outside = [...hub.worksOf(template.identity)].filter(
    ([cluster, work]) => !works.has(cluster) && !work.metadata.deletionTimestamp && mayLeave(work),
  );
  if (outside.length === 0) return { departures: [], tasks: undefined, conditions: [], recheck: {} };

  const { nowMs } = hub.clock();
  const spec = placed.binding?.spec;
  const stored = new Map(spec?.gracefulEvictionTasks?.map((task) => [task.fromCluster, task]));
  const leaving = outside
    .sort(([a], [b]) => compareText(a, b))
    .map(([cluster, work]) => {
      const task = stored.get(cluster);
      // No policy's terms of failover keep a copy where its Tenant may not be.
      const refusal = workRefusal(hub, template, work);
      const byFailover = task?.producer === WITHDRAWAL || refusal ? undefined : task;
      const evicted: Removal | undefined = byFailover && {
        reason: "Evicted",
        message: byFailover.message ?? byFailover.reason,
      };
      const own = removalOf(work) ?? placed.dropped?.get(cluster) ?? evicted ?? unexplained(input, cluster);
      const byTenant = refusal && !isOrder(own) && !followsUsers(input, work, own, refusal) && tenantRemoval(refusal);
      const why = isUnjoining(hub, cluster) ? UNJOINED : byTenant || own;
      const since = task?.creationTimestamp ?? removalOf(work)?.since ?? timestamp(new Date(nowMs));
      return { cluster, work, byFailover, removal: { ...why, since } };
    });

  const tenancy = hub.tenancyOf(template.metadata.namespace);
  const clusters = (spec?.clusters ?? input.replacements)?.filter(({ name }) => !placeRefusal(hub, tenancy, name));
  const isDirect = !clusters || (spec && purgesDirectly(input, spec));
  const gracefulEvictionTasks = leaving.flatMap(({ cluster, byFailover, removal }): EvictionTask | [] => {
    const { reason, message, since: creationTimestamp } = removal;
    if (byFailover || isDirect || !isMove(removal)) return byFailover ?? [];
    return { fromCluster: cluster, producer: WITHDRAWAL, reason, message, creationTimestamp };
  });
  const purge = planPurge({ ...spec, clusters, gracefulEvictionTasks }, copiesOf(input), nowMs);
  const waits = new Map(purge.tasks.map((task) => [task.fromCluster, untilPurged(task)]));
  const inUse = gracefulEvictionTasks.filter(({ fromCluster, reason }) => {
    const isFree = reason === DRAINED.reason && !waits.has(fromCluster) && isDrained(hub.cluster(fromCluster));
    return isFree && workloadsAround(hub, template, fromCluster).length > 0;
  });
  for (const { fromCluster } of inUse) waits.set(fromCluster, "the workloads that may need it have left");

  const said = retainFor(template, placed.binding, current);
  // A dependency without users has only its Work to tell what their policies said.
  const isInherited = (work: WorkEntry): boolean =>
    !spec?.clusters && !template.retain && retainOf(manifestIn(specOf(work), template.identity)) === undefined;
  const terms = (work: WorkEntry): Pick<Departure, "retain" | "preserve"> => ({
    retain: isInherited(work)
      ? undefined
      : retainOnLeaving(hub.interpreter, template, spec?.clusters ? said : template.retain),
    preserve: spec?.preserveResourcesOnDeletion,
  });
  const departures = leaving
    .filter(({ cluster }) => !isUnjoining(hub, cluster))
    .map(
      ({ cluster, work, removal }): Departure => ({ work, removal, ...terms(work), waitsUntil: waits.get(cluster) }),
    );
  return {
    departures: afterUsers(hub, departures),
    tasks: listed([...purge.tasks, ...inUse].sort((a, b) => compareText(a.fromCluster, b.fromCluster))),
    conditions: [...heldConditions(departures.map(({ work }) => work)), ...(purge.evicted ? [purge.evicted] : [])],
    recheck: { atMs: purge.recheckAtMs, onHealth: true },
  };
}

/** The clusters whose copies are not themselves moving away. */
function replacementsIn(works: ReadonlyMap<string, WorkEntry>): TargetCluster[] {
  return [...works].flatMap(([name, work]) => {
    const removal = removalOf(work);
    return work.metadata.deletionTimestamp || (removal && isMove(removal)) ? [] : { name };
  });
}

/** What a plan lets go. A hold starts no withdrawal but a Tenant's, and one that was under way before it goes on. */
export function departuresOf(hub: HubSnapshot, template: Template, plan: Plan): readonly Departure[] {
  if (plan.action === "sync") return plan.withdraw;
  const placed = new Set(plan.binding ? targetsOf(plan.binding.spec).map(({ name }) => name) : []);
  const replacements = plan.binding ? undefined : replacementsIn(hub.worksOf(template.identity));
  const input = {
    hub,
    template,
    placed: plan,
    current: hub.bindingOf(template.identity),
    works: new Map(),
    replacements,
  };
  const mayLeave = (work: WorkEntry): boolean =>
    (removalOf(work) !== undefined && !placed.has(clusterOf(work))) || workRefusal(hub, template, work) !== undefined;
  return planWithdrawals(input, mayLeave).departures;
}

/** Every Work of a template that has gone, or has lost its binding, leaves. `why` is asked for each. */
export function planRetirement(
  hub: HubSnapshot,
  identity: string,
  why: (work: WorkEntry) => Pick<Departure, "removal" | "retain">,
): Departure[] {
  const going = [...hub.worksOf(identity)].filter(
    ([cluster, work]) => !work.metadata.deletionTimestamp && !isUnjoining(hub, cluster),
  );
  const departures = going.map(([, work]) => ({ work, ...why(work) }));
  return afterUsers(
    hub,
    departures.map((each) => ({ ...each, preserve: each.removal.reason === "Orphaned" })),
  );
}
