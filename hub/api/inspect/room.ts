import type { ClusterVerdict } from "../../../proto/towline/v1/inspect.ts";
import { describeEstimate } from "../../model/estimate.ts";
import type { Inquiry } from "../../state/estimates.ts";

/** Adds to each cluster's verdict how many more fit there and what ran out, unless that is its verdict already. */
export function withRoom(verdicts: readonly ClusterVerdict[], { read }: Inquiry): ClusterVerdict[] {
  return verdicts.map((verdict) => {
    const estimate = read.get(verdict.cluster);
    if (!estimate) return verdict;
    const room = describeEstimate(estimate, estimate.unit.isWhole);
    // The scheduler names the bare figure for a cluster that has some room, but too little.
    const why = verdict.why.replace(new RegExp(`^it has room for ${estimate.fits}(?=$| \\()`), () => room);
    return { ...verdict, why: why.includes(room) ? why : `${why}; ${room}` };
  });
}
