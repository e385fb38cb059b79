// Runs a kubeconfig's exec plugin as client-go does, which is how single sign-on reaches a Kubernetes client.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { isatty } from "node:tty";
import { dig } from "../meta/json.ts";
import type { ClusterEntry, ExecEntry } from "./kubeconfig.ts";

export interface PluginAnswer {
  readonly token?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly expiresAtMs: number;
}

const DEFAULT_API_VERSION = "client.authentication.k8s.io/v1beta1";
/** The extension of a kubeconfig's cluster that holds settings for the plugin. */
const EXTENSION = "client.authentication.k8s.io/exec";
/** Where no person is watching, a plugin that hangs must not hold up every later call. */
const UNATTENDED_TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 2 ** 20;

/** What a plugin with `provideClusterInfo` is told of the cluster. */
function clusterInfo(cluster: ClusterEntry, ca: string | undefined): object {
  const extensions: unknown[] = Array.isArray(cluster.extensions) ? cluster.extensions : [];
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"] || undefined,
    "disable-compression": cluster["disable-compression"] || undefined,
    config:
      dig(
        extensions.find((each) => dig(each, "name") === EXTENSION),
        "extension",
      ) ?? null,
  };
}

/** Whether the plugin gets our standard input. */
function isInteractive({ interactiveMode }: ExecEntry): boolean {
  const mode = interactiveMode || "IfAvailable";
  if (mode === "Never") return false;
  if (mode !== "IfAvailable" && mode !== "Always") {
    throw new Error(`its interactiveMode is ${JSON.stringify(mode)}, where Never, IfAvailable or Always is needed`);
  }
  if (mode === "Always" && !isatty(0)) {
    throw new Error("its interactiveMode is Always, and standard input is not a terminal");
  }
  return isatty(0);
}

/** No error quotes the output, which may be a token. */
function parseAnswer(output: string, apiVersion: string | undefined): PluginAnswer {
  let answer: unknown;
  try {
    answer = JSON.parse(output.trim());
  } catch {
    throw new Error("its output is not JSON");
  }
  const version = dig(answer, "apiVersion");
  if (apiVersion && version && version !== apiVersion) {
    throw new Error(`it answers in another version than ${apiVersion}, which the kubeconfig names`);
  }
  const [token, cert, key, expiry] = ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"].map(
    (name) => {
      const value = dig(answer, "status", name);
      return typeof value === "string" && value ? value : undefined;
    },
  );
  if (!cert !== !key) throw new Error("it gives only one of a certificate and its key");
  if (!token && !cert) throw new Error("it gives neither a token nor a certificate");
  const expiresAtMs = expiry ? Date.parse(expiry) : Number.POSITIVE_INFINITY;
  if (Number.isNaN(expiresAtMs)) throw new Error("its expirationTimestamp is not a time");
  return { token, cert, key, expiresAtMs };
}

async function run(exec: ExecEntry, cluster: object | undefined): Promise<PluginAnswer> {
  const interactive = isInteractive(exec);
  const info = {
    kind: "ExecCredential",
    apiVersion: exec.apiVersion || DEFAULT_API_VERSION,
    spec: { cluster, interactive },
  };
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ""]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    // Standard error holds the link or the code that the user must act on while the plugin waits.
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const stop = (): unknown => child.kill("SIGKILL");
  const timer =
    interactive || isatty(2)
      ? undefined
      : setTimeout(
          () => child.emit("error", new Error(`it gives no answer within ${UNATTENDED_TIMEOUT_MS / 1000} s`)),
          UNATTENDED_TIMEOUT_MS,
        );
  process.once("exit", stop);
  try {
    const [[code, signal], output] = await Promise.all([once(child, "close"), outputOf(child.stdout)]);
    if (code !== 0) throw new Error(signal ? `it was ended by ${signal}` : `it failed with exit code ${code}`);
    return parseAnswer(output, exec.apiVersion);
  } catch (error) {
    if (dig(error, "code") !== "ENOENT") throw error;
    throw new Error(`it is not installed${exec.installHint ? `. ${exec.installHint.trim()}` : ""}`);
  } finally {
    clearTimeout(timer);
    process.off("exit", stop);
    stop();
  }
}

async function outputOf(stdout: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stdout) {
    bytes += chunk.length;
    if (bytes > MAX_OUTPUT_BYTES) throw new Error("its output is over 1 MiB");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** Keeps a plugin's answer until it expires or is refused. Callers share one run, so a person logs in once. */
export class ExecPlugin {
  static readonly #all = new Map<string, ExecPlugin>();
  readonly #run: () => Promise<PluginAnswer>;
  #running: Promise<PluginAnswer> | undefined;
  #answer: PluginAnswer | undefined;

  private constructor(exec: ExecEntry, cluster: object | undefined) {
    this.#run = () =>
      run(exec, cluster).catch((cause: unknown) => {
        throw new Error(`exec plugin ${exec.command}`, { cause });
      });
  }

  /** The same one for all of this process's clients that would run the same command in the same way. */
  static of(exec: ExecEntry, cluster: ClusterEntry, ca: string | undefined): ExecPlugin {
    const info = exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined;
    const key = JSON.stringify([exec, info]);
    const plugin = ExecPlugin.#all.get(key) ?? new ExecPlugin(exec, info);
    ExecPlugin.#all.set(key, plugin);
    return plugin;
  }

  async get(): Promise<PluginAnswer> {
    if (this.#answer && Date.now() < this.#answer.expiresAtMs) return this.#answer;
    this.#running ??= this.#run()
      .then((answer) => {
        this.#answer = answer;
        return answer;
      })
      .finally(() => {
        this.#running = undefined;
      });
    return this.#running;
  }

  /** A server refused this answer. One that has replaced it since is kept. */
  forget(refused: PluginAnswer): void {
    if (this.#answer === refused) this.#answer = undefined;
  }
}
