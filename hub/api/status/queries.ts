import { status } from "@grpc/grpc-js";
import { bindingsIn, CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { QUOTAS } from "../../../kube/api/quota.ts";
import { SERVICE_EXPORTS } from "../../../kube/api/services.ts";
import { TENANTS } from "../../../kube/api/tenant.ts";
import { WORKS } from "../../../kube/api/work.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { describe, groupKind, identityOf } from "../../../kube/meta/objects.ts";
import type * as api from "../../../proto/towline/v1/status.ts";
import { type Attributes, access, type Callers, type User } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { sightOf, teamRight, tenantNamespacesOf, whereMay } from "../sight.ts";
import { clusterListing, clusterSeenBy } from "./clusters.ts";
import { getFoo, isFoo } from "./foos.ts";
import type { Listing } from "./listing.ts";
import { quotaListing } from "./quotas.ts";
import { serviceListing } from "./services.ts";
import { tenantListing } from "./tenants.ts";
import { findBindings, workloadListing } from "./workload-listing.ts";
import { workloadView } from "./workloads.ts";
import { findWork, leavingViews, workListing, workView } from "./works.ts";

/** What one user may read from the caches. Rights are checked first, so a refusal never tells what exists. */

export interface Reader {
  readonly hub: Uses<"catalog" | "clusters" | "works" | "interpreter">;
  readonly callers: Callers;
  readonly user: User;
}

/** A listing that a user may read, and the rights that it rests on. */
export interface Granted<Item> {
  readonly listing: Listing<Item>;
  readonly rights: readonly Attributes[];
}

export type ListQuery<Request, Item> = (reader: Reader, request: Request, verbs: string[]) => Promise<Granted<Item>>;

function requireFields(fields: Readonly<Record<string, string | undefined>>): void {
  for (const [field, value] of Object.entries(fields)) {
    if (!value) throw new Refusal(status.INVALID_ARGUMENT, `${field} is required`);
  }
}

function catalogOf({ hub }: Reader, wanted = "workloads"): Catalog {
  if (hub.catalog) return hub.catalog;
  throw new Refusal(status.FAILED_PRECONDITION, `a hub in host mode has no ${wanted}, only Works`);
}

async function requireAll(
  { callers, user }: Reader,
  verbs: string[],
  kind: Resource,
  namespace?: string,
): Promise<Attributes[]> {
  const rights = verbs.map((verb) => access(verb, kind, { namespace }));
  for (const each of rights) await callers.require(user, each);
  return rights;
}

/**
 * For a cluster-scoped kind of which a tenant sees its own part. `own` is undefined for a caller who has the rights, and
 * otherwise holds the caller's namespaces. Rejects where the caller has neither.
 */
async function wholeOrOwn(
  { hub, callers, user }: Reader,
  whole: Attributes[],
): Promise<{ own: ReadonlySet<string> | undefined; rights: Attributes[] }> {
  const mayAll = (await Promise.all(whole.map((each) => callers.may(user, each)))).every(Boolean);
  const own = mayAll ? [] : await tenantNamespacesOf(hub, callers, user);
  if (own.length > 0) return { own: new Set(own), rights: own.map(teamRight) };
  for (const each of whole) await callers.require(user, each);
  return { own: undefined, rights: whole };
}

export const listClusters: ListQuery<api.ListClustersRequest, api.Cluster> = async (reader, request, verbs) => {
  const whole = verbs.map((verb) => access(verb, CLUSTERS));
  const { own, rights } = await wholeOrOwn(reader, whole);
  return { rights, listing: clusterListing(reader.hub, request, own) };
};

export const listWorkloads: ListQuery<api.ListWorkloadsRequest, api.Workload> = async (reader, request, verbs) => {
  const rights = await requireAll(reader, verbs, RESOURCE_BINDINGS, request.namespace);
  const wider = request.namespace ? [] : verbs.map((verb) => access(verb, CLUSTER_RESOURCE_BINDINGS));
  const answers = await Promise.all(wider.map((each) => reader.callers.may(reader.user, each)));
  const clusterWide = wider.length > 0 && answers.every(Boolean);
  return {
    rights: clusterWide ? [...rights, ...wider] : rights,
    listing: workloadListing(reader.hub, catalogOf(reader), request, { clusterWide }),
  };
};

export const listWorks: ListQuery<api.ListWorksRequest, api.Work> = async (reader, request, verbs) => {
  const rights = await requireAll(reader, verbs, WORKS, request.cluster && executionNamespace(request.cluster));
  return { rights, listing: workListing(reader.hub, request) };
};

export const listServices: ListQuery<api.ListServicesRequest, api.Service> = async (reader, request, verbs) => {
  const rights = await requireAll(reader, verbs, SERVICE_EXPORTS, request.namespace);
  const sight = await sightOf(reader.hub, reader.callers, reader.user);
  return { rights: [...rights, ...sight.rights], listing: serviceListing(reader.hub, request, sight) };
};

export const listTenants: ListQuery<api.ListTenantsRequest, api.Tenant> = async (reader, request, verbs) => {
  const { hub, callers, user } = reader;
  const whole = verbs.map((verb) => access(verb, TENANTS));
  const { own, rights } = await wholeOrOwn(reader, whole);
  const sight = await sightOf(hub, callers, user);
  // The empty namespace stands for all of them.
  const quotaRight = (namespace: string): Attributes => access("list", QUOTAS, { namespace });
  const readable = new Set(await whereMay(callers, user, [...(own ?? [""])], quotaRight));
  const readsQuotas = (namespace: string): boolean => readable.has("") || readable.has(namespace);
  return {
    rights: [...rights, ...sight.rights, ...Array.from(readable, quotaRight)],
    listing: tenantListing(hub, catalogOf(reader, "Tenants"), request, { own, sight, readsQuotas }),
  };
};

export const listQuotas: ListQuery<api.ListQuotasRequest, api.Quota> = async (reader, request, verbs) => {
  const rights = await requireAll(reader, verbs, QUOTAS, request.namespace);
  const sight = await sightOf(reader.hub, reader.callers, reader.user);
  const listing = quotaListing(reader.hub, catalogOf(reader, "quotas"), request, sight);
  return { rights: [...rights, ...sight.rights], listing };
};

export async function getCluster(reader: Reader, { name }: api.GetClusterRequest): Promise<api.Cluster> {
  requireFields({ name });
  const { own } = await wholeOrOwn(reader, [access("get", CLUSTERS, { name })]);
  const view = clusterSeenBy(reader.hub, name, own);
  if (view) return view;
  throw new Refusal(status.NOT_FOUND, `cluster "${name}" is not ${own ? "one of yours" : "in the fleet"}`);
}

export async function getWorkload(reader: Reader, request: api.GetWorkloadRequest): Promise<api.GetWorkloadResponse> {
  const { ref, orLeaving } = request;
  if (!ref) throw new Refusal(status.INVALID_ARGUMENT, "ref is required");
  requireFields({ "ref.kind": ref.kind, "ref.name": ref.name });
  if (isFoo(ref)) return getFoo(reader, ref, orLeaving);
  const catalog = catalogOf(reader);
  const resource = bindingsIn(ref.namespace);
  const [binding, rival] = findBindings(catalog, ref);
  // A role may name the binding. A refusal does not, since only a binding that exists has a name.
  const named = binding && !rival && access("get", resource, binding.metadata);
  if (!named || !(await reader.callers.may(reader.user, named)))
    await requireAll(reader, ["get"], resource, ref.namespace);
  if (!binding) {
    const leaving = orLeaving ? leavingViews(reader.hub, catalog.worksOf(identityOf(ref)).values()) : [];
    if (leaving.length > 0) return { workload: undefined, leaving };
    throw new Refusal(status.NOT_FOUND, `${describe(ref)} has no binding: it does not exist, or no policy places it`);
  }
  if (rival) {
    const kinds = [binding, rival].map(({ spec }) => groupKind(spec.resource)).sort();
    throw new Refusal(status.INVALID_ARGUMENT, `${describe(ref)} may be ${kinds.join(" or ")}; set ref.api_version`);
  }
  return { workload: workloadView(reader.hub, catalog, binding), leaving: [] };
}

export async function getWork(
  { hub, callers, user }: Reader,
  { cluster, name }: api.GetWorkRequest,
): Promise<api.Work> {
  requireFields({ cluster, name });
  await callers.require(user, access("get", WORKS, { namespace: executionNamespace(cluster), name }));
  const work = findWork(hub, cluster, name);
  if (!work) throw new Refusal(status.NOT_FOUND, `cluster "${cluster}" has no Work "${name}"`);
  return workView(hub, work);
}
