import { status } from "@grpc/grpc-js";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { SERVICE_EXPORTS } from "../../../kube/api/services.ts";
import { WORKS } from "../../../kube/api/work.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { describe, groupKind, identityOf } from "../../../kube/meta/objects.ts";
import type * as api from "../../../proto/towline/v1/status.ts";
import { type Attributes, access, type Callers, type User } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
import { clusterListing, clusterView } from "./clusters.ts";
import type { Caches, Listing } from "./listing.ts";
import { serviceListing } from "./services.ts";
import { findBindings, workloadListing } from "./workload-listing.ts";
import { workloadView } from "./workloads.ts";
import { findWork, leavingViews, workListing, workView } from "./works.ts";

/** A listing that a user may read, and the rights that it rests on. */
export interface Granted<Item> {
  readonly listing: Listing<Item>;
  readonly rights: readonly Attributes[];
}

function requireFields(fields: Readonly<Record<string, string | undefined>>): void {
  for (const [field, value] of Object.entries(fields)) {
    if (!value) throw new Refusal(status.INVALID_ARGUMENT, `${field} is required`);
  }
}

function notFound(what: string): Refusal {
  return new Refusal(status.NOT_FOUND, what);
}

/** What one user may read from the caches. Rights are checked first, so a refusal never tells what exists. */
export class Queries {
  readonly #caches: Caches;
  readonly #catalogIfAny: Catalog | undefined;
  readonly #callers: Callers;
  readonly #user: User;

  constructor(caches: Caches, catalog: Catalog | undefined, callers: Callers, user: User) {
    this.#caches = caches;
    this.#catalogIfAny = catalog;
    this.#callers = callers;
    this.#user = user;
  }

  async clusters(request: api.ListClustersRequest, verbs: readonly string[]): Promise<Granted<api.Cluster>> {
    const rights = await this.#require(verbs, CLUSTERS);
    return { rights, listing: clusterListing(this.#caches, request) };
  }

  async workloads(request: api.ListWorkloadsRequest, verbs: readonly string[]): Promise<Granted<api.Workload>> {
    const rights = await this.#require(verbs, RESOURCE_BINDINGS, request.namespace);
    const wider = request.namespace ? [] : verbs.map((verb) => access(verb, CLUSTER_RESOURCE_BINDINGS));
    const answers = await Promise.all(wider.map((each) => this.#callers.may(this.#user, each)));
    const clusterWide = wider.length > 0 && answers.every(Boolean);
    return {
      rights: clusterWide ? [...rights, ...wider] : rights,
      listing: workloadListing(this.#caches, this.#catalog, request, { clusterWide }),
    };
  }

  async works(request: api.ListWorksRequest, verbs: readonly string[]): Promise<Granted<api.Work>> {
    const rights = await this.#require(verbs, WORKS, request.cluster && executionNamespace(request.cluster));
    return { rights, listing: workListing(this.#caches, request) };
  }

  async services(request: api.ListServicesRequest, verbs: readonly string[]): Promise<Granted<api.Service>> {
    const rights = await this.#require(verbs, SERVICE_EXPORTS, request.namespace);
    return { rights, listing: serviceListing(this.#caches, request) };
  }

  async cluster({ name }: api.GetClusterRequest): Promise<api.Cluster> {
    requireFields({ name });
    await this.#require(["get"], CLUSTERS, undefined, name);
    const cluster = this.#caches.clusters.get(name);
    if (!cluster) throw notFound(`cluster "${name}" is not in the fleet`);
    return clusterView(this.#caches, cluster);
  }

  async workload({ ref, orLeaving }: api.GetWorkloadRequest): Promise<api.GetWorkloadResponse> {
    if (!ref) throw new Refusal(status.INVALID_ARGUMENT, "ref is required");
    requireFields({ "ref.kind": ref.kind, "ref.name": ref.name });
    const resource = ref.namespace ? RESOURCE_BINDINGS : CLUSTER_RESOURCE_BINDINGS;
    const [binding, rival] = findBindings(this.#catalog, ref);
    // A role may name the binding. A refusal does not, since only a binding that exists has a name.
    const named = binding && !rival && access("get", resource, binding.metadata);
    if (!named || !(await this.#callers.may(this.#user, named))) await this.#require(["get"], resource, ref.namespace);
    if (!binding && orLeaving) {
      const works = this.#catalog.worksOf(identityOf({ ...ref, namespace: ref.namespace || undefined }));
      const leaving = leavingViews(this.#caches, works.values());
      if (leaving.length > 0) return { workload: undefined, leaving };
    }
    if (!binding) throw notFound(`${describe(ref)} has no binding: it does not exist, or no policy places it`);
    if (rival) {
      const kinds = [binding, rival].map(({ spec }) => groupKind(spec.resource)).sort();
      throw new Refusal(status.INVALID_ARGUMENT, `${describe(ref)} may be ${kinds.join(" or ")}; set ref.api_version`);
    }
    return { workload: workloadView(this.#caches, this.#catalog, binding), leaving: [] };
  }

  async work({ cluster, name }: api.GetWorkRequest): Promise<api.Work> {
    requireFields({ cluster, name });
    await this.#require(["get"], WORKS, executionNamespace(cluster), name);
    const work = findWork(this.#caches, cluster, name);
    if (!work) throw notFound(`cluster "${cluster}" has no Work "${name}"`);
    return workView(this.#caches, work);
  }

  get #catalog(): Catalog {
    if (this.#catalogIfAny) return this.#catalogIfAny;
    throw new Refusal(status.FAILED_PRECONDITION, "a hub in host mode has no workloads, only Works");
  }

  async #require(verbs: readonly string[], kind: Resource, namespace?: string, name?: string): Promise<Attributes[]> {
    const rights = verbs.map((verb) => access(verb, kind, { namespace, name }));
    for (const each of rights) await this.#callers.require(this.#user, each);
    return rights;
  }
}
