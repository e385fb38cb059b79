import { hash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { compareText } from "../../../kube/meta/objects.ts";
import { pause, unlessAborted } from "../../../kube/meta/timing.ts";
import { EventType } from "../../../proto/towline/v1/status.ts";
import { Refusal } from "../../server/handlers.ts";
import { WATCH_BATCH_MS } from "../../timings.ts";
import { KEYS_A_TURN, type Listing } from "./listing.ts";

/** Resolves once the reader has room for more. `size` is the length of the item as JSON. */
export type SendEvent<Item> = (type: EventType, item?: Item, size?: number) => Promise<void>;

export interface WatchEvent<Item> {
  readonly type: EventType;
  readonly item: Item | undefined;
}

const MAX_KEYS_BEHIND = 100_000;

/** An age moves by itself, which is no change. */
function fingerprintOf(json: string): string {
  return hash("sha256", json.replaceAll(/"ageSeconds":\d+/g, ""), "base64").slice(0, 16);
}

/** Gathers the snapshot's events into batches of about `limit`, since each message costs a write. Changes go singly. */
export function inBatches<Item>(
  send: (first: WatchEvent<Item>, following: WatchEvent<Item>[]) => Promise<void>,
  limit: number,
): SendEvent<Item> {
  const batch: WatchEvent<Item>[] = [];
  let [filled, isSynced] = [0, false];
  return async (type, item, size = 0) => {
    batch.push({ type, item });
    filled += size;
    isSynced ||= type === EventType.EVENT_TYPE_SYNCED;
    if (!isSynced && filled < limit) return;
    filled = 0;
    await send(batch.shift() as WatchEvent<Item>, batch.splice(0));
  };
}

/**
 * Sends the snapshot, SYNCED, and then changes, until `signal` ends. An item is read only when the reader has room
 * for it, so a slow one costs a key for each changed item, and gets the latest state of each.
 */
export async function watchListing<Item>(
  listing: Listing<Item>,
  send: SendEvent<Item>,
  until: AbortSignal,
  maxKeysBehind: number = MAX_KEYS_BEHIND,
): Promise<void> {
  const cutOff = new AbortController();
  const signal = AbortSignal.any([until, cutOff.signal]);
  const sent = new Map<string, string>();
  const dirty = new Set<string>();
  let wake: (() => void) | undefined;

  const tell = async (key: string): Promise<void> => {
    const item = listing.get(key);
    if (!item) return sent.delete(key) ? send(EventType.EVENT_TYPE_DELETED, listing.tombstone(key)) : undefined;
    const json = JSON.stringify(item);
    const [before, now] = [sent.get(key), fingerprintOf(json)];
    sent.set(key, now);
    const type = before ? EventType.EVENT_TYPE_MODIFIED : EventType.EVENT_TYPE_ADDED;
    if (now !== before) await send(type, item, json.length);
  };
  const tellAll = async (keys: readonly string[]): Promise<void> => {
    for (const [index, key] of keys.entries()) {
      if ((index + 1) % KEYS_A_TURN === 0) await nextTurn();
      signal.throwIfAborted();
      dirty.delete(key);
      await tell(key);
    }
  };

  try {
    // Subscribing names all that there is already, which the snapshot covers.
    listing.follow((key) => {
      if (!wake) return;
      if (dirty.add(key).size > maxKeysBehind) {
        cutOff.abort(new Refusal(status.RESOURCE_EXHAUSTED, "this watch is too far behind; start it again"));
      }
      wake();
    }, signal);
    wake = () => {};
    await unlessAborted(tellAll([...new Set(listing.keys())].sort(compareText)), signal);
    await unlessAborted(send(EventType.EVENT_TYPE_SYNCED), signal);
    for (;;) {
      const changed = new Promise<void>((resolve) => {
        wake = resolve;
      });
      if (dirty.size === 0) await unlessAborted(changed, signal);
      await pause(WATCH_BATCH_MS, signal);
      await unlessAborted(tellAll([...dirty]), signal);
    }
  } finally {
    cutOff.abort();
  }
}

/** Bounds the open watches, and keeps one user from taking them all. */
export class WatchLimits {
  readonly #open = new Set<{ readonly username: string }>();
  readonly #inAll: number;
  readonly #aUser: number;

  constructor(inAll: number, aUser: number) {
    this.#inAll = inAll;
    this.#aUser = aUser;
  }

  /** Counts a watch, or throws a Refusal. Call what it returns when the watch ends. */
  take(username: string): () => void {
    if ([...this.#open].filter((watch) => watch.username === username).length >= this.#aUser) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `user "${username}" has ${this.#aUser} watches open already`);
    }
    if (this.#open.size >= this.#inAll) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `this hub replica has ${this.#inAll} watches open already`);
    }
    const watch = { username };
    this.#open.add(watch);
    return () => this.#open.delete(watch);
  }
}
