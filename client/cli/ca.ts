import { X509Certificate } from "node:crypto";
import type { Command } from "commander";
import { CLUSTERS, isReady } from "../../kube/api/cluster.ts";
import { fingerprintOf } from "../../kube/api/fingerprint.ts";
import {
  CA_SECRET,
  dependents,
  describePhase,
  type Keyring,
  type Phase,
  phaseOf,
  promote,
  readKeyring,
  retire,
  rotate,
  withKeyring,
} from "../../kube/api/keyring.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { decodeSecretData, encodeSecretData, keyOf, type Secret } from "../../kube/meta/objects.ts";
import type { KubeFlags } from "../../kube/program/run.ts";
import { openKube } from "./connection.ts";
import { type DataFormat, outputOption, printLines, serialise, Table } from "./output.ts";
import { counted } from "./text.ts";

interface AuthorityStatus {
  readonly phase: Phase;
  readonly authorities: readonly { role: string; fingerprint: string; expires: string }[];
  readonly dependents: readonly { name: string; ready: boolean }[];
}

const MAX_NAMED = 10;

async function readSecret(client: KubeClient): Promise<Secret> {
  const secret = await client.get(SECRETS, CA_SECRET);
  if (secret) return secret;
  throw new Error(`${client.server} has no Secret ${keyOf(CA_SECRET)}: is it the hub's, and has the hub started?`);
}

async function statusOf(client: KubeClient, keyring: Keyring): Promise<AuthorityStatus> {
  const authorities = (["signer", "next", "previous"] as const).flatMap((role) => {
    const pem = keyring[role]?.certificate;
    if (!pem) return [];
    return { role, fingerprint: fingerprintOf(pem), expires: new X509Certificate(pem).validToDate.toISOString() };
  });
  const behind = dependents(keyring, keyring.previous ? await client.list(CLUSTERS) : []);
  const needing = behind.map((cluster) => ({ name: cluster.metadata.name, ready: isReady(cluster) }));
  return { phase: phaseOf(keyring), authorities, dependents: needing };
}

function printStatus(keyring: Keyring, status: AuthorityStatus): void {
  const rows = status.authorities.map(({ role, fingerprint, expires }) => [role, fingerprint, expires]);
  printLines([...new Table().lines([["ROLE", "FINGERPRINT", "EXPIRES"], ...rows]), ""]);
  console.log(`${status.phase}: ${describePhase(keyring)}.`);
  if (status.phase !== "Overlap") return;
  const behind = status.dependents.map(({ name, ready }) => [name, String(ready)]);
  console.log(`Still on the old CA: ${counted(behind.length, "cluster")}.`);
  if (behind.length > 0) printLines(["", ...new Table().lines([["CLUSTER", "READY"], ...behind])]);
}

async function guardedRetire(keyring: Keyring, client: KubeClient, force = false): Promise<Keyring> {
  const retired = retire(keyring);
  const names = dependents(keyring, await client.list(CLUSTERS)).map(({ metadata }) => metadata.name);
  if (names.length === 0) return retired;
  const count = counted(names.length, "cluster");
  if (!force) {
    const some = [...names.slice(0, MAX_NAMED), ...(names.length > MAX_NAMED ? ["…"] : [])].join(", ");
    throw new Error(`retiring the old CA would lock out ${count} (${some}); wait for them, or add --force`);
  }
  console.error(`Locking out ${count}, until each has a new token and the new fingerprint: ${names.join(", ")}`);
  return retired;
}

export function addCaCommands(program: Command, signal: AbortSignal): void {
  /** Shows the status, after any change. The write is conditional, so of two who take a step at once, one fails. */
  const step =
    (change?: (keyring: Keyring, client: KubeClient, force?: boolean) => Keyring | Promise<Keyring>) =>
    async (flags: KubeFlags & { force?: boolean; output?: DataFormat }): Promise<void> => {
      const client = await openKube(flags, signal);
      const secret = await readSecret(client);
      const data = decodeSecretData(secret);
      const keyring = change ? await change(readKeyring(data), client, flags.force) : readKeyring(data);
      if (change) await client.replace(SECRETS, { ...secret, data: encodeSecretData(withKeyring(data, keyring)) });
      const status = await statusOf(client, keyring);
      if (flags.output) console.log(serialise(status, flags.output));
      else printStatus(keyring, status);
    };

  const ca = program.command("ca").description("rotate the hub's certificate authority");
  ca.command("status")
    .description("show the CAs, the next step, and the clusters that still need the old CA")
    .addOption(outputOption())
    .action(step());
  ca.command("rotate")
    .description("step 1: make a new CA, and have it trusted beside the old one")
    .action(
      step(async (keyring) => {
        // Its library would slow the start of every other command.
        const { newAuthority } = await import("../../kube/api/signing.ts");
        return rotate(keyring, await newAuthority(CA_SECRET.name));
      }),
    );
  ca.command("promote").description("step 2: sign with the new CA; connected agents renew").action(step(promote));
  ca.command("retire")
    .description("step 3: stop trusting the old CA, and delete its key")
    .option("--force", "lock out the clusters that still need it")
    .action(step(guardedRetire));
}
