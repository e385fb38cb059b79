import type { KindRule } from "../../../kube/api/tenant.ts";
import { compareText, type KubeObject } from "../../../kube/meta/objects.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import { type ListTenantsRequest, Tenant } from "../../../proto/towline/v1/status.ts";
import { clusterMismatch } from "../../model/tenancy.ts";
import type { Catalog } from "../../state/catalog.ts";
import { tenantNames, workloadsIn } from "../../state/tenant-use.ts";
import { followSight, type Sight, type SightSources } from "../sight.ts";
import { type Listing, labelFilter } from "./listing.ts";
import { blank, conditionViews, dateOf } from "./parts.ts";
import { quotaView } from "./quotas.ts";

/** How much of a Tenant one caller is shown. */
export interface TenantScope {
  /** The caller's own namespaces. Undefined for a caller who may list Tenants. */
  readonly own: ReadonlySet<string> | undefined;
  readonly sight: Sight;
  /** Whether the caller may read the quotas of a namespace. */
  readsQuotas(namespace: string): boolean;
}

function kindText({ group, kind }: KindRule): string {
  return group ? `${kind}.${group}` : kind;
}

/** A deleted Tenant is shown for as long as its record binds a namespace. */
function tenantView(catalog: Catalog, name: string, { own, sight, readsQuotas }: TenantScope): Tenant | undefined {
  const stored = catalog.tenants.tenants.get(name);
  const spec = stored?.spec ?? catalog.tenants.recordOf(name)?.record?.spec;
  const namespaces = catalog.tenants.namespacesOf(name).filter((each) => !own || own.has(each));
  if (!spec || (namespaces.length === 0 && (own || !stored))) return undefined;
  const clusters = catalog
    .clusters()
    .flatMap((cluster) => (clusterMismatch(spec, cluster) ? [] : cluster.metadata.name))
    .filter((cluster) => !own || namespaces.some((namespace) => sight.shows(namespace, cluster)));
  const { placed, unplaced } = workloadsIn(catalog, namespaces);
  // A message may name another team's namespace.
  const conditions = conditionViews(stored?.status?.conditions).map((each) => (own ? { ...each, message: "" } : each));
  return {
    name,
    labels: stored?.metadata.labels ?? {},
    namespaces,
    clusters: clusters.sort(compareText),
    limitsKinds: spec.kinds?.allow !== undefined,
    allowedKinds: spec.kinds?.allow?.map(kindText) ?? [],
    deniedKinds: spec.kinds?.deny?.map(kindText) ?? [],
    serviceAccountName: spec.serviceAccountName ?? "",
    workloads: placed + unplaced,
    unplacedWorkloads: unplaced,
    quotas: namespaces
      .filter(readsQuotas)
      .flatMap((namespace) => catalog.quotas.find(byNamespace, namespace))
      .map((quota) => ({ ...quotaView(quota, sight), assignments: [], conditions: [] })),
    deleted: !stored,
    conditions,
    created: dateOf(stored?.metadata.creationTimestamp),
  };
}

/** A key is a Tenant's name. */
export function tenantListing(
  hub: SightSources,
  catalog: Catalog,
  { labelSelector }: ListTenantsRequest,
  scope: TenantScope,
): Listing<Tenant> {
  const hasLabels = labelFilter(labelSelector);
  return {
    keys: () => tenantNames(catalog),
    get(name) {
      const view = tenantView(catalog, name, scope);
      return view && hasLabels(view.labels) ? view : undefined;
    },
    tombstone: (name) => ({ ...blank(Tenant), name }),
    follow(changed, signal) {
      const touchOwners = (after: KubeObject | undefined, before: KubeObject | undefined): void => {
        for (const { tenant } of catalog.tenancyOf(latest(after, before).metadata.namespace).claims) changed(tenant);
      };
      catalog.tenants.tenants.subscribe((after, before) => changed(latest(after, before).metadata.name), signal);
      catalog.tenants.records.subscribe((after, before) => {
        const tenant = latest(after, before).record?.tenant;
        if (tenant) changed(tenant);
      }, signal);
      catalog.bindings.subscribe(touchOwners, signal);
      catalog.quotas.subscribe(touchOwners, signal);
      followSight(hub, () => tenantNames(catalog).forEach(changed), signal);
    },
  };
}
