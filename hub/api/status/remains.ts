import { isReady } from "../../../kube/api/cluster.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import type { Leaving } from "../../../proto/towline/v1/status.ts";
import { removalOf } from "../../model/removal.ts";
import { clusterOf, isReported, type WorkEntry } from "../../model/work.ts";
import type { Caches } from "./listing.ts";
import { leavingView } from "./parts.ts";

/** Why a Work that is being deleted has not gone. */
function whyStillThere(caches: Caches, work: WorkEntry): string {
  if (!isReady(caches.clusters.get(clusterOf(work)))) return "the cluster is not Ready";
  const applied = findCondition(work.status?.conditions, "Applied");
  return (isReported(work) && applied?.status === "False" && applied.message) || "waiting for the agent";
}

/** The copies that outlast their template's binding, each with what keeps it. */
export function remainsView(caches: Caches, works: Iterable<WorkEntry>): Leaving[] {
  return [...works]
    .flatMap((work) => {
      const removal = removalOf(work);
      if (!work.metadata.deletionTimestamp) return removal ? leavingView(work, removal) : [];
      return leavingView(work, { reason: removal?.reason ?? "Deleted", message: whyStillThere(caches, work) });
    })
    .sort((a, b) => compareText(a.cluster, b.cluster));
}
