import type { Cluster, Taint } from "../../../kube/api/cluster.ts";
import type { Toleration } from "../../../kube/api/placement.ts";
import { isInstalledOnDemand } from "../../../kube/api/services.ts";
import { groupCheck, type Tiered } from "../../model/affinity.ts";
import { isBundle } from "../../model/bundle.ts";
import { clusterRefusal, taintRefusal, UNBOUND } from "../../model/tenancy.ts";
import { isHealthTaint } from "../failover/taints.ts";
import type { ScheduleInput, Workload } from "./model.ts";
import type { Spread } from "./spread.ts";

export interface FilterInput extends ScheduleInput {
  /** The affinity, or the affinity group, that is being tried. */
  readonly affinity: Tiered | undefined;
  readonly spread: Spread;
}

/** Says why a cluster is out, in the words that `explain` prints. Undefined lets it through. */
type Filter = (cluster: Cluster) => string | undefined;

export function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

/** The taints of ill health are failover's business, and that is opt-in. */
export function taintObstacle(
  { spec }: Cluster,
  { placement, tenancy = UNBOUND }: Pick<ScheduleInput, "placement" | "tenancy">,
): string | undefined {
  for (const taint of spec?.taints ?? []) {
    if (isHealthTaint(taint)) continue;
    if (!placement.clusterTolerations?.some((toleration) => tolerates(toleration, taint)))
      return `its taint ${taint.key}${taint.value ? `=${taint.value}` : ""}:${taint.effect} is not tolerated`;
    const refusal = taintRefusal(tenancy, taint);
    if (refusal) return refusal.message;
  }
  return undefined;
}

export function apiObstacle(
  { status }: Cluster,
  { apiVersion, kind }: Pick<Workload, "apiVersion" | "kind">,
): string | undefined {
  if (!status?.apiEnablements) return "its agent has not reported yet";
  // A Bundle is never an object in a member, and may bring the kinds that it needs.
  if (isBundle({ apiVersion, kind })) return undefined;
  if (isInstalledOnDemand({ apiVersion, kind })) return undefined;
  const api = status.apiEnablements.find(({ groupVersion }) => groupVersion === apiVersion);
  return api?.resources?.some((each) => each.kind === kind) ? undefined : `it does not serve ${kind} in ${apiVersion}`;
}

function spreadObstacle(cluster: Cluster, spread: Spread): string | undefined {
  const ungrouped = spread.find(({ groupsOf }) => groupsOf(cluster).length === 0);
  return ungrouped && `it has no ${ungrouped.by} to spread by`;
}

/** Runs the filters on one cluster, in order, and gives the reason of the first that refuses it. */
export function filterFor(input: FilterInput): (cluster: Cluster, isHolder: boolean) => string | undefined {
  const { affinity, barred, spread, tenancy = UNBOUND, workload } = input;
  const forHolders: Filter[] = [
    (cluster) => clusterRefusal(tenancy, cluster)?.message,
    ({ metadata }) => (metadata.deletionTimestamp ? "it is being unjoined" : undefined),
    groupCheck(affinity),
    ({ metadata }) => barred?.get(metadata.name),
    (cluster) => spreadObstacle(cluster, spread),
  ];
  // Neither a taint, a gap in a member's discovery nor another workload takes away what runs there.
  const forOthers: Filter[] = [
    ...forHolders,
    (cluster) => taintObstacle(cluster, input),
    (cluster) => apiObstacle(cluster, workload),
    ({ metadata }) => input.closedByPeers?.get(metadata.name),
  ];
  return (cluster, isHolder) => {
    for (const filter of isHolder ? forHolders : forOthers) {
      const why = filter(cluster);
      if (why) return why;
    }
    return undefined;
  };
}
