// What a user runs. This file is the package's typed client of the hub's gRPC API, and cli/ is the `towline` command,
// which is built on it.

import { type CallCredentials, Client as Channel, credentials, Metadata } from "@grpc/grpc-js";
import { watchCallsToHubs } from "../kube/api/line.ts";
import { dial } from "../kube/program/dial.ts";
import { type Address, parseDialAddress } from "../kube/program/flags.ts";
import { InspectServiceService as INSPECT } from "../proto/towline/v1/inspect.ts";
import { RemovalServiceService as REMOVAL } from "../proto/towline/v1/removal.ts";
import { SchedulingServiceService as SCHEDULING } from "../proto/towline/v1/scheduling.ts";
import {
  type WatchResponse as BatchedResponse,
  StatusServiceService as STATUS,
  type WatchRequest,
} from "../proto/towline/v1/status.ts";
import { diffBundle } from "./bundle-diff.ts";
import { bundleMethods } from "./bundles.ts";
import { complete, stream, unary } from "./calls.ts";
import type { Client, ConnectOptions, WatchResponse, WatchTarget } from "./types.ts";

export type { ObjectId, Orphan } from "../proto/towline/v1/agent.ts";
export type { CertificateLife, Vitals } from "../proto/towline/v1/checkup.ts";
export type {
  CheckupResponse,
  ClusterVerdict,
  ComparedObject,
  CompareRevisionsResponse,
  DiffResponse,
  ExplainResponse,
  GetManifestResponse,
  LogsResponse,
  LookResponse,
  OrphansResponse,
  OverrideReach,
  PromoteResponse,
  RevisionChange,
  Verdict,
} from "../proto/towline/v1/inspect.ts";
export { Change } from "../proto/towline/v1/inspect.ts";
export { Subject } from "../proto/towline/v1/look.ts";
export type { Held, Retained } from "../proto/towline/v1/removal.ts";
export type {
  Cause,
  Cluster,
  Condition,
  Exporter,
  Leaving,
  ObjectRef,
  PlacedObject,
  Placement,
  Quota,
  QuotaAssignment,
  Replicas,
  ResourceUse,
  Rollout,
  Service,
  Stale,
  Taint,
  Tally,
  Tenant,
  Work,
  Workload,
  WorkObject,
} from "../proto/towline/v1/status.ts";
export { EventType, Health } from "../proto/towline/v1/status.ts";
export { type Found, findPods, type InCluster } from "./look.ts";
export * from "./types.ts";

const LISTS = {
  clusters: STATUS.listClusters,
  workloads: STATUS.listWorkloads,
  works: STATUS.listWorks,
  services: STATUS.listServices,
  tenants: STATUS.listTenants,
  quotas: STATUS.listQuotas,
};
const CHANNEL_OPTIONS = {
  "grpc.initial_reconnect_backoff_ms": 250,
  "grpc.max_reconnect_backoff_ms": 2_000,
  // A diff of one large object holds it twice.
  "grpc.max_receive_message_length": 64 * 2 ** 20,
};

function watchRequest(target: WatchTarget): WatchRequest {
  const [$case, filters] = Object.entries(target).find(([key]) => Object.hasOwn(LISTS, key)) ?? [];
  const list = $case && { $case, value: complete<unknown>(LISTS[$case as keyof typeof LISTS], filters) };
  return { list, batched: true } as WatchRequest;
}

async function* eventsOf(responses: AsyncIterable<BatchedResponse>): AsyncGenerator<WatchResponse> {
  for await (const response of responses) {
    for (const { type, item } of [response, ...response.following]) yield { type, item };
  }
}

function bearer(token: NonNullable<ConnectOptions["token"]>): CallCredentials {
  const metadataOf = async (): Promise<Metadata> => {
    const metadata = new Metadata();
    metadata.set("authorization", `Bearer ${(typeof token === "string" ? token : await token()).trim()}`);
    return metadata;
  };
  return credentials.createFromMetadataGenerator((_call, done) => {
    metadataOf().then((metadata) => done(null, metadata), done);
  });
}

function addressOf(text: string): Address {
  try {
    return parseDialAddress(text);
  } catch {
    throw new TypeError(`address is ${JSON.stringify(text)}, where HOST:PORT is needed`);
  }
}

/** A client of one hub. It dials at the first call, and again whenever the connection is lost. */
export function connect({ address, ca, token, certificate, key, proxyUrl }: ConnectOptions): Client {
  if (!ca) throw new TypeError("ca is required: credentials are sent only to a hub that is verified");
  const tls = { ca, certificate, key, perCall: token ? bearer(token) : undefined };
  watchCallsToHubs();
  const channel = dial(Channel, addressOf(address), tls, { ...CHANNEL_OPTIONS, proxyUrl });
  return {
    listClusters: unary(channel, STATUS.listClusters),
    getCluster: unary(channel, STATUS.getCluster),
    listWorkloads: unary(channel, STATUS.listWorkloads),
    getWorkload: unary(channel, STATUS.getWorkload),
    listWorks: unary(channel, STATUS.listWorks),
    getWork: unary(channel, STATUS.getWork),
    listServices: unary(channel, STATUS.listServices),
    listTenants: unary(channel, STATUS.listTenants),
    listQuotas: unary(channel, STATUS.listQuotas),
    watch: (target, options) => eventsOf(stream(channel, STATUS.watch)(watchRequest(target), options)),
    explain: unary(channel, INSPECT.explain),
    getManifest: unary(channel, INSPECT.getManifest),
    compareRevisions: unary(channel, INSPECT.compareRevisions),
    diff: stream(channel, INSPECT.diff),
    diffBundle: diffBundle(channel),
    logs: stream(channel, INSPECT.logs),
    look: stream(channel, INSPECT.look),
    orphans: stream(channel, INSPECT.orphans),
    promote: unary(channel, INSPECT.promote),
    checkup: stream(channel, INSPECT.checkup),
    listHeld: stream(channel, REMOVAL.listHeld),
    confirm: unary(channel, REMOVAL.confirm),
    listRetained: stream(channel, REMOVAL.listRetained),
    rebalance: unary(channel, SCHEDULING.rebalance),
    ...bundleMethods(channel),
    close: () => channel.close(),
  };
}
