import { runWorkFinalizers } from "../../hub/controllers/work-finalizers/controller.ts";
import { ReportWriter } from "../../hub/gateway/report-writer.ts";
import { Streams } from "../../hub/gateway/streams.ts";
import { crdName } from "../../hub/state/cascade.ts";
import { type HubState, type Io, type Settings, startState } from "../../hub/state/state.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import { CRDS, EVENTS, NAMESPACES, SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { EventRecorder } from "../../kube/runtime/events.ts";
import type { MemoryObjects } from "./memory/objects.ts";
import { enrolmentOf, type Network } from "./network.ts";
import { log } from "./trace.ts";

/** What a hub without templates needs served. */
export const HUB_KINDS: readonly Resource[] = [WORKS, CLUSTERS, EVENTS, CRDS, NAMESPACES, SECRETS];

const WITHOUT_TEMPLATES = { keepsTemplates: false, withdrawalLimit: 20 };

function startReplica(client: KubeClient, settings: Settings): Promise<Io & HubState> {
  return startState({ client, log, events: new EventRecorder(client, "towline-hub", log) }, settings);
}

function serveStreams(hub: Io & HubState, networks: readonly Network[]): Promise<unknown> {
  hub.writes.start(() => false);
  const reports = new ReportWriter(hub);
  const streams = new Streams(hub, reports);
  for (const network of networks) network.listen(streams, hub.client.signal);
  return Promise.all([reports.run(), streams.run().then(() => streams.close())]);
}

/** Starts the parts of a hub replica that carry Works to agents and statuses back. */
export async function startHub(
  client: KubeClient,
  networks: readonly Network[],
  settings: Omit<Settings, "replica"> = WITHOUT_TEMPLATES,
): Promise<{ hub: Io & HubState; running: Promise<unknown> }> {
  const hub = await startReplica(client, { replica: "hub", ...settings });
  return { hub, running: Promise.all([serveStreams(hub, networks), runWorkFinalizers(hub)]) };
}

/** The same in two replicas. The follower has the streams, and caches a cluster's Works only while it serves it. */
export async function startTwoReplicas(
  client: KubeClient,
  networks: readonly Network[],
): Promise<{ running: Promise<unknown> }> {
  const start = (replica: string): Promise<Io & HubState> => startReplica(client, { replica, ...WITHOUT_TEMPLATES });
  const [leader, follower] = await Promise.all([start("leader"), start("hub")]);
  const allWorks = new AbortController();
  await follower.works.hold(undefined, allWorks.signal);
  allWorks.abort();
  return { running: Promise.all([serveStreams(follower, networks), runWorkFinalizers(leader)]) };
}

/** Writes what installation and enrolment leave on the hub. */
export function furnishHub(objects: MemoryObjects, clusters: readonly string[]): void {
  for (const resource of objects.resources) if ("schema" in resource) objects.install(CRDS, crdName(resource));
  for (const cluster of clusters) {
    objects.install(NAMESPACES, executionNamespace(cluster));
    objects.install(CLUSTERS, cluster, { spec: enrolmentOf(cluster) });
  }
}
