import type { Cluster } from "../../kube/api/cluster.ts";
import type { PodSet } from "../../kube/kinds/pod-sets.ts";

/** What is counted: one replica, or all the components of a workload that stays whole. */
export interface Unit {
  /** The same for all units that are alike. */
  readonly key: string;
  readonly sets: readonly PodSet[];
  readonly isWhole: boolean;
  /** The length of its sets as text. */
  readonly size: number;
}

/** How many more units fit in a cluster, beside what it runs and what has just been placed there. */
export interface Estimate {
  readonly fits: number;
  /** For people: why no more do. */
  readonly ranOut: string;
  /** Why the agent could not be asked. Absent where it has just counted node by node. */
  readonly fallback?: string | undefined;
  /** Whether the fallback is the agent's last count, and not the cluster's sum. */
  readonly isLastCount?: boolean;
}

export interface Need {
  /** Worked out only if it is used. */
  unit(): Unit;
  /** The most units that the plan could put in one cluster. */
  readonly wanted: number;
  /** False where the workload has its place already, so that the count changes nothing. */
  readonly decides: boolean;
}

export interface EstimateSource {
  /** Undefined where nobody has asked, and the cluster's sum must do. It never waits. */
  estimate(cluster: Cluster, need: Need): Estimate | undefined;
}

/** In the words that `explain` and the binding's condition use. */
export function describeEstimate({ fits, ranOut, fallback, isLastCount }: Estimate, isWhole: boolean): string {
  const [one, many] = isWhole ? ["set of its components", "sets of its components"] : ["replica", "replicas"];
  const count = `${fits || "no"} more ${fits === 1 ? one : many}`;
  const source = isLastCount ? "its agent's last count" : "the sum of its nodes";
  const basis = fallback ? `, going by ${source}, since it could not be asked: ${fallback}` : "";
  return `it has room for ${count} (${ranOut})${basis}`;
}
