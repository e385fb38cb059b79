import { setMaxListeners } from "node:events";
import { constants } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { NAMESPACES } from "../client/builtin.ts";
import { KubeClient } from "../client/client.ts";
import { isPlainHttp } from "../client/credentials.ts";
import { loadContext } from "../client/kubeconfig.ts";
import { Transport } from "../client/transport.ts";
import { causeOf, hasStatus, ignoring, messageOf } from "../meta/errors.ts";
import { LOG_LEVELS } from "../telemetry/log.ts";
import { type Address, parseDurationMs, parseListenAddress } from "./flags.ts";
import { printable } from "./terminal.ts";

/** program/ holds what the three programs share at their edges: flags, signals, probes and connecting. */

export const VERSION: string = manifest.version;

export interface KubeFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
}

export interface ServiceFlags extends KubeFlags {
  readonly metricsListen: Address;
  readonly logLevel: string;
  readonly leaseDuration: number;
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

function parseLeaseDuration(text: string): number {
  const ms = parseDurationMs(text);
  // Replicas count one another dead after 20 s without a renewal, which comes at a third of this.
  if (ms < 2_000 || ms > 45_000) throw new InvalidArgumentError("Expected a duration from 2s to 45s.");
  return ms;
}

/** A command with the flags that the hub and the agent share. */
export function createServiceCommand(name: string, description: string, leaseDuration: string): Command {
  const metrics = new Option("--metrics-listen <host:port>", "where to serve /healthz, /readyz and /metrics");
  const lease = new Option("--lease-duration <duration>", "how long a silent leader keeps the other replicas waiting");
  return createCommand(name, description)
    .addOption(lease.argParser(parseLeaseDuration).default(parseLeaseDuration(leaseDuration), leaseDuration))
    .addOption(metrics.argParser(parseListenAddress).default(parseListenAddress(":8080"), ":8080"))
    .addOption(new Option("--log-level <level>", "least level to log").choices(LOG_LEVELS).default("info"));
}

/** A failure with an exit code of its own. */
export class ExitError extends Error {
  override readonly name = "ExitError";
  readonly exitCode: number;

  constructor(exitCode: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.exitCode = exitCode;
  }
}

/** The exit code that a shell gives a process which this signal ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Names what to finish once the program is told to stop, before its signal ends. That must bound its own time. */
export type BeforeStop = (finish: () => Promise<void>) => void;

/**
 * Runs a program and exits. SIGTERM and SIGINT end its signal; a failure becomes one line and exit code 1.
 *
 * Being stopped is how a service ends. A `task` that fails once stopped has not done its job, and exits as if killed.
 */
export async function runProgram(
  name: string,
  main: (signal: AbortSignal, beforeStop: BeforeStop) => Promise<unknown>,
  { task = false } = {},
): Promise<never> {
  const stop = new AbortController();
  let stoppedBy: NodeJS.Signals | undefined;
  let finish: (() => Promise<void>) | undefined;
  setMaxListeners(0, stop.signal);
  const end = (): void => {
    stop.abort();
    setTimeout(() => process.exit(1), STOP_TIMEOUT_MS);
  };
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    process.once(signal, () => {
      stoppedBy = signal;
      if (finish) finish().then(end, end);
      else end();
    });
  }
  try {
    await main(stop.signal, (given) => {
      finish = given;
    });
  } catch (error) {
    if (!stoppedBy) {
      process.stderr.write(`${name}: ${printable(messageOf(error))}\n`);
      process.exitCode = causeOf(error, ExitError)?.exitCode ?? 1;
    } else if (task) process.exitCode = exitCodeOf(stoppedBy);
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
    if (!hasStatus(cause, 401, 403)) throw cause;
    const problem = isPlainHttp(client.server)
      ? "wants credentials, which are sent only over https"
      : "refuses these credentials";
    throw new Error(`${client.server} ${problem}`, { cause });
  });
  return client;
}

/** Creates a program's own namespace, unless it exists or we have no right to. */
export async function ensureNamespace(client: KubeClient, name: string): Promise<void> {
  const ensure = async (): Promise<unknown> =>
    (await client.get(NAMESPACES, { name })) ?? client.create(NAMESPACES, { metadata: { name } });
  await ensure().catch(ignoring(403, 409));
}
