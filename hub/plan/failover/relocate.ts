import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import type { Memory } from "../../../kube/api/scheduling.ts";
import { type ConditionDraft, condition, timestamp } from "../../../kube/meta/conditions.ts";
import type { StringMap } from "../../../kube/meta/objects.ts";
import type { Clock } from "../../model/snapshot.ts";
import { modeOf, type Schedule, type ScheduleInput } from "../schedule/model.ts";
import { schedule } from "../schedule/schedule.ts";
import {
  APPLICATION_FAILURE,
  applicationCauses,
  type Cause,
  DRAINED,
  leavesLostClusters,
  taintCauses,
} from "./causes.ts";
import { handOver, type State, stateMissing } from "./state.ts";
import { isSuspected } from "./taints.ts";

/**
 * failover/ moves a workload out of clusters that have failed or are being drained, and says when old copies may go.
 */

export interface Situation {
  readonly spec: Pick<BindingSpec, "placement" | "failover" | "rescheduleTriggeredAt">;
  readonly memory: Memory;
  readonly clock: Clock;
  /** Whether the cluster has reported its present Work as unhealthy. */
  readonly isUnhealthy: (cluster: string) => boolean;
  /** Whether workloads in the cluster may rely on the object, so that a drain must not take it from under them. */
  readonly isInUse: (cluster: string) => boolean;
  /** What a copy hands to its replacement. Absent where the policy preserves no state. */
  readonly stateOf?: ((cluster: string, cause: Cause) => State | undefined) | undefined;
}

export interface Relocation extends Schedule {
  readonly memory: Memory;
  /** For the copies that this decision leaves behind, and that must not go yet. */
  readonly tasks: readonly EvictionTask[];
  /** Why it leaves each cluster that it is moved out of. */
  readonly evicted: ReadonlyMap<string, string>;
  /** Why something that should move does not. */
  readonly held: ConditionDraft | undefined;
  readonly recheckAtMs: number | undefined;
  /** Whether the readiness of clusters, or the health of copies, can change the result. */
  readonly followsHealth: boolean;
}

type Bars = readonly (readonly [cluster: string, why: string])[];

const REBALANCE = { reason: "Rebalanced", producer: "Rebalancer", message: "a rebalance was asked for" };

function namesOf(targets: Schedule["targets"] | ScheduleInput["previous"]): Set<string> {
  return new Set(targets?.map(({ name }) => name));
}

/** Divided replicas are replaced if they fit at all. A full copy needs a cluster that would not have got one anyway. */
function replaces({ workload, placement }: ScheduleInput, moved: Schedule, steady: Schedule): boolean {
  if (!moved.targets) return false;
  if (workload.replicas !== undefined && modeOf(placement) !== "Duplicated") return true;
  return !namesOf(moved.targets).isSubsetOf(namesOf(steady.targets));
}

/** Whether the workload would still be in a cluster that is Ready. */
function survives({ clusters }: ScheduleInput, { targets }: Schedule): boolean {
  const names = namesOf(targets);
  return clusters.some((cluster) => names.has(cluster.metadata.name) && isReady(cluster));
}

/** Says why a workload stays in clusters that it should leave. Undefined where there are none. */
export function noReplacement(stuck: Bars): ConditionDraft | undefined {
  const parts = stuck.map(([name, why]) => `${name}: ${why}`).sort();
  const message = `It stays, since no other cluster can take it. ${parts.join("; ")}.`;
  return stuck.length > 0 ? condition("Evicted", false, "NoReplacement", message) : undefined;
}

function whyHeld(inUse: readonly string[], suspected: readonly string[]): ConditionDraft | undefined {
  if (inUse.length > 0) {
    const until = `It stays in ${inUse.toSorted().join(", ")} until the workloads that may need it have left.`;
    return condition("Evicted", false, "InUse", until);
  }
  const message = `It stays in ${suspected.toSorted().join(", ")}: most clusters vanished at once, so the hub may be at fault.`;
  return suspected.length > 0 ? condition("Evicted", false, "HubSuspected", message) : undefined;
}

/**
 * `schedule`, with failover, drains and rebalancing. A workload leaves a cluster only for a replacement, except that a
 * drain also takes away a full copy of what runs elsewhere too. That copy comes back when the drain ends.
 */
export function relocate(given: ScheduleInput, situation: Situation): Relocation {
  const { spec, memory, clock, isUnhealthy, isInUse, stateOf } = situation;
  const now = timestamp(new Date(clock.nowMs));
  const holders = namesOf(given.previous);
  const isRebalancing = spec.rescheduleTriggeredAt !== undefined && spec.rescheduleTriggeredAt !== memory.rebalancedFor;
  const input = isRebalancing ? { ...given, placementChanged: true } : given;
  const left = input.placementChanged ? [] : memory.left;

  const unhealthySince = new Map<string, string>();
  const due = new Map<string, Cause>();
  let recheckAtMs: number | undefined;
  for (const cluster of input.clusters) {
    const { name } = cluster.metadata;
    if (spec.failover?.application && holders.has(name) && isReady(cluster) && isUnhealthy(name)) {
      unhealthySince.set(name, Object.hasOwn(memory.unhealthySince, name) ? (memory.unhealthySince[name] ?? now) : now);
    }
    const causes = [...taintCauses(spec, cluster, clock), ...applicationCauses(spec, unhealthySince.get(name), clock)];
    for (const cause of causes) {
      if (cause.dueMs > clock.nowMs) recheckAtMs = Math.min(recheckAtMs ?? Infinity, cause.dueMs);
      else if (!due.has(name)) due.set(name, cause);
    }
  }

  // A workload does not fail over without the state that it was to keep. A drain takes what there is.
  const [states, unreadable] = [new Map<string, StringMap>(), new Map<string, string>()];
  for (const [name, cause] of due) {
    const state = holders.has(name) ? stateOf?.(name, cause) : undefined;
    if (state?.problem && cause.reason !== DRAINED.reason) unreadable.set(name, state.problem);
    else if (state) states.set(name, state.labels);
  }

  const optedIn = leavesLostClusters(spec);
  const outsiders = input.clusters.filter(({ metadata }) => !holders.has(metadata.name));
  const bars = (names: Iterable<string>): Bars => Array.from(names, (name) => [name, due.get(name)?.message ?? ""]);
  const unready: Bars = outsiders
    .filter((each) => !isReady(each))
    .map(({ metadata }) => [metadata.name, "it is not Ready"]);
  const closed = [...(optedIn || left.length > 0 ? unready : []), ...bars(new Set(due.keys()).difference(holders))];
  const avoided: Bars = left.map((name) => [name, "the workload was moved out of it; a rebalance lets it back"]);
  const attempt = (...barred: Bars[]): Schedule => schedule({ ...input, barred: new Map(barred.flat()) });

  let steady = attempt(avoided, closed);
  if (!steady.targets && avoided.length > 0) steady = attempt(closed);
  const staying = steady.targets ?? input.previous;
  const failing = staying.flatMap(({ name }) => (due.has(name) && !unreadable.has(name) ? name : []));
  // A workload that fails wherever it goes must not go round in circles.
  const mayReturn = failing.some((name) => due.get(name)?.reason !== APPLICATION_FAILURE);
  const moved = (failing.length === 0 ? [] : mayReturn ? [avoided, []] : [avoided])
    .values()
    .map((avoiding) => attempt(avoiding, unready, closed, bars(failing)))
    .find((each) => replaces(input, each, { ...steady, targets: [...staying] }));

  const drained = moved ? [] : failing.filter((name) => due.get(name)?.reason === DRAINED.reason);
  const without = (names: readonly string[]): Schedule | undefined => {
    const rest = names.length > 0 ? attempt(avoided, unready, closed, bars(names)) : undefined;
    return rest && survives(input, rest) ? rest : undefined;
  };
  const emptied = without(drained);
  const inUse = emptied ? drained.filter(isInUse) : [];
  const thinned = inUse.length > 0 ? without(drained.filter((name) => !inUse.includes(name))) : emptied;

  const result = moved ?? thinned ?? steady;
  const targets = namesOf(result.targets ?? input.previous);
  // A cluster that an edit takes away at the same moment is no eviction: that withdrawal has to be counted.
  const shunned = bars(given.placementChanged ? [] : memory.left);
  const anyway = isRebalancing ? schedule({ ...given, barred: new Map([...shunned, ...closed]) }) : steady;
  const undisturbed = namesOf(anyway.targets ?? input.previous);
  const dropped = (moved || thinned || isRebalancing ? input.previous : []).filter(
    ({ name }) => !targets.has(name) && (undisturbed.has(name) || due.has(name)),
  );
  // One that only goes along with a failing cluster, as when a whole affinity group is left, always waits.
  // So does one that nothing replaces: it may be the last that serves.
  const causeFor = (name: string): Omit<Cause, "dueMs"> => {
    const cause = due.get(name) ?? due.get(failing[0] ?? "") ?? REBALANCE;
    return { ...cause, purgeMode: (!thinned && due.get(name)?.purgeMode) || "Gracefully" };
  };
  const tasks = dropped.flatMap(({ name, replicas }): EvictionTask | [] => {
    const cause = causeFor(name);
    const { dueMs: _, ...told } = { dueMs: 0, ...cause };
    if (cause.purgeMode === "Directly") return [];
    const suppressDeletion = cause.purgeMode === "Never" || undefined;
    return { ...told, fromCluster: name, replicas, suppressDeletion, creationTimestamp: now };
  });
  const stillLeft = new Set([...left, ...(moved ? failing : [])]).difference(targets);
  const stuck = failing.filter((name) => targets.has(name) && !inUse.includes(name));
  const suspected = (optedIn ? input.clusters : []).filter(isSuspected).map(({ metadata }) => metadata.name);
  const suspectedTargets = suspected.filter((name) => targets.has(name));
  const departed = dropped.map(({ name }) => states.get(name)).filter((labels) => labels !== undefined);
  return {
    ...result,
    memory: {
      left: [...stillLeft.intersection(namesOf(input.clusters.map(({ metadata }) => metadata)))],
      unhealthySince: Object.fromEntries(unhealthySince.entries().filter(([name]) => targets.has(name))),
      rebalancedFor: spec.rescheduleTriggeredAt,
      stuckInDrain: stuck.filter((name) => due.get(name)?.reason === DRAINED.reason),
      preserved: stateOf && handOver(memory.preserved, departed, targets, holders),
    },
    tasks,
    evicted: new Map(dropped.map(({ name }) => [name, causeFor(name).message])),
    held: noReplacement(bars(stuck)) ?? stateMissing(unreadable) ?? whyHeld(inUse, suspectedTargets),
    recheckAtMs,
    followsHealth: optedIn || Boolean(spec.failover?.application) || due.size > 0 || stillLeft.size > 0,
  };
}
