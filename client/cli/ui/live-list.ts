import { isDeepStrictEqual } from "node:util";
import { pause } from "../../../kube/meta/timing.ts";
import type { Batch, ListStatus, Problem } from "./wire.ts";

const MAX_BATCH = 500;
/** A tab draws a busy list at most this often. */
const BATCH_MS = 250;

interface Follower {
  readonly behind: Set<string>;
  wake: () => void;
}

/** One list as the hub last gave it, shared by all tabs. A slow tab costs a key for each item that it has yet to get. */
export class LiveList<Item> {
  readonly #items = new Map<string, Item>();
  readonly #followers = new Set<Follower>();
  #status: ListStatus = { state: "loading" };

  /** Without an item, the key has gone. */
  set(key: string, item: Item | undefined): void {
    if (isDeepStrictEqual(this.#items.get(key), item)) return;
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    for (const follower of this.#followers) {
      follower.behind.add(key);
      follower.wake();
    }
  }

  /** A snapshot is complete, and had these keys. */
  synced(keys: ReadonlySet<string>, namespaces?: readonly string[]): void {
    this.#keepOnly(keys);
    this.#setStatus({ state: "ready", namespaces });
  }

  /** What was known stays on show, unless the user may no longer see it. */
  fail(error: Problem): void {
    if (error.kind === "denied") {
      this.#keepOnly(new Set());
      this.#setStatus({ state: "denied", error });
    } else this.#setStatus(this.#status.state === "ready" ? { ...this.#status, error } : { state: "failed", error });
  }

  /** All that there is, and then the changes. An item is read only once `drained` says that there is room for it. */
  async *follow(drained: () => Promise<void>, signal: AbortSignal): AsyncGenerator<Batch<Item>> {
    const follower: Follower = { behind: new Set(this.#items.keys()), wake: () => {} };
    const { behind } = follower;
    const wake = (): void => follower.wake();
    this.#followers.add(follower);
    signal.addEventListener("abort", wake);
    try {
      for (let isFirst = true, told: ListStatus | undefined; !signal.aborted; isFirst = false) {
        await drained();
        const keys = behind.values().take(MAX_BATCH).toArray();
        for (const key of keys) behind.delete(key);
        const status = behind.size === 0 ? this.#status : undefined;
        told = status ?? told;
        yield { isFirst, changes: keys.map((key) => [key, this.#items.get(key)]), status };
        await pause(status?.state === "ready" ? BATCH_MS : 0, signal);
        if (behind.size > 0 || told !== this.#status || signal.aborted) continue;
        await new Promise<void>((resolve) => {
          follower.wake = resolve;
        });
      }
    } finally {
      this.#followers.delete(follower);
      signal.removeEventListener("abort", wake);
    }
  }

  #keepOnly(keys: ReadonlySet<string>): void {
    for (const key of this.#items.keys()) if (!keys.has(key)) this.set(key, undefined);
  }

  #setStatus(status: ListStatus): void {
    if (isDeepStrictEqual(status, this.#status)) return;
    this.#status = status;
    for (const { wake } of this.#followers) wake();
  }
}
