import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import { printable } from "../../kube/program/terminal.ts";
import { EventType } from "../index.ts";
import { explained, type Hub, isTransient } from "./connection.ts";
import type { Listing } from "./listings.ts";

export interface Change<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
  readonly object: T;
}

const RETRY_MS = 500;

export function changesBetween<T>(before: ReadonlyMap<string, T>, after: ReadonlyMap<string, T>): Change<T>[] {
  const changed = [...after].filter(([key, object]) => !isDeepStrictEqual(before.get(key), object));
  return [
    ...changed.map(([key, object]): Change<T> => ({ type: before.has(key) ? "MODIFIED" : "ADDED", object })),
    ...[...before].filter(([key]) => !after.has(key)).map(([, object]): Change<T> => ({ type: "DELETED", object })),
  ];
}

/**
 * Yields the snapshot, and then each change. Once it has had a snapshot it outlasts the hub, and yields what changed
 * while that was away.
 */
export async function* follow<T>(hub: Hub, listing: Listing<T>, signal: AbortSignal): AsyncGenerator<Change<T>[]> {
  let known: Map<string, T> | undefined;
  for (;;) {
    const items = new Map<string, T>();
    try {
      for await (const { type, item } of hub.api.watch(listing.watch, { signal })) {
        if (type === EventType.EVENT_TYPE_SYNCED) {
          yield changesBetween(known ?? new Map(), items);
          known = items;
        }
        const object = item?.value as T | undefined;
        if (!object || !listing.matches(object)) continue;
        const key = listing.keyOf(object);
        const had = items.has(key);
        if (type === EventType.EVENT_TYPE_DELETED) items.delete(key);
        else items.set(key, object);
        if (known === items) yield [{ type: items.has(key) ? (had ? "MODIFIED" : "ADDED") : "DELETED", object }];
      }
    } catch (error) {
      if (signal.aborted || !known || !isTransient(error)) throw error;
      if (known === items) console.error(`Reconnecting: ${printable(messageOf(explained(error)))}`);
    }
    await pause(RETRY_MS, signal);
  }
}
