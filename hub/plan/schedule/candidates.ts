import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import { weightLookup } from "./affinity.ts";
import { filterFor } from "./filters.ts";
import { type Candidate, drawLot, modeOf, type ScheduleInput } from "./model.ts";
import { measureRoom } from "./room.ts";
import { roomAfterMoves } from "./room-after-moves.ts";
import type { Spread } from "./spread.ts";

export interface Screening {
  readonly candidates: readonly Candidate[];
  /** Why each other cluster is out, and why a candidate has no room where that is so. */
  readonly reasons: Map<string, string>;
}

/** A cluster's weight is the largest that fits it. Where none has any, all are equal. */
function weigh(screening: Screening, { placement }: ScheduleInput): Screening {
  const list = placement.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  const weightOf = weightLookup(list.toSorted((a, b) => b.weight - a.weight));
  const weighed = screening.candidates.map((candidate) => ({ ...candidate, weight: weightOf(candidate.cluster) }));
  const candidates = weighed.filter(({ weight }) => weight > 0);
  if (candidates.length === 0) return screening;
  const { reasons } = screening;
  for (const { name, weight } of weighed) if (weight === 0) reasons.set(name, "staticWeightList gives it no weight");
  return { candidates, reasons };
}

/** Finds the clusters that may take the workload, each judged alone. */
export function screen(input: ScheduleInput, affinity: ClusterAffinity | undefined, spread: Spread): Screening {
  const { workload, placement } = input;
  const previous = new Map(input.previous.map(({ name, replicas = 0 }) => [name, replicas]));
  const filter = filterFor({ ...input, affinity, spread });
  const eligible: Candidate[] = [];
  const reasons = new Map<string, string>();
  for (const cluster of input.clusters) {
    const { name } = cluster.metadata;
    const holder = previous.has(name);
    const obstacle = filter(cluster, holder);
    if (obstacle) {
      reasons.set(name, obstacle);
      continue;
    }
    const lot = drawLot(workload.uid, name);
    eligible.push({ name, cluster, holder, held: previous.get(name) ?? 0, spare: 0, weight: 1, lot });
  }
  const candidates = measureRoom(input, spread, eligible, reasons);
  const screening = { candidates, reasons };
  return workload.replicas !== undefined && modeOf(placement) === "Static"
    ? weigh(screening, input)
    : roomAfterMoves(screening, input);
}
