/**
 * Every queue between a template and its member serves groups in turn, so that one group's burst does not hold up
 * another's change. A Tenant is one group, however many namespaces it has. Any other namespace is a group by itself.
 */

import { Annotation } from "../../kube/api/keys.ts";
import type { ObjectMeta } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "./snapshot.ts";

/** Undefined in host mode, which has no Tenants. */
type Tenancies = Pick<HubSnapshot, "tenancyOf"> | undefined;

/** No namespace's name holds a slash. */
const TENANT_PREFIX = "Tenant/";

/** Shared Services change whenever a pod does. They are one group, so together they get only one group's share. */
const ENDPOINTS_GROUP = "Endpoints/";

const ENDPOINT_MARKS = [Annotation.sliceName, Annotation.serviceImport, Annotation.multiClusterService];

/** What is cluster-scoped is in the group "". */
export function groupOfNamespace(hub: Tenancies, namespace: string | undefined): string {
  const [claim] = hub?.tenancyOf(namespace).claims ?? [];
  return claim ? TENANT_PREFIX + claim.tenant : (namespace ?? "");
}

/** Whether the Work records an exported slice, or delivers a part of an imported Service. */
export function isEndpointWork({ annotations }: ObjectMeta): boolean {
  return ENDPOINT_MARKS.some((mark) => annotations?.[mark] !== undefined);
}

export function groupOfWork(hub: Tenancies, metadata: ObjectMeta): string {
  if (isEndpointWork(metadata)) return ENDPOINTS_GROUP;
  return groupOfNamespace(hub, metadata.annotations?.[Annotation.bindingNamespace]);
}

export function isTenantGroup(group: string): boolean {
  return group.startsWith(TENANT_PREFIX);
}
