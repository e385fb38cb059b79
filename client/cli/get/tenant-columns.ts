import type { Quota, ResourceUse, Tenant } from "../../index.ts";
import { ageOf } from "../text.ts";
import { type Column, column, labelsOf } from "./columns.ts";

const SHOWN = 5;

function firstFew(items: readonly string[], separator = ","): string {
  const more = items.length > SHOWN ? [`+${items.length - SHOWN} more`] : [];
  return [...items.slice(0, SHOWN), ...more].join(separator);
}

/** As in `cpu=3/10,pods=?/20`, where the use of pods is not known yet. */
function useOf(resources: readonly ResourceUse[]): string {
  return resources.map(({ resource, used, limit }) => `${resource}=${used || "?"}/${limit}`).join();
}

function tenantStatus({ deleted, conditions }: Tenant): string {
  if (deleted) return "Deleted(unconfirmed)";
  const ready = conditions.find(({ type }) => type === "Ready");
  return ready?.status === "True" ? "Ready" : (ready?.reason ?? "Unknown");
}

/** Quotas limit one namespace each, so they are not summed. */
function quotasOf({ quotas, namespaces }: Tenant): string {
  const lead = ({ namespace }: Quota): string => (namespaces.length > 1 ? `${namespace}:` : "");
  const each = quotas.map((quota) => lead(quota) + useOf(quota.overall));
  return firstFew(each, " ");
}

function kindsOf({ limitsKinds, allowedKinds, deniedKinds }: Tenant): string {
  const allowed = limitsKinds ? firstFew(allowedKinds) || "none" : "all";
  return deniedKinds.length > 0 ? `${allowed} but ${firstFew(deniedKinds)}` : allowed;
}

function problemOf({ conditions }: Tenant | Quota): string {
  return conditions.find(({ status }) => status === "False")?.message ?? "";
}

export const TENANT_COLUMNS: readonly Column<Tenant>[] = [
  column("NAME", ({ name }) => name, "identity"),
  column("STATUS", tenantStatus),
  column("NAMESPACES", ({ namespaces }) => firstFew(namespaces)),
  column("CLUSTERS", ({ clusters }) => firstFew(clusters)),
  column("PLACED", ({ workloads, unplacedWorkloads }) => `${workloads - unplacedWorkloads}/${workloads}`),
  column("QUOTA", quotasOf),
  column("AGE", ({ created }, now) => ageOf(created, now)),
  column("KINDS", kindsOf, "wide"),
  column("ACCOUNT", ({ serviceAccountName }) => serviceAccountName, "wide"),
  column("LABELS", labelsOf, "wide"),
  column("ERROR", problemOf, "wide"),
];

function assignmentsOf({ assignments }: Quota): string {
  const each = assignments.map(({ cluster, resources }) => `${cluster}:${useOf(resources)}`);
  return firstFew(each, " ");
}

export const QUOTA_COLUMNS: readonly Column<Quota>[] = [
  column("NAMESPACE", ({ namespace }) => namespace, "namespace"),
  column("NAME", ({ name }) => name, "identity"),
  column("USED/LIMIT", ({ overall }) => useOf(overall)),
  column("WAITING", ({ waiting }) => String(waiting)),
  column("AGE", ({ created }, now) => ageOf(created, now)),
  column("ASSIGNED", assignmentsOf, "wide"),
  column("ERROR", problemOf, "wide"),
];
