import type { Command } from "commander";
import { collectList, parseDialAddress } from "../../kube/program/flags.ts";
import { createLogger } from "../../kube/program/log.ts";
import { connect, type ServiceFlags } from "../../kube/program/run.ts";
import { type BundledSettings, ensureBundledSecrets } from "./secrets.ts";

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
