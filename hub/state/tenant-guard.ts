import { Annotation } from "../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../kube/api/multi-cluster-service.ts";
import { SERVICE_IMPORTS } from "../../kube/api/services.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import { nameOfKey } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isBound, kindRefusal } from "../model/tenancy.ts";
import {
  limitsKinds,
  namespaceOfIdentity,
  objectsOfDraft,
  objectsRefusal,
  placeRefusal,
} from "../plan/tenancy/bounds.ts";

export type TenancyReader = Pick<HubSnapshot, "tenancyOf" | "cluster" | "content" | "interpreter">;

/** By its owner annotation, the kind for which the hub makes Works that share a Service. */
const SHARING_KINDS = new Map<string, { apiVersion: string; kind: string }>([
  [Annotation.serviceImport, SERVICE_IMPORTS],
  [Annotation.multiClusterService, MULTI_CLUSTER_SERVICES],
]);

/**
 * Why a Tenant forbids this Work to be written. Its owner has planned within the same bounds, so this catches a plan
 * that a narrowing has overtaken, and any route that forgets to ask. Only admins write Foos and quotas, so no Tenant
 * binds those.
 */
export function whyForbidden(
  hub: TenancyReader,
  { annotation, key }: { readonly annotation: string; readonly key: string },
  cluster: string,
  spec: WorkSpec,
): string | undefined {
  const sharedBy = SHARING_KINDS.get(annotation);
  if (!sharedBy && annotation !== Annotation.template) return undefined;
  const tenancy = hub.tenancyOf(sharedBy ? nameOfKey(key).namespace : namespaceOfIdentity(key));
  if (!isBound(tenancy)) return undefined;
  const refusal = tenancy.refusal ?? placeRefusal(hub, tenancy, cluster);
  if (refusal) return refusal.message;
  // The hub makes an import's Service and slices, so they are allowed wherever the import is.
  if (sharedBy) return kindRefusal(tenancy, sharedBy)?.message;
  if (spec.serviceAccountName !== tenancy.serviceAccountName) return "its Tenant's serviceAccountName has just changed";
  if (!limitsKinds(tenancy)) return undefined;
  const objects = objectsOfDraft(hub, { identity: key }, spec);
  return objects ? objectsRefusal(tenancy, objects)?.message : "its content is missing, so its kinds cannot be checked";
}
