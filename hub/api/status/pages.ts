import { setImmediate as nextTurn } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { hashJson } from "../../../kube/meta/json.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { Refusal } from "../../server/refusal.ts";
import { KEYS_A_TURN, type Listing } from "./listing.ts";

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
