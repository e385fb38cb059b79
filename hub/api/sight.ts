import { status } from "@grpc/grpc-js";
import { RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import { clusterRefusal, type TenantRefusal } from "../model/tenancy.ts";
import { type Attributes, access, type Callers, type User } from "../server/callers.ts";
import { Refusal } from "../server/handlers.ts";
import type { HubState } from "../state/state.ts";

/**
 * Which clusters a caller is shown. Whoever may list Clusters sees them all. Anyone else sees, from a namespace, the
 * clusters that the namespace may use. Each answer is about the Tenants and the clusters as they are at that moment.
 */

export type SightSources = Pick<HubState, "catalog" | "clusters">;
type Rights = Pick<Callers, "may" | "require">;

export interface Sight {
  /** Whether the caller may learn of the cluster through what lies in this namespace. */
  shows(namespace: string | undefined, cluster: string): boolean;
  /** The caller sees the whole fleet. */
  readonly isWhole: boolean;
  /** The rights that this rests on. */
  readonly rights: readonly Attributes[];
}

const LIST_CLUSTERS = access("list", CLUSTERS);
const PARALLEL_REVIEWS = 8;

function refusalOf(hub: SightSources, namespace: string | undefined, name: string): TenantRefusal | undefined {
  const cluster = hub.clusters.get(name) ?? { metadata: { name } };
  return hub.catalog && clusterRefusal(hub.catalog.tenancyOf(namespace), cluster);
}

export async function sightOf(hub: SightSources, callers: Rights, user: User): Promise<Sight> {
  if (await callers.may(user, LIST_CLUSTERS)) return { shows: () => true, isWhole: true, rights: [LIST_CLUSTERS] };
  return { shows: (namespace, cluster) => !refusalOf(hub, namespace, cluster), isWhole: false, rights: [] };
}

function isInTenant({ catalog }: SightSources, namespace: string): boolean {
  return catalog !== undefined && catalog.tenancyOf(namespace).claims.length > 0;
}

/** Whether the namespace is in a Tenant and may use the cluster. One in no Tenant has no clusters of its own. */
export function isClusterOf(hub: SightSources, namespace: string, cluster: string): boolean {
  return isInTenant(hub, namespace) && !refusalOf(hub, namespace, cluster);
}

/** The right that makes someone one of a namespace's team. `view` grants it. */
export function teamRight(namespace: string): Attributes {
  return access("list", RESOURCE_BINDINGS, { namespace });
}

/** Those of the namespaces in which the user has a right, in order of name. */
export async function whereMay(
  callers: Rights,
  user: User,
  namespaces: readonly string[],
  rightIn: (namespace: string) => Attributes,
): Promise<string[]> {
  const found: string[] = [];
  await forEachOrThrow(namespaces, PARALLEL_REVIEWS, async (namespace) => {
    if (await callers.may(user, rightIn(namespace))) found.push(namespace);
  });
  return found.sort();
}

/** The namespaces that are in a Tenant, and whose team the user is on. */
export function tenantNamespacesOf(hub: SightSources, callers: Rights, user: User): Promise<string[]> {
  const all = hub.catalog?.tenants.isInUse ? hub.catalog.tenants.namespaces.list() : [];
  const bound = all.map(({ metadata }) => metadata.name).filter((namespace) => isInTenant(hub, namespace));
  return whereMay(callers, user, bound, teamRight);
}

/**
 * Requires a right on one Cluster, such as its proxy. A tenant has it only for its own clusters, and may hold it in
 * one of its namespaces. Anyone else must also be able to read that Cluster, or a tenant could reach every cluster by
 * giving up its namespaces.
 */
export async function requireOnCluster(
  hub: SightSources,
  callers: Rights,
  user: User,
  right: Attributes & { readonly name: string },
): Promise<void> {
  const { name } = right;
  if (!hub.catalog?.tenants.isInUse) return callers.require(user, right);
  if ((await callers.may(user, access("get", CLUSTERS, { name }))) && (await callers.may(user, right))) return;
  const own = await tenantNamespacesOf(hub, callers, user);
  const leading = own.filter((namespace) => isClusterOf(hub, namespace, name));
  if (own.length === 0) {
    await callers.require(user, right);
    const why = `this hub has Tenants, and user "${user.username}" belongs to none, so it also needs the right to get the Cluster "${name}"`;
    throw new Refusal(status.PERMISSION_DENIED, why);
  }
  if (leading.length === 0) {
    const tenants = new Set(
      own.flatMap((each) => hub.catalog?.tenancyOf(each).claims.map(({ tenant }) => tenant) ?? []),
    );
    const why = `user "${user.username}" belongs to Tenant ${[...tenants].join(" and ")}, and has no cluster "${name}"`;
    throw new Refusal(status.PERMISSION_DENIED, why);
  }
  for (const namespace of leading) if (await callers.may(user, { ...right, namespace })) return;
  await callers.require(user, right);
}

/** Calls `handler` whenever a namespace may have gained or lost a cluster, until `signal` ends. */
export function followSight({ catalog, clusters }: SightSources, handler: () => void, signal: AbortSignal): void {
  if (!catalog) return;
  let [isReplaying, isDue] = [true, false];
  // One edit of a Tenant names each of its namespaces, and is passed on once.
  const changed = (): void => {
    if (isDue) return;
    isDue = true;
    queueMicrotask(() => {
      isDue = false;
      handler();
    });
  };
  catalog.tenants.subscribe(changed, signal);
  clusters.subscribe((after, before) => {
    if (isReplaying || !catalog.tenants.isInUse) return;
    if (!jsonEqual(after?.metadata.labels, before?.metadata.labels) || !jsonEqual(after?.spec, before?.spec)) changed();
  }, signal);
  isReplaying = false;
}
