import { WORKS } from "../../kube/api/work.ts";
import { listAll } from "../../kube/client/listing.ts";
import { keyOf, nameOfKey, type ObjectMeta } from "../../kube/meta/objects.ts";
import { forEachBounded, pause, unlessAborted } from "../../kube/meta/timing.ts";
import { byNamespace } from "../../kube/runtime/cache.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import { CATCH_UP_TIMEOUT_MS, POLL_MS, RECENT_LIST_MS } from "../timings.ts";
import type { Uses } from "./state.ts";

type Sources = Uses<"clusters" | "works">;
/** An informer, or a group of them. */
type Watched = { readonly isFollowing: boolean };
type Stamp = Pick<ObjectMeta, "uid" | "resourceVersion">;
type Versioned = { readonly metadata: ObjectMeta };

/** What the API server held at one version: each Work, by key. */
export interface Snapshot {
  readonly version: string;
  readonly works: ReadonlyMap<string, Stamp>;
}

/** The cache of Works holds something older than the API server has shown. */
export class StaleCacheError extends Error {
  override readonly name = "StaleCacheError";
  override readonly message = "this hub replica is behind its API server";
}

const PARALLEL_LISTS = 8;
/** What a request costs the API server, in Works listed. It has to decode each whole, even for a list of metadata. */
const REQUEST_COST = 2;

/** Whether a cache holds nothing older than the snapshot. `gone` has the UIDs that it has seen deleted meanwhile. */
export function hasCaughtUp(snapshot: Snapshot, cached: readonly Versioned[], gone: ReadonlySet<string>): boolean {
  const current = new Set<string>();
  for (const { metadata } of cached) {
    const key = keyOf(metadata);
    const isListed = snapshot.works.get(key)?.resourceVersion === metadata.resourceVersion;
    if (!isListed && !isNewer(metadata.resourceVersion, snapshot.version)) return false;
    current.add(key);
  }
  return snapshot.works.entries().every(([key, { uid = "" }]) => current.has(key) || gone.has(uid));
}

/** Whether one list of every Work, which holds up all who wait, costs less than half of one for each namespace. */
export function sharesOneList(worksByNamespace: readonly number[], allWorks: number): boolean {
  return worksByNamespace.reduce((cost, works) => cost + works + REQUEST_COST, 0) > 2 * (allWorks + REQUEST_COST);
}

/** A recent list that began after an agent last heard from any replica holds all that the agent can have been told. */
export function isListedSince(askedMs: number, heardAtMs: number, nowMs: number): boolean {
  return heardAtMs < askedMs && nowMs < askedMs + RECENT_LIST_MS;
}

/** Says whether the caches can be trusted. Whoever might delete something on their word asks here first. */
export class CacheSync {
  readonly #hub: Sources;
  /** For each wait under way, the UIDs that have left the cache since it began. */
  readonly #gone = new Set<Set<string>>();
  /** Namespaces that have asked since the lists under way began, which are therefore too old for them. */
  #next = new Map<string, PromiseWithResolvers<Snapshot>>();
  #isListing = false;

  /** Lasts as long as the client. */
  constructor(hub: Sources) {
    this.#hub = hub;
    hub.works.subscribe((after, before) => {
      if (!before || before.metadata.uid === after?.metadata.uid) return;
      for (const gone of this.#gone) gone.add(before.metadata.uid ?? "");
    }, hub.client.signal);
  }

  /** Why this replica cannot watch Clusters and Works at present, if it cannot. */
  get error(): unknown {
    return this.#hub.clusters.error ?? this.#hub.works.error;
  }

  /**
   * Waits until the caches of Clusters and Works, and the `others`, all have live watches, and every Work is cached.
   * After a restore they catch up one by one, and a plan from a mixture would first bring back what was lost, and then
   * withdraw it.
   */
  async waitForSync(signal: AbortSignal, ...others: (Watched | undefined)[]): Promise<void> {
    const { clusters, works } = this.#hub;
    while (!works.isWhole || [clusters, works, ...others].some((cache) => cache && !cache.isFollowing)) {
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
    }
  }

  /** Keeps one namespace's Works, or all, in the cache until `signal` ends, and catches up for them. */
  async hold(signal: AbortSignal, namespace?: string, heardAtMs?: number): Promise<string> {
    return (await this.#hub.works.hold(namespace, signal)) ?? this.catchUp(signal, namespace, heardAtMs);
  }

  /**
   * Proves that the cache of Works is as new as the API server is now, in one namespace or in all, by comparing it with
   * a list of metadata. A watch's position cannot show that: it moves only when a Work changes, and a list's with every
   * write. Resolves with the list's version, or rejects with a StaleCacheError if the cache stays behind.
   *
   * A Work that came and went before that version leaves no trace in the list, and a slow watch may still bring it. So
   * whoever later sees a change that is not newer than this version must distrust the cache again.
   */
  async catchUp(signal: AbortSignal, namespace?: string, heardAtMs: number = Number.NaN): Promise<string> {
    const { works } = this.#hub;
    const { listed, isFollowing } = works;
    if (listed && isFollowing && isListedSince(listed.askedMs, heardAtMs, performance.now())) return listed.version;
    const gone = new Set<string>();
    this.#gone.add(gone);
    try {
      const snapshot = await unlessAborted(namespace ? this.#shared(namespace) : this.#list(undefined), signal);
      const cached = (): readonly Versioned[] => (namespace ? works.find(byNamespace, namespace) : works.list());
      for (let waitedMs = 0; !hasCaughtUp(snapshot, cached(), gone); waitedMs += POLL_MS) {
        if (waitedMs >= CATCH_UP_TIMEOUT_MS) throw new StaleCacheError();
        await pause(POLL_MS, signal);
        signal.throwIfAborted();
      }
      return snapshot.version;
    } finally {
      this.#gone.delete(gone);
    }
  }

  #shared(namespace: string): Promise<Snapshot> {
    const waiting = this.#next.get(namespace) ?? Promise.withResolvers<Snapshot>();
    this.#next.set(namespace, waiting);
    if (!this.#isListing) void this.#listInRounds();
    return waiting.promise;
  }

  async #listInRounds(): Promise<void> {
    const { works } = this.#hub;
    this.#isListing = true;
    while (this.#next.size > 0) {
      const round = [...this.#next];
      this.#next = new Map();
      const sizes = round.map(([namespace]) => works.find(byNamespace, namespace).length);
      const all = sharesOneList(sizes, works.size) ? this.#list(undefined).then(splitByNamespace) : undefined;
      await forEachBounded(round, PARALLEL_LISTS, ([namespace, { resolve, reject }]) =>
        (all?.then((part) => part(namespace)) ?? this.#list(namespace)).then(resolve, reject),
      );
    }
    this.#isListing = false;
  }

  async #list(namespace: string | undefined): Promise<Snapshot> {
    const stampOf = ({ metadata: { uid, resourceVersion } }: Versioned): Stamp => ({ uid, resourceVersion });
    const { version, entries } = await listAll(this.#hub.client, WORKS, { namespace, metadataOnly: true }, stampOf);
    return { version, works: entries };
  }
}

function splitByNamespace({ version, works }: Snapshot): (namespace: string) => Snapshot {
  const parts = Map.groupBy(works, ([key]) => nameOfKey(key).namespace);
  return (namespace) => ({ version, works: new Map(parts.get(namespace)) });
}
