import { TENANTS } from "../../../kube/api/tenant.ts";
import { CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { changedKey, latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { toConfigMap } from "../../model/tenant-record.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { release } from "../../state/tenant-release.ts";
import { PLACEMENT_BATCH_MS } from "../../timings.ts";
import { type Bound, recordFor, tenantStatus } from "./plan.ts";

/**
 * Keeps each Tenant's record and its status. Its key is the Tenant's name. It enforces nothing: the planner and
 * `syncWorks` do that, from the caches.
 */
export async function runTenantController(
  hub: Uses<"clusters" | "caches" | "discovery"> & { readonly catalog: Catalog },
): Promise<void> {
  const { client, log, catalog } = hub;
  const cache = catalog.tenants;

  const reconcile = async (name: string): Promise<void> => {
    await hub.caches.waitForSync(client.signal, catalog);
    const [tenant, stored] = [cache.tenants.get(name), cache.recordOf(name)];
    const bound = cache.namespacesOf(name).flatMap((each): Bound | [] => {
      const metadata = cache.namespaces.get(each)?.metadata;
      return metadata ? { metadata, tenancy: cache.tenancyOf(each) } : [];
    });
    if (!tenant) {
      // A deleted Tenant whose namespaces have gone too holds nothing back.
      if (stored && bound.length === 0) await release(client, { metadata: stored.metadata, rest: undefined });
      return;
    }

    // The record comes first, so a Tenant whose status is up to date is one whose deletion widens nothing.
    const record = recordFor(tenant, bound, stored?.record);
    if (!jsonEqual(record, stored?.record)) {
      const wanted = toConfigMap(record, stored?.metadata.resourceVersion);
      cache.records.absorb(await (stored ? client.replace(CONFIG_MAPS, wanted) : client.create(CONFIG_MAPS, wanted)));
    }
    const kinds = [...hub.discovery.served.values()].flatMap(([preferred]) => preferred ?? []);
    const status = tenantStatus(tenant, { bound, clusters: hub.clusters.list(), kinds });
    if (jsonEqual(status, tenant.status)) return;
    const written = await client.replace(TENANTS, { metadata: tenant.metadata, status }, "status").catch(ignoring(404));
    if (written) cache.tenants.absorb(written);
  };

  const controller = new Controller({ name: "tenant", workers: 2, log, reconcile });
  const touchAll = (afterMs: number): void => {
    for (const { metadata } of cache.tenants.list()) controller.addAfter(metadata.name, afterMs);
  };
  cache.tenants.subscribe((after, before) => controller.add(changedKey(after, before)), client.signal);
  cache.records.subscribe((after, before) => {
    const name = (latest(after, before).record ?? before?.record)?.tenant;
    if (name) controller.add(name);
  }, client.signal);
  cache.subscribe((namespace, before) => {
    for (const { tenant } of [...before.claims, ...cache.tenancyOf(namespace).claims]) controller.add(tenant);
  }, client.signal);
  hub.clusters.subscribe((after, before) => {
    const [now, then] = [after, before].map((each) => each && [each.metadata.labels, each.metadata.generation]);
    if (cache.isInUse && !jsonEqual(now, then)) touchAll(PLACEMENT_BATCH_MS);
  }, client.signal);
  hub.discovery.onChange(() => touchAll(PLACEMENT_BATCH_MS), client.signal);
  await controller.run(client.signal);
}
