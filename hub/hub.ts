import { hostname } from "node:os";
import { CLUSTERS } from "../kube/api/cluster.ts";
import { HUB_NAMESPACE } from "../kube/api/keys.ts";
import { Interpreter } from "../kube/kinds/interpreter.ts";
import { messageOf } from "../kube/meta/errors.ts";
import { type Address, formatAddress } from "../kube/program/flags.ts";
import { serveProbes } from "../kube/program/probes.ts";
import { connect, ensureNamespace, type ServiceFlags, VERSION } from "../kube/program/run.ts";
import { Discovery } from "../kube/runtime/discovery.ts";
import { EventRecorder } from "../kube/runtime/events.ts";
import { Informer } from "../kube/runtime/informer.ts";
import { createLogger } from "../kube/telemetry/log.ts";
import { connectWhenUp } from "./bundled.ts";
import { keepHubInfo } from "./controllers/clusters/hub-info.ts";
import { Installation } from "./controllers/installation/controller.ts";
import { installCrds } from "./controllers/installation/crds.ts";
import { Gateway } from "./endpoint.ts";
import { refuseWorkloadRunner } from "./guard.ts";
import { Leadership } from "./leadership.ts";
import { Authority } from "./pki/authority.ts";
import { CacheSync } from "./state/cache-sync.ts";
import { Catalog } from "./state/catalog.ts";
import type { HubContext } from "./state/context.ts";
import { WorkCache } from "./state/work-cache.ts";
import { WriteScheduler } from "./state/write-scheduler.ts";

export interface HubFlags extends ServiceFlags {
  readonly listen: Address;
  readonly advertiseAddress?: Address;
  readonly tlsSan?: readonly string[];
  readonly mode: "bundled" | "external" | "host";
  readonly agentCertificateLife: number;
  readonly servingCertificateLife: number;
  readonly callsPerUser: number;
  readonly endpointGrace: number;
  readonly reconnectGrace: number;
  readonly withdrawalLimit: number;
}

const WILDCARD_HOSTS = ["", "0.0.0.0", "::"];

/** Runs one replica of the hub until `signal` ends. */
export async function runHub(flags: HubFlags, signal: AbortSignal): Promise<void> {
  const log = createLogger(flags.logLevel);
  let readiness = (): string | undefined => "starting";
  await serveProbes(flags.metricsListen, () => readiness(), signal);
  const lasting = await (flags.mode === "bundled" ? connectWhenUp(flags, log, signal) : connect(flags, "towline-hub"));
  const client = lasting.until(signal);
  const keepsTemplates = flags.mode !== "host";

  await ensureNamespace(client, HUB_NAMESPACE);
  if (keepsTemplates) await refuseWorkloadRunner(client);
  const [authority] = await Promise.all([Authority.load(client), installCrds(client, keepsTemplates)]);
  const interpreter = new Interpreter();
  const watched = {
    client,
    clusters: new Informer(client, CLUSTERS, { log }),
    works: new WorkCache(client, log, interpreter),
  };
  // Only one process can hold the port, so no two live replicas share this.
  const replica = `${hostname()}/${flags.listen.port === 0 ? process.pid : formatAddress(flags.listen)}`;
  const hub: HubContext = {
    ...watched,
    interpreter,
    caches: new CacheSync(watched),
    log,
    events: new EventRecorder(client, "towline-hub", log),
    discovery: await Discovery.start(client, log),
    withdrawalLimit: flags.withdrawalLimit,
    replica,
    writes: new WriteScheduler({ ...watched, replica }),
  };
  const [catalog] = await Promise.all([
    keepsTemplates ? Catalog.load(hub) : undefined,
    hub.clusters.synced(),
    hub.works.synced(),
  ]);
  const installation = new Installation(hub, catalog?.editableKinds);
  await installation.install();

  const leadership = new Leadership(hub, lasting, catalog, {
    keepsTemplates,
    endpointGraceMs: flags.endpointGrace,
    leaseDurationMs: flags.leaseDuration,
    reconnectGraceMs: flags.reconnectGrace,
  });
  hub.writes.start(() => leadership.isDelivering());
  const gateway = new Gateway(hub, authority, {
    agentCertificateLifeMs: flags.agentCertificateLife,
    servingCertificateLifeMs: flags.servingCertificateLife,
    callsPerSecond: flags.callsPerUser,
    catalog,
  });
  const host =
    flags.advertiseAddress?.host ?? (WILDCARD_HOSTS.includes(flags.listen.host) ? hostname() : flags.listen.host);
  const port = await gateway.listen(flags.listen, [host, ...(flags.tlsSan ?? [])]);
  const address = formatAddress(flags.advertiseAddress ?? { host, port });
  await keepHubInfo(hub, address, authority);

  readiness = () => (hub.caches.error ? messageOf(hub.caches.error) : undefined);
  log.info({ version: VERSION, address, mode: flags.mode }, "hub started");
  await Promise.all([gateway.run(), leadership.run(), installation.run(() => leadership.isLeading)]);
  log.info("hub stopped");
}
