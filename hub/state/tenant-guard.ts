import { Annotation } from "../../kube/api/keys.ts";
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
  const isImport = annotation === Annotation.serviceImport;
  if (!isImport && annotation !== Annotation.template) return undefined;
  const tenancy = hub.tenancyOf(isImport ? nameOfKey(key).namespace : namespaceOfIdentity(key));
  if (!isBound(tenancy)) return undefined;
  const refusal = tenancy.refusal ?? placeRefusal(hub, tenancy, cluster);
  if (refusal) return refusal.message;
  // The hub makes an import's Service and slices, so they are allowed wherever the import is.
  if (isImport) return kindRefusal(tenancy, SERVICE_IMPORTS)?.message;
  if (spec.serviceAccountName !== tenancy.serviceAccountName) return "its Tenant's serviceAccountName has just changed";
  if (!limitsKinds(tenancy)) return undefined;
  const objects = objectsOfDraft(hub, { identity: key }, spec);
  return objects ? objectsRefusal(tenancy, objects)?.message : "its content is missing, so its kinds cannot be checked";
}
