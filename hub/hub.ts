import { hostname } from "node:os";
import { HUB_NAMESPACE } from "../kube/api/keys.ts";
import type { KubeClient } from "../kube/client/client.ts";
import { messageOf } from "../kube/meta/errors.ts";
import { type Address, formatAddress } from "../kube/program/flags.ts";
import { serveProbes } from "../kube/program/probes.ts";
import { type BeforeStop, connect, ensureNamespace, type ServiceFlags, VERSION } from "../kube/program/run.ts";
import { EventRecorder } from "../kube/runtime/events.ts";
import { createLogger, type Logger } from "../kube/telemetry/log.ts";
import { connectWhenUp, trackClientCertificate } from "./bundled.ts";
import { keepHubInfo } from "./controllers/clusters/join.ts";
import { Installation } from "./controllers/installation/controller.ts";
import { installCrds } from "./controllers/installation/crds.ts";
import { Gateway } from "./endpoint.ts";
import { refuseWorkloadRunner } from "./guard.ts";
import { Leadership } from "./leadership.ts";
import { Authority } from "./pki/authority.ts";
import { runBetweenRestores } from "./restores.ts";
import { startState } from "./state/state.ts";

export interface HubFlags extends ServiceFlags {
  readonly listen: Address;
  readonly advertiseAddress?: Address;
  readonly tlsSan?: readonly string[];
  readonly image?: string;
  readonly agentChart?: string;
  readonly etcdQuota?: number;
  readonly mode: "bundled" | "external" | "host";
  readonly agentCertificateLife: number;
  readonly servingCertificateLife: number;
  readonly callsPerUser: number;
  readonly autoscalerPeriod: number;
  readonly endpointGrace: number;
  readonly reconnectGrace: number;
  readonly withdrawalLimit: number;
  readonly tenancy: "optional" | "required";
  readonly serviceImports: "manual" | "automatic";
}

/** A replica that has started. */
interface Serving {
  whyUnready(): string | undefined;
  handOver(): Promise<void>;
}

const WILDCARD_HOSTS = ["", "0.0.0.0", "::"];

/**
 * Runs one replica of the hub until `signal` ends. The files at the top of this folder only wire it up: every replica
 * keeps the caches (state/) and serves gRPC (endpoint.ts), and the leader also runs the controllers (leadership.ts).
 */
export async function runHub(flags: HubFlags, signal: AbortSignal, beforeStop: BeforeStop): Promise<void> {
  const log = createLogger(flags.logLevel);
  let readiness = (): string | undefined => "starting";
  await serveProbes(flags.metricsListen, () => readiness(), signal);
  const lasting = await (flags.mode === "bundled" ? connectWhenUp(flags, log, signal) : connect(flags, "towline-hub"));
  if (flags.mode === "bundled") await trackClientCertificate(flags);
  const client = lasting.until(signal);
  await ensureNamespace(client, HUB_NAMESPACE);
  await runBetweenRestores(client, log, {
    serve: (own, started) =>
      serve(flags, { client: own, lasting, log }, ({ whyUnready, handOver }) => {
        readiness = whyUnready;
        beforeStop(() => {
          readiness = () => "stopping";
          return handOver();
        });
        started();
      }),
    onPause() {
      readiness = () => "paused until towline restore has finished";
    },
  });
}

async function serve(
  flags: HubFlags,
  { client, lasting, log }: { client: KubeClient; lasting: KubeClient; log: Logger },
  onStarted: (serving: Serving) => void,
): Promise<void> {
  const keepsTemplates = flags.mode !== "host";
  if (keepsTemplates) await refuseWorkloadRunner(client);
  const [authority] = await Promise.all([Authority.load(client), installCrds(client, keepsTemplates)]);
  const io = { client, log, events: new EventRecorder(client, "towline-hub", log) };
  // Only one process can hold the port, so no two live replicas share this.
  const replica = `${hostname()}/${flags.listen.port === 0 ? process.pid : formatAddress(flags.listen)}`;
  const requiresTenant = flags.tenancy === "required";
  const hub = await startState(io, {
    keepsTemplates,
    replica,
    requiresTenant,
    withdrawalLimit: flags.withdrawalLimit,
    automaticImports: flags.serviceImports === "automatic",
  });
  const installation = new Installation(hub);
  await installation.install();

  const leadership: Leadership = new Leadership(hub, lasting, {
    askLoad: (cluster, question, signal) => gateway.agents.askOnce(cluster, "load", question, signal),
    autoscalerPeriodMs: flags.autoscalerPeriod,
    endpointGraceMs: flags.endpointGrace,
    leaseDurationMs: flags.leaseDuration,
    reconnectGraceMs: flags.reconnectGrace,
  });
  hub.writes.start(() => leadership.isDelivering());
  const gateway = new Gateway(hub, authority, {
    agentCertificateLifeMs: flags.agentCertificateLife,
    servingCertificateLifeMs: flags.servingCertificateLife,
    callsPerSecond: flags.callsPerUser,
    leaderAddress: () => leadership.leaderAddress,
  });
  const host =
    flags.advertiseAddress?.host ?? (WILDCARD_HOSTS.includes(flags.listen.host) ? hostname() : flags.listen.host);
  const { port, forPeers } = await gateway.listen(flags.listen, [host, ...(flags.tlsSan ?? [])]);
  const address = formatAddress(flags.advertiseAddress ?? { host, port });
  const { image, agentChart, etcdQuota: etcdQuotaBytes } = flags;
  await keepHubInfo(hub, { address, image, agentChart, etcdQuotaBytes, version: VERSION }, authority);

  onStarted({
    whyUnready: () => (hub.caches.error ? messageOf(hub.caches.error) : undefined),
    handOver: () => gateway.handOver(),
  });
  log.info({ version: VERSION, address, mode: flags.mode }, "hub started");
  await Promise.all([gateway.run(), leadership.run(forPeers), installation.run(() => leadership.isLeading)]);
  // Only now that the Lease is handed back, since thousands of streams take seconds to end.
  gateway.close();
  log.info("hub stopped");
}
