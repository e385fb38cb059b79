import { createHash, hash } from "node:crypto";
import type { StringMap } from "../meta/objects.ts";
import { childrenOf, type Packed } from "./blobs.ts";

/**
 * How content lies in Secrets, on the hub and in a member. A *chunk* is the data of one Secret: the root, or one group
 * with its manifests, each blob under its hash. A group that does not fit takes several chunks. A blob that does not
 * fit is cut, and its pieces lie under `hash.tag.index.count`. This is a stored format.
 */
export type Chunk = ReadonlyMap<string, Buffer>;

/** Well under the 1 MiB that a Secret may hold. */
const CHUNK_BYTES = 768 * 1024;

/** A chunk is named by its bytes, so its name also shows whether it is damaged. */
function chunkId(chunk: Chunk): string {
  const sum = createHash("sha256");
  for (const key of [...chunk.keys()].sort()) {
    const bytes = chunk.get(key) as Buffer;
    sum.update(`${key} ${bytes.length} `).update(bytes);
  }
  return sum.digest("hex").slice(0, 32);
}

function piecesOf(name: string, bytes: Buffer): [key: string, bytes: Buffer][] {
  const count = Math.ceil(bytes.length / CHUNK_BYTES);
  if (count === 1) return [[name, bytes]];
  // One text can be compressed in several ways, whose pieces must not be mixed.
  const tag = hash("sha256", bytes, "hex").slice(0, 8);
  return Array.from({ length: count }, (_, index) => [
    `${name}.${tag}.${index}.${count}`,
    bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
  ]);
}

/** By id. Groups that two contents share give the same chunks. */
export function toChunks({ hash: root, blobs }: Packed): Map<string, Chunk> {
  const bytesOf = (name: string): Buffer => blobs.get(name) as Buffer;
  const groups = childrenOf(root, bytesOf(root)).map((group) => [group, ...childrenOf(group, bytesOf(group))]);
  const chunks: Map<string, Buffer>[] = [];
  for (const names of [[root], ...groups]) {
    let room = 0;
    for (const [key, bytes] of [...new Set(names)].flatMap((name) => piecesOf(name, bytesOf(name)))) {
      if (bytes.length > room) {
        chunks.push(new Map());
        room = CHUNK_BYTES;
      }
      chunks.at(-1)?.set(key, bytes);
      room -= bytes.length;
    }
  }
  return new Map(chunks.map((chunk) => [chunkId(chunk), chunk]));
}

/** Every whole blob in these chunks, by hash. */
export function blobsIn(chunks: Iterable<Chunk>): Map<string, Buffer> {
  const entries = new Map([...chunks].flatMap((chunk) => [...chunk]));
  const blobs = new Map<string, Buffer>();
  for (const [key, bytes] of entries) {
    const [name = "", tag, index, count] = key.split(".");
    if (tag === undefined) blobs.set(name, bytes);
    if (index !== "0") continue;
    const pieces = Array.from({ length: Number(count) }, (_, at) => entries.get(`${name}.${tag}.${at}.${count}`));
    if (pieces.every((piece) => piece !== undefined)) blobs.set(name, Buffer.concat(pieces));
  }
  return blobs;
}

export function toSecretData(chunk: Chunk): StringMap {
  return Object.fromEntries(Array.from(chunk, ([key, bytes]) => [key, bytes.toString("base64")]));
}

/** Undefined where the Secret does not hold the chunk that its name ends in. */
export function fromSecretData(secretName: string, data: StringMap = {}): Chunk | undefined {
  const chunk = new Map(Object.entries(data).map(([key, base64]) => [key, Buffer.from(base64, "base64")]));
  return secretName.endsWith(`-${chunkId(chunk)}`) ? chunk : undefined;
}
