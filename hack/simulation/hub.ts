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

/** Starts the parts of a hub replica that carry Works to agents and statuses back. */
export async function startHub(
  client: KubeClient,
  networks: readonly Network[],
  settings: Omit<Settings, "replica"> = { keepsTemplates: false, withdrawalLimit: 20 },
): Promise<{ hub: Io & HubState; running: Promise<unknown> }> {
  const io = { client, log, events: new EventRecorder(client, "towline-hub", log) };
  const hub = await startState(io, { replica: "hub", ...settings });
  hub.writes.start(() => false);
  const reports = new ReportWriter(hub);
  const streams = new Streams(hub, reports);
  for (const network of networks) network.listen(streams, client.signal);
  return { hub, running: Promise.all([reports.run(), streams.run(), runWorkFinalizers(hub)]) };
}

/** Writes what installation and enrolment leave on the hub. */
export function furnishHub(objects: MemoryObjects, clusters: readonly string[]): void {
  for (const resource of objects.resources) if ("schema" in resource) objects.install(CRDS, crdName(resource));
  for (const cluster of clusters) {
    objects.install(NAMESPACES, executionNamespace(cluster));
    objects.install(CLUSTERS, cluster, { spec: enrolmentOf(cluster) });
  }
}
