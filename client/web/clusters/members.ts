import type { Cluster, Workload } from "../../index.ts";
import { clusterState, placementState, type State } from "../components/health.ts";
import type { Live } from "../hub/index.ts";

/** A cluster, with what the list of workloads says about it. */
export interface Member extends Cluster {
  readonly state: State;
  /** Those that are placed in it, or have yet to leave. Undefined while they are not known. */
  readonly workloads: number | undefined;
  readonly failing: number;
}

export function membersOf(clusters: readonly Cluster[], workloads: Live<Workload>): Member[] {
  const tallies = new Map(clusters.map(({ name }) => [name, { all: 0, failing: 0 }]));
  for (const { placements, leaving } of workloads.items) {
    for (const placement of placements) {
      const tally = tallies.get(placement.cluster);
      if (tally) tally.all++;
      if (tally && placementState(placement).tone === "bad") tally.failing++;
    }
    for (const { cluster } of leaving) {
      const tally = tallies.get(cluster);
      if (tally && !placements.some((each) => each.cluster === cluster)) tally.all++;
    }
  }
  return clusters.map((cluster) => {
    const { all, failing = 0 } = tallies.get(cluster.name) ?? {};
    const count = workloads.state === "ready" ? all : undefined;
    // Someone who sees only some namespaces cannot tell that a cluster is empty.
    const state = clusterState(cluster, count === 0 && !workloads.namespaces);
    // A cluster that has never reported has nothing that could be out of date.
    const stale = cluster.kubernetesVersion ? cluster.stale : undefined;
    return { ...cluster, stale, state, workloads: count, failing };
  });
}
