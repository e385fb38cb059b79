import { identityOf, keyOf, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Cluster, ObjectRef, Service, WatchRequest, Work, Workload } from "../../proto/towline/v1/status.ts";
import { CLUSTER_COLUMNS, type Column, SERVICE_COLUMNS, WORK_COLUMNS, WORKLOAD_COLUMNS } from "./columns.ts";
import { type Hub, unary } from "./connection.ts";
import { typedName } from "./refs.ts";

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
  readonly columns: readonly Column<T>[];
  /** Whether the query can match one item at most. */
  readonly single: boolean;
  /** Fetches that item with the right to `get` alone, where the API can. */
  readonly get?: (() => Promise<T | undefined>) | undefined;
  readonly watch: WatchRequest;
  page(pageToken: string): Promise<{ items: T[]; nextPageToken: string }>;
  /** The part of the query that the hub does not apply. */
  matches(item: T): boolean;
  keyOf(item: T): string;
  /** For `-o name`. */
  nameOf(item: T): string;
}

const FIRST_PAGE = { pageSize: 0, pageToken: "" };

function clusters({ status }: Hub, { name, labelSelector }: Query, signal: AbortSignal): Listing<Cluster> {
  const request = { labelSelector, ...FIRST_PAGE };
  return {
    columns: CLUSTER_COLUMNS,
    single: Boolean(name),
    get: async () => (await unary(status, status.getCluster, { name }, signal)).cluster,
    watch: { list: { $case: "clusters", value: request } },
    async page(pageToken) {
      const page = await unary(status, status.listClusters, { ...request, pageToken }, signal);
      return { ...page, items: page.clusters };
    },
    matches: (item) => !name || item.name === name,
    keyOf: (item) => item.name,
    nameOf: (item) => `cluster/${item.name}`,
  };
}

function workloads({ status }: Hub, { ref, ...query }: Query, signal: AbortSignal): Listing<Workload> {
  const { namespace, name } = ref ?? query;
  const request = { ...query, namespace, name, kind: ref?.kind ?? "", ...FIRST_PAGE };
  const groupOf = (each: ObjectRef | undefined): string => splitApiVersion(each?.apiVersion ?? "").group;
  return {
    columns: WORKLOAD_COLUMNS,
    single: Boolean(ref),
    get: query.cluster ? undefined : async () => (await unary(status, status.getWorkload, { ref }, signal)).workload,
    watch: { list: { $case: "workloads", value: request } },
    async page(pageToken) {
      const page = await unary(status, status.listWorkloads, { ...request, pageToken }, signal);
      return { ...page, items: page.workloads };
    },
    matches: (item) => !ref || groupOf(item.ref) === groupOf(ref),
    keyOf: (item) => (item.ref ? identityOf(item.ref) : ""),
    nameOf: (item) => (item.ref ? typedName(item.ref) : ""),
  };
}

function works({ status }: Hub, { cluster, name, labelSelector }: Query, signal: AbortSignal): Listing<Work> {
  const request = { cluster, labelSelector, ...FIRST_PAGE };
  return {
    columns: WORK_COLUMNS,
    single: Boolean(cluster && name),
    get: async () => (await unary(status, status.getWork, { cluster, name }, signal)).work,
    watch: { list: { $case: "works", value: request } },
    async page(pageToken) {
      const page = await unary(status, status.listWorks, { ...request, pageToken }, signal);
      return { ...page, items: page.works };
    },
    matches: (item) => !name || item.name === name,
    keyOf: (item) => `${item.cluster}/${item.name}`,
    nameOf: (item) => `work/${item.name}`,
  };
}

function services({ status }: Hub, { namespace, cluster, name }: Query, signal: AbortSignal): Listing<Service> {
  const request = { namespace, cluster, ...FIRST_PAGE };
  return {
    columns: SERVICE_COLUMNS,
    single: Boolean(namespace && name),
    watch: { list: { $case: "services", value: request } },
    async page(pageToken) {
      const page = await unary(status, status.listServices, { ...request, pageToken }, signal);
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
