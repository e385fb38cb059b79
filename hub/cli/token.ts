import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { fingerprintOf } from "../../kube/api/fingerprint.ts";
import { clusterNameProblem } from "../../kube/api/keys.ts";
import { checkedBy, parseDurationMs } from "../../kube/program/flags.ts";
import { connect, type KubeFlags } from "../../kube/program/run.ts";
import { printable, shellWord } from "../../kube/program/terminal.ts";
import { readHubInfo } from "../clusters/hub-info.ts";
import { createToken } from "../clusters/tokens.ts";

export interface Invitation {
  readonly token: string;
  readonly cluster: string;
  readonly address: string;
  readonly caFingerprint: string;
  readonly expires: string;
}

interface CreateFlags extends KubeFlags {
  readonly cluster: string;
  readonly ttl: number;
  readonly output?: "json";
}

/** The chart ships beside the bundle's folder. In the image it does not, and the user has their own copy. */
function agentChart(): string {
  const shipped = join(import.meta.dirname, "../charts/agent");
  return existsSync(shipped) ? shipped : "./charts/agent";
}

export function describeInvitation({ token, cluster, address, caFingerprint, expires }: Invitation): string {
  const values = { "hub.address": address, "hub.caFingerprint": caFingerprint, "cluster.name": cluster, token };
  const settings = Object.entries(values).map(
    // Helm reads a comma as the start of another value.
    ([key, value]) => `    --set-string ${shellWord(`${key}=${printable(value).replace(/[\\,]/g, "\\$&")}`)}`,
  );
  return [
    `Token:           ${token}`,
    `CA fingerprint:  ${caFingerprint}`,
    `Hub address:     ${printable(address)}`,
    `Expires:         ${expires}`,
    "",
    `It joins one cluster, once, as "${cluster}". With that cluster's kubeconfig, run:`,
    "",
    [
      `  helm install towline-agent ${shellWord(agentChart())} --namespace towline-agent --create-namespace`,
      ...settings,
    ].join(" \\\n"),
  ].join("\n");
}

export function addTokenCommands(program: Command, signal: AbortSignal): void {
  program
    .command("token")
    .description("manage join tokens")
    .command("create")
    .description("make a single-use token with which one cluster can join")
    .requiredOption("--cluster <name>", "the name that the cluster will have", checkedBy(clusterNameProblem))
    .addOption(
      new Option("--ttl <duration>", "how long the token lasts")
        .argParser(parseDurationMs)
        .default(parseDurationMs("24h"), "24h"),
    )
    .addOption(new Option("-o, --output <format>", "print for a program").choices(["json"]))
    .action(async (_options: unknown, command: Command) => {
      const flags = command.optsWithGlobals<CreateFlags>();
      const client = (await connect(flags, "towline")).until(signal);
      const { address, caBundle } = await readHubInfo(client);
      const { token, expires } = await createToken(client, flags.cluster, flags.ttl);
      const invitation = { token, cluster: flags.cluster, address, caFingerprint: fingerprintOf(caBundle), expires };
      console.log(flags.output ? JSON.stringify(invitation, null, 2) : describeInvitation(invitation));
    });
}
