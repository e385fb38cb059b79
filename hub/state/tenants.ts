import { HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { TENANTS, type Tenant } from "../../kube/api/tenant.ts";
import { CONFIG_MAPS, NAMESPACES } from "../../kube/client/builtin.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { type ConfigMap, keyOf, type Manifest } from "../../kube/meta/objects.ts";
import { type Cacheable, changedKey } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { isBound, type Tenancy, type TenancySources, tenancyFrom, UNBOUND } from "../model/tenancy.ts";
import { fromConfigMap, recordName, type StoredRecord } from "../model/tenant-record.ts";
import type { Uses } from "./state.ts";

export type TenancyHandler = (namespace: string, before: Tenancy) => void;

function slim({ metadata: { name, uid, resourceVersion, labels } }: Manifest): Cacheable {
  return { metadata: { name, uid, resourceVersion, labels } };
}

/** The Tenants, their records and the namespaces' labels, and what follows from them for each namespace. */
export class TenantCache {
  readonly tenants: Informer<Tenant>;
  readonly records: Informer<ConfigMap, StoredRecord>;
  readonly namespaces: Informer<Manifest, Cacheable>;
  readonly #isRequired: boolean;
  /** By namespace, for those that exist and that any rule applies to. */
  readonly #tenancies = new Map<string, Tenancy>();
  readonly #handlers = new Set<TenancyHandler>();
  #sources: TenancySources;

  constructor({ client, log, watches, requiresTenant = false }: Uses<"watches" | "requiresTenant">) {
    this.#isRequired = requiresTenant;
    this.tenants = new Informer(client, TENANTS, { log, watches });
    const selection = { namespace: HUB_NAMESPACE, labelSelector: Label.tenantRecord };
    this.records = new Informer(client, CONFIG_MAPS, { log, ...selection, transform: fromConfigMap });
    this.namespaces = new Informer(client, NAMESPACES, { log, watches, transform: slim });
    this.#sources = this.#read();
    this.tenants.subscribe((after, before) => {
      if (!jsonEqual(after?.spec, before?.spec)) this.#refreshAll();
    }, client.signal);
    this.records.subscribe(() => this.#refreshAll(), client.signal);
    this.namespaces.subscribe((after, before) => this.#refresh(changedKey(after, before), !before), client.signal);
  }

  get informers(): Pick<Informer<Tenant>, "isFollowing" | "synced">[] {
    return [this.tenants, this.records, this.namespaces];
  }

  /** False where no namespace can be bound, so that a hub without Tenants spends nothing on them. */
  get isInUse(): boolean {
    return this.#isRequired || this.#sources.tenants.length > 0 || this.#sources.records.length > 0;
  }

  tenancyOf(namespace: string | undefined): Tenancy {
    if (!namespace || !this.isInUse) return UNBOUND;
    if (!this.namespaces.get(namespace)) return tenancyFrom(this.#sources, namespace, undefined);
    return this.#tenancies.get(namespace) ?? UNBOUND;
  }

  /** The namespaces that a Tenant binds, with those that only wait to be released from it. */
  namespacesOf(tenant: string): string[] {
    const bound = [...this.#tenancies].filter(([, { claims }]) => claims.some((each) => each.tenant === tenant));
    return bound.map(([namespace]) => namespace).sort();
  }

  recordOf(tenant: string): StoredRecord | undefined {
    return this.records.get(keyOf(recordName(tenant)));
  }

  /** Calls the handler with each namespace whose tenancy changes, until `signal` ends. */
  subscribe(handler: TenancyHandler, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#handlers.add(handler);
    signal.addEventListener("abort", () => this.#handlers.delete(handler), { once: true });
  }

  #read(): TenancySources {
    const records = this.records.list().flatMap(({ record }) => record ?? []);
    return { tenants: this.tenants.list(), records, isRequired: this.#isRequired };
  }

  #refreshAll(): void {
    this.#sources = this.#read();
    for (const { metadata } of this.namespaces.list()) this.#refresh(metadata.name, false);
  }

  /** A new namespace is always announced, since its objects may have been seen before it was. */
  #refresh(name: string, isNew: boolean): void {
    const known = this.namespaces.get(name)?.metadata;
    const tenancy = known ? tenancyFrom(this.#sources, name, known) : UNBOUND;
    const before = this.#tenancies.get(name) ?? UNBOUND;
    if (jsonEqual(tenancy, before) && !(isNew && this.isInUse)) return;
    if (isBound(tenancy)) this.#tenancies.set(name, tenancy);
    else this.#tenancies.delete(name);
    for (const handler of this.#handlers) handler(name, before);
  }
}
