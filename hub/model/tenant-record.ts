import { HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { shortHash } from "../../kube/api/names.ts";
import type { TenantSpec } from "../../kube/api/tenant.ts";
import { canonicalJson, isObject } from "../../kube/meta/json.ts";
import type { ConfigMap, ObjectMeta, ObjectName } from "../../kube/meta/objects.ts";

/**
 * The hub keeps a record of each Tenant in a ConfigMap. It outlasts the Tenant, its CRD and a namespace's labels, so
 * that losing one of those widens nothing. No finalizer is needed, and a deletion never waits.
 */

export interface TenantRecord {
  readonly tenant: string;
  /** The Tenant's last spec. */
  readonly spec: TenantSpec;
  /** The namespaces that it binds, and has only ever claimed by name. */
  readonly named: readonly string[];
  /** The others that it binds. */
  readonly selected: readonly string[];
}

export interface StoredRecord {
  readonly metadata: ObjectMeta;
  /** Undefined where someone has damaged it. */
  readonly record: TenantRecord | undefined;
}

const KEY = "record.json";

export function recordName(tenant: string): ObjectName {
  return { namespace: HUB_NAMESPACE, name: `towline-tenant-${shortHash(tenant)}` };
}

export function toConfigMap(record: TenantRecord, resourceVersion: string | undefined): ConfigMap {
  const metadata = { ...recordName(record.tenant), resourceVersion, labels: { [Label.tenantRecord]: "true" } };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { [KEY]: canonicalJson(record) } };
}

export function fromConfigMap({ metadata: { managedFields: _, ...metadata }, data }: ConfigMap): StoredRecord {
  try {
    const record = JSON.parse(data?.[KEY] ?? "");
    const isWhole = isObject(record.spec) && Array.isArray(record.named) && Array.isArray(record.selected);
    return { metadata, record: isWhole && recordName(record.tenant).name === metadata.name ? record : undefined };
  } catch {
    return { metadata, record: undefined };
  }
}
