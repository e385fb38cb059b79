import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../kube/meta/errors.ts";
import { identityOf, keyOf, splitApiVersion } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { printable } from "../../../kube/program/terminal.ts";
import {
  type CallOptions,
  type Cluster,
  EventType,
  type ObjectRef,
  type Quota,
  type Service,
  type Tenant,
  type WatchTarget,
  type Work,
  type Workload,
} from "../../index.ts";
import { explained, type Hub, isTransient } from "../connection.ts";
import type { MessageName } from "../proto-json.ts";
import { typedName } from "../refs.ts";
import { CLUSTER_COLUMNS, type Column, SERVICE_COLUMNS, WORK_COLUMNS, WORKLOAD_COLUMNS } from "./columns.ts";
import { QUOTA_COLUMNS, TENANT_COLUMNS } from "./tenant-columns.ts";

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

/** A kind's name is also its field in a watch request, and in a page of its list. */
function listedBy<Name extends string, T, Filters extends object>(
  kind: Name,
  list: (request: Filters, options: CallOptions) => Promise<Record<NoInfer<Name>, T[]> & { nextPageToken: string }>,
  filters: NoInfer<Filters>,
  signal: AbortSignal,
): Pick<Listing<T>, "watch" | "page"> {
  const page: Listing<T>["page"] = async (pageToken) => {
    const answer = await list({ ...filters, pageToken }, { signal });
    return { items: answer[kind], nextPageToken: answer.nextPageToken };
  };
  return { watch: { [kind]: filters } as unknown as WatchTarget, page };
}

function clusters({ api, kube: { signal } }: Hub, { name, labelSelector }: Query): Listing<Cluster> {
  return {
    message: "Cluster",
    columns: CLUSTER_COLUMNS,
    single: Boolean(name),
    get: async () => (await api.getCluster({ name }, { signal })).cluster,
    ...listedBy("clusters", api.listClusters, { labelSelector }, signal),
    matches: (item) => !name || item.name === name,
    keyOf: (item) => item.name,
    nameOf: (item) => `cluster/${item.name}`,
  };
}

export function workloads({ api, kube: { signal } }: Hub, { ref, ...query }: Query): Listing<Workload> {
  const { namespace, name } = ref ?? query;
  const request = { ...query, namespace, name, kind: ref?.kind };
  const groupOf = (each: ObjectRef | undefined): string => splitApiVersion(each?.apiVersion ?? "").group;
  return {
    message: "Workload",
    columns: WORKLOAD_COLUMNS,
    single: Boolean(ref),
    get: query.cluster ? undefined : async () => (await api.getWorkload({ ref }, { signal })).workload,
    ...listedBy("workloads", api.listWorkloads, request, signal),
    matches: (item) => !ref || groupOf(item.ref) === groupOf(ref),
    keyOf: (item) => (item.ref ? identityOf(item.ref) : ""),
    nameOf: (item) => (item.ref ? typedName(item.ref) : ""),
  };
}

function works({ api, kube: { signal } }: Hub, { cluster, name, labelSelector }: Query): Listing<Work> {
  return {
    message: "Work",
    columns: WORK_COLUMNS,
    single: Boolean(cluster && name),
    get: async () => (await api.getWork({ cluster, name }, { signal })).work,
    ...listedBy("works", api.listWorks, { cluster, labelSelector }, signal),
    matches: (item) => !name || item.name === name,
    keyOf: (item) => `${item.cluster}/${item.name}`,
    nameOf: (item) => `work/${item.name}`,
  };
}

function services({ api, kube: { signal } }: Hub, { namespace, cluster, name }: Query): Listing<Service> {
  return {
    message: "Service",
    columns: SERVICE_COLUMNS,
    single: Boolean(namespace && name),
    ...listedBy("services", api.listServices, { namespace, cluster }, signal),
    matches: (item) => !name || item.name === name,
    keyOf,
    nameOf: (item) => `service/${item.name}`,
  };
}

function tenants({ api, kube: { signal } }: Hub, { name, labelSelector }: Query): Listing<Tenant> {
  return {
    message: "Tenant",
    columns: TENANT_COLUMNS,
    single: Boolean(name),
    ...listedBy("tenants", api.listTenants, { labelSelector }, signal),
    matches: (item) => !name || item.name === name,
    keyOf: (item) => item.name,
    nameOf: (item) => `tenant/${item.name}`,
  };
}

function quotas({ api, kube: { signal } }: Hub, { namespace, name, labelSelector }: Query): Listing<Quota> {
  return {
    message: "Quota",
    columns: QUOTA_COLUMNS,
    single: Boolean(namespace && name),
    ...listedBy("quotas", api.listQuotas, { namespace, labelSelector }, signal),
    matches: (item) => !name || item.name === name,
    keyOf,
    nameOf: (item) => `federatedresourcequota/${item.name}`,
  };
}

const LISTINGS = { clusters, workloads, works, services, tenants, quotas };
export type Kind = keyof typeof LISTINGS;
export const LISTED = [...(Object.keys(LISTINGS) as Kind[]), "retained", "pods", "events"] as const;

export function listingOf(kind: Kind, hub: Hub, query: Query): Listing<object> {
  return LISTINGS[kind](hub, query) as Listing<object>;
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
