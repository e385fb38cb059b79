import { LRUCache } from "lru-cache";
import { keyOf, type ObjectMeta } from "../meta/objects.ts";

export interface Cacheable {
  readonly metadata: ObjectMeta;
}

/**
 * `before` is undefined for a new object, and `after` for one that has gone. With `inferred`, the change was not seen
 * to happen but found by comparing lists, so an object that has gone may as well have been lost in a restore.
 */
export type ChangeHandler<T> = (after: T | undefined, before: T | undefined, inferred?: boolean) => void;

/** The values under which an object is found. */
export type Indexer<T> = (object: T) => readonly string[];

/** Objects by key, with indexes and change handlers. What it returns is shared: never change it. */
export class Cache<T extends Cacheable> {
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<Indexer<T>, Map<string, Set<string>>>();
  readonly #handlers = new Set<ChangeHandler<T>>();

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  /** The first lookup with an indexer builds its index, so pass the same function each time. */
  find(indexer: Indexer<T>, value: string): T[] {
    if (!this.#indexes.has(indexer)) {
      this.#indexes.set(indexer, new Map());
      for (const [key, object] of this.#objects) this.#reindex(indexer, key, object, undefined);
    }
    return [...(this.#indexes.get(indexer)?.get(value) ?? [])].map((key) => this.#objects.get(key) as T);
  }

  /** Calls the handler for every object held now, then for every change until `signal` ends. */
  subscribe(handler: ChangeHandler<T>, signal: AbortSignal): void {
    this.follow(handler, signal);
    if (!signal.aborted) for (const object of this.list()) handler(object, undefined);
  }

  /** The same, for the changes alone. */
  follow(handler: ChangeHandler<T>, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#handlers.add(handler);
    signal.addEventListener("abort", () => this.#handlers.delete(handler), { once: true });
  }

  /** Applies all changes, then tells the handlers, so that none of them sees half a list. */
  protected commit(changes: Iterable<readonly [key: string, object: T | undefined]>, inferred = false): void {
    const made: [after: T | undefined, before: T | undefined][] = [];
    for (const [key, after] of changes) {
      const before = this.#objects.get(key);
      if (after === before) continue;
      if (after) this.#objects.set(key, after);
      else this.#objects.delete(key);
      for (const indexer of this.#indexes.keys()) this.#reindex(indexer, key, after, before);
      made.push([after, before]);
    }
    // A change is announced only once, so a handler's failure waits until all have heard.
    const failures: unknown[] = [];
    for (const [after, before] of made) {
      for (const handler of this.#handlers) {
        try {
          handler(after, before, inferred);
        } catch (error) {
          failures.push(error);
        }
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  #reindex(indexer: Indexer<T>, key: string, after: T | undefined, before: T | undefined): void {
    const index = this.#indexes.get(indexer) as Map<string, Set<string>>;
    const values = after ? indexer(after) : [];
    for (const value of before ? indexer(before) : []) {
      const keys = index.get(value);
      if (!values.includes(value) && keys?.delete(key) && keys.size === 0) index.delete(value);
    }
    for (const value of values) index.set(value, (index.get(value) ?? new Set<string>()).add(key));
  }
}

/** For a ChangeHandler: the object as last seen. */
export function latest<T>(after: T | undefined, before: T | undefined): T {
  return (after ?? before) as T;
}

export function changedKey<T extends Cacheable>(after: T | undefined, before: T | undefined): string {
  return keyOf(latest(after, before).metadata);
}

export const byNamespace: Indexer<Cacheable> = ({ metadata }) => [metadata.namespace ?? ""];

/** Keeps the `max` entries that were used last. The library's own `max` option would allocate for all of them at once. */
export function lruCache<Value extends {}>(max: number): LRUCache<string, Value> {
  return new LRUCache({ maxSize: max, sizeCalculation: () => 1 });
}
