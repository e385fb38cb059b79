import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import type { Placement, StaticWeights } from "../../../kube/api/placement.ts";
import { compareText } from "../../../kube/objects.ts";
import { affinityMismatch } from "./affinity.ts";
import { webster } from "./webster.ts";

export interface Workload {
  readonly apiVersion: string;
  readonly kind: string;
  readonly uid: string;
  /** Undefined for a kind without replicas. */
  readonly replicas: number | undefined;
}

export interface ScheduleInput {
  readonly workload: Workload;
  readonly placement: Placement;
  readonly clusters: readonly Cluster[];
  /** Where it is now. */
  readonly previous: readonly TargetCluster[];
}

export interface Schedule {
  /** By name. Undefined where nothing fits: that is not "nowhere", and the last placement stands. */
  readonly targets: TargetCluster[] | undefined;
  /** Why each other cluster was not chosen. */
  readonly passedOver: ReadonlyMap<string, string>;
}

function serves({ status }: Cluster, { apiVersion, kind }: Workload): boolean {
  const api = status?.apiEnablements?.find(({ groupVersion }) => groupVersion === apiVersion);
  return api?.resources?.some((resource) => resource.kind === kind) ?? false;
}

function unfitness(cluster: Cluster, { workload, placement, previous }: ScheduleInput): string | undefined {
  if (cluster.metadata.deletionTimestamp) return "it is being unjoined";
  const mismatch = affinityMismatch(cluster, placement.clusterAffinity);
  // A gap in a member's discovery must not take away what runs there.
  if (mismatch || previous.some(({ name }) => name === cluster.metadata.name)) return mismatch;
  if (!cluster.status?.apiEnablements) return "its agent has not reported yet";
  return serves(cluster, workload) ? undefined : `it does not serve ${workload.kind} in ${workload.apiVersion}`;
}

/** A cluster's weight is the largest that fits it. Where none has any, all are equal. */
function staticWeights(clusters: readonly Cluster[], list: StaticWeights = []): Map<string, number> {
  const weighted = clusters.flatMap((cluster) => {
    const fitting = list.filter(({ targetCluster }) => !affinityMismatch(cluster, targetCluster));
    return fitting.length > 0
      ? [[cluster.metadata.name, Math.max(...fitting.map(({ weight }) => weight))] as const]
      : [];
  });
  return new Map(weighted.length > 0 ? weighted : clusters.map(({ metadata }) => [metadata.name, 1]));
}

function assign(fit: readonly Cluster[], { workload, placement, previous }: ScheduleInput): TargetCluster[] {
  const { replicas, uid } = workload;
  const strategy = placement.replicaScheduling;
  if (replicas === undefined || !strategy || strategy.replicaSchedulingType === "Duplicated") {
    return fit.map(({ metadata }) => ({ name: metadata.name, replicas }));
  }
  const shares = webster(replicas, staticWeights(fit, strategy.weightPreference?.staticWeightList), uid);
  const targets = [...shares].map(([name, share]) => ({ name, replicas: share }));
  if (replicas > 0) return targets.filter((target) => target.replicas > 0);
  // Scaling to zero is not deleting: the objects stay where they are.
  const staying = targets.filter((target) => previous.some(({ name }) => name === target.name));
  return staying.length > 0 ? staying : targets;
}

/** Where a workload should be. */
export function schedule(input: ScheduleInput): Schedule {
  const passedOver = new Map<string, string>();
  const fit = input.clusters.filter((cluster) => {
    const why = unfitness(cluster, input);
    if (why) passedOver.set(cluster.metadata.name, why);
    return !why;
  });
  const targets = fit.length > 0 ? assign(fit, input).sort((a, b) => compareText(a.name, b.name)) : undefined;
  return { targets, passedOver };
}
