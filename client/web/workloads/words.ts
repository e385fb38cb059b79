import type { PodRow } from "../../cli/ui/workloads/member-rows.ts";
import type { Placement, Replicas } from "../../index.ts";
import type { Tone } from "../components/health.ts";

export const readyOf = (replicas: Replicas | undefined): string =>
  replicas ? `${replicas.ready}/${replicas.desired}` : "";

/** A copy's ready replicas, or a Bundle's healthy objects. */
export function figureOf({ replicas, tally }: Placement): string {
  if (!tally) return readyOf(replicas);
  return `${tally.healthy}/${tally.healthy + tally.progressing + tally.unhealthy + tally.unknown}`;
}

const ON_ITS_WAY = /^(Pending|Running|ContainerCreating|PodInitializing|Terminating|SchedulingGated|Init:\d+\/\d+)$/;

/** Any status that kubectl has for neither a healthy pod nor one on its way is a failure. */
export function podTone({ status, isReady }: Pick<PodRow, "status" | "isReady">): Tone {
  if ((status === "Running" && isReady) || status === "Completed" || status === "Succeeded") return "good";
  if (status === "Unknown") return "unknown";
  return ON_ITS_WAY.test(status) ? "busy" : "bad";
}
