import { Gauge } from "prom-client";
import { findCondition, isTrue } from "../../kube/meta/conditions.ts";
import { byNamespace } from "../../kube/runtime/cache.ts";
import { clusterMismatch } from "../model/tenancy.ts";
import type { Catalog } from "./catalog.ts";

/** What each Tenant has, counted from the caches whenever someone asks. */

/** The Tenants that exist, and the deleted ones whose records are still there. */
export function tenantNames({ tenants }: Catalog): string[] {
  const recorded = tenants.records.list().flatMap(({ record }) => record?.tenant ?? []);
  return [...new Set([...tenants.tenants.list().map(({ metadata }) => metadata.name), ...recorded])];
}

/** A workload is unplaced while its binding says that it is not scheduled, or that a cluster does not get it. */
export function workloadsIn(catalog: Catalog, namespaces: readonly string[]): { placed: number; unplaced: number } {
  const bindings = namespaces.flatMap((namespace) => catalog.bindings.find(byNamespace, namespace));
  const unplaced = bindings.filter(({ status }) =>
    ["Scheduled", "FullyApplied"].some((type) => findCondition(status?.conditions, type)?.status === "False"),
  ).length;
  return { placed: bindings.length - unplaced, unplaced };
}

/** Call it once. A hub in host mode has no catalog, and so no Tenants. */
export function trackTenants(catalog: Catalog | undefined): void {
  new Gauge({
    name: "towline_tenants",
    help: "Tenants, by state (ready, not_ready, or deleted but still binding a namespace).",
    labelNames: ["state"],
    collect(): void {
      const counts = { ready: 0, not_ready: 0, deleted: 0 };
      for (const name of catalog ? tenantNames(catalog) : []) {
        const tenant = catalog?.tenants.tenants.get(name);
        if (tenant) counts[isTrue(tenant.status?.conditions, "Ready") ? "ready" : "not_ready"]++;
        else if (catalog?.tenants.namespacesOf(name).length) counts.deleted++;
      }
      for (const [state, count] of Object.entries(counts)) this.set({ state }, count);
    },
  });
  new Gauge({
    name: "towline_tenant_namespaces",
    help: "The namespaces that each Tenant binds.",
    labelNames: ["tenant"],
    collect(): void {
      this.reset();
      if (!catalog) return;
      for (const tenant of tenantNames(catalog)) this.set({ tenant }, catalog.tenants.namespacesOf(tenant).length);
    },
  });
  new Gauge({
    name: "towline_tenant_clusters",
    help: "The clusters that each Tenant allows.",
    labelNames: ["tenant"],
    collect(): void {
      this.reset();
      if (!catalog) return;
      for (const { metadata, spec } of catalog.tenants.tenants.list()) {
        this.set({ tenant: metadata.name }, catalog.clusters().filter((each) => !clusterMismatch(spec, each)).length);
      }
    },
  });
  new Gauge({
    name: "towline_tenant_workloads",
    help: "Each Tenant's workloads, by whether they are scheduled and applied everywhere (placed) or not (unplaced).",
    labelNames: ["tenant", "state"],
    collect(): void {
      this.reset();
      if (!catalog) return;
      for (const tenant of tenantNames(catalog)) {
        const counts = workloadsIn(catalog, catalog.tenants.namespacesOf(tenant));
        for (const [state, count] of Object.entries(counts)) this.set({ tenant, state }, count);
      }
    },
  });
}
