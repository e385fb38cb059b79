import { duration } from "../../duration.ts";
import type { Cluster, Retained, Service, Stale, Work, Workload } from "../../index.ts";
import { typedName } from "../refs.ts";
import { ageOf, healthOf, readyOf, titleOf } from "../text.ts";

export interface Column<T> {
  readonly title: string;
  readonly cell: (item: T, nowMs: number) => string;
  /** `identity` is all that is sure of a deleted item; `namespace` is such a column that only -A shows. */
  readonly role?: "namespace" | "identity" | "wide";
}

export const column = <T>(title: string, cell: Column<T>["cell"], role?: Column<T>["role"]): Column<T> => ({
  title,
  cell,
  role,
});
const marked = (text: string, stale: Stale | undefined): string =>
  stale ? `${text}(stale ${duration(stale.ageSeconds)})` : text;
export const labelsOf = ({ labels }: { labels: Record<string, string> }): string =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join();

function clusterStatus({ ready, unjoining, taints, stale }: Cluster): string {
  const notes = [taints.length > 0 && "SchedulingDisabled", unjoining && "Unjoining"].filter(Boolean);
  return [marked(ready ? "Ready" : "NotReady", stale), ...notes].join();
}

export const CLUSTER_COLUMNS: readonly Column<Cluster>[] = [
  column("NAME", ({ name }) => name, "identity"),
  column("STATUS", clusterStatus),
  column("VERSION", ({ kubernetesVersion }) => kubernetesVersion),
  column("NODES", ({ nodes, readyNodes }) => `${readyNodes}/${nodes}`),
  column("WORKS", ({ works, orphanedWorks }) => `${works}${orphanedWorks ? `(+${orphanedWorks} orphaned)` : ""}`),
  column("AGE", ({ created }, now) => ageOf(created, now)),
  column("AGENT", ({ agentVersion }) => agentVersion, "wide"),
  column("PROVIDER", ({ provider }) => provider, "wide"),
  column("REGION", ({ region }) => region, "wide"),
  column("TAINTS", ({ taints }) => taints.map((t) => `${t.key}${t.value && `=${t.value}`}:${t.effect}`).join(), "wide"),
  column("LABELS", labelsOf, "wide"),
];

const CLUSTERS_SHOWN = 5;

/** Stale clusters come first, so that a long list hides none of them behind healthy ones. */
function clusterList(entries: readonly { cluster: string; stale?: Stale | undefined }[]): string {
  const shown = entries.toSorted((a, b) => Number(!a.stale) - Number(!b.stale)).slice(0, CLUSTERS_SHOWN);
  const more = entries.length > shown.length ? [`+${entries.length - shown.length} more`] : [];
  return [...shown.map(({ cluster, stale }) => marked(cluster, stale)), ...more].join();
}

function workloadError({ conditions, placements }: Workload): string {
  const failing = placements.find(({ error }) => error);
  if (failing) return `${failing.cluster}: ${failing.error}`;
  return conditions.find(({ status }) => status === "False")?.message ?? "";
}

export const WORKLOAD_COLUMNS: readonly Column<Workload>[] = [
  column("NAMESPACE", ({ ref }) => ref?.namespace ?? "", "namespace"),
  column("NAME", ({ ref }) => (ref ? typedName(ref) : ""), "identity"),
  column("STATUS", ({ ready }) => (ready ? "Ready" : "NotReady")),
  column("HEALTH", ({ health }) => healthOf(health)),
  column("REPLICAS", ({ replicas }) => readyOf(replicas)),
  column("CLUSTERS", ({ placements }) => clusterList(placements)),
  column("AGE", ({ created }, now) => ageOf(created, now)),
  column("POLICY", ({ policy }) => policy?.name ?? "", "wide"),
  column("LABELS", labelsOf, "wide"),
  column("ERROR", workloadError, "wide"),
];

function workStatus({ deleting, applied, stale }: Work): string {
  return marked((deleting && "Deleting") || (applied ? "Applied" : "NotApplied"), stale);
}

export const WORK_COLUMNS: readonly Column<Work>[] = [
  column("CLUSTER", ({ cluster }) => cluster, "identity"),
  column("NAME", ({ name }) => name, "identity"),
  column("STATUS", workStatus),
  column("OBJECTS", ({ objects }) => String(objects.length)),
  column("AGE", ({ created }, now) => ageOf(created, now)),
  column("TEMPLATE", ({ template }) => titleOf(template), "wide"),
  column("ERROR", ({ conditions }) => conditions.find(({ status }) => status === "False")?.message ?? "", "wide"),
];

function endpointsOf({ exporters }: Service): string {
  const sum = (field: "endpoints" | "readyEndpoints"): number => exporters.reduce((n, each) => n + each[field], 0);
  return `${sum("readyEndpoints")}/${sum("endpoints")}`;
}

export const SERVICE_COLUMNS: readonly Column<Service>[] = [
  column("NAMESPACE", ({ namespace }) => namespace, "namespace"),
  column("NAME", ({ name }) => name, "identity"),
  column("ENDPOINTS", endpointsOf),
  column("EXPORTERS", ({ exporters }) => clusterList(exporters)),
  column("IMPORTERS", ({ importers }) => clusterList(importers.map((cluster) => ({ cluster })))),
  column("CONFLICT", ({ conflict }) => conflict),
  column(
    "PROBLEM",
    ({ exporters }) => exporters.flatMap(({ cluster, problem }) => (problem ? `${cluster}: ${problem}` : []))[0] ?? "",
  ),
];

export const RETAINED_COLUMNS: readonly Column<Retained>[] = [
  column("NAMESPACE", ({ ref }) => ref?.namespace ?? "", "namespace"),
  column("OBJECT", ({ ref }) => (ref ? typedName(ref) : "")),
  column("CLUSTER", ({ cluster }) => cluster),
  column("REASON", ({ reason }) => reason),
];

export function shownColumns<T>(columns: readonly Column<T>[], wide: boolean, allNamespaces: boolean): Column<T>[] {
  return columns.filter(({ role }) => (role !== "wide" || wide) && (role !== "namespace" || allNamespaces));
}

export function rowOf<T>(columns: readonly Column<T>[], item: T, nowMs: number, deleted = false): string[] {
  if (!deleted) return columns.map(({ cell }) => cell(item, nowMs));
  const known = columns.filter(({ role }) => role === "namespace" || role === "identity");
  return [...rowOf(known, item, nowMs), "Deleted"];
}
