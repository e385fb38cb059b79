import type * as inspect from "../proto/towline/v1/inspect.ts";
import type * as removal from "../proto/towline/v1/removal.ts";
import type * as scheduling from "../proto/towline/v1/scheduling.ts";
import type * as status from "../proto/towline/v1/status.ts";

export interface ConnectOptions {
  /** `HOST:PORT`: the `address` of the ConfigMap towline-system/hub-info, or any other way to the hub. */
  readonly address: string;
  /** PEM: that ConfigMap's `ca.crt`. */
  readonly ca: string;
  /** A bearer token. A function is asked at each call. */
  readonly token?: string | (() => string | Promise<string>);
  /** PEM: a client certificate that the hub's API server trusts, and its key. */
  readonly certificate?: string;
  readonly key?: string;
  /** An http, https or socks5 proxy. The default follows HTTPS_PROXY and NO_PROXY, as kubectl does. */
  readonly proxyUrl?: string;
}

export interface CallOptions {
  /** Cancels the call, which then fails with the signal's reason. */
  readonly signal?: AbortSignal;
  /** The default is 30 s, and no limit for a stream. */
  readonly timeoutMs?: number;
}

/** A request in which any field may be left out. */
export type Given<Request> = {
  readonly [Field in keyof Request]?: Field extends "ref" | "object" ? Partial<status.ObjectRef> : Request[Field];
};

type Filters<Request> = Given<Omit<Request, "pageSize" | "pageToken">>;

/** One event of a watch. */
export type WatchResponse = Omit<status.WatchResponse, "following">;

export type WatchTarget =
  | { readonly clusters: Filters<status.ListClustersRequest> }
  | { readonly workloads: Filters<status.ListWorkloadsRequest> }
  | { readonly works: Filters<status.ListWorksRequest> }
  | { readonly services: Filters<status.ListServicesRequest> }
  | { readonly tenants: Filters<status.ListTenantsRequest> }
  | { readonly quotas: Filters<status.ListQuotasRequest> };

export interface BundleDiffRequest {
  /** The Bundle or ClusterBundle as it would be stored. Its content is that of `manifests`. */
  readonly bundle: object;
  /** A propagation policy as it would be stored, if one changes too. */
  readonly policy?: object | undefined;
  readonly manifests: readonly object[];
  /** Absent means every cluster. */
  readonly clusters?: readonly string[] | undefined;
}

type Unary<In, Out> = (request?: Given<In>, options?: CallOptions) => Promise<Out>;
/** The call starts with the loop over it, and leaving the loop cancels it. */
type Stream<In, Out> = (request: In, options?: CallOptions) => AsyncIterable<Out>;

/** Without a namespace, it names a ClusterBundle. */
export interface BundleName {
  readonly namespace?: string | undefined;
  readonly name: string;
}

export interface Uploaded {
  /** What the Bundle's `spec.content` is to be. */
  readonly hash: string;
  /** The compressed size of what the hub lacked. */
  readonly sentBytes: number;
}

/** The hub's services for users. A call that the hub refuses, or does not answer, fails with a TowlineError. */
export interface Client {
  readonly listClusters: Unary<status.ListClustersRequest, status.ListClustersResponse>;
  readonly getCluster: Unary<status.GetClusterRequest, status.GetClusterResponse>;
  readonly listWorkloads: Unary<status.ListWorkloadsRequest, status.ListWorkloadsResponse>;
  readonly getWorkload: Unary<status.GetWorkloadRequest, status.GetWorkloadResponse>;
  readonly listWorks: Unary<status.ListWorksRequest, status.ListWorksResponse>;
  readonly getWork: Unary<status.GetWorkRequest, status.GetWorkResponse>;
  readonly listServices: Unary<status.ListServicesRequest, status.ListServicesResponse>;
  readonly listTenants: Unary<status.ListTenantsRequest, status.ListTenantsResponse>;
  readonly listQuotas: Unary<status.ListQuotasRequest, status.ListQuotasResponse>;
  readonly watch: Stream<WatchTarget, WatchResponse>;
  readonly explain: Unary<inspect.ExplainRequest, inspect.ExplainResponse>;
  readonly getManifest: Unary<inspect.GetManifestRequest, inspect.GetManifestResponse>;
  readonly compareRevisions: Unary<inspect.CompareRevisionsRequest, inspect.CompareRevisionsResponse>;
  readonly diff: Stream<Given<inspect.DiffRequest>, inspect.DiffResponse>;
  readonly diffBundle: Stream<BundleDiffRequest, inspect.DiffResponse>;
  readonly logs: Stream<Given<inspect.LogsRequest>, inspect.LogsResponse>;
  readonly look: Stream<Given<inspect.LookRequest>, inspect.LookResponse>;
  readonly orphans: Stream<Given<inspect.OrphansRequest>, inspect.OrphansResponse>;
  readonly promote: Unary<inspect.PromoteRequest, inspect.PromoteResponse>;
  readonly checkup: Stream<Given<inspect.CheckupRequest>, inspect.CheckupResponse>;
  readonly listHeld: Stream<Given<removal.ListHeldRequest>, removal.ListHeldResponse>;
  readonly confirm: Unary<removal.ConfirmRequest, removal.ConfirmResponse>;
  readonly listRetained: Stream<Given<removal.ListRetainedRequest>, removal.ListRetainedResponse>;
  readonly rebalance: Unary<scheduling.RebalanceRequest, scheduling.RebalanceResponse>;
  /** Stores a Bundle's manifests on the hub. The Bundle itself is written afterwards, through the API server. */
  readonly uploadBundle: (
    request: BundleName & { readonly manifests: readonly object[] },
    options?: CallOptions,
  ) => Promise<Uploaded>;
  /** The manifests of a Bundle's content, in order. */
  readonly downloadBundle: (
    request: BundleName & { readonly hash: string },
    options?: CallOptions,
  ) => Promise<Record<string, unknown>[]>;
  /** Closes the connection. */
  close(): void;
}

export class TowlineError extends Error {
  override readonly name = "TowlineError";
  /** The gRPC status by name, such as `PERMISSION_DENIED`. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}
