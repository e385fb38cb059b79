/**
 * The agent runs in a member cluster. `link/` brings Works from the hub, `store/` keeps them, `apply/` makes the
 * cluster match them, and `observe/` watches the result, which `link/` reports back. This file wires the parts together.
 */

import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { Annotation } from "../kube/api/keys.ts";
import { completeTimings } from "../kube/api/link-timings.ts";
import { NAMESPACES } from "../kube/client/builtin.ts";
import type { KubeClient } from "../kube/client/client.ts";
import { Forwarder } from "../kube/client/forwarder.ts";
import { loadContext } from "../kube/client/kubeconfig.ts";
import { Definitions } from "../kube/kinds/definitions.ts";
import { Interpreter } from "../kube/kinds/interpreter.ts";
import type { StringMap } from "../kube/meta/objects.ts";
import { type Address, formatAddress } from "../kube/program/flags.ts";
import { type Readiness, serveProbes } from "../kube/program/probes.ts";
import { connect, ensureNamespace, type ServiceFlags, VERSION } from "../kube/program/run.ts";
import { Discovery } from "../kube/runtime/discovery.ts";
import { Election } from "../kube/runtime/lease.ts";
import { createLogger, type Logger } from "../kube/telemetry/log.ts";
import { WorkReconciler } from "./apply/reconciler.ts";
import { recoverRetained } from "./apply/retained-objects.ts";
import { answerer } from "./calls/answer.ts";
import { proxyTo } from "./calls/proxy.ts";
import type { ProxySettings } from "./calls/proxy-policy.ts";
import { credentialSecret } from "./link/credentials.ts";
import { Enrolment } from "./link/enrolment.ts";
import { Link } from "./link/link.ts";
import { Probation, type Trial, tryHub } from "./link/trial.ts";
import { CauseFinder } from "./observe/causes/finder.ts";
import { ClusterObserver } from "./observe/cluster.ts";
import { AGENT_LEASE } from "./observe/rights.ts";
import { Watches } from "./observe/watches.ts";
import { Providers } from "./services/providers.ts";
import { Services } from "./services/services.ts";
import { KeptDefinitions } from "./store/definitions.ts";
import { WorkStore } from "./store/store.ts";

export interface AgentFlags extends ServiceFlags, ProxySettings {
  readonly hub: Address;
  readonly caFingerprint: string;
  readonly cluster: string;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly namespace: string;
  readonly logs: boolean;
  readonly inspect: boolean;
  readonly workloadMetrics: boolean;
  readonly allowPromote?: boolean;
  readonly allowServiceExports?: boolean;
  readonly requireServiceAccount?: boolean;
  readonly heartbeatSeconds?: number;
  readonly timeoutSeconds?: number;
  readonly clusterLabels?: StringMap;
  readonly clusterProvider?: string;
  readonly clusterRegion?: string;
  readonly clusterZones?: string[];
}

/** Read at each use, since a mounted Secret can change. */
async function readToken({ token, tokenFile }: AgentFlags): Promise<string | undefined> {
  try {
    return (tokenFile === undefined ? token : await readFile(tokenFile, "utf8"))?.trim() || undefined;
  } catch (cause) {
    throw new Error("cannot read the token", { cause });
  }
}

async function readMemberId(client: KubeClient): Promise<string> {
  const memberId = (await client.get(NAMESPACES, { name: "kube-system" }))?.metadata.uid;
  if (!memberId) throw new Error(`${client.server} has no kube-system namespace`);
  return memberId;
}

/** Tries the flags' hub, with the credentials that the cluster holds now. */
export async function tryFlags(flags: AgentFlags, client: KubeClient): Promise<Trial> {
  const [memberId, stored] = await Promise.all([
    readMemberId(client),
    credentialSecret(client, flags.namespace).load(),
  ]);
  return tryHub({ ...flags, memberId, readToken: () => readToken(flags) }, stored, client.signal);
}

/** What one term as the leader works with. */
interface Term {
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Outlives the signal while the Lease is ours, so that the store's last changes are written. */
  readonly lasting: KubeClient;
  /** The hub's calls have connections of their own, so that no log holds up an apply or a watch. */
  readonly forCalls: KubeClient;
  /** Ends the program. */
  fail(error: unknown): void;
  setReadiness(readiness: Readiness): void;
}

/** Runs one replica of the agent until `signal` ends. A standby only tries its settings, and watches the Lease. */
export async function runAgent(flags: AgentFlags, signal: AbortSignal): Promise<void> {
  if (flags.timeoutSeconds && completeTimings(flags).timeoutSeconds > flags.timeoutSeconds) {
    throw new Error("--timeout-seconds must be at least twice --heartbeat-seconds");
  }
  const log = createLogger(flags.logLevel);
  const [lasting, forCalls] = await Promise.all([connect(flags, "towline-agent"), connect(flags, "towline-agent")]);
  const { metricsListen, namespace, leaseDuration: durationMs } = flags;
  // Only one process can hold the port, so no two live replicas share this.
  const identity = `${hostname()}/${metricsListen.port === 0 ? process.pid : formatAddress(metricsListen)}`;
  const lease = { namespace, name: AGENT_LEASE };
  const probation = new Probation((trying) => tryFlags(flags, lasting.until(trying)), log);
  const election = new Election(lasting, {
    lease,
    identity,
    log,
    durationMs,
    // While its API server is down, the leader keeps its stream, to tell the hub so.
    patienceMs: Number.POSITIVE_INFINITY,
    onRival: () => probation.start(signal),
    // A replica whose settings may be wrong lets a better one lead. It still leads where none comes, to go on repairing.
    defers: () => probation.problem !== undefined,
  });
  // A rolling update stops the old pod once the new one is ready. So a standby is ready once the hub would take it.
  const standby: Readiness = () => election.problem ?? (election.rival ? probation.problem : "starting");
  let readiness = standby;
  await serveProbes(metricsListen, () => readiness(), signal);
  await ensureNamespace(lasting.until(signal), namespace);

  const failed = new AbortController();
  await election.run(
    async (term, fence) => {
      probation.stop();
      const fail = (error: unknown): void => void (term.aborted || failed.abort(error));
      const setReadiness = (next: Readiness): void => {
        readiness = next;
      };
      await lead(flags, { log, signal: term, lasting: fence(lasting), forCalls, fail, setReadiness }).catch(fail);
      readiness = standby;
    },
    AbortSignal.any([signal, failed.signal]),
  );
  failed.signal.throwIfAborted();
  log.info("agent stopped");
}

/** It works from its store first, and so does not need the hub in order to start. */
async function lead(flags: AgentFlags, { log, signal, lasting, forCalls, fail, setReadiness }: Term): Promise<void> {
  const client = lasting.until(signal);
  const [memberId, discovery, store] = await Promise.all([
    readMemberId(client),
    Discovery.start(client, log, Annotation.health),
    WorkStore.load(lasting, flags.namespace, log),
  ]);

  const { cluster, hub, caFingerprint } = flags;
  const interpreter = new Interpreter();
  const compiled = new Definitions(interpreter);
  const definitions = new KeptDefinitions(store, compiled);
  await compiled.settled();
  const watches = new Watches(client, log, interpreter);
  const causes = new CauseFinder({ client, log, interpreter, watches, discovery }, store.list());
  const member = {
    client,
    log,
    discovery,
    interpreter,
    compiled,
    store,
    watches,
    causes,
    cluster,
    homeNamespace: flags.namespace,
    requiresAccount: flags.requireServiceAccount,
  };
  const reconciler = new WorkReconciler(member);
  const observer = new ClusterObserver(client, discovery, log);
  const answer = answerer({ ...member, inventory: observer.inventory, client: forCalls }, flags);
  const proxy = proxyTo(new Forwarder(await loadContext(flags)), flags);
  const enrolment = new Enrolment(credentialSecret(client, flags.namespace), {
    hub,
    caFingerprint,
    cluster,
    memberId,
    profile: {
      labels: flags.clusterLabels ?? {},
      provider: flags.clusterProvider ?? "",
      region: flags.clusterRegion ?? "",
      zones: flags.clusterZones ?? [],
    },
    readToken: () => readToken(flags),
    log,
  });
  const services = new Services(member, flags.allowServiceExports);
  const { exports } = services;
  const providers = new Providers(member, exports);
  reconciler.onUnserved = (type) => services.crds.need(type);
  const { reports } = reconciler;
  const link = new Link(
    enrolment,
    { hub, memberId, timings: completeTimings(flags), log },
    { interpreter, store, reports, observer, exports: providers, exportFacts: exports, answer, proxy, definitions },
  );

  setReadiness(() => link.problem);
  log.info({ version: VERSION, cluster, works: store.size }, "agent started");
  const parts = [
    reconciler.run(),
    recoverRetained(member),
    store.run(signal),
    observer.run(),
    causes.run(),
    services.run(),
    providers.run(),
    link.run(signal),
  ];
  await Promise.all(parts.map((part) => part.catch(fail)));
}
