import type { ClusterVerdict } from "../../../proto/towline/v1/inspect.ts";
import { describeEstimate } from "../../model/estimate.ts";
import type { Inquiry } from "../../state/estimates.ts";

/** Adds to each cluster's verdict how many more fit there and what ran out, unless that is its verdict already. */
export function withRoom(verdicts: readonly ClusterVerdict[], { read }: Inquiry): ClusterVerdict[] {
  return verdicts.map((verdict) => {
    const estimate = read.get(verdict.cluster);
    const room = estimate && describeEstimate(estimate, estimate.unit.isWhole);
    return room && !verdict.why.includes(room) ? { ...verdict, why: `${verdict.why}; ${room}` } : verdict;
  });
}
