import { CLUSTERS, type Cluster } from "../../../kube/api/cluster.ts";
import {
  clusterNameProblem,
  clusterOfNamespace,
  executionNamespace,
  Finalizer,
  Label,
} from "../../../kube/api/keys.ts";
import { hasUnlistedTasks } from "../../../kube/api/scheduling.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { condition } from "../../../kube/meta/conditions.ts";
import { hasStatus, messageOf } from "../../../kube/meta/errors.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { setFinalizer } from "../../../kube/runtime/finalizers.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Uses } from "../../state/state.ts";
import { DEPARTURE_BATCH_MS } from "../../timings.ts";
import { disconnectedStatus, writeClusterStatus } from "./status.ts";
import { unjoin } from "./unjoin.ts";

/** This folder sees a Cluster through its life on the hub: joining, the status of its connection, and unjoining. */

type Ports = Uses<"clusters" | "works" | "interpreter" | "catalog" | "caches" | "watches">;

async function join(hub: Ports, cluster: Cluster, namespaces: Informer<Manifest>): Promise<void> {
  const { name } = cluster.metadata;
  const notReady = (reason: string, message: string): Promise<void> =>
    writeClusterStatus(hub, cluster, disconnectedStatus(cluster.status, condition("Ready", false, reason, message)));
  const problem = clusterNameProblem(name);
  if (problem) return notReady("InvalidCluster", `This Cluster can have no execution namespace: its name ${problem}.`);

  await setFinalizer(hub.client, CLUSTERS, cluster, Finalizer.cluster, true);
  if (!namespaces.get(executionNamespace(name))) {
    try {
      const metadata = { name: executionNamespace(name), labels: { [Label.cluster]: name } };
      namespaces.absorb(await hub.client.create(NAMESPACES, { metadata }));
    } catch (error) {
      const note = { type: "Warning", reason: "CreateExecutionSpaceFailed", message: messageOf(error) } as const;
      if (!hasStatus(error, 409)) hub.events.record(cluster, note);
      throw error;
    }
  }
  if (!cluster.spec?.registrationId) await notReady("NotEnrolled", "No agent has enrolled under this name.");
}

/** Gives each Cluster its finalizer and its execution namespace, and sees a deleted one out. */
export async function runClusterLifecycle(hub: Ports): Promise<void> {
  const { client, log, clusters, works, catalog, watches } = hub;
  const namespaces = new Informer(client, NAMESPACES, { log, watches });
  await namespaces.synced();
  const controller = new Controller({
    name: "cluster",
    workers: 4,
    log,
    async reconcile(name) {
      // A restore may have undone an unjoin that the cache still shows.
      await hub.caches.waitForSync(client.signal);
      const cluster = clusters.get(name);
      if (cluster?.metadata.deletionTimestamp) await unjoin(hub, cluster, namespaces.get(executionNamespace(name)));
      else if (cluster) await join(hub, cluster, namespaces);
    },
  });
  clusters.subscribe((cluster) => cluster && controller.add(cluster.metadata.name), client.signal);
  namespaces.subscribe((after, before) => {
    const name = clusterOfNamespace(latest(after, before).metadata.name);
    if (name) controller.add(name);
  }, client.signal);
  works.subscribe((after, before) => {
    const name = clusterOfNamespace(latest(after, before).metadata.namespace);
    if (name && clusters.get(name)?.metadata.deletionTimestamp) controller.addAfter(name, DEPARTURE_BATCH_MS);
  }, client.signal);
  catalog?.bindings.subscribe((_, before) => {
    const { clusters: targets = [], gracefulEvictionTasks: tasks = [] } = before?.spec ?? {};
    const concerned =
      before && hasUnlistedTasks(before.spec)
        ? clusters.list().map(({ metadata }) => metadata.name)
        : [...targets.map((each) => each.name), ...tasks.map((each) => each.fromCluster)];
    for (const name of concerned) {
      if (clusters.get(name)?.metadata.deletionTimestamp) controller.addAfter(name, DEPARTURE_BATCH_MS);
    }
  }, client.signal);
  await controller.run(client.signal);
}
