import type { Health } from "../../kube/api/schema.ts";
import { isTrue } from "../../kube/conditions.ts";
import { isReported, type WorkEntry } from "./cache.ts";

/** How a template's copy fares. Unknown until the member has applied the Work as it is now, and seen the result. */
export function reportedHealth(work: WorkEntry | undefined): Health {
  if (!work || work.metadata.deletionTimestamp || !isReported(work)) return "Unknown";
  const [manifest] = work.status?.manifestStatuses ?? [];
  return (isTrue(work.status?.conditions, "Applied") && manifest?.observed !== false && manifest?.health) || "Unknown";
}
