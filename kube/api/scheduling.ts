// What a stored binding says of how it is scheduled.

import { findCondition } from "../meta/conditions.ts";
import { canonicalJson, isObject, type JsonObject } from "../meta/json.ts";
import { keyOf, type StringMap } from "../meta/objects.ts";
import type { Binding, BindingSpec } from "./binding.ts";
import { Annotation } from "./keys.ts";
import { packAnnotation, unpackAnnotation } from "./packed-annotation.ts";
import { DEFAULT_SCHEDULER } from "./propagation-policy.ts";

/** The key of the policy that last placed the binding. One that is hand-written, or only required, has none. */
export function ownerOf({ metadata: { annotations = {} } }: Binding): string | undefined {
  const name = annotations[Annotation.policyName];
  return name
    ? keyOf({ namespace: annotations[Annotation.policyNamespace], name })
    : annotations[Annotation.clusterPolicyName];
}

/** Whether our scheduler decides the binding's clusters at present. */
export function isScheduledByUs(binding: Binding): boolean {
  const reason = findCondition(binding.status?.conditions, "Scheduled")?.reason;
  const isOurs = (binding.spec.schedulerName || DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER;
  return (
    isOurs &&
    ownerOf(binding) !== undefined &&
    ![
      "NoPolicy",
      "PolicyGone",
      "MissingOverrides",
      "MissingPriorityClass",
      "RulesGone",
      "NoTenant",
      "TenantConflict",
      "KindNotAllowed",
      "InterpreterFailed",
    ].includes(reason ?? "")
  );
}

/** The producer of the tasks for copies that leave for another reason than failover, a drain or a rebalance. */
export const WITHDRAWAL = "Withdrawal";
/** A binding lists no more of those. Each such copy's own Work says why it leaves, and since when. */
export const MAX_WITHDRAWAL_TASKS = 100;

/** Whether old copies may be waiting for their replacements in clusters for which the binding lists no task. */
export function hasUnlistedTasks({ gracefulEvictionTasks: tasks = [] }: BindingSpec): boolean {
  return tasks.filter(({ producer }) => producer === WITHDRAWAL).length >= MAX_WITHDRAWAL_TASKS;
}

/** What failover keeps in a binding's annotation, so that a new leader goes on where the last one stopped. */
export interface Memory {
  /** Clusters that the workload was moved out of. It does not go back by itself. */
  readonly left: readonly string[];
  readonly unhealthySince: Readonly<Record<string, string>>;
  /** The `rescheduleTriggeredAt` that has been acted on. */
  readonly rebalancedFor: string | undefined;
  /** The drained clusters that it cannot leave, since no other can take it. `towline drain` reads this. */
  readonly stuckInDrain: readonly string[];
  /** By cluster: how many replicas have been unschedulable there, and since when. */
  readonly stuck?: Readonly<Record<string, { readonly since: string; readonly count: number }>> | undefined;
  /** By cluster: the last move of such replicas out of it. */
  readonly full?: Readonly<Record<string, { readonly at: string; readonly count: number }>> | undefined;
  /** By cluster: the labels that its copy got from the one that it replaced. */
  readonly preserved?: Readonly<Record<string, StringMap>> | undefined;
}

/** The entries of a stored map that have the right shape. Undefined where there are none. */
function entriesIn<T>(
  stored: unknown,
  fits: (entry: JsonObject) => boolean = () => true,
): Record<string, T> | undefined {
  const entries = Object.entries(isObject(stored) ? stored : {}).filter(([, each]) => isObject(each) && fits(each));
  return entries.length > 0 ? (Object.fromEntries(entries) as Record<string, T>) : undefined;
}

const isCounted = (time: unknown, count: unknown): boolean =>
  Date.parse(String(time)) > 0 && Number.isInteger(count) && Number(count) > 0;

export function memoryOf(binding: Pick<Binding, "metadata"> | undefined): Memory {
  const stored = binding && unpackAnnotation(binding.metadata, Annotation.failover);
  const { left, unhealthySince, rebalancedFor, stuckInDrain, stuck, full, preserved } = isObject(stored) ? stored : {};
  const times = Object.entries(isObject(unhealthySince) ? unhealthySince : {});
  return {
    left: Array.isArray(left) ? left.map(String) : [],
    unhealthySince: Object.fromEntries(times.filter(([, time]) => Date.parse(String(time)) > 0)) as StringMap,
    rebalancedFor: typeof rebalancedFor === "string" ? rebalancedFor : undefined,
    stuckInDrain: Array.isArray(stuckInDrain) ? stuckInDrain.map(String) : [],
    stuck: entriesIn(stuck, ({ since, count }) => isCounted(since, count)),
    full: entriesIn(full, ({ at, count }) => isCounted(at, count)),
    preserved: entriesIn(preserved, (labels) => Object.values(labels).every((value) => typeof value === "string")),
  };
}

/** Undefined where there is nothing to remember. */
export function memoryAnnotation(memory: Memory): string | undefined {
  const { left, unhealthySince, rebalancedFor, stuckInDrain } = memory;
  const text = canonicalJson({
    left: left.length > 0 ? left.toSorted() : undefined,
    unhealthySince: Object.keys(unhealthySince).length > 0 ? unhealthySince : undefined,
    rebalancedFor,
    stuckInDrain: stuckInDrain.length > 0 ? stuckInDrain.toSorted() : undefined,
    stuck: entriesIn(memory.stuck),
    full: entriesIn(memory.full),
    preserved: entriesIn(memory.preserved),
  });
  return text === "{}" ? undefined : packAnnotation(text);
}
