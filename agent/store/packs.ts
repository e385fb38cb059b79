import { randomBytes } from "node:crypto";
import { type Chunk, toSecretData } from "../../kube/api/chunks.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { objectPath } from "../../kube/client/resources.ts";
import { hasStatus, ignoring, isRejection } from "../../kube/meta/errors.ts";
import type { Secret, StringMap } from "../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import {
  encode,
  FORMAT_ANNOTATION,
  FORMATS,
  keyFor,
  PACK_BYTES,
  type Place,
  readContents,
  STORE_LABEL,
} from "./format.ts";
import { OutsideEdits } from "./outside-edits.ts";
import type { StoredWork } from "./record.ts";

/** Where a store's Works last. */
export interface Backend {
  /** Writes each Work, or removes it where undefined. Resolves with the failures, by name. */
  write(changes: ReadonlyMap<string, StoredWork | undefined>): Promise<Map<string, unknown>>;
  /** Names that were found missing since the last call, and must be written again. */
  takeLost(): string[];
  /** Until `signal` ends, says when someone else may have changed what is stored. */
  guard?(signal: AbortSignal, onOutsideEdit: () => void): void;
  /** Reads everything back. Resolves with the names that are not stored as they were written. */
  audit?(): Promise<string[]>;
}

interface Update {
  readonly name: string;
  readonly value: Buffer | undefined;
  readonly sequence: number;
  readonly parts: readonly string[];
}

const PARALLEL_CHUNKS = 4;
const PARALLEL_PACKS = 4;

/** Keeps Works in the Secrets of one namespace. One caller at a time. */
export class Packs implements Backend {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #log: Logger;
  readonly #outsideEdits = new OutsideEdits();
  #places = new Map<string, Place>();
  /** Keys to clear, by pack. Until they are, a Work that left them must not be called removed. */
  readonly #junk = new Map<string, Set<string>>();
  readonly #secrets = new Set<string>();
  /** The chunks that are known to be stored and undamaged. */
  #chunks = new Set<string>();
  #lost: string[] = [];
  #sequence = 0;

  private constructor(client: KubeClient, namespace: string, log: Logger) {
    this.#client = client;
    this.#log = log;
    this.#namespace = namespace;
  }

  static async open(
    client: KubeClient,
    namespace: string,
    log: Logger,
  ): Promise<{ packs: Packs; works: StoredWork[] }> {
    const packs = new Packs(client, namespace, log);
    return { packs, works: await packs.#read() };
  }

  guard(signal: AbortSignal, onOutsideEdit: () => void): void {
    this.#outsideEdits.watch(this.#client.until(signal), this.#namespace, this.#log, this.#secrets, onOutsideEdit);
  }

  async audit(): Promise<string[]> {
    const written = this.#places;
    await this.#read();
    const names = [...new Set([...written.keys(), ...this.#places.keys()])];
    const stateOf = (place: Place | undefined): string => `${place?.sequence} ${place?.parts.length}`;
    const lost = names.filter((name) => stateOf(written.get(name)) !== stateOf(this.#places.get(name)));
    if (lost.length > 0) this.#log.warn({ works: lost.length }, "the store was changed from outside; writing it again");
    return lost;
  }

  takeLost(): string[] {
    return this.#lost.splice(0);
  }

  async write(changes: ReadonlyMap<string, StoredWork | undefined>): Promise<Map<string, unknown>> {
    const failures = new Map<string, unknown>();
    const sizes = new Map<string, number>();
    for (const { pack, bytes } of this.#places.values()) sizes.set(pack, (sizes.get(pack) ?? 0) + bytes);
    // The API server decodes and encodes a whole pack for each change to it, so new Works join only small ones.
    const closed = new Set(sizes.keys().filter((pack) => (sizes.get(pack) ?? 0) > PACK_BYTES / 4));

    const batches = new Map<string, Update[]>();
    for (const [name, work] of changes) {
      try {
        const encoded = work && encode(work, ++this.#sequence);
        for (const [part, bytes] of encoded?.parts ?? [])
          await this.#create(part, "part", { part: bytes.toString("base64") });
        if (encoded?.chunks.size) await this.#writeChunks(encoded.chunks);
        const old = this.#places.get(name);
        const pack = encoded ? choosePack(sizes, closed, old, encoded.value.length) : old?.pack;
        const update = {
          name,
          value: encoded?.value,
          sequence: this.#sequence,
          parts: encoded ? [...encoded.parts.keys(), ...encoded.chunks.keys()] : [],
        };
        if (pack) batches.set(pack, [...(batches.get(pack) ?? []), update]);
      } catch (error) {
        failures.set(name, error);
      }
    }
    await forEachOrThrow([...batches], PARALLEL_PACKS, ([pack, updates]) =>
      this.#writeOrSplit(pack, updates, failures),
    );
    await this.#tidy().catch((error: unknown) => {
      for (const [name, work] of changes) if (!work) failures.set(name, error);
    });
    return failures;
  }

  /** Takes what the server holds as the state of things. A Secret that has lost its label is still ours to delete. */
  async #read(): Promise<StoredWork[]> {
    const secrets = await this.#client.list(SECRETS, { namespace: this.#namespace, labelSelector: STORE_LABEL });
    const { works, chunks, junk } = readContents(secrets);
    this.#chunks = new Set(chunks.keys());
    for (const secret of secrets) {
      this.#secrets.add(secret.metadata.name);
      this.#outsideEdits.markOwn(secret);
    }
    this.#places = new Map(Array.from(works, ([name, { place }]) => [name, place]));
    for (const { sequence } of this.#places.values()) this.#sequence = Math.max(this.#sequence, sequence);
    this.#junk.clear();
    for (const { pack, key, damaged } of junk) {
      if (damaged) this.#log.warn({ secret: pack, key }, "a stored Work is damaged, and will be rebuilt");
      this.#discard(pack, key);
    }
    return Array.from(works.values(), ({ work }) => work);
  }

  async #writeChunks(chunks: ReadonlyMap<string, Chunk>): Promise<void> {
    const lacking = [...chunks].filter(([name]) => !this.#chunks.has(name));
    await forEachOrThrow(lacking, PARALLEL_CHUNKS, async ([name, chunk]) => {
      const create = (): Promise<void> => this.#create(name, "chunk", toSecretData(chunk));
      await create().catch(async (error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        // It may be damaged by a key too many, which a patch would leave.
        await this.#client.delete(SECRETS, { namespace: this.#namespace, name });
        await create();
      });
      this.#chunks.add(name);
    });
  }

  /** The server may be refusing only one of the Works, so a refused batch is tried again in halves. */
  async #writeOrSplit(pack: string, updates: readonly Update[], failures: Map<string, unknown>): Promise<void> {
    try {
      await this.#writePack(pack, updates);
    } catch (error) {
      if (updates.length > 1 && (isRejection(error) || hasStatus(error, 403))) {
        const half = updates.length >> 1;
        await this.#writeOrSplit(pack, updates.slice(0, half), failures);
        await this.#writeOrSplit(pack, updates.slice(half), failures);
      } else for (const { name } of updates) failures.set(name, error);
    }
  }

  async #writePack(pack: string, updates: readonly Update[]): Promise<void> {
    const keys = updates.map(({ name }) => keyFor(name));
    const data = Object.fromEntries(
      updates.map(({ name, value }) => [keyFor(name), value?.toString("base64") ?? null]),
    );
    // A write that fails may still have landed, so until it is known to have, a new copy counts as junk.
    for (const { name } of updates) if (this.#places.get(name)?.pack !== pack) this.#discard(pack, keyFor(name));
    if (!this.#secrets.has(pack) || !(await this.#patch(pack, data))) {
      // Someone may have deleted the Secret. What it held is still in memory.
      for (const [name, place] of this.#places) {
        if (place.pack === pack && this.#places.delete(name)) this.#lost.push(name);
      }
      this.#secrets.delete(pack);
      await this.#create(
        pack,
        "pack",
        Object.fromEntries(Object.entries(data).flatMap(([key, value]) => (value ? [[key, value]] : []))),
      );
    }
    for (const key of keys) this.#junk.get(pack)?.delete(key);
    for (const { name, value, sequence, parts } of updates) {
      const old = this.#places.get(name);
      if (old && old.pack !== pack) this.#discard(old.pack, keyFor(name));
      if (value) this.#places.set(name, { pack, bytes: value.length, sequence, parts });
      else this.#places.delete(name);
    }
  }

  /** Clears junk keys, and deletes the Secrets that hold nothing. */
  async #tidy(): Promise<void> {
    for (const [pack, keys] of this.#junk) {
      if (keys.size > 0) await this.#patch(pack, Object.fromEntries([...keys].map((key) => [key, null])));
      this.#junk.delete(pack);
    }
    const used = new Set([...this.#places.values()].flatMap(({ pack, parts }) => [pack, ...parts]));
    for (const name of this.#secrets.difference(used)) {
      this.#chunks.delete(name);
      await this.#client.delete(SECRETS, { namespace: this.#namespace, name });
      this.#secrets.delete(name);
    }
  }

  #discard(pack: string, key: string): void {
    this.#junk.set(pack, (this.#junk.get(pack) ?? new Set<string>()).add(key));
  }

  /** False where the Secret does not exist. */
  async #patch(name: string, data: Record<string, string | null>, metadata?: object): Promise<boolean> {
    const answer = await this.#client
      .request<Secret>({
        method: "PATCH",
        path: objectPath(SECRETS, { namespace: this.#namespace, name }),
        body: { metadata, data },
        contentType: "application/merge-patch+json",
        accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
      })
      .catch(ignoring(404));
    if (answer) this.#outsideEdits.markOwn(answer);
    return answer !== undefined;
  }

  async #create(name: string, role: keyof typeof FORMATS, data: StringMap): Promise<void> {
    const labels = { [STORE_LABEL]: role };
    const metadata = {
      namespace: this.#namespace,
      name,
      labels,
      annotations: { [FORMAT_ANNOTATION]: `${FORMATS[role]}` },
    };
    this.#secrets.add(name);
    try {
      const stored = await this.#client.store(SECRETS, { metadata, type: "towline.dev/store", data });
      this.#outsideEdits.markOwn({ metadata: stored });
    } catch (error) {
      // A part is named for its content, so it may exist already, and may be damaged.
      if (role !== "part" || !hasStatus(error, 409) || !(await this.#patch(name, data, metadata))) throw error;
    }
  }
}

/** A Work stays in its pack until that has grown to twice its size, so that a small edit moves nothing. */
function choosePack(
  sizes: Map<string, number>,
  closed: ReadonlySet<string>,
  old: Place | undefined,
  bytes: number,
): string {
  if (old) sizes.set(old.pack, (sizes.get(old.pack) ?? 0) - old.bytes);
  const fits = (pack: string, limit: number): boolean => (sizes.get(pack) ?? 0) + bytes <= limit;
  const hasRoom = (pack: string): boolean => !closed.has(pack) && fits(pack, PACK_BYTES);
  const pack =
    (old && fits(old.pack, 2 * PACK_BYTES) ? old.pack : sizes.keys().find(hasRoom)) ??
    `towline-pack-${randomBytes(6).toString("hex")}`;
  sizes.set(pack, (sizes.get(pack) ?? 0) + bytes);
  return pack;
}
