import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { type ConditionDraft, condition } from "../../../kube/conditions.ts";
import { modeOf } from "../schedule/model.ts";

/** The producer of the tasks for copies that leave for another reason than failover, a drain or a rebalance. */
export const WITHDRAWAL = "Withdrawal";

export interface Purge {
  /** The old copies that stay for now. */
  readonly tasks: EvictionTask[];
  readonly evicted: ConditionDraft | undefined;
  readonly recheckAtMs: number | undefined;
}

/** What is known of a template's copy in one cluster. */
export interface Copy {
  /** When its Work was made. Undefined where there is none, or it is being deleted. */
  readonly created: string | undefined;
  /** The best that can be said of it, if the cluster is Ready and runs what the template renders to now. */
  readonly serves: "healthy" | "applied" | undefined;
  /** The member has said that it is not healthy. */
  readonly isBroken: boolean;
  /** The cluster is leaving the fleet, or has left. */
  readonly isUnjoining: boolean;
}

/** Divided replicas went to any of the targets. A full copy went to the new ones, if there are any. */
function isReplaced(spec: BindingSpec, task: EvictionTask, copyIn: (cluster: string) => Copy): boolean {
  const old = copyIn(task.fromCluster);
  const isFailover = task.producer !== WITHDRAWAL;
  const targets = (spec.clusters ?? []).map(({ name }) => name);
  const heirs = targets.filter((name) => !copyIn(name).isUnjoining);
  // A person has scheduled it nowhere, or every cluster that could have it is leaving too.
  if (heirs.length === 0) return old.isUnjoining || (!isFailover && targets.length === 0);

  const serves = (name: string): boolean =>
    copyIn(name).serves === "healthy" || (copyIn(name).serves === "applied" && old.isBroken && !isFailover);
  const isNew = (name: string): boolean =>
    isFailover
      ? !task.clustersBeforeFailover?.includes(name)
      : !(Date.parse(copyIn(name).created ?? "") < Date.parse(task.creationTimestamp ?? ""));
  const isDivided = spec.replicas !== undefined && modeOf(spec.placement ?? {}) !== "Duplicated";
  if (isDivided && task.reason !== "Scaled") return heirs.every(serves);
  if (heirs.some(isNew)) return heirs.filter(isNew).every(serves);
  return isFailover ? heirs.every(serves) : heirs.some(serves);
}

function overdueAtMs({ creationTimestamp = "", gracePeriodSeconds, suppressDeletion }: EvictionTask): number {
  return gracePeriodSeconds && !suppressDeletion ? Date.parse(creationTimestamp) + gracePeriodSeconds * 1000 : Infinity;
}

export function untilPurged({ suppressDeletion }: EvictionTask): string {
  return suppressDeletion ? "suppressDeletion is set to false" : "its replacements are healthy";
}

/** An old copy goes once its replacements serve. Time alone never removes one: a grace period only raises an alarm. */
export function planPurge(spec: BindingSpec, copyIn: (cluster: string) => Copy, nowMs: number): Purge {
  const targets = new Set(spec.clusters?.map(({ name }) => name));
  // Copies that left together get the same answer, which spares a large fleet a walk over its clusters for each.
  const answers = new Map<string, boolean>();
  const tasks = (spec.gracefulEvictionTasks ?? []).filter((task) => {
    const { created, isBroken, isUnjoining } = copyIn(task.fromCluster);
    if (created === undefined || targets.has(task.fromCluster)) return false;
    const question = [
      task.producer,
      task.reason,
      task.creationTimestamp,
      task.clustersBeforeFailover,
      isBroken,
      isUnjoining,
    ].join();
    if (!answers.has(question)) answers.set(question, isReplaced(spec, task, copyIn));
    return task.suppressDeletion || !answers.get(question);
  });
  const message = tasks
    .map(
      (task) =>
        `It has left ${task.fromCluster}${task.message ? ` (${task.message})` : ""}, where the old copy stays until ${untilPurged(task)}.`,
    )
    .join(" ");
  const deadlines = tasks.map(overdueAtMs);
  const isOverdue = deadlines.some((atMs) => atMs <= nowMs);
  const next = deadlines.filter((atMs) => atMs > nowMs && atMs < Infinity);
  return {
    tasks,
    evicted: message
      ? condition("Evicted", !isOverdue, isOverdue ? "ReplacementOverdue" : "Moving", message)
      : undefined,
    recheckAtMs: next.length > 0 ? Math.min(...next) : undefined,
  };
}
