import type { HubContext } from "../../hub/context.ts";
import { runWorkFinalizers } from "../../hub/controllers/work-finalizers/controller.ts";
import { ReportWriter } from "../../hub/gateway/report-writer.ts";
import { Streams } from "../../hub/gateway/streams.ts";
import { crdName } from "../../hub/state/accidents.ts";
import { watchWorks } from "../../hub/state/work-cache.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import { CRDS, EVENTS, NAMESPACES } from "../../kube/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { EventRecorder } from "../../kube/events.ts";
import { Informer } from "../../kube/informer.ts";
import { createLogger } from "../../kube/program/log.ts";
import type { Resource } from "../../kube/resources.ts";
import type { Backup } from "./backups.ts";
import { memoryMember, rollOutDeployments, startAgent } from "./memory/member.ts";
import { MemoryObjects } from "./memory/objects.ts";
import { AGENT, MEMBER_ID, Network } from "./network.ts";
import { Oracle } from "./oracle.ts";
import { Process } from "./process.ts";
import type { Random } from "./random.ts";
import { Trace } from "./trace.ts";
import { CALM, type Surroundings } from "./weather.ts";

const log = createLogger("silent");

/** The parts of a hub replica that carry Works to agents and statuses back. */
async function startHub(client: KubeClient, network: Network): Promise<{ running: Promise<unknown> }> {
  const hub: HubContext = {
    client,
    log,
    events: new EventRecorder(client, "towline-hub", log),
    discovery: await Discovery.start(client, log),
    clusters: new Informer(client, CLUSTERS, { log }),
    works: watchWorks(client, log),
    replica: "hub",
    withdrawalLimit: 20,
  };
  await Promise.all([hub.clusters.synced(), hub.works.synced()]);
  const reports = new ReportWriter(hub, () => false);
  const streams = new Streams(hub, reports);
  network.listen(streams, client.signal);
  return { running: Promise.all([reports.run(), streams.run(), runWorkFinalizers(hub)]) };
}

/** What installation and enrolment leave on the hub. */
function furnish(objects: MemoryObjects): void {
  const create = ({ apiVersion, kind }: Resource, name: string, spec?: object): unknown =>
    objects.create({ apiVersion, kind, metadata: { name }, spec }, "installer");
  for (const resource of [WORKS, CLUSTERS]) create(CRDS, crdName(resource));
  create(NAMESPACES, executionNamespace(AGENT.cluster));
  create(CLUSTERS, AGENT.cluster, { id: MEMBER_ID, registrationId: AGENT.registrationId });
}

/** One hub and one member, joined and running. */
export class World implements Surroundings {
  readonly random: Random;
  readonly trace = new Trace();
  weather = CALM;
  readonly hubObjects = new MemoryObjects("hub", [WORKS, CLUSTERS, EVENTS, CRDS, NAMESPACES]);
  readonly memberObjects = memoryMember(AGENT.cluster);
  readonly oracle = new Oracle(this.memberObjects, this.trace);
  readonly network = new Network(this);
  readonly backups: Backup[] = [];
  readonly hub: Process;
  readonly agent: Process;

  constructor(random: Random) {
    this.random = random;
    furnish(this.hubObjects);
    rollOutDeployments(this.memberObjects, () => random.delayMs(3_000));
    this.hub = new Process("hub", this, this.hubObjects, (client) => startHub(client, this.network));
    this.agent = new Process("agent", this, this.memberObjects, async (client) => {
      const { member, running } = await startAgent(client, AGENT.cluster, log);
      return { running: Promise.all([running, this.network.dial(member, client.signal)]) };
    });
  }
}
