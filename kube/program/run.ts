import { setMaxListeners } from "node:events";
import { Command, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { NAMESPACES } from "../builtin.ts";
import { KubeClient } from "../client.ts";
import { hasStatus, ignoring, messageOf } from "../errors.ts";
import { loadContext } from "../kubeconfig.ts";
import { Transport } from "../transport.ts";
import { type Address, parseListenAddress } from "./flags.ts";
import { LOG_LEVELS } from "./log.ts";
import { printable } from "./terminal.ts";

export const VERSION: string = manifest.version;

export interface KubeFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
}

export interface ServiceFlags extends KubeFlags {
  readonly metricsListen: Address;
  readonly logLevel: string;
}

const STOP_TIMEOUT_MS = 10_000;

export function createCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .version(VERSION)
    .configureOutput({ outputError: (text, write) => write(`${printable(text.trim().replaceAll("\n", " "))}\n`) })
    .option("--kubeconfig <file>", "kubeconfig to use (default: $KUBECONFIG, ~/.kube/config, then the pod's own)")
    .option("--context <name>", "kubeconfig context to use");
}

/** A command with the flags that the hub and the agent share. */
export function createServiceCommand(name: string, description: string): Command {
  const metrics = new Option("--metrics-listen <host:port>", "where to serve /healthz, /readyz and /metrics");
  return createCommand(name, description)
    .addOption(metrics.argParser(parseListenAddress).default(parseListenAddress(":8080"), ":8080"))
    .addOption(new Option("--log-level <level>", "least level to log").choices(LOG_LEVELS).default("info"));
}

/** Runs a program and exits. SIGTERM and SIGINT end its signal; a failure becomes one line and exit code 1. */
export async function runProgram(name: string, main: (signal: AbortSignal) => Promise<unknown>): Promise<never> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.once(signal, () => {
      stop.abort();
      setTimeout(() => process.exit(1), STOP_TIMEOUT_MS);
    });
  }
  try {
    await main(stop.signal);
  } catch (error) {
    if (!stop.signal.aborted) {
      process.stderr.write(`${name}: ${printable(messageOf(error))}\n`);
      process.exitCode = 1;
    }
  }
  // A pipe takes its output asynchronously.
  await Promise.all([process.stdout, process.stderr].map((out) => new Promise((done) => out.write("", done))));
  process.exit();
}

/** A client that is known to work. It lasts as long as the process; narrow that with `until`. */
export async function connect(flags: KubeFlags, program: string): Promise<KubeClient> {
  const transport = new Transport(await loadContext(flags), { userAgent: `${program}/${VERSION}` });
  const client = new KubeClient(transport, new AbortController().signal);
  await client.text({ method: "GET", path: "/api", timeoutMs: 10_000 }).catch((cause: unknown) => {
    throw hasStatus(cause, 401, 403) ? new Error(`${client.server} refuses these credentials`, { cause }) : cause;
  });
  return client;
}

/** Creates a program's own namespace, unless it exists or we have no right to. */
export async function ensureNamespace(client: KubeClient, name: string): Promise<void> {
  const ensure = async (): Promise<unknown> =>
    (await client.get(NAMESPACES, { name })) ?? client.create(NAMESPACES, { metadata: { name } });
  await ensure().catch(ignoring(403, 409));
}
