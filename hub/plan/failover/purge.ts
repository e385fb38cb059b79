import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { type ConditionDraft, condition } from "../../../kube/conditions.ts";
import { modeOf } from "../schedule/model.ts";

export interface Purge {
  /** The old copies that stay for now. */
  readonly tasks: EvictionTask[];
  readonly evicted: ConditionDraft | undefined;
  readonly recheckAtMs: number | undefined;
}

export interface Copies {
  exists(cluster: string): boolean;
  /** Whether the cluster is Ready, runs what the template renders to now, and is healthy. */
  isServing(cluster: string): boolean;
}

/** Divided replicas went to any of the targets. A full copy went to the new ones. */
function replacements({ clusters = [], placement = {}, replicas }: BindingSpec, task: EvictionTask): string[] {
  const names = clusters.map(({ name }) => name);
  const added = names.filter((name) => !task.clustersBeforeFailover?.includes(name));
  return (replicas !== undefined && modeOf(placement) !== "Duplicated") || added.length === 0 ? names : added;
}

function overdueAtMs({ creationTimestamp = "", gracePeriodSeconds, suppressDeletion }: EvictionTask): number {
  return gracePeriodSeconds && !suppressDeletion ? Date.parse(creationTimestamp) + gracePeriodSeconds * 1000 : Infinity;
}

/** An old copy goes once its replacements serve. Time alone never removes one: a grace period only raises an alarm. */
export function planPurge(spec: BindingSpec, copies: Copies, nowMs: number): Purge {
  const tasks = (spec.gracefulEvictionTasks ?? []).filter((task) => {
    const { fromCluster, suppressDeletion } = task;
    if (!copies.exists(fromCluster) || spec.clusters?.some(({ name }) => name === fromCluster)) return false;
    const heirs = replacements(spec, task);
    return suppressDeletion || heirs.length === 0 || !heirs.every((name) => copies.isServing(name));
  });
  const message = tasks
    .map(({ fromCluster, message: why, suppressDeletion }) => {
      const until = suppressDeletion ? "suppressDeletion is set to false" : "its replacements are healthy";
      return `It has left ${fromCluster}${why ? ` (${why})` : ""}, where the old copy stays until ${until}.`;
    })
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
