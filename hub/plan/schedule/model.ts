import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import { shortHash } from "../../../kube/api/names.ts";
import type { Placement } from "../../../kube/api/placement.ts";
import type { Amounts } from "../../../kube/kinds/requests.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import type { Tenancy } from "../../model/tenancy.ts";
import type { Sizing } from "./sizing.ts";

export interface Workload {
  readonly apiVersion: string;
  readonly kind: string;
  readonly uid: string;
  /** Undefined for a kind without replicas. */
  readonly replicas: number | undefined;
  /** What one replica asks for. May be empty. */
  readonly requests: Amounts;
  /** Absent where only `requests` and the clusters' sums are known. */
  readonly sizing?: Sizing | undefined;
  /** Why its replicas must all be in one cluster, if they must. */
  readonly indivisible?: string | undefined;
  /** The most clusters that a division can give something to do. */
  readonly maxParts?: number | undefined;
}

export interface ScheduleInput {
  readonly workload: Workload;
  readonly placement: Placement;
  readonly clusters: readonly Cluster[];
  /** What the workload's Tenants allow. Absent means anything. */
  readonly tenancy?: Tenancy;
  /** Clusters that are out even if the workload is there now, each with the reason. */
  readonly barred?: ReadonlyMap<string, string>;
  /** Clusters that `workloadAffinity` keeps it from entering, each with the reason. */
  readonly closedByPeers?: ReadonlyMap<string, string> | undefined;
  /** Where it is now. */
  readonly previous: readonly TargetCluster[];
  /** The group of `clusterAffinities` that gave `previous`. */
  readonly previousAffinity?: string;
  /** Whether `placement` differs from the one that gave `previous`. */
  readonly placementChanged: boolean;
  /** With `placementChanged`: under dynamic weights, replicas move although they fit where they are. */
  readonly afresh?: boolean;
  /** Clusters that keep their replicas but get no more by capacity, each with the reason. */
  readonly full?: ReadonlyMap<string, string>;
}

export interface Schedule {
  /** By name. Undefined where nothing fits: that is not "nowhere", and the last placement stands. */
  readonly targets: TargetCluster[] | undefined;
  /** The group of `clusterAffinities` that the targets come from. */
  readonly affinityName?: string;
  /** Why each cluster that is not a target was not chosen. */
  readonly passedOver: ReadonlyMap<string, string>;
  /** The overall cause, where `targets` is undefined. */
  readonly problem?: string;
}

/** A cluster that may take the workload. */
export interface Candidate {
  readonly name: string;
  readonly cluster: Cluster;
  /** Whether the workload is there now, with or without replicas. */
  readonly holder: boolean;
  /** The replicas that it has now. */
  readonly held: number;
  /** How many more fit. 0 in the modes that do not read capacity. */
  readonly spare: number;
  /** Its static weight. 1 in the modes that have none. */
  readonly weight: number;
  readonly lot: string;
}

/** Replicas by cluster name. */
export type Shares = ReadonlyMap<string, number>;

/** The clusters that the spread constraints let in, and the targets among them; or why there are none. */
export type Division = { readonly pool: readonly Candidate[]; readonly shares: Shares } | { readonly problem: string };

export type Mode = "Duplicated" | "Static" | "Dynamic" | "Aggregated";

export function modeOf({ replicaScheduling: strategy }: Placement): Mode {
  if (!strategy || strategy.replicaSchedulingType === "Duplicated") return "Duplicated";
  if (strategy.replicaDivisionPreference === "Aggregated") return "Aggregated";
  return strategy.weightPreference?.dynamicWeight ? "Dynamic" : "Static";
}

/** Whether the placement divides replicas by the clusters' free capacity. */
export function needsCapacity(placement: Placement): boolean {
  const mode = modeOf(placement);
  return mode === "Dynamic" || mode === "Aggregated";
}

/** Higher is better. */
export type Score = (candidate: Candidate) => number;

export const holding: Score = ({ holder }) => Number(holder);
/** The most replicas that a cluster can have. */
export const room: Score = ({ held, spare }) => held + spare;

/** A cluster's place in an order that differs for each workload, so that no cluster wins every tie in the fleet. */
export function drawLot(uid: string, cluster: string): string {
  return shortHash(`${uid}/${cluster}`);
}

/** Best first, by each score in turn and then by lot. The order given does not matter. */
export function rank(candidates: readonly Candidate[], ...scores: Score[]): Candidate[] {
  return candidates.toSorted((a, b) => {
    for (const score of scores) {
      const lead = score(b) - score(a);
      if (lead !== 0) return lead;
    }
    return compareText(a.lot, b.lot);
  });
}
