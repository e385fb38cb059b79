import type { KubeClient, Selection, WatchEvent } from "../client/client.ts";
import { listAll } from "../client/listing.ts";
import type { Resource } from "../client/resources.ts";
import { type KubeObject, keyOf, nameOfKey, type ObjectMeta } from "../meta/objects.ts";
import { unlessAborted } from "../meta/timing.ts";
import { byNamespace, type Cacheable } from "./cache.ts";
import { Informer, type InformerOptions, isNewer } from "./informer.ts";
import { Shares } from "./shares.ts";

/** A namespace, or undefined for all of them. */
type Part = string | undefined;

interface Held {
  holders: number;
  /** False until all of its objects are in the cache. No reader ever sees half a part. */
  isKept: boolean;
  loading?: Promise<string> | undefined;
}

const PARALLEL_LOADS = 8;

/**
 * An informer that keeps only the namespaces that someone holds. It has one watch on all of them, and lists a namespace
 * when that is first held. It starts out whole, and stays so until the last hold on the whole has ended.
 *
 * To its handlers, the objects of a part that comes or goes are inferred changes.
 */
export class PartialInformer<Raw extends KubeObject, T extends Cacheable = Raw> extends Informer<Raw, T> {
  readonly #client: KubeClient;
  readonly #selection: Selection;
  readonly #parts = new Map<Part, Held>([[undefined, { holders: 0, isKept: true }]]);
  /** The version at which a part was listed. It counts for as long as the watch of that time goes on. */
  readonly #floors = new Map<Part, { readonly version: string; readonly following: AbortSignal }>();
  /** For each list under way, the last event of each object since it began. */
  readonly #missed = new Set<{ readonly part: Part; readonly events: Map<string, WatchEvent<Raw>> }>();
  readonly #loads = new Shares(PARALLEL_LOADS);

  constructor(client: KubeClient, resource: Resource<Raw>, options: Omit<InformerOptions<Raw, T>, "namespace">) {
    super(client, resource, options);
    this.#client = client;
    this.#selection = options;
  }

  get isWhole(): boolean {
    return this.#keeps(undefined);
  }

  /**
   * Keeps a part until `signal` ends, and resolves once it is there. If this very call has listed it, the answer is that
   * list's version, which is as new as the API server was at the call. After a failure the hold stands, unfulfilled.
   */
  async hold(part: Part, signal: AbortSignal): Promise<string | undefined> {
    signal.throwIfAborted();
    const held = this.#parts.get(part) ?? { holders: 0, isKept: this.isWhole };
    this.#parts.set(part, held);
    held.holders++;
    signal.addEventListener("abort", () => --held.holders === 0 && this.#drop(part), { once: true });
    if (held.isKept) return undefined;
    const isFirst = !held.loading;
    held.loading ??= this.#loads
      .run(part === undefined ? "whole" : "namespace", () => this.#load(part, held))
      .finally(() => {
        held.loading = undefined;
      });
    const version = await unlessAborted(held.loading, signal);
    return isFirst ? version : undefined;
  }

  /** The watch may be behind a part's list, and must not bring back what that list had left behind. */
  protected override admits({ namespace, resourceVersion }: ObjectMeta): boolean {
    return this.#keeps(namespace) && this.#isAboveFloor(namespace, resourceVersion);
  }

  protected override take(event: WatchEvent<Raw>): void {
    const { metadata } = event.object;
    for (const { part, events } of this.#missed) {
      if (part === undefined || part === metadata.namespace) events.set(keyOf(metadata), event);
    }
    super.take(event);
  }

  #keeps(part: Part): boolean {
    return this.#parts.get(undefined)?.isKept === true || this.#parts.get(part)?.isKept === true;
  }

  #isAboveFloor(namespace: Part, version: string | undefined): boolean {
    return [namespace, undefined].every((part) => {
      const floor = this.#floors.get(part);
      return !floor || floor.following.aborted || isNewer(version, floor.version);
    });
  }

  #objectsIn(part: Part): T[] {
    return part === undefined ? this.list() : this.find(byNamespace, part);
  }

  #drop(part: Part): void {
    this.#parts.delete(part);
    // At the end of the informer's life, nobody is left to tell.
    if (this.isWhole || this.#client.signal.aborted) return;
    for (const each of this.#floors.keys()) if (each !== undefined && !this.#keeps(each)) this.#floors.delete(each);
    const unwanted = this.#objectsIn(part).filter(({ metadata }) => !this.#keeps(metadata.namespace));
    this.commit(
      unwanted.map(({ metadata }) => [keyOf(metadata), undefined]),
      true,
    );
  }

  async #load(part: Part, held: Held): Promise<string> {
    const { following } = this;
    const requireUnbroken = (): void => {
      if (following.aborted) throw new Error(`the watch of ${this.resource.plural} was interrupted`);
      if (held.holders === 0) throw new Error(`nobody holds these ${this.resource.plural} any longer`);
    };
    const missed = { part, events: new Map<string, WatchEvent<Raw>>() };
    requireUnbroken();
    this.#missed.add(missed);
    const selection = { ...this.#selection, namespace: part };
    const listing = listAll(this.#client, this.resource, selection, (item) => this.entryFor(item));
    const { version, entries } = await listing.finally(() => this.#missed.delete(missed));
    requireUnbroken();

    const changes = new Map<string, T | undefined>(entries);
    for (const [key, { type, object }] of missed.events) {
      if (!isNewer(object.metadata.resourceVersion, version)) continue;
      changes.set(key, type === "DELETED" ? undefined : this.entryFor(object));
    }
    for (const { metadata } of this.#objectsIn(part)) {
      const key = keyOf(metadata);
      if (isNewer(metadata.resourceVersion, version)) changes.delete(key);
      else if (!changes.has(key)) changes.set(key, undefined);
    }
    // Another list may have overtaken this one.
    const news = [...changes].filter(([key]) => {
      const { namespace } = nameOfKey(key);
      return !this.#keeps(namespace) || this.#isAboveFloor(namespace, version);
    });
    for (const each of part === undefined ? this.#parts.values() : [held]) each.isKept = true;
    this.#floors.set(part, { version, following });
    this.commit(news, true);
    return version;
  }
}
