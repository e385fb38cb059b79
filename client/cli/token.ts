import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { fingerprintOf } from "../../kube/api/fingerprint.ts";
import {
  createToken,
  deleteTokens,
  type HubInfo,
  listTokens,
  readHubInfo,
  type StoredToken,
} from "../../kube/api/join.ts";
import { clusterNameProblem } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { StringMap } from "../../kube/meta/objects.ts";
import { checkedBy, durationOption } from "../../kube/program/flags.ts";
import { type KubeFlags, VERSION } from "../../kube/program/run.ts";
import { printable, shellWord } from "../../kube/program/terminal.ts";
import { openKube } from "./connection.ts";
import { limitedReach } from "./doctor/hub.ts";
import { type DataFormat, isDataFormat, outputOption, printLines, serialise, Table, warn } from "./output.ts";

export interface Invitation extends Pick<HubInfo, "address" | "image" | "agentChart" | "version"> {
  readonly token: string;
  readonly cluster: string;
  readonly caFingerprint: string;
  readonly expires: string;
}

interface TokenSummary {
  readonly id: string;
  readonly cluster: string;
  readonly state: "Unused" | "Used" | "Expired";
  readonly expires: string;
}

interface CreateFlags extends KubeFlags {
  readonly cluster: string;
  readonly ttl: number;
  readonly output?: DataFormat;
}

/** The chart ships beside the bundle's folder. In the image it does not, and the user has their own copy. */
function localChart(): string {
  // The bundler puts code that a lazily loaded command shares, as `ui` shares this, one folder further down.
  const shipped = join(import.meta.dirname.replace(/[/\\]chunks$/, ""), "../charts/agent");
  return existsSync(shipped) ? shipped : "./charts/agent";
}

/** A tag that is the chart's default is left out: Helm would reuse it, and so hold the agent back at an upgrade. */
function imageValues(image: string | undefined, chartVersion: string): StringMap {
  if (!image) return {};
  const [, repository = image, tag = "latest"] = /^(.+?):([^/]+)$/.exec(image) ?? [];
  return { "image.repository": repository, ...(tag !== chartVersion && { "image.tag": tag }) };
}

export async function invite(client: KubeClient, cluster: string, ttlMs: number): Promise<Invitation> {
  const { address, caBundle, image, agentChart, version } = await readHubInfo(client);
  const { token, expires } = await createToken(client, cluster, ttlMs);
  return { token, cluster, address, caFingerprint: fingerprintOf(caBundle), image, agentChart, version, expires };
}

/** What would keep the Helm command from working as it stands. */
export function warningsAbout({ image, address }: Invitation): string[] {
  const reach = limitedReach(address);
  return [
    ...(image ? [] : ["the hub has no --image, so add --set image.repository=… to the command"]),
    ...(reach ? [`only ${reach} can dial ${address}; for others, set grpc.publicAddress in the hub's chart`] : []),
  ];
}

export function helmCommand(invitation: Invitation): string {
  const { token, cluster, address, caFingerprint, image, agentChart, version = VERSION } = invitation;
  const chart = agentChart ? [agentChart, "--version", version] : [localChart()];
  const values = {
    ...imageValues(image, agentChart ? version : VERSION),
    "hub.address": address,
    "hub.caFingerprint": caFingerprint,
    "cluster.name": cluster,
    token,
  };
  const settings = Object.entries(values).map(
    // Helm reads a comma as the start of another value.
    ([key, value]) => `  --set-string ${shellWord(`${key}=${printable(value).replace(/[\\,]/g, "\\$&")}`)}`,
  );
  return [
    `helm install towline-agent ${chart.map((word) => shellWord(printable(word))).join(" ")} --namespace towline-agent --create-namespace --wait`,
    ...settings,
  ].join(" \\\n");
}

export function describeInvitation(invitation: Invitation): string {
  const { token, cluster, address, caFingerprint, expires } = invitation;
  return [
    `Token:           ${token}`,
    `CA fingerprint:  ${caFingerprint}`,
    `Hub address:     ${printable(address)}`,
    `Expires:         ${expires}`,
    "",
    `It joins one cluster, once, as "${cluster}". With that cluster's kubeconfig, run:`,
    "",
    helmCommand(invitation).replace(/^/gm, "  "),
  ].join("\n");
}

export function summarise({ id, cluster, expires, usedBy }: StoredToken, nowMs: number): TokenSummary {
  const unused = Date.parse(expires) > nowMs ? "Unused" : "Expired";
  return { id, cluster, state: usedBy ? "Used" : unused, expires };
}

export function addTokenCommands(program: Command, signal: AbortSignal): void {
  const tokens = program.command("token").description("manage join tokens");
  tokens
    .command("create")
    .description("make a single-use token with which one cluster can join")
    .requiredOption("--cluster <name>", "the name that the cluster will have", checkedBy(clusterNameProblem))
    .addOption(durationOption("--ttl", "how long the token lasts", "24h"))
    .addOption(outputOption())
    .action(async (flags: CreateFlags) => {
      const invitation = await invite(await openKube(flags, signal), flags.cluster, flags.ttl);
      console.log(flags.output ? serialise(invitation, flags.output) : describeInvitation(invitation));
      if (!flags.output) for (const warning of warningsAbout(invitation)) warn(warning);
    });
  tokens
    .command("list")
    .description("list join tokens, without their secrets")
    .addOption(outputOption("name"))
    .action(async (flags: KubeFlags & { output?: DataFormat | "name" }) => {
      const client = await openKube(flags, signal);
      const items = (await listTokens(client)).map((token) => summarise(token, Date.now()));
      if (isDataFormat(flags.output)) console.log(serialise({ items }, flags.output));
      else if (items.length === 0) console.error("No resources found");
      else if (flags.output) printLines(items.map(({ id }) => printable(id)));
      else {
        const rows = items.map(({ id, cluster, state, expires }) => [id, cluster, state, expires]);
        printLines(new Table().lines([["ID", "CLUSTER", "STATE", "EXPIRES"], ...rows]));
      }
    });
  tokens
    .command("delete")
    .description("delete join tokens; a cluster that has joined with one stays joined")
    .argument("<id...>", "a token's id, or the whole token")
    .action(async (given: string[], flags: KubeFlags) => {
      const client = await openKube(flags, signal);
      // What follows the dot is the secret, which no message may repeat.
      const ids = new Set(given.map((each) => each.split(".")[0]));
      for (const { id } of await deleteTokens(client, ({ id }) => ids.has(id))) {
        console.log(`token "${printable(id)}" deleted`);
        ids.delete(id);
      }
      if (ids.size > 0) throw new Error(`no token has the id ${[...ids].map((id) => `"${id}"`).join(" or ")}`);
    });
}
