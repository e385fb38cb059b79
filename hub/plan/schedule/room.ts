import { describeEstimate, type Estimate } from "../../model/estimate.ts";
import { taintObstacle } from "./filters.ts";
import { type Candidate, modeOf, needsCapacity, type ScheduleInput } from "./model.ts";
import { fitInSum, type Sizing } from "./sizing.ts";
import { reachesMinimums, relax, type Spread } from "./spread.ts";

/** Finds out how much of a workload each eligible cluster has room for, where its placement goes by that. */

type Reasons = Map<string, string>;

function maxClusters(spread: Spread): number {
  return spread.find(({ by }) => by === "cluster")?.max ?? Infinity;
}

/** Whether each chosen cluster gets all of the workload's components, and the placement leaves a choice of clusters. */
function goesWhole({ workload, placement }: ScheduleInput, spread: Spread, sizing: Sizing): boolean {
  const { replicas, indivisible } = workload;
  if (replicas === 0 || !(needsCapacity(placement) || spread.some(({ max }) => max < Infinity))) return false;
  if (replicas === undefined) return sizing.components() > 0;
  const isUndivided = modeOf(placement) === "Duplicated" || Boolean(indivisible) || maxClusters(spread) === 1;
  return isUndivided && sizing.components() > 1;
}

/** Leaves out the clusters in which the components do not fit together. One that has the workload keeps it. */
function roomForWhole(
  input: ScheduleInput,
  spread: Spread,
  eligible: readonly Candidate[],
  reasons: Reasons,
  sizing: Sizing,
): Candidate[] {
  const { replicas } = input.workload;
  const isDivided = replicas !== undefined && needsCapacity(input.placement);
  const holders = eligible.filter(({ holder }) => holder);
  const isPlaced = holders.length >= (isDivided ? 1 : maxClusters(spread)) && reachesMinimums(spread, holders);
  const need = { isWhole: true, wanted: 1, decides: input.placementChanged || !isPlaced };
  const total = sizing.total();
  return eligible.flatMap((candidate) => {
    const { name, cluster, holder } = candidate;
    const asked = sizing.estimate(cluster, { ...need, decides: need.decides && !holder });
    const estimate = asked ?? fitInSum(cluster, total);
    if (holder || estimate.fits > 0)
      return { ...candidate, spare: isDivided && !taintObstacle(cluster, input) ? replicas : 0 };
    reasons.set(name, describeEstimate(estimate, true));
    return [];
  });
}

/** Agents are asked only while some replica needs a place, so a workload that has settled costs no calls. */
function roomForReplicas(
  input: ScheduleInput,
  spread: Spread,
  eligible: readonly Candidate[],
  reasons: Reasons,
): Candidate[] {
  const { replicas = 0, requests, sizing } = input.workload;
  const inUse = eligible.filter(({ held }) => held > 0);
  const held = inUse.reduce((total, each) => total + each.held, 0);
  const isPlaced = held >= replicas && reachesMinimums(relax(spread, replicas), inUse);
  const need = { isWhole: false, wanted: replicas, decides: input.placementChanged || !isPlaced };
  const each = new Map(requests).set("pods", 1000n);
  return eligible.map((candidate) => {
    const { name, cluster } = candidate;
    const taint = taintObstacle(cluster, input);
    if (taint) {
      reasons.set(name, taint);
      return candidate;
    }
    const estimate: Estimate = sizing?.estimate(cluster, need) ?? fitInSum(cluster, each);
    if (estimate.fits === 0) reasons.set(name, describeEstimate(estimate, false));
    return { ...candidate, spare: estimate.fits };
  });
}

/** The candidates with their `spare`. It adds to `reasons` why a cluster has none. */
export function measureRoom(
  input: ScheduleInput,
  spread: Spread,
  eligible: readonly Candidate[],
  reasons: Reasons,
): readonly Candidate[] {
  const { sizing, replicas } = input.workload;
  if (sizing && goesWhole(input, spread, sizing)) return roomForWhole(input, spread, eligible, reasons, sizing);
  return replicas && needsCapacity(input.placement) ? roomForReplicas(input, spread, eligible, reasons) : eligible;
}
