import { isReady } from "../../../kube/api/cluster.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { LEASES } from "../../../kube/client/builtin.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import { FOLLOWER_LEASE_PREFIX } from "../../state/replicas.ts";
import type { Uses } from "../../state/state.ts";
import { REPLICA_CHECK_MS } from "../../timings.ts";
import { Liveness } from "./liveness.ts";
import { contendedStatus, disconnectedStatus, UNREACHABLE, writeClusterStatus } from "./status.ts";

/** Each replica speaks for the clusters whose streams it holds. The leader speaks for those of a replica that died. */
export async function runClusterMonitor(hub: Uses<"clusters" | "replica">): Promise<void> {
  const { client, log, clusters } = hub;
  const leases = new Informer(client, LEASES, { log, namespace: HUB_NAMESPACE });
  const liveness = new Liveness(performance.now());
  leases.subscribe((lease) => {
    if (lease?.spec.holderIdentity) liveness.noteRenewal(lease.spec.holderIdentity, performance.now());
  }, client.signal);
  clusters.follow(
    (after, before) => liveness.noteCluster(after?.status, before?.status, performance.now()),
    client.signal,
  );
  const isDead = (replica = ""): boolean => replica !== hub.replica && liveness.isDead(replica, performance.now());

  const reconcile = async (): Promise<{ afterMs: number }> => {
    if (!leases.hasSynced || leases.error) liveness.noteDeafness(performance.now());
    const abandoned = clusters
      .list()
      .filter(({ status }) => (status?.connection || isReady({ status })) && isDead(status?.connection?.replica));
    await forEachOrThrow(abandoned, 4, async (cluster) => {
      // Thousands of writes take long, and the agents may be returning meanwhile.
      if (!isDead(cluster.status?.connection?.replica)) return;
      await writeClusterStatus(hub, cluster, disconnectedStatus(cluster.status, UNREACHABLE));
    });
    for (const cluster of clusters.list()) {
      const { contender } = cluster.status ?? {};
      if (contender && isDead(contender.replica))
        await writeClusterStatus(hub, cluster, contendedStatus(cluster.status, undefined));
    }
    for (const { metadata, spec } of leases.list()) {
      if (metadata.name.startsWith(FOLLOWER_LEASE_PREFIX) && isDead(spec.holderIdentity))
        await client.delete(LEASES, metadata);
    }
    liveness.forgetDead(performance.now());
    return { afterMs: REPLICA_CHECK_MS };
  };
  const controller = new Controller({ name: "cluster-monitor", workers: 1, log, reconcile });
  controller.addAfter("all", REPLICA_CHECK_MS);
  await controller.run(client.signal);
}
