import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../kube/meta/errors.ts";
import { identityOf, keyOf, splitApiVersion } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { printable } from "../../../kube/program/terminal.ts";
import {
  type Cluster,
  EventType,
  type ObjectRef,
  type Service,
  type WatchTarget,
  type Work,
  type Workload,
} from "../../index.ts";
import { explained, type Hub, isTransient } from "../connection.ts";
import type { MessageName } from "../proto-json.ts";
import { typedName } from "../refs.ts";
import { CLUSTER_COLUMNS, type Column, SERVICE_COLUMNS, WORK_COLUMNS, WORKLOAD_COLUMNS } from "./columns.ts";

/** An empty field matches everything. */
export interface Query {
  readonly namespace: string;
  readonly cluster: string;
  readonly labelSelector: string;
  readonly name: string;
  /** One workload, where it was given as TYPE/NAME. */
  readonly ref?: ObjectRef | undefined;
}

/** One kind of `towline get`, narrowed by a query. */
export interface Listing<T> {
  readonly message: MessageName;
  readonly columns: readonly Column<T>[];
  /** Whether the query can match one item at most. */
  readonly single: boolean;
  /** Fetches that item with the right to `get` alone, where the API can. */
  readonly get?: (() => Promise<T | undefined>) | undefined;
  readonly watch: WatchTarget;
  page(pageToken: string): Promise<{ items: T[]; nextPageToken: string }>;
  /** The part of the query that the hub does not apply. */
  matches(item: T): boolean;
  keyOf(item: T): string;
  /** For `-o name`. */
  nameOf(item: T): string;
}

function clusters({ api }: Hub, { name, labelSelector }: Query, signal: AbortSignal): Listing<Cluster> {
  const request = { labelSelector };
  return {
    message: "Cluster",
    columns: CLUSTER_COLUMNS,
    single: Boolean(name),
    get: async () => (await api.getCluster({ name }, { signal })).cluster,
    watch: { clusters: request },
    async page(pageToken) {
      const page = await api.listClusters({ ...request, pageToken }, { signal });
      return { ...page, items: page.clusters };
    },
    matches: (item) => !name || item.name === name,
    keyOf: (item) => item.name,
    nameOf: (item) => `cluster/${item.name}`,
  };
}

function workloads({ api }: Hub, { ref, ...query }: Query, signal: AbortSignal): Listing<Workload> {
  const { namespace, name } = ref ?? query;
  const request = { ...query, namespace, name, kind: ref?.kind };
  const groupOf = (each: ObjectRef | undefined): string => splitApiVersion(each?.apiVersion ?? "").group;
  return {
    message: "Workload",
    columns: WORKLOAD_COLUMNS,
    single: Boolean(ref),
    get: query.cluster ? undefined : async () => (await api.getWorkload({ ref }, { signal })).workload,
    watch: { workloads: request },
    async page(pageToken) {
      const page = await api.listWorkloads({ ...request, pageToken }, { signal });
      return { ...page, items: page.workloads };
    },
    matches: (item) => !ref || groupOf(item.ref) === groupOf(ref),
    keyOf: (item) => (item.ref ? identityOf(item.ref) : ""),
    nameOf: (item) => (item.ref ? typedName(item.ref) : ""),
  };
}

function works({ api }: Hub, { cluster, name, labelSelector }: Query, signal: AbortSignal): Listing<Work> {
  const request = { cluster, labelSelector };
  return {
    message: "Work",
    columns: WORK_COLUMNS,
    single: Boolean(cluster && name),
    get: async () => (await api.getWork({ cluster, name }, { signal })).work,
    watch: { works: request },
    async page(pageToken) {
      const page = await api.listWorks({ ...request, pageToken }, { signal });
      return { ...page, items: page.works };
    },
    matches: (item) => !name || item.name === name,
    keyOf: (item) => `${item.cluster}/${item.name}`,
    nameOf: (item) => `work/${item.name}`,
  };
}

function services({ api }: Hub, { namespace, cluster, name }: Query, signal: AbortSignal): Listing<Service> {
  const request = { namespace, cluster };
  return {
    message: "Service",
    columns: SERVICE_COLUMNS,
    single: Boolean(namespace && name),
    watch: { services: request },
    async page(pageToken) {
      const page = await api.listServices({ ...request, pageToken }, { signal });
      return { ...page, items: page.services };
    },
    matches: (item) => !name || item.name === name,
    keyOf,
    nameOf: (item) => `service/${item.name}`,
  };
}

const LISTINGS = { clusters, workloads, works, services };
export type Kind = keyof typeof LISTINGS;
export const KINDS = Object.keys(LISTINGS) as Kind[];

export function listingOf(kind: Kind, hub: Hub, query: Query, signal: AbortSignal): Listing<object> {
  return LISTINGS[kind](hub, query, signal) as Listing<object>;
}

/** Every match, from every page. */
export async function fetchAll<T>(listing: Pick<Listing<T>, "single" | "get" | "page" | "matches">): Promise<T[]> {
  if (listing.single && listing.get) return [await listing.get()].filter((item) => item !== undefined);
  const items: T[] = [];
  let token = "";
  do {
    const page = await listing.page(token);
    items.push(...page.items.filter(listing.matches));
    token = page.nextPageToken;
  } while (token);
  return items;
}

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
