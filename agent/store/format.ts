import { shortHash } from "../../kube/api/names.ts";
import { isObject } from "../../kube/meta/json.ts";
import type { Secret } from "../../kube/meta/objects.ts";
import type { StoredWork } from "./record.ts";

/**
 * The store is a set of Secrets. A *pack* holds many Works, one to a key, so that a burst costs few writes. A Work too
 * large for a pack lies in *parts*, named for their content and written first, and its key only lists them.
 */

export const FORMAT_VERSION = 1;
export const STORE_LABEL = "towline.dev/store";
export const FORMAT_ANNOTATION = "towline.dev/store-format";
export const PACK_BYTES = 64 * 1024;
/** Well under the 1 MiB that a Secret may hold. */
const PART_BYTES = 768 * 1024;

/** The value of a pack's key. `sequence` tells the newer of two copies, which a crash during a move leaves. */
type Slot = { readonly sequence: number; readonly checksum: string } & (
  | { readonly work: StoredWork }
  | { readonly parts: readonly string[] }
);

export interface Encoded {
  readonly value: Buffer;
  readonly parts: ReadonlyMap<string, Buffer>;
}

/** Where a Work lies. */
export interface Place {
  readonly pack: string;
  readonly bytes: number;
  readonly sequence: number;
  readonly parts: readonly string[];
}

export interface Contents {
  readonly works: Map<string, { work: StoredWork; place: Place }>;
  /** Keys that are damaged or superseded. */
  readonly junk: { pack: string; key: string; damaged: boolean }[];
}

export function keyFor(name: string): string {
  return shortHash(name);
}

/** Damage that is still JSON would otherwise pass for the hub's word, and might even read as an order to delete. */
function checksumOf({ name, uid, generation, hash, deleting, specJson }: StoredWork): string {
  return shortHash(`${[name, uid, generation, hash, deleting].join()},${specJson}`);
}

export function encode(work: StoredWork, sequence: number): Encoded {
  const head = { sequence, checksum: checksumOf(work) };
  const inline = Buffer.from(JSON.stringify({ ...head, work } satisfies Slot));
  if (inline.length <= PACK_BYTES) return { value: inline, parts: new Map() };
  const text = JSON.stringify(work);
  const [bytes, stem] = [Buffer.from(text), `towline-part-${shortHash(text)}`];
  const parts = new Map<string, Buffer>();
  for (let at = 0; at < bytes.length; at += PART_BYTES)
    parts.set(`${stem}-${parts.size}`, bytes.subarray(at, at + PART_BYTES));
  return { value: Buffer.from(JSON.stringify({ ...head, parts: [...parts.keys()] } satisfies Slot)), parts };
}

function decode(value: Buffer, secrets: ReadonlyMap<string, Secret>): { slot: Slot; work: StoredWork } | undefined {
  try {
    const slot: Slot = JSON.parse(value.toString());
    const readPart = (name: string): Buffer => Buffer.from(secrets.get(name)?.data?.part ?? "", "base64");
    const work: StoredWork =
      "work" in slot ? slot.work : JSON.parse(Buffer.concat(slot.parts.map(readPart)).toString());
    const isWhole =
      [work.name, work.uid, work.hash].every((field) => typeof field === "string") &&
      Number.isInteger(slot.sequence) &&
      slot.checksum === checksumOf(work) &&
      isObject(JSON.parse(work.specJson)) &&
      work.inventory.every((entry) =>
        [entry.apiVersion, entry.kind, entry.name].every((field) => typeof field === "string"),
      );
    return isWhole ? { slot, work } : undefined;
  } catch {
    return undefined;
  }
}

/** Reads what can be read. A damaged Work is left out, and the hub sends it again. */
export function readContents(secrets: readonly Secret[]): Contents {
  const byName = new Map(secrets.map((secret) => [secret.metadata.name, secret]));
  const contents: Contents = { works: new Map(), junk: [] };
  for (const { metadata, data = {} } of secrets) {
    const version = Number(metadata.annotations?.[FORMAT_ANNOTATION]);
    if (version > FORMAT_VERSION) {
      throw new Error(
        `Secret ${metadata.name} is in store format ${version}, and this agent reads up to ${FORMAT_VERSION}; run a newer agent`,
      );
    }
    if (metadata.labels?.[STORE_LABEL] !== "pack") continue;
    const pack = metadata.name;
    for (const [key, base64] of Object.entries(data)) {
      const value = Buffer.from(base64, "base64");
      const found = decode(value, byName);
      if (!found || keyFor(found.work.name) !== key) {
        contents.junk.push({ pack, key, damaged: true });
        continue;
      }
      const { slot, work } = found;
      const rival = contents.works.get(work.name);
      const wins = !rival || rival.place.sequence < slot.sequence;
      if (rival) contents.junk.push({ pack: wins ? rival.place.pack : pack, key, damaged: false });
      const place = { pack, bytes: value.length, sequence: slot.sequence, parts: "parts" in slot ? slot.parts : [] };
      if (wins) contents.works.set(work.name, { work, place });
    }
  }
  return contents;
}
