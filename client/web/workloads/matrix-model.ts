// Which rows and columns the matrix has, and where a key leads in it.

import { identityOf, keyOf } from "../../../kube/meta/objects.ts";
import type { Cluster, ObjectRef, Placement, Workload } from "../../index.ts";
import { SEVERITY, type State, workloadState } from "../components/health.ts";
import { compareNames, labelTexts, matchesSearch } from "../components/text.ts";

export interface Row {
  readonly key: string;
  /** `shop/web` */
  readonly name: string;
  readonly ref: ObjectRef;
  readonly state: State;
  readonly workload: Workload;
}

export interface Column {
  readonly name: string;
  /** Absent where the caller may not list clusters, or the cluster has left the fleet. */
  readonly cluster?: Cluster | undefined;
}

/** An empty one lets everything through. */
export interface Filters {
  readonly search: string;
  readonly namespace: string;
  /** A kind, or `bundles` for Bundles and ClusterBundles together. */
  readonly kind: string;
  /** `healthy` or `unwell` */
  readonly health: string;
  /** Words of clusters' names and labels. */
  readonly clusters: string;
}

export const BUNDLE_KINDS: readonly string[] = ["Bundle", "ClusterBundle"];
const NO_REF: ObjectRef = { apiVersion: "", kind: "", namespace: "", name: "" };

/** A watch replaces only the workloads that have changed, so the others keep their rows. */
const known = new WeakMap<Workload, Row>();

function rowOf(workload: Workload): Row {
  const { ref = NO_REF } = workload;
  const row = known.get(workload) ?? {
    key: identityOf(ref),
    name: keyOf(ref),
    ref,
    state: workloadState(workload),
    workload,
  };
  known.set(workload, row);
  return row;
}

/** In order of name. */
export function rowsOf(workloads: readonly Workload[]): Row[] {
  return workloads.map(rowOf).sort((a, b) => compareNames(a.name, b.name) || compareNames(a.key, b.key));
}

/** The sort is stable, so rows of one state stay in order of name. */
export function worstFirst(rows: readonly Row[]): Row[] {
  return rows.toSorted((a, b) => SEVERITY[a.state.tone] - SEVERITY[b.state.tone]);
}

function passes({ name, ref, workload }: Row, { search, namespace, kind, health }: Filters): boolean {
  return (
    (!namespace || ref.namespace === namespace) &&
    (!kind || (kind === "bundles" ? BUNDLE_KINDS.includes(ref.kind) : ref.kind === kind)) &&
    (!health || workload.ready === (health === "healthy")) &&
    (!search || matchesSearch(search, [name, ref.kind, ...labelTexts(workload.labels)]))
  );
}

/**
 * Each axis narrows the other: a filter on workloads leaves the clusters that run one of them, and a filter on clusters
 * leaves the workloads that run in one of those.
 */
export function matrixOf(
  all: readonly Row[],
  clusters: readonly Cluster[],
  filters: Filters,
): { rows: Row[]; columns: Column[] } {
  const matching = all.filter((row) => passes(row, filters));
  const byName = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  const names = new Set(matching.length === all.length ? byName.keys() : []);
  for (const { workload } of matching) for (const { cluster } of workload.placements) names.add(cluster);
  const columns = [...names]
    .filter((name) => matchesSearch(filters.clusters, [name, ...labelTexts(byName.get(name)?.labels ?? {})]))
    .sort(compareNames)
    .map((name) => ({ name, cluster: byName.get(name) }));
  if (!filters.clusters.trim()) return { rows: matching, columns };
  const shown = new Set(columns.map(({ name }) => name));
  return {
    rows: matching.filter(({ workload }) => workload.placements.some(({ cluster }) => shown.has(cluster))),
    columns,
  };
}

export interface Cell {
  readonly column: number;
  readonly placement: Placement;
}

/** A row's cells that are not empty, from left to right. `places` gives each shown cluster's column. */
export function cellsOf(row: Row | undefined, places: ReadonlyMap<string, number>): Cell[] {
  const cells: Cell[] = [];
  for (const placement of row?.workload.placements ?? []) {
    const column = places.get(placement.cluster);
    if (column !== undefined) cells.push({ column, placement });
  }
  return cells.sort((a, b) => a.column - b.column);
}

/** The column of a row's name, which comes before the clusters. */
export const NAME_COLUMN = -1;

export interface Position {
  readonly row: number;
  readonly column: number;
}

const PAGE_ROWS = 15;
const ROW_STEPS: Readonly<Record<string, number>> = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -PAGE_ROWS,
  PageDown: PAGE_ROWS,
};

/** Where a key takes the focus. It passes over empty cells, and gives nothing for a key that does not move. */
export function moved(
  from: Position,
  key: string,
  rows: readonly Row[],
  places: ReadonlyMap<string, number>,
): Position | undefined {
  const row = Math.max(0, Math.min(rows.length - 1, from.row + (ROW_STEPS[key] ?? 0)));
  const stops = [NAME_COLUMN, ...cellsOf(rows[row], places).map(({ column }) => column)];
  const to = (column: number | undefined): Position => ({ row, column: column ?? from.column });
  if (key in ROW_STEPS) return to(stops.findLast((column) => column <= from.column));
  if (key === "ArrowLeft") return to(stops.findLast((column) => column < from.column));
  if (key === "ArrowRight") return to(stops.find((column) => column > from.column));
  if (key === "Home") return to(NAME_COLUMN);
  return key === "End" ? to(stops.at(-1)) : undefined;
}
