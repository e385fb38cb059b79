import {
  type Cause,
  type CauseGroup,
  describeCause,
  MAX_CAUSE_LENGTH,
  MAX_CAUSES,
  MAX_NAMED_CLUSTERS,
} from "../../kube/api/causes.ts";
import { truncate } from "../../kube/meta/errors.ts";
import { compareText, describe } from "../../kube/meta/objects.ts";
import { clusterOf, isReported, reportedRef, type WorkEntry } from "./work.ts";

/** The causes that agents report, put together over a workload's clusters. */

/** The API's answers name every cluster of a cause, and so have a limit of their own. */
const MAX_GROUPS = 20;
const MAX_REASON_LENGTH = 63;
const MAX_COUNT = 2 ** 31 - 1;

type OwnCause = Cause & Pick<CauseGroup, "object">;

/** What the member says of the Work as it is now. The hub holds an agent to the limits that it should keep. */
function causesIn(work: WorkEntry): OwnCause[] {
  if (!isReported(work)) return [];
  return (work.status?.manifestStatuses ?? []).flatMap((reported) =>
    (reported.causes ?? []).slice(0, MAX_CAUSES).map(({ reason, message, count }) => ({
      reason: truncate(reason, MAX_REASON_LENGTH),
      message: truncate(message, MAX_CAUSE_LENGTH),
      count: Math.max(count, 0),
      object: work.content ? truncate(describe(reportedRef(reported)), MAX_CAUSE_LENGTH) : undefined,
    })),
  );
}

/** Two causes with the same key say the same. */
export function keyOfCause({ object = "", reason, message }: OwnCause): string {
  return JSON.stringify([object, reason, message]);
}

/** Each distinct cause with all its clusters, the most widespread first. */
export function groupCauses(works: readonly (WorkEntry | undefined)[]): CauseGroup[] {
  const all = works.flatMap((work) =>
    work ? causesIn(work).map((cause) => ({ cause, cluster: clusterOf(work) })) : [],
  );
  return [...Map.groupBy(all, ({ cause }) => keyOfCause(cause)).values()]
    .flatMap((alike) => {
      const clusters = [...new Set(alike.map(({ cluster }) => cluster))].sort();
      const count = alike.reduce((sum, { cause }) => Math.min(sum + cause.count, MAX_COUNT), 0);
      return alike[0] ? { ...alike[0].cause, count, clusters, clusterCount: clusters.length } : [];
    })
    .sort((a, b) => b.clusterCount - a.clusterCount || b.count - a.count || compareText(keyOfCause(a), keyOfCause(b)))
    .slice(0, MAX_GROUPS);
}

/** The same for a stored status, which must not grow with the fleet. Undefined where there is no cause. */
export function storedCauses(works: readonly (WorkEntry | undefined)[]): CauseGroup[] | undefined {
  const groups = groupCauses(works).slice(0, MAX_CAUSES);
  if (groups.length === 0) return undefined;
  return groups.map((group) => ({ ...group, clusters: group.clusters.slice(0, MAX_NAMED_CLUSTERS) }));
}

/** One object's causes in one line: the commonest, and how many others there are. */
export function summariseCauses([first, ...others]: readonly Cause[] = []): string | undefined {
  const more = others.length > 0 ? `, and ${others.length} more ${others.length === 1 ? "cause" : "causes"}` : "";
  return first && truncate(describeCause(first), 2 * MAX_CAUSE_LENGTH) + more;
}

/** How many of a Work's pods no node will take. */
export function unschedulableIn(work: WorkEntry | undefined): number {
  if (!work?.status?.manifestStatuses?.some(({ causes }) => causes)) return 0;
  return causesIn(work).reduce((sum, { reason, count }) => (reason === "Unschedulable" ? sum + count : sum), 0);
}
