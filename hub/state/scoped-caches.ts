import type { Resource } from "../../kube/client/resources.ts";
import type { KubeObject } from "../../kube/meta/objects.ts";
import { byNamespace, type ChangeHandler, type Indexer } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Uses } from "./state.ts";

/** The caches of a namespaced kind and of its cluster-scoped counterpart, as one. */
export class ScopedCaches<T extends KubeObject> {
  readonly #namespaced: Informer<T>;
  readonly #clusterWide: Informer<T>;

  constructor({ client, log, watches }: Uses<"watches">, namespaced: Resource<T>, clusterWide: Resource<T>) {
    this.#namespaced = new Informer(client, namespaced, { log, watches });
    this.#clusterWide = new Informer(client, clusterWide, { log, watches });
  }

  get informers(): Informer<T>[] {
    return [this.#namespaced, this.#clusterWide];
  }

  cacheFor(namespace: string | undefined): Informer<T> {
    return namespace ? this.#namespaced : this.#clusterWide;
  }

  list(): T[] {
    return [...this.#namespaced.list(), ...this.#clusterWide.list()];
  }

  /** Those of one namespace, and the cluster-wide ones. */
  reaching(namespace: string | undefined): T[] {
    return [...this.#namespaced.find(byNamespace, namespace ?? ""), ...this.#clusterWide.list()];
  }

  find(indexer: Indexer<T>, value: string): T[] {
    return [...this.#namespaced.find(indexer, value), ...this.#clusterWide.find(indexer, value)];
  }

  subscribe(handler: ChangeHandler<T>, signal: AbortSignal): void {
    this.#namespaced.subscribe(handler, signal);
    this.#clusterWide.subscribe(handler, signal);
  }
}
