/**
 * This folder watches the member, and changes nothing in it: the delivered objects here, each cached as the summary of
 * `live.ts`, and the cluster's own health and capacity in `cluster.ts`.
 */

import { Label } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { INTERPRETER_RETRY_MS } from "../../kube/kinds/failure.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { groupKind, identityOf, keyOf, type Manifest, mayBeCustom, type ObjectRef } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { latest, lruCache } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { type Live, toLive } from "./live.ts";

export type LiveCache = Informer<Manifest, Live>;

interface Watch {
  readonly cache: LiveCache;
  readonly stop: AbortController;
  readonly users: Set<string>;
  isRetrying?: boolean;
}

const MAX_DEPARTED = 1_000;

const watchKey = ({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): string => `${apiVersion}/${kind}`;

/** One informer for each kind that some Work holds, for as long as one does. */
export class Watches {
  onChange: (identity: string) => void = () => {};
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #interpreter: Interpreter;
  readonly #watches = new Map<string, Watch>();
  /** By UID. */
  readonly #departed = lruCache<Live>(MAX_DEPARTED);

  constructor(client: KubeClient, log: Logger, interpreter: Interpreter) {
    this.#interpreter = interpreter;
    this.#client = client;
    this.#log = log;
    interpreter.subscribe((kind) => {
      for (const watch of [...this.#watches.values()])
        if (groupKind(watch.cache.resource) === kind) this.#judgeAgain(watch);
    }, client.signal);
  }

  /** States all the kinds that one Work needs now. */
  need(work: string, resources: readonly Resource<Manifest>[]): void {
    const keys = new Set(resources.map(watchKey));
    for (const resource of resources) this.#watch(resource).users.add(work);
    for (const [key, { users, stop }] of this.#watches) {
      if (keys.has(key) || !users.delete(work) || users.size > 0) continue;
      stop.abort();
      this.#watches.delete(key);
    }
  }

  /** The warm cache of a kind that has been asked for. Throws with the cause where the kind cannot be listed. */
  async cacheOf(resource: Resource<Manifest>): Promise<LiveCache> {
    const cache = this.#watches.get(watchKey(resource))?.cache;
    if (!cache) throw new Error(`${resource.kind} is not being watched`);
    const isReplaced = (): boolean => (this.#watches.get(watchKey(resource))?.cache ?? cache) !== cache;
    try {
      await cache.requireSynced();
    } catch (error) {
      if (!isReplaced()) throw error;
    }
    return isReplaced() ? this.cacheOf(resource) : cache;
  }

  /** What is cached of an object now. That there is nothing proves nothing. */
  peek(ref: ObjectRef): Live | undefined {
    return this.#watches.get(watchKey(ref))?.cache.get(keyOf(ref));
  }

  /** Announces every object of a kind that a CRD may define, as its health depends on that CRD. */
  announceCustom(): void {
    for (const { cache } of this.#watches.values()) {
      const { apiVersion, kind } = cache.resource;
      const { isGeneric, origins } = this.#interpreter.rulesOf(cache.resource);
      if (!mayBeCustom(cache.resource) || !(isGeneric || origins?.health)) continue;
      for (const { metadata } of cache.list()) this.onChange(identityOf({ ...metadata, apiVersion, kind }));
    }
  }

  /** An expiring object as it was when it went, which may be too soon after it finished for any pass to see. */
  lastSeen(uid: string | undefined): Live | undefined {
    return this.#departed.get(uid ?? "");
  }

  /** The cache keeps verdicts and no specs, so other rules take a new list. */
  #judgeAgain({ cache, stop, users }: Watch): void {
    if (stop.signal.aborted) return;
    const { apiVersion, kind } = cache.resource;
    stop.abort();
    this.#watches.delete(watchKey(cache.resource));
    for (const work of users) this.#watch(cache.resource).users.add(work);
    // The new list says nothing of an object that goes meanwhile.
    for (const { metadata } of cache.list()) this.onChange(identityOf({ ...metadata, apiVersion, kind }));
  }

  /** A script may fail only for a while, and its object may never change again. */
  async #retryFailures(watch: Watch): Promise<void> {
    watch.isRetrying = true;
    await pause(INTERPRETER_RETRY_MS, AbortSignal.any([watch.stop.signal, this.#client.signal]));
    watch.isRetrying = false;
    if (!this.#client.signal.aborted && watch.cache.list().some(({ problem }) => problem)) this.#judgeAgain(watch);
  }

  #watch(resource: Resource<Manifest>): Watch {
    const running = this.#watches.get(watchKey(resource));
    if (running) return running;
    const stop = new AbortController();
    const client = this.#client.until(stop.signal);
    // A Namespace that existed already counts as applied but never gets our label, and we must see it go.
    const labelSelector = this.#interpreter.rulesOf(resource).isNamespace ? undefined : `${Label.managed}=true`;
    const transform = (object: Manifest): Live => toLive(object, this.#interpreter.rulesOf(resource));
    const prepare = (): Promise<void> | undefined => this.#interpreter.rulesOf(resource).prepare?.();
    const cache = new Informer(client, resource, { log: this.#log, labelSelector, transform, prepare });
    const { apiVersion, kind } = resource;
    cache.subscribe((after, before) => {
      if (!after && before?.expiry) this.#departed.set(before.metadata.uid ?? "", before);
      if (after?.problem && !watch.isRetrying) void this.#retryFailures(watch);
      const { name, namespace } = latest(after, before).metadata;
      this.onChange(identityOf({ apiVersion, kind, name, namespace }));
    }, client.signal);
    const watch: Watch = { cache, stop, users: new Set<string>() };
    this.#watches.set(watchKey(resource), watch);
    return watch;
  }
}
