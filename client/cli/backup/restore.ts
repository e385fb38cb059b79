// `towline restore`. The whole file is checked before the hub is touched.

import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { objectPath } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { type ConfigMap, groupKind, identityOf, type ObjectName, refOf } from "../../../kube/meta/objects.ts";
import { unlessAborted } from "../../../kube/meta/timing.ts";
import { connect, type KubeFlags } from "../../../kube/program/run.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { complain, printLines, Table, warn } from "../output.ts";
import { counted } from "../text.ts";
import { type Archive, type Kind, unseal } from "./archive.ts";
import { decrypterFor, type KeyFlags } from "./keys.ts";
import { isMadeSince, Loader } from "./loader.ts";
import { hasResumed, whilePaused } from "./pause.ts";

export interface RestoreFlags extends KubeFlags, KeyFlags {
  readonly dryRun?: boolean;
  readonly skipRefused?: boolean;
}

interface Contents {
  readonly identities: Set<string>;
  /** By kind. */
  readonly counts: Map<string, number>;
  /** What was being deleted when the backup was taken. */
  readonly terminating: { kind: Kind; name: ObjectName }[];
}

async function open(file: string, flags: KeyFlags, signal: AbortSignal): Promise<Archive> {
  const decrypter = await decrypterFor(flags);
  try {
    return await unseal(await unlessAborted(file === "-" ? buffer(process.stdin) : readFile(file), signal), decrypter);
  } catch (cause) {
    throw new Error(`cannot restore ${file === "-" ? "standard input" : file}`, { cause });
  }
}

async function survey(archive: Archive): Promise<Contents> {
  const contents: Contents = { identities: new Set(), counts: new Map(), terminating: [] };
  for await (const { kind, object } of archive.entries()) {
    contents.identities.add(identityOf(refOf(object)));
    contents.counts.set(groupKind(kind), (contents.counts.get(groupKind(kind)) ?? 0) + 1);
    if (object.metadata.deletionTimestamp) contents.terminating.push({ kind, name: refOf(object) });
  }
  return contents;
}

/** No object can be created as terminating. Deleted again, it waits for the same finalizers as before. */
async function resumeDeletions(client: KubeClient, { terminating }: Contents, marker: ConfigMap): Promise<void> {
  for (const { kind, name } of terminating.toReversed()) {
    const live = await client.get(kind, name).catch(ignoring(404));
    if (!live || !isMadeSince(live.metadata, marker.metadata)) continue;
    // Without a propagation policy, the finalizers that it was saved with decide about its dependents.
    const body = { preconditions: { uid: live.metadata.uid } };
    await client.text({ method: "DELETE", path: objectPath(kind, name), body }).catch(ignoring(404, 409));
  }
}

export async function restore(file: string, flags: RestoreFlags, signal: AbortSignal): Promise<void> {
  const archive = await open(file, flags, signal);
  const { header } = archive;
  const contents = await survey(archive);
  const { identities, counts } = contents;
  console.log(printable(`The backup of ${header.takenAt} is whole, and holds ${counted(identities.size, "object")}.`));
  if (flags.dryRun) {
    const rows = [...counts].map(([kind, count]) => [kind, String(count)]);
    return printLines(["", ...new Table().lines([["KIND", "OBJECTS"], ...rows])]);
  }

  const lasting = await connect(flags, "towline");
  const client = lasting.until(signal);
  const { skipRefused = false } = flags;
  await whilePaused({ client, lasting }, header, async (fenced, marker) => {
    // Once deletions have begun, loading again would bring back what they have removed.
    if (!marker.data?.loaded) {
      console.log("The hub is paused. Restoring.");
      const loader = new Loader(fenced, archive, { marker: marker.metadata, identities, skipRefused });
      const isLoaded = await loader.load();
      for (const line of loader.refusals) (isLoaded ? warn : complain)(`not restored: ${line}`);
      if (!isLoaded) {
        const refused = counted(loader.refusals.length, "object");
        throw new Error(`the API server refuses ${refused}; remove the cause, or add --skip-refused`);
      }
      await fenced.patch(CONFIG_MAPS, marker.metadata, { data: { loaded: "true" } });
    }
    await resumeDeletions(fenced, contents, marker);
  });
  const next = (await hasResumed(client)) ? "The hub runs again" : "No hub replica runs yet";
  console.log(`Restored. ${next}. Agents come back once their hub address leads to it.`);
}
