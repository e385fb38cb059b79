import { findPacked, type Packed } from "../../kube/api/blobs.ts";
import { blobsIn, type Chunk, fromSecretData, toChunks } from "../../kube/api/chunks.ts";
import { shortHash } from "../../kube/api/names.ts";
import { isObject } from "../../kube/meta/json.ts";
import type { Secret } from "../../kube/meta/objects.ts";
import { contentHashOf } from "./content.ts";
import { kindOfRecord, type StoredWork } from "./record.ts";

/**
 * The store is a set of Secrets. A *pack* holds many Works, one to a key, so that a burst costs few writes. A Work too
 * large for a pack lies in *parts*, named for their content and written first, and its key only lists them. The
 * content that a Work names lies in *chunks*, which are also written first, and only once.
 */

/** Only chunks need format 2, so a store without any still opens in an agent that knows no content. */
export const FORMATS = { pack: 1, part: 1, chunk: 2 } as const;
const FORMAT_VERSION = FORMATS.chunk;
export const STORE_LABEL = "towline.dev/store";
export const FORMAT_ANNOTATION = "towline.dev/store-format";
export const PACK_BYTES = 64 * 1024;
/** Well under the 1 MiB that a Secret may hold. */
const PART_BYTES = 768 * 1024;

/** The value of a pack's key. `sequence` tells the newer of two copies, which a crash during a move leaves. */
type Slot = {
  readonly sequence: number;
  readonly checksum: string;
  readonly chunks?: readonly string[] | undefined;
} & ({ readonly work: StoredWork } | { readonly parts: readonly string[] });

export interface Encoded {
  readonly value: Buffer;
  readonly parts: ReadonlyMap<string, Buffer>;
  /** By the names of their Secrets. */
  readonly chunks: ReadonlyMap<string, Chunk>;
}

/** Where a Work lies. */
export interface Place {
  readonly pack: string;
  readonly bytes: number;
  readonly sequence: number;
  /** The other Secrets that it takes: its parts, and its chunks unless any is lost. */
  readonly parts: readonly string[];
}

export interface Contents {
  readonly works: Map<string, { work: StoredWork; place: Place }>;
  /** The chunks that are undamaged, by the names of their Secrets. */
  readonly chunks: Map<string, Chunk>;
  /** Keys that are damaged or superseded. */
  readonly junk: { pack: string; key: string; damaged: boolean }[];
}

export function keyFor(name: string): string {
  return shortHash(name);
}

/**
 * Damage that is still JSON would otherwise pass for the hub's word, and might even read as an order to delete. To an
 * agent that knows no content, a Work that names some is damaged too, so it never takes one for a Work that is empty.
 * So is a record of definitions to an agent that knows none, which drops it rather than report it as an orphan.
 */
function checksumOf({ name, uid, generation, hash, deleting, specJson }: StoredWork): string {
  const novelty = kindOfRecord(name) ?? contentHashOf({ specJson }) ?? "";
  return shortHash(`${[name, uid, generation, hash, deleting].join()},${specJson}${novelty}`);
}

/** A Work is encoded at each change to its inventory, and its content only once. */
const knownChunks = new WeakMap<Packed, Map<string, Chunk>>();

function chunksOf(content: Packed): Map<string, Chunk> {
  const chunks =
    knownChunks.get(content) ?? new Map(Array.from(toChunks(content), ([id, chunk]) => [`towline-chunk-${id}`, chunk]));
  knownChunks.set(content, chunks);
  return chunks;
}

export function encode({ content, ...work }: StoredWork, sequence: number): Encoded {
  const chunks = content ? chunksOf(content) : new Map<string, Chunk>();
  const head = { sequence, checksum: checksumOf(work), chunks: content && [...chunks.keys()] };
  const inline = Buffer.from(JSON.stringify({ ...head, work } satisfies Slot));
  if (inline.length <= PACK_BYTES) return { value: inline, parts: new Map(), chunks };
  const text = JSON.stringify(work);
  const [bytes, stem] = [Buffer.from(text), `towline-part-${shortHash(text)}`];
  const parts = new Map<string, Buffer>();
  for (let at = 0; at < bytes.length; at += PART_BYTES)
    parts.set(`${stem}-${parts.size}`, bytes.subarray(at, at + PART_BYTES));
  return { value: Buffer.from(JSON.stringify({ ...head, parts: [...parts.keys()] } satisfies Slot)), parts, chunks };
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
      Array.isArray(slot.chunks ?? []) &&
      isObject(JSON.parse(work.specJson)) &&
      work.inventory.every((entry) =>
        [entry.apiVersion, entry.kind, entry.name].every((field) => typeof field === "string"),
      );
    return isWhole ? { slot, work } : undefined;
  } catch {
    return undefined;
  }
}

function contentOf(work: StoredWork, names: readonly string[], sound: Contents["chunks"]): Packed | undefined {
  const [hash, chunks] = [contentHashOf(work), names.map((name) => sound.get(name))];
  return hash && chunks.every((chunk) => chunk !== undefined) ? findPacked(hash, blobsIn(chunks)) : undefined;
}

/** Reads what can be read. A damaged Work is left out, and so is damaged content. The hub sends either again. */
export function readContents(secrets: readonly Secret[]): Contents {
  const byName = new Map(secrets.map((secret) => [secret.metadata.name, secret]));
  const contents: Contents = { works: new Map(), chunks: new Map(), junk: [] };
  for (const { metadata, data } of secrets) {
    const chunk = metadata.labels?.[STORE_LABEL] === "chunk" && fromSecretData(metadata.name, data);
    if (chunk) contents.chunks.set(metadata.name, chunk);
  }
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
      const content = slot.chunks && contentOf(work, slot.chunks, contents.chunks);
      const parts = [...("parts" in slot ? slot.parts : []), ...(content ? (slot.chunks ?? []) : [])];
      const place = { pack, bytes: value.length, sequence: slot.sequence, parts };
      if (wins) contents.works.set(work.name, { work: content ? { ...work, content } : work, place });
    }
  }
  return contents;
}
