import { setImmediate as nextTurn } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import { compareText, type StringMap } from "../../../kube/meta/objects.ts";
import { matchesLabels, parseSelector } from "../../../kube/meta/selectors.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import type { WorkEntry } from "../../model/work.ts";
import { Refusal } from "../../server/handlers.ts";
import type { HubState } from "../../state/state.ts";
import { staleOf } from "./parts.ts";

export type Caches = Pick<HubState, "clusters" | "works">;

/** One request's matches, over the caches as they are at each moment. Keys order the items, alike on every replica. */
export interface Listing<Item> {
  /** The keys that may match, in any order. One may occur twice. */
  keys(): string[];
  /** Undefined where the item is gone or does not match. */
  get(key: string): Item | undefined;
  /** An item that holds only what identifies it. */
  tombstone(key: string): Item;
  /** Names each key whose item may have changed, until `signal` ends. */
  follow(changed: (key: string) => void, signal: AbortSignal): void;
}

/** How many keys are looked at before the event loop gets a turn. */
export const KEYS_A_TURN = 200;

export function labelFilter(text: string): (labels: StringMap | undefined) => boolean {
  try {
    const selector = parseSelector(text);
    return (labels) => matchesLabels(selector, labels);
  } catch (error) {
    throw new Refusal(status.INVALID_ARGUMENT, messageOf(error));
  }
}

export function worksIn({ works }: Caches, cluster: string): WorkEntry[] {
  return works.find(byNamespace, executionNamespace(cluster));
}

/** Names each cluster whose stale mark comes, goes or moves, or which starts to leave. */
export function followStaleness({ clusters }: Caches, changed: (cluster: string) => void, signal: AbortSignal): void {
  clusters.follow((after, before) => {
    const [now, then] = [after, before].map((each) =>
      JSON.stringify([staleOf(each, 0), each?.metadata.deletionTimestamp]),
    );
    if (now !== then) changed(latest(after, before).metadata.name);
  }, signal);
}

/** Sorts by its first part, then by the next. No name can hold the separator. */
export function joinKey(...parts: readonly string[]): string {
  return parts.join("\0");
}

export function splitKey(key: string): string[] {
  return key.split("\0");
}

export interface PageRequest {
  readonly pageSize: number;
  readonly pageToken: string;
}

const DEFAULT_PAGE_SIZE = 500;
const MAX_PAGE_SIZE = 2_000;
/** Clients refuse a message over 4 MiB. An item's JSON is longer than its encoding. */
const MAX_PAGE_BYTES = 3 * 2 ** 20;

/** A token holds the last key given, so it works on any replica, and no change makes a page skip or repeat an item. */
export async function pageOf<Item>(
  listing: Pick<Listing<Item>, "keys" | "get">,
  { pageSize, pageToken, ...filters }: PageRequest,
): Promise<{ items: Item[]; nextPageToken: string }> {
  const prefix = `${hashJson(filters)}.`;
  if (pageToken && !pageToken.startsWith(prefix)) {
    throw new Refusal(status.INVALID_ARGUMENT, "page_token is not from a list with these filters");
  }
  let last = Buffer.from(pageToken.slice(prefix.length), "base64url").toString();
  const size = Math.min(pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
  const keys = [...new Set(listing.keys())].filter((key) => key > last).sort(compareText);
  const items: Item[] = [];
  let bytes = 0;
  for (const [index, key] of keys.entries()) {
    if ((index + 1) % KEYS_A_TURN === 0) await nextTurn();
    const item = listing.get(key);
    if (!item) continue;
    bytes += Buffer.byteLength(JSON.stringify(item));
    if (items.length >= size || (items.length > 0 && bytes > MAX_PAGE_BYTES)) {
      return { items, nextPageToken: prefix + Buffer.from(last).toString("base64url") };
    }
    items.push(item);
    last = key;
  }
  return { items, nextPageToken: "" };
}
