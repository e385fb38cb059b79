// `towline backup`: where the file goes, and which older ones make way for it.

import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import type { KubeFlags } from "../../../kube/program/run.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { openKube } from "../connection.ts";
import { warn } from "../output.ts";
import { counted } from "../text.ts";
import { type Entry, seal } from "./archive.ts";
import { encrypterFor, type KeyFlags } from "./keys.ts";
import { takeSnapshot } from "./snapshot.ts";

export interface BackupFlags extends KubeFlags, KeyFlags {
  readonly dir?: string;
  readonly keep?: number;
}

/** The names sort by age. */
const DATED = /^towline-\d{8}T\d{6}\.\d{3}Z\.age$/;
const PARTIAL = /\.[0-9a-f]{8}\.partial$/;

const datedName = (takenAt: string): string => `towline-${takenAt.replace(/[-:]/g, "")}.age`;

/** What to delete from a folder, once `newest` is in it: older backups, and what runs that were killed left behind. */
export function outdated(names: readonly string[], newest: string, keep: number): string[] {
  // A clock that was ahead must not cost the backup that has just been made.
  const others = names.filter((name) => DATED.test(name) && name !== newest).sort();
  const leftovers = names.filter((name) => PARTIAL.test(name) && DATED.test(name.replace(PARTIAL, "")));
  // One that is newer than the last backup may still be being written.
  const abandoned = leftovers.filter((name) => name < (others.at(-1) ?? ""));
  return [...others.slice(0, Math.max(others.length - (keep - 1), 0)), ...abandoned];
}

/** The file has its name only once it is whole and on disk. */
async function writeWhole(file: string, id: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  const partial = `${file}.${id.slice(0, 8)}.partial`;
  try {
    await writeFile(partial, bytes, { mode: 0o600, flag: "wx", flush: true });
    await rename(partial, file);
  } catch (cause) {
    await rm(partial, { force: true });
    throw new Error(`${file} was not written`, { cause });
  }
}

function checkTarget(file: string | undefined, { dir, keep }: BackupFlags): void {
  if (!file === !dir) throw new Error("give either the file to make, or --dir");
  if (keep !== undefined && (!dir || keep < 1)) throw new Error("--keep needs --dir, and must be at least 1");
  if (file === "-" && process.stdout.isTTY) throw new Error("a backup is binary, and standard output is a terminal");
  if (file && file !== "-" && existsSync(file)) throw new Error(`${file} exists already`);
}

export async function backUp(file: string | undefined, flags: BackupFlags, signal: AbortSignal): Promise<void> {
  const { dir = "", keep } = flags;
  checkTarget(file, flags);
  const encrypter = await encrypterFor(flags);
  const client = await openKube(flags, signal);
  const { header, entries } = await takeSnapshot(client);
  if (dir) await mkdir(dir, { recursive: true, mode: 0o700 });
  // A fresh hub that takes over the folder of a lost one must not push out the backups that it is waiting for.
  const isEmpty = async (): Promise<boolean> => (await client.list(CLUSTERS, { metadataOnly: true })).length === 0;
  if (dir && (await readdir(dir)).some((name) => DATED.test(name)) && (await isEmpty())) {
    return warn(`nothing was saved: this hub has no cluster, and ${dir} holds earlier backups`);
  }

  let count = 0;
  async function* counting(): AsyncGenerator<Entry> {
    for await (const entry of entries) {
      count++;
      yield entry;
    }
  }
  const bytes = await seal(header, counting(), encrypter);
  if (file === "-") {
    await pipeline(bytes, process.stdout, { end: false });
    return console.error(`Saved ${counted(count, "object")}.`);
  }
  const name = datedName(header.takenAt);
  const path = file || join(dir, name);
  await writeWhole(path, header.id, bytes);
  console.log(printable(`Saved ${counted(count, "object")} in ${path}`));
  for (const old of keep ? outdated(await readdir(dir), name, keep) : []) {
    await rm(join(dir, old), { force: true });
    console.log(printable(`Deleted ${join(dir, old)}`));
  }
}
