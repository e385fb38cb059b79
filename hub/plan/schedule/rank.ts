import { shortHash } from "../../../kube/api/names.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import type { Candidate } from "./model.ts";

/** Higher is better. */
export type Score = (candidate: Candidate) => number;

export const holding: Score = ({ holder }) => Number(holder);
/** The most replicas that a cluster can have. */
export const room: Score = ({ held, spare }) => held + spare;

/** A cluster's place in an order that differs for each workload, so that no cluster wins every tie in the fleet. */
export function drawLot(uid: string, cluster: string): string {
  return shortHash(`${uid}/${cluster}`);
}

/** Best first, by each score in turn and then by lot. The order given does not matter. */
export function rank(candidates: readonly Candidate[], ...scores: Score[]): Candidate[] {
  return candidates.toSorted((a, b) => {
    for (const score of scores) {
      const lead = score(b) - score(a);
      if (lead !== 0) return lead;
    }
    return compareText(a.lot, b.lot);
  });
}
