/** The count that all of an autoscaler's metrics ask for together, before its behavior and bounds. */

import type { MetricSpec, MetricStatus } from "../../../kube/api/autoscaling.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import type { LoadAnswer, MetricReading } from "../../../proto/towline/v1/load.ts";
import { named } from "../model.ts";
import { type Basis, type ClusterReading, describeMetric, describeReading, metricStatus, propose } from "./metric.ts";
import type { Copy, Spread } from "./spread.ts";

/** By cluster: its answer, or why there is none. */
export type Loads = ReadonlyMap<string, LoadAnswer | string>;

export interface Recommendation {
  readonly count: number;
  readonly metrics: MetricStatus[];
  /** `ScalingActive`. */
  readonly active: ConditionDraft;
}

const MAX_GAPS_SHOWN = 3;
/** More than any real amount, and small enough that no sum of them overflows. */
const MAX_AMOUNT = 1e30;

function isSound({ value, measured, unready, missing }: MetricReading): boolean {
  return [value, measured?.requests, unready?.requests, missing?.requests].every(
    (each = 0) => Math.abs(each) < MAX_AMOUNT,
  );
}

function readingIn(load: LoadAnswer | string | undefined, at: number): ClusterReading | string {
  if (typeof load !== "object") return load ?? "it was not asked";
  const reading = load.readings[at];
  if (!reading || !isSound(reading)) return "its answer holds no usable number";
  return reading.problem || { ...reading, pods: load.pods, readyPods: load.readyPods };
}

const replicasIn = (copies: readonly Copy[]): number => copies.reduce((sum, { replicas }) => sum + replicas, 0);

/** What one metric asks for, going by the clusters that could read it, and a sentence for each thing that is lacking. */
function consult(metric: MetricSpec, at: number, { copies }: Spread, loads: Loads, basis: Omit<Basis, "coverage">) {
  const heard: (Copy & ClusterReading)[] = [];
  const silent: { cluster: string; why: string }[] = [];
  for (const copy of copies) {
    const reading = readingIn(loads.get(copy.cluster), at);
    if (typeof reading === "string") silent.push({ cluster: copy.cluster, why: reading });
    else heard.push({ ...copy, ...reading });
  }
  const gaps = Array.from(
    Map.groupBy(silent, ({ why }) => why),
    ([why, alike]) =>
      `${describeMetric(metric)} is unknown in ${named(alike.map(({ cluster }) => cluster).sort())}: ${why}.`,
  ).sort();
  if (heard.length === 0) return { metric, gaps };
  const proposal = propose(metric, heard, { ...basis, coverage: replicasIn(heard) / replicasIn(copies) });
  if (typeof proposal === "string")
    return { metric, gaps: [...gaps, `${describeMetric(metric)} is unknown: ${proposal}.`] };
  return { metric, gaps, proposal };
}

/** The highest proposal wins. What could not be read might have asked for more, so the count then does not fall. */
export function recommend(
  metrics: readonly MetricSpec[],
  spread: Spread,
  loads: Loads,
  { count, tolerance }: Pick<Basis, "count" | "tolerance">,
): Recommendation {
  const active = (holds: boolean, reason: string, message: string) =>
    condition("ScalingActive", holds, reason, message);
  if (spread.inert) return { count, metrics: [], active: active(false, spread.inert.reason, spread.inert.message) };
  const basis = { count, tolerance, podsPerReplica: spread.podsPerReplica };
  const consulted = metrics.map((metric, at) => consult(metric, at, spread, loads, basis));
  const gaps = consulted
    .flatMap((each) => each.gaps)
    .slice(0, MAX_GAPS_SHOWN)
    .join(" ");
  const proposals = consulted.flatMap(({ metric, proposal }) => (proposal ? { metric, ...proposal } : []));
  const [highest] = proposals.toSorted((a, b) => b.count - a.count);
  if (!highest) return { count, metrics: [], active: active(false, `FailedGet${metrics[0]?.type}Metric`, gaps) };

  const statuses = proposals.map(({ metric, current }) => metricStatus(metric, current));
  const why = `${describeReading(highest.metric, highest.current)}, which asks for a count of ${highest.count}.`;
  if (!gaps) return { count: highest.count, metrics: statuses, active: active(true, "ValidMetricFound", why) };
  const message = `${why} ${gaps} The count does not fall meanwhile.`;
  return {
    count: Math.max(highest.count, count),
    metrics: statuses,
    active: active(true, "IncompleteMetrics", message),
  };
}
