import { existsSync, readFileSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { register } from "prom-client";
import type { KubeClient } from "../kube/client/client.ts";
import { loadContext } from "../kube/client/kubeconfig.ts";
import { messageOf } from "../kube/meta/errors.ts";
import { pause } from "../kube/meta/timing.ts";
import { collectList, parseDialAddress, parseListenAddress } from "../kube/program/flags.ts";
import { serveProbes } from "../kube/program/probes.ts";
import { connect, type KubeFlags, type ServiceFlags } from "../kube/program/run.ts";
import { trackCertificate } from "../kube/telemetry/certificate-expiry.ts";
import { createLogger, type Logger } from "../kube/telemetry/log.ts";
import { EtcdClient, type Member } from "./etcd/client.ts";
import { type GateSettings, passGate } from "./etcd/gate.ts";
import { Keeper } from "./etcd/keeper.ts";
import { KeeperMetrics, trackCertificateFiles } from "./etcd/metrics.ts";
import { chartPods } from "./etcd/pods.ts";
import { type BundledSettings, ensureBundledSecrets } from "./pki/control-plane-secrets.ts";
import { API_SERVER_RETRY_MS, API_SERVER_START_MS } from "./timings.ts";

/** What the hub does differently beside the chart's bundled control plane. */

export function addBundledSecretsCommand(program: Command, signal: AbortSignal): void {
  program
    .command("bundled-secrets")
    .description("make or renew the Secrets of the chart's bundled control plane, and exit")
    .requiredOption("--namespace <name>", "where the Secrets go")
    .requiredOption("--prefix <name>", "what their names start with")
    .requiredOption("--api-server <host:port>", "where the hub reaches the bundled API server", parseDialAddress)
    .option("--api-server-san <names>", "more names or IP addresses for its certificate", collectList)
    .option("--etcd-peer <names>", "the host names of etcd's members, if there are several", collectList)
    .action(async (_options: unknown, command: Command) => {
      const flags = command.optsWithGlobals<ServiceFlags & BundledSettings>();
      const written = await ensureBundledSecrets((await connect(flags, "towline-hub")).until(signal), flags);
      createLogger(flags.logLevel).info({ written }, "the control plane's Secrets are up to date");
    });
}

/** The chart gives each member a Service with its pod's name, and these ports. */
function collectMember(text: string, previous: readonly Member[] = []): Member[] {
  const host = URL.parse(text)?.hostname;
  if (!host) throw new InvalidArgumentError("Expected a URL such as https://NAME.NAMESPACE.svc:2379.");
  const [name = host] = host.split(".");
  return [...previous, { name, clientUrl: text, peerUrl: `https://${host}:2380`, gateUrl: `https://${host}:2382` }];
}

function parseBytes(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Expected a number of bytes.");
  return Number(text);
}

interface KeeperFlags extends ServiceFlags {
  readonly member: readonly Member[];
  readonly quotaBytes: number;
  readonly tlsDir: string;
  readonly certificatesDir: string;
  readonly namespace: string;
  readonly configMap: string;
}

async function runKeeper(flags: KeeperFlags, signal: AbortSignal): Promise<void> {
  const { member: members, quotaBytes, namespace } = flags;
  // The hub's own metrics would tell of a hub that never leads.
  register.clear();
  trackCertificateFiles(register, flags.certificatesDir);
  const host = members.length > 1 ? (await connect(flags, "towline-hub")).until(signal) : undefined;
  const keeper = new Keeper({
    members,
    quotaBytes,
    etcd: new EtcdClient(flags.tlsDir, signal),
    pods: host && chartPods(host, { namespace, name: flags.configMap }),
    metrics: new KeeperMetrics(register, quotaBytes),
    log: createLogger(flags.logLevel),
  });
  await serveProbes(flags.metricsListen, () => keeper.problem, signal);
  await keeper.run(signal);
}

export function addEtcdCommands(program: Command, signal: AbortSignal): void {
  program
    .command("etcd-keeper")
    .description("admit the members of the chart's bundled etcd, defragment it, and export its metrics")
    .requiredOption("--member <url>", "a member's client URL; repeat it for each, in their pods' order", collectMember)
    .requiredOption("--quota-bytes <bytes>", "the members' quota", parseBytes)
    .requiredOption("--tls-dir <dir>", "where ca.crt, tls.crt and tls.key are")
    .requiredOption("--certificates-dir <dir>", "export the expiry of each NAME.crt here")
    .requiredOption("--namespace <name>", "where the members' pods are")
    .requiredOption("--config-map <name>", "the ConfigMap that tells an empty member which cluster to join")
    .action((_options: unknown, command: Command) => runKeeper(command.optsWithGlobals<KeeperFlags>(), signal));
  program
    .command("etcd-gate")
    .description("exit once a member of the bundled etcd may start: it has data, or the keeper has admitted it")
    .requiredOption("--data-dir <dir>", "etcd's data directory")
    .requiredOption("--tls-dir <dir>", "where ca.crt, tls.crt and tls.key are")
    .requiredOption("--gate-listen <host:port>", "where to wait for the keeper", parseListenAddress)
    .action(async (_options: unknown, command: Command) => {
      const flags = command.optsWithGlobals<ServiceFlags & GateSettings>();
      // Only an exit with 0 lets etcd start, so being stopped must not end that way.
      process.exitCode = 1;
      await passGate(flags, createLogger(flags.logLevel), signal);
      process.exitCode = 0;
    });
}

/** The bundled API server starts at the same time as the hub. Waiting for it is quicker than a crash loop. */
export async function connectWhenUp(flags: KubeFlags, log: Logger, signal: AbortSignal): Promise<KubeClient> {
  const deadline = Date.now() + API_SERVER_START_MS;
  for (let logged = ""; ; await pause(API_SERVER_RETRY_MS, signal)) {
    signal.throwIfAborted();
    try {
      return await connect(flags, "towline-hub");
    } catch (error) {
      if (Date.now() > deadline) throw error;
      if (logged !== messageOf(error)) log.info({ error: messageOf(error) }, "waiting for the API server");
      logged = messageOf(error);
    }
  }
}

/** The Job that renews the hub's certificate for the API server renews all of the control plane's, so this one stands for them. */
export async function trackClientCertificate(flags: KubeFlags): Promise<void> {
  const file = (await loadContext(flags)).user["client-certificate"];
  if (file) trackCertificate("client", () => (existsSync(file) ? readFileSync(file, "utf8") : undefined));
}
