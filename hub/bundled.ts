import type { Command } from "commander";
import type { KubeClient } from "../kube/client/client.ts";
import { messageOf } from "../kube/meta/errors.ts";
import { pause } from "../kube/meta/timing.ts";
import { collectList, parseDialAddress } from "../kube/program/flags.ts";
import { connect, type KubeFlags, type ServiceFlags } from "../kube/program/run.ts";
import { createLogger, type Logger } from "../kube/telemetry/log.ts";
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
    .action(async (_options: unknown, command: Command) => {
      const flags = command.optsWithGlobals<ServiceFlags & BundledSettings>();
      const written = await ensureBundledSecrets((await connect(flags, "towline-hub")).until(signal), flags);
      createLogger(flags.logLevel).info({ written }, "the control plane's Secrets are up to date");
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
