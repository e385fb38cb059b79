import type { KubeClient, Selection, WatchEvent } from "../client/client.ts";
import { type Listing, listAll } from "../client/listing.ts";
import type { Resource } from "../client/resources.ts";
import { hasStatus, messageOf } from "../meta/errors.ts";
import { cloneJson } from "../meta/json.ts";
import { type KubeObject, keyOf, type ObjectMeta } from "../meta/objects.ts";
import { aborted, type Backoff, fullJitterMs, pause } from "../meta/timing.ts";
import type { Logger } from "../telemetry/log.ts";
import { informerRestarts } from "../telemetry/metrics.ts";
import { Cache, type Cacheable } from "./cache.ts";

export interface InformerOptions<Raw, T> extends Selection {
  readonly log: Logger;
  /** Turns an object into what the cache keeps. It may change its argument. The default drops managedFields. */
  readonly transform?: (object: Raw) => T;
  /** Awaited before each list, for a transform that needs something loaded. */
  readonly prepare?: () => Promise<void> | undefined;
  /** The server ends each watch after this long, so a longer silence means a dead connection. */
  readonly watchSeconds?: number;
  /** Informers that are given the same map, and select the same objects, share one watch. Each keeps its own cache. */
  readonly watches?: SharedWatches;
}

/** By kind and selection, the informer that holds the watch. When it stops, another takes over. */
export type SharedWatches = Map<string, WatchSource>;

interface WatchSource {
  /** The watch that goes on from the holder's last list. Undefined while there is none. */
  current: Watch | undefined;
}

interface Watch {
  readonly listeners: Set<(event: WatchEvent<KubeObject>) => void>;
  readonly ended: AbortSignal;
}

const RETRY: Backoff = { baseMs: 200, maxMs: 5_000 };
const MIN_WATCH_MS = 250;
const SHARED_WATCH_POLL_MS = 50;
/** A watch that ends this far from its time limit was cut short, or we were frozen meanwhile. */
const WATCH_SLACK_MS = 3_000;

/** Resource versions of one kind on one server are decimal integers. */
export function isNewer(version = "", than = ""): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}

function withoutManagedFields<T extends KubeObject>(object: T): T {
  object.metadata.managedFields = undefined;
  return object;
}

/** A cache that follows one collection: it lists, watches from there, and lists again after any failure. */
export class Informer<Raw extends KubeObject, T extends Cacheable = Raw> extends Cache<T> {
  readonly resource: Resource<Raw>;
  /** Why the cache is not following the server at present. It keeps what it last saw. */
  error: unknown;
  /** The last complete list: its version, and when it was asked for, by `performance.now`. */
  listed: { readonly version: string; readonly askedMs: number } | undefined;
  readonly #client: KubeClient;
  readonly #options: InformerOptions<Raw, T>;
  readonly #transform: (object: Raw) => T;
  readonly #synced = Promise.withResolvers<void>();
  readonly #attempted = Promise.withResolvers<void>();
  #hasSynced = false;
  #following = AbortSignal.abort();
  #position = "";
  /** Since the last event. */
  #failures = 0;
  /** Keys of our own writes that the list under way may be too old to hold. */
  #writtenDuringList: Set<string> | undefined;

  /** Starts at once, and stops with the client's signal. */
  constructor(client: KubeClient, resource: Resource<Raw>, options: InformerOptions<Raw, T>) {
    super();
    this.resource = resource;
    this.#client = client;
    this.#options = options;
    this.#transform = options.transform ?? (withoutManagedFields as unknown as (object: Raw) => T);
    void this.#run();
  }

  /** Until this is true, an object's absence from the cache means nothing. */
  get hasSynced(): boolean {
    return this.#hasSynced;
  }

  /**
   * False from the loss of a watch until the next complete list. The server may be back from a backup meanwhile, so
   * whoever combines several caches must wait until all of them follow it.
   */
  get isFollowing(): boolean {
    return !this.#following.aborted;
  }

  /** Waits for the first complete list. Rejects only if the informer is stopped first. */
  async synced(): Promise<void> {
    await this.#synced.promise;
    if (!this.#hasSynced) throw this.#client.signal.reason;
  }

  /** Waits for the first attempt at a list, and rejects with the cause while there has been no complete one. */
  async requireSynced(): Promise<void> {
    await this.#attempted.promise;
    if (!this.#hasSynced) throw new Error(`cannot list ${this.resource.plural}`, { cause: this.error });
  }

  /**
   * Takes in the answer to our own request, so that the next reader need not wait for the watch to bring it.
   * The object must lie within the informer's selection, or no event will ever remove it.
   */
  absorb(object: Raw): T {
    const key = keyOf(object.metadata);
    const version = object.metadata.resourceVersion;
    const held = this.get(key);
    // The watch has brought it already.
    if (held && held.metadata.resourceVersion === version && held.metadata.uid === object.metadata.uid) return held;
    const entry = this.#transform(object);
    // Past the position, the watch has yet to tell us anything, so this cannot revive a deleted object.
    const isNews = isNewer(version, this.#position) && isNewer(version, held?.metadata.resourceVersion);
    if (isNews && this.admits(object.metadata)) {
      this.#writtenDuringList?.add(key);
      this.commit([[key, entry]]);
    }
    return entry;
  }

  /** Ends with the watch that goes on from the last list. */
  protected get following(): AbortSignal {
    return this.#following;
  }

  /** Whether this version of an object belongs in the cache. */
  protected admits(_metadata: ObjectMeta): boolean {
    return true;
  }

  /** What the cache would keep of an object: the entry that it holds, where that is still right. */
  protected entryFor(item: Raw): T {
    const held = this.get(keyOf(item.metadata));
    const { uid, resourceVersion, generation } = item.metadata;
    // After a restore, a version can come round again on another spec.
    const same =
      held?.metadata.resourceVersion === resourceVersion && (held?.metadata.generation ?? generation) === generation;
    return held && same && held.metadata.uid === uid ? held : this.#transform(item);
  }

  /** Applies an event of the watch, unless the cache holds something newer. */
  protected take({ type, object }: WatchEvent<Raw>): void {
    if (!this.admits(object.metadata)) return;
    const key = keyOf(object.metadata);
    const held = this.get(key)?.metadata.resourceVersion;
    if (type === "DELETED") {
      if (!isNewer(held, this.#position)) this.commit([[key, undefined]]);
    } else if (isNewer(this.#position, held)) {
      this.commit([[key, this.#transform(object)]]);
    }
  }

  async #run(): Promise<void> {
    const { signal } = this.#client;
    const { watches = new Map<string, WatchSource>(), labelSelector, fieldSelector, metadataOnly } = this.#options;
    const { apiVersion, plural } = this.resource;
    const selection = [this.#options.namespace, labelSelector, fieldSelector, metadataOnly];
    const key = JSON.stringify([apiVersion, plural, selection]);
    const own: WatchSource = { current: undefined };
    while (!signal.aborted) {
      const source = watches.get(key) ?? own;
      watches.set(key, source);
      try {
        if (this.#options.prepare) await this.#options.prepare();
        if (source === own) await this.#watch(own);
        else if (source.current) await this.#listenTo(source.current);
        else await pause(SHARED_WATCH_POLL_MS, signal);
      } catch (error) {
        // Even after a mere reset, list again: the server may be back from a backup, with older versions.
        this.#fail(error);
        await pause(fullJitterMs(RETRY, ++this.#failures), signal);
      }
    }
    if (watches.get(key) === own) watches.delete(key);
    this.#synced.resolve();
    this.#attempted.resolve();
  }

  /** Lists, and then watches for as long as nothing can have been missed. */
  async #watch(source: WatchSource): Promise<void> {
    const end = new AbortController();
    const listeners: Watch["listeners"] = new Set();
    try {
      await this.#list(end.signal);
      source.current = { listeners, ended: end.signal };
      while (this.isFollowing) {
        const startedMs = Date.now();
        const timeoutSeconds = this.#options.watchSeconds ?? 45 + Math.floor(Math.random() * 15);
        const options = { ...this.#options, resourceVersion: this.#position, timeoutSeconds };
        await this.#client.watch(this.resource, options, (event) => {
          // Each gets a copy, since a transform may change its argument.
          for (const listener of listeners) listener(cloneJson(event));
          this.#onEvent(event);
        });
        // A server that is back from a backup would take a watch from our position, and say nothing for long.
        if (Math.abs(Date.now() - startedMs - timeoutSeconds * 1000) > WATCH_SLACK_MS) end.abort();
        await pause(startedMs + MIN_WATCH_MS - Date.now(), this.#client.signal);
      }
    } finally {
      source.current = undefined;
      end.abort();
    }
  }

  /** Lists, and then takes from another informer's watch the events that are newer than the list. */
  async #listenTo({ listeners, ended }: Watch): Promise<void> {
    const end = new AbortController();
    const following = AbortSignal.any([ended, end.signal, this.#client.signal]);
    let duringList: WatchEvent<KubeObject>[] | undefined = [];
    const listener = (event: WatchEvent<KubeObject>): void => {
      if (duringList) duringList.push(event);
      else if (isNewer(event.object.metadata.resourceVersion, this.listed?.version))
        this.#onEvent(event as WatchEvent<Raw>);
    };
    listeners.add(listener);
    try {
      await this.#list(following);
      const missed = duringList;
      duringList = undefined;
      missed.forEach(listener);
      await aborted(following);
    } finally {
      listeners.delete(listener);
      end.abort();
    }
  }

  #fail(error: unknown): void {
    const expired = hasStatus(error, 410);
    if (!this.#client.signal.aborted) {
      const resource = this.resource.plural;
      informerRestarts.inc({ cause: expired ? "expired" : "error" });
      if (!expired && !this.error) this.#options.log.warn({ resource, error: messageOf(error) }, "watch interrupted");
    }
    if (!expired) this.error = error;
    this.#attempted.resolve();
  }

  async #list(following: AbortSignal): Promise<void> {
    const written = new Set<string>();
    const askedMs = performance.now();
    const convert = (item: Raw): T | undefined => (this.admits(item.metadata) ? this.entryFor(item) : undefined);
    this.#writtenDuringList = written;
    let listing: Listing<T | undefined>;
    try {
      listing = await listAll(this.#client, this.resource, this.#options, convert);
    } finally {
      this.#writtenDuringList = undefined;
    }
    const { version, entries: changes } = listing;
    for (const [key, entry] of changes) if (entry && !this.admits(entry.metadata)) changes.set(key, undefined);
    for (const { metadata } of this.list()) {
      const key = keyOf(metadata);
      if (written.has(key) && isNewer(metadata.resourceVersion, version)) changes.delete(key);
      else if (!changes.has(key)) changes.set(key, undefined);
    }
    this.#position = version;
    this.listed = { version, askedMs };
    this.error = undefined;
    this.#hasSynced = true;
    this.#following = following;
    this.commit(changes, true);
    this.#synced.resolve();
    this.#attempted.resolve();
  }

  #onEvent(event: WatchEvent<Raw>): void {
    this.#failures = 0;
    this.#position = event.object.metadata.resourceVersion ?? this.#position;
    if (event.type !== "BOOKMARK") this.take(event);
  }
}
