import type { ManifestStatus } from "../../../kube/api/work.ts";
import { countReplicas } from "../../../kube/kinds/workload.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { dig } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { PlacedObject, Placement } from "../../../proto/towline/v1/status.ts";
import { manifestAt } from "../../model/outline.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { healthIn, isReported, reportedRef, specOf, templateOf, type WorkEntry } from "../../model/work.ts";
import { replicasOf } from "../../plan/replicas.ts";
import { healthView, refView, uint32 } from "./parts.ts";
import { whyNotReady } from "./symptoms.ts";

/** An answer lists objects for every cluster, so a Bundle in many clusters gets fewer for each. */
const MAX_OBJECTS = { inCluster: 10, inAll: 1_000 };

const WORST_FIRST = ["Unhealthy", "Progressing", "Unknown", "Healthy"];

/** What the member says of a hook that has failed for the Work as it is now. */
export function failedHook(work: WorkEntry | undefined): string | undefined {
  const applied = work && isReported(work) ? findCondition(work.status?.conditions, "Applied") : undefined;
  return applied?.reason === "HookFailed" ? applied.message : undefined;
}

type Hub = Pick<HubSnapshot, "content" | "interpreter">;

/** Gives the count that a workload's manifest declares for this cluster. */
function declaredCounts(hub: Hub, work: WorkEntry): (reported: ManifestStatus) => unknown {
  const { hash = "", edits = [] } = specOf(work).workload?.content ?? {};
  const content = work.objects && hub.content(templateOf(work) ?? "", hash);
  const countIn = (manifest: Manifest): unknown => {
    const rules = hub.interpreter.rulesOf(manifest);
    return rules.origins?.replicas ? replicasOf(manifest, rules) : dig(manifest, "spec", "replicas");
  };
  return (reported) => {
    const { ordinal } = reported.identifier;
    const own = edits.filter((edit) => edit.ordinal === ordinal);
    return content && countIn(manifestAt(content, ordinal, own));
  };
}

/** How a Bundle's objects fare in one cluster. What the member said of an earlier spec is left out. */
export function bundleObjects(
  hub: Hub,
  work: WorkEntry | undefined,
  clusterCount: number,
): Pick<Placement, "tally" | "objects"> {
  if (!work?.status?.tally || !isReported(work)) return { tally: undefined, objects: [] };
  const { tally, manifestStatuses = [] } = work.status;
  const declaredCount = declaredCounts(hub, work);
  const viewOf = (reported: ManifestStatus): PlacedObject => {
    const ref = reportedRef(reported);
    const [rules, health, status] = [hub.interpreter.rulesOf(ref), healthIn(reported), reported.status ?? {}];
    const count = (rules.hasPods ? declaredCount(reported) : undefined) ?? status.replicas;
    const counts = (rules.countReplicas ?? countReplicas)(
      status,
      typeof count === "number" ? count : undefined,
      health,
    );
    const replicas = counts && {
      desired: uint32(counts.desired),
      ready: uint32(counts.ready),
      updated: uint32(counts.updated),
    };
    const { observed, causes, problem } = reported;
    const error = whyNotReady({ health, observed: observed !== false, status, replicas, causes, problem }, rules);
    return { ref: refView(ref), health: healthView(health), replicas, error };
  };
  const rank = (reported: ManifestStatus): number => WORST_FIRST.indexOf(healthIn(reported));
  const shown = manifestStatuses
    .filter((each) => healthIn(each) !== "Healthy" || hub.interpreter.rulesOf(reportedRef(each)).hasPods)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, Math.min(MAX_OBJECTS.inCluster, Math.ceil(MAX_OBJECTS.inAll / clusterCount)));
  const count = (health: keyof typeof tally): number => uint32(tally[health]);
  return {
    tally: {
      healthy: count("healthy"),
      progressing: count("progressing"),
      unhealthy: count("unhealthy"),
      unknown: count("unknown"),
    },
    objects: shown.map(viewOf),
  };
}
