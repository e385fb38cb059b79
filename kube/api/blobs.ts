import { gunzipSync, gzipSync } from "node:zlib";
import { isObject } from "../meta/json.ts";
import { assembleContent, blobHash, type Content, MAX_CONTENT_BYTES, MAX_CONTENT_OBJECTS } from "./content.ts";

/** Content as it travels and rests. Each blob is compressed by itself, so that any of them can be sent alone. */
export interface Packed {
  readonly hash: string;
  /** Each blob in gzip, by the hash of its text. */
  readonly blobs: ReadonlyMap<string, Buffer>;
}

/** No API server takes a larger request. */
export const MAX_MANIFEST_BYTES = 3 * 1024 * 1024;

/** An agent that offers this fetches the content that a Work names. */
export const CONTENT_CAPABILITY = "content";

/** Content that is malformed or past a limit. The message holds nothing of a manifest. */
export class ContentError extends Error {
  override readonly name = "ContentError";
}

const mebibytes = (bytes: number): string => `${bytes / 2 ** 20} MiB`;
const TOO_LARGE = `a manifest may take at most ${mebibytes(MAX_MANIFEST_BYTES)} as JSON`;

export function isBlobHash(value: unknown): value is string {
  return typeof value === "string" && /^[0-9a-f]{40}$/.test(value);
}

export function packBlob(text: string): Buffer {
  if (Buffer.byteLength(text) > MAX_MANIFEST_BYTES) throw new ContentError(TOO_LARGE);
  // A copy, since zlib's result keeps a buffer of 16 KiB alive.
  return Buffer.from(gzipSync(text));
}

/** The length of a blob's text, from gzip's trailer. `unpackBlob` accepts no blob in which that is false. */
function textBytes(bytes: Buffer): number {
  return bytes.readUInt32LE(bytes.length - 4);
}

/** Throws a ContentError unless these bytes are the blob with this hash. */
export function unpackBlob(hash: string, bytes: Buffer): string {
  let plain: Buffer;
  try {
    plain = gunzipSync(bytes, { maxOutputLength: MAX_MANIFEST_BYTES });
  } catch (error) {
    throw new ContentError(error instanceof RangeError ? TOO_LARGE : `blob ${hash} is not gzip`);
  }
  // Padding would take up room that no limit counts.
  const isPadded = bytes.length > plain.length * 1.125 + 64 || textBytes(bytes) !== plain.length;
  if (isPadded) throw new ContentError(`blob ${hash} holds more than one compressed text`);
  const text = plain.toString();
  if (blobHash(text) !== hash) throw new ContentError(`blob ${hash} does not have that hash`);
  return text;
}

/** Throws a ContentError where a blob is missing or damaged. */
export function unpackContent({ hash, blobs }: Packed): Content {
  const content = assembleContent(hash, (name) => {
    const bytes = blobs.get(name);
    return bytes && unpackBlob(name, bytes);
  });
  if ("missing" in content) throw new ContentError(`blob ${content.missing[0]} is missing`);
  return content;
}

function parseOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The hashes that a root or a group lists. */
export function childrenOf(hash: string, bytes: Buffer): string[] {
  const list = parseOrUndefined(unpackBlob(hash, bytes));
  if (Array.isArray(list) && list.every(isBlobHash)) return list;
  throw new ContentError(`blob ${hash} is not a list of hashes`);
}

/** The root is level 0, and the groups are level 1. */
const MANIFEST_LEVEL = 2;

/**
 * Gathers one content, level by level, from the blobs at hand and those that arrive. It throws a ContentError at the
 * first blob that is malformed or takes the content past a limit.
 */
export class Gathering implements Packed {
  readonly hash: string;
  readonly blobs = new Map<string, Buffer>();
  readonly #atHand: ReadonlyMap<string, Buffer>;
  /** What this level still lacks, each with how often it is listed. */
  readonly #missing = new Map<string, number>();
  #level = 0;
  #nextLevel: string[] = [];
  #bytes = 0;

  /** The blobs `atHand` have been checked before. */
  constructor(hash: string, atHand: ReadonlyMap<string, Buffer> = new Map()) {
    this.hash = hash;
    this.#atHand = atHand;
    this.#want([hash]);
  }

  /** The blobs to get next. Getting them may reveal more. None means that the content is whole. */
  get missing(): string[] {
    return [...this.#missing.keys()];
  }

  get isWhole(): boolean {
    return this.#missing.size === 0;
  }

  add(hash: string, bytes: Buffer): void {
    if (!this.#missing.has(hash)) throw new ContentError("a blob was sent that was not asked for");
    if (this.#level === MANIFEST_LEVEL && !isObject(parseOrUndefined(unpackBlob(hash, bytes)))) {
      throw new ContentError(`blob ${hash} is not a JSON object`);
    }
    // A copy, so that the message around it can be freed.
    this.#take(hash, Buffer.from(bytes));
    this.#descend();
  }

  #want(hashes: readonly string[]): void {
    for (const hash of hashes) this.#missing.set(hash, (this.#missing.get(hash) ?? 0) + 1);
    for (const hash of this.missing) {
      const bytes = this.#atHand.get(hash);
      if (bytes) this.#take(hash, bytes);
    }
    this.#descend();
  }

  #take(hash: string, bytes: Buffer): void {
    const times = this.#missing.get(hash) ?? 0;
    if (this.#level < MANIFEST_LEVEL) {
      const children = childrenOf(hash, bytes);
      if (this.#nextLevel.length + times * children.length > MAX_CONTENT_OBJECTS) {
        throw new ContentError(`a Bundle may hold at most ${MAX_CONTENT_OBJECTS} objects`);
      }
      for (let time = 0; time < times; time++) this.#nextLevel.push(...children);
    } else {
      this.#bytes += times * textBytes(bytes);
      if (this.#bytes > MAX_CONTENT_BYTES) {
        throw new ContentError(`a Bundle's manifests may take at most ${mebibytes(MAX_CONTENT_BYTES)} as JSON`);
      }
    }
    this.#missing.delete(hash);
    this.blobs.set(hash, bytes);
  }

  #descend(): void {
    if (this.#missing.size > 0 || this.#level === MANIFEST_LEVEL) return;
    this.#level++;
    this.#want(this.#nextLevel.splice(0));
  }
}

/** The content with this root, if all of it is among these blobs. */
export function findPacked(hash: string, atHand: ReadonlyMap<string, Buffer>): Packed | undefined {
  try {
    const { isWhole, blobs } = new Gathering(hash, atHand);
    return isWhole ? { hash, blobs } : undefined;
  } catch (error) {
    if (error instanceof ContentError) return undefined;
    throw error;
  }
}

export interface Blob {
  readonly hash: string;
  readonly gzip: Buffer;
}

const BATCH_BYTES = 256 * 1024;

/** Blobs for one message at a time. Each is made only when its turn has come. */
export function* inBatches(hashes: Iterable<string>, bytesOf: (hash: string) => Buffer): Generator<Blob[]> {
  let [batch, size]: [Blob[], number] = [[], 0];
  for (const hash of hashes) {
    const gzip = bytesOf(hash);
    batch.push({ hash, gzip });
    size += gzip.length;
    if (size < BATCH_BYTES) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
