import { status } from "@grpc/grpc-js";
import type { StatusServiceServer, WatchRequest, WatchResponse } from "../../../proto/towline/v1/status.ts";
import type { Callers, UserCall } from "../../server/callers.ts";
import { pacedStream, Refusal, type Responder, unary } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { type PageRequest, pageOf } from "./listing.ts";
import { type Granted, Queries } from "./queries.ts";
import { WatchLimits, watchListing } from "./watch.ts";

type Item = NonNullable<WatchResponse["item"]>;

const LIST = ["list"];
const WATCH = ["list", "watch"];
const MAX_WATCHES = 256;
const MAX_WATCHES_A_USER = 64;

async function page<T>(granted: Promise<Granted<T>>, request: PageRequest): ReturnType<typeof pageOf<T>> {
  return pageOf((await granted).listing, request);
}

async function watched(queries: Queries, { list }: WatchRequest): Promise<[Item["$case"], Granted<Item["value"]>]> {
  switch (list?.$case) {
    case "clusters":
      return ["cluster", await queries.clusters(list.value, WATCH)];
    case "workloads":
      return ["workload", await queries.workloads(list.value, WATCH)];
    case "works":
      return ["work", await queries.works(list.value, WATCH)];
    case "services":
      return ["service", await queries.services(list.value, WATCH)];
    default:
      throw new Refusal(status.INVALID_ARGUMENT, "a watch needs one of clusters, workloads, works and services");
  }
}

/**
 * This folder serves StatusService from the hub's caches alone. queries.ts checks a caller's rights, and each kind of
 * item has a file that turns it into a `Listing`, which listing.ts pages and watch.ts follows.
 */
export function statusService(hub: Uses<"catalog" | "clusters" | "works">, callers: Callers): StatusServiceServer {
  const { log, catalog } = hub;
  const limits = new WatchLimits(MAX_WATCHES, MAX_WATCHES_A_USER);
  const queriesOf = async (call: UserCall): Promise<Queries> =>
    new Queries(hub, catalog, callers, await callers.authenticate(call));

  const watch = async (
    call: UserCall & { request: WatchRequest },
    responder: Responder<WatchResponse>,
  ): Promise<void> => {
    const user = await callers.authenticate(call);
    const [$case, { listing, rights }] = await watched(new Queries(hub, catalog, callers, user), call.request);
    const over = new AbortController();
    const signal = AbortSignal.any([responder.signal, over.signal]);
    const leave = limits.take(user.username);
    try {
      await Promise.race([
        watchListing(
          listing,
          (type, value) => responder.send({ type, item: value && ({ $case, value } as Item) }),
          signal,
        ),
        callers.keepChecking(call, rights, signal),
      ]);
    } finally {
      over.abort();
      leave();
    }
  };

  return {
    listClusters: unary(log, async (call) => {
      const { items, nextPageToken } = await page((await queriesOf(call)).clusters(call.request, LIST), call.request);
      return { clusters: items, nextPageToken };
    }),
    listWorkloads: unary(log, async (call) => {
      const { items, nextPageToken } = await page((await queriesOf(call)).workloads(call.request, LIST), call.request);
      return { workloads: items, nextPageToken };
    }),
    listWorks: unary(log, async (call) => {
      const { items, nextPageToken } = await page((await queriesOf(call)).works(call.request, LIST), call.request);
      return { works: items, nextPageToken };
    }),
    listServices: unary(log, async (call) => {
      const { items, nextPageToken } = await page((await queriesOf(call)).services(call.request, LIST), call.request);
      return { services: items, nextPageToken };
    }),
    getCluster: unary(log, async (call) => ({ cluster: await (await queriesOf(call)).cluster(call.request) })),
    getWorkload: unary(log, async (call) => (await queriesOf(call)).workload(call.request)),
    getWork: unary(log, async (call) => ({ work: await (await queriesOf(call)).work(call.request) })),
    watch: pacedStream(log, watch),
  };
}
