// What the page and `towline ui` both know of the socket between them. The page bundles this file.

export const SOCKET_PATH = "/socket";
/** The name of the `meta` element that brings the socket its key, and of the place where the browser keeps it. */
export const KEY_NAME = "towline-key";

/** Why a call failed. `unavailable` passes by itself. */
export interface Problem {
  readonly kind: "denied" | "not-found" | "conflict" | "unavailable" | "failed";
  readonly message: string;
}

/** Whether `towline ui` reaches the hub. */
export type HubState =
  { readonly lost: false } | { readonly lost: true; readonly since: Date; readonly error: Problem };

export interface ListStatus {
  readonly state: "loading" | "ready" | "denied" | "failed";
  /** On a list that is ready, it means that the items are what the hub last said. */
  readonly error?: Problem | undefined;
  /** Set for a user who may not list across namespaces: the list covers only these. */
  readonly namespaces?: readonly string[] | undefined;
}

/** News of a list. The first batch of a subscription starts from nothing. */
export interface Batch<Item> {
  readonly isFirst: boolean;
  /** By key. A key without an item has gone. */
  readonly changes: readonly (readonly [string, Item | undefined])[];
  /** Absent while more changes are on their way. */
  readonly status?: ListStatus | undefined;
}
