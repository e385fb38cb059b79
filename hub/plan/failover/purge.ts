import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { WITHDRAWAL } from "../../../kube/api/scheduling.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { modeOf } from "../schedule/model.ts";
import { DRAINED } from "./causes.ts";

const MAX_DESCRIBED = 10;

/** The parts of a binding that say where a workload goes, and what it leaves behind. */
type Move = Pick<BindingSpec, "clusters" | "gracefulEvictionTasks" | "placement" | "replicas">;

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
  /** It is to run no replicas. */
  readonly isIdle: boolean;
  /** The cluster is leaving the fleet, or has left. */
  readonly isUnjoining: boolean;
}

/** What an old copy needs to know of its replacements, so that a move of many copies walks over the targets only once. */
interface Replacements {
  readonly count: number;
  /** Whether all of them have no replicas. */
  readonly areIdle: boolean;
  /** When the newest one's Work was made. Infinity for a Work that is yet to be. */
  readonly newestMs: number;
  /** For each standard: whether any replacement meets it, and when the newest that does not was made. */
  readonly by: Record<"healthy" | "applied", { readonly some: boolean; readonly unreadyMs: number | undefined }>;
}

function replacementsAmong(targets: readonly Copy[]): Replacements {
  const staying = targets.filter(({ isUnjoining }) => !isUnjoining);
  const running = staying.filter(({ isIdle }) => !isIdle);
  const replacements = running.length > 0 ? running : staying;
  const newest = (copies: readonly Copy[]): number =>
    copies.reduce((ms, { created }) => Math.max(ms, created ? Date.parse(created) : Infinity), -Infinity);
  const judge = (meets: (copy: Copy) => boolean): Replacements["by"]["healthy"] => {
    const unready = replacements.filter((copy) => !meets(copy));
    return { some: unready.length < replacements.length, unreadyMs: unready.length > 0 ? newest(unready) : undefined };
  };
  return {
    count: replacements.length,
    areIdle: running.length === 0,
    newestMs: newest(replacements),
    by: { healthy: judge(({ serves }) => serves === "healthy"), applied: judge(({ serves }) => serves !== undefined) },
  };
}

/**
 * Divided replicas went to any of the targets. A full copy went to those whose Works were made since it left. If there
 * are none, as after an edit or a drain that only takes a cluster away, one other copy that serves will do.
 */
function isReplaced(spec: Move, task: EvictionTask, old: Copy, replacements: Replacements): boolean {
  const isFailover = task.producer !== WITHDRAWAL;
  // A person has scheduled it nowhere, or every cluster that could have it is leaving too.
  if (replacements.count === 0) return old.isUnjoining || (!isFailover && !spec.clusters?.length);
  // A copy without replicas is healthy, but serves nobody. That will do only if the workload is scaled to zero.
  if (replacements.areIdle && !old.isIdle && spec.replicas !== 0) return false;

  const { some, unreadyMs } = replacements.by[old.isBroken && !isFailover ? "applied" : "healthy"];
  if (unreadyMs === undefined) return true;
  const isDivided = spec.replicas !== undefined && modeOf(spec.placement ?? {}) !== "Duplicated";
  if (isDivided && task.reason !== "Scaled") return false;
  const leftMs = Date.parse(task.creationTimestamp ?? "") || -Infinity;
  return replacements.newestMs >= leftMs ? unreadyMs < leftMs : some && (!isFailover || task.reason === DRAINED.reason);
}

function overdueAtMs({ creationTimestamp = "", gracePeriodSeconds, suppressDeletion }: EvictionTask): number {
  return gracePeriodSeconds && !suppressDeletion ? Date.parse(creationTimestamp) + gracePeriodSeconds * 1000 : Infinity;
}

export function untilPurged({ suppressDeletion }: EvictionTask): string {
  return suppressDeletion ? "suppressDeletion is set to false" : "its replacements are healthy";
}

function describeWaiting(tasks: readonly EvictionTask[]): string {
  const sentences = tasks
    .slice(0, MAX_DESCRIBED)
    .map(
      (task) =>
        `It has left ${task.fromCluster}${task.message ? ` (${task.message})` : ""}, where the old copy stays until ${untilPurged(task)}.`,
    );
  const more = tasks.length - sentences.length;
  return [...sentences, ...(more > 0 ? [`Old copies stay in ${more} more.`] : [])].join(" ");
}

/** An old copy goes once its replacements serve. Time alone never removes one: a grace period only raises an alarm. */
export function planPurge(spec: Move, copyIn: (cluster: string) => Copy, nowMs: number): Purge {
  const targets = new Set(spec.clusters?.map(({ name }) => name));
  const replacements = replacementsAmong(Array.from(targets, (name) => copyIn(name)));
  const tasks = (spec.gracefulEvictionTasks ?? []).filter((task) => {
    const old = copyIn(task.fromCluster);
    if (old.created === undefined || targets.has(task.fromCluster)) return false;
    return task.suppressDeletion || !isReplaced(spec, task, old, replacements);
  });
  const message = describeWaiting(tasks);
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
