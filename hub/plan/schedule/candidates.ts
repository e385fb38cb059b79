import type { Cluster, Taint } from "../../../kube/api/cluster.ts";
import type { ClusterAffinity, Toleration } from "../../../kube/api/placement.ts";
import { isHealthTaint } from "../failover/taints.ts";
import { affinityCheck } from "./affinity.ts";
import { spareCapacity } from "./capacity.ts";
import { type Candidate, modeOf, needsCapacity, type ScheduleInput, type Workload } from "./model.ts";
import { drawLot } from "./rank.ts";
import type { Spread } from "./spread.ts";
import { weightLookup } from "./weights.ts";

export interface Screening {
  readonly candidates: readonly Candidate[];
  /** Why each other cluster is out, and why a candidate has no room where that is so. */
  readonly reasons: Map<string, string>;
}

export function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

/** The taints of ill health are failover's business, and that is opt-in. */
function taintObstacle({ spec }: Cluster, tolerations: readonly Toleration[] = []): string | undefined {
  const taint = spec?.taints?.find(
    (each) => !isHealthTaint(each) && !tolerations.some((toleration) => tolerates(toleration, each)),
  );
  return taint && `its taint ${taint.key}${taint.value ? `=${taint.value}` : ""}:${taint.effect} is not tolerated`;
}

function apiObstacle({ status }: Cluster, { apiVersion, kind }: Workload): string | undefined {
  if (!status?.apiEnablements) return "its agent has not reported yet";
  const api = status.apiEnablements.find(({ groupVersion }) => groupVersion === apiVersion);
  return api?.resources?.some((each) => each.kind === kind) ? undefined : `it does not serve ${kind} in ${apiVersion}`;
}

/** A cluster's weight is the largest that fits it. Where none has any, all are equal. */
function weigh(screening: Screening, { placement }: ScheduleInput): Screening {
  const list = placement.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  const weightOf = weightLookup(list.toSorted((a, b) => b.weight - a.weight));
  const weighed = screening.candidates.map((candidate) => ({ ...candidate, weight: weightOf(candidate.cluster) }));
  const candidates = weighed.filter(({ weight }) => weight > 0);
  if (candidates.length === 0) return screening;
  const { reasons } = screening;
  for (const { name, weight } of weighed) if (weight === 0) reasons.set(name, "staticWeightList gives it no weight");
  return { candidates, reasons };
}

/** Finds the clusters that may take the workload, each judged alone. */
export function screen(input: ScheduleInput, affinity: ClusterAffinity | undefined, spread: Spread): Screening {
  const { workload, placement } = input;
  const previous = new Map(input.previous.map(({ name, replicas = 0 }) => [name, replicas]));
  const mismatch = affinityCheck(affinity);
  const readsCapacity = Boolean(workload.replicas) && needsCapacity(placement);
  const candidates: Candidate[] = [];
  const reasons = new Map<string, string>();
  for (const cluster of input.clusters) {
    const { name, deletionTimestamp } = cluster.metadata;
    const holder = previous.has(name);
    const taint = taintObstacle(cluster, placement.clusterTolerations);
    const ungrouped = spread.find(({ groupsOf }) => groupsOf(cluster).length === 0);
    const obstacle =
      (deletionTimestamp ? "it is being unjoined" : undefined) ??
      mismatch(cluster) ??
      input.barred?.get(name) ??
      (ungrouped && `it has no ${ungrouped.by} to spread by`) ??
      // Neither a taint nor a gap in a member's discovery takes away what runs there.
      (holder ? undefined : (taint ?? apiObstacle(cluster, workload)));
    if (obstacle) {
      reasons.set(name, obstacle);
      continue;
    }
    const spare = readsCapacity && !taint ? spareCapacity(cluster, workload.requests) : undefined;
    const shortage = readsCapacity ? (taint ?? spare?.shortage) : undefined;
    if (shortage) reasons.set(name, shortage);
    const lot = drawLot(workload.uid, name);
    candidates.push({
      name,
      cluster,
      holder,
      held: previous.get(name) ?? 0,
      spare: spare?.replicas ?? 0,
      weight: 1,
      lot,
    });
  }
  const screening = { candidates, reasons };
  return workload.replicas !== undefined && modeOf(placement) === "Static" ? weigh(screening, input) : screening;
}
