import { truncate } from "./errors.ts";

/** A condition as it is decided, before it gets its time. */
export interface ConditionDraft {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
}

export interface Condition extends ConditionDraft {
  lastTransitionTime: string;
}

export const MAX_MESSAGE_LENGTH = 4_096;

export function condition(type: string, holds: boolean, reason: string, message: string): ConditionDraft {
  return { type, status: holds ? "True" : "False", reason, message: truncate(message, MAX_MESSAGE_LENGTH) };
}

export function findCondition<T extends ConditionDraft>(list: readonly T[] | undefined, type: string): T | undefined {
  return list?.find((each) => each.type === type);
}

export function isTrue(list: readonly ConditionDraft[] | undefined, type: string): boolean {
  return findCondition(list, type)?.status === "True";
}

export function timestamp(date: Date = new Date()): string {
  return date.toISOString().replace(/\.\d+Z$/, "Z");
}

/** Gives each draft its transition time: the old one, unless its status changed. */
export function stampConditions(
  drafts: readonly ConditionDraft[],
  previous: readonly Condition[] | undefined,
  now: string = timestamp(),
): Condition[] {
  return drafts.map((draft) => {
    const before = findCondition(previous, draft.type);
    return { ...draft, lastTransitionTime: before?.status === draft.status ? before.lastTransitionTime : now };
  });
}

/** Like `stampConditions`, but keeps the conditions that no draft names, and their order. */
export function mergeConditions(drafts: readonly ConditionDraft[], previous: readonly Condition[] = []): Condition[] {
  const all = [...previous, ...stampConditions(drafts, previous)];
  return [...new Map(all.map((each) => [each.type, each])).values()];
}
