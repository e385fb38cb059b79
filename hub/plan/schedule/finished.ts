import type { TargetCluster } from "../../../kube/api/binding.ts";
import { condition } from "../../../kube/conditions.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Relocation } from "../failover/relocate.ts";

export const FINISHED = condition("Scheduled", true, "Finished", "It has finished, and starts in no other cluster.");

/**
 * The placement of a workload that has had its one run. Whatever the scheduler would choose now, it gains no cluster.
 * Its copies hold its logs, so it keeps them, except in a cluster that it is evicted from or that leaves the fleet.
 */
export function keepFinished(hub: HubSnapshot, previous: readonly TargetCluster[], fresh: Relocation): Relocation {
  const targets = previous.filter(({ name }) => {
    const cluster = hub.cluster(name);
    return cluster && !cluster.metadata.deletionTimestamp && !fresh.evicted.has(name);
  });
  const kept = new Set(targets.map(({ name }) => name));
  const others = hub.clusters().flatMap(({ metadata: { name } }) => (kept.has(name) ? [] : name));
  const passedOver = new Map(
    others.sort().map((name) => [name, fresh.passedOver.get(name) ?? "the workload has finished"]),
  );
  // No replacement is coming, so there is nothing for an evicted copy to wait for.
  return { ...fresh, targets, passedOver, tasks: [] };
}
