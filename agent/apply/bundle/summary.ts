import type { Health } from "../../../kube/api/schema.ts";
import type { ManifestStatus, Tally } from "../../../kube/api/work.ts";
import type { Observation } from "../../observe/live.ts";
import type { LabelledFailure } from "../failure.ts";
import { cutDown, manifestStatus } from "../report.ts";
import type { Part } from "./reading.ts";

/** A Bundle's report counts every object, and lists few, so that it stays small however large the Bundle is. */

const MAX_WORKLOADS = 100;
const MAX_UNWELL = 20;
const MAX_BODY_BYTES = 1_536;

/** How one part stands after a pass. */
export interface Standing {
  readonly part: Part;
  readonly seen?: Observation | undefined;
  readonly failure?: LabelledFailure | undefined;
  /** The member has it as this revision declares it. */
  readonly isApplied: boolean;
}

const healthAfter = ({ isWaiting, reason }: LabelledFailure): Health =>
  isWaiting || reason === "Suspended" ? "Progressing" : "Unhealthy";

function healthOf({ seen, failure, isApplied }: Standing): Health {
  if (failure) return healthAfter(failure);
  return !isApplied || !seen || seen.observed === false ? "Progressing" : seen.health;
}

/** `obstacle` is a hook, or whatever else holds the Bundle up and is none of its objects. It counts as one. */
export function summarise(
  standings: readonly Standing[],
  obstacle: LabelledFailure | undefined,
): { tally: Tally; statuses: ManifestStatus[] } {
  const counts = { Healthy: 0, Progressing: 0, Unhealthy: 0, Unknown: 0 };
  if (obstacle) counts[healthAfter(obstacle)]++;
  const statuses: ManifestStatus[] = [];
  let [workloads, unwell] = [0, 0];
  const judged = standings.filter(({ part }) => part.ordinal >= 0).map((each) => ({ ...each, health: healthOf(each) }));
  judged.sort(
    (a, b) => Number(b.health === "Unhealthy") - Number(a.health === "Unhealthy") || a.part.ordinal - b.part.ordinal,
  );
  for (const { part, seen, health } of judged) {
    counts[health]++;
    if (!part.wanted || !seen) continue;
    const isListed =
      part.isData ||
      (health !== "Healthy" && unwell++ < MAX_UNWELL) ||
      (part.phase === "workloads" && workloads++ < MAX_WORKLOADS);
    if (isListed)
      statuses.push(cutDown(manifestStatus(part.ordinal, part.wanted, { ...seen, health }), MAX_BODY_BYTES));
  }
  const { Healthy: healthy, Progressing: progressing, Unhealthy: unhealthy, Unknown: unknown } = counts;
  return { tally: { healthy, progressing, unhealthy, unknown }, statuses };
}
