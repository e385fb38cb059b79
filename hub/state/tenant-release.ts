import { shortHash } from "../../kube/api/names.ts";
import { TENANTS } from "../../kube/api/tenant.ts";
import { CONFIG_MAPS, NAMESPACES } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { objectPath } from "../../kube/client/resources.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import type { ObjectMeta } from "../../kube/meta/objects.ts";
import { type TenantRecord, toConfigMap } from "../model/tenant-record.ts";
import type { Held } from "./held.ts";
import type { TenantCache } from "./tenants.ts";

/** A Tenant goes on binding the namespaces that it has lost until `towline confirm` releases them. */

export interface Release {
  /** Of the record's ConfigMap. */
  readonly metadata: ObjectMeta;
  /** What is left of the record afterwards. Undefined where the Tenant has gone. */
  readonly rest: TenantRecord | undefined;
}

/** One for each Tenant that binds namespaces which it no longer claims. */
export function heldReleases(cache: TenantCache): Held[] {
  return cache.records.list().flatMap(({ metadata, record }): Held | [] => {
    if (!record) return [];
    const { tenant } = record;
    const lapsed = cache
      .namespacesOf(tenant)
      .filter((name) => cache.tenancyOf(name).claims.some((each) => each.tenant === tenant && each.lapsed));
    if (lapsed.length === 0) return [];
    const isDeleted = !cache.tenants.get(tenant);
    const without = (names: readonly string[]): string[] => [...new Set(names).difference(new Set(lapsed))];
    const rest = { ...record, named: without(record.named), selected: without(record.selected) };
    return {
      id: shortHash(`${metadata.uid} ${isDeleted} ${lapsed}`),
      objects: lapsed.map((name) => ({ apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, name })),
      namespace: undefined,
      cluster: undefined,
      reason: isDeleted ? "TenantDeleted" : "NamespaceLeft",
      message: `Tenant ${tenant} ${isDeleted ? "was deleted" : "no longer claims them"}, but still binds these namespaces`,
      cause: { apiVersion: TENANTS.apiVersion, kind: TENANTS.kind, name: tenant },
      since: undefined,
      staying: undefined,
      subject: { release: { metadata, rest: isDeleted ? undefined : rest } },
    };
  });
}

/** False where the record has changed meanwhile. */
export async function release(client: KubeClient, { metadata, rest }: Release): Promise<boolean> {
  const { uid, resourceVersion } = metadata;
  const body = { preconditions: { uid, resourceVersion } };
  const request: Promise<unknown> = rest
    ? client.replace(CONFIG_MAPS, toConfigMap(rest, resourceVersion))
    : client.text({ method: "DELETE", path: objectPath(CONFIG_MAPS, metadata), body });
  return (await request.catch(ignoring(404, 409))) !== undefined;
}
