import { LRUCache } from "lru-cache";
import { findPacked, type Packed, packBlob, unpackContent } from "../../kube/api/blobs.ts";
import { blobsIn, toChunks } from "../../kube/api/chunks.ts";
import { type Content, MAX_CONTENT_BYTES } from "../../kube/api/content.ts";
import { HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { Draft, KubeClient } from "../../kube/client/client.ts";
import { hasStatus, messageOf } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { keyOf, type Secret } from "../../kube/meta/objects.ts";
import { forEachOrThrow, timeSlicer } from "../../kube/meta/timing.ts";
import { type Indexer, latest } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import {
  type ContentSecret,
  chunkName,
  chunkSecret,
  headName,
  headSecret,
  ownerLabel,
  toContentSecret,
  unusedSinceMs,
} from "../model/content.ts";
import type { Io } from "./state.ts";

/** Room for two Bundles of the largest size. */
const MAX_DECODED_LENGTH = 2 * MAX_CONTENT_BYTES;
const PARALLEL_REQUESTS = 4;
/** Another writer of the same content, or the collector, may get in between a read and a write. */
const PUT_ATTEMPTS = 5;

type Allow = (addedBytes: readonly number[]) => void;

const byOwner: Indexer<ContentSecret> = ({ owner }) => [owner];
const byChunk: Indexer<ContentSecret> = ({ head }) => head?.chunks ?? [];

function lengthOf({ blobs }: Content): number {
  return blobs.values().reduce((sum, text) => sum + text.length, 1);
}

/** The content of every Bundle, by its owner's identity and its hash. Each replica holds all of it, compressed. */
export class ContentStore {
  readonly secrets: Informer<Secret, ContentSecret>;
  readonly #io: Pick<Io, "client" | "log">;
  /** The contents that are whole, by the name of their head. */
  readonly #whole = new Map<string, Packed>();
  /** Equal hashes mean equal content, so owners share an entry. */
  readonly #decoded = new LRUCache<string, Content>({ maxSize: MAX_DECODED_LENGTH, sizeCalculation: lengthOf });
  readonly #handlers = new Set<(owner: string, hash: string) => void>();

  constructor(io: Pick<Io, "client" | "log">) {
    const { client, log } = io;
    const selection = { namespace: HUB_NAMESPACE, labelSelector: Label.contentOf };
    this.#io = io;
    this.secrets = new Informer(client, SECRETS, { log, ...selection, transform: toContentSecret });
    this.secrets.subscribe((after, before) => {
      const secret = latest(after, before);
      if (secret.head) this.#review(secret.owner, secret.head.hash);
      for (const { owner, head } of this.secrets.find(byChunk, secret.metadata.name)) {
        const isWhole = this.#whole.has(headName({ owner, hash: head?.hash ?? "" }));
        if (head && isWhole !== Boolean(after?.chunk)) this.#review(owner, head.hash);
      }
    }, client.signal);
  }

  get isFollowing(): boolean {
    return this.secrets.isFollowing;
  }

  synced(): Promise<void> {
    return this.secrets.synced();
  }

  /** Calls the handler whenever a content has become whole here, or is so no longer, until `signal` ends. */
  subscribe(handler: (owner: string, hash: string) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#handlers.add(handler);
    signal.addEventListener("abort", () => this.#handlers.delete(handler), { once: true });
  }

  /** The compressed form, which costs nothing to get. Undefined means not here, or not yet. */
  packed(owner: string, hash: string): Packed | undefined {
    return this.#whole.get(headName({ owner, hash }));
  }

  /** Undefined means not here, or not yet. It never means empty. */
  get(owner: string, hash: string): Content | undefined {
    const packed = this.packed(owner, hash);
    const known = packed && this.#decoded.get(hash);
    if (!packed || known) return known;
    try {
      const content = unpackContent(packed);
      this.#decoded.set(hash, content);
      return content;
    } catch (error) {
      this.#io.log.error({ owner, hash, error: messageOf(error) }, "a Bundle's content is damaged");
      return undefined;
    }
  }

  /** Like `packed`, but asks the API server, for content that may just have been stored through another replica. */
  async fetch(owner: string, hash: string): Promise<Packed | undefined> {
    const read = async (name: string): Promise<ContentSecret | undefined> => {
      const secret = this.#secret(name)
        ? undefined
        : await this.#io.client.get(SECRETS, { namespace: HUB_NAMESPACE, name });
      return secret ? this.secrets.absorb(secret) : this.#secret(name);
    };
    await forEachOrThrow((await read(headName({ owner, hash })))?.head?.chunks ?? [], PARALLEL_REQUESTS, read);
    return this.packed(owner, hash);
  }

  /** The blobs of every version of one Bundle. */
  blobsOf(owner: string): Map<string, Buffer> {
    return blobsIn(this.secrets.find(byOwner, owner).flatMap(({ chunk }) => (chunk ? [chunk] : [])));
  }

  /** Stores what is missing or damaged. From then on, the content lasts for at least the collector's grace. */
  async put(owner: string, content: Content, client: KubeClient = this.#io.client): Promise<void> {
    const [atHand, blobs, breathe] = [this.blobsOf(owner), new Map<string, Buffer>(), timeSlicer(client.signal)];
    for (const [name, text] of content.blobs) {
      blobs.set(name, atHand.get(name) ?? packBlob(text));
      await breathe();
    }
    await this.putPacked(owner, { hash: content.hash, blobs }, client);
  }

  /** The same for content that has been checked. `allow` may refuse the sizes of the Secrets that would be new. */
  async putPacked(owner: string, packed: Packed, client: KubeClient, allow?: Allow): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#write(owner, packed, client, allow);
      } catch (error) {
        if (attempt === PUT_ATTEMPTS || !hasStatus(error, 404, 409)) throw error;
      }
    }
  }

  /**
   * The collector deletes a Secret only in the version that it marked as unused, a grace period ago. So one that the API
   * server shows unmarked is safe, and one that is marked is saved by writing it again.
   */
  async #write(owner: string, packed: Packed, client: KubeClient, allow?: Allow): Promise<void> {
    const labelSelector = `${Label.contentOf}=${ownerLabel(owner)}`;
    const listed = await client.list(SECRETS, { namespace: HUB_NAMESPACE, labelSelector, metadataOnly: true });
    const live = new Map(listed.map((secret) => [secret.metadata.name, secret]));
    const sound = (name: string): ContentSecret | undefined => {
      const [cached, stored] = [this.#secret(name), live.get(name)];
      const isCurrent = stored && cached?.metadata.resourceVersion === stored.metadata.resourceVersion;
      return isCurrent && cached?.owner === owner && Number.isNaN(unusedSinceMs(stored)) ? cached : undefined;
    };
    const write = async (draft: Draft<Secret>): Promise<void> => {
      const resourceVersion = live.get(draft.metadata.name)?.metadata.resourceVersion;
      const metadata = await client.store(SECRETS, { ...draft, metadata: { ...draft.metadata, resourceVersion } });
      this.secrets.absorb({ ...draft, metadata } as Secret);
    };

    const chunks = toChunks(packed);
    const lacking = [...chunks].filter(([id]) => !sound(chunkName(owner, id))?.chunk);
    const added = lacking.filter(([id]) => !live.has(chunkName(owner, id)));
    allow?.(added.map(([, chunk]) => chunk.values().reduce((sum, bytes) => sum + bytes.length, 0)));
    await forEachOrThrow(lacking, PARALLEL_REQUESTS, ([id, chunk]) => write(chunkSecret(owner, id, chunk)));
    const [ref, ids] = [{ owner, hash: packed.hash }, [...chunks.keys()]];
    const names = ids.map((id) => chunkName(owner, id));
    if (!jsonEqual(sound(headName(ref))?.head?.chunks, names)) await write(headSecret(ref, ids));
  }

  #secret(name: string): ContentSecret | undefined {
    return this.secrets.get(keyOf({ namespace: HUB_NAMESPACE, name }));
  }

  #review(owner: string, hash: string): void {
    const name = headName({ owner, hash });
    const chunks = this.#secret(name)?.head?.chunks.map((each) => this.#secret(each)?.chunk);
    const packed = chunks?.every((chunk) => chunk !== undefined) ? findPacked(hash, blobsIn(chunks)) : undefined;
    const wasWhole = this.#whole.has(name);
    if (packed) this.#whole.set(name, packed);
    else this.#whole.delete(name);
    if (wasWhole !== Boolean(packed)) for (const handler of this.#handlers) handler(owner, hash);
  }
}
