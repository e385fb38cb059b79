import { isReady } from "../../../kube/api/cluster.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { LEASES } from "../../../kube/client/builtin.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import { FOLLOWER_LEASE_PREFIX } from "../../state/replicas.ts";
import type { Uses } from "../../state/state.ts";
import { AGENTS_RETURNING_MS, REPLICA_CHECK_MS, REPLICA_SILENCE_MS } from "../../timings.ts";
import { contendedStatus, disconnectedStatus, UNREACHABLE, writeClusterStatus } from "./status.ts";

/** Each replica speaks for the clusters whose streams it holds. The leader speaks for those of a replica that died. */
export async function runClusterMonitor(hub: Uses<"clusters" | "replica">): Promise<void> {
  const { client, log, clusters } = hub;
  const leases = new Informer(client, LEASES, { log, namespace: HUB_NAMESPACE });
  const heardAtMs = new Map<string, number>();
  let listeningSinceMs = Date.now();
  leases.subscribe((lease) => {
    if (lease?.spec.holderIdentity) heardAtMs.set(lease.spec.holderIdentity, Date.now());
  }, client.signal);
  const movedAtMs = new Map<string, number>();
  clusters.subscribe((after, before) => {
    const [from, to] = [before, after].map((cluster) => cluster?.status?.connection?.replica);
    if (from && to && from !== to) movedAtMs.set(from, Date.now());
  }, client.signal);

  const isDead = (replica = ""): boolean =>
    replica !== hub.replica &&
    !movedAtMs.has(replica) &&
    Math.max(heardAtMs.get(replica) ?? 0, listeningSinceMs) + REPLICA_SILENCE_MS < Date.now();

  const reconcile = async (): Promise<{ afterMs: number }> => {
    // Silence says nothing while we cannot hear.
    if (!leases.hasSynced || leases.error) listeningSinceMs = Date.now();
    for (const [replica, atMs] of movedAtMs) if (atMs + AGENTS_RETURNING_MS < Date.now()) movedAtMs.delete(replica);
    const abandoned = clusters
      .list()
      .filter(({ status }) => (status?.connection || isReady({ status })) && isDead(status?.connection?.replica));
    await forEachOrThrow(abandoned, 4, (cluster) =>
      writeClusterStatus(hub, cluster, disconnectedStatus(cluster.status, UNREACHABLE)),
    );
    for (const cluster of clusters.list()) {
      const { contender } = cluster.status ?? {};
      if (contender && isDead(contender.replica))
        await writeClusterStatus(hub, cluster, contendedStatus(cluster.status, undefined));
    }
    for (const { metadata, spec } of leases.list()) {
      if (metadata.name.startsWith(FOLLOWER_LEASE_PREFIX) && isDead(spec.holderIdentity))
        await client.delete(LEASES, metadata);
    }
    for (const replica of heardAtMs.keys()) if (isDead(replica)) heardAtMs.delete(replica);
    return { afterMs: REPLICA_CHECK_MS };
  };
  const controller = new Controller({ name: "cluster-monitor", workers: 1, log, reconcile });
  controller.addAfter("all", REPLICA_CHECK_MS);
  await controller.run(client.signal);
}
