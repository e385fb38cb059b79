/** autoscale/ decides a FederatedHPA's count by Kubernetes' algorithm: recommend, stabilize, and then bound. */

import type { AutoscalerSpec, MetricStatus } from "../../../kube/api/autoscaling.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import {
  type Behavior,
  behaviorOf,
  furthest,
  type History,
  stabilize,
  toleranceOf,
  withRecommendation,
} from "./behavior.ts";
import { type Loads, recommend } from "./recommend.ts";
import type { Bound, Spread } from "./spread.ts";

export interface Situation {
  readonly spec: AutoscalerSpec;
  /** The template's count. */
  readonly count: number;
  readonly spread: Spread;
  readonly loads: Loads;
  readonly history: History;
  readonly nowMs: number;
}

export interface Decision {
  readonly count: number;
  /** For the event of a change. */
  readonly why: string;
  readonly metrics: MetricStatus[];
  readonly conditions: ConditionDraft[];
  /** With this recommendation. A change is added only once it is made. */
  readonly history: History;
}

function ableToScale({ up, down }: Behavior, wanted: number, stable: number): ConditionDraft {
  if (stable === wanted)
    return condition("AbleToScale", true, "ReadyForNewScale", "No stabilization window holds the count.");
  const [reason, rules, than] =
    stable > wanted ? ["ScaleDownStabilized", down, "More"] : ["ScaleUpStabilized", up, "Fewer"];
  const message = `${than} replicas were wanted within the last ${rules.stabilizationWindowSeconds} s.`;
  return condition("AbleToScale", true, reason, message);
}

/** The bound that keeps the count from `wanted`, if one does. The range comes before any rate or quota. */
function boundOn(
  { spec, count, spread, history, nowMs }: Situation,
  { up, down }: Behavior,
  wanted: number,
): Bound | undefined {
  const { minReplicas = 1, maxReplicas } = spec;
  const least = { count: minReplicas, reason: "TooFewReplicas", message: `minReplicas is ${minReplicas}.` };
  const most = { count: maxReplicas, reason: "TooManyReplicas", message: `maxReplicas is ${maxReplicas}.` };
  if (count === 0) return undefined;
  if (count > maxReplicas) return most;
  if (count < minReplicas) return least;
  if (wanted < count) {
    const message = "behavior.scaleDown allows no fewer for now.";
    const rate = { count: furthest(down, -1, history, count, nowMs), reason: "ScaleDownLimit", message };
    return [least, rate].filter((each) => each.count > wanted).sort((a, b) => b.count - a.count)[0];
  }
  const message = "behavior.scaleUp allows no more for now.";
  const rate = { count: furthest(up, 1, history, count, nowMs), reason: "ScaleUpLimit", message };
  // A quota that is overdrawn stops growth, and takes nothing away.
  const quota = spread.quota ? [{ ...spread.quota, count: Math.max(spread.quota.count, count) }] : [];
  return [most, ...quota, rate].filter((each) => each.count < wanted).sort((a, b) => a.count - b.count)[0];
}

export function decide(situation: Situation): Decision {
  const { spec, count, spread, loads, history, nowMs } = situation;
  const behavior = behaviorOf(spec);
  const wanted = recommend(spec.metrics ?? [], spread, loads, { count, tolerance: toleranceOf(behavior) });
  const stable = stabilize(behavior, history, count, wanted.count, nowMs);
  const bound = boundOn(situation, behavior, stable);
  const limited = bound
    ? condition("ScalingLimited", true, bound.reason, bound.message)
    : condition("ScalingLimited", false, "DesiredWithinRange", "No bound holds the count.");
  return {
    count: bound?.count ?? stable,
    why: [wanted.active.status === "True" && wanted.active.message, bound?.message].filter(Boolean).join(" "),
    metrics: wanted.metrics,
    conditions: [wanted.active, ableToScale(behavior, wanted.count, stable), limited],
    history: withRecommendation(history, wanted.count, nowMs),
  };
}
