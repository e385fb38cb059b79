import { TENANTS } from "../../../kube/api/tenant.ts";
import { manifestsIn, type WorkSpec } from "../../../kube/api/work.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { describe, groupKind, type KubeObject, nameOfKey, refOf, splitIdentity } from "../../../kube/meta/objects.ts";
import { outlineOf } from "../../model/outline.ts";
import type { Removal } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { clusterRefusal, kindRefusal, type Tenancy, type TenantRefusal } from "../../model/tenancy.ts";
import { clusterOf, objectsIn, type WorkEntry } from "../../model/work.ts";

/**
 * tenancy/ keeps a namespace's workloads within what its Tenants allow. This file judges one cluster, one draft or one
 * Work. The planner asks it in order to decide and explain, and `syncWorks` asks again before it writes.
 */

const MAX_TITLE_LENGTH = 400;

const samples = new WeakMap<readonly KubeObject[], readonly KubeObject[]>();

/** The first object of each kind. A Bundle may have thousands of objects, and is judged once for each cluster. */
function oneOfEachKind(objects: readonly KubeObject[]): readonly KubeObject[] {
  const known = samples.get(objects) ?? [...Map.groupBy(objects, groupKind).values()].flatMap(([first]) => first ?? []);
  samples.set(objects, known);
  return known;
}

export function limitsKinds({ claims }: Tenancy): boolean {
  return claims.some(({ spec }) => spec.kinds);
}

/** The refusal of the first of these objects whose kind is not allowed. */
export function objectsRefusal(
  tenancy: Tenancy,
  objects: readonly KubeObject[] | undefined,
): TenantRefusal | undefined {
  for (const object of objects && limitsKinds(tenancy) ? oneOfEachKind(objects) : []) {
    const refusal = kindRefusal(tenancy, object);
    const title = truncate(describe(refOf(object)), MAX_TITLE_LENGTH);
    if (refusal) return { ...refusal, message: `${refusal.message}, which rules out ${title}` };
  }
  return undefined;
}

/** Why a Tenant rules out the cluster of this name. One that has not joined is judged by its name alone. */
export function placeRefusal(
  hub: Pick<HubSnapshot, "cluster">,
  { claims }: Tenancy,
  name: string,
): TenantRefusal | undefined {
  return claims.length > 0 ? clusterRefusal({ claims }, hub.cluster(name) ?? { metadata: { name } }) : undefined;
}

/** The objects that a template's Work would hold. Undefined while the content that it names is missing. */
export function objectsOfDraft(
  hub: Pick<HubSnapshot, "content" | "interpreter">,
  { identity, inline }: Pick<Template, "identity" | "inline">,
  spec: WorkSpec,
): readonly KubeObject[] | undefined {
  const hash = spec.workload?.content?.hash;
  if (hash === undefined) return manifestsIn(spec);
  const content = inline?.hash === hash ? inline : hub.content(identity, hash);
  return content && outlineOf(hub.interpreter, content, spec.bundle?.defaultNamespace).objects;
}

export function namespaceOfIdentity(identity: string): string | undefined {
  return nameOfKey(splitIdentity(identity).key).namespace;
}

/** Why a Work that exists lies outside its Tenant's bounds. The want of a Tenant, or of a Cluster, removes nothing. */
export function workRefusal(hub: HubSnapshot, template: Template, work: WorkEntry): TenantRefusal | undefined {
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  if (tenancy.claims.length === 0) return undefined;
  const ofKinds = limitsKinds(tenancy)
    ? (kindRefusal(tenancy, template) ?? objectsRefusal(tenancy, work.objects ?? objectsIn(hub.interpreter, work)))
    : undefined;
  return (hub.cluster(clusterOf(work)) && placeRefusal(hub, tenancy, clusterOf(work))) || ofKinds;
}

/** A withdrawal that counts against the Tenant, so that only an admin can confirm it. */
export function tenantRemoval({ tenant = "", message }: TenantRefusal): Removal {
  const cause = { apiVersion: TENANTS.apiVersion, kind: TENANTS.kind, name: tenant };
  return { reason: "TenantChanged", cause, message, ruledOut: true };
}
