import type { Batch, ListStatus } from "../../cli/ui/wire.ts";

export interface Snapshot<Item> extends ListStatus {
  readonly items: readonly Item[];
}

/** Builds a list from its batches. After a reconnection, the old list stays on show until the new one is whole. */
export class Replica<Item> {
  readonly #byKey = new Map<string, Item>();
  #sortedKeys: string[] | undefined;
  #items: readonly Item[] | undefined;

  /** Returns the list, if it is now fit to show. */
  take({ isFirst, changes, status }: Batch<Item>): Snapshot<Item> | undefined {
    if (isFirst) this.#byKey.clear();
    if (isFirst || changes.length > 0) this.#items = undefined;
    if (isFirst || changes.some(([key, item]) => item === undefined || !this.#byKey.has(key))) {
      this.#sortedKeys = undefined;
    }
    for (const [key, item] of changes) {
      if (item === undefined) this.#byKey.delete(key);
      else this.#byKey.set(key, item);
    }
    if (!status || status.state === "loading") return undefined;
    if (status.state !== "ready") return { ...status, items: [] };
    this.#sortedKeys ??= [...this.#byKey.keys()].sort();
    this.#items ??= this.#sortedKeys.map((key) => this.#byKey.get(key) as Item);
    return { ...status, items: this.#items };
  }
}
