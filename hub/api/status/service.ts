import { type handleUnaryCall, status } from "@grpc/grpc-js";
import type { StatusServiceServer, WatchRequest, WatchResponse } from "../../../proto/towline/v1/status.ts";
import type { Callers, UserCall } from "../../server/callers.ts";
import { pacedStream, Refusal, unary } from "../../server/handlers.ts";
import { type PageRequest, pageOf } from "./listing.ts";
import * as queries from "./queries.ts";
import { inBatches, type WatchEvent, WatchLimits, watchListing } from "./watch.ts";

type Item = NonNullable<WatchResponse["item"]>;

const LIST = ["list"];
const WATCH = ["list", "watch"];
const MAX_WATCHES = 256;
const MAX_WATCHES_A_USER = 64;
const BATCH_SIZE = 64 * 1024;

async function watched(
  reader: queries.Reader,
  { list }: WatchRequest,
): Promise<[Item["$case"], queries.Granted<Item["value"]>]> {
  switch (list?.$case) {
    case "clusters":
      return ["cluster", await queries.listClusters(reader, list.value, WATCH)];
    case "workloads":
      return ["workload", await queries.listWorkloads(reader, list.value, WATCH)];
    case "works":
      return ["work", await queries.listWorks(reader, list.value, WATCH)];
    case "services":
      return ["service", await queries.listServices(reader, list.value, WATCH)];
    case "tenants":
      return ["tenant", await queries.listTenants(reader, list.value, WATCH)];
    case "quotas":
      return ["quota", await queries.listQuotas(reader, list.value, WATCH)];
    default:
      throw new Refusal(
        status.INVALID_ARGUMENT,
        "a watch needs one of clusters, workloads, works, services, tenants and quotas",
      );
  }
}

/**
 * This folder serves StatusService from the hub's caches alone. queries.ts checks a caller's rights, and each kind of
 * item has a file that turns it into a `Listing`, which listing.ts pages and watch.ts follows.
 */
export function statusService(hub: queries.Reader["hub"], callers: Callers): StatusServiceServer {
  const { log } = hub;
  const limits = new WatchLimits(MAX_WATCHES, MAX_WATCHES_A_USER);
  const readerOf = (call: UserCall): Promise<queries.Reader> =>
    callers.authenticate(call).then((user) => ({ hub, callers, user }));

  function paged<Request extends PageRequest, T, Page>(
    query: queries.ListQuery<Request, T>,
    toPage: (items: T[]) => Page,
  ): handleUnaryCall<Request, Page & { nextPageToken: string }> {
    return unary(log, async (call) => {
      const { listing } = await query(await readerOf(call), call.request, LIST);
      const { items, nextPageToken } = await pageOf(listing, call.request);
      return { ...toPage(items), nextPageToken };
    });
  }

  return {
    listClusters: paged(queries.listClusters, (clusters) => ({ clusters })),
    listWorkloads: paged(queries.listWorkloads, (workloads) => ({ workloads })),
    listWorks: paged(queries.listWorks, (works) => ({ works })),
    listServices: paged(queries.listServices, (services) => ({ services })),
    listTenants: paged(queries.listTenants, (tenants) => ({ tenants })),
    listQuotas: paged(queries.listQuotas, (quotas) => ({ quotas })),
    getCluster: unary(log, async (call) => ({ cluster: await queries.getCluster(await readerOf(call), call.request) })),
    getWorkload: unary(log, async (call) => queries.getWorkload(await readerOf(call), call.request)),
    getWork: unary(log, async (call) => ({ work: await queries.getWork(await readerOf(call), call.request) })),
    watch: pacedStream(log, async (call, { send, signal }) => {
      const reader = await readerOf(call);
      const [$case, { listing, rights }] = await watched(reader, call.request);
      const leave = limits.take(reader.user.username);
      const responseOf = (
        { type, item: value }: WatchEvent<Item["value"]>,
        following: WatchEvent<Item["value"]>[] = [],
      ): WatchResponse => ({
        type,
        item: value && ({ $case, value } as Item),
        following: following.map((event) => responseOf(event)),
      });
      const sendBatch = inBatches<Item["value"]>(
        (first, following) => send(responseOf(first, following)),
        call.request.batched ? BATCH_SIZE : 0,
      );
      await Promise.race([
        watchListing(listing, sendBatch, signal),
        callers.keepChecking(call, rights, signal),
      ]).finally(leave);
    }),
  };
}
