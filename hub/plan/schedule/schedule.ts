import type { AffinityGroup } from "../../../kube/api/placement.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { groupCheck, type Tiered, tierFinder } from "../../model/affinity.ts";
import { screen } from "./candidates.ts";
import { divide } from "./divide.ts";
import { modeOf, type Schedule, type ScheduleInput } from "./model.ts";
import { spreadOf } from "./spread.ts";

const SETTLING_ROUNDS = 8;

function whyNoShare({ workload, placement }: ScheduleInput): string {
  if (workload.replicas === 0) return "the workload is scaled to zero and stays where it is";
  return modeOf(placement) === "Static" ? "its share rounds to no replicas" : "the replicas fit in other clusters";
}

function place(input: ScheduleInput, affinity: Tiered | undefined): Schedule {
  const spread = spreadOf(input.placement.spreadConstraints);
  const { candidates, reasons: passedOver } = screen(input, affinity, spread);
  if (candidates.length === 0) {
    const problem = input.clusters.length > 0 ? "no cluster fits" : "no cluster has joined";
    return { targets: undefined, passedOver, problem };
  }
  const division = divide(candidates, spread, input, affinity);
  const unexplained = candidates.filter(({ name }) => !passedOver.has(name));
  if ("problem" in division) {
    for (const { name, held, spare } of unexplained) {
      passedOver.set(
        name,
        spare > 0 ? `it has room for ${held + spare}` : "it fits, but the spread constraints are not met",
      );
    }
    return { targets: undefined, passedOver, problem: division.problem };
  }
  const { indivisible } = input.workload;
  if (indivisible && modeOf(input.placement) !== "Duplicated" && division.shares.size > 1) {
    for (const { name } of unexplained) passedOver.set(name, "it would not get the whole workload");
    const problem = `${indivisible}; keep it in one with a spread constraint of maxGroups: 1`;
    return { targets: undefined, passedOver, problem };
  }
  const admitted = new Set(division.pool.map(({ name }) => name));
  const tierOf = affinity?.overflowAffinities && tierFinder(affinity);
  for (const { name, cluster } of unexplained) {
    const overflow = tierOf && affinity.overflowAffinities?.[tierOf(cluster) - 1];
    const why = overflow ? `no replica overflows to it in ${overflow.affinityName}` : whyNoShare(input);
    passedOver.set(name, admitted.has(name) ? why : "it would exceed a spread constraint's maxGroups");
  }
  const targets = [...division.shares]
    .map(([name, replicas]) => (input.workload.replicas === undefined ? { name } : { name, replicas }))
    .sort((a, b) => compareText(a.name, b.name));
  for (const { name } of targets) passedOver.delete(name);
  return { targets, passedOver };
}

/**
 * Under `maxGroups`, a cluster whose static share rounds to nothing gives up its place, and the one that takes it
 * changes the shares. That is played out here, rather than in the members over several reconciles.
 */
function settle(input: ScheduleInput, affinity: Tiered | undefined): Schedule {
  let result = place(input, affinity);
  if (modeOf(input.placement) !== "Static" || !input.placement.spreadConstraints?.length) return result;
  let { previous } = input;
  for (let round = 0; round < SETTLING_ROUNDS && result.targets && !jsonEqual(result.targets, previous); round++) {
    previous = result.targets;
    const next = place({ ...input, previous, placementChanged: false }, affinity);
    if (next.targets) result = next;
  }
  return result;
}

/** Adds to `reasons` what a group's result says of its own members. The first group to speak of a cluster stands. */
function explain(reasons: Map<string, string>, group: AffinityGroup, result: Schedule, input: ScheduleInput): void {
  const mismatch = groupCheck(group);
  for (const cluster of input.clusters) {
    const { name } = cluster.metadata;
    const why = result.passedOver.get(name);
    if (why && !reasons.has(name) && !mismatch(cluster)) reasons.set(name, `${why} (group ${group.affinityName})`);
  }
}

function placeInGroups(input: ScheduleInput, groups: readonly AffinityGroup[]): Schedule {
  const isCurrent = ({ affinityName }: AffinityGroup): number =>
    Number(!input.placementChanged && affinityName === input.previousAffinity);
  const reasons = new Map<string, string>();
  const problems: string[] = [];
  for (const given of groups.toSorted((a, b) => isCurrent(b) - isCurrent(a))) {
    // Only replicas overflow.
    const group = input.workload.replicas === undefined ? { ...given, overflowAffinities: undefined } : given;
    const { affinityName } = group;
    const result = settle(input, group);
    explain(reasons, group, result, input);
    if (result.targets) {
      const others = [...result.passedOver.keys()];
      const outside = `it is not in ${affinityName}, the affinity group in use`;
      return {
        ...result,
        affinityName,
        passedOver: new Map(others.map((name) => [name, reasons.get(name) ?? outside])),
      };
    }
    problems.push(`group ${affinityName}: ${result.problem}`);
  }
  const names = input.clusters.map(({ metadata }) => metadata.name);
  const passedOver = new Map(names.map((name) => [name, reasons.get(name) ?? "it is in no affinity group"]));
  return { targets: undefined, passedOver, problem: problems.join("; ") };
}

/**
 * Where a workload should be. The order of `clusters` does not matter, and feeding the result back as `previous` changes
 * nothing, even once free capacity has moved. Readiness plays no part.
 */
export function schedule(input: ScheduleInput): Schedule {
  const { clusterAffinity, clusterAffinities } = input.placement;
  const result = clusterAffinities?.length ? placeInGroups(input, clusterAffinities) : settle(input, clusterAffinity);
  // Callers write the reasons into a status, which must not change with the order of a cache.
  return { ...result, passedOver: new Map([...result.passedOver].sort(([a], [b]) => compareText(a, b))) };
}
