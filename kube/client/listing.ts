import { type KubeObject, keyOf, splitApiVersion } from "../meta/objects.ts";
import type { KubeClient, Selection } from "./client.ts";
import type { Resource } from "./resources.ts";

/** A collection as it was at one version, by key. */
export interface Listing<T> {
  readonly version: string;
  readonly entries: Map<string, T>;
}

/** A list with fewer objects to come is over before the server's cache has caught up. */
const MIN_FOR_CACHE = 500;

/** The built-in kinds are stored as protobuf, which costs little to decode. */
function isCustom({ apiVersion }: Resource): boolean {
  const { group } = splitApiVersion(apiVersion);
  return group.includes(".") && !group.endsWith(".k8s.io");
}

/**
 * A whole collection, as new as it was at the time of asking. `convert` gives what is kept of each object.
 *
 * For each later page, the API server may have to read its objects from etcd and decode them, at five times the cost of
 * sending what it has cached. So the first page of a long list only tells how new that cache has to be.
 */
export async function listAll<Raw extends KubeObject, T>(
  client: KubeClient,
  resource: Resource<Raw>,
  selection: Selection,
  convert: (object: Raw) => T,
): Promise<Listing<T>> {
  const into =
    (entries: Map<string, T>) =>
    (object: Raw): void =>
      void entries.set(keyOf(object.metadata), convert(object));
  const fromCache = async (notOlderThan: string): Promise<Listing<T>> => {
    const entries = new Map<string, T>();
    return { version: await client.readCache(resource, { ...selection, notOlderThan }, into(entries)), entries };
  };

  const entries = new Map<string, T>();
  let version = "";
  for await (const { items, metadata } of client.pages(resource, selection)) {
    const isLong = !version && isCustom(resource) && (metadata.remainingItemCount ?? 0) >= MIN_FOR_CACHE;
    version = metadata.resourceVersion;
    // A cache that cannot catch up leaves the pages, and they report whatever else is wrong.
    const cached = isLong && (await fromCache(version).catch(() => undefined));
    if (cached) return cached;
    items.forEach(into(entries));
  }
  return { version, entries };
}
