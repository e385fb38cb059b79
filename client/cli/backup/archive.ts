// The file: lines of JSON, compressed with gzip and encrypted with age. The first line is the header. After it, each
// kind has a line that says where a server keeps it, and then a line for each of its objects. This is a stored format.

import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip, createGzip } from "node:zlib";
import type { Decrypter, Encrypter } from "age-encryption";
import type { Resource } from "../../../kube/client/resources.ts";
import { dig, parseJson } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";

export const FORMAT = "towline-backup/v1";

export interface Header {
  readonly format: typeof FORMAT;
  /** Tells a restore that is run again from that of another backup. */
  readonly id: string;
  readonly takenAt: string;
  /** Of the `towline` that wrote it. */
  readonly version: string;
  /** False for a hub in host mode. */
  readonly keepsTemplates: boolean;
  readonly policyCrdsHash: string;
}

export interface Kind extends Resource<Manifest> {
  /** Its status is written apart from the rest. */
  readonly hasStatus: boolean;
}

export interface Entry {
  readonly kind: Kind;
  readonly object: Manifest;
}

/** A backup that has been decrypted whole, and so is known to be complete. It stays compressed, in memory. */
export interface Archive {
  readonly header: Header;
  entries(): AsyncGenerator<Entry>;
}

const AGE_MAGIC = "age-encryption.org/v1\n";
const NEWLINE = 0x0a;

/** The file's bytes, as they are asked for. If `entries` fails, so does this, and the part before never decrypts. */
export async function seal(
  header: Header,
  entries: AsyncIterable<Entry>,
  encrypter: Encrypter,
): Promise<AsyncIterable<Uint8Array>> {
  async function* lines(): AsyncGenerator<string> {
    yield `${JSON.stringify(header)}\n`;
    let last: Kind | undefined;
    for await (const { kind, object } of entries) {
      if (kind !== last) yield `${JSON.stringify(kind)}\n`;
      last = kind;
      yield `${JSON.stringify(object)}\n`;
    }
  }
  async function* compressed(): AsyncGenerator<Uint8Array> {
    // The last stream of a pipeline fails with the cause, so its reader hears of it.
    yield* pipeline(lines(), createGzip(), () => {});
  }
  return encrypter.encrypt(ReadableStream.from(compressed()));
}

/** Node's readline would also end a line at U+2028, which JSON leaves as it is. */
async function* linesOf(compressed: Buffer): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  for await (const chunk of Readable.from([compressed]).pipe(createGunzip()) as AsyncIterable<Buffer>) {
    let from = 0;
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, from)) {
      yield Buffer.concat([...parts, chunk.subarray(from, at)]).toString();
      parts = [];
      from = at + 1;
    }
    parts.push(chunk.subarray(from));
  }
}

async function decrypt(sealed: Buffer, decrypter: Decrypter): Promise<Buffer> {
  if (!sealed.subarray(0, AGE_MAGIC.length).equals(Buffer.from(AGE_MAGIC))) throw new Error("it is not a backup");
  // Asked only once the real keys have failed. So it tells a wrong key from a header that cannot be read.
  let isKeyWrong = false;
  decrypter.addIdentity({
    unwrapFileKey() {
      isKeyWrong = true;
      return null;
    },
  });
  try {
    return await buffer(await decrypter.decrypt(ReadableStream.from([sealed])));
  } catch {
    throw new Error(isKeyWrong ? "this key or passphrase does not open it" : "it is cut short or damaged");
  }
}

async function headerOf(compressed: Buffer): Promise<Header> {
  let header: unknown;
  try {
    for await (const line of linesOf(compressed)) {
      header = JSON.parse(line);
      break;
    }
  } catch {
    // Some other file that was encrypted with this key. The cause would quote it.
  }
  const format = String(dig(header, "format"));
  if (format === FORMAT) return header as Header;
  throw new Error(format.startsWith("towline-backup/") ? "a later version of towline wrote it" : "it is not a backup");
}

export async function unseal(sealed: Buffer, decrypter: Decrypter): Promise<Archive> {
  const compressed = await decrypt(sealed, decrypter);
  return {
    header: await headerOf(compressed),
    async *entries() {
      const lines = linesOf(compressed);
      await lines.next();
      let kind: Kind | undefined;
      for await (const line of lines) {
        const value = parseJson<Manifest | Kind>(line);
        if (!("metadata" in value)) kind = value;
        else if (kind) yield { kind, object: value };
      }
    },
  };
}
