import { isBundle } from "../../kube/api/bundle.ts";
import type { ClusterTraits, Taint } from "../../kube/api/cluster.ts";
import { SERVICE_IMPORTS } from "../../kube/api/services.ts";
import type { Tenant, TenantSpec } from "../../kube/api/tenant.ts";
import { compareText, groupKind, type ObjectMeta } from "../../kube/meta/objects.ts";
import { matchesLabels } from "../../kube/meta/selectors.ts";
import { affinityCheck } from "./affinity.ts";
import { allows, denies, type Type } from "./tenant-kinds.ts";
import type { TenantRecord } from "./tenant-record.ts";

/** What the Tenants allow one namespace. Where several bind it, it gets what all of them allow. */

/** One Tenant's hold on a namespace. */
export interface Claim {
  readonly tenant: string;
  readonly spec: TenantSpec;
  /** Set where the claim lasts only until `towline confirm`: the Tenant was deleted, or the namespace has left it. */
  readonly lapsed?: "TenantDeleted" | "NamespaceLeft" | undefined;
}

export interface TenantRefusal {
  /** It becomes a condition's reason: never reword one. */
  readonly reason:
    | "NoTenant"
    | "TenantConflict"
    | "TenantUnknown"
    | "ClusterNotAllowed"
    | "KindNotAllowed"
    | "TaintNotAllowed";
  /** Undefined where no one Tenant refuses. */
  readonly tenant?: string;
  /** A clause that names the Tenant and the rule. It names no cluster. */
  readonly message: string;
}

export interface Tenancy {
  /** In the order of the Tenants' names. Empty for a namespace in no Tenant. */
  readonly claims: readonly Claim[];
  /** The account as which the agent is to act. */
  readonly serviceAccountName?: string | undefined;
  /** Why nothing at all may be sent from the namespace. Its copies stay as they are. */
  readonly refusal?: TenantRefusal | undefined;
}

export interface TenancySources {
  readonly tenants: readonly Pick<Tenant, "metadata" | "spec">[];
  readonly records: readonly TenantRecord[];
  /** `--tenancy=required`. */
  readonly isRequired: boolean;
}

const SERVICE = { apiVersion: "v1", kind: "Service" };

export const UNBOUND: Tenancy = { claims: [] };

export function selectsNamespace({ namespaceSelector }: TenantSpec, { labels }: ObjectMeta): boolean {
  return namespaceSelector !== undefined && matchesLabels(namespaceSelector, labels);
}

function claimsNamespace(spec: TenantSpec, namespace: ObjectMeta): boolean {
  return Boolean(spec.namespaces?.includes(namespace.name)) || selectsNamespace(spec, namespace);
}

function claimsOn({ tenants, records }: TenancySources, namespace: ObjectMeta): Claim[] {
  const live = tenants.flatMap(({ metadata, spec }) =>
    claimsNamespace(spec, namespace) ? { tenant: metadata.name, spec } : [],
  );
  const lapsed = records.flatMap(({ tenant, spec, named, selected }): Claim | [] => {
    const [wasNamed, wasSelected] = [named.includes(namespace.name), selected.includes(namespace.name)];
    if (!wasNamed && !wasSelected && !claimsNamespace(spec, namespace)) return [];
    const present = tenants.find(({ metadata }) => metadata.name === tenant);
    if (!present) return { tenant, spec, lapsed: "TenantDeleted" };
    if (live.some((each) => each.tenant === tenant)) return [];
    // Only an admin can take a name off a Tenant. If another Tenant has the namespace, that is a move and no escape.
    return wasSelected || (wasNamed && live.length === 0)
      ? { tenant, spec: present.spec, lapsed: "NamespaceLeft" }
      : [];
  });
  return [...live, ...lapsed].sort((a, b) => compareText(a.tenant, b.tenant));
}

function describeClaim({ tenant, lapsed }: Claim): string {
  const event = lapsed === "TenantDeleted" ? "was deleted" : "the namespace has left";
  return lapsed ? `Tenant ${tenant} (which ${event}, but which binds it until towline confirm)` : `Tenant ${tenant}`;
}

/** `known` is the Namespace's metadata. Without it, nobody can tell whether a selector claims the namespace. */
export function tenancyFrom(sources: TenancySources, name: string | undefined, known: ObjectMeta | undefined): Tenancy {
  if (!name) return UNBOUND;
  const claims = claimsOn(sources, known ?? { name });
  if (!known && [...sources.tenants, ...sources.records].some(({ spec }) => spec.namespaceSelector)) {
    return { claims, refusal: { reason: "TenantUnknown", message: `the hub has not seen the namespace ${name} yet` } };
  }
  if (sources.isRequired && claims.every(({ lapsed }) => lapsed)) {
    const message = `the namespace ${name} is in no Tenant, and this hub requires one (--tenancy=required)`;
    return { claims, refusal: { reason: "NoTenant", message } };
  }
  const [first, ...others] = claims.filter(({ spec }) => spec.serviceAccountName);
  const rival = others.find(({ spec }) => spec.serviceAccountName !== first?.spec.serviceAccountName);
  if (first && rival) {
    const both = `${describeClaim(first)} and ${describeClaim(rival)}`;
    const message = `${both} both claim the namespace ${name}, and differ in spec.serviceAccountName`;
    return { claims, refusal: { reason: "TenantConflict", message } };
  }
  return claims.length > 0 ? { claims, serviceAccountName: first?.spec.serviceAccountName } : UNBOUND;
}

/** Whether any rule at all applies to the namespace. */
export function isBound({ claims, refusal }: Tenancy): boolean {
  return claims.length > 0 || refusal !== undefined;
}

const clusterChecks = new WeakMap<TenantSpec, ReturnType<typeof affinityCheck>>();

/** Why a cluster is not among a Tenant's. */
export function clusterMismatch(spec: TenantSpec, cluster: ClusterTraits): string | undefined {
  const check = clusterChecks.get(spec) ?? affinityCheck(spec.clusters);
  clusterChecks.set(spec, check);
  return check(cluster);
}

/** Why the namespace may neither use nor see this cluster. */
export function clusterRefusal({ claims, refusal }: Tenancy, cluster: ClusterTraits): TenantRefusal | undefined {
  if (refusal && refusal.reason !== "TenantConflict") return refusal;
  for (const claim of claims) {
    const why = clusterMismatch(claim.spec, cluster);
    if (!why) continue;
    const message = `${describeClaim(claim)} does not allow the cluster (spec.clusters: ${why})`;
    return { reason: "ClusterNotAllowed", tenant: claim.tenant, message };
  }
  return undefined;
}

/** Why the namespace may not send this kind. A Bundle is only a wrapper, so `allow` need not name it. */
export function kindRefusal(tenancy: Tenancy, type: Type): TenantRefusal | undefined {
  const { claims } = tenancy;
  for (const claim of claims) {
    const { allow, deny } = claim.spec.kinds ?? {};
    const isUnlisted = allow !== undefined && !allow.some((each) => allows(each, type)) && !isBundle(type);
    const isDenied = deny?.some((each) => denies(each, type));
    const rule = isDenied ? "it is in spec.kinds.deny" : isUnlisted && "it is not in spec.kinds.allow";
    if (!rule) continue;
    const message = `${describeClaim(claim)} does not allow the kind ${groupKind(type)} (${rule})`;
    return { reason: "KindNotAllowed", tenant: claim.tenant, message };
  }
  const ofService = groupKind(type) === groupKind(SERVICE_IMPORTS) && kindRefusal(tenancy, SERVICE);
  return ofService ? { ...ofService, message: `${ofService.message}, and an import makes one` } : undefined;
}

/** Why the namespace's tolerations do not count for this taint. */
export function taintRefusal({ claims }: Tenancy, taint: Taint): TenantRefusal | undefined {
  const claim = claims.find(
    ({ spec }) =>
      !spec.tolerations?.some(
        ({ key, value = taint.value ?? "", effect = taint.effect }) =>
          (key === "*" || key === taint.key) && value === (taint.value ?? "") && effect === taint.effect,
      ),
  );
  if (!claim) return undefined;
  const message = `${describeClaim(claim)} may not tolerate the taint ${taint.key} (it is not in spec.tolerations)`;
  return { reason: "TaintNotAllowed", tenant: claim.tenant, message };
}
