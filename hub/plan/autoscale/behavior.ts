/** `spec.behavior`: how earlier recommendations and changes hold back the next one. */

import type { AutoscalerSpec, ScalingRules } from "../../../kube/api/autoscaling.ts";
import { parseMillis } from "../../../kube/meta/quantity.ts";

/** What the leader remembers of one autoscaler. */
export interface History {
  readonly recommendations: readonly { readonly atMs: number; readonly count: number }[];
  /** One without `by` was made by an earlier leader, and so may have been as large as the policies allow. */
  readonly changes: readonly { readonly atMs: number; readonly by?: number }[];
}

export interface Behavior {
  readonly up: Required<ScalingRules>;
  readonly down: Required<ScalingRules>;
}

const ALL_AT_ONCE = { type: "Percent", value: 100, periodSeconds: 15 } as const;
const SHARED = { selectPolicy: "Max", tolerance: "0.1" } as const;
/** The longest window and period that the schema allows. */
const REMEMBERED_MS = 3_600_000;

/** With Kubernetes' defaults. */
export function behaviorOf({ behavior }: Pick<AutoscalerSpec, "behavior">): Behavior {
  const fourPods = { type: "Pods", value: 4, periodSeconds: 15 } as const;
  return {
    up: { ...SHARED, stabilizationWindowSeconds: 0, policies: [ALL_AT_ONCE, fourPods], ...behavior?.scaleUp },
    down: { ...SHARED, stabilizationWindowSeconds: 300, policies: [ALL_AT_ONCE], ...behavior?.scaleDown },
  };
}

export function toleranceOf({ up, down }: Behavior): { up: number; down: number } {
  return { up: Number(parseMillis(up.tolerance)) / 1_000, down: Number(parseMillis(down.tolerance)) / 1_000 };
}

/** A new leader assumes that the present count was wanted until now, so every window starts afresh. */
export function startHistory(count: number, lastScaleTime: string | undefined, nowMs: number): History {
  const changes = lastScaleTime ? [{ atMs: Math.min(Date.parse(lastScaleTime), nowMs) }] : [];
  return { recommendations: [{ atMs: nowMs, count }], changes };
}

/** Of equal recommendations, only the latest can matter. */
export function withRecommendation(history: History, count: number, nowMs: number): History {
  const kept = history.recommendations.filter((each) => each.count !== count && each.atMs > nowMs - REMEMBERED_MS);
  return { ...history, recommendations: [...kept, { atMs: nowMs, count }] };
}

export function withChange(history: History, by: number, nowMs: number): History {
  const kept = history.changes.filter(({ atMs }) => atMs > nowMs - REMEMBERED_MS);
  return { ...history, changes: [...kept, { atMs: nowMs, by }] };
}

/** The count rises only to the lowest recommendation in one window, and falls only to the highest in the other. */
export function stabilize(
  { up, down }: Behavior,
  history: History,
  count: number,
  wanted: number,
  nowMs: number,
): number {
  const within = ({ stabilizationWindowSeconds }: Behavior["up"]): number[] =>
    history.recommendations.flatMap((each) =>
      each.atMs > nowMs - stabilizationWindowSeconds * 1_000 ? each.count : [],
    );
  return Math.min(Math.max(count, Math.min(wanted, ...within(up))), Math.max(wanted, ...within(down)));
}

/** The furthest that the policies let the count go now, up (1) or down (-1). */
export function furthest(rules: Behavior["up"], sign: 1 | -1, history: History, count: number, nowMs: number): number {
  if (rules.selectPolicy === "Disabled") return count;
  const steps = rules.policies.map(({ type, value, periodSeconds }) => {
    const recent = history.changes.filter(({ atMs }) => atMs > nowMs - periodSeconds * 1_000);
    if (recent.some(({ by }) => by === undefined)) return 0;
    const start = recent.reduce((before, { by = 0 }) => before - by, count);
    const allowed = type === "Pods" ? value : Math.ceil((start * value) / 100);
    return Math.max(0, allowed + sign * (start - count));
  });
  return count + sign * (rules.selectPolicy === "Min" ? Math.min(...steps) : Math.max(...steps));
}
