import { readFile } from "node:fs/promises";
import { NAMESPACES } from "../kube/builtin.ts";
import { Discovery } from "../kube/discovery.ts";
import type { StringMap } from "../kube/objects.ts";
import type { Address } from "../kube/program/flags.ts";
import { createLogger } from "../kube/program/log.ts";
import { serveProbes } from "../kube/program/probes.ts";
import { connect, ensureNamespace, type ServiceFlags, VERSION } from "../kube/program/run.ts";
import { WorkReconciler } from "./apply/reconciler.ts";
import { answerer } from "./calls/answer.ts";
import { credentialSecret } from "./link/credentials.ts";
import { Enrolment } from "./link/enrolment.ts";
import { Link } from "./link/link.ts";
import { ClusterObserver } from "./observe/cluster.ts";
import { Watches } from "./observe/watches.ts";
import { keepServiceCrds } from "./services/crds.ts";
import { Exports } from "./services/exports.ts";
import { WorkStore } from "./store/store.ts";

export interface AgentFlags extends ServiceFlags {
  readonly hub: Address;
  readonly caFingerprint: string;
  readonly cluster: string;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly namespace: string;
  readonly logs: boolean;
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

/** Runs the agent until `signal` ends. It works from its store first, and so does not need the hub in order to start. */
export async function runAgent(flags: AgentFlags, signal: AbortSignal): Promise<void> {
  const log = createLogger(flags.logLevel);
  const lasting = await connect(flags, "towline-agent");
  const client = lasting.until(signal);
  let readiness = (): string | undefined => "starting";
  await serveProbes(flags.metricsListen, () => readiness(), signal);

  await ensureNamespace(client, flags.namespace);
  const [kubeSystem, discovery, store] = await Promise.all([
    client.get(NAMESPACES, { name: "kube-system" }),
    Discovery.start(client, log),
    WorkStore.load(lasting, flags.namespace, log),
  ]);
  const memberId = kubeSystem?.metadata.uid;
  if (!memberId) throw new Error(`${client.server} has no kube-system namespace`);

  const { cluster, hub, caFingerprint } = flags;
  const watches = new Watches(client, log);
  const member = { client, log, discovery, store, watches, cluster, homeNamespace: flags.namespace };
  const reconciler = new WorkReconciler(member);
  // The hub's calls have connections of their own, so that no log holds up an apply or a watch.
  const answer = answerer({ ...member, client: await connect(flags, "towline-agent") }, flags);
  const observer = new ClusterObserver(client, discovery, log);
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
  const exports = new Exports(client, discovery, store, log);
  const { reports } = reconciler;
  const link = new Link(enrolment, { hub, memberId, log }, { store, reports, observer, exports, answer });

  readiness = () => link.problem;
  log.info({ version: VERSION, cluster, works: store.size }, "agent started");
  await Promise.all([
    reconciler.run(),
    store.run(signal),
    observer.run(),
    exports.run(),
    keepServiceCrds(client, discovery, log),
    link.run(signal),
  ]);
  log.info("agent stopped");
}
