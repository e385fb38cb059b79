/** What one metric asks for: Kubernetes' replica calculator, on sums over all clusters. Amounts are in thousandths. */

import type { MetricSpec, MetricStatus, MetricTarget, MetricValue } from "../../../kube/api/autoscaling.ts";
import { formatMillis, parseMillis } from "../../../kube/meta/quantity.ts";
import type { MetricReading, PodTally } from "../../../proto/towline/v1/load.ts";

/** One cluster's reading of the metric, with the workload's pods there. */
export interface ClusterReading extends MetricReading {
  readonly pods: number;
  readonly readyPods: number;
}

export interface Basis {
  /** The template's count. */
  readonly count: number;
  /** How many pods the fleet runs for each one of that count. */
  readonly podsPerReplica: number;
  /** The fraction of those pods that the readings cover. The rest are taken to fare alike. */
  readonly coverage: number;
  readonly tolerance: { readonly up: number; readonly down: number };
}

export interface Proposal {
  readonly count: number;
  readonly current: MetricValue;
}

/** The load as a multiple of the target, and the pods that would bring it to the target. */
interface Demand {
  readonly ratio: number;
  readonly pods: number;
  readonly current: MetricValue;
}

/** Keeps a product such as 1.1 × 10 from being rounded up to 12. */
const EPSILON = 1e-9;

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);
const millis = (quantity: unknown): number => Number(parseMillis(quantity));
const shown = (amount: number): string => formatMillis(BigInt(Math.floor(amount)));

function add(tallies: readonly (PodTally | undefined)[]): PodTally {
  return {
    pods: sum(tallies.map((each) => each?.pods ?? 0)),
    requests: sum(tallies.map((each) => each?.requests ?? 0)),
  };
}

function targetIn({ resource, containerResource, pods, object, external }: MetricSpec): MetricTarget {
  return (resource ?? containerResource ?? pods ?? object ?? external)?.target ?? { type: "Value" };
}

/**
 * Pods without a usable sample are given the value that argues most against the change: nothing on the way up, and on
 * the way down all that they request, or the target. Pods that are starting count only on the way up.
 */
function demandOfPods(target: MetricTarget, readings: readonly ClusterReading[], basis: Basis): Demand | string {
  const group = (name: "measured" | "unready" | "missing"): PodTally => add(readings.map((each) => each[name]));
  const [measured, unready, missing] = [group("measured"), group("unready"), group("missing")];
  const usage = sum(readings.map(({ value }) => value));
  const percent = target.type === "Utilization" ? target.averageUtilization : undefined;
  if (measured.pods === 0) return "no ready pod has a sample";
  if (percent && measured.requests === 0) return "the pods request none of it";

  const utilization = (used: number, { requests }: PodTally): number => Math.floor((used * 100) / requests);
  const ratioOf = (used: number, by: PodTally): number =>
    percent ? utilization(used, by) / percent : Math.floor(used / by.pods) / millis(target.averageValue);
  const first = ratioOf(usage, measured);
  const assumed = percent
    ? (missing.requests * Math.max(100, percent)) / 100
    : missing.pods * millis(target.averageValue);
  const counted = add(first > 1 ? [measured, missing, unready] : first < 1 ? [measured, missing] : [measured]);
  const ratio = ratioOf(first < 1 ? usage + assumed : usage, counted);
  return {
    ratio: first > 1 === ratio > 1 ? ratio : 1,
    pods: (ratio * counted.pods) / basis.coverage,
    current: {
      averageValue: shown(usage / measured.pods),
      ...(percent && { averageUtilization: utilization(usage, measured) }),
    },
  };
}

/** Each cluster has its own copy of an object, so those add up. What is external is one thing that all of them see. */
function demandOfWhole(metric: MetricSpec, readings: readonly ClusterReading[], { coverage }: Basis): Demand | string {
  const target = targetIn(metric);
  const values = readings.map(({ value }) => value);
  const value = metric.external ? Math.max(...values) : sum(values);
  if (target.type === "Value") {
    const [ratio, ready] = [value / millis(target.value), sum(readings.map(({ readyPods }) => readyPods))];
    return ready > 0
      ? { ratio, pods: (ratio * ready) / coverage, current: { value: shown(value) } }
      : "no pod is ready";
  }
  const whole = metric.external ? value : value / coverage;
  const running = sum(readings.map(({ pods }) => pods)) / coverage;
  if (running === 0) return "there is no pod";
  const pods = whole / millis(target.averageValue);
  return { ratio: pods / running, pods, current: { averageValue: shown(Math.ceil(whole / running)) } };
}

/** The count that one metric asks for, or why it cannot say. `readings` is not empty. */
export function propose(metric: MetricSpec, readings: readonly ClusterReading[], basis: Basis): Proposal | string {
  const isWhole = metric.object || metric.external;
  const demand = isWhole ? demandOfWhole(metric, readings, basis) : demandOfPods(targetIn(metric), readings, basis);
  if (typeof demand === "string") return demand;
  const { ratio, pods, current } = demand;
  const { count, podsPerReplica, tolerance } = basis;
  const wanted = Math.max(0, Math.ceil(pods / podsPerReplica - EPSILON));
  // There can be more or fewer pods than the count says, but it never moves against the load.
  if (ratio > 1 + tolerance.up + EPSILON) return { count: Math.max(wanted, count), current };
  if (ratio < 1 - tolerance.down - EPSILON) return { count: Math.min(wanted, count), current };
  return { count, current };
}

export function describeMetric({ resource, containerResource, pods, object, external }: MetricSpec): string {
  if (containerResource) return `${containerResource.name} of the container ${containerResource.container}`;
  if (object) return `${object.metric.name} of ${object.describedObject.kind} ${object.describedObject.name}`;
  return resource?.name ?? (pods ?? external)?.metric.name ?? "";
}

/** As in `cpu is at 90% of requests, for a target of 60%`. */
export function describeReading(metric: MetricSpec, current: MetricValue): string {
  const { type, value, averageValue, averageUtilization } = targetIn(metric);
  const [now, target] = {
    Utilization: [`${current.averageUtilization}% of requests`, `${averageUtilization}%`],
    AverageValue: [`${current.averageValue} a pod`, averageValue],
    Value: [current.value, value],
  }[type];
  return `${describeMetric(metric)} is at ${now}, for a target of ${target}`;
}

/** The metric as its spec has it, with `current` in the place of `target`. */
export function metricStatus({ type, ...sources }: MetricSpec, current: MetricValue): MetricStatus {
  const fields = Object.entries(sources).map(([field, { target: _, ...source }]) => [field, { ...source, current }]);
  return { type, ...Object.fromEntries(fields) };
}
